//! Follows each tool call from the model's message, through the gate, to its result.

use std::{collections::HashMap, path::PathBuf};

use belay_proto::{Todos, ToolResult, event::Body};
use serde_json::{Value, json, value::RawValue};

use super::frame::{self, HookInput, Request};
use crate::{
    Answer, Call, CallKey, Output,
    protocol::{Effects, NO_RESULT, UNFIT_ANSWER, UNREADABLE_CALL, performed_message},
    tools::{items, result_text, text, todos},
};

const NO_ISOLATION: &str = "Sub-agents share this task's worktree. Call Agent again without `isolation`.";

#[derive(Default)]
pub struct Calls {
    /// By tool-use id, until the result comes.
    open: HashMap<String, Open>,
    /// By request id, until the node answers.
    waiting: HashMap<CallKey, Waiting>,
    /// The call that started each running sub-agent.
    parents: HashMap<String, String>,
}

#[derive(Default)]
struct Open {
    /// The call that it is shown under (empty for the main agent), once it has been shown.
    parent: Option<String>,
    cwd: Option<PathBuf>,
    /// The list that takes effect if the call succeeds.
    todos: Option<Todos>,
    /// The result of a call that the node carried out itself.
    performed: Option<String>,
}

struct Waiting {
    call_id: String,
    tool: String,
    input: Box<RawValue>,
}

impl Calls {
    /// Shows a call once, whether its message or its request comes first.
    pub fn show(&mut self, parent: &str, id: &str, tool: &str, input: &Value, effects: &mut Effects) {
        let open = self.open.entry(id.to_owned()).or_default();
        if open.parent.is_none() {
            open.parent = Some(parent.to_owned());
            open.todos = (tool == "TodoWrite" && parent.is_empty()).then(|| todos(input));
            effects.tool_call(parent, id, tool, input);
        }
    }

    /// The hook sends every call on to `can_use_tool`, where it can wait for a person without a time limit.
    pub fn hook(&mut self, request_id: &str, request: &Request, effects: &mut Effects) {
        let ask = json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}});
        effects.send(&frame::response(request_id, ask));
        if let Some(HookInput { cwd, tool_use_id }) = frame::read(request.input) {
            self.set_cwd(tool_use_id, Some(cwd));
        }
    }

    pub fn set_cwd(&mut self, id: String, cwd: Option<PathBuf>) {
        self.open.entry(id).or_default().cwd = cwd;
    }

    pub fn is_shown(&self, id: &str) -> bool {
        self.open.get(id).is_some_and(|open| open.parent.is_some())
    }

    pub fn ask(&mut self, request_id: &str, request: Request, effects: &mut Effects) {
        if let Err(why) = self.submit(CallKey(request_id.to_owned()), request, effects) {
            effects.send(&frame::denial(request_id, why));
        }
    }

    /// Puts a call to the node, or says why it is denied without that.
    pub fn submit(
        &mut self,
        key: CallKey,
        request: Request,
        effects: &mut Effects,
    ) -> Result<(), &'static str> {
        let (Some(tool), Some(call_id), Some(raw), Some(input)) =
            (request.tool_name, request.tool_use_id, request.input, frame::read::<Value>(request.input))
        else {
            return Err(UNREADABLE_CALL);
        };
        let parent = request.agent_id.and_then(|agent| self.parents.get(&agent).cloned()).unwrap_or_default();
        self.show(&parent, &call_id, &tool, &input, effects);
        // For that, Claude Code itself would run git, and so the worktree's hooks, outside the commands' confinement.
        if tool == "Agent" && !input["isolation"].is_null() {
            return Err(NO_ISOLATION);
        }
        let cwd = self.open.get(&call_id).and_then(|open| open.cwd.clone());
        let waiting = Waiting { call_id: call_id.clone(), tool: tool.clone(), input: raw.to_owned() };
        self.waiting.insert(key.clone(), waiting);
        effects.output(Output::Call(Call { key, call_id, tool, input, cwd }));
        Ok(())
    }

    pub fn answer(&mut self, key: &CallKey, answer: Answer, effects: &mut Effects) {
        if let Some(decision) = self.decide(key, answer) {
            effects.send(&frame::response(&key.0, decision));
        }
    }

    /// The answer as Claude Code takes it. None if the call no longer waits.
    pub fn decide(&mut self, key: &CallKey, answer: Answer) -> Option<Value> {
        let call = self.waiting.remove(key)?;
        let input = || frame::read::<Value>(Some(&call.input)).filter(Value::is_object);
        let allow_with = |mut input: Value, field: &str, value: Value| {
            input[field] = value;
            json!({"behavior": "allow", "updatedInput": input})
        };
        let reply = match answer {
            Answer::Allow => Some(json!({"behavior": "allow"})),
            Answer::Deny { message } => Some(frame::deny(&message)),
            Answer::Replace { command } if call.tool == "Bash" => {
                input().map(|input| allow_with(input, "command", command.into()))
            }
            Answer::Answers(answers) if call.tool == "AskUserQuestion" => input().map(|input| {
                let questions = items(&input["questions"]).iter().map(|question| text(&question["question"]));
                let answers = questions.zip(answers.iter().map(|values| values.join(", "))).collect();
                allow_with(input, "answers", answers)
            }),
            // Only a denial can carry a result from outside to the model.
            Answer::Performed { output } => {
                let reply = frame::deny(&performed_message(&output));
                self.open.entry(call.call_id.clone()).or_default().performed = Some(output);
                Some(reply)
            }
            Answer::Replace { .. } | Answer::Answers(_) => None,
        };
        Some(reply.unwrap_or_else(|| frame::deny(UNFIT_ANSWER)))
    }

    pub fn withdraw(&mut self, request_id: &str, effects: &mut Effects) {
        if let Some((key, _)) = self.waiting.remove_entry(&CallKey(request_id.to_owned())) {
            effects.output(Output::Withdrawn(key));
        }
    }

    pub fn finish(&mut self, parent: &str, block: &Value, effects: &mut Effects) {
        let call_id = text(&block["tool_use_id"]).to_owned();
        let open = self.open.remove(&call_id).unwrap_or_default();
        let (output, is_error) = match open.performed {
            Some(output) => (output, false),
            None => (result_text(&block["content"]), block["is_error"] == true),
        };
        effects.event(parent, Body::ToolResult(ToolResult { call_id, output, is_error, full_bytes: 0 }));
        if let Some(todos) = open.todos.filter(|_| !is_error) {
            effects.event(parent, Body::Todos(todos));
        }
    }

    pub fn sub_agent_started(&mut self, id: &str, call_id: &str) {
        self.parents.insert(id.into(), call_id.into());
    }

    pub fn task_ended(&mut self, frame: &Value) {
        self.parents.remove(text(&frame["task_id"]));
    }

    /// Once the program is idle, no call waits or runs.
    pub fn clear(&mut self, effects: &mut Effects) {
        effects.outputs.extend(self.waiting.drain().map(|(key, _)| Output::Withdrawn(key)));
        // The calls of a sub-agent that was stopped get no result of their own.
        for (call_id, parent) in self.open.drain().filter_map(|(id, open)| Some((id, open.parent?))) {
            let result = ToolResult { call_id, output: NO_RESULT.into(), is_error: true, full_bytes: 0 };
            effects.event(&parent, Body::ToolResult(result));
        }
    }
}
