//! The methods, with the limits of the Bot API's reference and of the Bots FAQ.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Json,
    body::Bytes,
    extract::{Path, State},
};
use http::StatusCode;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{Shared, Shown, Telegram, World, html};

/// After entities are parsed.
const TEXT_UNITS: usize = 4096;
const CALLBACK_DATA_BYTES: usize = 64;
const ACKNOWLEDGEMENT_CHARS: usize = 200;
const DOWNLOAD_BYTES: usize = 20 << 20;
const RETRY_AFTER: Duration = Duration::from_secs(2);
const SECOND: Duration = Duration::from_secs(1);

type Answer = Result<Value, (u16, String)>;

fn bad(why: &str) -> (u16, String) {
    (400, format!("Bad Request: {why}"))
}

pub(super) async fn call(
    State(shared): State<Arc<Shared>>,
    Path((bot, method)): Path<(String, String)>,
    body: Bytes,
) -> (StatusCode, Json<Value>) {
    let given = serde_json::from_slice(&body).unwrap_or_default();
    let answer = match method.as_str() {
        _ if bot != format!("bot{}", Telegram::TOKEN) => Err((401, "Unauthorized".into())),
        "getUpdates" => updates(&shared, &given).await,
        _ => {
            let answer = shared.world.lock().unwrap().answer(&method, &given, &body);
            shared.changed.send_replace(());
            answer
        }
    };
    let (code, description) = match answer {
        Ok(result) => return (StatusCode::OK, Json(json!({"ok": true, "result": result}))),
        Err(refusal) => refusal,
    };
    // After a crash, a bot cannot know whether its last edit was made.
    if ![401, 429].contains(&code) && !description.contains("not modified") {
        shared.world.lock().unwrap().faults.push(format!("{method}: {description}"));
    }
    let mut refusal = json!({"ok": false, "error_code": code, "description": description});
    if code == 429 {
        refusal["parameters"] = json!({"retry_after": RETRY_AFTER.as_secs()});
    }
    (StatusCode::from_u16(code).unwrap(), Json(refusal))
}

pub(super) async fn download(
    State(shared): State<Arc<Shared>>,
    Path((bot, file)): Path<(String, usize)>,
) -> Result<Vec<u8>, StatusCode> {
    let file = shared.world.lock().unwrap().files.get(file).cloned();
    file.filter(|_| bot == format!("bot{}", Telegram::TOKEN)).ok_or(StatusCode::NOT_FOUND)
}

/// An offset confirms the updates before it, and a second poll ends the first.
async fn updates(shared: &Shared, given: &Value) -> Answer {
    let own = {
        let mut world = shared.world.lock().unwrap();
        let confirmed = given["offset"].as_u64().unwrap_or_default().saturating_sub(1);
        world.confirmed = world.confirmed.max(confirmed as usize);
        world.polls += 1;
        world.polls
    };
    shared.changed.send_replace(());
    let mut changed = shared.changed.subscribe();
    let look = || {
        let world = shared.world.lock().unwrap();
        let waiting = Vec::from_iter(world.updates.iter().skip(world.confirmed).take(100).cloned());
        if world.polls != own {
            return Some(Err((409, "Conflict: terminated by other getUpdates request".to_owned())));
        }
        (!waiting.is_empty()).then(|| Ok(Value::from(waiting)))
    };
    let waiting = async {
        loop {
            if let Some(answer) = look() {
                return answer;
            }
            changed.changed().await.unwrap();
        }
    };
    let patience = Duration::from_secs(given["timeout"].as_u64().unwrap_or_default());
    timeout(patience, waiting).await.unwrap_or(Ok(json!([])))
}

impl World {
    fn answer(&mut self, method: &str, given: &Value, body: &[u8]) -> Answer {
        match method {
            "getMe" => Ok(json!({"id": 4242, "is_bot": true, "first_name": "Mock", "username": "mock_bot"})),
            "setMyCommands" => {
                let fits = |text: &Value, most| {
                    (1..=most).contains(&text.as_str().unwrap_or_default().chars().count())
                };
                let is_fit =
                    |command: &Value| fits(&command["command"], 32) && fits(&command["description"], 256);
                given["commands"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .all(is_fit)
                    .then(|| json!(true))
                    .ok_or(bad("BOT_COMMAND_INVALID"))
            }
            "sendMessage" => self.post(shown(given)?),
            "sendDocument" => {
                self.post(document(&String::from_utf8_lossy(body)).ok_or(bad("file must be non-empty"))?)
            }
            "editMessageText" => {
                self.edit(given["message_id"].as_u64().unwrap_or_default() as usize, shown(given)?)
            }
            "answerCallbackQuery" => {
                let text = given["text"].as_str().unwrap_or_default();
                if text.chars().count() > ACKNOWLEDGEMENT_CHARS {
                    return Err(bad("MESSAGE_TOO_LONG"));
                }
                self.acknowledgements
                    .insert(given["callback_query_id"].as_str().unwrap().into(), text.into());
                Ok(json!(true))
            }
            "getFile" => match self.files.get(given["file_id"].as_str().unwrap().parse::<usize>().unwrap()) {
                Some(file) if file.len() <= DOWNLOAD_BYTES => Ok(json!({"file_path": given["file_id"]})),
                _ => Err(bad("file is too big")),
            },
            _ => Err((404, "Not Found".into())),
        }
    }

    fn post(&mut self, message: Shown) -> Answer {
        self.count(message.chat)?;
        let id = self.messages.len() + 1;
        self.messages.push(Shown { id, ..message });
        Ok(json!({"message_id": id}))
    }

    fn edit(&mut self, id: usize, new: Shown) -> Answer {
        self.count(new.chat)?;
        let old = self.messages.iter_mut().find(|old| (old.id, old.chat) == (id, new.chat));
        let old = old.ok_or(bad("message to edit not found"))?;
        if (&old.text, &old.buttons) == (&new.text, &new.buttons) {
            return Err(bad(
                "message is not modified: specified new message content and reply markup are exactly the same",
            ));
        }
        *old = Shown { id, edits: old.edits + 1, ..new };
        Ok(json!({"message_id": id}))
    }

    /// One message a second to a chat, but for a short burst, and 30 a second in all.
    fn count(&mut self, chat: i64) -> Result<(), (u16, String)> {
        let now = Instant::now();
        let to_chat = self.sent.iter().filter(|(to, at)| *to == chat && now - *at < 3 * SECOND).count();
        let to_all = self.sent.iter().filter(|(_, at)| now - *at < SECOND).count();
        if self.throttled_until.is_some_and(|until| now < until) {
            self.faults.push("it did not wait for retry_after".into());
        } else if to_chat >= 4 || to_all >= 30 {
            self.faults.push("it sent too fast".into());
        } else if !std::mem::take(&mut self.throttles_next) {
            self.sent.push((chat, now));
            return Ok(());
        }
        self.throttled_until = Some(now + RETRY_AFTER);
        Err((429, format!("Too Many Requests: retry after {}", RETRY_AFTER.as_secs())))
    }
}

fn shown(given: &Value) -> Result<Shown, (u16, String)> {
    let source = given["text"].as_str().unwrap_or_default();
    let (text, tags) = match given["parse_mode"].as_str() {
        Some("HTML") => html::parse(source).map_err(|why| bad(&format!("can't parse entities: {why}")))?,
        _ => (source.to_owned(), Vec::new()),
    };
    let rows = given["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
    let field = |button: &Value, name: &str| button[name].as_str().unwrap_or_default().to_owned();
    let buttons = rows.flat_map(|row| row.as_array().unwrap());
    let buttons =
        Vec::from_iter(buttons.map(|button| (field(button, "text"), field(button, "callback_data"))));
    if text.trim().is_empty() {
        return Err(bad("message text is empty"));
    } else if text.encode_utf16().count() > TEXT_UNITS {
        return Err(bad("message is too long"));
    } else if buttons.iter().any(|(_, data)| !(1..=CALLBACK_DATA_BYTES).contains(&data.len())) {
        return Err(bad("BUTTON_DATA_INVALID"));
    }
    let chat = given["chat_id"].to_string().trim_matches('"').parse().map_err(|_| bad("chat not found"))?;
    Ok(Shown { chat, text: text.trim().into(), tags, buttons, ..Default::default() })
}

/// From a multipart form.
fn document(form: &str) -> Option<Shown> {
    let boundary = format!("\r\n{}", form.lines().next()?);
    let part = |name: &str| {
        let mut parts = form.split(&boundary).filter_map(|part| part.split_once("\r\n\r\n"));
        parts.find(|(head, _)| head.contains(&format!("name=\"{name}\"")))
    };
    let ((_, chat), (head, content)) =
        (part("chat_id")?, part("document").filter(|(_, content)| !content.is_empty())?);
    let name = head.split_once("filename=\"")?.1.split('"').next()?;
    Some(Shown {
        chat: chat.parse().ok()?,
        text: name.into(),
        document: Some(content.into()),
        ..Default::default()
    })
}
