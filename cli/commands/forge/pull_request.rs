//! `belay pr`.

use anyhow::{Result, bail, ensure};
use belay_proto::{MergeMethod, MergePullRequest, OpenPullRequest, PullRequest, PullState, Ref, Shown, Task};
use clap::Subcommand;
use serde_json::{Value, json};
use tonic::Code;

use crate::{
    client::Client,
    commands::{git, task::headline},
    output::{Format, note, one_line},
};

#[derive(Subcommand)]
pub enum Command {
    /// Push the task's branch, and open a request for it unless it has one
    Open {
        #[command(flatten)]
        target: git::Target,
        /// In the place of the task's title
        #[arg(long)]
        title: Option<String>,
        #[arg(long)]
        body: Option<String>,
        /// The branch to merge into, if not the one that the task was cut from
        #[arg(long)]
        base: Option<String>,
        /// Ask the project that the task's is a fork of
        #[arg(long)]
        upstream: bool,
        #[arg(long)]
        draft: bool,
        /// Go ahead without the changes that are not committed
        #[arg(long)]
        committed_only: bool,
    },
    /// Ask the forge for the state, checks and reviews
    Show { id: String },
    /// Merge it at the commit that Belay last saw, and complete the task
    Merge {
        id: String,
        /// The worktree's folder name, if the task has several requests
        #[arg(long)]
        repo: Option<String>,
        /// merge, squash or rebase; by default, the first that the project allows
        #[arg(long)]
        method: Option<MergeMethod>,
        /// Refuse unless the request is at this commit
        #[arg(long)]
        commit: Option<String>,
    },
}

impl Command {
    pub async fn run(self, client: &Client, format: Format) -> Result<()> {
        let mut pulls = client.pull_requests();
        let task = match self {
            Self::Open { target, title, body, base, upstream, draft, committed_only } => {
                let (Task { id: task_id, .. }, status) = target.find(client).await?;
                let Shown { repo, head, .. } = git::shown(&status);
                let [title, body, base] = [title, body, base].map(Option::unwrap_or_default);
                pulls
                    .open(OpenPullRequest {
                        task_id,
                        repo,
                        title,
                        body,
                        base,
                        draft,
                        committed_only,
                        head,
                        upstream,
                    })
                    .await?
                    .into_inner()
            }
            Self::Show { id } => match pulls.refresh(Ref { id: id.clone() }).await {
                Err(status) if matches!(status.code(), Code::PermissionDenied | Code::Unavailable) => {
                    note(format_args!("This is as last seen, since {}", status.message()));
                    client.task(&id).await?
                }
                refreshed => refreshed?.into_inner(),
            },
            Self::Merge { id, repo, method, commit } => {
                let task = client.task(&id).await?;
                let PullRequest { project, number, head, .. } = to_merge(&task, repo)?.clone();
                let is_shown = commit.is_none_or(|commit| !commit.is_empty() && head.starts_with(&commit));
                ensure!(is_shown, "the request is at {head:.7} now; look at it again");
                let method = method.unwrap_or_default().into();
                pulls
                    .merge(MergePullRequest { task_id: task.id, project, number, head, method })
                    .await?
                    .into_inner()
            }
        };
        let none =
            task.pull_requests.is_empty().then(|| "No pull request. Open one with `belay pr open`.\n".into());
        let text: String = task.pull_requests.iter().map(details).chain(none).collect();
        format.show(to_json(&task), text + &headline(&task))
    }
}

fn to_merge(task: &Task, repo: Option<String>) -> Result<&PullRequest> {
    let is_meant =
        |pull: &&PullRequest| pull.state() == PullState::Open && repo.iter().all(|repo| *repo == pull.repo);
    match task.pull_requests.iter().filter(is_meant).collect::<Vec<_>>()[..] {
        [pull] => Ok(pull),
        [] => bail!(
            "the task has no such open request; `belay pr show` looks for one, and `belay pr open` makes one"
        ),
        _ => bail!("the task has several open requests; name a repository with --repo"),
    }
}

pub fn to_json(task: &Task) -> Value {
    let one = |pull: &PullRequest| {
        let checks = pull
            .checks
            .iter()
            .map(|check| json!({ "name": check.name, "state": check.state().name(), "url": check.url }));
        let reviews =
            pull.reviews.iter().map(|review| json!({ "author": review.author, "approved": review.approved }));
        json!({
            "repo": pull.repo,
            "number": pull.number,
            "url": pull.url,
            "title": pull.title,
            "state": pull.state().name(),
            "draft": pull.draft,
            "head": pull.head,
            "base": pull.base,
            "mergeability": pull.mergeability().name(),
            "ci": pull.ci().map(|state| state.name()),
            "checks": checks.collect::<Value>(),
            "reviews": reviews.collect::<Value>(),
            "problem": pull.problem,
            "checked_at": pull.checked_at,
        })
    };
    task.pull_requests.iter().map(one).collect()
}

fn details(pull: &PullRequest) -> String {
    let mut lines = vec![
        format!("{} is {} at {:.7}: {}", pull.label(), pull.state(), pull.head, pull.title),
        pull.url.clone(),
    ];
    if !pull.problem.is_empty() {
        lines.push(format!("unknown: {}", pull.problem));
    } else if pull.state() == PullState::Open {
        lines.push(format!("{}: merging into {}", pull.mergeability(), pull.base));
    }
    lines.extend(pull.checks.iter().map(|check| format!("{}: {}", check.state(), check.name)));
    lines.extend(pull.reviews.iter().map(|review| format!("{}: {}", review.verdict(), review.author)));
    lines.iter().map(|line| one_line(line)).collect::<Vec<_>>().join("\n  ") + "\n"
}
