//! The Bot API's JSON, as far as Belay reads and writes it.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::connectors::{Act, Incoming, Note, Update, Upload};

#[derive(Deserialize)]
pub struct Envelope {
    pub ok: bool,
    #[serde(default)]
    pub result: Value,
    #[serde(default)]
    pub error_code: u16,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub parameters: Value,
}

#[derive(Deserialize)]
struct Message {
    message_id: i64,
    /// In seconds.
    date: i64,
    chat: Chat,
    from: Option<User>,
    text: Option<String>,
    caption: Option<String>,
    /// One picture, in several sizes.
    #[serde(default)]
    photo: Vec<File>,
    document: Option<File>,
    forward_origin: Option<Value>,
}

#[derive(Deserialize)]
struct CallbackQuery {
    id: String,
    from: User,
    message: Message,
    data: String,
}

#[derive(Deserialize)]
struct Chat {
    id: i64,
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Deserialize)]
struct User {
    id: i64,
    first_name: String,
    username: Option<String>,
}

#[derive(Deserialize)]
struct File {
    file_id: String,
    file_name: Option<String>,
    #[serde(default)]
    file_size: u64,
    #[serde(default)]
    width: u32,
}

/// One that cannot be read still has its id, so that it holds up none behind it.
pub fn update(update: &Value) -> Option<Update> {
    let incoming = message(&update["message"]).or_else(|| press(&update["callback_query"]));
    Some(Update { id: update["update_id"].as_i64()?, incoming })
}

fn message(message: &Value) -> Option<Incoming> {
    let Message { date, chat, from, text, caption, photo, document, forward_origin, .. } =
        Message::deserialize(message).ok()?;
    let mut text = text.or(caption).unwrap_or_default();
    // Someone else's words are no command.
    if forward_origin.is_some() && !text.is_empty() {
        text.insert_str(0, "A forwarded message:\n");
    }
    let photo = photo.into_iter().max_by_key(|size| size.width).map(|file| (file, "photo.jpg"));
    let upload = document.map(|file| (file, "document")).or(photo).map(|(file, unnamed)| Upload {
        id: file.file_id,
        name: file.file_name.unwrap_or_else(|| unnamed.into()),
        size: file.file_size,
    });
    from_own_chat(chat, from?, Act::Message { text, upload, sent_at: date.saturating_mul(1000) })
}

fn press(query: &Value) -> Option<Incoming> {
    let CallbackQuery { id, from, message, data } = CallbackQuery::deserialize(query).ok()?;
    from_own_chat(message.chat, from, Act::Press { id, message: message.message_id.to_string(), data })
}

/// In a group, anyone could speak or press for whoever linked it.
fn from_own_chat(chat: Chat, from: User, act: Act) -> Option<Incoming> {
    let sender = from.username.map_or(from.first_name, |username| format!("@{username}"));
    (chat.kind == "private" && chat.id == from.id).then(|| Incoming {
        chat: chat.id.to_string(),
        sender,
        act,
    })
}

/// The parameters that sending and editing share. An edit without buttons removes those that the message had.
pub fn content(chat: &str, note: &Note) -> Value {
    let parts = [("<b>", &note.heading, "</b>"), ("<pre>", &note.code, "</pre>"), ("", &note.text, "")];
    let parts = parts.into_iter().filter(|(_, text, _)| !text.trim_end().is_empty());
    let html =
        Vec::from_iter(parts.map(|(open, text, close)| format!("{open}{}{close}", escaped(text.trim_end()))));
    let rows =
        note.buttons.iter().map(|button| json!([{"text": button.label, "callback_data": button.data}]));
    json!({
        "chat_id": chat,
        "text": html.join("\n\n"),
        "parse_mode": "HTML",
        // To make a preview, Telegram would fetch whatever address an agent wrote.
        "link_preview_options": {"is_disabled": true},
        "reply_markup": {"inline_keyboard": Vec::from_iter(rows)},
    })
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
