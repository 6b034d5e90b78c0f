//! What a conversation reports, and the answers that it takes.

use std::path::PathBuf;

use belay_proto::event::Body;
use serde_json::Value;

#[derive(Debug, Clone, PartialEq)]
#[allow(clippy::large_enum_variant)]
pub enum Output {
    /// An entry for the transcript. `parent_call_id` is set for a sub-agent's.
    Event {
        parent_call_id: String,
        body: Body,
    },
    /// A call that waits for an answer. Its `ToolCall` event has been sent.
    Call(Call),
    /// The call no longer waits, and did not run.
    Withdrawn(CallKey),
    /// The state to resume from, whenever it changes.
    Resumable(String),
    /// There was nothing to resume: the agent knows nothing of earlier turns.
    Forgot,
    /// A prompt has reached the adapter. An `Idle` that comes before this knew nothing of that prompt.
    Prompted,
    /// A person gave the agent this message in its terminal.
    Typed(String),
    Busy,
    /// No turn and no background agent is running, and every prompt has been taken up.
    Idle(Ending),
    /// A line that the program printed, for debugging. It follows what the line was turned into.
    Raw(String),
    /// As `Raw`, for a line that streams a piece of something. It is a sign of life, and must not be kept: a secret
    /// that is spread over several could not be masked.
    Fragment(String),
    /// The program ended by itself: the cause, with the end of its stderr. Nothing follows.
    Exited(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Finished,
    Interrupted,
    /// Names the cause.
    Failed(String),
    /// A subscription's usage limit. `resets_at` is in Unix milliseconds.
    Limited {
        reason: String,
        resets_at: Option<i64>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub key: CallKey,
    /// The id of its `ToolCall` event.
    pub call_id: String,
    /// The name and `input` are those of Claude Code's tool for the job, whatever the backend.
    pub tool: String,
    pub input: Value,
    /// The shell's current folder, when known.
    pub cwd: Option<PathBuf>,
}

/// Names a waiting call within its conversation.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct CallKey(pub(crate) String);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    Allow,
    /// Run this shell command in place of the one that was asked for.
    Replace {
        command: String,
    },
    /// The node did the file operation itself, with this result.
    Performed {
        output: String,
    },
    Deny {
        message: String,
    },
    /// The chosen values, for each question in order.
    Answers(Vec<Vec<String>>),
}
