//! What a session says and counts about its skills.

use belay_gate::ToolCall;
use belay_proto::NoticeLevel;

use super::{Session, live::Live};
use crate::plugins::Call;

/// The messages as one text, with the instructions of each skill that they call, and those calls.
pub(super) fn with_skills(live: &Live, messages: &[String]) -> (String, Vec<ToolCall>) {
    let mut calls = Vec::new();
    let filled_in = |message: &String| match Call::read(live.skills.folder.as_deref(), message) {
        Some(Call { skill, text }) => {
            calls.push(ToolCall { tool: "Skill".into(), input: serde_json::json!({ "skill": skill }) });
            text
        }
        None => message.clone(),
    };
    let text = Vec::from_iter(messages.iter().map(filled_in)).join("\n\n");
    (text, calls)
}

impl Session {
    pub(super) fn note_missing_skills(&mut self, live: &Live) {
        for problem in &live.skills.problems {
            self.log.notice(NoticeLevel::Warning, format!("The agent goes without a skill: {problem}"));
        }
    }

    /// Only the task's own session counts, since that is what a person rates.
    pub(super) fn count_skills(&self, call: &ToolCall) {
        let assignment = &self.saved.assignment;
        let Some(live) = self.live().filter(|_| assignment.errand.is_none()) else { return };
        for proposal in live.skills.uses_in(call, &assignment.task_id) {
            let machine = self.machine.clone();
            tokio::spawn(async move {
                if let Err(error) = machine.catalog.queue(proposal).await {
                    tracing::warn!("cannot count a skill's use: {error}");
                }
            });
        }
    }
}
