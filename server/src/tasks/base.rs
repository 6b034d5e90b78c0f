//! What a task's worktrees start from.

use belay_proto::{StartingPoint, Task};

use super::Record;
use crate::{
    auth::Caller,
    db::Store,
    error::{Failure, Result},
    limits,
};

/// Whether the revision exists is for the node to find out.
pub async fn choose(
    store: &mut Store,
    caller: &Caller,
    task: &mut Task,
    wanted: StartingPoint,
) -> Result<()> {
    let revision = wanted.revision.trim().to_owned();
    let base = match (revision.as_str(), wanted.task_id.as_str()) {
        ("", "") => None,
        (_, "") => {
            limits::line("the base", &revision, limits::LINE)?;
            Some(StartingPoint { revision, task_id: String::new() })
        }
        ("", id) => {
            Some(StartingPoint { revision, task_id: Record::find_for(store, caller, id).await?.task.id })
        }
        _ => return Err(Failure::invalid("the base is both a revision and a task: give one of them")),
    };
    if base.as_ref().is_some_and(|base| base.task_id == task.id) {
        return Err(Failure::invalid("a task cannot start from its own work: name another task"));
    }
    if base != task.base && (task.status().is_working() || !task.worktrees.is_empty()) {
        return Err(Failure::not_now("the task has started, so its base is fixed: add a new task instead"));
    }
    task.base = base;
    Ok(())
}

/// A parent merges its subtasks' branches, which would bring along all that another base has more.
pub fn inherit(subtask: &mut Task, parent: Task) {
    let has_no_other_repo = subtask.repos.iter().all(|repo| parent.repos.contains(repo));
    // Another task's work is only on its node, and may be private.
    let is_alike = subtask.node_id == parent.node_id && subtask.private == parent.private;
    if subtask.base.is_none() && has_no_other_repo {
        subtask.base = parent.base.filter(|base| base.task_id.is_empty() || is_alike);
    }
}
