//! The one scheduler that every start passes through.
//!
//! The queue is the tasks with a `queued_by`, and the errands that wait for a place. A transaction that could let one
//! of them start looks at the queue before it commits, so no committed state holds one that could start, and a crash
//! leaves nothing to repair.

mod auto_run;
mod family;
mod follow_up;
mod pace;
pub mod places;
mod plan;
mod survey;

use std::collections::BTreeSet;

use belay_proto::{Queued, StartingPoint, Task, TaskStatus, transition::Trigger};

pub use self::{
    auto_run::on_save,
    follow_up::{HOW_TO_MERGE, revive_below, subtask_ids, subtask_report},
};
use self::{
    plan::{Candidate, Wait, plan},
    survey::Survey,
};
use crate::{
    app::App,
    background::jobs::{self, Job},
    changes::Write,
    error::{Failure, Result},
    ids::TenantId,
    tasks::{self, Record, run},
    triage,
};

/// What a transaction has left for the scheduler to look at.
#[derive(Default)]
pub struct Agenda {
    queue: bool,
    /// The ids of tasks that may be due a follow-up.
    tasks: BTreeSet<String>,
}

impl Agenda {
    pub fn look_at_queue(&mut self) {
        self.queue = true;
    }
}

/// Starts a task for a person who may work on its node, or queues it. The caller saves `record`.
pub async fn request(write: &mut Write, record: &mut Record, person: &str) -> Result<()> {
    record.queue(Queued::Asked, person)?;
    // Nothing in the queue can start, so a task that can is ahead of none.
    let mut survey = Survey::take(write).await?;
    let open_subtask = survey::open_subtask(write, &record.task.id).await?;
    let candidate = survey.candidate(write, record, open_subtask).await?;
    match plan(&survey.facts, &[candidate]).pop() {
        Some((_, Some(wait @ Wait::Dependency(_)))) if !record.task.queued_message.is_empty() => {
            let reason = survey.explain(&record.task, &wait);
            Err(Failure::not_now(format!("the task is {reason}: add to its description instead")))
        }
        Some((_, Some(wait))) => {
            record.task.reason = survey.explain(&record.task, &wait);
            Ok(())
        }
        _ => begin(write, record, &survey).await,
    }
}

/// For work that takes a place on the task's node, and cannot wait in the queue for one.
pub async fn require_place(write: &mut Write, record: &Record) -> Result<()> {
    let mut survey = Survey::take(write).await?;
    let seat = survey.candidate(write, record, None).await?.seat;
    match plan(&survey.facts, &[Candidate { seat, ..Default::default() }]).pop() {
        Some((_, Some(wait))) if !record.task.status().is_working() => Err(Failure::not_now(format!(
            "the task would be {}: try again later, or raise the limit",
            survey.explain(&record.task, &wait)
        ))),
        _ => Ok(()),
    }
}

/// Works through the transaction's agenda, and returns whether there was any. `Write::commit` calls this.
pub async fn settle(write: &mut Write) -> Result<bool> {
    let mut had_work = false;
    loop {
        if let Some(task) = write.agenda.tasks.pop_first() {
            follow_up::consider(write, &task).await?;
        } else if std::mem::take(&mut write.agenda.queue) {
            advance_queue(write).await?;
        } else {
            return Ok(had_work);
        }
        had_work = true;
    }
}

/// A task that was just saved, as it will be committed.
pub async fn settled(write: &mut Write, saved: Task) -> Result<Task> {
    if !settle(write).await? {
        return Ok(saved);
    }
    let task = Record::find(write, &saved.id).await?.task;
    Ok(tasks::shown(&write.app, task))
}

async fn advance_queue(write: &mut Write) -> Result<()> {
    let (queued, mut errands) = (Record::queued(write).await?, places::all(write).await?);
    errands.retain(places::Place::waits);
    if queued.is_empty() && errands.is_empty() {
        return Ok(());
    }
    let (mut survey, mut open) = (Survey::take(write).await?, survey::open_subtasks(write).await?);
    let mut candidates = Vec::new();
    for record in &queued {
        candidates.push(survey.candidate(write, record, open.remove(&record.task.id)).await?);
    }
    for errand in &errands {
        survey.note_node(write, &errand.seat().node).await?;
        candidates.push(errand.candidate());
    }
    let snoozes = candidates.iter().map(|candidate| candidate.snoozed_until);
    if let Some(soonest) = snoozes.filter(|&until| until > survey.facts.now).min() {
        jobs::set(write, &EndSnooze, "", soonest).await?;
    }

    let mut queued: Vec<_> = queued.into_iter().map(Some).collect();
    let (of_tasks, of_errands): (Vec<_>, Vec<_>) =
        plan(&survey.facts, &candidates).into_iter().partition(|(at, _)| *at < queued.len());
    for (at, wait) in of_tasks {
        let Some(mut record) = queued[at].take() else { continue };
        match wait {
            Some(wait) => record.task.reason = survey.explain(&record.task, &wait),
            None if auto_run::is_still_allowed(write, &mut record).await? => {
                begin(write, &mut record, &survey).await?
            }
            None => {}
        }
        if record.stored() != Some(&record.task) {
            record.save(write).await?;
        }
    }
    // These come last and read their tasks anew, since an errand's task may be in the queue too.
    for (at, wait) in of_errands {
        let reason = wait.map(|wait| survey.explain(&Task::default(), &wait));
        errands[at - queued.len()].follow(write, reason).await?;
    }
    Ok(())
}

/// A refusal fails the task, since it must not undo whatever made room for it.
async fn begin(write: &mut Write, record: &mut Record, survey: &Survey) -> Result<()> {
    let person = record.queued_by.clone();
    record.task.awaits_subtasks = false;
    let is_auto_run = survey.facts.nodes.get(&record.task.node_id).is_some_and(|node| node.pace.auto_run);
    let begun = if is_auto_run && record.task.queued() == Queued::Automatic && triage::is_due(&record.task) {
        triage::start(write, record, &person).await
    } else {
        if let Some(predecessor) = survey.predecessor(&record.task) {
            record.task.base = Some(StartingPoint { task_id: predecessor.id.clone(), ..Default::default() });
        }
        run::begin(write, record, &person).await
    };
    match begun {
        Err(Failure::Refused(_, why)) => {
            record.leave_queue();
            record.task.set_status(TaskStatus::AgentWorking.after(Trigger::AgentFails)?);
            record.task.reason = why;
            Ok(())
        }
        begun => begun,
    }
}

/// Time is the one thing that frees a task with no transaction to notice.
pub struct EndSnooze;

#[tonic::async_trait]
impl Job for EndSnooze {
    fn name(&self) -> &'static str {
        "snoozes"
    }

    async fn run(&self, app: &App, tenant: &TenantId, _: &str) -> Result<Option<i64>> {
        let mut write = app.write(tenant).await?;
        write.agenda.look_at_queue();
        write.commit().await.map(|()| None)
    }
}
