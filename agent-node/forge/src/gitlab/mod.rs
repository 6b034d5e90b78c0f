//! GitLab's REST API, v4, as of GitLab 15.6.

mod wire;

use async_trait::async_trait;
use belay_proto::{
    ForgeIssue, ForgeKind, ForgeRepository, IssueQuery, MergeMethod, PullCheck, PullCheckState, PullRequest,
    PullReview, PullState,
};
use reqwest::{Method, StatusCode};
use serde::de::IgnoredAny;
use serde_json::json;

use self::wire::{Approvals, Issue, Job, MergeRequest, Note, Repository, Reviewer, User};
use crate::{Error, Forge, Page, Project, Proposal, REPOSITORY_PAGES, Remark, Result, Tracker, api::Api};

pub struct GitLab(pub Api);

fn by_path(project: &Project) -> String {
    format!("projects/{}", project.to_string().replace('/', "%2F"))
}

/// GitLab runs a line that starts with a slash as a command of the token's user, such as `/merge`.
fn without_quick_actions(text: &str) -> String {
    let escaped = |line: &str| if line.starts_with('/') { format!("\\{line}") } else { line.to_owned() };
    text.replace('\r', "").lines().map(escaped).collect::<Vec<_>>().join("\n")
}

impl GitLab {
    async fn settings(&self, project: &Project) -> Result<Repository> {
        self.0.get(&by_path(project)).await
    }

    /// For writes: only reads are redirected from a moved project's old path.
    async fn by_id(&self, project: &Project) -> Result<String> {
        Ok(format!("projects/{}", self.settings(project).await?.id))
    }

    async fn checks(&self, request: &MergeRequest) -> Result<Vec<PullCheck>> {
        let Some(pipeline) = &request.head_pipeline else { return Ok(Vec::new()) };
        let whole = |state: PullCheckState| PullCheck {
            id: format!("pipeline-{}", pipeline.id),
            name: "pipeline".into(),
            state: state.into(),
            url: pipeline.web_url.clone(),
            ..Default::default()
        };
        // Just after a push it is still the previous commit's. One of merged results has a commit of its own.
        let of_merge = pipeline.branch.ends_with("/merge") || pipeline.branch.ends_with("/train");
        if Some(&pipeline.sha) != request.sha.as_ref() && !of_merge {
            return Ok(vec![whole(PullCheckState::Pending)]);
        }
        // A fork's request has its pipeline in the fork.
        let project = pipeline.project_id.unwrap_or(request.project_id);
        let jobs = format!("projects/{project}/pipelines/{}/jobs", pipeline.id);
        let mut checks: Vec<PullCheck> =
            self.0.all::<Job>(&jobs, &[]).await?.into_iter().map(Into::into).collect();
        // Child pipelines, outside CI and a broken configuration show only in the pipeline's own status.
        let state = wire::check_state(&pipeline.status);
        if !checks.iter().any(|check| check.state() == state) {
            checks.push(whole(state));
        }
        Ok(checks)
    }

    async fn reviews(&self, request: &MergeRequest) -> Result<Vec<PullReview>> {
        let path = format!("projects/{}/merge_requests/{}", request.project_id, request.iid);
        let approving = self.0.get::<Approvals>(&format!("{path}/approvals")).await?.approved_by;
        let mut objecting: Vec<Reviewer> = self.0.all(&format!("{path}/reviewers"), &[]).await?;
        objecting.retain(|reviewer| reviewer.state == "requested_changes");
        let review = |approved| move |by: Reviewer| PullReview { author: by.user.username, approved };
        Ok(approving.into_iter().map(review(true)).chain(objecting.into_iter().map(review(false))).collect())
    }

    async fn notes(&self, path: String) -> Result<Vec<Remark>> {
        let notes = self.0.all::<Note>(&format!("{path}/notes"), &[("sort", "asc")]).await?;
        Ok(notes.into_iter().filter(Note::is_open_remark).map(Into::into).collect())
    }
}

#[async_trait]
impl Forge for GitLab {
    async fn user(&self) -> Result<String> {
        Ok(self.0.get::<User>("user").await?.username)
    }

    async fn repositories(&self) -> Result<Vec<ForgeRepository>> {
        let filter = [("membership", "true"), ("simple", "true"), ("order_by", "last_activity_at")];
        let (pages, _) =
            self.0.pages::<Vec<Repository>>(self.0.list_url("projects", &filter), REPOSITORY_PAGES).await?;
        Ok(pages.into_iter().flatten().map(Into::into).collect())
    }

    async fn repository(&self, project: &Project) -> Result<ForgeRepository> {
        Ok(self.settings(project).await?.into())
    }

    async fn upstream(&self, project: &Project) -> Result<Option<Project>> {
        let parent = self.settings(project).await?.forked_from_project;
        Ok(parent.and_then(|parent| self.0.site.named(&parent.path_with_namespace)))
    }

    async fn find_pull(&self, from: &Project, into: &Project, branch: &str) -> Result<Option<u64>> {
        let (source, path) = (self.settings(from).await?.id, format!("{}/merge_requests", by_path(into)));
        let requests = self.0.all::<MergeRequest>(&path, &[("source_branch", branch)]).await?;
        // Anyone's fork can have a branch of the same name.
        let own = requests.iter().find(|request| request.source_project_id == Some(source));
        Ok(own.map(|request| request.iid))
    }

    async fn open_pull(&self, from: &Project, into: &Project, proposal: &Proposal<'_>) -> Result<u64> {
        let target = self.settings(into).await?.id;
        let request = json!({
            "source_branch": proposal.branch,
            "target_project_id": target,
            "target_branch": proposal.base,
            "title": format!("{}{}", if proposal.draft { "Draft: " } else { "" }, proposal.title),
            "description": without_quick_actions(proposal.body),
        });
        let path = format!("{}/merge_requests", self.by_id(from).await?);
        Ok(self.0.write::<MergeRequest>(Method::POST, &path, request).await?.iid)
    }

    async fn pull(&self, project: &Project, number: u64) -> Result<PullRequest> {
        let request: MergeRequest =
            self.0.get(&format!("{}/merge_requests/{number}", by_path(project))).await?;
        let (state, checks, reviews) = match request.state.as_str() {
            "merged" => (PullState::Merged, Vec::new(), Vec::new()),
            "closed" => (PullState::Closed, Vec::new(), Vec::new()),
            // `locked` lasts only while a merge is under way.
            _ => (PullState::Open, self.checks(&request).await?, self.reviews(&request).await?),
        };
        Ok(PullRequest {
            kind: ForgeKind::Gitlab.into(),
            project: self.0.site.web_url(project),
            number,
            mergeability: request.mergeability().into(),
            url: request.web_url,
            title: request.title,
            state: state.into(),
            draft: request.draft == Some(true),
            head: request.sha.unwrap_or_default(),
            base: request.target_branch,
            checks,
            reviews,
            ..Default::default()
        })
    }

    async fn remarks(&self, project: &Project, number: u64) -> Result<Vec<Remark>> {
        self.notes(format!("{}/merge_requests/{number}", by_path(project))).await
    }

    async fn log_tail(&self, project: &Project, check: &PullCheck) -> Result<String> {
        let runs_in = self.0.site.project(&check.url).unwrap_or_else(|| project.clone());
        self.0.log_tail(&format!("{}/jobs/{}/trace", by_path(&runs_in), check.job)).await
    }

    async fn merge(&self, project: &Project, number: u64, head: &str, method: MergeMethod) -> Result<()> {
        let merge = match method {
            MergeMethod::Default => json!({ "sha": head }),
            MergeMethod::Merge | MergeMethod::Squash => {
                json!({ "sha": head, "squash": method == MergeMethod::Squash })
            }
            MergeMethod::Rebase => {
                let why =
                    "on GitLab the project's settings decide whether a merge rebases; leave the method out";
                return Err(Error::Unsupported(why.into()));
            }
        };
        let path = format!("{}/merge_requests/{number}/merge", self.by_id(project).await?);
        match self.0.write::<IgnoredAny>(Method::PUT, &path, merge).await {
            // Here it does not mean a bad token, which has just served.
            Err(error) if error.status() == Some(StatusCode::UNAUTHORIZED) => Err(Error::Unsupported(
                format!("the token's user may not merge in {project}; ask a maintainer"),
            )),
            merged => merged.map(drop),
        }
    }
}

#[async_trait]
impl Tracker for GitLab {
    async fn issues(&self, project: &Project, query: &IssueQuery) -> Result<Page<ForgeIssue>> {
        let labels = query.labels.join(",");
        let filter = [
            ("state", "opened"),
            ("labels", &labels),
            ("assignee_username", &query.assignee),
            ("sort", "asc"),
        ];
        let first = self.0.list_url(&format!("{}/issues", by_path(project)), &filter);
        let Page { items, next } = self.0.page::<Issue>(first, &query.page).await?;
        Ok(Page { items: items.into_iter().map(Into::into).collect(), next })
    }

    async fn issue(&self, project: &Project, number: u64) -> Result<Option<ForgeIssue>> {
        // With the project in sight, a 404 is about the issue.
        match self.0.get::<Issue>(&format!("{}/issues/{number}", self.by_id(project).await?)).await {
            Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => Ok(None),
            issue => Ok(Some(issue?.into())),
        }
    }

    async fn set_open(&self, project: &Project, number: u64, open: bool) -> Result<()> {
        let edit = json!({ "state_event": if open { "reopen" } else { "close" } });
        let path = format!("{}/issues/{number}", self.by_id(project).await?);
        self.0.write::<IgnoredAny>(Method::PUT, &path, edit).await.map(drop)
    }

    async fn comments(&self, project: &Project, number: u64) -> Result<Vec<Remark>> {
        self.notes(format!("{}/issues/{number}", by_path(project))).await
    }

    async fn comment(&self, project: &Project, number: u64, text: &str) -> Result<()> {
        let path = format!("{}/issues/{number}/notes", self.by_id(project).await?);
        let note = json!({ "body": without_quick_actions(text) });
        self.0.write::<IgnoredAny>(Method::POST, &path, note).await.map(drop)
    }
}
