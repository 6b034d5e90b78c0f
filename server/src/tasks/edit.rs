//! Making and editing tasks. Neither saves the record, so a caller can go on with it in the same transaction.

use belay_proto::{CreateTask, Task, UpdateTask};

use super::{Record, access, attachments, base, fields, history, outputs, placement, relations, run};
use crate::{
    agents,
    auth::Caller,
    changes::Write,
    db::Store,
    error::{Failure, Result},
    ids::{new_id, now},
    nodes, skills,
};

/// Does not look at `wanted.start`.
pub async fn create(write: &mut Write, caller: &Caller, wanted: CreateTask) -> Result<Record> {
    let mut task = Task {
        id: new_id(),
        title: fields::title(&wanted.title)?,
        description: fields::description(wanted.description)?,
        kind: fields::kind(wanted.kind)?.into(),
        labels: fields::labels(&wanted.labels)?,
        due: fields::due(&wanted.due)?,
        snoozed_until: fields::snooze(wanted.snoozed_until)?,
        repos: fields::repos(wanted.repos)?,
        outputs: outputs::define(wanted.outputs, &[])?,
        agent_id: agent_id(write, caller, &wanted.agent).await?,
        skills: skills::existing(write, &caller.person, wanted.skills, &[]).await?,
        creator_id: caller.id.clone(),
        created_at: now(),
        ..Default::default()
    };
    let parent = relations::set_parent(write, caller, &mut task, &wanted.parent).await?;
    if let Some(parent) = &parent {
        (task.priority, task.private, task.auto_complete) =
            (parent.priority, parent.private, parent.auto_complete);
        if task.repos.is_empty() {
            task.repos = parent.repos.clone();
        }
    }
    if let Some(given) = wanted.priority {
        task.set_priority(fields::priority(given)?);
    }
    task.automate(wanted.automation.unwrap_or_default());
    relations::set_dependencies(write, caller, &mut task, &wanted.after).await?;
    for file in wanted.attachments {
        attachments::add(write, &mut task, file).await?;
    }
    if let Some(plan) = wanted.run {
        crate::runs::plan(write, &caller.id, &mut task, plan).await?;
    }
    let mut record = Record::new(task, write.next_position().await?);
    placement::change(write, caller, &mut record, wanted.placement.unwrap_or_default()).await?;
    base::choose(write, caller, &mut record.task, wanted.base.unwrap_or_default()).await?;
    if let Some(parent) = parent {
        base::inherit(&mut record.task, parent);
    }
    Ok(record)
}

pub async fn update(
    write: &mut Write,
    caller: &Caller,
    record: &mut Record,
    mut wanted: UpdateTask,
) -> Result<()> {
    access::require_editor(write, caller, &record.task).await?;
    // A task that waits for others starts later with whatever it says by then.
    if record.is_promised() {
        nodes::require_control(write, caller, &record.task.node_id).await?;
    }
    if let Some(given) = wanted.placement.take() {
        placement::change(write, caller, record, given).await?;
    }
    if let Some(given) = wanted.base.take() {
        base::choose(write, caller, &mut record.task, given).await?;
    }
    set_plain_fields(&mut record.task, &mut wanted)?;
    if let Some(given) = &wanted.parent {
        relations::set_parent(write, caller, &mut record.task, given).await?;
    }
    if let Some(given) = &wanted.after {
        relations::set_dependencies(write, caller, &mut record.task, &given.values).await?;
    }
    if let Some(given) = wanted.skills {
        record.task.skills =
            skills::existing(write, &caller.person, given.names, &record.task.skills).await?;
    }
    if let Some(given) = &wanted.agent {
        let agent_id = agent_id(write, caller, given).await?;
        if agent_id != record.task.agent_id {
            require_idle(&record.task, "agent")?;
            run::stop_session(write, record).await?;
            record.session_id.clear();
            record.task.agent_id = agent_id;
        }
    }
    if let Some(plan) = wanted.run.take() {
        crate::runs::plan(write, &caller.id, &mut record.task, plan).await?;
    }
    access::require_say_in_instructions(write, caller, record).await?;
    history::require_no_conflict(write, record, wanted.base_revision).await?;

    let (added, removed) = (fields::labels(&wanted.add_labels)?, fields::labels(&wanted.remove_labels)?);
    let labels = &mut record.task.labels;
    labels.retain(|label| !removed.contains(label) && !added.contains(label));
    labels.extend(added);
    *labels = fields::labels(labels)?;
    if wanted.start_on_assign {
        run::start_if_assigned(write, caller, record).await?;
    }
    Ok(())
}

fn set_plain_fields(task: &mut Task, wanted: &mut UpdateTask) -> Result<()> {
    task.automate(wanted.automation.unwrap_or_default());
    if let Some(given) = &wanted.title {
        task.title = fields::title(given)?;
    }
    if let Some(given) = wanted.description.take() {
        task.description = fields::description(given)?;
    }
    if let Some(given) = wanted.kind {
        task.set_kind(fields::kind(given)?);
    }
    if let Some(given) = wanted.priority {
        task.set_priority(fields::priority(given)?);
    }
    if let Some(given) = &wanted.labels {
        task.labels = fields::labels(&given.values)?;
    }
    if let Some(given) = &wanted.due {
        task.due = fields::due(given)?;
    }
    if let Some(given) = wanted.snoozed_until {
        task.snoozed_until = fields::snooze(given)?;
    }
    if let Some(given) = wanted.outputs.take() {
        task.outputs = outputs::define(given.fields, &task.outputs)?;
    }
    if let Some(given) = wanted.repos.take() {
        let repos = fields::repos(given.repos)?;
        if repos != task.repos {
            require_idle(task, "repositories")?;
            task.repos = repos;
            crate::runs::void_pass(task);
        }
    }
    Ok(())
}

fn require_idle(task: &Task, field: &str) -> Result<()> {
    if task.status().is_working() {
        return Err(Failure::not_now(format!(
            "the task is {}: stop it before changing its {field}",
            task.status()
        )));
    }
    Ok(())
}

async fn agent_id(store: &mut Store, caller: &Caller, given: &str) -> Result<String> {
    if given.is_empty() { Ok(String::new()) } else { Ok(agents::find(store, &caller.id, given).await?.id) }
}
