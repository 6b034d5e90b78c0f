//! Telling a conversation's agent something, and the commands that change how it goes on.

use belay_proto::{ChatReply, CreateTask, PermissionMode, Task, transition::Trigger};

use super::{
    Talk, address, answers,
    conversations::{self, UNTITLED, introduction},
    saying,
};
use crate::{
    agents,
    changes::Write,
    error::{Failure, Result},
    tasks::{self, Action, Record, attachments, run},
};

const CARRY_ON: &str = "Carry on where you left off.";
const ONLY_FILES: &str = "Look at what I have attached.";

pub async fn plain(talk: Talk) -> Result<ChatReply> {
    if talk.files.is_empty()
        && let Some(answered) = answers::to_open_question(&talk).await?
    {
        return Ok(answered);
    }
    let (write, record) = conversations::lock_or_begin(&talk).await?;
    tell(talk, write, record).await
}

async fn tell(talk: Talk, mut write: Write, mut record: Record) -> Result<ChatReply> {
    let Talk { caller, argument, files, .. } = talk;
    let is_new = record.stored().is_none();
    let text = if argument.is_empty() && !files.is_empty() { ONLY_FILES.into() } else { argument };
    for file in files {
        // The node has its own copy of the oldest, and a conversation should never fill up.
        if record.task.attachments.len() >= attachments::MAX_FILES {
            let oldest = record.task.attachments[0].id.clone();
            attachments::detach(&mut write, &caller, &mut record, &oldest).await?;
        }
        attachments::add(&mut write, &mut record.task, file).await?;
    }
    if record.task.title == UNTITLED {
        record.task.title = CreateTask::asking(&text).title;
    }
    run::send(&mut write, &caller, &mut record, text).await?;
    let task = conversations::save(write, record).await?;
    let wait = (!task.reason.is_empty()).then(|| format!("The agent will read it later: {}.", task.reason));
    let lines = Vec::from_iter(is_new.then(|| introduction(&task)).into_iter().chain(wait));
    Ok(ChatReply { front: Some(task), ..saying(lines.join("\n")) })
}

pub async fn plan(talk: Talk) -> Result<ChatReply> {
    choose(talk, PermissionMode::Plan, "The agent changes nothing until you accept its plan.").await
}

pub async fn edit(talk: Talk) -> Result<ChatReply> {
    choose(talk, PermissionMode::Ask, "The agent edits freely, and asks as the policy says.").await
}

pub async fn auto(talk: Talk) -> Result<ChatReply> {
    choose(talk, PermissionMode::Allow, "The agent asks only for what leaves the sandbox.").await
}

async fn choose(talk: Talk, mode: PermissionMode, meaning: &'static str) -> Result<ChatReply> {
    let (write, mut record) = conversations::lock_or_begin(&talk).await?;
    // A running agent keeps the mode that it started with.
    require_idle(&record.task)?;
    if let Some(conversation) = &mut record.task.conversation {
        conversation.set_mode(mode);
        conversation.mode_choices += 1;
    }
    let reply = if talk.argument.is_empty() {
        ChatReply { front: Some(conversations::save(write, record).await?), ..Default::default() }
    } else {
        tell(talk, write, record).await?
    };
    Ok(ChatReply { text: format!("{meaning}\n{}", reply.text).trim_end().into(), ..reply })
}

pub fn require_idle(task: &Task) -> Result<()> {
    if task.is_in_hand() {
        return Err(Failure::not_now("the agent is at work: wait for it, or /stop it first"));
    }
    Ok(())
}

pub async fn status(talk: Talk) -> Result<ChatReply> {
    let task = talk.conversation()?;
    let agents = agents::stored(&mut talk.app.db.read(&talk.caller.tenant).await?).await?;
    let agent = agents.iter().find(|agent| agent.id == task.agent_id);
    let reason = if task.reason.is_empty() { String::new() } else { format!(" ({})", task.reason) };
    let mut lines = vec![
        task.numbered_title(),
        format!("State: {}{reason}", task.activity()),
        format!("Works {}", task.whereabouts()),
        format!("Agent: {}", agent.map_or("the default", |agent| &agent.name)),
        format!("Mode: {}", task.chosen_mode().unwrap_or("the agent's own")),
    ];
    lines.extend(task.worktrees.iter().map(|worktree| format!("Branch: {}", worktree.branch)));
    lines.push(format!("So far: {} s, ${:.2}", task.duration_ms / 1000, task.cost_usd));
    lines.push(address(&talk.app, &task.id));
    Ok(saying(lines.join("\n")))
}

pub async fn stop(talk: Talk) -> Result<ChatReply> {
    let task = talk.conversation()?;
    if !task.is_in_hand() {
        return Ok(saying("The agent is not at work."));
    }
    tasks::perform(&talk.app, &talk.caller, &task.id, Action::Stop).await?;
    Ok(saying("Stopped. /resume or a message goes on from here."))
}

pub async fn resume(talk: Talk) -> Result<ChatReply> {
    let (write, record) = conversations::lock(&talk).await?;
    if record.session_id.is_empty() {
        return Err(Failure::not_now("the agent has nothing to carry on with: write it a message"));
    }
    tell(Talk { argument: CARRY_ON.into(), ..talk }, write, record).await
}

pub async fn clear(talk: Talk) -> Result<ChatReply> {
    let (mut write, mut record) = conversations::lock(&talk).await?;
    run::end(&mut write, &mut record, Trigger::Stop).await?;
    record.session_id.clear();
    conversations::save(write, record).await?;
    Ok(saying("The agent has forgotten the conversation. Its files are as they were."))
}
