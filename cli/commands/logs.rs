//! `belay logs` and `belay run`.

use std::env;

use anyhow::{Result, ensure};
use belay_proto::{CreateTask, ErrandPurpose, TaskStatus};
use clap::Args;
use serde_json::json;

use super::{run_plan, task};
use crate::{
    client::{Client, ask},
    output::{Format, note, short},
    settings::Settings,
    transcript::{Printer, Reader},
};

#[derive(Args)]
pub struct Logs {
    /// The task's id, or a unique prefix of it
    id: String,
    /// Go on printing until the task stops working
    #[arg(short, long)]
    follow: bool,
    /// Print the end of what the agent's program itself wrote, for debugging
    #[arg(long, conflicts_with = "follow")]
    raw: bool,
    /// Print the task's sessions for this purpose instead, such as triage or review
    #[arg(long, value_name = "PURPOSE", conflicts_with_all = ["follow", "raw"])]
    errand: Option<ErrandPurpose>,
}

impl Logs {
    pub async fn run(self, format: Format) -> Result<()> {
        let settings = Settings::load()?;
        let client = Client::connect(&settings).await?;
        let mut task = client.task(&self.id).await?;
        if let Some(purpose) = self.errand {
            let errands = task.errands.iter().filter(|errand| errand.purpose() == purpose);
            task.session_ids = errands.map(|errand| errand.session_id.clone()).collect();
            ensure!(
                !task.session_ids.is_empty(),
                "the task has had no {purpose} session; see `belay task show`"
            );
        }
        if self.raw {
            for session_id in task.session_ids {
                let text = ask!(client, &task.node_id, RawStream(session_id.clone()) -> Text);
                format.show(json!({ "session_id": session_id, "text": text }), &text)?;
            }
            return Ok(());
        }
        let mut reader = Reader::new(Printer::new(Some(format)));
        if self.follow {
            reader.follow(&settings, client, &task.id).await.map(drop)
        } else {
            reader.read(&client, &task).await
        }
    }
}

#[derive(Args)]
pub struct Run {
    /// What the agent should do
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// A repository to work in, in place of the current one; may be repeated
    #[arg(long = "repo", value_name = "PATH|URL")]
    repos: Vec<String>,
    /// The agent to give it to
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    #[command(flatten)]
    plan: run_plan::Flags,
}

impl Run {
    pub async fn run(self, format: Format) -> Result<()> {
        let settings = Settings::load()?;
        let client = Client::connect(&settings).await?;
        let repos = if self.repos.is_empty() { Vec::from_iter(current_repository()?) } else { self.repos };
        if repos.is_empty() {
            note("This folder is in no git repository, so the agent starts in an empty one.");
        }
        let agent = self.agent.unwrap_or_else(|| settings.cli.agent.clone());
        let create = CreateTask {
            repos: task::locate(&repos)?,
            agent,
            run: self.plan.plan(),
            start: true,
            ..CreateTask::asking(&self.text)
        };
        let task = client.tasks().create(create).await?.into_inner();
        let id = short(&task.id);
        note(format_args!(
            "{}. Ctrl-C leaves it running; `belay task stop {id}` stops it.",
            task::headline(&task)
        ));

        // As JSON, the result is one value, the task; `belay logs` has the transcript.
        let printer = Printer::new(Some(format).filter(|&format| format == Format::Human));
        let task = Reader::new(printer).follow(&settings, client, &task.id).await?;
        let ready = task.status() == TaskStatus::ReadyForReview;
        if let Some(run) = task.run.as_ref().filter(|_| format == Format::Human) {
            format.show(json!(null), run_plan::steps(run))?;
        }
        if ready || format == Format::Json {
            let branches: String =
                task.worktrees.iter().map(|tree| format!(", on branch {}", tree.branch)).collect();
            let summary = format!("{}{branches}. See `belay task diff {id}`.", task::headline(&task));
            format.show(task::to_json(&task), summary)?;
        }
        ensure!(ready, task::headline(&task));
        Ok(())
    }
}

pub fn current_repository() -> Result<Option<String>> {
    let here = env::current_dir()?;
    let root = here.ancestors().find(|folder| folder.join(".git").exists());
    Ok(root.map(|root| root.to_string_lossy().into_owned()))
}
