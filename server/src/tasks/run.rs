//! Starting, steering and ending a task's work. Each change to a task is stored together with its command.

use belay_proto::{
    Agent, Assignment, Empty, Prompt, Task, TaskStatus, UserMessage, command::Body, transition::Trigger,
};

use super::{Record, placement};
use crate::{
    accounts, agents,
    auth::Caller,
    catalog,
    changes::Write,
    db::Store,
    errands,
    error::{Failure, Result},
    gateway,
    ids::now,
    limits, nodes, scheduler,
    sessions::Session,
};

pub async fn start(write: &mut Write, caller: &Caller, record: &mut Record) -> Result<()> {
    crate::chat::require_task(&record.task)?;
    placement::claim(write, caller, record).await?;
    scheduler::revive_below(write, &caller.id, record).await?;
    scheduler::request(write, record, &caller.id).await
}

/// For an edit that may have given the task an agent. Someone who could not start it has only assigned it.
pub async fn start_if_assigned(write: &mut Write, caller: &Caller, record: &mut Record) -> Result<()> {
    let task = &record.task;
    let is_assigned =
        !task.agent_id.is_empty() && record.stored().is_some_and(|old| old.agent_id != task.agent_id);
    let is_ready = task.status() == TaskStatus::NotStarted && !task.is_snoozed(now());
    if is_assigned && is_ready && nodes::is_controlled_by(write, &caller.id, &task.node_id).await? {
        start(write, caller, record).await?;
    }
    Ok(())
}

/// Gives a task that leaves the queue to its agent. Only the scheduler calls this.
pub async fn begin(write: &mut Write, record: &mut Record, person: &str) -> Result<()> {
    let agent = agent_for(write, &record.task).await?.map_err(Failure::not_now)?;
    let is_first = record.task.session_ids.is_empty();
    let report = if is_first { scheduler::subtask_report(write, &record.task).await? } else { None };
    let message = joined(&report.unwrap_or_default(), &record.task.queued_message);
    record.advance(Trigger::Start)?;
    if gateway::pause_if_spent(write, record).await? {
        record.task.queued_message = message;
        return Ok(());
    }
    prompt(write, record, agent, Some(message).filter(|message| !message.is_empty()), person).await
}

pub async fn send(write: &mut Write, caller: &Caller, record: &mut Record, text: String) -> Result<()> {
    limits::required("the message", &text, limits::TEXT)?;
    placement::claim(write, caller, record).await?;
    // Refusals, where Start would store a reason: the sender keeps the message.
    if gateway::is_spent(write, &record.task.id).await? {
        return Err(Failure::not_now(gateway::TASK_IS_SPENT));
    }
    let agent = agent_for(write, &record.task).await?.map_err(Failure::not_now)?;
    if record.task.status().is_working() {
        record.advance(Trigger::Send)?;
        return prompt(write, record, agent, Some(text), &caller.id).await;
    }
    let waiting = joined(&record.task.queued_message, &text);
    limits::text("what waits to be sent", &waiting, limits::TEXT)?;
    (record.task.queued_message, record.task.snoozed_until) = (waiting, 0);
    scheduler::revive_below(write, &caller.id, record).await?;
    scheduler::request(write, record, &caller.id).await
}

fn joined(first: &str, second: &str) -> String {
    let gap = if first.is_empty() || second.is_empty() { "" } else { "\n\n" };
    format!("{first}{gap}{second}")
}

/// Belay's own message to an agent that still has its task. It waits while the task's budget is spent, and the task
/// fails if that agent is gone.
pub async fn tell_agent(write: &mut Write, record: &mut Record, text: String) -> Result<()> {
    match agent_for(write, &record.task).await? {
        Ok(agent) => {
            let text = joined(&record.task.queued_message, &text);
            record.advance(Trigger::Send)?;
            if gateway::pause_if_spent(write, record).await? {
                record.task.queued_message = text;
                return Ok(());
            }
            prompt(write, record, agent, Some(text), "").await
        }
        Err(advice) => record.advance(Trigger::AgentFails).map(|()| record.task.reason = advice.into()),
    }
}

pub async fn interrupt(write: &mut Write, record: &mut Record) -> Result<()> {
    if record.task.running_errand(belay_proto::ErrandPurpose::Review).is_some() {
        return Err(Failure::not_now("the task is being reviewed: send it a message, or stop it"));
    }
    if !record.task.budget_reached.is_empty() {
        return Err(Failure::not_now("the task is paused at a budget: raise that, or stop the task"));
    }
    record.task.status().after(Trigger::Interrupt)?;
    Session::get(write, &record.session_id).await?.command(write, Body::Interrupt(Empty {})).await
}

/// Cancels or completes the task. The agent's process ends either way.
pub async fn end(write: &mut Write, record: &mut Record, trigger: Trigger) -> Result<()> {
    record.advance(trigger)?;
    crate::runs::halt(&mut record.task);
    errands::cancel_all(write, record).await?;
    stop_session(write, record).await
}

pub async fn delete(write: &mut Write, record: &mut Record) -> Result<()> {
    if record.task.is_in_hand() {
        record.advance(Trigger::Stop)?;
    }
    record.task.deleted = true;
    crate::runs::halt(&mut record.task);
    errands::cancel_all(write, record).await?;
    stop_session(write, record).await
}

pub async fn stop_session(write: &mut Write, record: &Record) -> Result<()> {
    match record.session(write).await? {
        Some(mut session) => session.stop(write).await,
        None => Ok(()),
    }
}

/// The task's agent or the default one, or else what to do about having none.
async fn agent_for(store: &mut Store, task: &Task) -> Result<Result<Agent, &'static str>> {
    let mut agents = agents::stored(store).await?.into_iter();
    Ok(if task.agent_id.is_empty() {
        agents.find(|agent| agent.is_default).ok_or(
            "there is no agent: install Claude Code, Codex or OpenCode and restart Belay, or add one with \
             `belay agent add`; then start the task again",
        )
    } else {
        let deleted = "the task's agent was deleted: assign another agent, then start the task again";
        let personal =
            "the task's agent is someone's own, and runs only on their nodes: assign another agent";
        let agent = agents.find(|agent| agent.id == task.agent_id).ok_or(deleted);
        agent.and_then(|agent| agent.is_for(&task.node_owner_id).then_some(agent).ok_or(personal))
    })
}

/// Gives the agent `message`, or without one the task itself.
async fn prompt(
    write: &mut Write,
    record: &mut Record,
    agent: Agent,
    message: Option<String>,
    person: &str,
) -> Result<()> {
    let by = if person.is_empty() { "Belay".into() } else { accounts::person(write, person).await?.name };
    // One backend cannot resume another's session, and an agent's backend can be edited.
    let resumed = record.session(write).await?.filter(|session| session.backend == agent.backend().name());
    let brief = record.task.brief();
    let text = wording(&brief, resumed.is_some(), message);
    let mut session = match resumed {
        Some(session) => session,
        None => {
            stop_session(write, record).await?;
            let session = Session::create(write, &record.task, agent.backend()).await?;
            record.session_id = session.id.clone();
            record.task.session_ids.push(session.id.clone());
            session
        }
    };
    record.task.agent_id = agent.id.clone();
    crate::runs::void_pass(&mut record.task);
    agents::note_failure(write, &agent.id, None).await?;
    let Task { id: task_id, title, repos, skills, base, attachments, .. } = record.task.clone();
    let assignment = Assignment {
        task_id,
        title,
        brief,
        repos,
        skills,
        base,
        attachments,
        subtask_ids: scheduler::subtask_ids(write, &record.task).await?,
        conversation: record.task.conversation,
        directory: record.task.directory.clone(),
        browses: record.task.browses(),
        agent: Some(Agent { problem: String::new(), ..agent }),
        ..Default::default()
    };
    let (message, catalog_through) = (Some(UserMessage { text, by }), catalog::head(write).await?);
    let prompt = Prompt { assignment: Some(assignment), message, catalog_through };
    session.command(write, Body::Prompt(prompt)).await
}

fn wording(brief: &str, resumed: bool, message: Option<String>) -> String {
    match (resumed, message) {
        (false, None) => brief.to_owned(),
        (false, Some(message)) => joined(brief, &message),
        (true, None) => format!("Continue with this task:\n\n{brief}"),
        (true, Some(message)) => message,
    }
}
