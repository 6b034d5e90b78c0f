//! A subtask is part of its parent's work, so it does not start by itself before its parent could.

use std::collections::{HashMap, HashSet};

use belay_proto::{Task, TaskStatus};

use crate::{
    db::Store,
    error::Result,
    tasks::{Record, relations},
};

/// Remembers what it has read, since siblings ask the same.
#[derive(Default)]
pub struct Family {
    parents: HashMap<String, Task>,
    /// By a dependency's id: itself, and all that it may wait for through any chain.
    awaited: HashMap<String, HashSet<String>>,
}

impl Family {
    /// The subtask with the snoozes and dependencies of the tasks above it that have yet to run.
    pub async fn with_inheritance(&mut self, store: &mut Store, subtask: &Task) -> Result<Task> {
        let mut heir = subtask.clone();
        for above in self.ancestors(store, subtask).await? {
            if above.status() != TaskStatus::NotStarted || !above.session_ids.is_empty() {
                break;
            }
            heir.snoozed_until = heir.snoozed_until.max(above.snoozed_until);
            for id in above.after {
                // A dependency that itself waits for the subtask would close a cycle.
                if heir.after.contains(&id) || self.awaited_by(store, &id).await?.contains(&subtask.id) {
                    continue;
                }
                heir.after_verified = above.after_verified && (heir.after.is_empty() || heir.after_verified);
                heir.after.push(id);
            }
        }
        Ok(heir)
    }

    /// The nearest first.
    async fn ancestors(&mut self, store: &mut Store, task: &Task) -> Result<Vec<Task>> {
        let (mut ancestors, mut id) = (Vec::new(), task.parent_id.clone());
        while !id.is_empty() {
            if !self.parents.contains_key(&id) {
                self.parents.insert(id.clone(), Record::find(store, &id).await?.task);
            }
            let parent = self.parents[&id].clone();
            id.clone_from(&parent.parent_id);
            ancestors.push(parent);
        }
        Ok(ancestors)
    }

    async fn awaited_by(&mut self, store: &mut Store, dependency: &str) -> Result<&HashSet<String>> {
        if !self.awaited.contains_key(dependency) {
            let (mut seen, mut open) = (HashSet::from([dependency.to_owned()]), vec![dependency.to_owned()]);
            while let Some(id) = open.pop() {
                let task = Record::find(store, &id).await?.task;
                if task.status() == TaskStatus::Completed {
                    continue;
                }
                let (above, below) =
                    (self.ancestors(store, &task).await?, relations::subtasks(store, &id).await?);
                let next = above.into_iter().flat_map(|above| above.after).chain(task.after);
                let next = next.chain(below.into_iter().map(|record| record.task.id));
                open.extend(next.filter(|id| seen.insert(id.clone())));
            }
            self.awaited.insert(dependency.to_owned(), seen);
        }
        Ok(&self.awaited[dependency])
    }
}
