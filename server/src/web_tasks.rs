//! Starts and resumes the tasks that are done in a browser. `/web` in a conversation and `belay web` both end here.

use belay_proto::{
    CreateTask, FileContent, ItemKey, ItemKind, ListTasks, StartWebTask, Task, TaskFilter, TaskKind,
    TaskOrder, Workflow,
    catalog::workflow::{self, Values},
    web_tasks_server::WebTasks,
};
use tonic::{Request, Response};

use crate::{
    app::App,
    auth::Caller,
    catalog,
    error::{Failure, Result, Rpc},
    limits,
    tasks::{self, Action, Record, fields},
};

const GO_ON: &str = "Go on from the last step that is done.";

#[tonic::async_trait]
impl WebTasks for App {
    async fn start(&self, request: Request<StartWebTask>) -> Rpc<Task> {
        let (caller, wanted) = Caller::of(request)?;
        Ok(Response::new(start(self, &caller, wanted, Vec::new()).await?))
    }
}

/// `StartWebTask::from_line` reads what a person typed after `/web`.
pub async fn start(
    app: &App,
    caller: &Caller,
    wanted: StartWebTask,
    attachments: Vec<FileContent>,
) -> Result<Task> {
    let StartWebTask { text, url, resume, agent, placement } = wanted;
    limits::text("the text", &text, limits::TEXT)?;
    let (text, url) = (text.trim(), fields::page(&url)?);
    let begin = if url.is_empty() { url } else { format!("\n\nBegin at {url}") };
    if let Some(id) = resume {
        let message = format!("{}{begin}", if text.is_empty() { GO_ON } else { text });
        let id = resumable(app, caller, &id).await?;
        for file in attachments {
            tasks::perform(app, caller, &id, Action::Attach(file)).await?;
        }
        return tasks::perform(app, caller, &id, Action::Send(message)).await;
    }
    if text.is_empty() {
        return Err(Failure::invalid("the web task is empty: say what to do, or name a playbook"));
    }
    let (first, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let mut task = match playbook(app, caller, first).await? {
        Some(playbook) => from_playbook(playbook, rest)?,
        None => CreateTask { kind: TaskKind::Web.into(), ..CreateTask::asking(text) },
    };
    task.description = (task.description + &begin).trim_start().to_owned();
    if !agent.is_empty() {
        task.agent = agent;
    }
    tasks::add(app, caller, CreateTask { placement, attachments, start: true, ..task }).await
}

/// The id of the web task that is meant.
async fn resumable(app: &App, caller: &Caller, id: &str) -> Result<String> {
    if !id.is_empty() {
        let task = Record::find_for(&mut app.db.read(&caller.tenant).await?, caller, id).await?.task;
        let other_type = || Failure::invalid("that is not a web task: send it a message instead");
        return task.browses().then_some(task.id).ok_or_else(other_type);
    }
    let filter = Some(TaskFilter { kind: Some(TaskKind::Web.into()), ..Default::default() });
    let latest = ListTasks { filter, order: TaskOrder::Updated.into(), ..Default::default() };
    let own =
        tasks::list(app, caller, latest).await?.tasks.into_iter().find(|task| task.creator_id == caller.id);
    own.map(|task| task.id).ok_or_else(|| Failure::not_found("you have no web task to resume: start one"))
}

/// The caller's own stands in for the team's.
async fn playbook(app: &App, caller: &Caller, name: &str) -> Result<Option<Workflow>> {
    let store = &mut app.db.read(&caller.tenant).await?;
    for personal in [true, false] {
        let item =
            catalog::get(store, &caller.person, &ItemKey::new(ItemKind::Workflow, name, personal)).await?;
        if !item.deleted {
            let found = workflow::read(item.document())?;
            if found.task.as_ref().is_some_and(|task| task.kind() == TaskKind::Web) {
                return Ok(Some(found));
            }
        }
    }
    Ok(None)
}

/// A value runs up to the next `NAME=` of a parameter, so it needs no quotes. Words before the first are an
/// addition to the playbook.
fn from_playbook(playbook: Workflow, text: &str) -> Result<CreateTask> {
    let is_parameter = |name: &str| playbook.parameters.iter().any(|parameter| parameter.name == name);
    let (mut addition, mut given) = (String::new(), Vec::<(&str, String)>::new());
    for word in text.split_inclusive(char::is_whitespace) {
        match word.split_once('=').filter(|(name, _)| is_parameter(name)) {
            Some((name, value)) => given.push((name, value.into())),
            None => given.last_mut().map_or(&mut addition, |(_, value)| value).push_str(word),
        }
    }
    let values =
        Values::from_iter(given.iter().map(|(name, value)| ((*name).into(), unquoted(value).into())));
    let task = workflow::task(playbook, &values)?;
    let description = format!("{}\n\n{addition}", task.description).trim().to_owned();
    Ok(CreateTask { description, ..task })
}

fn unquoted(value: &str) -> &str {
    let value = value.trim();
    let inner = value.strip_prefix(['"', '“']).and_then(|rest| rest.strip_suffix(['"', '”']));
    inner.filter(|inner| !inner.contains(['"', '“', '”'])).unwrap_or(value)
}
