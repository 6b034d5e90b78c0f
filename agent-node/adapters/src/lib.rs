//! Drives each agent program, and turns its output into one event type.
//!
//! An adapter decides nothing: it reports each call, and passes on the answer that it is given. It neither cuts
//! nor masks text.

mod acp;
mod adapter;
mod claude;
mod codex;
mod driver;
mod instructions;
mod lines;
mod opencode;
mod output;
mod process;
mod protocol;
mod rpc;
mod terminal;
#[cfg(test)]
mod testing;
mod tools;

use belay_proto::Backend;

pub use adapter::{
    Adapter, Conversation, Dialect, Error, HOOK_PATH, Hook, Profile, Provider, Setup, TOKEN_VARIABLE,
};
pub use output::{Answer, Call, CallKey, Ending, Output};
pub use protocol::RATE_LIMIT_PATIENCE;
pub use terminal::{Style, Terminal};
pub use tools::{edit_diff, questions, summary};

/// The adapter for a backend, if this build has one.
pub fn adapter(backend: Backend) -> Option<&'static dyn Adapter> {
    match backend {
        Backend::ClaudeCode => Some(&claude::Claude),
        Backend::Acp => Some(&acp::Acp),
        Backend::Codex => Some(&codex::Codex),
        Backend::Opencode => Some(&opencode::OpenCode),
        Backend::Tmux => Some(&claude::tmux::Tmux),
        Backend::Unspecified => None,
    }
}
