//! What a person, or a tool in their name, can do to a task. Each action is one transaction.

use belay_proto::{
    CreateTask, FileContent, RateTask, Task, TaskOutputs, UpdateTask, task_edit::Outcome, transition::Trigger,
};
use tonic::Code;

use super::{Record, access, attachments, edit, history, outputs, relations, run};
use crate::{
    app::App,
    auth::Caller,
    changes::Write,
    dashboard::activity,
    error::{Failure, Result},
    scheduler, skills,
};

pub enum Action {
    Update(Box<UpdateTask>),
    SubmitOutputs(TaskOutputs),
    Attach(FileContent),
    Detach(String),
    /// `seen` is the revision that the caller read, or 0 for whichever is the newest.
    Start {
        seen: u64,
    },
    Send(String),
    Triage,
    Interrupt,
    Stop,
    Complete,
    Rate(RateTask),
    Reopen,
    Delete,
    Restore,
}

impl Action {
    /// For those that no step of their own checks.
    fn keepers_verb(&self) -> Option<&'static str> {
        match self {
            Self::Interrupt => Some("interrupt"),
            Self::Stop => Some("stop"),
            Self::Complete | Self::Rate(_) => Some("complete"),
            Self::Delete => Some("delete"),
            Self::Restore => Some("restore"),
            _ => None,
        }
    }
}

pub async fn add(app: &App, caller: &Caller, wanted: CreateTask) -> Result<Task> {
    let mut write = app.write(&caller.tenant).await?;
    let start = wanted.start;
    let mut record = edit::create(&mut write, caller, wanted).await?;
    if start {
        run::start(&mut write, caller, &mut record).await?;
    }
    let task = store(&mut write, record).await?;
    write.commit().await?;
    Ok(task)
}

pub async fn perform(app: &App, caller: &Caller, id: &str, action: Action) -> Result<Task> {
    let mut write = app.write(&caller.tenant).await?;
    let mut record = Record::find_for(&mut write, caller, id).await?;
    if matches!(action, Action::Start { .. } | Action::Send(_) | Action::Interrupt) {
        activity::helped(&mut write, &record.task).await?;
    }
    if let Err(failure) = apply(&mut write, caller, &mut record, action).await {
        drop(write);
        // The text of an edit that lost a race stays in reach.
        if matches!(failure, Failure::Refused(Code::Aborted, _)) {
            let mut write = app.write(&caller.tenant).await?;
            history::add(&mut write, &record, Outcome::Refused).await?;
            write.commit().await?;
        }
        return Err(failure);
    }
    let task = store(&mut write, record).await?;
    write.commit().await?;
    Ok(task)
}

/// Saves a task that `apply` has changed, and returns it as it is once the scheduler has had its say.
pub async fn store(write: &mut Write, record: Record) -> Result<Task> {
    let task = record.save(write).await?;
    scheduler::settled(write, task).await
}

pub async fn apply(write: &mut Write, caller: &Caller, record: &mut Record, action: Action) -> Result<()> {
    if matches!(action, Action::Triage | Action::Complete | Action::Rate(_)) {
        crate::chat::require_task(&record.task)?;
    }
    if let Some(verb) = action.keepers_verb() {
        access::require_keeper(write, caller, &record.task, verb).await?;
    }
    match action {
        Action::Delete => {
            relations::delete_below(write, caller, &record.task.id).await?;
            run::delete(write, record).await
        }
        Action::Restore => {
            (record.task.deleted, record.task.deleted_with_parent) = (false, false);
            relations::restore_below(write, caller, &record.task.id).await
        }
        _ if record.task.deleted => Err(Failure::not_now("the task is deleted: restore it first")),
        Action::Update(update) => edit::update(write, caller, record, *update).await,
        Action::SubmitOutputs(given) => outputs::submit(write, caller, record, given).await,
        Action::Attach(file) => attachments::attach(write, caller, record, file).await,
        Action::Detach(file) => attachments::detach(write, caller, record, &file).await,
        Action::Start { seen } => {
            history::require_as_seen(write, record, seen).await?;
            // Whoever starts a snoozed task wants it now.
            record.task.snoozed_until = 0;
            run::start(write, caller, record).await
        }
        Action::Send(text) => run::send(write, caller, record, text).await,
        Action::Triage => {
            super::placement::claim(write, caller, record).await?;
            scheduler::require_place(write, record).await?;
            crate::triage::start(write, record, &caller.id).await
        }
        // Not for any admin, since a task that is not started may start by itself.
        Action::Reopen => {
            access::require_editor(write, caller, &record.task).await?;
            record.advance(Trigger::Reopen)
        }
        Action::Interrupt => run::interrupt(write, record).await,
        Action::Stop => {
            run::end(write, record, Trigger::Stop).await?;
            relations::stop_below(write, caller, &record.task.id).await
        }
        Action::Complete => run::end(write, record, Trigger::Complete).await,
        Action::Rate(wanted) => {
            run::end(write, record, Trigger::Complete).await?;
            skills::rate(write, caller, record, wanted).await
        }
    }
}
