//! Reads what the plan needs from the database, and puts its answers in words.

use std::collections::HashMap;

use belay_proto::{ErrandPurpose, Queued, SubtaskNews, Task, TaskStatus};
use jiff::Timestamp;

use super::{
    family::Family,
    pace, places,
    plan::{Candidate, Facts, Node, Progress, Seat, Wait},
};
use crate::{
    agents,
    changes::Write,
    db::Store,
    error::Result,
    ids::now,
    nodes::leases,
    privacy,
    tasks::{Record, relations},
};

pub struct Survey {
    pub facts: Facts,
    default_agent: String,
    /// The dependencies and open subtasks of the candidates so far.
    related: HashMap<String, Task>,
    family: Family,
    /// The subtasks among the candidates that start by themselves, with what they inherit.
    heirs: HashMap<String, Task>,
}

impl Survey {
    pub async fn take(store: &mut Store) -> Result<Self> {
        let working = "SELECT body FROM tasks WHERE tenant_id = $1 AND working = 1";
        let working: Vec<Task> = store.sql(working).messages().await?;
        let default_agent = agents::stored(store).await?.into_iter().find(|agent| agent.is_default);
        let mut survey = Self {
            facts: Facts { now: now(), ..Default::default() },
            default_agent: default_agent.unwrap_or_default().id,
            related: HashMap::new(),
            family: Family::default(),
            heirs: HashMap::new(),
        };
        // A task that learns has no place but its errand's.
        let tasks = working.iter().filter(|task| task.status() != TaskStatus::AgentLearning);
        let errands = places::all(store).await?;
        let errands = errands.iter().filter(|errand| !errand.waits()).map(places::Place::seat);
        survey.facts.working = tasks.map(|task| survey.seat(task)).chain(errands).collect();
        Ok(survey)
    }

    fn seat(&self, task: &Task) -> Seat {
        let in_turn = task.series.as_ref().filter(|series| series.in_turn);
        Seat {
            task: task.id.clone(),
            node: task.node_id.clone(),
            agent: if task.agent_id.is_empty() { &self.default_agent } else { &task.agent_id }.clone(),
            parent: task.parent_id.clone(),
            line: in_turn.map_or(&task.parent_id, |series| &series.recurrence_id).clone(),
            is_idle: task.status() == TaskStatus::AgentWorking && task.subtask_news() == SubtaskNews::Awaited,
        }
    }

    /// Adds a candidate's node to the facts.
    pub async fn note_node(&mut self, write: &mut Write, node: &str) -> Result<()> {
        if !self.facts.nodes.contains_key(node) {
            let online = leases::is_online(write, node).await?;
            let pace = pace::of(write, node).await?;
            self.facts.nodes.insert(node.to_owned(), Node { online, pace });
        }
        Ok(())
    }

    /// Whether a subtask is open is the caller's to find out, since it can ask for many tasks at once.
    pub async fn candidate(
        &mut self,
        write: &mut Write,
        record: &Record,
        open_subtask: Option<Task>,
    ) -> Result<Candidate> {
        let inherits = record.task.queued() == Queued::Automatic && !record.task.parent_id.is_empty();
        let heir =
            if inherits { Some(self.family.with_inheritance(write, &record.task).await?) } else { None };
        let task = heir.as_ref().unwrap_or(&record.task);
        self.note_node(write, &task.node_id).await?;
        let mut candidate = Candidate {
            seat: self.seat(task),
            urgency: task.priority().urgency(),
            position: record.position(),
            automatic: task.queued() == Queued::Automatic,
            snoozed_until: task.snoozed_until,
            has_resolver: task.running_errand(ErrandPurpose::Merge).is_some(),
            ..Default::default()
        };
        // Other tasks hold back only a task's first run.
        if task.session_ids.is_empty() {
            for id in &task.after {
                if !self.related.contains_key(id) {
                    self.related.insert(id.clone(), Record::find(write, id).await?.task);
                }
                candidate.dependencies.push((id.clone(), progress(task, &self.related[id])));
            }
            let place = task.series.as_ref().map_or(task.subtask_order, |series| series.due_at);
            candidate.place_in_line = (!candidate.seat.line.is_empty()).then_some(place);
            candidate.open_subtask = open_subtask.as_ref().map(|subtask| subtask.id.clone());
            self.related.extend(open_subtask.map(|subtask| (subtask.id.clone(), subtask)));
        }
        self.heirs.extend(heir.map(|heir| (heir.id.clone(), heir)));
        Ok(candidate)
    }

    /// The dependency whose work the task goes on from: the one that is not completed yet, or else the last.
    pub fn predecessor(&self, task: &Task) -> Option<&Task> {
        let task = self.heirs.get(&task.id).unwrap_or(task);
        let dependencies = task.after.iter().filter_map(|id| self.related.get(id));
        let usable = dependencies.filter(|other| can_branch(task, other) && !other.worktrees.is_empty());
        usable.max_by_key(|other| other.status() != TaskStatus::Completed)
    }

    pub fn explain(&self, task: &Task, wait: &Wait) -> String {
        let task = self.heirs.get(&task.id).unwrap_or(task);
        let what = match wait {
            Wait::Snooze => {
                let until = Timestamp::from_millisecond(task.snoozed_until).unwrap_or_default();
                format!("its snooze to end, at {}", until.strftime("%F %R UTC"))
            }
            Wait::Dependency(id) => {
                let other = &self.related[id];
                let first = if other.deleted { "restored and " } else { "" };
                let may_do = task.after_verified && other.run.is_some() && !is_verified(other);
                format!("{} to be {first}{}", name(other), if may_do { "verified" } else { "completed" })
            }
            Wait::Subtask(id) => format!("its subtask {}", name(&self.related[id])),
            Wait::Resolver => "the session that resolves its conflicts".into(),
            Wait::Offline => "the node, which is offline".into(),
            Wait::Turn if task.series.is_some() => "an earlier task of its recurrence".into(),
            Wait::Turn => "its turn among its parent's subtasks".into(),
            Wait::NodeFull(limit) => format!("a place on its node, which runs {limit} at once"),
            Wait::AgentFull(limit) => format!("its agent, which runs {limit} at once on this node"),
        };
        format!("waiting for {what}")
    }
}

fn progress(task: &Task, dependency: &Task) -> Progress {
    let needs_no_branch = task.after_verified && (task.repos.is_empty() || dependency.repos.is_empty());
    if dependency.status() == TaskStatus::Completed || (is_verified(dependency) && needs_no_branch) {
        Progress::Completed
    } else if is_verified(dependency) && can_branch(task, dependency) {
        Progress::Verified
    } else {
        Progress::Open
    }
}

fn is_verified(task: &Task) -> bool {
    task.is_verified() && task.status() == TaskStatus::ReadyForReview && !task.deleted
}

/// Work that is not merged exists only on its node, and private work must not show in another audience's diff.
fn can_branch(task: &Task, from: &Task) -> bool {
    let is_free = task.base.as_ref().is_none_or(|base| base.task_id == from.id);
    task.after_verified && is_free && task.node_id == from.node_id && may_quote(task, from)
}

/// Whether everyone who sees `task` sees `other` too.
pub fn may_quote(task: &Task, other: &Task) -> bool {
    let audience = privacy::audience(other);
    let is_admitted = |person| privacy::admits(&audience, person);
    !other.private || (task.private && privacy::audience(task).split_whitespace().all(is_admitted))
}

fn name(task: &Task) -> String {
    let title = if task.private { "a private task".into() } else { format!("\"{}\"", task.title) };
    format!("{title} ({:.8})", task.id)
}

/// Whether the subtask keeps its parent waiting. One that failed does, until a person deals with it.
pub fn is_open(subtask: &Task) -> bool {
    !subtask.deleted && !subtask.status().is_closed() && subtask.status() != TaskStatus::ReadyForReview
}

pub async fn open_subtask(store: &mut Store, parent: &str) -> Result<Option<Task>> {
    Ok(relations::subtasks(store, parent).await?.into_iter().map(|record| record.task).find(is_open))
}

/// The first open subtask of each task in the queue, by its parent's id.
pub async fn open_subtasks(store: &mut Store) -> Result<HashMap<String, Task>> {
    let all = "SELECT body FROM tasks WHERE tenant_id = $1 AND parent_id <> ''
        AND parent_id IN (SELECT id FROM tasks WHERE tenant_id = $1 AND queued_by <> '') ORDER BY subtask_rank";
    let open = store.sql(all).messages::<Task>().await?.into_iter().filter(is_open);
    Ok(open.map(|subtask| (subtask.parent_id.clone(), subtask)).collect())
}
