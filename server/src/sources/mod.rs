//! Task sources: projects whose issues become tasks, and hear what became of them.

mod links;
mod merge;
mod sync;

use std::time::Duration;

use belay_proto::{
    BusEvent, Empty, IssueComment, Ref, Task, TaskChange, TaskSource, TaskSourceList, TaskStatus, bus_event,
    forge_query::Body, task_sources_server::TaskSources,
};
use tonic::{Request, Response};

pub use self::sync::SyncIssues;
use crate::{
    agents,
    app::App,
    auth::Caller,
    background::jobs,
    changes::Write,
    db::Store,
    error::{Failure, Result, Rpc},
    events::Consumer,
    heartbeat::MINUTE_MS,
    ids::{TenantId, new_id, now},
    limits, nodes, prefix, pull_requests,
    tasks::{Record, fields},
    wakeups::Topic,
};

const SYNC_WAIT: Duration = Duration::from_secs(120);
/// GitHub takes 65,536 characters, and the comment gets a mark.
const COMMENT_BYTES: usize = 60_000;

#[tonic::async_trait]
impl TaskSources for App {
    async fn list(&self, request: Request<Empty>) -> Rpc<TaskSourceList> {
        let (caller, _) = Caller::of(request)?;
        Ok(Response::new(TaskSourceList {
            sources: owned(&mut self.db.read(&caller.tenant).await?, &caller.id).await?,
        }))
    }

    async fn save(&self, request: Request<TaskSource>) -> Rpc<TaskSource> {
        let (caller, wanted) = Caller::of(request)?;
        let source = checked(self, &caller, wanted).await?;
        let mut write = self.write(&caller.tenant).await?;
        let position = write.next_position().await?;
        let save =
            "INSERT INTO task_sources (tenant_id, id, position, owner_id, body) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (tenant_id, id) DO UPDATE SET body = $5";
        write.sql(save).bind(&source.id).bind(position).bind(&caller.id).encoded(&source).run().await?;
        // Not at once, so that a client which asks for a sync next sees the whole import in its report.
        jobs::set(&mut write, &SyncIssues, &source.id, now() + MINUTE_MS).await?;
        write.commit().await?;
        Ok(Response::new(source))
    }

    async fn delete(&self, request: Request<Ref>) -> Rpc<Empty> {
        let (caller, given) = Caller::of(request)?;
        let mut write = self.write(&caller.tenant).await?;
        let source = find(&mut write, &caller, &given.id).await?;
        remove(&mut write, &source).await?;
        write.commit().await?;
        Ok(Response::new(Empty {}))
    }

    /// Goes through the job, so that no two syncs of a source ever run at once.
    async fn sync(&self, request: Request<Ref>) -> Rpc<TaskSource> {
        let (caller, given) = Caller::of(request)?;
        let (mut store, asked_at) = (self.db.begin(&caller.tenant).await?, now());
        let id = find(&mut store, &caller, &given.id).await?.id;
        let mut synced = self.db.wakeups().subscribe(Topic::Sources, &id);
        jobs::set(&mut store, &SyncIssues, &id, asked_at).await?;
        store.commit().await?;
        loop {
            let slow =
                |_| Failure::not_now("the sync is still running: `belay source list` will show its outcome");
            tokio::time::timeout(SYNC_WAIT, synced.next()).await.map_err(slow)?;
            let source = find(&mut self.db.read(&caller.tenant).await?, &caller, &id).await?;
            if source.last.as_ref().is_some_and(|report| report.at >= asked_at) {
                return Ok(Response::new(source));
            }
        }
    }

    async fn comment(&self, request: Request<IssueComment>) -> Rpc<Empty> {
        let (caller, IssueComment { id, text }) = Caller::of(request)?;
        limits::required("the comment", &text, COMMENT_BYTES)?;
        let mut write = self.write(&caller.tenant).await?;
        let task = Record::find_for(&mut write, &caller, &id).await?.task;
        if writable_source(&mut write, &task).await?.is_none_or(|source| source.owner_id != caller.id) {
            let why = "the task has no issue that a source of yours writes to: comment on the forge instead";
            return Err(Failure::not_now(why).into());
        }
        tell_issue(&mut write, &task, text).await?;
        write.commit().await?;
        Ok(Response::new(Empty {}))
    }
}

/// The source as it is to be stored, once its node has found the project.
async fn checked(app: &App, caller: &Caller, wanted: TaskSource) -> Result<TaskSource> {
    limits::required("the project's address", &wanted.project, limits::LINE)?;
    limits::line("the assignee", &wanted.assignee, limits::NAME)?;
    limits::minutes(wanted.interval())?;
    fields::labels(&wanted.labels)?;
    let assignee = wanted.assignee.trim().trim_start_matches('@').to_owned();
    // To the forges, `none` asks for the issues that have no label or no assignee.
    let narrows =
        |term: &str| !term.split(',').any(|part| ["", "none"].contains(&&*part.trim().to_lowercase()));
    if wanted.auto_run && !wanted.labels.iter().chain([&assignee]).any(|term| narrows(term)) {
        return Err(Failure::invalid(
            "anyone who can open an issue could start an agent on your machine: give a label or an assignee too, other than `none`",
        ));
    }
    let mut store = app.db.read(&caller.tenant).await?;
    let before = match wanted.id.as_str() {
        "" => {
            limits::list(
                "sources",
                &[owned(&mut store, &caller.id).await?, vec![TaskSource::default()]].concat(),
            )?;
            TaskSource { id: new_id(), ..Default::default() }
        }
        id => find(&mut store, caller, id).await?,
    };
    let agent = match wanted.agent.as_str() {
        "" => String::new(),
        given => agents::find(&mut store, &caller.id, given).await?.id,
    };
    let none = || Failure::not_now("you have no node: run `belay node` on your machine");
    let node_id = nodes::usual(app, &mut store, &caller.id).await?.ok_or_else(none)?.id;
    drop(store);

    // A source keeps its first address, by which its issues are known, also if the project moves.
    let address = if before.project.is_empty() { wanted.project } else { before.project.clone() };
    let found = pull_requests::ask(app, &caller.tenant, &node_id, Body::FindRepository(address), "").await?;
    let found = found.repositories.into_iter().next().unwrap_or_default();
    let project = if before.project.is_empty() { found.web_url } else { before.project };
    let repo = Some(wanted.repo).filter(|repo| !repo.trim().is_empty()).unwrap_or(found.https_url);
    Ok(TaskSource {
        id: before.id,
        name: if before.name.is_empty() { found.name } else { before.name },
        last: before.last,
        owner_id: caller.id.clone(),
        labels: wanted.labels.iter().map(|label| label.trim().to_owned()).collect(),
        repo: fields::repos(vec![repo])?.concat(),
        project,
        assignee,
        agent,
        node_id,
        ..wanted
    })
}

/// For someone who has left the tenant. Their token and their node went with them.
pub async fn remove_those_of(write: &mut Write, person: &str) -> Result<()> {
    for source in owned(write, person).await? {
        remove(write, &source).await?;
    }
    Ok(())
}

async fn remove(write: &mut Write, source: &TaskSource) -> Result<()> {
    for link in links::of(write, source).await?.into_values() {
        links::detach(write, link).await?;
    }
    write.sql("DELETE FROM task_sources WHERE tenant_id = $1 AND id = $2").bind(&source.id).run().await?;
    jobs::cancel(write, &SyncIssues, &source.id).await
}

async fn owned(store: &mut Store, person: &str) -> Result<Vec<TaskSource>> {
    let list = "SELECT body FROM task_sources WHERE tenant_id = $1 AND owner_id = $2 ORDER BY position";
    store.sql(list).bind(person).messages().await
}

async fn find(store: &mut Store, caller: &Caller, given: &str) -> Result<TaskSource> {
    let keys = |source: &TaskSource| (source.id.clone(), vec![source.name.clone()]);
    prefix::named("source", "belay source list", given, owned(store, &caller.id).await?, keys)
}

async fn get(store: &mut Store, id: &str) -> Result<Option<TaskSource>> {
    store.sql("SELECT body FROM task_sources WHERE tenant_id = $1 AND id = $2").bind(id).message().await
}

async fn writable_source(store: &mut Store, task: &Task) -> Result<Option<TaskSource>> {
    let Some(issue) = &task.issue else { return Ok(None) };
    Ok(get(store, &issue.source_id).await?.filter(|source| !source.read_only))
}

/// Has the task's issue, if it has one that may be written to, get this comment.
pub async fn tell_issue(write: &mut Write, task: &Task, text: String) -> Result<()> {
    let Some(source) = writable_source(write, task).await? else { return Ok(()) };
    let (comment, position) = (IssueComment { id: new_id(), text }, write.next_position().await?);
    let add =
        "INSERT INTO issue_comments (tenant_id, id, position, task_id, body) VALUES ($1, $2, $3, $4, $5)";
    write.sql(add).bind(&comment.id).bind(position).bind(&task.id).encoded(&comment).run().await?;
    jobs::set(write, &SyncIssues, &source.id, now()).await
}

/// Has an issue hear at once that its task was completed, or taken up again.
pub struct WriteBack;

#[tonic::async_trait]
impl Consumer for WriteBack {
    fn name(&self) -> &'static str {
        "task-sources"
    }

    async fn handle(&self, app: &App, tenant: &TenantId, event: &BusEvent) -> Result<()> {
        let Some(bus_event::Body::Task(event)) = &event.body else { return Ok(()) };
        let Some(task) = event.task.as_ref().filter(|task| task.issue.is_some()) else { return Ok(()) };
        if event.change() == TaskChange::Moved
            && [event.previous_status(), task.status()].contains(&TaskStatus::Completed)
        {
            let mut store = app.db.begin(tenant).await?;
            if let Some(source) = writable_source(&mut store, task).await? {
                jobs::set(&mut store, &SyncIssues, &source.id, now()).await?;
            }
            store.commit().await?;
        }
        Ok(())
    }
}
