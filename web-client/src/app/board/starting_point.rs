//! The task form's field for the revision that its worktrees start from.

use belay_proto::{StartingPoint, Task};
use leptos::prelude::*;

use crate::app::widgets::{field, text_input};

#[derive(Clone, Copy)]
pub struct Field {
    revision: RwSignal<String>,
    before: StoredValue<String>,
    /// Not once the task has started, or if it starts from another task's work.
    is_open: bool,
}

impl Field {
    pub fn new(task: &Task) -> Self {
        let StartingPoint { revision, task_id } = task.base.clone().unwrap_or_default();
        Self {
            before: StoredValue::new(revision.clone()),
            revision: RwSignal::new(revision),
            is_open: task_id.is_empty() && task.worktrees.is_empty() && !task.status().is_working(),
        }
    }

    pub fn change(self) -> Option<StartingPoint> {
        let revision = self.revision.read().trim().to_owned();
        (revision != self.before.get_value()).then(|| StartingPoint { revision, task_id: String::new() })
    }

    pub fn view(self) -> AnyView {
        let input = || text_input("text", "revision", "The checked-out or default branch", self.revision);
        self.is_open.then(|| field("Start from", "A branch, tag or commit.", input())).into_any()
    }
}
