//! What is on the forge, whichever API shows it.

use belay_proto::{ForgeKind, PullState};

use crate::git::Repository;

/// The project has a copy of each of the fork's branches, named with this in front.
pub const FORK: &str = "fork/";

pub struct World {
    pub kind: ForgeKind,
    pub url: String,
    /// Another origin, which holds the logs.
    pub storage: String,
    pub repository: Repository,
    /// Each is numbered by its place, from 1.
    pub issues: Vec<Issue>,
    pub pulls: Vec<Pull>,
    pub jobs: Vec<Job>,
    pub faults: Vec<Fault>,
    /// Every request that was not git's.
    pub requests: Vec<Seen>,
}

#[derive(Clone, Debug, Default)]
pub struct Issue {
    pub title: String,
    pub body: String,
    pub labels: Vec<String>,
    pub closed: bool,
    pub deleted: bool,
    pub comments: Vec<Comment>,
}

#[derive(Clone, Debug, Default)]
pub struct Pull {
    pub title: String,
    pub body: String,
    pub branch: String,
    pub base: String,
    pub state: PullState,
    /// Whether the forge has yet to look for conflicts.
    pub unchecked: bool,
    pub approved: bool,
    pub comments: Vec<Comment>,
}

#[derive(Clone, Debug, Default)]
pub struct Comment {
    pub text: String,
    /// A line of README.md.
    pub line: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub commit: String,
    /// None while it runs.
    pub passed: Option<bool>,
    pub log: String,
}

/// The answer to each request whose method and path contain `at`.
#[derive(Clone, Debug, Default)]
pub struct Fault {
    pub at: &'static str,
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    /// Whether the request still takes effect, as when only its answer is lost.
    pub applies: bool,
}

#[derive(Clone, Debug)]
pub struct Seen {
    /// Such as `GET /api/v4/user`.
    pub line: String,
    pub status: u16,
    pub had_token: bool,
}

impl Issue {
    /// Returns the comment's id.
    pub fn comment(&mut self, text: &str) -> usize {
        self.comments.push(Comment { text: text.into(), line: None });
        self.comments.len()
    }
}

impl World {
    pub(crate) fn new(kind: ForgeKind, url: String, storage: String) -> Self {
        let (issues, pulls, jobs, faults, requests) = Default::default();
        Self { kind, url, storage, repository: Repository::new(), issues, pulls, jobs, faults, requests }
    }

    pub fn project(&self) -> String {
        format!("{}/acme/app", self.url)
    }

    pub fn fork(&self) -> String {
        format!("{}/me/app", self.url)
    }

    pub fn add_issue(&mut self, title: &str, body: &str, labels: &[&str]) {
        let labels = labels.iter().map(|&label| label.into()).collect();
        self.issues.push(Issue { title: title.into(), body: body.into(), labels, ..Default::default() });
    }

    /// Runs CI, or runs it again, on the newest pull request's commit.
    pub fn run_ci(&mut self, passed: Option<bool>, log: &str) {
        let commit = self.head(self.pulls.last().expect("there is a pull request"));
        self.jobs.push(Job { commit, passed, log: log.into() });
    }

    /// Merges the pull request with this number.
    pub fn merge(&mut self, number: usize) {
        let pull = &mut self.pulls[number - 1];
        self.repository.merge(&pull.branch, &pull.base);
        pull.state = PullState::Merged;
    }

    pub fn head(&self, pull: &Pull) -> String {
        self.repository.head(&pull.branch).expect("the branch was pushed")
    }

    pub(crate) fn is_clean(&self, pull: &Pull) -> Option<bool> {
        (!pull.unchecked).then(|| self.repository.merges_cleanly(&pull.branch, &pull.base))
    }

    pub(crate) fn latest_job(&self, commit: &str) -> Option<(usize, &Job)> {
        numbered(&self.jobs).rfind(|(_, job)| job.commit == commit)
    }

    pub(crate) fn open_issues(&self, labels: &str) -> impl Iterator<Item = (usize, &Issue)> {
        numbered(&self.issues).filter(move |(_, issue)| {
            let has = |label: &str| issue.labels.iter().any(|own| own == label);
            !issue.closed && !issue.deleted && labels.split_terminator(',').all(has)
        })
    }

    /// Returns its number, unless its branch is missing or already has one.
    pub(crate) fn open_pull(&mut self, pull: Pull) -> Option<usize> {
        let is_twin = |other: &Pull| other.branch == pull.branch && other.state == PullState::Open;
        self.repository.head(&pull.branch).filter(|_| !self.pulls.iter().any(is_twin))?;
        self.pulls.push(pull);
        Some(self.pulls.len())
    }

    /// The status that both services give.
    pub(crate) fn try_merge(&mut self, number: usize, commit: &str) -> u16 {
        let pull = &self.pulls[number - 1];
        if self.head(pull) != commit {
            return 409;
        }
        if pull.state != PullState::Open || self.is_clean(pull) != Some(true) {
            return 405;
        }
        self.merge(number);
        200
    }
}

pub(crate) fn numbered<T>(items: &[T]) -> impl DoubleEndedIterator<Item = (usize, &T)> {
    items.iter().enumerate().map(|(at, item)| (at + 1, item))
}
