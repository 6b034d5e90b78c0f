//! GitHub and GitLab, hosted or self-hosted, behind one trait.
//!
//! A token goes only to the API of the site that it was given for.

mod api;
mod error;
mod github;
mod gitlab;
mod limit;
mod log;
mod site;

use async_trait::async_trait;
use belay_proto::{
    ForgeIssue, ForgeKind, ForgeRepository, IssueComment, IssueQuery, MergeMethod, PullCheck, PullRequest,
};
use secrecy::SecretString;

use crate::api::Api;
pub use crate::{
    error::{Error, Result},
    site::{Project, Site},
};

/// How many repositories are offered to pick from.
const REPOSITORY_PAGES: usize = 3;
const MARK: &str = "<!-- belay:";

/// `http` must follow no redirects: which of them may carry the token is decided here.
pub fn connect(site: Site, token: SecretString, http: reqwest::Client) -> Box<dyn Forge> {
    let kind = site.kind();
    let api = Api::new(site, token, http);
    match kind {
        ForgeKind::Github => Box::new(github::GitHub(api)),
        ForgeKind::Gitlab => Box::new(gitlab::GitLab(api)),
    }
}

/// On GitLab, a pull request is a merge request.
#[async_trait]
pub trait Forge: Tracker {
    /// The name of the token's user.
    async fn user(&self) -> Result<String>;

    /// The user's most recently active ones.
    async fn repositories(&self) -> Result<Vec<ForgeRepository>>;

    async fn repository(&self, project: &Project) -> Result<ForgeRepository>;

    /// The project that this one is a fork of.
    async fn upstream(&self, project: &Project) -> Result<Option<Project>>;

    /// The number in `into` of the newest pull request from this branch of `from`, in any state.
    async fn find_pull(&self, from: &Project, into: &Project, branch: &str) -> Result<Option<u64>>;

    async fn open_pull(&self, from: &Project, into: &Project, proposal: &Proposal<'_>) -> Result<u64>;

    /// With the checks and reviews of one that is open.
    async fn pull(&self, project: &Project, number: u64) -> Result<PullRequest>;

    /// What people wrote on it: in the conversation, in reviews and on lines.
    async fn remarks(&self, project: &Project, number: u64) -> Result<Vec<Remark>>;

    /// The end of the log of a check's CI job, as plain text.
    async fn log_tail(&self, project: &Project, check: &PullCheck) -> Result<String>;

    /// Fails unless the pull request's branch is at `head`.
    async fn merge(&self, project: &Project, number: u64, head: &str, method: MergeMethod) -> Result<()>;
}

/// A source of tasks.
#[async_trait]
pub trait Tracker: Send + Sync {
    /// One page of the open issues, oldest first, and the address of the next.
    async fn issues(&self, project: &Project, query: &IssueQuery) -> Result<Page<ForgeIssue>>;

    /// None if it was deleted.
    async fn issue(&self, project: &Project, number: u64) -> Result<Option<ForgeIssue>>;

    async fn set_open(&self, project: &Project, number: u64, open: bool) -> Result<()>;

    async fn comments(&self, project: &Project, number: u64) -> Result<Vec<Remark>>;

    async fn comment(&self, project: &Project, number: u64, text: &str) -> Result<()>;

    /// Neither service takes an idempotency key, so a hidden mark tells whether an earlier try got through.
    async fn comment_once(&self, project: &Project, number: u64, comment: &IssueComment) -> Result<()> {
        let mark = format!("{MARK}{} -->", comment.id);
        if self.comments(project, number).await?.iter().any(|posted| posted.text.contains(&mark)) {
            return Ok(());
        }
        self.comment(project, number, &format!("{}\n\n{mark}", comment.text)).await
    }
}

pub struct Proposal<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    pub draft: bool,
}

#[derive(Debug, PartialEq)]
pub struct Remark {
    /// Unique within its pull request or issue.
    pub id: String,
    pub author: String,
    /// The file and line that it is about.
    pub place: Option<(String, Option<u64>)>,
    pub text: String,
}

impl Remark {
    /// Without the mark that ends a comment of Belay's.
    pub fn visible_text(&self) -> &str {
        self.text.rsplit_once(MARK).map_or(self.text.as_str(), |(text, _)| text.trim_end())
    }
}

/// A comment's edit changes only the issue's time.
fn discussion(comments: u64, updated_at: &str) -> String {
    if comments == 0 { String::new() } else { format!("{comments} {updated_at}") }
}

pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}
