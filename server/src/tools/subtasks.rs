//! Listing subtasks and waiting for them. An agent that stops waiting and ends its turn is told of them later.

use std::{pin::pin, time::Duration};

use belay_proto::{BusEvent, SubtaskNews, Task, TaskStatus, bus_event, change};
use belay_tools::args::Wait;
use futures::StreamExt;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::{Scope, shapes::Shapes};
use crate::{
    app::App,
    changes::Write,
    db::Store,
    error::{Failure, Result},
    events::Consumer,
    ids::TenantId,
    privacy, scheduler,
    tasks::{self, Record, relations},
};

/// MCP clients commonly give up on a call after 60 s.
const LONGEST_WAIT_SECS: u64 = 50;

pub async fn list(scope: &Scope, id: &str) -> Result<Value> {
    let store = &mut scope.read().await?;
    let parent = scope.find(store, id).await?.task.id;
    let shapes = Shapes::new(store, &scope.actor.person).await?;
    Ok(seen(scope, store, &parent).await?.iter().map(|subtask| shapes.summary(&subtask.task)).collect())
}

pub async fn wait(scope: &Scope, Wait { task_id, any, timeout_seconds }: Wait) -> Result<Value> {
    let seconds = timeout_seconds.unwrap_or(LONGEST_WAIT_SECS).min(LONGEST_WAIT_SECS);
    let deadline = Instant::now() + Duration::from_secs(seconds);
    let parent = scope.find(&mut scope.read().await?, &task_id).await?.task.id;
    let mut changes = pin!(scope.app.boards.watch(&scope.actor.tenant).filter(|change| {
        std::future::ready(match &change.body {
            Some(change::Body::Task(task)) => task.parent_id == parent,
            other => matches!(other, Some(change::Body::Reload(_))),
        })
    }));
    let mut at_first = None;
    let (subtasks, left) = loop {
        let subtasks = seen(scope, &mut scope.read().await?, &parent).await?;
        let left = subtasks.iter().filter(|subtask| is_under_way(subtask)).count();
        let is_over = left == 0 || (any && left < *at_first.get_or_insert(left));
        let next = scope.app.stopping.run_until_cancelled(timeout_at(deadline, changes.next()));
        if is_over || !matches!(next.await, Some(Ok(_))) {
            break (subtasks, left);
        }
    };

    let is_own = scope.own_task().is_some_and(|own| own.id == parent);
    if is_own && left == 0 {
        let (mut write, mut own) = scope.write_own().await?;
        own.task.set_subtask_news(SubtaskNews::None);
        own.save(&mut write).await?;
        write.commit().await?;
    }
    let results = results(&mut scope.read().await?, &scope.actor.person, &subtasks).await?;
    let mut answer = json!({ "done": left == 0, "subtasks": results });
    if left > 0 && is_own && scope.own_task().is_some_and(|own| own.subtask_news() != SubtaskNews::None) {
        answer["advice"] =
            "Wait again, or end your turn: you get a message once they have all stopped.".into();
    } else if is_own && has_branches(&subtasks) {
        answer["advice"] = scheduler::HOW_TO_MERGE.into();
    }
    Ok(answer)
}

async fn seen(scope: &Scope, store: &mut Store, parent: &str) -> Result<Vec<Record>> {
    let mut subtasks = relations::subtasks(store, parent).await?;
    subtasks.retain(|Record { task, .. }| {
        !task.deleted && privacy::admits(&privacy::audience(task), &scope.actor.person) && scope.sees(task)
    });
    Ok(subtasks)
}

fn is_under_way(subtask: &Record) -> bool {
    subtask.task.status().is_working() || !subtask.queued_by.is_empty()
}

fn has_branches(subtasks: &[Record]) -> bool {
    subtasks.iter().any(|subtask| !subtask.task.worktrees.is_empty())
}

async fn results(store: &mut Store, person: &str, subtasks: &[Record]) -> Result<Value> {
    let (shapes, mut results) = (Shapes::new(store, person).await?, Vec::new());
    for subtask in subtasks {
        results.push(shapes.result(store, &subtask.task).await?);
    }
    Ok(results.into())
}

/// For when the agent finishes. Returns whether it is yet to hear of subtasks that it started, and so is not done.
pub async fn hold_parent(write: &mut Write, parent: &mut Record) -> Result<bool> {
    if parent.task.subtask_news() == SubtaskNews::None || parent.task.status() != TaskStatus::AgentWorking {
        return Ok(false);
    }
    parent.task.set_subtask_news(SubtaskNews::Awaited);
    parent.task.reason = "waiting for its subtasks".into();
    tell_parent(write, parent).await.map(|()| true)
}

async fn tell_parent(write: &mut Write, parent: &mut Record) -> Result<()> {
    let mut made = relations::subtasks(write, &parent.task.id).await?;
    made.retain(|Record { task, .. }| {
        task.maker() == Some(&parent.task.id) && !task.deleted && (parent.task.private || !task.private)
    });
    if made.iter().any(is_under_way) {
        return Ok(());
    }
    let results = results(write, &parent.task.node_owner_id, &made).await?;
    parent.task.set_subtask_news(SubtaskNews::None);
    let mut message =
        format!("Your subtasks have stopped working. Do what remains of your task.\n\n{results:#}");
    if has_branches(&made) {
        message = format!("{message}\n\n{}", scheduler::HOW_TO_MERGE);
    }
    tasks::tell_agent(write, parent, message).await
}

fn is_held(task: &Task) -> bool {
    task.subtask_news() == SubtaskNews::Awaited && task.status() == TaskStatus::AgentWorking
}

pub struct TellParents;

#[tonic::async_trait]
impl Consumer for TellParents {
    fn name(&self) -> &'static str {
        "parents"
    }

    async fn handle(&self, app: &App, tenant: &TenantId, event: &BusEvent) -> Result<()> {
        let Some(bus_event::Body::Task(event)) = &event.body else { return Ok(()) };
        let stopped = event.task.as_ref().filter(|task| !task.status().is_working());
        let Some(maker) = stopped.and_then(Task::maker) else { return Ok(()) };
        let mut write = app.write(tenant).await?;
        let mut parent = match Record::find(&mut write, maker).await {
            Ok(parent) if is_held(&parent.task) => parent,
            Ok(_) | Err(Failure::Refused(..)) => return Ok(()),
            Err(failure) => return Err(failure),
        };
        tell_parent(&mut write, &mut parent).await?;
        if parent.stored() != Some(&parent.task) {
            parent.save(&mut write).await?;
        }
        write.commit().await
    }
}
