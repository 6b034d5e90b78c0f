//! Whom a task or a request waits for. The inbox and push notifications agree through this.

use crate::{Node, Task, TaskStatus};

impl Task {
    /// The person who is to review it, or to deal with its failure.
    pub fn waits_for(&self, now: i64) -> Option<&str> {
        let waits = matches!(self.status(), TaskStatus::ReadyForReview | TaskStatus::Failed)
            || !self.budget_reached.is_empty();
        let person = if self.assignee_id.is_empty() { &self.creator_id } else { &self.assignee_id };
        (waits && !self.deleted && !self.is_conversation() && self.snoozed_until <= now).then_some(person)
    }
}

impl Node {
    /// Those who may answer its requests: the owner and their delegates.
    pub fn approvers(&self) -> impl Iterator<Item = &String> {
        self.inventory.iter().flat_map(|inventory| &inventory.delegates).chain([&self.owner_id])
    }
}
