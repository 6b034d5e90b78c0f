//! Whose a task is, who sees it, and on which node it runs.

use belay_proto::{Placement, Task};

use super::{Record, run};
use crate::{
    accounts,
    auth::Caller,
    changes::Write,
    error::{Failure, Result},
    nodes,
};

pub async fn change(
    write: &mut Write,
    caller: &Caller,
    record: &mut Record,
    wanted: Placement,
) -> Result<()> {
    if wanted != Placement::default() {
        crate::chat::require_task(&record.task)?;
    }
    let (before, is_promised) = (record.task.clone(), record.is_promised());
    let task = &mut record.task;
    if let Some(private) = wanted.private.filter(|&private| private != task.private) {
        if task.creator_id != caller.id && task.assignee_id != caller.id {
            return Err(Failure::forbidden(
                "only a task's creator or assignee decides who sees it: ask them",
            ));
        }
        task.private = private;
    }
    match wanted.assignee.as_deref() {
        Some("") => task.assignee_id.clear(),
        Some(given) => task.assignee_id = accounts::find_member(write, given).await?.id,
        None => {}
    }
    if let Some(given) = &wanted.node {
        task.node_named = !given.is_empty();
        if task.node_named {
            let node = nodes::find(&write.app.clone(), write, given).await?;
            (task.node_id, task.node_owner_id) = (node.id, node.owner_id);
        }
    }
    if !task.node_named && task.node_owner_id != runner(task) {
        place(write, task).await?;
    }

    if task.node_id != before.node_id {
        if before.status().is_working() || is_promised {
            return Err(Failure::not_now("the task is started: stop it before moving it to another node"));
        }
        // The session and the worktrees stay on the node that has them.
        task.worktrees.clear();
        run::stop_session(write, record).await?;
        record.session_id.clear();
    }
    Ok(())
}

/// Settles where the task runs, and refuses unless the caller may work there.
pub async fn claim(write: &mut Write, caller: &Caller, record: &mut Record) -> Result<()> {
    let task = &mut record.task;
    // Until its first run, a task goes to whichever of the person's nodes is there.
    if !task.node_named && (task.session_ids.is_empty() || task.node_id.is_empty()) {
        place(write, task).await?;
    }
    if task.node_id.is_empty() {
        let who = if runner(task) == caller.id { "you have" } else { "the task's person has" };
        return Err(Failure::not_now(format!(
            "{who} no node: run `belay login` and `belay node` on a machine, or name a node"
        )));
    }
    nodes::require_control(write, caller, &task.node_id).await.map(drop)
}

fn runner(task: &Task) -> &str {
    if task.assignee_id.is_empty() { &task.creator_id } else { &task.assignee_id }
}

async fn place(write: &mut Write, task: &mut Task) -> Result<()> {
    let node = nodes::usual(&write.app.clone(), write, runner(task)).await?.unwrap_or_default();
    (task.node_id, task.node_owner_id) = (node.id, node.owner_id);
    Ok(())
}
