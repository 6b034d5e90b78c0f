//! Which tasks join the queue unasked, and who answers for a start.

use belay_proto::{Queued, Role, Task, TaskKind, TaskStatus};

use super::pace;
use crate::{accounts, changes::Write, db::Store, error::Result, nodes, tasks::Record};

const FOREIGN: &str = "waiting for its node's owner to start it, since others have written or edited it";
const HOMELESS: &str = "it has no node to start on: run `belay node` on a machine, then start it";
const DISMISSED: &str = "whoever started the task may no longer work on its node: start it again";

/// Every save of a task comes through here first, whichever feature makes it.
pub async fn on_save(write: &mut Write, record: &mut Record) -> Result<()> {
    note_author(record);
    reconsider(write, record).await?;

    let (task, new) = (&record.task, Task::default());
    let before = record.stored().unwrap_or(&new);
    let has_moved = (before.status, before.deleted) != (task.status, task.deleted);
    let is_requeued = before.queued != task.queued;
    let changes = record.changes();
    let is_replanned =
        before.run.is_some() != task.run.is_some() || before.is_verified() != task.is_verified();
    let is_edited = !changes.is_empty() || is_replanned || before.queued_messages != task.queued_messages;
    let is_reordered = before.subtask_order != task.subtask_order;
    let bears_on_queue = is_replanned || is_reordered || changes.iter().any(|field| !is_inert(&field.name));
    if has_moved || is_requeued || bears_on_queue || before.subtask_news != task.subtask_news {
        write.agenda.look_at_queue();
    }
    if is_requeued || (task.status() == TaskStatus::ReadyForReview && (has_moved || is_edited)) {
        write.agenda.tasks.insert(task.id.clone());
    }
    if has_moved || before.parent_id != task.parent_id {
        let parents = [&before.parent_id, &task.parent_id].into_iter().filter(|id| !id.is_empty());
        write.agenda.tasks.extend(parents.cloned());
    }
    Ok(())
}

/// Whether the field decides no start and shows in no reason, so that an edit to it need not read the queue.
fn is_inert(field: &str) -> bool {
    matches!(field, "description" | "type" | "labels" | "due date" | "skills" | "attachments")
        || field.starts_with("output")
}

fn note_author(record: &mut Record) {
    let is_edit = |name: &str| !matches!(name, "status" | "deleted");
    let is_known = record.by.is_empty() || record.task.authors.contains(&record.by);
    if !is_known && (record.stored().is_none() || record.changes().iter().any(|field| is_edit(&field.name))) {
        record.task.authors.push(record.by.clone());
    }
}

/// Puts the task in the queue or takes it out, unless a person has started it. Only a task that has never run is
/// considered, so one that was stopped or has failed stays so.
pub async fn reconsider(store: &mut Store, record: &mut Record) -> Result<()> {
    let task = &record.task;
    if task.queued() == Queued::Asked {
        return Ok(());
    }
    let is_fresh = task.status() == TaskStatus::NotStarted && task.session_ids.is_empty() && !task.deleted;
    let reason = if !is_fresh || !is_wanted(store, task).await? {
        if task.queued() == Queued::No && ![HOMELESS, FOREIGN].contains(&task.reason.as_str()) {
            return Ok(());
        }
        ""
    } else if task.node_id.is_empty() {
        HOMELESS
    } else if !is_vouched_for(store, task).await? {
        FOREIGN
    } else {
        let owner = task.node_owner_id.clone();
        return record.queue(Queued::Automatic, &owner);
    };
    record.leave_queue();
    record.task.reason = reason.into();
    Ok(())
}

async fn is_wanted(store: &mut Store, task: &Task) -> Result<bool> {
    let has_agent = !task.agent_id.is_empty();
    if task.is_conversation() {
        return Ok(false);
    }
    if task.auto_start {
        return Ok(true);
    }
    // An outsider wrote it, so only its source or a person starts it.
    if task.issue.is_some() {
        return Ok(false);
    }
    if !has_agent && matches!(task.kind(), TaskKind::Manual | TaskKind::Approval) {
        return Ok(false);
    }
    if !task.parent_id.is_empty() {
        let parent = Record::find(store, &task.parent_id).await?.task;
        if parent.queued() != Queued::No && parent.session_ids.is_empty() {
            return Ok(true);
        }
    }
    Ok((has_agent || crate::triage::is_due(task)) && pace::of(store, &task.node_id).await?.auto_run)
}

/// A machine runs nothing unasked but what its owner, or those they name, have written.
pub async fn is_vouched_for(store: &mut Store, task: &Task) -> Result<bool> {
    for person in task.authors.iter().chain([&task.node_owner_id]) {
        if !may_work_on(store, person, &task.node_id).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A person can lose their role, or their place as a delegate, while their task waits. It then leaves the queue.
pub async fn is_still_allowed(store: &mut Store, record: &mut Record) -> Result<bool> {
    reconsider(store, record).await?;
    if record.task.queued() == Queued::Asked
        && !may_work_on(store, &record.queued_by, &record.task.node_id).await?
    {
        record.leave_queue();
        record.task.reason = DISMISSED.into();
    }
    Ok(record.task.queued() != Queued::No)
}

pub async fn may_work_on(store: &mut Store, person: &str, node: &str) -> Result<bool> {
    let is_member = accounts::role_of(store, person).await? >= Some(Role::Member);
    Ok(is_member && nodes::is_controlled_by(store, person, node).await?)
}

/// For a task whose surroundings have changed.
pub async fn refresh(write: &mut Write, mut record: Record) -> Result<()> {
    reconsider(write, &mut record).await?;
    if record.stored() != Some(&record.task) {
        record.save(write).await?;
    }
    Ok(())
}
