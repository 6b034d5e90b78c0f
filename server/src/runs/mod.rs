//! Orchestrated runs: implement, verify, review. Each move is stored together with the event that caused it and the
//! command that follows, so a restart of either side loses no step and repeats none.

mod review;
mod verify;

use belay_proto::{
    ErrandPurpose, MAX_RUN_ATTEMPTS, Run, RunPhase, RunPlan, SessionState, SessionStatus, StepOutcome, Task,
    TaskStatus, TurnEnd, transition::Trigger,
};

pub use self::review::{on_reviewed, resume as resume_review, submit as submit_review};
use crate::{
    agents,
    changes::Write,
    db::Store,
    errands,
    error::{Failure, Result},
    ids::now,
    sessions::Session,
    tasks::{self, Record},
    tools,
};

pub async fn plan(store: &mut Store, person: &str, task: &mut Task, mut plan: RunPlan) -> Result<()> {
    if plan.attempts > MAX_RUN_ATTEMPTS {
        let given = plan.attempts;
        return Err(Failure::invalid(format!("the attempts are {given}: give from 1 to {MAX_RUN_ATTEMPTS}")));
    }
    if task.run.as_ref().is_some_and(|run| matches!(run.phase(), RunPhase::Verify | RunPhase::Review)) {
        return Err(Failure::not_now(
            "the task's work is being verified: wait for that, or stop the task first",
        ));
    }
    if !plan.reviewer.is_empty() {
        plan.reviewer = agents::find(store, person, &plan.reviewer).await?.id;
    }
    plan.look_at = tasks::fields::page(&plan.look_at)?;
    let looks_anew = !plan.look_at.is_empty() && task.look_at() != Some(plan.look_at.as_str());
    plan.review |= !plan.look_at.is_empty();
    plan.verify |= plan.review;
    if looks_anew || (plan.review && !task.run.as_ref().is_some_and(Run::has_review)) {
        void_pass(task);
    }
    task.run = plan.verify.then(|| Run { plan: Some(plan), ..task.run.take().unwrap_or_default() });
    Ok(())
}

/// Takes a current status of the task's own session. Returns whether it has been dealt with, and must not move the
/// task: an agent that finishes is not done while it has subtasks to hear of, or work to be verified.
pub async fn follow(write: &mut Write, record: &mut Record, status: &SessionStatus) -> Result<bool> {
    if record.task.status().after(Trigger::AgentWorks).is_err() {
        return Ok(false);
    }
    if status.state() == SessionState::Finished && tools::hold_parent(write, record).await? {
        return Ok(true);
    }
    let Some(run) = &record.task.run else { return Ok(false) };
    let is_verifying = run.phase() == RunPhase::Verify && status.run == run.verify_command;
    match (status.state(), &status.checks) {
        (SessionState::Finished, Some(report)) if is_verifying => {
            verify::judge(write, record, report).await?
        }
        (SessionState::Finished, _) => {
            implement(write, record, status.run).await?;
            verify::start(write, record).await?;
        }
        // The node's own work, which the task's reason already names.
        (SessionState::Working, _) if is_verifying => {}
        (SessionState::Working | SessionState::Waiting, _) => {
            implement(write, record, status.run).await?;
            return Ok(false);
        }
        (SessionState::Failed | SessionState::Stopped, _) => {
            halt(&mut record.task);
            return Ok(false);
        }
    }
    Ok(true)
}

/// Leaves a run that is under way without a result.
pub fn halt(task: &mut Task) {
    if let Some(run) = &mut task.run
        && matches!(run.phase(), RunPhase::Implement | RunPhase::Verify | RunPhase::Review)
    {
        run.enter(RunPhase::Pending, "", now());
    }
}

/// For when the work may change, or more is asked of it: a pass holds only for what was checked.
pub fn void_pass(task: &mut Task) {
    if let Some(run) = &mut task.run
        && run.phase() == RunPhase::Passed
    {
        run.set_phase(RunPhase::Pending);
    }
}

/// Books a turn of the task's own session.
pub fn spend(task: &mut Task, turn: &TurnEnd) {
    task.run.iter_mut().for_each(|run| run.spend(RunPhase::Implement, turn.cost()));
}

/// The agent is at work. If a person set it going, it has all of its attempts again.
async fn implement(write: &mut Write, record: &mut Record, command: u64) -> Result<()> {
    let session = record.session_id.clone();
    let run = run_of(record);
    if run.phase() != RunPhase::Implement {
        if command != run.verify_command || run.phase() == RunPhase::Pending {
            run.attempt = 1;
        }
        run.enter(RunPhase::Implement, &session, now());
    }
    errands::cancel(write, record, ErrandPurpose::Review).await
}

/// Fails the open step. The agent gets the evidence if it has an attempt left, and otherwise a person does.
async fn send_back(write: &mut Write, record: &mut Record, what: &str, advice: &str) -> Result<()> {
    let session = record.session_id.clone();
    let run = run_of(record);
    let evidence = run.open_step().map(|step| step.evidence.clone()).unwrap_or_default();
    run.close(StepOutcome::Failed, now());
    let (attempt, attempts) = (run.attempt, run.attempts());
    if attempt >= attempts {
        return escalate(record, &format!("{what} on attempt {attempt} of {attempts}"));
    }
    run.attempt += 1;
    run.enter(RunPhase::Implement, &session, now());
    let message = format!("Your work came back, since {what}. {advice}\n\n{evidence}");
    tasks::tell_agent(write, record, message).await?;
    if record.task.status() == TaskStatus::Failed {
        halt(&mut record.task);
    }
    Ok(())
}

async fn pass(write: &mut Write, record: &mut Record) -> Result<()> {
    let run = run_of(record);
    run.close(StepOutcome::Passed, now());
    run.enter(RunPhase::Passed, "", now());
    if tasks::later::send_next(write, record).await? {
        return Ok(());
    }
    record.advance(Trigger::AgentFinishes)
}

fn escalate(record: &mut Record, why: &str) -> Result<()> {
    run_of(record).enter(RunPhase::Escalated, "", now());
    record.advance(Trigger::AgentFails)?;
    record.task.reason =
        format!("not verified: {why}. The work is kept; see the run, then send a message or complete it");
    Ok(())
}

/// Keeps the task with its agent, and says for what.
fn hold(record: &mut Record, reason: String) -> Result<()> {
    if record.task.status() != TaskStatus::AgentWorking {
        record.advance(Trigger::AgentWorks)?;
    }
    record.task.reason = reason;
    Ok(())
}

fn run_of(record: &mut Record) -> &mut Run {
    record.task.run.get_or_insert_default()
}

async fn own_session(store: &mut Store, record: &Record) -> Result<Session> {
    Session::get(store, &record.session_id).await
}
