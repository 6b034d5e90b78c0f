//! `belay task`.

mod contents;
mod find;
mod planning;

use std::{fmt::Write, fs, path, time::Duration};

use anyhow::{Context, Result, ensure};
use belay_proto::{
    Attachment, CreateTask, ExposePort, FileContent, Placement, Ref, SendMessage, SkillNames, Task,
    TaskRevision, UpdateTask,
    update_task::{Repos, Strings},
};
use clap::{Args, Subcommand};
use serde_json::{Value, json};

pub use self::contents::read_all as read_files;
use super::{automation::AutomationFlags, diff, run_plan, workspace};
use crate::{
    client::{Client, ask},
    output::{Format, one_line, short},
    settings::Settings,
};

#[derive(Subcommand)]
pub enum Command {
    /// Add a task
    Add {
        #[arg(allow_hyphen_values = true)]
        title: String,
        #[command(flatten)]
        fields: Fields,
        /// Wait until this task is completed; may be repeated
        #[arg(long, value_name = "ID")]
        after: Vec<String>,
        /// A file for the agent to look at; may be repeated
        #[arg(long = "attach", value_name = "FILE")]
        attachments: Vec<path::PathBuf>,
        /// Give it to its agent now
        #[arg(long)]
        start: bool,
    },
    #[command(flatten)]
    Find(find::Command),
    /// Show a task, with its worktrees and branches
    Show(Id),
    /// Change a task; what is not given stays
    Edit {
        id: String,
        #[arg(long)]
        title: Option<String>,
        #[command(flatten)]
        fields: Fields,
        /// The tasks that it waits for, in place of those that it has; may be repeated, and '' clears
        #[arg(long, value_name = "ID")]
        after: Vec<String>,
        /// Remove a label; may be repeated
        #[arg(long = "unlabel", value_name = "LABEL")]
        remove_labels: Vec<String>,
        /// The revision that you read; the edit is refused if one of its fields has changed since
        #[arg(long = "revision", value_name = "N")]
        seen: Option<u64>,
    },
    /// Give a task to its agent, also after it failed or was stopped
    Start {
        id: String,
        /// The revision that you read; the start is refused if the task has said something else since
        #[arg(long = "revision", value_name = "N")]
        seen: Option<u64>,
    },
    /// Have the default agent pick a task's agent, skills, labels, priority and repositories
    Triage(Id),
    /// Send the agent a message
    Send {
        id: String,
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// An image or other file for the agent to look at; may be repeated
        #[arg(long = "attach", value_name = "FILE")]
        attachments: Vec<path::PathBuf>,
        /// Wait for the running turn to finish, instead of joining it
        #[arg(long)]
        queue: bool,
    },
    /// End the agent's turn; the task then waits for a message
    Interrupt(Id),
    /// End the agent and cancel the task; its work is kept
    Stop(Id),
    /// Accept a task's work
    Complete {
        #[command(flatten)]
        id: Id,
        #[command(flatten)]
        rate: super::catalog::skill_learning::Rate,
    },
    /// Put a task that has ended back among those that are not started
    Reopen(Id),
    /// Stop and hide a task and its subtasks
    Delete(Id),
    /// Bring back a deleted task, and a workspace that was cleaned up
    Restore(Id),
    #[command(flatten)]
    Contents(contents::Command),
    /// Show all that a task changed
    Diff {
        id: String,
        /// Only what changed for this one of `belay git checkpoints`
        #[arg(long, value_name = "NUMBER", value_parser = clap::value_parser!(u32).range(1..))]
        checkpoint: Option<u32>,
    },
    /// Print a URL that reaches a port inside a running task's sandbox
    Open {
        id: String,
        #[arg(value_parser = clap::value_parser!(u16).range(1..))]
        port: u16,
    },
}

#[derive(Args)]
pub struct Id {
    /// The task's id, or a unique prefix of it
    id: String,
}

impl From<Id> for Ref {
    fn from(Id { id }: Id) -> Self {
        Self { id }
    }
}

#[derive(Args)]
pub struct Fields {
    /// What to do, in full
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    /// A repository to work in; may be repeated
    #[arg(long = "repo", value_name = "PATH|URL")]
    repos: Vec<String>,
    #[command(flatten)]
    base: workspace::Base,
    /// The agent to give it to
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// A skill that its agent gets, in place of the agent's own list; may be repeated, and '' clears
    #[arg(long = "skill", value_name = "NAME")]
    skills: Vec<String>,
    /// The member on whose node it runs; '' for nobody
    #[arg(long, value_name = "WHO")]
    assignee: Option<String>,
    /// The node to run it on; '' for the assignee's, or else the creator's
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// Show it only to its creator, its assignee and its node's owner
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    private: Option<bool>,
    #[command(flatten)]
    automation: AutomationFlags,
    #[command(flatten)]
    run: run_plan::Flags,
    #[command(flatten)]
    planning: planning::Planning,
}

impl Fields {
    fn placement(&self) -> Option<Placement> {
        let placement =
            Placement { assignee: self.assignee.clone(), node: self.node.clone(), private: self.private };
        Some(placement).filter(|placement| *placement != Placement::default())
    }
}

impl Command {
    pub async fn run(self, format: Format) -> Result<()> {
        let settings = Settings::load()?;
        let client = Client::connect(&settings).await?;
        let mut tasks = client.tasks();
        let changed = match self {
            Self::Add { title, fields, after, attachments, start } => {
                let (placement, base) = (fields.placement(), fields.base.chosen());
                let run = fields.run.plan();
                let description = fields.description.unwrap_or_default();
                let (repos, agent) = (locate(&fields.repos)?, fields.agent.unwrap_or(settings.cli.agent));
                tasks
                    .create(CreateTask {
                        title,
                        description,
                        repos,
                        agent,
                        after,
                        start,
                        placement,
                        skills: fields.skills,
                        automation: fields.automation.wanted(),
                        base,
                        run,
                        attachments: contents::read_all(&attachments)?,
                        ..fields.planning.for_create()?
                    })
                    .await
            }
            Self::Edit { id, title, fields, after, remove_labels, seen } => {
                let (placement, base) = (fields.placement(), fields.base.chosen());
                let automation = fields.automation.wanted();
                let run = fields.run.plan();
                let Fields { description, repos, agent, skills, .. } = fields;
                let skills = (!skills.is_empty()).then_some(SkillNames { names: skills });
                let repos = if repos.is_empty() { None } else { Some(Repos { repos: locate(&repos)? }) };
                let mut update = UpdateTask {
                    title,
                    description,
                    agent,
                    repos,
                    placement,
                    skills,
                    base,
                    after: (!after.is_empty())
                        .then(|| Strings { values: after.into_iter().filter(|id| !id.is_empty()).collect() }),
                    remove_labels,
                    run,
                    automation,
                    ..fields.planning.for_update()?
                };
                ensure!(
                    update != UpdateTask::default(),
                    "nothing to change; give --title, --description, --agent, --repo or another option"
                );
                (update.id, update.base_revision) = (id, seen.unwrap_or_default());
                tasks.update(update).await
            }
            Self::Start { id, seen } => {
                tasks.start_as_seen(TaskRevision { id, revision: seen.unwrap_or_default() }).await
            }
            Self::Send { id, mut text, attachments, queue } => {
                for file in attachments {
                    text = format!("{text}\n\n{}", attach(&client, &id, &file).await?);
                }
                let message = SendMessage { id, text };
                if queue { client.queue().add(message).await } else { tasks.send(message).await }
            }
            Self::Triage(id) => tasks.triage(Ref::from(id)).await,
            Self::Interrupt(id) => tasks.interrupt(Ref::from(id)).await,
            Self::Stop(id) => tasks.stop(Ref::from(id)).await,
            Self::Complete { id, rate } => rate.complete(&client, id.into()).await,
            Self::Reopen(id) => tasks.reopen(Ref::from(id)).await,
            Self::Delete(id) => tasks.delete(Ref::from(id)).await,
            Self::Restore(id) => {
                let restored = tasks.restore(Ref::from(id)).await?;
                workspace::restore(&client, restored.get_ref()).await;
                Ok(restored)
            }
            Self::Find(command) => return command.run(&client, format).await,
            Self::Contents(command) => return command.run(&client, format).await,
            Self::Show(Id { id }) => {
                let task = client.task(&id).await?;
                return format.show(to_json(&task), details(&task)?);
            }
            Self::Diff { id, checkpoint } => {
                return diff::show(&client, &client.task(&id).await?, checkpoint.unwrap_or(0), format).await;
            }
            Self::Open { id, port } => {
                let task = client.task(&id).await?;
                let expose = ExposePort { task_id: task.id, port: port.into() };
                let url = ask!(client, &task.node_id, ExposePort(expose) -> Text);
                return format.show(json!({ "url": url }), &url);
            }
        };
        let task = changed?.into_inner();
        format.show(to_json(&task), headline(&task))
    }
}

/// Puts the file on the task's node, and returns the line that tells the agent of it.
async fn attach(client: &Client, id: &str, file: &path::Path) -> Result<String> {
    let (FileContent { name, content }, task) = (contents::read(file)?, client.task(id).await?);
    Ok(ask!(client, &task.node_id, Attach(Attachment { task_id: task.id.clone(), name, content }) -> Text))
}

/// Makes paths absolute. Whether one holds a repository is for the node to say.
pub fn locate(repos: &[String]) -> Result<Vec<String>> {
    let locate = |repo: &String| {
        // As git has it: a colon before any slash marks a URL or `host:path`.
        if repo.split('/').next().is_some_and(|head| head.contains(':')) {
            return Ok(repo.clone());
        }
        let path = fs::canonicalize(repo).or_else(|_| path::absolute(repo));
        let path = path.with_context(|| format!("--repo takes a folder or a URL, not `{repo}`"))?;
        path.to_str()
            .map(str::to_owned)
            .with_context(|| format!("{} is not UTF-8; rename it", path.display()))
    };
    repos.iter().map(locate).collect()
}

pub fn to_json(task: &Task) -> Value {
    let worktrees = task.worktrees.iter();
    let worktrees =
        worktrees.map(|tree| json!({ "repo": tree.repo, "path": tree.path, "branch": tree.branch }));
    let mut json = json!({
        "id": task.id,
        "title": task.title,
        "description": task.description,
        "status": task.status().name(),
        "reason": task.reason,
        "repos": task.repos,
        "skills": task.skills,
        "rating": task.rating.as_ref().map(|given| json!({ "stars": given.stars, "comment": given.comment, "learned": given.learned })),
        "agent_id": task.agent_id,
        "after": task.after,
        "queued": task.queued().name(),
        "auto_start": task.auto_start,
        "auto_complete": task.auto_complete,
        "after_verified": task.after_verified,
        "creator_id": task.creator_id,
        "assignee_id": task.assignee_id,
        "node_id": task.node_id,
        "private": task.private,
        "pull_requests": super::forge::pull_request::to_json(task),
        "heartbeat": super::forge::heartbeat::to_json(task),
        "issue": super::forge::issue_json(task),
        "session_ids": task.session_ids,
        "worktrees": worktrees.collect::<Vec<_>>(),
        "run": run_plan::run_json(task),
        "errands": run_plan::errands_json(task),
        "cost_usd": task.cost_usd,
        "duration_ms": task.duration_ms,
        "pending_approvals": task.pending_approvals,
        "deleted": task.deleted,
        "created_at": task.created_at,
        "updated_at": task.updated_at,
    });
    contents::add_json(&mut json, task);
    json
}

pub fn headline(task: &Task) -> String {
    let state = if task.deleted { "deleted" } else { task.status().name() };
    let reason = if task.reason.is_empty() { String::new() } else { format!(": {}", task.reason) };
    format!("Task {} is {state}{reason}", short(&task.id))
}

fn details(task: &Task) -> Result<String> {
    let mut text = format!("{}\n{}\n", one_line(&task.title), headline(task));
    writeln!(text, "Id          {}", task.id)?;
    text += &planning::describe(task)?;
    for id in &task.after {
        writeln!(text, "After       {}", short(id))?;
    }
    for repo in &task.repos {
        writeln!(text, "Repository  {repo}")?;
    }
    for tree in &task.worktrees {
        writeln!(text, "Branch      {}\nWorktree    {}", tree.branch, tree.path)?;
    }
    for url in
        task.issue.iter().map(|issue| &issue.url).chain(task.pull_requests.iter().map(|pull| &pull.url))
    {
        writeln!(text, "Link        {url}")?;
    }
    if task.duration_ms > 0 {
        let time = humantime::format_duration(Duration::from_secs(task.duration_ms.div_ceil(1000)));
        writeln!(text, "Spent       {time}, ${:.4}", task.cost_usd)?;
    }
    text += &run_plan::describe(task);
    if !task.skills.is_empty() {
        writeln!(text, "Skills      {}", task.skills.join(", "))?;
    }
    if let Some(rating) = &task.rating {
        writeln!(text, "Rating      {} of 5. {}", rating.stars, one_line(&rating.comment))?;
        rating.learned.lines().try_for_each(|line| writeln!(text, "Learning    {line}"))?;
    }
    if task.pending_approvals > 0 {
        writeln!(text, "Approvals   {} waiting; see `belay approvals`", task.pending_approvals)?;
    }
    text += &contents::describe(task)?;
    write!(text, "\n{}", task.description)?;
    Ok(text)
}
