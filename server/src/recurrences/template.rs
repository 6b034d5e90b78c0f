//! What a recurrence's tasks are made from.

use std::collections::{HashMap, VecDeque};

use belay_proto::{Automation, CreateTask, Placement, Series, Task};

use crate::{
    auth::Caller,
    changes::Write,
    db::Store,
    error::{Failure, Result},
    limits, privacy,
    tasks::{Record, attachments, edit, relations},
};

/// With its attachments, which each task gets a copy of.
const MOST_BYTES: usize = 12 << 20;

#[derive(prost::Message, Clone)]
pub struct Template {
    #[prost(message, required, tag = 1)]
    pub task: CreateTask,
    #[prost(message, repeated, tag = 2)]
    pub subtasks: Vec<Subtask>,
}

/// It comes after its parent. Its `parent` and `after` are keys of other subtasks; any other parent is the task itself.
#[derive(prost::Message, Clone)]
pub struct Subtask {
    /// The id of the task that it is a copy of.
    #[prost(string, tag = 1)]
    key: String,
    #[prost(message, required, tag = 2)]
    task: CreateTask,
}

impl Template {
    /// Checks what a person typed by making a task of it, so the caller must not commit `trial`.
    pub async fn typed(trial: &mut Write, caller: &Caller, wanted: CreateTask) -> Result<CreateTask> {
        let wanted = CreateTask { parent: String::new(), after: Vec::new(), due: String::new(), ..wanted };
        let task = edit::create(trial, caller, wanted).await?.task;
        like(trial, task).await
    }

    /// A copy of the task as it is now, and of all the subtasks below it that the caller sees.
    pub async fn copied(store: &mut Store, caller: &Caller, id: &str) -> Result<Self> {
        let task = Record::find_for(store, caller, id).await?.task;
        let mut below = VecDeque::from(relations::subtasks(store, &task.id).await?);
        let mut template = Self { task: like(store, task).await?, subtasks: Vec::new() };
        while let Some(Record { task, .. }) = below.pop_front() {
            if task.deleted || !privacy::admits(&privacy::audience(&task), &caller.person) {
                continue;
            }
            template.require_small()?;
            below.extend(relations::subtasks(store, &task.id).await?);
            let (key, parent, after) = (task.id.clone(), task.parent_id.clone(), task.after.clone());
            let task = CreateTask { parent, after, ..like(store, task).await? };
            template.subtasks.push(Subtask { key, task });
            limits::list("subtasks", &template.subtasks)?;
        }
        Ok(template)
    }

    pub fn require_small(&self) -> Result<()> {
        if prost::Message::encoded_len(self) > MOST_BYTES {
            return Err(Failure::invalid(
                "the attachments come to over 12 MiB, and would be copied each time: remove some",
            ));
        }
        Ok(())
    }

    /// Makes and saves one task with its subtasks, and returns its id.
    pub async fn make(
        self,
        write: &mut Write,
        creator: &Caller,
        due: String,
        series: Series,
        auto_start: bool,
    ) -> Result<String> {
        let mut record = edit::create(write, creator, CreateTask { due, ..self.task }).await?;
        (record.task.series, record.task.auto_start) = (Some(series), auto_start);
        let id = record.save(write).await?.id;
        let (mut made, mut dependents) = (HashMap::<String, String>::new(), Vec::new());
        for Subtask { key, mut task } in self.subtasks {
            let after = std::mem::take(&mut task.after);
            task.parent = made.get(&task.parent).unwrap_or(&id).clone();
            let copy = edit::create(write, creator, task).await?.save(write).await?.id;
            if !after.is_empty() {
                dependents.push((copy.clone(), after));
            }
            made.insert(key, copy);
        }
        // A subtask may depend on a later one. Nothing starts before the transaction ends.
        for (copy, after) in dependents {
            let after: Vec<_> = after.iter().filter_map(|key| made.get(key).cloned()).collect();
            let mut record = Record::find_for(write, creator, &copy).await?;
            relations::set_dependencies(write, creator, &mut record.task, &after).await?;
            record.save(write).await?;
        }
        Ok(id)
    }
}

/// Names people, nodes and agents by id, so that a later renaming changes nothing.
async fn like(store: &mut Store, task: Task) -> Result<CreateTask> {
    let mut files = Vec::new();
    for file in &task.attachments {
        files.push(attachments::read(store, &task, &file.id).await?);
    }
    let placement = Placement {
        assignee: Some(task.assignee_id),
        node: task.node_named.then_some(task.node_id),
        private: task.private.then_some(true),
    };
    let automation = Automation {
        auto_complete: Some(task.auto_complete),
        after_verified: task.after_verified.then_some(true),
        ..Default::default()
    };
    Ok(CreateTask {
        title: task.title,
        description: task.description,
        repos: task.repos,
        agent: task.agent_id,
        skills: task.skills,
        kind: task.kind,
        priority: Some(task.priority),
        labels: task.labels,
        outputs: task.outputs,
        attachments: files,
        base: task.base.filter(|base| base.task_id.is_empty()),
        run: task.run.and_then(|run| run.plan),
        placement: Some(placement),
        automation: Some(automation),
        ..Default::default()
    })
}
