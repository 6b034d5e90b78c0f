//! The MCP servers of agents. The node alone talks to them, and serves each session the tools that it may call.

mod browser;
mod file;
mod local;
mod oauth;
mod proxy;
pub mod queries;
mod remote;
mod start_up;
mod steps;
mod team_token;
mod upstream;

use std::{
    path::PathBuf,
    sync::{Arc, Weak},
};

use belay_proto::{
    Agent,
    catalog::documents::McpServer,
    mcp::{BROWSER, plain_tool_name, tools_of},
};
use belay_sandbox::{Cell, HostRequest, Plan};
use futures::future::join_all;
use tokio::sync::mpsc;

pub use self::{
    file::read_file,
    oauth::{SignIns, tokens_in},
    proxy::Proxied,
    start_up::start_up_egress,
    steps::Step,
};
use self::{proxy::Proxy, upstream::Upstream};
use crate::{loopback::Loopback, machine::Machine};

/// A server that the node's owner has accepted.
#[derive(Clone)]
pub struct Definition {
    pub name: String,
    pub source: Source,
}

#[derive(Clone)]
pub enum Source {
    Catalog(Box<McpServer>),
    Browser,
}

/// What a local server gets of the session.
#[derive(Clone)]
pub struct Surroundings {
    /// Each server keeps its own folder below this.
    pub folder: PathBuf,
    pub workspace: PathBuf,
    pub cwd: PathBuf,
    pub read_only: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    pub host_ports: Vec<u16>,
    pub egress: mpsc::Sender<HostRequest>,
    /// The agent's, whose ports the browser can open.
    pub agent_cell: Weak<Cell>,
    /// Whether the transcript gets each step of the browser, with a screenshot.
    pub logs_steps: bool,
}

impl Surroundings {
    /// What the agent's own sandbox has, without its secrets.
    pub fn of(plan: &Plan) -> Self {
        Self {
            folder: plan.dir.join("mcp"),
            workspace: plan.workspace.clone(),
            cwd: plan.cwd.clone(),
            read_only: plan.read_only.clone(),
            writable: plan.writable.clone(),
            host_ports: plan.host_ports.clone(),
            egress: plan.egress.clone(),
            agent_cell: Weak::new(),
            logs_steps: false,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("this node has no value for {}; run `belay mcp secret {server} {}`", .variables.join(" or "), .variables[0])]
    Missing { server: String, variables: Vec<String> },
    #[error("it wants you to sign in, or to allow more; run `belay mcp login {0}`")]
    SignIn(String),
    /// With the cause and, where it is known, the fix.
    #[error("{0}")]
    Other(String),
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        Self::Other(error.to_string())
    }
}

/// Starts the servers side by side, and serves those that answer. Returns what the transcript should say.
pub async fn attach(
    machine: &Arc<Machine>,
    agent: &Agent,
    servers: Vec<Definition>,
    around: Surroundings,
    gate: mpsc::Sender<Proxied>,
    loopback: &mut Loopback,
) -> Vec<String> {
    let upstreams: Vec<_> =
        servers.into_iter().map(|server| Upstream::new(machine.clone(), server, around.clone())).collect();
    let offers = join_all(upstreams.iter().map(Upstream::offer)).await;
    let mut warnings = Vec::new();
    for (upstream, offer) in upstreams.into_iter().zip(offers) {
        let name = upstream.name().to_owned();
        let mut offer = match offer {
            Ok(offer) => offer,
            Err(failure) => {
                warnings.push(format!(
                    "The MCP server `{name}` did not start, so the agent lacks its tools: {failure}"
                ));
                continue;
            }
        };
        let is_offered = |named: &&str| {
            offer.tools.iter().any(|tool| plain_tool_name(&tool.name) == plain_tool_name(named))
        };
        let named = tools_of(&agent.only_mcp_tools, &name).chain(tools_of(&agent.disabled_mcp_tools, &name));
        warnings.extend(named.filter(|named| !is_offered(named)).map(|named| {
            format!("The agent's settings name `{name}/{named}`, which is not among the tools of `belay mcp test {name}`.")
        }));
        offer.tools.retain(|tool| agent.has_mcp_tool(&name, &tool.name));
        let logs_steps = around.logs_steps && name == BROWSER;
        loopback.add_mcp(&name, Proxy { upstream, offer, gate: gate.clone(), logs_steps });
    }
    warnings
}
