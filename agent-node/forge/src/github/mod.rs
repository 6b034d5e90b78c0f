//! GitHub's REST API, version 2022-11-28.

mod wire;

use std::collections::BTreeMap;

use async_trait::async_trait;
use belay_proto::{
    ForgeIssue, ForgeKind, ForgeRepository, IssueQuery, MergeMethod, Mergeability, PullCheck, PullRequest,
    PullReview, PullState,
};
use reqwest::{Method, StatusCode};
use serde::de::IgnoredAny;
use serde_json::json;

use self::wire::{CheckRuns, CombinedStatus, Comment, Issue, Numbered, Pull, Repository, User};
use crate::{Forge, Page, Project, Proposal, REPOSITORY_PAGES, Remark, Result, Tracker, api::Api};

pub struct GitHub(pub Api);

impl GitHub {
    async fn settings(&self, project: &Project) -> Result<Repository> {
        self.0.get(&format!("repos/{project}")).await
    }

    /// CI reports through either of two APIs.
    async fn checks(&self, project: &Project, commit: &str) -> Result<Vec<PullCheck>> {
        let commit = format!("repos/{project}/commits/{commit}");
        let runs =
            self.0.all_pages::<CheckRuns>(&format!("{commit}/check-runs"), &[("filter", "latest")]).await?;
        let statuses = self.0.all_pages::<CombinedStatus>(&format!("{commit}/status"), &[]).await?;
        let runs = runs.into_iter().flat_map(|page| page.check_runs).map(Into::into);
        Ok(runs.chain(statuses.into_iter().flat_map(|page| page.statuses).map(Into::into)).collect())
    }

    async fn reviews(&self, project: &Project, number: u64) -> Result<Vec<Comment>> {
        self.0.all(&format!("repos/{project}/pulls/{number}/reviews"), &[]).await
    }
}

/// Reviews come oldest first, and one that only comments leaves its author's verdict standing.
fn verdicts(reviews: Vec<Comment>) -> Vec<PullReview> {
    let mut standing = BTreeMap::new();
    for Comment { user, state, .. } in reviews {
        match state.as_str() {
            "APPROVED" | "CHANGES_REQUESTED" => standing.insert(wire::login(user), state == "APPROVED"),
            "DISMISSED" => standing.remove(&wire::login(user)),
            _ => None,
        };
    }
    standing.into_iter().map(|(author, approved)| PullReview { author, approved }).collect()
}

#[async_trait]
impl Forge for GitHub {
    async fn user(&self) -> Result<String> {
        Ok(self.0.get::<User>("user").await?.login)
    }

    async fn repositories(&self) -> Result<Vec<ForgeRepository>> {
        let url = self.0.list_url("user/repos", &[("sort", "pushed")]);
        let (pages, _) = self.0.pages::<Vec<Repository>>(url, REPOSITORY_PAGES).await?;
        Ok(pages.into_iter().flatten().map(Into::into).collect())
    }

    async fn repository(&self, project: &Project) -> Result<ForgeRepository> {
        Ok(self.settings(project).await?.into())
    }

    async fn upstream(&self, project: &Project) -> Result<Option<Project>> {
        Ok(self.settings(project).await?.parent.and_then(|parent| self.0.site.named(&parent.full_name)))
    }

    async fn find_pull(&self, from: &Project, into: &Project, branch: &str) -> Result<Option<u64>> {
        let head = self.settings(from).await?.head(branch);
        let url = self.0.url(&format!("repos/{into}/pulls"), &[("head", &head), ("state", "all")]);
        Ok(self.0.page::<Numbered>(url, "").await?.items.first().map(|pull| pull.number))
    }

    async fn open_pull(&self, from: &Project, into: &Project, proposal: &Proposal<'_>) -> Result<u64> {
        let Proposal { branch, base, title, body, draft } = proposal;
        let mut pull = json!({ "head": branch, "base": base, "title": title, "body": body, "draft": draft });
        if from != into {
            let fork = self.settings(from).await?;
            pull["head"] = fork.head(branch).into();
            // The owner's name is not enough if one organisation has both.
            pull["head_repo"] = fork.full_name.into();
        }
        Ok(self.0.write::<Numbered>(Method::POST, &format!("repos/{into}/pulls"), pull).await?.number)
    }

    async fn pull(&self, project: &Project, number: u64) -> Result<PullRequest> {
        let pull: Pull = self.0.get(&format!("repos/{project}/pulls/{number}")).await?;
        let (state, checks, reviews) = match (pull.merged, pull.state.as_str()) {
            (true, _) => (PullState::Merged, Vec::new(), Vec::new()),
            (_, "closed") => (PullState::Closed, Vec::new(), Vec::new()),
            _ => (
                PullState::Open,
                self.checks(project, &pull.head.sha).await?,
                self.reviews(project, number).await?,
            ),
        };
        let mergeability = match pull.mergeable {
            Some(true) => Mergeability::Clean,
            Some(false) => Mergeability::Conflicts,
            None => Mergeability::Unknown,
        };
        Ok(PullRequest {
            kind: ForgeKind::Github.into(),
            project: self.0.site.web_url(project),
            number,
            url: pull.html_url,
            title: pull.title,
            state: state.into(),
            draft: pull.draft,
            head: pull.head.sha,
            base: pull.base.name,
            mergeability: mergeability.into(),
            checks,
            reviews: verdicts(reviews),
            ..Default::default()
        })
    }

    async fn remarks(&self, project: &Project, number: u64) -> Result<Vec<Remark>> {
        // A pending review is its author's unsent draft, and an approval asks for nothing.
        let reviews = self.reviews(project, number).await?.into_iter();
        let reviews =
            reviews.filter(|review| matches!(review.state.as_str(), "COMMENTED" | "CHANGES_REQUESTED"));
        let on_lines =
            self.0.all::<Comment>(&format!("repos/{project}/pulls/{number}/comments"), &[]).await?;
        let mut remarks: Vec<_> = reviews.map(|review| review.into_remark("review")).collect();
        remarks.extend(on_lines.into_iter().map(|comment| comment.into_remark("line")));
        remarks.extend(self.comments(project, number).await?);
        remarks.retain(|remark| !remark.text.trim().is_empty());
        Ok(remarks)
    }

    async fn log_tail(&self, project: &Project, check: &PullCheck) -> Result<String> {
        self.0.log_tail(&format!("repos/{project}/actions/jobs/{}/logs", check.job)).await
    }

    async fn merge(&self, project: &Project, number: u64, head: &str, method: MergeMethod) -> Result<()> {
        let method = match method {
            MergeMethod::Default => match self.settings(project).await? {
                Repository { allow_merge_commit: Some(false), allow_squash_merge: Some(false), .. } => {
                    MergeMethod::Rebase
                }
                Repository { allow_merge_commit: Some(false), .. } => MergeMethod::Squash,
                _ => MergeMethod::Merge,
            },
            chosen => chosen,
        };
        let merge = json!({ "sha": head, "merge_method": method.name() });
        let path = format!("repos/{project}/pulls/{number}/merge");
        self.0.write::<IgnoredAny>(Method::PUT, &path, merge).await.map(drop)
    }
}

#[async_trait]
impl Tracker for GitHub {
    async fn issues(&self, project: &Project, query: &IssueQuery) -> Result<Page<ForgeIssue>> {
        let labels = query.labels.join(",");
        let filter =
            [("state", "open"), ("labels", &labels), ("assignee", &query.assignee), ("direction", "asc")];
        let first = self.0.list_url(&format!("repos/{project}/issues"), &filter);
        let Page { items, next } = self.0.page::<Issue>(first, &query.page).await?;
        let issues = items.into_iter().filter(|issue| issue.pull_request.is_none());
        Ok(Page { items: issues.map(Into::into).collect(), next })
    }

    async fn issue(&self, project: &Project, number: u64) -> Result<Option<ForgeIssue>> {
        match self.0.get::<Issue>(&format!("repos/{project}/issues/{number}")).await {
            // A 404 would only say that the token may not see it.
            Err(error) if error.status() == Some(StatusCode::GONE) => Ok(None),
            issue => Ok(Some(issue?.into())),
        }
    }

    async fn set_open(&self, project: &Project, number: u64, open: bool) -> Result<()> {
        let (state, reason) = if open { ("open", "reopened") } else { ("closed", "completed") };
        let edit = json!({ "state": state, "state_reason": reason });
        self.0
            .write::<IgnoredAny>(Method::PATCH, &format!("repos/{project}/issues/{number}"), edit)
            .await
            .map(drop)
    }

    async fn comments(&self, project: &Project, number: u64) -> Result<Vec<Remark>> {
        let comments =
            self.0.all::<Comment>(&format!("repos/{project}/issues/{number}/comments"), &[]).await?;
        Ok(comments.into_iter().map(|comment| comment.into_remark("comment")).collect())
    }

    async fn comment(&self, project: &Project, number: u64, text: &str) -> Result<()> {
        let path = format!("repos/{project}/issues/{number}/comments");
        self.0.write::<IgnoredAny>(Method::POST, &path, json!({ "body": text })).await.map(drop)
    }
}
