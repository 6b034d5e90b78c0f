//! Carries out spoken commands, through the calls that the screens make.

use belay_proto::{
    ApprovalState, CreateTask, Placement, SendMessage, SimilarTasks, Task, TaskHits, TaskRevision, UpdateTask,
};
use leptos::prelude::*;

use super::{VOICE, speaker, tell};
use crate::{
    app::{
        api::{call, change_task},
        shell::PAGES,
        store::STORE,
        widgets::Tone,
    },
    format::capital,
    voice::{
        command::{Command, parse},
        names::{MOST_CHOICES, Matches, matches},
    },
};

const NO_COMMAND: &str = "That is no command. Say: create a task, assign to, start, reply, approve, reject, go to, \
    read the last answer, or cancel.";
const NO_TASK: &str = "No task is open. Open one first.";

/// What only a click can answer.
#[derive(Clone, PartialEq)]
pub enum Question {
    Which(Vec<(String, Action)>),
    /// Shows the request's card under this title. Voice itself decides nothing.
    Confirm {
        approval_id: String,
        title: &'static str,
    },
}

#[derive(Clone, PartialEq)]
pub enum Action {
    Go(String),
    Start(TaskRevision),
    Update(Box<UpdateTask>),
    Ask(Question),
}

/// The task whose screen is open.
pub fn open_task() -> Option<Task> {
    let id = document().query_selector("[data-open-task]").ok()??.get_attribute("data-open-task")?;
    STORE.tasks.read_untracked().get(&id).cloned()
}

pub async fn obey(heard: &str) -> Result<(), String> {
    let command = parse(heard).ok_or(NO_COMMAND)?;
    VOICE.question.set(None);
    let Matches { mut found, is_sure } = match command {
        Command::Create { title, description, priority } => {
            let (title, description) = (capital(title), description.into());
            let wanted =
                CreateTask { title, description, priority: priority.map(Into::into), ..Default::default() };
            let task = change_task("Tasks/Create", &wanted).await?;
            return act(format!("Created “{}”", task.title), page_of(&task)).await;
        }
        Command::Reply(text) => return send(&open_task().ok_or(NO_TASK)?.id, text).await,
        Command::Read => return speaker::read_last_answer(&open_task().ok_or(NO_TASK)?).await,
        Command::Cancel => {
            VOICE.awaited.set(None);
            speaker::stop();
            return Ok(());
        }
        Command::Start(name) => each(tasks(name).await?, |title, task| {
            vec![(
                format!("Start “{title}”"),
                Action::Start(TaskRevision { id: task.id, revision: task.revision }),
            )]
        }),
        Command::Assign { task, to } => assignments(tasks(task).await?, to),
        Command::Approve(name) => requests(name, "Confirm on screen to approve")?,
        Command::Reject(name) => requests(name, "Confirm on screen to reject")?,
        Command::Open(name) => {
            let pages = PAGES.iter().map(|page| (page.label.to_owned(), Action::Go(page.path.into())));
            let tasks = similar(name).await?.into_iter().map(|task| (task.title.clone(), page_of(&task)));
            each(matches(name, pages.chain(tasks).collect()), |name, go| vec![(format!("Open “{name}”"), go)])
        }
    };
    if found.is_empty() {
        return Err("Nothing has a name like that.".into());
    }
    if is_sure {
        let (label, action) = found.swap_remove(0);
        return act(label, action).await;
    }
    VOICE.question.set(Some(Question::Which(found)));
    Ok(())
}

pub async fn act(label: String, action: Action) -> Result<(), String> {
    match action {
        Action::Go(path) => drop(VOICE.go.get_untracked().and_then(|go| go.try_run(path))),
        Action::Start(task) => drop(change_task("Tasks/StartAsSeen", &task).await?),
        Action::Update(edit) => drop(change_task("Tasks/Update", &*edit).await?),
        Action::Ask(question) => {
            VOICE.question.set(Some(question));
            return Ok(());
        }
    }
    tell(Tone::Good, label);
    Ok(())
}

pub async fn send(task_id: &str, text: &str) -> Result<(), String> {
    let task = change_task("Tasks/Send", &SendMessage { id: task_id.into(), text: text.into() }).await?;
    speaker::await_answer(&task);
    Ok(())
}

fn page_of(task: &Task) -> Action {
    Action::Go(format!("/tasks/{}", task.id))
}

fn each<T>(matches: Matches<T>, offer: impl Fn(String, T) -> Vec<(String, Action)>) -> Matches<Action> {
    let offers = matches.found.into_iter().flat_map(|(name, found)| offer(name, found));
    Matches { found: offers.take(MOST_CHOICES).collect(), is_sure: matches.is_sure }
}

/// The store lacks most tasks, so the server is asked.
async fn similar(name: &str) -> Result<Vec<Task>, String> {
    let wanted = SimilarTasks { text: name.into(), limit: 50, ..Default::default() };
    let found: TaskHits =
        if name.is_empty() { TaskHits::default() } else { call("Tasks/Similar", &wanted).await? };
    Ok(found.hits.into_iter().filter_map(|hit| hit.task).collect())
}

async fn tasks(name: &str) -> Result<Matches<Task>, String> {
    let named = |task: Task| (task.title.clone(), task);
    if name.is_empty() {
        return Ok(Matches { found: vec![named(open_task().ok_or(NO_TASK)?)], is_sure: true });
    }
    Ok(matches(name, similar(name).await?.into_iter().map(named).collect()))
}

/// To an agent or a person.
fn assignments(mut tasks: Matches<Task>, to: &str) -> Matches<Action> {
    let agents = STORE.agents.get_untracked().into_iter();
    let agents = agents.map(|agent| (agent.name, UpdateTask { agent: Some(agent.id), ..Default::default() }));
    let people = STORE.members.get_untracked().into_iter().map(|member| {
        let placement = Some(Placement { assignee: Some(member.id), ..Default::default() });
        (member.name, UpdateTask { placement, ..Default::default() })
    });
    let edits = matches(to, agents.chain(people).collect());
    tasks.is_sure &= edits.is_sure;
    each(tasks, |title, task| {
        let offer = |(name, edit): &(String, UpdateTask)| {
            let edit = UpdateTask { id: task.id.clone(), ..edit.clone() };
            (format!("Assign “{title}” to {name}"), Action::Update(edit.into()))
        };
        edits.found.iter().map(offer).collect()
    })
}

/// Those of the named task, or of the open one, or with neither of all.
fn requests(name: &str, title: &'static str) -> Result<Matches<Action>, String> {
    let open = open_task().filter(|_| name.is_empty());
    let mut pending = STORE.approvals.get_untracked();
    pending.retain(|it| {
        it.state() == ApprovalState::Pending && open.as_ref().is_none_or(|open| open.id == it.task_id)
    });
    if pending.is_empty() {
        return Err("No request is waiting here.".into());
    }
    let found: Vec<_> = pending.into_iter().map(|approval| (approval.task_title.clone(), approval)).collect();
    let found =
        if name.is_empty() { Matches { is_sure: found.len() == 1, found } } else { matches(name, found) };
    Ok(each(found, |task, approval| {
        let label = format!("{task}: {}", approval.request.unwrap_or_default().summary);
        vec![(label, Action::Ask(Question::Confirm { approval_id: approval.id, title }))]
    }))
}
