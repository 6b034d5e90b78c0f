//! Answering requests with text. Only a command that names a request can let a call run.

use belay_proto::{Answer, Approval, ApprovalState, ChatReply, Decision, request::Detail};

use super::{Talk, commands::first_word, saying};
use crate::{approvals, error::Result, privacy};

pub async fn approve(talk: Talk) -> Result<ChatReply> {
    let decision = Decision { approval_id: talk.argument.clone(), allow: true, ..Default::default() };
    decide(&talk, decision, "Approved.").await
}

pub async fn deny(talk: Talk) -> Result<ChatReply> {
    let (id, why) = first_word(&talk.argument);
    decide(&talk, Decision { approval_id: id.into(), message: why.into(), ..Default::default() }, "Denied.")
        .await
}

pub async fn answer(talk: Talk) -> Result<ChatReply> {
    let (id, text) = first_word(&talk.argument);
    let asked = pending(&talk).await?.into_iter().find(|approval| approval.id.starts_with(id));
    decide(&talk, answering(id, text, asked.as_ref().map_or(1, questions_in)), "Answered.").await
}

/// None unless the conversation in front waits for the answer to a question.
pub async fn to_open_question(talk: &Talk) -> Result<Option<ChatReply>> {
    let Some(task) = talk.current().filter(|task| task.pending_approvals > 0) else { return Ok(None) };
    let is_its_question = |approval: &Approval| approval.task_id == task.id && questions_in(approval) > 0;
    let Some(asked) = pending(talk).await?.into_iter().find(is_its_question) else { return Ok(None) };
    decide(talk, answering(&asked.id, &talk.argument, questions_in(&asked)), "Answered.").await.map(Some)
}

async fn pending(talk: &Talk) -> Result<Vec<Approval>> {
    let store = &mut talk.app.db.read(&talk.caller.tenant).await?;
    let mut open = approvals::list_open(store, &privacy::pattern(&talk.caller)).await?;
    open.retain(|approval| approval.state() == ApprovalState::Pending);
    Ok(open)
}

fn questions_in(approval: &Approval) -> usize {
    match approval.request.as_ref().and_then(|request| request.detail.as_ref()) {
        Some(Detail::Questions(asked)) => asked.questions.len(),
        _ => 0,
    }
}

/// A lone question takes all of the text, and several take a line each.
fn answering(id: &str, text: &str, questions: usize) -> Decision {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let answers = if questions > 1 { lines.collect() } else { vec![text] };
    let answers = answers.into_iter().map(|answer| Answer { values: vec![answer.into()] }).collect();
    Decision { approval_id: id.into(), allow: true, answers, ..Default::default() }
}

async fn decide(talk: &Talk, decision: Decision, done: &str) -> Result<ChatReply> {
    let mut write = talk.app.write(&talk.caller.tenant).await?;
    approvals::decide(&mut write, &talk.caller, decision).await?;
    write.commit().await?;
    Ok(saying(done))
}
