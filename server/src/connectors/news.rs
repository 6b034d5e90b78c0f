//! What the event bus has for each chat: requests to answer, and notices of work that has ended out of sight.

use belay_proto::{
    Approval, ApprovalState, BusEvent, ChatReply, Task, TaskChange, TaskStatus, bus_event::Body,
};

use super::{
    bots,
    links::{self, Link},
    posts::{self, Post},
};
use crate::{
    app::App,
    chat::{self, offer, saying},
    error::Result,
    events::Consumer,
    ids::TenantId,
    privacy, push,
    tasks::Record,
    wakeups::{Subject, Topic},
};

pub struct Bridge;

#[tonic::async_trait]
impl Consumer for Bridge {
    fn name(&self) -> &'static str {
        "chats"
    }

    async fn start(&self, app: &App) -> Result<()> {
        bots::serve_all(app).await
    }

    async fn handle(&self, app: &App, tenant: &TenantId, event: &BusEvent) -> Result<()> {
        match &event.body {
            Some(Body::Approval(approval)) => of_request(app, tenant, event, approval).await,
            Some(Body::Task(change)) => match &change.task {
                Some(task) if change.change() == TaskChange::Moved || task.is_conversation() => {
                    of_task(app, tenant, event, task, change.change()).await
                }
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }
}

async fn audience(app: &App, tenant: &TenantId, event: &BusEvent) -> Result<Vec<Link>> {
    let mut linked = links::all(&mut app.db.read(tenant).await?).await?;
    linked.retain(|link| link.created_at <= event.at && privacy::admits(&event.audience, &link.person_id));
    Ok(linked)
}

async fn of_request(app: &App, tenant: &TenantId, event: &BusEvent, approval: &Approval) -> Result<()> {
    let linked = audience(app, tenant, event).await?;
    if linked.is_empty() {
        return Ok(());
    }
    let approvers = push::approvers(app, tenant, &approval.session_id).await?;
    let mut write = app.write(tenant).await?;
    let task = Record::find(&mut write, &event.task_id).await?.task;
    for link in linked {
        if approval.state() != ApprovalState::Pending {
            posts::refresh(&mut write, &link.device_id, &approval.id).await?;
        } else if approvers.contains(&link.person_id) {
            let post = Post {
                approval_id: approval.id.clone(),
                task_id: task.id.clone(),
                is_background: task.is_conversation() && link.front() != task.id,
                ..Default::default()
            };
            posts::add(&mut write, &link.device_id, &approval.id, &post).await?;
        }
    }
    write.commit().await
}

async fn of_task(
    app: &App,
    tenant: &TenantId,
    event: &BusEvent,
    task: &Task,
    change: TaskChange,
) -> Result<()> {
    for link in audience(app, tenant, event).await? {
        if task.is_conversation() && link.front() == task.id {
            // It may have a new session to follow. The chat's courier is on this replica too.
            app.db.wakeups().wake(&Subject::new(Topic::Chat, &link.device_id));
        } else if let Some(reply) = notice(app, &link, task, event.at).filter(|_| change == TaskChange::Moved)
        {
            let post = Post { reply: Some(reply), task_id: task.id.clone(), ..Default::default() };
            let mut write = app.write(tenant).await?;
            posts::add(&mut write, &link.device_id, &event.id, &post).await?;
            write.commit().await?;
        }
    }
    Ok(())
}

/// A conversation that was never in this chat is being watched somewhere else.
fn notice(app: &App, link: &Link, task: &Task, at: i64) -> Option<ChatReply> {
    let ending = match task.status() {
        TaskStatus::Failed => format!("has failed: {:.500}", task.reason),
        TaskStatus::ReadyForReview if task.is_conversation() => "has replied.".into(),
        TaskStatus::ReadyForReview => "is ready for review.".into(),
        _ => return None,
    };
    let text = format!("\"{:.80}\" {ending}", task.numbered_title());
    if task.is_open_conversation() && link.has_had(&task.id) {
        let offers = vec![offer("Open", format!("/session {}", task.id))];
        return Some(ChatReply { offers, ..saying(format!("In the background, {text}")) });
    }
    let is_theirs = task.waits_for(at) == Some(link.person_id.as_str());
    is_theirs.then(|| saying(format!("The task {text}\n{}", chat::address(app, &task.id))))
}
