//! Keeps a private task, and all that hangs on it, from everyone but its audience.

use std::future::ready;

use belay_proto::{Change, Cursor, Events, Task, change::Body};
use futures::{
    Stream, StreamExt,
    stream::{self, PollNext},
};

use crate::{
    app::App, auth::Caller, db::Store, error::Result, sessions::Session, transcripts, wakeups::Topic,
};

/// The ids of the creator, the assignee and the owner of the node; empty when the whole tenant may see the task.
pub fn audience(task: &Task) -> String {
    let Task { creator_id, assignee_id, node_owner_id, .. } = task;
    if task.private { format!("{creator_id} {assignee_id} {node_owner_id}") } else { String::new() }
}

/// What `audience` is LIKE, for the tasks that are private and open to the caller.
pub fn pattern(caller: &Caller) -> String {
    format!("%{}%", caller.person)
}

pub fn admits(audience: &str, person: &str) -> bool {
    audience.is_empty() || audience.contains(person)
}

pub async fn audience_of(store: &mut Store, task: &str) -> Result<String> {
    let find = "SELECT audience FROM tasks WHERE tenant_id = $1 AND id = $2";
    Ok(store.sql(find).bind(task).value().await?.unwrap_or_default())
}

/// A hidden session is refused like one that does not exist.
pub async fn session(store: &mut Store, caller: &Caller, id: &str) -> Result<Session> {
    let session = Session::get(store, id).await?;
    let open = admits(&audience_of(store, &session.task_id).await?, &caller.person);
    open.then_some(session).ok_or_else(Session::unknown)
}

/// The tenant's changes that the caller may see.
pub fn watch(app: &App, caller: &Caller) -> impl Stream<Item = Change> + use<> {
    let person = caller.person.clone();
    app.boards.watch(&caller.tenant).filter_map(move |mut change| {
        let visible = match &mut change.body {
            Some(Body::Task(task)) => admits(&audience(task), &person),
            Some(Body::Approval(approval)) => admits(&approval.audience, &person),
            Some(Body::VoiceToggle(toggle)) => toggle.person_id == person,
            Some(Body::Agents(list)) => {
                list.agents.retain(|agent| agent.is_for(&person));
                true
            }
            _ => true,
        };
        ready(visible.then_some(change))
    })
}

/// A session's events, until its task is hidden from the caller.
pub async fn follow(
    app: &App,
    caller: &Caller,
    cursor: Cursor,
) -> Result<impl Stream<Item = Result<Events>> + use<>> {
    let mut wakeup = app.db.wakeups().subscribe(Topic::Audience, &cursor.session_id);
    let id = session(&mut app.db.read(&caller.tenant).await?, caller, &cursor.session_id).await?.id;
    let events = transcripts::follow(app, &caller.tenant, cursor).await?;
    let (app, caller) = (app.clone(), caller.clone());
    let hidden = async move {
        loop {
            wakeup.next().await;
            session(&mut app.db.read(&caller.tenant).await?, &caller, &id).await?;
        }
    };
    // The refusal goes first, and either kind of client stops reading at an error.
    let first = |(): &mut ()| PollNext::Left;
    Ok(stream::select_with_strategy(stream::once(hidden), events, first))
}
