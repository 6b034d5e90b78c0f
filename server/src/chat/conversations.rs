//! A conversation is stored as a private task that no list of tasks has, so it shares all of a task's machinery.

use belay_proto::{ChatPlace, Conversation, CreateTask, Placement, Task};

use super::{Talk, places};
use crate::{
    auth::Caller,
    changes::Write,
    db::Store,
    error::{Failure, Result},
    nodes, privacy,
    tasks::{self, Record, edit},
};

/// Until its first message.
pub const UNTITLED: &str = "New conversation";

/// The caller's open ones, newest first.
pub async fn list(store: &mut Store, caller: &Caller) -> Result<Vec<Task>> {
    let open = "SELECT body FROM tasks WHERE tenant_id = $1 AND deleted = 0 AND kind < 0 AND audience LIKE $2
        ORDER BY position DESC LIMIT 200";
    store.sql(open).bind(privacy::pattern(caller)).messages().await
}

/// Makes one on the caller's own node, since a node's owner sees all that runs there. Nothing is stored before `save`.
pub async fn begin(talk: &Talk, place: ChatPlace) -> Result<(Write, Record)> {
    let Talk { app, caller, .. } = talk;
    let ChatPlace { repos, directory, agent } = place;
    if !repos.is_empty() && !directory.is_empty() {
        return Err(Failure::invalid(
            "the conversation has both a repository and a directory: give one of them",
        ));
    }
    let node = nodes::find_or_usual(app, &mut app.db.read(&caller.tenant).await?, caller, "").await?.id;
    let directory =
        if directory.is_empty() { directory } else { places::approved(talk, &node, directory).await? };

    let mut write = app.write(&caller.tenant).await?;
    let newest = list(&mut write, caller).await?.into_iter().find_map(|task| task.conversation);
    let placement = Some(Placement { node: Some(node), private: Some(true), assignee: None });
    let wanted = CreateTask { title: UNTITLED.into(), repos, agent, placement, ..Default::default() };
    let mut record = edit::create(&mut write, caller, wanted).await?;
    let number = newest.map_or(1, |newest| newest.number + 1);
    record.task.conversation = Some(Conversation { number, ..Default::default() });
    record.task.directory = directory;
    Ok((write, record))
}

/// The conversation in front, as it is once nobody else can change it.
pub async fn lock(talk: &Talk) -> Result<(Write, Record)> {
    let id = &talk.conversation()?.id;
    let mut write = talk.app.write(&talk.caller.tenant).await?;
    let record = Record::find_for(&mut write, &talk.caller, id).await?;
    if !record.task.is_open_conversation() {
        return Err(Failure::not_now("the conversation has just ended: say that again"));
    }
    Ok((write, record))
}

pub async fn lock_or_begin(talk: &Talk) -> Result<(Write, Record)> {
    if talk.current().is_some() { lock(talk).await } else { begin(talk, talk.place.clone()).await }
}

pub async fn save(mut write: Write, record: Record) -> Result<Task> {
    let task = tasks::store(&mut write, record).await?;
    write.commit().await?;
    Ok(task)
}

/// Such as "Conversation 2 works directly in /srv/notes."
pub fn introduction(task: &Task) -> String {
    format!("Conversation {} works {}.", task.conversation.unwrap_or_default().number, task.whereabouts())
}
