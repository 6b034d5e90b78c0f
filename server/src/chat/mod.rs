//! Conversations, and the one set of commands that the web client, the CLI and messengers all send here as text.

mod answers;
mod board;
mod commands;
mod conversations;
mod places;
mod steering;
mod work;

use belay_proto::{
    ChatMessage, ChatOffer, ChatPlace, ChatReply, Empty, FileContent, Task, TaskList, chat_server::Chat,
};
use tonic::{Request, Response};

pub use self::commands::COMMANDS;
use self::commands::Said;
use crate::{
    app::App,
    auth::Caller,
    error::{Failure, Result, Rpc},
    limits,
    tasks::{self, Record},
};

#[tonic::async_trait]
impl Chat for App {
    async fn list(&self, request: Request<Empty>) -> Rpc<TaskList> {
        let (caller, _) = Caller::of(request)?;
        let open = conversations::list(&mut self.db.read(&caller.tenant).await?, &caller).await?;
        let tasks = open.into_iter().map(|task| tasks::shown(self, task)).collect();
        Ok(Response::new(TaskList { tasks, ..Default::default() }))
    }

    async fn say(&self, request: Request<ChatMessage>) -> Rpc<ChatReply> {
        let (caller, message) = Caller::of(request)?;
        Ok(Response::new(say(self, &caller, message).await?))
    }
}

/// One thing that a person said, and where.
pub struct Talk {
    pub app: App,
    pub caller: Caller,
    /// What follows the command's name, or all of a plain message.
    pub argument: String,
    files: Vec<FileContent>,
    /// It may have ended, or become a task.
    front: Option<Task>,
    /// Where a new conversation or task works.
    place: ChatPlace,
}

impl Talk {
    fn current(&self) -> Option<&Task> {
        self.front.as_ref().filter(|task| task.is_open_conversation())
    }

    /// For a command that makes no sense without one.
    pub fn conversation(&self) -> Result<&Task> {
        let none = "no conversation is open: write something to begin one, or pick one with /session";
        self.current().ok_or_else(|| Failure::not_now(none))
    }
}

pub async fn say(app: &App, caller: &Caller, message: ChatMessage) -> Result<ChatReply> {
    let ChatMessage { id, text, files, place } = message;
    limits::text("the message", &text, limits::TEXT)?;
    let front = find(app, caller, &id).await?;
    let place = place.or_else(|| front.as_ref().map(places::of)).unwrap_or_default();
    let (command, argument) = match commands::parse(&text)? {
        Said::Command(command, argument) => (Some(command), argument),
        Said::Text(text) => (None, text),
    };
    if !files.is_empty() && command.is_some_and(|command| !command.takes_text() || argument.is_empty()) {
        return Err(Failure::invalid("this command has no use for a file: send that with a message"));
    }
    let talk =
        Talk { app: app.clone(), caller: caller.clone(), argument: argument.into(), files, front, place };
    let mut reply = match command {
        Some(command) => (command.run)(talk).await?,
        None => steering::plain(talk).await?,
    };
    if reply.front.is_none() {
        reply.front = find(app, caller, &id).await?;
    }
    Ok(reply)
}

async fn find(app: &App, caller: &Caller, id: &str) -> Result<Option<Task>> {
    if id.is_empty() {
        return Ok(None);
    }
    let record = Record::find_for(&mut app.db.read(&caller.tenant).await?, caller, id).await?;
    Ok(Some(tasks::shown(app, record.task)))
}

/// For what only a card on the board can do.
pub fn require_task(task: &Task) -> Result<()> {
    if task.is_conversation() {
        return Err(Failure::not_now("this is a conversation: make it a task first, with /task"));
    }
    Ok(())
}

pub fn saying(text: impl Into<String>) -> ChatReply {
    ChatReply { text: text.into(), ..Default::default() }
}

pub fn offer(label: impl Into<String>, command: impl Into<String>) -> ChatOffer {
    ChatOffer { label: label.into(), command: command.into() }
}

/// The task's or conversation's page in the web client.
pub fn address(app: &App, task_id: &str) -> String {
    format!("{}/tasks/{task_id}", app.public_url())
}
