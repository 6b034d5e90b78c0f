//! Lets people work from a messenger. A `Connector` speaks one messenger's protocol, and all else here is shared:
//! linking, access, buttons, and what the event bus has for each chat. It runs on the leading replica alone.

mod bots;
mod cards;
mod courier;
mod draft;
mod inbound;
mod links;
mod news;
mod order;
mod posts;
mod telegram;

use std::{sync::Arc, time::Duration};

use belay_proto::FileContent;
use secrecy::SecretString;
use tonic::Code;

pub use self::{bots::count_locked, news::Bridge};
use crate::{
    app::App,
    error::{Failure, Result},
    ids::TenantId,
};

/// A failure that `is_final` will come again, and any other may pass. None may hold the bot's token.
#[tonic::async_trait]
trait Connector: Send + Sync {
    fn limits(&self) -> Limits;

    /// Comes first, each time that the bot is served.
    async fn prepare(&self) -> Result<()>;

    /// Waits for updates, and gives up those before `from` for good. It may return none.
    async fn receive(&self, from: Option<i64>) -> Result<Vec<Update>>;

    /// Returns the new message's id.
    async fn post(&self, chat: &str, note: &Note) -> Result<String>;

    async fn edit(&self, chat: &str, message: &str, note: &Note) -> Result<()>;

    async fn post_file(&self, chat: &str, file: &FileContent) -> Result<()>;

    async fn fetch(&self, upload: &Upload) -> Result<Vec<u8>>;

    /// Tells whoever pressed a button what came of it.
    async fn acknowledge(&self, press: &str, outcome: &str) -> Result<()>;
}

/// A line here adds a messenger.
fn connect(app: &App, name: &str, token: SecretString) -> Result<Arc<dyn Connector>> {
    match name {
        telegram::NAME => Ok(Arc::new(telegram::BotApi::new(app, token)?)),
        _ => Err(Failure::not_now(format!("this server has no connector for {name}: upgrade Belay"))),
    }
}

fn is_final(failure: &Failure) -> bool {
    matches!(failure, Failure::Refused(Code::FailedPrecondition, _))
}

#[derive(Clone, Copy)]
struct Limits {
    /// Of one message, in UTF-16 code units.
    text: usize,
    /// Between two messages or edits in one chat.
    pause: Duration,
}

/// A tenant's bot while it is served.
#[derive(Clone)]
struct Line {
    app: App,
    tenant: TenantId,
    name: String,
    connector: Arc<dyn Connector>,
}

struct Update {
    id: i64,
    /// None for all but what a person says in a chat of their own with the bot.
    incoming: Option<Incoming>,
}

struct Incoming {
    chat: String,
    /// What the messenger calls them.
    sender: String,
    act: Act,
}

enum Act {
    Message { text: String, upload: Option<Upload>, sent_at: i64 },
    Press { id: String, message: String, data: String },
}

struct Upload {
    id: String,
    name: String,
    size: u64,
}

/// A message. Every part of it is plain text, whoever wrote that.
#[derive(Default)]
struct Note {
    heading: String,
    /// In a fixed-width font.
    code: String,
    text: String,
    buttons: Vec<Button>,
}

struct Button {
    label: String,
    /// Comes back with a press. At most 64 bytes.
    data: String,
}

impl Note {
    fn plain(&self) -> String {
        let parts = [&self.heading, &self.code, &self.text].map(|part| part.trim_end());
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n")
    }
}
