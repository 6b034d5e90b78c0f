//! What every side asks about a conversation.

use crate::{CreateTask, PermissionMode, Task, TaskStatus};

const TITLE_CHARS: usize = 100;

impl CreateTask {
    /// A short text is its own title. A long one is the description, whole, under its first words.
    pub fn asking(text: &str) -> Self {
        let text = text.trim();
        let title: String = text.lines().next().unwrap_or_default().chars().take(TITLE_CHARS).collect();
        let description = if title == text { String::new() } else { text.to_owned() };
        Self { title, description, ..Default::default() }
    }
}

impl Task {
    /// Also true of one that has ended, which is a deleted task.
    pub fn is_conversation(&self) -> bool {
        self.conversation.is_some()
    }

    pub fn is_open_conversation(&self) -> bool {
        self.is_conversation() && !self.deleted
    }

    /// Such as `2 · Fix the slugs`.
    pub fn numbered_title(&self) -> String {
        match &self.conversation {
            Some(conversation) => format!("{} · {}", conversation.number, self.title),
            None => self.title.clone(),
        }
    }

    /// Completes "it works …".
    pub fn whereabouts(&self) -> String {
        match (self.directory.as_str(), self.repos.as_slice()) {
            ("", []) => "in an empty folder".into(),
            ("", repos) => format!("in a worktree of {}", repos.join(" and ")),
            (directory, _) => format!("directly in {directory}"),
        }
    }

    /// The status, in the words of a conversation, which nobody reviews or completes.
    pub fn activity(&self) -> &'static str {
        match self.status() {
            _ if self.pending_approvals > 0 => "waiting for you",
            _ if self.is_in_hand() => "working",
            TaskStatus::Failed => "failed",
            TaskStatus::Cancelled => "stopped",
            _ => "idle",
        }
    }

    /// The name of the command that chose the conversation's mode, if one did.
    pub fn chosen_mode(&self) -> Option<&'static str> {
        let conversation = self.conversation.as_ref().filter(|conversation| conversation.mode.is_some())?;
        Some(match conversation.mode() {
            PermissionMode::Plan => "plan",
            PermissionMode::Ask => "edit",
            PermissionMode::Allow => "auto",
        })
    }
}
