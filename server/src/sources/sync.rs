//! One sync of a source. It compares stored state with the forge's, so whatever fails is done by the next one.

use belay_proto::{
    ForgeIssue, ForgeReply, IssueLink, IssueQuery, IssueState, IssueUpdate, SyncReport, Task, TaskSource,
    TaskStatus, UpdateTask, forge_query::Body, transition::Trigger,
};

use super::{
    links::{self, Link},
    merge,
};
use crate::{
    app::App,
    auth::Caller,
    background::jobs::Job,
    changes::Write,
    error::{Failure, Result, refusal},
    heartbeat::MINUTE_MS,
    ids::{TenantId, now},
    pull_requests,
    tasks::{self, Action, Record, edit},
    wakeups::Topic,
};

/// Of 100 issues each.
const MAX_PAGES: usize = 10;
const MAX_ERRORS: usize = 10;

pub struct SyncIssues;

#[tonic::async_trait]
impl Job for SyncIssues {
    fn name(&self) -> &'static str {
        "task-sources"
    }

    async fn run(&self, app: &App, tenant: &TenantId, id: &str) -> Result<Option<i64>> {
        let report = SyncReport { at: now(), ..Default::default() };
        let Some(source) = super::get(&mut app.db.read(tenant).await?, id).await? else { return Ok(None) };
        let mut sync = Sync { app, tenant, source, report };
        let outcome = sync.run().await;
        sync.note("", outcome)?;

        let mut write = app.write(tenant).await?;
        let Some(source) = super::get(&mut write, id).await? else { return Ok(None) };
        let source = TaskSource { last: Some(sync.report), ..source };
        let save = "UPDATE task_sources SET body = $3 WHERE tenant_id = $1 AND id = $2";
        write.sql(save).bind(id).encoded(&source).run().await?;
        write.wake(Topic::Sources, id);
        write.commit().await?;
        let minutes = if app.presence.is_online(&source.node_id) { source.interval() } else { 1 };
        Ok(Some(now() + i64::from(minutes) * MINUTE_MS))
    }
}

struct Sync<'a> {
    app: &'a App,
    tenant: &'a TenantId,
    source: TaskSource,
    report: SyncReport,
}

fn is_completed(task: &Task) -> bool {
    task.status().is_accepted()
}

impl Sync<'_> {
    async fn run(&mut self) -> Result<()> {
        let mut store = self.app.db.read(self.tenant).await?;
        let owner = Caller::absent(&mut store, &self.source.owner_id).await?;
        let with_news = links::with_news(&mut store, &self.source).await?;
        drop(store);
        for link in with_news {
            let (number, outcome) = (link.base.number, self.write_back(&owner, link).await);
            self.note(&format!("issue {number}: "), outcome)?;
        }

        let mut unlisted = links::of(&mut self.app.db.read(self.tenant).await?, &self.source).await?;
        let TaskSource { project, labels, assignee, .. } = self.source.clone();
        let mut query = IssueQuery { project, labels, assignee, page: String::new() };
        for _ in 0..MAX_PAGES {
            let ForgeReply { issues, next_page, .. } = self.ask(Body::Issues(query.clone())).await?;
            for issue in issues {
                if unlisted.remove(&issue.number).is_none_or(|link| link.base != issue) {
                    let (number, outcome) = (issue.number, self.take_in_listed(&owner, issue).await);
                    self.note(&format!("issue {number}: "), outcome)?;
                }
            }
            query.page = next_page;
            if query.page.is_empty() {
                break;
            }
        }
        // Each was closed or deleted, or no longer matches.
        for link in unlisted.into_values().filter(|link| link.base.is_open() && !link.completed) {
            let (number, outcome) =
                (link.base.number, self.exchange(&owner, link, IssueUpdate::default()).await);
            self.note(&format!("issue {number}: "), outcome)?;
        }
        match query.page.is_empty() {
            true => Ok(()),
            false => Err(Failure::not_now(format!(
                "only the first {MAX_PAGES} pages were read: narrow the source by a label"
            ))),
        }
    }

    /// A refusal goes into the report, and holds up no other issue.
    fn note(&mut self, about: &str, outcome: Result<()>) -> Result<()> {
        if let Err(why) = refusal(outcome)?
            && self.report.errors.len() < MAX_ERRORS
        {
            self.report.errors.push(format!("{about}{why}"));
        }
        Ok(())
    }

    async fn ask(&self, query: Body) -> Result<ForgeReply> {
        pull_requests::ask(self.app, self.tenant, &self.source.node_id, query, "Belay").await
    }

    async fn write_back(&mut self, owner: &Caller, mut link: Link) -> Result<()> {
        let mut store = self.app.db.read(self.tenant).await?;
        let completed = is_completed(&Record::find(&mut store, &link.task_id).await?.task);
        let comments = links::unsent(&mut store, &link.task_id).await?;
        drop(store);
        let open = (std::mem::replace(&mut link.completed, completed) != completed).then_some(!completed);
        let update = match self.source.read_only {
            true => IssueUpdate::default(),
            false => IssueUpdate { open, comments, ..Default::default() },
        };
        self.exchange(owner, link, update).await
    }

    /// Writes to one issue, stores `link` once that is done, and takes in what the issue then says.
    async fn exchange(&mut self, owner: &Caller, link: Link, update: IssueUpdate) -> Result<()> {
        let (project, task_id, sent) = (link.project.clone(), link.task_id.clone(), update.comments.clone());
        let writes = sent.len() as u32 + u32::from(update.open.is_some());
        let update = IssueUpdate { project, number: link.base.number, task_id, ..update };
        let issue = self.ask(Body::Issue(update)).await?.issues.pop();

        let mut write = self.write().await?;
        links::forget_sent(&mut write, &sent).await?;
        let Some(issue) = issue else {
            links::detach(&mut write, link).await?;
            return write.commit().await;
        };
        link.save(&mut write).await?;
        write.commit().await?;
        self.report.written += writes;
        // A transferred issue answers under its new number.
        self.take_in(owner, ForgeIssue { number: link.base.number, ..issue }).await
    }

    async fn write(&self) -> Result<Write> {
        let mut write = self.app.write(self.tenant).await?;
        super::get(&mut write, &self.source.id)
            .await?
            .ok_or_else(|| Failure::not_now("the source was removed"))?;
        Ok(write)
    }

    /// A list has no comments.
    async fn take_in_listed(&mut self, owner: &Caller, mut issue: ForgeIssue) -> Result<()> {
        if !issue.discussion.is_empty() {
            let (project, number) = (self.source.project.clone(), issue.number);
            let alone = self.ask(Body::Issue(IssueUpdate { project, number, ..Default::default() })).await?;
            issue.remarks = alone.issues.into_iter().flat_map(|alone| alone.remarks).collect();
        }
        self.take_in(owner, issue).await
    }

    async fn take_in(&mut self, owner: &Caller, mut issue: ForgeIssue) -> Result<()> {
        let mut write = self.write().await?;
        let Some(mut link) = Link::find(&mut write, &self.source.project, issue.number).await? else {
            return self.import(write, owner, issue).await;
        };
        let mut record = Record::find(&mut write, &link.task_id).await?;
        let is_orphan = link.source_id.is_empty() && record.task.creator_id == owner.id;
        if link.source_id != self.source.id && !is_orphan {
            return Ok(());
        }
        link.source_id.clone_from(&self.source.id);
        let mut origin = IssueLink {
            source_id: link.source_id.clone(),
            url: issue.url.clone(),
            remarks: std::mem::take(&mut issue.remarks),
            ..record.task.issue.clone().unwrap_or_default()
        };
        let mut state = issue.state;
        if !record.task.deleted {
            let update = merge::edit(&record.task, &link.base, &issue, &mut origin.diverged);
            if update != UpdateTask::default() {
                edit::update(&mut write, owner, &mut record, update).await?;
            }
            if issue.is_open() != link.base.is_open()
                && !follow(&mut write, owner, &mut record, &mut link, &issue).await?
            {
                state = link.base.state;
            }
        }
        record.task.issue = Some(origin);
        Link { base: ForgeIssue { state, ..issue }, ..link }.save(&mut write).await?;
        if record.stored() != Some(&record.task) {
            tasks::store(&mut write, record).await?;
            self.report.updated += 1;
        }
        write.commit().await
    }

    async fn import(&mut self, mut write: Write, owner: &Caller, mut issue: ForgeIssue) -> Result<()> {
        let TaskSource { id: source_id, project, auto_run, .. } = self.source.clone();
        let mut record = edit::create(&mut write, owner, merge::new_task(&self.source, &issue)).await?;
        let origin = IssueLink {
            source_id: source_id.clone(),
            number: issue.number,
            url: issue.url.clone(),
            diverged: Vec::new(),
            remarks: std::mem::take(&mut issue.remarks),
        };
        record.task.issue = Some(origin);
        if auto_run {
            tasks::apply(&mut write, owner, &mut record, Action::Start { seen: 0 }).await?;
        }
        let task_id = tasks::store(&mut write, record).await?.id;
        Link { project, task_id, source_id, base: issue, completed: false }.save(&mut write).await?;
        self.report.imported += 1;
        write.commit().await
    }
}

/// Has the task follow an issue that was closed or reopened. False if that must wait for a working agent.
async fn follow(
    write: &mut Write,
    owner: &Caller,
    record: &mut Record,
    link: &mut Link,
    issue: &ForgeIssue,
) -> Result<bool> {
    let status = record.task.status();
    match issue.state() {
        // Whoever completed or took up the task since the last sync has the last word.
        _ if is_completed(&record.task) != link.completed => return Ok(true),
        IssueState::Open if status == TaskStatus::Completed => record.advance(Trigger::Reopen)?,
        IssueState::Open if status == TaskStatus::AgentLearning => return Ok(false),
        IssueState::Open => {}
        _ if status.is_working() => return Ok(false),
        _ if status == TaskStatus::Completed => {}
        IssueState::Closed => tasks::apply(write, owner, record, Action::Complete).await?,
        IssueState::Dropped => tasks::apply(write, owner, record, Action::Stop).await?,
    }
    link.completed = is_completed(&record.task);
    Ok(true)
}
