//! Drives a protocol without a program.

mod mishaps;

pub use belay_mutation::seeded;
use belay_proto::event::Body;
pub use mishaps::mishaps;
use proptest::{prelude::*, sample::Index};
use serde_json::Value;

use crate::{
    Answer, Call, Output,
    lines::Line,
    protocol::{Effects, Protocol},
};

pub struct Bench<P> {
    pub protocol: P,
    pub effects: Effects,
}

impl<P: Protocol> Bench<P> {
    pub fn new(protocol: P) -> Self {
        Self { protocol, effects: Effects::default() }
    }

    pub fn receive(&mut self, line: impl ToString) {
        self.protocol.receive(&Line { text: line.to_string(), shortened: false }, &mut self.effects);
    }

    pub fn prompt(&mut self, text: &str) {
        self.protocol.prompt(text.into(), &mut self.effects);
    }

    pub fn interrupt(&mut self) {
        self.protocol.interrupt(&mut self.effects);
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.effects.outputs.iter().filter_map(|output| match output {
            Output::Call(call) => Some(call),
            _ => None,
        })
    }

    /// Answers the newest call.
    pub fn answer(&mut self, answer: Answer) {
        let key = self.calls().last().expect("a call").key.clone();
        self.protocol.answer(&key, answer, &mut self.effects);
    }

    /// The frames sent since the last look.
    pub fn sent(&mut self) -> Vec<Value> {
        let bytes: Vec<u8> = self.effects.input.drain(..).collect();
        serde_json::Deserializer::from_slice(&bytes).into_iter().map(Result::unwrap).collect()
    }

    /// The outputs so far, a line each.
    pub fn transcript(&self) -> String {
        self.effects.outputs.iter().map(|output| describe(output) + "\n").collect()
    }
}

fn describe(output: &Output) -> String {
    let (parent, body) = match output {
        Output::Event { parent_call_id, body } => (parent_call_id, body),
        Output::Call(call) => return format!("ask {} {} in {:?}", call.tool, call.input, call.cwd),
        Output::Withdrawn(_) => return "Withdrawn".into(),
        other => return format!("{other:?}"),
    };
    let mark = |starts_block| if starts_block { "" } else { "+" };
    let line = match body {
        Body::Text(delta) => format!("text{} {:?}", mark(delta.starts_block), delta.text),
        Body::Reasoning(delta) => format!("reasoning{} {:?}", mark(delta.starts_block), delta.text),
        Body::ToolCall(call) => format!("call {} {} {:?} {:?}", call.id, call.tool, call.summary, call.diff),
        Body::ToolResult(result) => {
            let first = result.output.lines().next().unwrap_or_default();
            format!("result {} error={} {first:?}", result.call_id, result.is_error)
        }
        Body::Todos(todos) => {
            format!(
                "todos {:?}",
                todos.items.iter().map(|todo| (&todo.text, todo.state())).collect::<Vec<_>>()
            )
        }
        Body::TurnEnd(end) => format!(
            "end {:?} {:?} ${:.6} in={} out={}",
            end.outcome(),
            end.error,
            end.cost_usd,
            end.input_tokens,
            end.output_tokens
        ),
        Body::Notice(notice) => format!("notice {:?} {}", notice.level(), notice.text),
        other => format!("{other:?}"),
    };
    if parent.is_empty() { line } else { format!("  under {parent}: {line}") }
}

/// One of `frames` with a field, at any depth, replaced by a value of some other type.
pub fn damaged(frames: Vec<Value>) -> impl Strategy<Value = Value> {
    (prop::sample::select(frames), path(), junk()).prop_map(|(mut frame, path, junk)| {
        *field(&mut frame, &path) = junk;
        frame
    })
}

fn junk() -> impl Strategy<Value = Value> {
    let junk = serde_json::json!([null, true, -1, 1e300, u64::MAX, "", "\u{0}", [], [[]], {}, {"type": 1}]);
    prop::sample::select(junk.as_array().unwrap().clone())
}

fn path() -> impl Strategy<Value = Vec<Index>> {
    prop::collection::vec(any::<Index>(), 1..8)
}

fn field<'a>(frame: &'a mut Value, path: &[Index]) -> &'a mut Value {
    path.iter().fold(frame, |value, index| {
        let size = value.as_object().map(|fields| fields.len()).or(value.as_array().map(Vec::len));
        match (value, size) {
            (Value::Object(fields), Some(size @ 1..)) => fields.values_mut().nth(index.index(size)).unwrap(),
            (Value::Array(items), Some(size @ 1..)) => &mut items[index.index(size)],
            (leaf, _) => leaf,
        }
    })
}
