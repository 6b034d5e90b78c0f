//! `belay git`: what a person does to a task's worktree with no model.

use std::{fmt::Write, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use belay_proto::{
    Empty, ErrandPurpose, ErrandState, GitAction, Ref, RepoStatus, Shown, Task, WorkStatus, Worksite,
    git_action::Kind,
};
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use crate::{
    client::{Client, ask},
    output::{Format, one_line, short, spelled_out, table},
};

#[derive(Subcommand)]
pub enum Command {
    /// Show each worktree's branch, uncommitted files and conflicts
    Status { id: String },
    /// List the commits since the base
    Log(Target),
    /// Commit every change, running the repository's hooks in the sandbox
    Commit {
        #[command(flatten)]
        target: Target,
        #[arg(short, long, allow_hyphen_values = true, required_unless_present = "draft")]
        message: Option<String>,
        /// Have the agent write the message
        #[arg(long, conflicts_with = "message")]
        draft: bool,
    },
    /// Push the task's commits to its branch on the remote
    Push(Target),
    /// Merge the base branch's newer commits into the task's branch
    Update(Target),
    /// Have an agent resolve an update's conflicts, and wait for it
    Resolve(Target),
    /// Give up an update that has conflicts
    Abort(Target),
    /// Merge the task's commits into its base branch
    Merge {
        #[command(flatten)]
        target: Target,
        /// On the remote, though the task was given a path
        #[arg(long)]
        remote: bool,
    },
    /// List the turns that changed files
    Checkpoints { id: String },
    /// Give the worktrees the files of a checkpoint; commits stay
    Rewind { id: String, checkpoint: u32 },
}

#[derive(Args)]
pub struct Target {
    /// The task's id, or a unique prefix of it
    id: String,
    /// The worktree's folder name, if the task has several
    #[arg(long, value_name = "NAME")]
    repo: Option<String>,
    /// Refuse unless this is still the worktree's commit
    #[arg(long, value_name = "COMMIT")]
    at: Option<String>,
}

impl Command {
    pub async fn run(self, client: &Client, format: Format) -> Result<()> {
        let (target, kind) = match self {
            Self::Status { id } => return show_status(&status(client, &id).await?.1, format),
            Self::Checkpoints { id } => return show_checkpoints(&status(client, &id).await?.1, format),
            Self::Log(target) => return show_log(&target.find(client).await?.1, format),
            Self::Rewind { id, checkpoint } => {
                return report(
                    act(client, &client.task(&id).await?, None, Kind::Rewind(checkpoint)).await?,
                    format,
                );
            }
            Self::Resolve(target) => {
                let (task, repo) = target.find(client).await?;
                ensure!(repo.merging, "no update with conflicts is under way; `belay git update` starts one");
                client.review().resolve_conflicts(worksite(&task, &repo)).await?;
                errand_ended(client, &task, ErrandPurpose::Merge).await?;
                return show_status(&status(client, &task.id).await?.1, format);
            }
            Self::Commit { target, message: None, .. } => {
                let (task, repo) = target.find(client).await?;
                ensure!(repo.merging || !repo.uncommitted.is_empty(), "there is nothing to commit");
                client.review().draft_commit_message(worksite(&task, &repo)).await?;
                let message = errand_ended(client, &task, ErrandPurpose::CommitMessage).await?;
                return report(act(client, &task, repo.shown, Kind::Commit(message)).await?, format);
            }
            Self::Commit { target, message: Some(message), .. } => (target, Kind::Commit(message)),
            Self::Push(target) => (target, Kind::Push(Empty {})),
            Self::Update(target) => (target, Kind::Update(Empty {})),
            Self::Abort(target) => (target, Kind::AbortUpdate(Empty {})),
            Self::Merge { target, remote: false } => (target, Kind::Merge(Empty {})),
            Self::Merge { target, remote: true } => (target, Kind::MergeOnRemote(Empty {})),
        };
        let ((task, repo), updates) = (target.find(client).await?, matches!(kind, Kind::Update(_)));
        let done = act(client, &task, repo.shown, kind).await?;
        if updates && (Target { at: None, ..target }).find(client).await?.1.merging {
            let id = short(&task.id);
            bail!(
                "{done}\nRun `belay git resolve {id}` to have an agent resolve them, or `belay git abort {id}`"
            );
        }
        report(done, format)
    }
}

impl Target {
    pub async fn find(&self, client: &Client) -> Result<(Task, RepoStatus)> {
        let (task, WorkStatus { mut repos, .. }) = status(client, &self.id).await?;
        ensure!(!repos.is_empty(), "the task has no repository");
        let names = repos.iter().map(|repo| shown(repo).repo).collect::<Vec<_>>().join(", ");
        repos.retain(|repo| self.repo.as_ref().is_none_or(|name| *name == shown(repo).repo));
        let repo = repos
            .pop()
            .filter(|_| repos.is_empty())
            .with_context(|| format!("--repo takes one of: {names}"))?;
        let head = shown(&repo).head;
        let is_there =
            self.at.as_ref().is_none_or(|at| at.len() >= 4 && head.starts_with(&at.to_lowercase()));
        ensure!(is_there, "the worktree is at {head:.8}, not at that commit; look at it again");
        Ok((task, repo))
    }
}

pub fn shown(repo: &RepoStatus) -> Shown {
    repo.shown.clone().unwrap_or_default()
}

fn worksite(task: &Task, repo: &RepoStatus) -> Worksite {
    Worksite { task_id: task.id.clone(), repo: shown(repo).repo }
}

async fn status(client: &Client, id: &str) -> Result<(Task, WorkStatus)> {
    let task = client.task(id).await?;
    ensure!(!task.session_ids.is_empty(), "the task has no workspace yet; run `belay task start {id}`");
    let status = ask!(client, &task.node_id, WorkStatus(Ref { id: task.id.clone() }) -> WorkStatus);
    Ok((task, status))
}

pub async fn act(client: &Client, task: &Task, shown: Option<Shown>, kind: Kind) -> Result<String> {
    let action = GitAction { task_id: task.id.clone(), shown, kind: Some(kind), ..Default::default() };
    Ok(ask!(client, &task.node_id, Git(action) -> Text))
}

/// Returns the errand's context.
async fn errand_ended(client: &Client, task: &Task, purpose: ErrandPurpose) -> Result<String> {
    let mut has_explained = false;
    loop {
        let task = client.task(&task.id).await?;
        let errand = task.newest_errand(purpose).context("the agent's session is gone; try again")?;
        if !errand.reason.is_empty() && !std::mem::replace(&mut has_explained, true) {
            eprintln!("The {purpose} session is {}.", errand.reason);
        }
        match errand.state() {
            ErrandState::Running => tokio::time::sleep(Duration::from_millis(200)).await,
            ErrandState::Finished => return Ok(errand.context.clone()),
            ErrandState::Failed => bail!("the agent failed: {}", errand.error),
            ErrandState::Cancelled => bail!("the task was stopped"),
        }
    }
}

fn report(done: String, format: Format) -> Result<()> {
    format.show(json!({ "done": done }), spelled_out(&done))
}

fn show_status(status: &WorkStatus, format: Format) -> Result<()> {
    let mut text = String::new();
    for repo in &status.repos {
        let pushed = if repo.pushed { ", pushed" } else { "" };
        let Shown { repo: name, head, .. } = shown(repo);
        writeln!(
            text,
            "{name}: {} at {head:.8}{pushed}; commits since the base: {}",
            repo.branch,
            repo.commits.len()
        )?;
        if repo.merging {
            writeln!(text, "  A merge is under way.")?;
        }
        for path in &repo.uncommitted {
            let state = if repo.conflicts.contains(path) { "conflict   " } else { "uncommitted" };
            writeln!(text, "  {state}  {}", one_line(path))?;
        }
    }
    text += match status {
        WorkStatus { cleaned: true, .. } => {
            "The workspace has been cleaned up; `belay task restore` brings it back."
        }
        WorkStatus { repos, .. } if repos.is_empty() => "The task has no repository.",
        _ => "",
    };
    let repos = status.repos.iter().map(|repo| {
        json!({
            "repo": shown(repo).repo,
            "head": shown(repo).head,
            "branch": repo.branch,
            "base_branch": repo.base_branch,
            "uncommitted": repo.uncommitted,
            "commits": repo.commits.len(),
            "pushed": repo.pushed,
            "merging": repo.merging,
            "conflicts": repo.conflicts,
        })
    });
    format.show(json!({ "repos": repos.collect::<Value>(), "cleaned": status.cleaned }), text.trim_end())
}

fn show_log(repo: &RepoStatus, format: Format) -> Result<()> {
    let commits = || repo.commits.iter();
    let rows = commits()
        .map(|commit| [short(&commit.id).into(), one_line(&commit.author), one_line(&commit.subject)]);
    let json = commits().map(|it| json!({ "id": it.id, "subject": it.subject, "author": it.author, "at": it.at, "signed": it.signed }));
    format.show(
        json.collect::<Value>(),
        table(["COMMIT", "AUTHOR", "SUBJECT"], rows, "No commits since the base."),
    )
}

fn show_checkpoints(status: &WorkStatus, format: Format) -> Result<()> {
    let all = || status.checkpoints.iter();
    let rows = all().map(|checkpoint| [checkpoint.number.to_string(), one_line(&checkpoint.label)]);
    let json = all().map(|it| json!({ "number": it.number, "at": it.at, "label": it.label }));
    format.show(json.collect::<Value>(), table(["NUMBER", "AFTER"], rows, ""))
}
