//! Answers Claude Code's hooks. One that is dropped unanswered fails, which blocks its call.

use std::{
    collections::{HashMap, HashSet},
    mem,
    path::PathBuf,
};

use belay_proto::NoticeLevel;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tokio::sync::oneshot;

use super::{session::Session, typist::DRAFT_MARK};
use crate::{
    Answer, CallKey, Output,
    claude::frame::{self, Request},
    lines::Line,
    protocol::{Effects, UNREADABLE_CALL},
};

/// How long a call is held for the transcript to reach it, so that it is shown after the text that led to it.
const TRANSCRIPT_LAG_MS: u64 = 3000;
/// How the program itself tells the model that background work has ended.
const NOTIFICATION: &str = "<task-notification>";
/// These open a dialog unless the hook gives their input.
const INTERACTIVE: [&str; 2] = ["AskUserQuestion", "ExitPlanMode"];

type Reply = oneshot::Sender<Value>;

#[derive(Deserialize)]
struct Event {
    hook_event_name: String,
    #[serde(default)]
    prompt: String,
    #[serde(default)]
    tool_name: String,
    #[serde(default)]
    tool_use_id: String,
    tool_input: Option<Box<RawValue>>,
    agent_id: Option<String>,
    cwd: Option<PathBuf>,
}

#[derive(Default)]
pub struct Gate {
    /// With when each stops waiting for the transcript.
    held: Vec<(u64, Event, Reply)>,
    asked: HashMap<CallKey, (Event, Reply)>,
    /// The tools of the calls that the node has allowed in this turn.
    allowed: HashSet<String>,
}

impl Session {
    pub fn hook(&mut self, line: &Line, reply: Reply, now: u64, effects: &mut Effects) {
        let Ok(event) = serde_json::from_str::<Event>(&line.text) else { return };
        let answer = match event.hook_event_name.as_str() {
            "PreToolUse" if line.shortened || event.tool_use_id.is_empty() => {
                verdict(&frame::deny(UNREADABLE_CALL))
            }
            "PreToolUse" => {
                self.working(now, effects);
                return self.gate.held.push((now + TRANSCRIPT_LAG_MS, event, reply));
            }
            // Claude Code asks again about some calls that have passed the gate, such as a write to `.git`.
            "PermissionRequest" => {
                let decision = if self.gate.allowed.contains(&event.tool_name) {
                    json!({"behavior": "allow"})
                } else {
                    frame::deny("This call has not passed Belay's gate.")
                };
                json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}})
            }
            "UserPromptSubmit" => self.submitted(event.prompt, now, effects),
            "Stop" | "StopFailure" => {
                self.working(now, effects).unwritten += 1;
                json!({})
            }
            _ => return,
        };
        _ = reply.send(answer);
    }

    fn submitted(&mut self, prompt: String, now: u64, effects: &mut Effects) -> Value {
        if !prompt.starts_with(NOTIFICATION) && !self.typist.confirm(&prompt, &self.status, now, effects) {
            if prompt.contains(DRAFT_MARK) {
                let reason =
                    format!("This draft was put aside for a message. Remove the {DRAFT_MARK} to send it.");
                return json!({"decision": "block", "reason": reason});
            }
            if self.typist.was_used() {
                effects.output(Output::Typed(prompt.trim().to_owned()));
            // A message that an interrupt overtakes is reported twice.
            } else if prompt != self.prompt {
                effects.notice(NoticeLevel::Info, format!("Claude Code told its model: {prompt}"));
            }
        }
        self.prompt = prompt;
        let turn = self.working(now, effects);
        (turn.prompted, turn.acted) = (true, now);
        json!({})
    }

    /// Passes on the calls that are due, and withdraws those whose hook the program has given up.
    pub fn review_calls(&mut self, now: u64, effects: &mut Effects) {
        for (due, event, reply) in mem::take(&mut self.gate.held) {
            if self.stopping.is_some() {
                _ = reply.send(verdict(&frame::deny("The turn was interrupted.")));
            } else if now < due && !self.calls.is_shown(&event.tool_use_id) {
                self.gate.held.push((due, event, reply));
            } else if !reply.is_closed() {
                self.ask(event, reply, effects);
            }
        }
        for (key, _) in self.gate.asked.extract_if(|_, (_, reply)| reply.is_closed()) {
            self.calls.withdraw(&key.0, effects);
        }
    }

    fn ask(&mut self, event: Event, reply: Reply, effects: &mut Effects) {
        // Not the call's id, which the model chooses and could repeat.
        let key = CallKey(uuid::Uuid::new_v4().to_string());
        self.calls.set_cwd(event.tool_use_id.clone(), event.cwd.clone());
        let request = Request {
            subtype: String::new(),
            tool_name: Some(event.tool_name.clone()),
            tool_use_id: Some(event.tool_use_id.clone()),
            agent_id: event.agent_id.clone(),
            input: event.tool_input.as_deref(),
        };
        match self.calls.submit(key.clone(), request, effects) {
            Ok(()) => _ = self.gate.asked.insert(key, (event, reply)),
            Err(why) => _ = reply.send(verdict(&frame::deny(why))),
        }
    }

    pub fn answer(&mut self, key: &CallKey, answer: Answer) {
        let (Some((event, reply)), Some(mut decision)) =
            (self.gate.asked.remove(key), self.calls.decide(key, answer))
        else {
            return;
        };
        if decision["behavior"] == "allow" {
            if INTERACTIVE.contains(&event.tool_name.as_str()) && decision["updatedInput"].is_null() {
                decision["updatedInput"] = frame::read(event.tool_input.as_deref()).unwrap_or_default();
            }
            self.gate.allowed.insert(event.tool_name);
        }
        _ = reply.send(verdict(&decision));
    }
}

/// A decision of the headless protocol, in a hook's words.
fn verdict(decision: &Value) -> Value {
    let mut output = json!({"hookEventName": "PreToolUse", "permissionDecision": decision["behavior"]});
    for (from, to) in [("message", "permissionDecisionReason"), ("updatedInput", "updatedInput")] {
        if let Some(value) = decision.get(from) {
            output[to] = value.clone();
        }
    }
    json!({"hookSpecificOutput": output})
}
