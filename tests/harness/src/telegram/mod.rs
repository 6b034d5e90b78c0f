//! A Telegram Bot API that keeps the documented limits, and the phones behind it.

mod html;
mod methods;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
    time::{Instant, SystemTime},
};

use axum::{
    Router,
    extract::DefaultBodyLimit,
    routing::{get, post},
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch, task::JoinHandle, time::timeout};

use crate::{Belay, wait::PATIENCE};

pub struct Telegram {
    url: String,
    shared: Arc<Shared>,
    serving: JoinHandle<()>,
}

/// One person's chat with the bot.
pub struct Phone<'a> {
    telegram: &'a Telegram,
    user: i64,
}

/// A message from the bot, as a phone shows it.
#[derive(Debug, Clone, Default)]
pub struct Shown {
    pub id: usize,
    chat: i64,
    /// Without its markup. For a document, its name.
    pub text: String,
    /// The tags that it had.
    pub tags: Vec<String>,
    /// Each with its label and its data.
    pub buttons: Vec<(String, String)>,
    pub document: Option<String>,
    pub edits: usize,
}

struct Shared {
    world: Mutex<World>,
    changed: watch::Sender<()>,
}

#[derive(Default)]
struct World {
    updates: Vec<Value>,
    /// The updates before this one are confirmed. An update's id is its index plus one.
    confirmed: usize,
    polls: usize,
    messages: Vec<Shown>,
    files: Vec<Vec<u8>>,
    /// By the press's id.
    acknowledgements: HashMap<String, String>,
    /// When each chat got its messages and edits.
    sent: Vec<(i64, Instant)>,
    /// The next message or edit gets a 429.
    throttles_next: bool,
    throttled_until: Option<Instant>,
    faults: Vec<String>,
}

impl Telegram {
    pub const TOKEN: &str = "4242:made-up_token-for-the-mock";

    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let shared = Arc::new(Shared { world: Mutex::default(), changed: watch::Sender::new(()) });
        let routes = Router::new()
            .route("/{bot}/{method}", post(methods::call))
            .route("/file/{bot}/{path}", get(methods::download))
            .layer(DefaultBodyLimit::max(50 << 20))
            .with_state(shared.clone());
        Self { url, shared, serving: tokio::spawn(async { axum::serve(listener, routes).await.unwrap() }) }
    }

    /// Points a machine that has not started yet at this API.
    pub fn serve(&self, belay: Belay) -> Belay {
        belay.env("BELAY_TELEGRAM_API_URL", &self.url)
    }

    pub fn phone(&self, user: i64) -> Phone<'_> {
        Phone { telegram: self, user }
    }

    /// Sets the bot up, and links a phone to the owner.
    pub async fn linked_to(&self, belay: &Belay) -> Phone<'_> {
        belay.cli(&["telegram", "setup"]).stdin(Self::TOKEN).ok().await;
        let phone = self.phone(1001);
        phone.link(belay.cli(&["telegram", "link"]).json().await["code"].as_str().unwrap()).await;
        phone
    }

    pub fn throttle_next_message(&self) {
        self.world().throttles_next = true;
    }

    /// Each way in which the bot has broken the API's rules.
    pub fn faults(&self) -> Vec<String> {
        self.world().faults.clone()
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.shared.world.lock().unwrap()
    }

    fn push(&self, kind: &str, content: Value) {
        let mut world = self.world();
        let id = world.updates.len() + 1;
        world.updates.push(json!({"update_id": id, kind: content}));
        self.shared.changed.send_replace(());
    }

    async fn until<T>(&self, what: &str, probe: impl Fn(&World) -> Option<T>) -> T {
        let mut changed = self.shared.changed.subscribe();
        loop {
            if let Some(found) = probe(&self.world()) {
                return found;
            }
            if timeout(PATIENCE, changed.changed()).await.is_err() {
                let world = self.world();
                panic!("timed out waiting for {what}: {:#?}\n{:?}", world.messages, world.faults);
            }
        }
    }
}

impl Drop for Telegram {
    fn drop(&mut self) {
        self.serving.abort();
    }
}

impl Phone<'_> {
    pub async fn link(&self, code: &str) {
        self.say(&format!("/start {code}"));
        self.sees("This chat is linked").await;
    }

    pub fn say(&self, text: &str) {
        self.send(json!({"text": text}));
    }

    /// A message with these fields, in place of the usual ones.
    pub fn send(&self, fields: Value) {
        let mut message = self.message(0);
        message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.telegram.push("message", message);
    }

    /// Returns the fields that a photo's size or a document has.
    pub fn upload(&self, content: &[u8]) -> Value {
        let files = &mut self.telegram.world().files;
        files.push(content.into());
        json!({"file_id": (files.len() - 1).to_string(), "file_unique_id": "x", "file_size": content.len()})
    }

    /// Presses the button as `message` had it, and returns what the bot then said of the press.
    pub async fn press(&self, message: &Shown, label: &str) -> String {
        let id = self.tap(message, label);
        self.telegram.until("the press's answer", |world| world.acknowledgements.get(&id).cloned()).await
    }

    /// The same without waiting. Returns the press's id.
    pub fn tap(&self, message: &Shown, label: &str) -> String {
        let button = message.buttons.iter().find(|(own, _)| own.contains(label));
        let (_, data) = button.unwrap_or_else(|| panic!("no button {label:?} on {message:?}"));
        let (id, on) = (format!("press-{}", self.telegram.world().updates.len()), self.message(message.id));
        self.telegram
            .push("callback_query", json!({"id": id, "from": on["from"], "message": on, "data": data}));
        id
    }

    pub fn was_answered(&self, press: &str) -> bool {
        self.telegram.world().acknowledgements.contains_key(press)
    }

    /// The newest message that holds `text`, once there is one.
    pub async fn sees(&self, text: &str) -> Shown {
        let is_it = |shown: &&Shown| shown.chat == self.user && shown.text.contains(text);
        self.telegram.until(&format!("{text:?}"), |world| world.messages.iter().rfind(is_it).cloned()).await
    }

    pub fn messages(&self) -> Vec<Shown> {
        self.telegram.world().messages.iter().filter(|shown| shown.chat == self.user).cloned().collect()
    }

    /// All that the chat shows.
    pub fn screen(&self) -> String {
        self.messages().iter().map(|shown| format!("{}\n", shown.text)).collect()
    }

    fn message(&self, id: usize) -> Value {
        json!({
            "message_id": id,
            "date": SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs(),
            "chat": {"id": self.user, "type": "private"},
            "from": {"id": self.user, "is_bot": false, "first_name": "Test", "username": format!("user{}", self.user)},
        })
    }
}
