//! The commands that lead from a conversation to the board.

use belay_proto::{ChatReply, CreateTask, ListTasks, StartWebTask, Task, TaskFilter, TaskOrder, TaskStatus};

use super::{Talk, address, conversations, saying, steering::require_idle};
use crate::{app::App, error::Result, tasks, web_tasks};

const LISTED: u32 = 15;

pub async fn task(talk: Talk) -> Result<ChatReply> {
    if talk.argument.is_empty() {
        return promote(talk).await;
    }
    let mut repos = talk.place.repos.clone();
    repos.extend(Some(talk.place.directory.clone()).filter(|directory| !directory.is_empty()));
    let wanted = CreateTask { repos, ..CreateTask::asking(&talk.argument) };
    let wanted = CreateTask { agent: talk.place.agent, attachments: talk.files, start: true, ..wanted };
    Ok(started(&talk.app, &tasks::add(&talk.app, &talk.caller, wanted).await?))
}

pub async fn web(talk: Talk) -> Result<ChatReply> {
    let wanted = StartWebTask { agent: talk.place.agent, ..StartWebTask::from_line(&talk.argument) };
    Ok(started(&talk.app, &web_tasks::start(&talk.app, &talk.caller, wanted, talk.files).await?))
}

fn started(app: &App, task: &Task) -> ChatReply {
    saying(format!("{}\n{}", line(task), address(app, &task.id)))
}

/// It stays private, since nobody wrote its transcript for others to read.
async fn promote(talk: Talk) -> Result<ChatReply> {
    let (write, mut record) = conversations::lock(&talk).await?;
    // A task has no mode of its own, and a running agent would keep the conversation's.
    if record.task.chosen_mode().is_some() {
        require_idle(&record.task)?;
    }
    record.task.conversation = None;
    let task = conversations::save(write, record).await?;
    Ok(saying(format!(
        "It is a task now, with its transcript and its work. Only you see it, until you share it.\n{}",
        address(&talk.app, &task.id)
    )))
}

pub async fn tasks(talk: Talk) -> Result<ChatReply> {
    let is_under_way = |status: &&TaskStatus| !status.is_closed() && **status != TaskStatus::NotStarted;
    let statuses = TaskStatus::ALL.iter().filter(is_under_way).map(|&status| status.into()).collect();
    let wanted = ListTasks {
        filter: Some(TaskFilter { statuses, ..Default::default() }),
        order: TaskOrder::Updated.into(),
        limit: LISTED,
        ..Default::default()
    };
    let list = tasks::list(&talk.app, &talk.caller, wanted).await?;
    let mut lines = Vec::from_iter(list.tasks.iter().map(line));
    if lines.is_empty() {
        lines.push("No task is under way or waits for a person.".into());
    } else if !list.next_page.is_empty() {
        lines.push(format!("There are more on the board: {}", talk.app.public_url()));
    }
    Ok(saying(lines.join("\n")))
}

fn line(task: &Task) -> String {
    let reason = if task.reason.is_empty() { String::new() } else { format!(" ({:.100})", task.reason) };
    format!("{:.8} {:.80}: {}{reason}", task.id, task.title, task.status().name().replace('_', " "))
}
