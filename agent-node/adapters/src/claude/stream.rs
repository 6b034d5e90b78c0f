//! Turns Claude Code's frames into outputs.

use std::mem;

use belay_proto::{NoticeLevel, event::Body};
use serde_json::Value;

use super::{
    calls::Calls,
    frame::{self, Frame, Request, StreamEvent},
    turns::Turns,
};
use crate::{
    Answer, CallKey, Ending, Output,
    lines::Line,
    protocol::{Effects, Protocol, UNREADABLE_CALL, delta},
    tools::{items, text},
};

pub const SUMMARISED: &str = "The conversation was summarised to fit the model's context.";

/// Kinds of frame that say nothing that the transcript lacks.
const QUIET_FRAMES: &[&str] = &[
    "auth_status",
    "control_response",
    "keep_alive",
    "prompt_suggestion",
    "rate_limit_event",
    "tool_progress",
    "tool_use_summary",
];
const QUIET_SYSTEM_FRAMES: &[&str] = &[
    "background_tasks_changed",
    "commands_changed",
    "hook_progress",
    "hook_response",
    "hook_started",
    "permission_denied",
    "status",
    "task_progress",
    "task_updated",
    "thinking_tokens",
    "ui_invalidate",
    "vcs_state_changed",
];

pub struct Stream {
    /// The program and its version, for notices.
    program: String,
    session_id: String,
    calls: Calls,
    turns: Turns,
    /// The block in progress has been shown as deltas, so the message that repeats it is not.
    streamed: bool,
}

impl Stream {
    pub fn new(program: String, session_id: String) -> Self {
        Self { program, session_id, calls: Calls::default(), turns: Turns::default(), streamed: false }
    }

    /// `None` for a frame of an unknown kind or shape.
    fn frame(&mut self, frame: &Frame, line: &Line, effects: &mut Effects) -> Option<()> {
        let parent = frame.parent_tool_use_id.as_deref().unwrap_or_default();
        let whole = || serde_json::from_str::<Value>(&line.text).ok();
        if frame.kind == "stream_event" || frame.subtype.as_deref() == Some("thinking_tokens") {
            effects.mark_fragment();
        }
        match &*frame.kind {
            "stream_event" if parent.is_empty() => self.stream_event(frame::read(frame.event)?, effects),
            "assistant" if frame.is_api_error_message && parent.is_empty() => self.turns.api_error(&whole()?),
            "assistant" => self.assistant(parent, &frame::read(frame.message)?, effects)?,
            "user" => {
                let message: Value = frame::read(frame.message)?;
                for block in items(&message["content"]).iter().filter(|block| block["type"] == "tool_result")
                {
                    self.calls.finish(parent, block, effects);
                }
            }
            "control_request" => self.request(frame.request_id.as_ref()?, frame, line, effects),
            "control_cancel_request" => self.calls.withdraw(frame.request_id.as_ref()?, effects),
            "command_lifecycle" => self.turns.lifecycle(&whole()?, effects),
            "result" => self.turns.result(&whole()?, effects),
            "system" => match frame.subtype.as_deref()? {
                subtype if QUIET_SYSTEM_FRAMES.contains(&subtype) => {}
                subtype => self.system(subtype, &whole()?, effects)?,
            },
            // A sub-agent's text is shown from its whole messages.
            "stream_event" => {}
            kind => QUIET_FRAMES.contains(&kind).then_some(())?,
        }
        Some(())
    }

    fn stream_event(&mut self, event: StreamEvent, effects: &mut Effects) {
        let (text, body): (_, fn(_) -> _) = match (event.kind, event.delta.text, event.delta.thinking) {
            ("content_block_delta", Some(text), _) => (text, Body::Text),
            ("content_block_delta", _, Some(text)) => (text, Body::Reasoning),
            ("message_start" | "content_block_start", ..) => return self.streamed = false,
            _ => return,
        };
        if !text.is_empty() {
            effects.event("", body(delta(text, !mem::replace(&mut self.streamed, true))));
        }
    }

    fn assistant(&mut self, parent: &str, message: &Value, effects: &mut Effects) -> Option<()> {
        let streamed = parent.is_empty() && mem::take(&mut self.streamed);
        if parent.is_empty() {
            self.turns.recovered();
        }
        show_message(&mut self.calls, parent, message, streamed, effects)
    }

    fn request(&mut self, id: &str, frame: &Frame, line: &Line, effects: &mut Effects) {
        let request: Option<Request> = frame::read(frame.request);
        match request {
            Some(request) if request.subtype == "hook_callback" => self.calls.hook(id, &request, effects),
            Some(request) if request.subtype == "can_use_tool" && line.shortened => {
                effects.send(&frame::denial(id, UNREADABLE_CALL));
            }
            Some(request) if request.subtype == "can_use_tool" => self.calls.ask(id, request, effects),
            _ => {
                effects.send(&frame::refusal(id));
                let subtype = request.map(|request| request.subtype).unwrap_or_default();
                effects.unknown(&self.program, &format!("request {subtype}, which was refused"), line);
            }
        }
    }

    fn system(&mut self, subtype: &str, frame: &Value, effects: &mut Effects) -> Option<()> {
        match subtype {
            "init" => {
                let id = frame["session_id"].as_str()?;
                if id != self.session_id {
                    self.session_id = id.to_owned();
                    effects.output(Output::Resumable(id.to_owned()));
                }
            }
            "session_state_changed" => {
                let running = frame["state"].as_str()? != "idle";
                if !running {
                    self.calls.clear(effects);
                }
                self.turns.state_changed(running, effects);
            }
            "api_retry" => self.turns.api_retry(frame, effects),
            "task_started" => {
                self.calls.sub_agent_started(text(&frame["task_id"]), text(&frame["tool_use_id"]))
            }
            "task_notification" => self.calls.task_ended(frame),
            "compact_boundary" => effects.notice(NoticeLevel::Info, SUMMARISED),
            "model_fallback" => {
                let (from, to) = (frame["original_model"].as_str()?, frame["fallback_model"].as_str()?);
                effects.notice(NoticeLevel::Warning, format!("Claude Code switched from {from} to {to}."));
            }
            "informational" => effects.notice(NoticeLevel::Info, frame["content"].as_str()?),
            "notification" => effects.notice(NoticeLevel::Info, frame["text"].as_str()?),
            _ => return None,
        }
        Some(())
    }
}

/// Shows a whole message of the model's, without its prose if that was `streamed`. None for an unknown shape.
pub fn show_message(
    calls: &mut Calls,
    parent: &str,
    message: &Value,
    streamed: bool,
    effects: &mut Effects,
) -> Option<()> {
    for block in message["content"].as_array()? {
        let (prose, body): (_, fn(_) -> _) = match text(&block["type"]) {
            "text" => (block["text"].as_str()?, Body::Text),
            "thinking" => (block["thinking"].as_str()?, Body::Reasoning),
            "redacted_thinking" => continue,
            "tool_use" => {
                calls.show(parent, block["id"].as_str()?, block["name"].as_str()?, &block["input"], effects);
                continue;
            }
            _ => return None,
        };
        if !streamed && !prose.is_empty() {
            effects.event(parent, body(delta(prose.to_owned(), true)));
        }
    }
    Some(())
}

impl Protocol for Stream {
    fn receive(&mut self, line: &Line, effects: &mut Effects) {
        let Ok(frame) = serde_json::from_str::<Frame>(&line.text) else {
            return effects.unknown(&self.program, "not a frame", line);
        };
        if self.frame(&frame, line, effects).is_none() {
            let kind = format!("{} {}", frame.kind, frame.subtype.unwrap_or_default());
            effects.unknown(&self.program, kind.trim_end(), line);
        }
    }

    fn prompt(&mut self, text: String, effects: &mut Effects) {
        self.turns.prompt(&text, effects);
    }

    fn interrupt(&mut self, effects: &mut Effects) {
        self.turns.stop(Ending::Interrupted, effects);
    }

    fn answer(&mut self, key: &CallKey, answer: Answer, effects: &mut Effects) {
        self.calls.answer(key, answer, effects);
    }
}
