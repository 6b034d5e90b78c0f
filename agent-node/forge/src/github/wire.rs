//! The parts of GitHub's answers that Belay reads.

use belay_proto::{ForgeIssue, ForgeRepository, IssueState, PullCheck, PullCheckState};
use serde::{Deserialize, de::IgnoredAny};

use crate::Remark;

#[derive(Deserialize)]
pub struct User {
    pub login: String,
}

/// A deleted account is null.
pub fn login(user: Option<User>) -> String {
    user.map_or("ghost".into(), |user| user.login)
}

#[derive(Deserialize)]
pub struct Repository {
    pub full_name: String,
    html_url: String,
    clone_url: String,
    ssh_url: String,
    default_branch: String,
    pub allow_merge_commit: Option<bool>,
    pub allow_squash_merge: Option<bool>,
    pub parent: Option<Parent>,
}

#[derive(Deserialize)]
pub struct Parent {
    pub full_name: String,
}

impl Repository {
    /// A branch as a pull request names it. That takes the owner's present name, and the project may have moved.
    pub fn head(&self, branch: &str) -> String {
        format!("{}:{branch}", self.full_name.split('/').next().unwrap_or_default())
    }
}

impl From<Repository> for ForgeRepository {
    fn from(repo: Repository) -> Self {
        let Repository {
            full_name: name,
            html_url: web_url,
            clone_url: https_url,
            ssh_url,
            default_branch,
            ..
        } = repo;
        Self { name, web_url, https_url, ssh_url, default_branch }
    }
}

#[derive(Deserialize)]
pub struct Numbered {
    pub number: u64,
}

#[derive(Deserialize)]
pub struct Pull {
    pub html_url: String,
    pub title: String,
    pub state: String,
    pub merged: bool,
    #[serde(default)]
    pub draft: bool,
    /// Null while GitHub works it out.
    pub mergeable: Option<bool>,
    pub head: Branch,
    pub base: Branch,
}

#[derive(Deserialize)]
pub struct Branch {
    #[serde(rename = "ref")]
    pub name: String,
    pub sha: String,
}

#[derive(Deserialize)]
pub struct CheckRuns {
    pub check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
pub struct CheckRun {
    id: u64,
    name: String,
    status: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    output: Output,
    app: Option<App>,
}

#[derive(Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
}

#[derive(Deserialize)]
struct App {
    slug: Option<String>,
}

impl From<CheckRun> for PullCheck {
    fn from(run: CheckRun) -> Self {
        let state = match (run.status.as_str(), run.conclusion.as_deref()) {
            ("completed", Some("success" | "neutral")) => PullCheckState::Passed,
            ("completed", Some("skipped")) => PullCheckState::Skipped,
            (
                "completed",
                Some("failure" | "timed_out" | "cancelled" | "action_required" | "startup_failure"),
            ) => PullCheckState::Failed,
            ("queued" | "in_progress" | "waiting" | "requested" | "pending", _) => PullCheckState::Pending,
            _ => PullCheckState::Unknown,
        };
        // The check run of an Actions job has the job's id. Other apps keep their logs themselves.
        let is_job = run.app.and_then(|app| app.slug).is_some_and(|slug| slug == "github-actions");
        Self {
            id: format!("run-{}", run.id),
            name: run.name,
            state: state.into(),
            url: run.html_url.unwrap_or_default(),
            job: if is_job { run.id } else { 0 },
            detail: Vec::from_iter(run.output.title.into_iter().chain(run.output.summary)).join("\n"),
        }
    }
}

/// Its own `state` is `pending` also when there are no statuses, so only the list is read.
#[derive(Deserialize)]
pub struct CombinedStatus {
    pub statuses: Vec<Status>,
}

#[derive(Deserialize)]
pub struct Status {
    id: u64,
    context: String,
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

impl From<Status> for PullCheck {
    fn from(status: Status) -> Self {
        let state = match status.state.as_str() {
            "success" => PullCheckState::Passed,
            "failure" | "error" => PullCheckState::Failed,
            "pending" => PullCheckState::Pending,
            _ => PullCheckState::Unknown,
        };
        Self {
            id: format!("status-{}", status.id),
            name: status.context,
            state: state.into(),
            url: status.target_url.unwrap_or_default(),
            job: 0,
            detail: status.description.unwrap_or_default(),
        }
    }
}

/// A review, or a comment on a line or in a conversation.
#[derive(Deserialize)]
pub struct Comment {
    id: u64,
    pub user: Option<User>,
    pub body: Option<String>,
    /// Of a review.
    #[serde(default)]
    pub state: String,
    path: Option<String>,
    line: Option<u64>,
    original_line: Option<u64>,
}

impl Comment {
    /// Each kind is numbered by itself.
    pub fn into_remark(self, kind: &str) -> Remark {
        Remark {
            id: format!("{kind}-{}", self.id),
            author: login(self.user),
            place: self.path.map(|path| (path, self.line.or(self.original_line))),
            text: self.body.unwrap_or_default(),
        }
    }
}

#[derive(Deserialize)]
pub struct Issue {
    number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
    state: String,
    state_reason: Option<String>,
    labels: Vec<Label>,
    milestone: Option<Milestone>,
    comments: u64,
    updated_at: String,
    /// The list of issues has the pull requests too.
    pub pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Label {
    Whole { name: String },
    Name(String),
}

#[derive(Deserialize)]
struct Milestone {
    due_on: Option<String>,
}

impl From<Issue> for ForgeIssue {
    fn from(issue: Issue) -> Self {
        let state = match (issue.state.as_str(), issue.state_reason.as_deref()) {
            ("closed", Some("not_planned" | "duplicate")) => IssueState::Dropped,
            ("closed", _) => IssueState::Closed,
            _ => IssueState::Open,
        };
        let due = issue.milestone.and_then(|milestone| milestone.due_on);
        Self {
            number: issue.number,
            url: issue.html_url,
            title: issue.title,
            body: issue.body.unwrap_or_default(),
            state: state.into(),
            labels: issue
                .labels
                .into_iter()
                .map(|(Label::Whole { name } | Label::Name(name))| name)
                .collect(),
            due: due.unwrap_or_default().chars().take_while(|&c| c != 'T').collect(),
            confidential: false,
            discussion: crate::discussion(issue.comments, &issue.updated_at),
            remarks: Vec::new(),
        }
    }
}
