//! Turns the rows of Claude Code's transcript files into outputs.

use belay_proto::NoticeLevel;
use serde_json::Value;

use super::session::Session;
use crate::{
    Ending,
    claude::{
        TITLE,
        stream::{SUMMARISED, show_message},
        turns::api_failure,
    },
    lines::Line,
    process::raw,
    protocol::Effects,
    tools::{items, text},
};

impl Session {
    /// `parent` is the call that started the sub-agent whose row this is, or empty.
    pub fn row(&mut self, parent: &str, line: Line, effects: &mut Effects) {
        let Ok(row) = serde_json::from_str::<Value>(&line.text) else { return };
        let is_main = parent.is_empty();
        match (text(&row["type"]), text(&row["subtype"])) {
            // A branch of a conversation begins with a copy of it.
            _ if row.get("forkedFrom").is_some() => return,
            ("assistant", _) if row["isApiErrorMessage"] == true && is_main => self.close(api_failure(&row)),
            // What the program writes in the model's place when it resumes.
            ("assistant", _) if row["message"]["model"] == "<synthetic>" => {}
            ("assistant", _) => {
                if let Some(turn) = &mut self.turn {
                    turn.count(&row["message"]);
                    if is_main {
                        turn.closed = None;
                    }
                }
                if show_message(&mut self.calls, parent, &row["message"], false, effects).is_none() {
                    effects.unknown(&format!("{TITLE} {}", self.status.version), "assistant", &line);
                }
            }
            ("user", _) => self.user_row(parent, &row, effects),
            ("system", "turn_duration") if is_main => self.close(Ending::Finished),
            ("system", "compact_boundary") if is_main => effects.notice(NoticeLevel::Info, SUMMARISED),
            // The rest is the program's own bookkeeping.
            _ => return,
        }
        effects.output(raw(line));
    }

    fn close(&mut self, ending: Ending) {
        let Some(turn) = &mut self.turn else { return };
        turn.unwritten -= 1;
        if ending != Ending::Finished || turn.closed.is_none() {
            turn.closed = Some(ending);
        }
    }

    fn user_row(&mut self, parent: &str, row: &Value, effects: &mut Effects) {
        let content = &row["message"]["content"];
        for block in items(content) {
            if block["type"] == "tool_result" && self.calls.is_shown(text(&block["tool_use_id"])) {
                self.calls.finish(parent, block, effects);
            }
        }
        if !parent.is_empty() {
            return;
        }
        if let Some(turn) = &mut self.turn {
            if row.get("origin").is_some() {
                turn.closed = None;
            } else if text(&content[0]["text"]).starts_with("[Request interrupted by user") {
                (turn.closed, turn.unwritten) = (Some(Ending::Interrupted), 0);
            }
        }
        // No hook tells of these. A message has an origin, so its text cannot pass for one.
        let tagged = |tag: &str| {
            let inside = text(content).strip_prefix(&format!("<{tag}>"))?;
            Some(inside.split_once(&format!("</{tag}>"))?.0).filter(|_| row.get("origin").is_none())
        };
        if let Some(command) = tagged("bash-input") {
            effects.notice(NoticeLevel::Info, format!("Run by hand in the terminal: {command}"));
        } else if let Some(command) = tagged("command-name") {
            effects.notice(NoticeLevel::Info, format!("Used in the terminal: {command}"));
        }
    }
}
