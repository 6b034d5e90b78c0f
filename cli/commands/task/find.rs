//! `belay task list`, `search`, `similar` and `stats`.

use std::{collections::HashMap, fmt::Write};

use anyhow::Result;
use belay_proto::{
    Empty, ListTasks, Priority, SearchTasks, SimilarTasks, Snoozed, Task, TaskFilter, TaskHit, TaskKind,
    TaskOrder, TaskStatistics, TaskStatus, task_statistics::Count,
};
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::to_json;
use crate::{
    client::Client,
    output::{Format, one_line, short, table},
};

#[derive(Subcommand)]
pub enum Command {
    /// List tasks, newest first
    List {
        /// List the deleted tasks instead
        #[arg(long)]
        deleted: bool,
        /// newest, priority, updated or due
        #[arg(long, value_name = "ORDER", default_value = "newest")]
        sort: TaskOrder,
        /// List no more than this many
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        limit: Option<u32>,
        #[command(flatten)]
        filter: Filter,
    },
    /// Find the tasks that have all of some words, in their text or their transcripts
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        /// Leave transcripts out
        #[arg(long)]
        no_transcripts: bool,
        #[arg(long, value_name = "N", default_value = "20", value_parser = clap::value_parser!(u32).range(1..=200))]
        limit: u32,
        #[command(flatten)]
        filter: Filter,
    },
    /// Find the tasks that are most like a text or a task
    Similar {
        #[arg(required_unless_present = "to")]
        words: Vec<String>,
        /// A task to compare with
        #[arg(long, value_name = "ID")]
        to: Option<String>,
        #[arg(long, value_name = "N", default_value = "10", value_parser = clap::value_parser!(u32).range(1..=50))]
        limit: u32,
        #[command(flatten)]
        filter: Filter,
    },
    /// Count tasks by status, priority, type, label, agent and assignee
    Stats(Filter),
}

#[derive(Args)]
pub struct Filter {
    /// Only with this status; may be repeated
    #[arg(long = "status", value_name = "STATUS")]
    statuses: Vec<TaskStatus>,
    #[arg(long)]
    priority: Option<Priority>,
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<TaskKind>,
    /// Only with this label; may be repeated, for all of several
    #[arg(long = "label", value_name = "LABEL")]
    labels: Vec<String>,
    /// A member, `me`, or '' for nobody
    #[arg(long, value_name = "WHO")]
    assignee: Option<String>,
    /// An agent, or '' for none
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only this task's subtasks, in their order; '' for no subtasks
    #[arg(long, value_name = "ID")]
    parent: Option<String>,
    /// Only those due on or before this day
    #[arg(long, value_name = "YYYY-MM-DD")]
    due_by: Option<String>,
    /// Only the snoozed tasks, which a list otherwise leaves out
    #[arg(long)]
    snoozed: bool,
}

impl Filter {
    fn message(self, snoozed: Snoozed) -> TaskFilter {
        TaskFilter {
            statuses: self.statuses.into_iter().map(Into::into).collect(),
            priority: self.priority.map(Into::into),
            kind: self.kind.map(Into::into),
            labels: self.labels,
            assignee: self.assignee,
            agent: self.agent,
            parent: self.parent,
            due_by: self.due_by.unwrap_or_default(),
            snoozed: if self.snoozed { Snoozed::Only } else { snoozed }.into(),
        }
    }
}

impl Command {
    pub async fn run(self, client: &Client, format: Format) -> Result<()> {
        let mut tasks = client.tasks();
        let found = match self {
            Self::List { deleted, sort, limit, filter } => {
                let filter = Some(filter.message(if deleted { Snoozed::Included } else { Snoozed::Hidden }));
                let wanted = ListTasks {
                    deleted,
                    filter,
                    order: sort.into(),
                    limit: limit.unwrap_or(0),
                    ..Default::default()
                };
                return list(&client.tasks_where(wanted).await?, format);
            }
            Self::Stats(filter) => {
                let statistics = tasks.statistics(filter.message(Snoozed::Included)).await?.into_inner();
                return show_statistics(client, statistics, format).await;
            }
            Self::Search { words, no_transcripts, limit, filter } => {
                let (query, filter) = (words.join(" "), Some(filter.message(Snoozed::Included)));
                tasks.search(SearchTasks { query, filter, skip_transcripts: no_transcripts, limit }).await
            }
            Self::Similar { words, to, limit, filter } => {
                let (text, filter) = (words.join(" "), Some(filter.message(Snoozed::Included)));
                tasks.similar(SimilarTasks { text, id: to.unwrap_or_default(), filter, limit }).await
            }
        };
        hits(found?.into_inner().hits, format)
    }
}

pub fn list(tasks: &[Task], format: Format) -> Result<()> {
    if matches!(format, Format::Json) {
        return format.show(tasks.iter().map(to_json).collect::<Value>(), "");
    }
    let rows = tasks.iter().map(|task| {
        let labels: String = task.labels.iter().map(|label| format!(" #{label}")).collect();
        let due = if task.due.is_empty() { String::new() } else { format!(", due {}", task.due) };
        let reason = if task.reason.is_empty() { String::new() } else { format!(" ({})", task.reason) };
        let title = format!("{}{labels}{due}{reason}", one_line(&task.title));
        [short(&task.id).into(), task.status().to_string(), task.priority().to_string(), title]
    });
    let rows =
        table(["ID", "STATUS", "PRIORITY", "TITLE"], rows, "No tasks. Add one with `belay task add TITLE`.");
    format.show(Value::Null, rows)
}

fn hits(hits: Vec<TaskHit>, format: Format) -> Result<()> {
    let (mut json, mut text) = (Vec::new(), String::new());
    for TaskHit { task, excerpt, session_id, .. } in hits {
        let task = task.unwrap_or_default();
        writeln!(text, "{}  {:16}  {}", short(&task.id), task.status(), one_line(&task.title))?;
        if !excerpt.is_empty() {
            writeln!(
                text,
                "          {}{excerpt}",
                if session_id.is_empty() { "" } else { "In the transcript: " }
            )?;
        }
        let mut hit = to_json(&task);
        hit["match"] = json!({ "excerpt": excerpt, "session_id": session_id });
        json.push(hit);
    }
    format.show(json, if text.is_empty() { "No task matches. Try fewer words." } else { &text })
}

async fn show_statistics(client: &Client, all: TaskStatistics, format: Format) -> Result<()> {
    let names = names(client).await?;
    let TaskStatistics { total, completed, overdue, completion_rate, .. } = all;
    let mut json = json!({ "total": total, "completed": completed, "overdue": overdue, "completion_rate": completion_rate });
    let mut text = format!(
        "{total} tasks, {completed} completed ({:.0}%), {overdue} overdue\n",
        completion_rate * 100.0
    );
    let groups = [
        ("statuses", "STATUS", all.statuses),
        ("priorities", "PRIORITY", all.priorities),
        ("types", "TYPE", all.kinds),
        ("labels", "LABEL", all.labels),
        ("agents", "AGENT", all.agents),
        ("assignees", "ASSIGNEE", all.assignees),
    ];
    for (key, heading, counts) in groups {
        let row = |count: &Count| {
            let name =
                if count.key.is_empty() { "none" } else { names.get(&count.key).unwrap_or(&count.key) };
            [name.to_owned(), count.total.to_string(), count.working.to_string(), count.completed.to_string()]
        };
        if !counts.is_empty() {
            let rows = table([heading, "TASKS", "WORKING", "COMPLETED"], counts.iter().map(row), "");
            writeln!(text, "\n{}", rows.trim_end())?;
        }
        let entry = |Count { key, total, working, completed }| json!({ "key": key, "total": total, "working": working, "completed": completed });
        json[key] = counts.into_iter().map(entry).collect();
    }
    format.show(json, text)
}

/// Of members and agents, by id.
pub async fn names(client: &Client) -> Result<HashMap<String, String>> {
    let members = client.tenants().list_members(Empty {}).await?.into_inner().members;
    let agents = client.agents().list(Empty {}).await?.into_inner().agents;
    let members = members.into_iter().map(|member| (member.id, member.name));
    Ok(members.chain(agents.into_iter().map(|agent| (agent.id, agent.name))).collect())
}
