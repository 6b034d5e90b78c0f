//! How an errand ends, and who is told.

use belay_proto::{Errand, ErrandPurpose, ErrandState, Event, SessionState, event::Body};
use futures::{FutureExt, future::BoxFuture};

use crate::{
    changes::Write,
    error::{Failure, Result},
    limits, scheduler,
    sessions::Session,
    tasks::Record,
    transcripts,
};

pub struct Outcome {
    /// With its cost, its context and the person for whom it ran.
    pub errand: Errand,
    pub ending: Ending,
}

pub enum Ending {
    /// What the agent wrote after its last tool call.
    Finished(String),
    Failed(String),
    /// A person stopped, completed or deleted the task, which already has its new status.
    Cancelled,
}

/// Each purpose's handler runs in the transaction that ends the errand, and `record` is saved after it.
/// Boxed, since a handler may start or end other errands.
fn hand_over<'a>(
    write: &'a mut Write,
    record: &'a mut Record,
    outcome: Outcome,
) -> BoxFuture<'a, Result<()>> {
    async move {
        match outcome.errand.purpose() {
            ErrandPurpose::Unspecified => Ok(()),

            ErrandPurpose::Triage => crate::triage::on_triaged(write, record, outcome).await,

            ErrandPurpose::Review => crate::runs::on_reviewed(write, record, outcome).await,

            ErrandPurpose::Merge => Ok(()),

            ErrandPurpose::CommitMessage => crate::review::keep_draft(record, outcome),

            ErrandPurpose::Heartbeat => crate::heartbeat::on_checked(write, record, outcome).await,

            ErrandPurpose::Learning => crate::skills::finish_learning(write, record, outcome).await,
        }
    }
    .boxed()
}

/// Applies a session's new events, if it is one of the task's running errands.
pub async fn follow(write: &mut Write, record: &mut Record, session: &str, events: &[Event]) -> Result<()> {
    for body in events.iter().filter_map(|event| event.body.as_ref()) {
        let Some(errand) = running(record, session) else { break };
        let ending = match body {
            Body::TurnEnd(turn) => {
                errand.cost_usd += turn.cost();
                errand.duration_ms = errand.duration_ms.saturating_add(turn.duration_ms);
                continue;
            }
            Body::Status(status) => match status.state() {
                SessionState::Working | SessionState::Waiting => continue,
                SessionState::Finished => Ending::Finished(transcripts::last_words(write, session).await?),
                SessionState::Failed | SessionState::Stopped => {
                    Ending::Failed(limits::cut(&status.reason, limits::LINE).into())
                }
            },
            _ => continue,
        };
        end(write, record, session, ending).await?;
    }
    Ok(())
}

pub async fn cancel_all(write: &mut Write, record: &mut Record) -> Result<()> {
    for errand in record.task.errands.clone() {
        end(write, record, &errand.session_id, Ending::Cancelled).await?;
    }
    Ok(())
}

pub async fn cancel(write: &mut Write, record: &mut Record, purpose: ErrandPurpose) -> Result<()> {
    match record.task.running_errand(purpose).map(|errand| errand.session_id.clone()) {
        Some(session) => end(write, record, &session, Ending::Cancelled).await,
        None => Ok(()),
    }
}

pub fn running<'a>(record: &'a mut Record, session: &str) -> Option<&'a mut Errand> {
    let mut errands = record.task.errands.iter_mut();
    errands.find(|errand| errand.session_id == session && errand.state() == ErrandState::Running)
}

pub async fn end(write: &mut Write, record: &mut Record, session: &str, ending: Ending) -> Result<()> {
    let Some(errand) = running(record, session) else { return Ok(()) };
    let (state, error) = match &ending {
        Ending::Finished(_) => (ErrandState::Finished, ""),
        Ending::Failed(reason) => (ErrandState::Failed, reason.as_str()),
        Ending::Cancelled => (ErrandState::Cancelled, ""),
    };
    (errand.state, errand.error, errand.reason) = (state.into(), error.to_owned(), String::new());
    let outcome = Outcome { errand: errand.clone(), ending };
    scheduler::places::vacate(write, session).await?;
    // The node then removes the session's process, folder and grants, if it has heard of the session.
    let mut own = Session::get(write, session).await?;
    if own.run > 0 {
        own.stop(write).await?;
    }
    match hand_over(write, record, outcome).await {
        // A refusal would come again each time, and keep every later event of the node from being stored.
        Err(Failure::Refused(_, why)) => {
            if let Some(errand) = record.task.errands.iter_mut().find(|errand| errand.session_id == session) {
                (errand.state, errand.error) = (ErrandState::Failed.into(), why);
            }
            Ok(())
        }
        handled => handled,
    }
}
