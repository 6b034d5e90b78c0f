//! The node's settings. The CLI layers them; every key can be set in `config.yaml` or as `BELAY_<KEY>`.

use serde::{Deserialize, Serialize};

/// A limit of 0 switches that limit off.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Empty for the machine's host name.
    pub node_name: String,
    /// The ids of the people who may start, message and approve here, separated by commas.
    pub delegates: String,
    pub sandbox: bool,
    /// Whether a new key goes to the OS keyring, where there is one.
    pub keyring: bool,
    /// The owner's consent to run ACP agents, which choose what they ask about, with no sandbox.
    pub unconfined_acp: bool,
    /// The owner's consent to `/auto` in conversations, on a server that does not share this home.
    pub auto_conversations: bool,
    /// Whether the owner's edits on a server that shares this home need no `belay accept`.
    pub accept_own_edits: bool,
    pub approval_timeout_secs: u64,
    pub silent_agent_secs: u64,
    pub silent_tool_secs: u64,
    pub stop_garbled_turns: bool,
    pub todo_nudges: u32,
    /// How long an idle session keeps its process.
    pub idle_release_secs: u64,
    /// How many idle sessions keep theirs.
    pub idle_processes: usize,
    /// How long the workspace of a finished task stays.
    pub workspace_keep_secs: u64,
    /// The language of dictation: a code such as `de`, or `auto`.
    pub voice_language: String,
    /// How long the speech model stays loaded after its last use.
    pub voice_idle_secs: u64,
    /// The AI approver is off while this is empty.
    pub approver_model: String,
    pub approver_base_url: String,
    /// The name of the secret that holds the approver's API key.
    pub approver_secret: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            node_name: String::new(),
            delegates: String::new(),
            sandbox: true,
            keyring: true,
            unconfined_acp: false,
            auto_conversations: false,
            accept_own_edits: true,
            approval_timeout_secs: 24 * 3600,
            silent_agent_secs: 300,
            silent_tool_secs: 90,
            stop_garbled_turns: true,
            todo_nudges: 5,
            idle_release_secs: 1800,
            idle_processes: 4,
            workspace_keep_secs: 7 * 24 * 3600,
            voice_language: "auto".into(),
            voice_idle_secs: 300,
            approver_model: String::new(),
            approver_base_url: "https://api.anthropic.com".into(),
            approver_secret: "approver".into(),
        }
    }
}

impl Settings {
    /// What others see this machine as.
    pub fn name(&self) -> String {
        let host_name = || hostname::get().unwrap_or_else(|_| "node".into()).to_string_lossy().into_owned();
        if self.node_name.is_empty() { host_name() } else { self.node_name.clone() }
    }
}
