//! What follows from a change to a task or its subtasks: queueing those with it, resuming it, completing it.

use belay_proto::{Queued, Task, TaskStatus, transition::Trigger};

use super::{auto_run, pace, survey};
use crate::{
    changes::Write,
    db::Store,
    error::Result,
    privacy,
    tasks::{Record, relations, run},
};

pub const HOW_TO_MERGE: &str = "A subtask's changes are not in your files yet. In each repository that you share with it, \
    `git merge BRANCH` takes them in.";

pub async fn consider(write: &mut Write, id: &str) -> Result<()> {
    let subtasks = relations::subtasks(write, id).await?;
    let is_waiting = subtasks.iter().any(|subtask| survey::is_open(&subtask.task));
    for subtask in subtasks {
        auto_run::refresh(write, subtask).await?;
    }
    let mut record = Record::find(write, id).await?;
    let task = &mut record.task;
    if task.status() != TaskStatus::ReadyForReview || task.deleted {
        return Ok(());
    }
    let has_waited = std::mem::replace(&mut task.awaits_subtasks, is_waiting);
    if has_waited && !is_waiting && (task.auto_start || pace::of(write, &task.node_id).await?.auto_run) {
        resume(write, &mut record).await?;
    }
    let task = &record.task;
    let has_more_to_hear = task.queued() != Queued::No || !task.queued_messages.is_empty();
    let is_proven = task.run.is_none() || task.is_verified();
    let is_done = !is_waiting && !has_more_to_hear && is_proven && task.missing_outputs().is_empty();
    if task.auto_complete && is_done {
        run::end(write, &mut record, Trigger::Complete).await?;
    }
    if record.stored() != Some(&record.task) {
        record.save(write).await?;
    }
    Ok(())
}

/// Queues the task to hear how its subtasks ended. Its owner answers for that, having let it run before.
async fn resume(store: &mut Store, record: &mut Record) -> Result<()> {
    if let Some(report) = subtask_report(store, &record.task).await? {
        let owner = record.task.node_owner_id.clone();
        record.queue(Queued::Asked, &owner)?;
        record.task.queued_message = report;
    }
    Ok(())
}

/// For a task that a person takes up again: queues the subtasks that were stopped with it.
pub async fn revive_below(write: &mut Write, person: &str, parent: &Record) -> Result<()> {
    let was_stopped = |task: &Task| matches!(task.status(), TaskStatus::Cancelled | TaskStatus::NotStarted);
    if !parent.stored().is_some_and(was_stopped) {
        return Ok(());
    }
    let mut open = relations::subtasks(write, &parent.task.id).await?;
    while let Some(mut record) = open.pop() {
        let task = &record.task;
        if task.deleted || !privacy::admits(&privacy::audience(task), person) {
            continue;
        }
        open.extend(relations::subtasks(write, &task.id).await?);
        // Until a task has run on its node, others can change what it says, and the person has not read that.
        if task.stopped_with_parent
            && auto_run::may_work_on(write, person, &task.node_id).await?
            && (!record.session_id.is_empty() || auto_run::is_vouched_for(write, task).await?)
        {
            record.queue(Queued::Asked, person)?;
            record.by = person.to_owned();
            record.save(write).await?;
        }
    }
    Ok(())
}

/// The subtasks that a parent's agent hears of, and gets the work of. They ran on the same node, so whoever started
/// them could have told this agent too.
async fn heard_of(store: &mut Store, parent: &Task) -> Result<Vec<Task>> {
    let subtasks = relations::subtasks(store, &parent.id).await?.into_iter().map(|record| record.task);
    let ran_here = subtasks.filter(|task| task.node_id == parent.node_id && !task.session_ids.is_empty());
    Ok(ran_here.filter(|task| !task.deleted && survey::may_quote(parent, task)).collect())
}

/// Those whose branches the node is to bring into the parent's worktrees.
pub async fn subtask_ids(store: &mut Store, parent: &Task) -> Result<Vec<String>> {
    let subtasks = heard_of(store, parent).await?.into_iter();
    Ok(subtasks.filter(|task| !task.worktrees.is_empty()).map(|task| task.id).collect())
}

pub async fn subtask_report(store: &mut Store, parent: &Task) -> Result<Option<String>> {
    let subtasks = heard_of(store, parent).await?;
    let line = |task: &Task| {
        let branch = task.worktrees.first().map(|worktree| format!(", on the branch {}", worktree.branch));
        format!(
            "\n- {} ({:.8}): {}{}",
            task.marked_title(),
            task.id,
            task.status(),
            branch.unwrap_or_default()
        )
    };
    let ask = "Its subtasks stand as follows. Read their results with `get_task`, and do what remains of this task.";
    let mut report = format!("{ask}{}", subtasks.iter().map(line).collect::<String>());
    if subtasks.iter().any(|task| !task.worktrees.is_empty()) {
        report = format!("{report}\n\n{HOW_TO_MERGE}");
    }
    Ok((!subtasks.is_empty()).then_some(report))
}
