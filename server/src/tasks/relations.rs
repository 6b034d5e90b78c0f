//! Subtasks and dependencies. A task waits for both, so together they must form no cycle.

use std::collections::HashSet;

use belay_proto::{SubtaskOrder, Task, TaskStatus, transition::Trigger};

use super::{Record, access, run};
use crate::{
    auth::Caller,
    changes::Write,
    db::Store,
    error::{Failure, Result},
    limits, privacy,
};

/// How many tasks may lie below one task, at all depths together.
const MAX_SUBTASKS: usize = 500;

/// In their order, with those that are deleted or private.
pub async fn subtasks(store: &mut Store, parent: &str) -> Result<Vec<Record>> {
    let list = "SELECT * FROM tasks WHERE tenant_id = $1 AND parent_id = $2 AND parent_id <> ''
        ORDER BY subtask_rank DESC";
    store.sql(list).bind(parent).rows().await
}

/// Makes the task the last subtask of `given`, and returns that. An empty id sets the task free.
pub async fn set_parent(
    store: &mut Store,
    caller: &Caller,
    task: &mut Task,
    given: &str,
) -> Result<Option<Task>> {
    if given.is_empty() {
        (task.parent_id, task.subtask_order) = Default::default();
        return Ok(None);
    }
    let parent = related(store, caller, "the parent", given).await?;
    if parent.id != task.parent_id {
        access::require_editor(store, caller, &parent).await?;
        require_room_under(store, &parent).await?;
        // A position is above every order so far, also after they were rearranged.
        (task.parent_id, task.subtask_order) = (parent.id.clone(), store.next_position().await?);
        if leads_back(store, task, task.id.clone()).await? {
            return Err(Failure::invalid(format!(
                "the parent {:.8} is this task or one that it waits for, which would be a cycle: choose another",
                parent.id
            )));
        }
    }
    Ok(Some(parent))
}

/// Bounds what deleting one task has to do, and how far an agent can go on splitting its work.
async fn require_room_under(store: &mut Store, parent: &Task) -> Result<()> {
    let count = "WITH RECURSIVE
        above (id, parent_id) AS (
            SELECT id, parent_id FROM tasks WHERE tenant_id = $1 AND id = $2
            UNION SELECT tasks.id, tasks.parent_id FROM above CROSS JOIN tasks
                WHERE tenant_id = $1 AND tasks.id = above.parent_id),
        below (id) AS (
            SELECT id FROM above WHERE parent_id = ''
            UNION SELECT tasks.id FROM below CROSS JOIN tasks
                WHERE tenant_id = $1 AND parent_id = below.id AND parent_id <> '' AND deleted = 0)
        SELECT COUNT(*) FROM below";
    if store.sql(count).bind(&parent.id).value::<i64>().await? > Some(MAX_SUBTASKS as i64) {
        let why =
            format!("the parent's tree has reached the limit of {MAX_SUBTASKS} subtasks: choose another");
        return Err(Failure::invalid(why));
    }
    Ok(())
}

pub async fn set_dependencies(
    store: &mut Store,
    caller: &Caller,
    task: &mut Task,
    given: &[String],
) -> Result<()> {
    limits::list("dependencies", given)?;
    let held = std::mem::take(&mut task.after);
    for id in given {
        // One that the task has already may since have been deleted, or hidden from the caller.
        let id =
            if held.contains(id) { id.clone() } else { related(store, caller, "a dependency", id).await?.id };
        if !held.contains(&id) && (id == task.id || leads_back(store, task, id.clone()).await?) {
            return Err(Failure::invalid(format!(
                "the dependency {id:.8} is this task or waits for it, which would be a cycle: leave it out"
            )));
        }
        if !task.after.contains(&id) {
            task.after.push(id);
        }
    }
    Ok(())
}

async fn related(store: &mut Store, caller: &Caller, role: &str, id: &str) -> Result<Task> {
    match Record::find_for(store, caller, id).await {
        Ok(Record { task, .. }) if task.deleted => {
            Err(Failure::not_now(format!("{role}, {:.8}, is deleted: restore it first", task.id)))
        }
        Ok(record) => Ok(record.task),
        Err(Failure::Refused(code, why)) => {
            Err(Failure::Refused(code, format!("{role} is not usable: {why}")))
        }
        Err(failure) => Err(failure),
    }
}

/// Whether `start` is the task's parent, or waits for the task or its parent through any chain. `task` is not saved yet.
async fn leads_back(store: &mut Store, task: &Task, start: String) -> Result<bool> {
    let (mut seen, mut open) = (HashSet::from([start.clone()]), vec![start]);
    while let Some(id) = open.pop() {
        let after =
            if id == task.id { task.after.clone() } else { Record::find(store, &id).await?.task.after };
        if id == task.parent_id || after.contains(&task.id) {
            return Ok(true);
        }
        let below = subtasks(store, &id).await?.into_iter().map(|record| record.task.id);
        open.extend(below.filter(|id| *id != task.id).chain(after).filter(|id| seen.insert(id.clone())));
    }
    Ok(false)
}

/// Returns the subtasks that the caller sees, in their new order. The others keep their places.
pub async fn reorder(write: &mut Write, caller: &Caller, wanted: SubtaskOrder) -> Result<Vec<Task>> {
    let parent = Record::find_for(write, caller, &wanted.id).await?.task;
    access::require_editor(write, caller, &parent).await?;
    let mut records = subtasks(write, &parent.id).await?;
    records.retain(|Record { task, .. }| {
        !task.deleted && privacy::admits(&privacy::audience(task), &caller.person)
    });
    let places: Vec<_> = records.iter().map(|record| record.task.subtask_order).collect();
    let mut ordered = Vec::new();
    for given in &wanted.subtasks {
        let id = Record::find_for(write, caller, given).await?.task.id;
        let stranger = || {
            Failure::invalid(format!(
                "{id:.8} is not a subtask of this task, or is named twice: leave it out"
            ))
        };
        ordered.push(
            records.remove(records.iter().position(|record| record.task.id == id).ok_or_else(stranger)?),
        );
    }
    let mut tasks = Vec::new();
    for (mut record, place) in ordered.into_iter().chain(records).zip(places) {
        let moved = std::mem::replace(&mut record.task.subtask_order, place) != place;
        tasks.push(if moved { record.save(write).await? } else { record.task });
    }
    Ok(tasks)
}

/// All that lies below the task and is the caller's to end. The rest is left out, with its own subtasks.
async fn kept_below(store: &mut Store, caller: &Caller, task: &str) -> Result<Vec<Record>> {
    let (mut open, mut kept) = (subtasks(store, task).await?, Vec::new());
    while let Some(mut record) = open.pop() {
        let visible = privacy::admits(&privacy::audience(&record.task), &caller.person);
        if visible && !record.task.deleted && access::is_keeper(store, caller, &record.task).await? {
            open.extend(subtasks(store, &record.task.id).await?);
            record.by = caller.id.clone();
            kept.push(record);
        }
    }
    Ok(kept)
}

/// Stops the subtasks that are queued or at work.
pub async fn stop_below(write: &mut Write, caller: &Caller, task: &str) -> Result<()> {
    for mut record in kept_below(write, caller, task).await? {
        if record.task.is_in_hand() {
            run::end(write, &mut record, Trigger::Stop).await?;
            record.task.stopped_with_parent = record.task.status() == TaskStatus::Cancelled;
            record.save(write).await?;
        }
    }
    Ok(())
}

pub async fn delete_below(write: &mut Write, caller: &Caller, task: &str) -> Result<()> {
    for mut record in kept_below(write, caller, task).await? {
        run::delete(write, &mut record).await?;
        record.task.deleted_with_parent = true;
        record.save(write).await?;
    }
    Ok(())
}

/// Brings back what was deleted together with the task.
pub async fn restore_below(write: &mut Write, caller: &Caller, task: &str) -> Result<()> {
    let mut open = subtasks(write, task).await?;
    while let Some(mut record) = open.pop() {
        if record.task.deleted_with_parent {
            open.extend(subtasks(write, &record.task.id).await?);
            (record.task.deleted, record.task.deleted_with_parent) = (false, false);
            record.by = caller.id.clone();
            record.save(write).await?;
        }
    }
    Ok(())
}
