//! Records what the dashboard counts, in the transaction in which it happens.

use belay_proto::{
    Request, Task,
    TaskStatus::{AgentWorking, Completed, Failed, ReadyForReview},
};

use crate::{db::Store, error::Result, ids::now, limits};

#[derive(Clone, Copy)]
enum Kind {
    Started,
    Succeeded,
    Failed,
    FirstReview,
    Spent,
    Asked,
    Allowed,
    Helped,
    CompletedByHand,
    CompletedWithHelp,
    CompletedUnaided,
}

impl Kind {
    /// As stored, and as `tally` asks for it.
    fn name(self) -> &'static str {
        match self {
            Self::Started => "started",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::FirstReview => "first_review",
            Self::Spent => "spent",
            Self::Asked => "asked",
            Self::Allowed => "allowed",
            Self::Helped => "helped",
            Self::CompletedByHand => "completed_by_hand",
            Self::CompletedWithHelp => "completed_with_help",
            Self::CompletedUnaided => "completed_unaided",
        }
    }
}

/// `before` is None for a new task.
pub async fn task_saved(store: &mut Store, before: Option<&Task>, task: &Task) -> Result<()> {
    let spent = task.cost_usd - before.map_or(0.0, |before| before.cost_usd);
    if spent > 0.0 && spent.is_finite() {
        add(store, task, Kind::Spent, spent, "").await?;
    }
    let was = before.map(Task::status).unwrap_or_default();
    if was == task.status() {
        return Ok(());
    } else if was == Completed {
        let undo =
            "DELETE FROM task_activity WHERE tenant_id = $1 AND task_id = $2 AND kind LIKE 'completed%'";
        store.sql(undo).bind(&task.id).run().await?;
    }
    let kind = match (was, task.status()) {
        (_, AgentWorking) => Kind::Started,
        (AgentWorking, Failed) => Kind::Failed,
        // A task that completes itself may do so in the save that ends its run.
        (AgentWorking, status) if status == ReadyForReview || status == Completed => {
            succeeded(store, task).await?;
            if status == ReadyForReview {
                return Ok(());
            }
            completion(store, task).await?
        }
        (_, Completed) => completion(store, task).await?,
        _ => return Ok(()),
    };
    add(store, task, kind, 0.0, "").await
}

async fn succeeded(store: &mut Store, task: &Task) -> Result<()> {
    if first(store, task, Kind::FirstReview).await?.is_none()
        && let Some(started) = first(store, task, Kind::Started).await?
    {
        add(store, task, Kind::FirstReview, (now() - started).max(0) as f64, "").await?;
    }
    add(store, task, Kind::Succeeded, 0.0, "").await
}

async fn completion(store: &mut Store, task: &Task) -> Result<Kind> {
    Ok(if first(store, task, Kind::Started).await?.is_none() {
        Kind::CompletedByHand
    } else if first(store, task, Kind::Helped).await?.is_none()
        && first(store, task, Kind::Succeeded).await?.is_some()
    {
        Kind::CompletedUnaided
    } else {
        Kind::CompletedWithHelp
    })
}

pub async fn asked(store: &mut Store, task: &Task, request: &Request) -> Result<()> {
    add(store, task, Kind::Asked, 0.0, rule(request)).await
}

pub async fn answered(store: &mut Store, task: &Task, request: Option<&Request>, allow: bool) -> Result<()> {
    if let Some(request) = request.filter(|_| allow) {
        add(store, task, Kind::Allowed, 0.0, rule(request)).await?;
    }
    helped(store, task).await
}

/// A person has stepped in. What they do before the task's first run is part of setting it.
pub async fn helped(store: &mut Store, task: &Task) -> Result<()> {
    if task.session_ids.is_empty() { Ok(()) } else { add(store, task, Kind::Helped, 0.0, "").await }
}

/// An agent's question has no rule behind it.
fn rule(request: &Request) -> &str {
    let rule = if request.rule.is_empty() { &request.tool } else { &request.rule };
    &rule[..rule.floor_char_boundary(limits::NAME)]
}

/// When it first happened to the task.
async fn first(store: &mut Store, task: &Task, kind: Kind) -> Result<Option<i64>> {
    let find = "SELECT at FROM task_activity WHERE tenant_id = $1 AND task_id = $2 AND kind = $3";
    Ok(store.sql(find).bind(&task.id).bind(kind.name()).values::<i64>().await?.into_iter().min())
}

async fn add(store: &mut Store, task: &Task, kind: Kind, amount: f64, rule: &str) -> Result<()> {
    let person = if task.assignee_id.is_empty() { &task.creator_id } else { &task.assignee_id };
    let position = store.next_position().await?;
    let add = "INSERT INTO task_activity (tenant_id, position, at, task_id, kind, agent_id, person_id, amount, rule)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)";
    let add = store.sql(add).bind(position).bind(now()).bind(&task.id).bind(kind.name());
    add.bind(&task.agent_id).bind(person).bind(amount).text(rule).run().await.map(drop)
}
