//! A session's running agent, and whether it still is what the session asks for.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use belay_adapters::{Conversation, Output, Profile};
use belay_gate::{Disk, Policy, PolicyFile, Scene};
use belay_proto::{Agent, Assignment, PermissionMode};
use belay_sandbox::{Cell, HostRequest};
use belay_secrets::Masker;
use belay_workspace::Workspace;
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

/// A running agent, and all that the gate needs to judge its calls.
pub struct Live {
    pub conversation: Box<dyn Conversation>,
    pub outputs: mpsc::Receiver<Output>,
    pub hosts: mpsc::Receiver<HostRequest>,
    pub proxied: mpsc::Receiver<crate::mcp::Proxied>,
    /// What went wrong with its MCP servers, until the transcript has it.
    pub mcp_warnings: Vec<String>,
    pub profile: &'static Profile,
    /// Where its model calls go; empty if Belay makes none for it.
    pub origin: String,
    /// Whether its model calls go through the gateway.
    pub metered: bool,
    /// Why the gateway forbade the latest of them, if it did.
    pub refusal: Option<watch::Receiver<Option<String>>>,
    /// See the model proxy's.
    pub retry_at: watch::Receiver<Option<i64>>,
    pub model_spoke: Arc<AtomicBool>,
    pub cell: Arc<Cell>,
    pub workspace: Workspace,
    /// With the workspace's own folder as `cwd`, and the default mode.
    pub scene: Scene,
    pub disk: Disk,
    pub repository_policies: Vec<PolicyFile>,
    /// It has no earlier conversation, and has not been told the task yet.
    pub knows_nothing: bool,
    /// Whether it was given the browser for its task.
    pub browses: bool,
    /// For its first message: what the task has done in an earlier browser.
    pub recap: Option<String>,
    pub openings: Openings,
    pub started_with: (Agent, Vec<String>),
    pub vault: watch::Receiver<Masker>,
    pub mcp_edits: watch::Receiver<()>,
    pub skills: crate::skills::Given,
    pub _port: AbortOnDropHandle<()>,
}

/// What policy opens in a sandbox.
#[derive(PartialEq)]
pub struct Openings {
    pub folders: Vec<PathBuf>,
    pub ports: Vec<u16>,
    repositories: Vec<String>,
}

impl Openings {
    pub fn of(policy: &Policy, home: &Path, repositories: Vec<String>) -> Self {
        let ports = policy
            .node
            .iter()
            .flat_map(|file| repositories.iter().flat_map(|name| file.host_ports(name)))
            .collect();
        Self { folders: policy.approved_directories(home), ports, repositories }
    }
}

impl Live {
    /// The mode that it started with. A later edit may not have been accepted on this node.
    pub fn permission_mode(&self) -> PermissionMode {
        self.started_with.0.permission_mode()
    }

    /// Whether the model has written since this was last asked. A program in a terminal reports only whole blocks.
    pub fn is_mid_block(&self) -> bool {
        self.conversation.terminal().is_some() && self.model_spoke.swap(false, Ordering::Relaxed)
    }

    pub fn is_enclosed_as(&self, policy: &Policy) -> bool {
        self.openings == Openings::of(policy, &self.scene.home, self.openings.repositories.clone())
    }

    /// Whether the agent's settings, repositories, skills, secrets or MCP servers have changed since it started.
    pub fn is_outdated(&self, assignment: &Assignment) -> bool {
        self.started_with != (settings_of(assignment), assignment.repos.clone())
            || self.skills.is_outdated(assignment)
            || self.browses != assignment.browses
            || self.vault.has_changed().unwrap_or(true)
            || self.mcp_edits.has_changed().unwrap_or(true)
    }

    /// Returns the newest state to resume from, if the agent reported one on its way out.
    pub async fn stop(mut self: Box<Self>) -> Option<String> {
        let mut resume = None;
        let stopped = self.conversation.stop();
        tokio::pin!(stopped);
        loop {
            tokio::select! {
                biased;
                Some(output) = self.outputs.recv() => if let Output::Resumable(state) = output {
                    resume = Some(state);
                },
                () = &mut stopped => return resume,
            }
        }
    }
}

/// The agent without the fields that only describe its present state, and with a conversation's mode.
pub fn settings_of(assignment: &Assignment) -> Agent {
    let agent = assignment.agent.clone().unwrap_or_default();
    let chosen = assignment.conversation.as_ref().and_then(|conversation| conversation.mode);
    let permission_mode = chosen.unwrap_or(agent.permission_mode);
    Agent { is_default: false, state: 0, problem: String::new(), permission_mode, ..agent }
}
