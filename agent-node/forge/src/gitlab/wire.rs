//! The parts of GitLab's answers that Belay reads. A null flag means false.

use belay_proto::{ForgeIssue, ForgeRepository, IssueState, Mergeability, PullCheck, PullCheckState};
use serde::Deserialize;

use crate::Remark;

#[derive(Deserialize)]
pub struct User {
    pub username: String,
}

#[derive(Deserialize)]
pub struct Repository {
    pub id: u64,
    path_with_namespace: String,
    web_url: String,
    http_url_to_repo: String,
    ssh_url_to_repo: String,
    default_branch: Option<String>,
    pub forked_from_project: Option<Parent>,
}

#[derive(Deserialize)]
pub struct Parent {
    pub path_with_namespace: String,
}

impl From<Repository> for ForgeRepository {
    fn from(repo: Repository) -> Self {
        Self {
            name: repo.path_with_namespace,
            web_url: repo.web_url,
            https_url: repo.http_url_to_repo,
            ssh_url: repo.ssh_url_to_repo,
            default_branch: repo.default_branch.unwrap_or_default(),
        }
    }
}

#[derive(Deserialize)]
pub struct MergeRequest {
    pub iid: u64,
    pub project_id: u64,
    pub source_project_id: Option<u64>,
    pub web_url: String,
    pub title: String,
    pub state: String,
    pub draft: Option<bool>,
    pub sha: Option<String>,
    pub target_branch: String,
    has_conflicts: Option<bool>,
    detailed_merge_status: Option<String>,
    pub head_pipeline: Option<Pipeline>,
}

impl MergeRequest {
    /// `has_conflicts` is also false until GitLab has looked.
    pub fn mergeability(&self) -> Mergeability {
        match (self.has_conflicts, self.detailed_merge_status.as_deref()) {
            (Some(true), _) | (_, Some("conflict")) => Mergeability::Conflicts,
            (_, None | Some("checking" | "unchecked" | "preparing")) => Mergeability::Unknown,
            _ => Mergeability::Clean,
        }
    }
}

#[derive(Deserialize)]
pub struct Pipeline {
    pub id: u64,
    pub project_id: Option<u64>,
    pub sha: String,
    #[serde(rename = "ref")]
    pub branch: String,
    pub status: String,
    pub web_url: String,
}

#[derive(Deserialize)]
pub struct Job {
    id: u64,
    name: String,
    status: String,
    web_url: String,
    allow_failure: Option<bool>,
    failure_reason: Option<String>,
}

pub fn check_state(status: &str) -> PullCheckState {
    match status {
        "success" => PullCheckState::Passed,
        "skipped" => PullCheckState::Skipped,
        "failed" | "canceled" => PullCheckState::Failed,
        "created"
        | "waiting_for_resource"
        | "waiting_for_callback"
        | "preparing"
        | "pending"
        | "running"
        | "canceling"
        | "scheduled"
        | "manual" => PullCheckState::Pending,
        _ => PullCheckState::Unknown,
    }
}

impl From<Job> for PullCheck {
    fn from(job: Job) -> Self {
        let state = match job.status.as_str() {
            // Neither holds up its pipeline.
            "failed" | "canceled" | "manual" if job.allow_failure == Some(true) => PullCheckState::Skipped,
            status => check_state(status),
        };
        Self {
            id: format!("job-{}", job.id),
            name: job.name,
            state: state.into(),
            url: job.web_url,
            job: job.id,
            detail: job.failure_reason.unwrap_or_default(),
        }
    }
}

#[derive(Deserialize)]
pub struct Approvals {
    pub approved_by: Vec<Reviewer>,
}

#[derive(Deserialize)]
pub struct Reviewer {
    pub user: User,
    #[serde(default)]
    pub state: String,
}

#[derive(Deserialize)]
pub struct Note {
    id: u64,
    author: User,
    body: String,
    system: Option<bool>,
    resolved: Option<bool>,
    internal: Option<bool>,
    position: Option<Position>,
}

#[derive(Deserialize)]
struct Position {
    new_path: Option<String>,
    new_line: Option<u64>,
    old_line: Option<u64>,
}

impl Note {
    /// An internal note is not for everyone who can read the task's transcript.
    pub fn is_open_remark(&self) -> bool {
        ![self.system, self.resolved, self.internal].contains(&Some(true))
    }
}

impl From<Note> for Remark {
    fn from(note: Note) -> Self {
        let place = note.position.and_then(|at| Some((at.new_path?, at.new_line.or(at.old_line))));
        Self { id: format!("note-{}", note.id), author: note.author.username, place, text: note.body }
    }
}

#[derive(Deserialize)]
pub struct Issue {
    iid: u64,
    web_url: String,
    title: String,
    description: Option<String>,
    state: String,
    labels: Vec<String>,
    due_date: Option<String>,
    milestone: Option<Milestone>,
    confidential: Option<bool>,
    user_notes_count: u64,
    updated_at: String,
}

#[derive(Deserialize)]
struct Milestone {
    due_date: Option<String>,
}

impl From<Issue> for ForgeIssue {
    fn from(issue: Issue) -> Self {
        Self {
            number: issue.iid,
            url: issue.web_url,
            title: issue.title,
            body: issue.description.unwrap_or_default(),
            state: if issue.state == "closed" { IssueState::Closed } else { IssueState::Open }.into(),
            labels: issue.labels,
            due: issue
                .due_date
                .or(issue.milestone.and_then(|milestone| milestone.due_date))
                .unwrap_or_default(),
            confidential: issue.confidential == Some(true),
            discussion: crate::discussion(issue.user_notes_count, &issue.updated_at),
            remarks: Vec::new(),
        }
    }
}
