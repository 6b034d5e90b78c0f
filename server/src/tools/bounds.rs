//! No agent makes a task with more secrets, repositories or freedom than it has.

use belay_proto::{Agent, Backend, Lineage, PermissionMode, Task};

use crate::{
    agents,
    db::Store,
    error::{Failure, Result},
};

/// Together these end a chain of agents that make work for agents.
const MAX_MADE: u32 = 20;
const MAX_GENERATION: u32 = 2;

/// Counts one more task against its maker.
pub fn beget(maker: &mut Task) -> Result<Lineage> {
    let generation = maker.lineage.as_ref().map_or(0, |lineage| lineage.generation) + 1;
    if generation > MAX_GENERATION {
        return Err(Failure::forbidden("agents have split this work twice already: do it yourself"));
    }
    if maker.tasks_made >= MAX_MADE {
        return Err(Failure::forbidden(format!("a task may make {MAX_MADE} others: do the rest yourself")));
    }
    maker.tasks_made += 1;
    Ok(Lineage { maker_id: maker.id.clone(), generation })
}

pub async fn require_within(store: &mut Store, maker: &Task, task: &Task) -> Result<()> {
    let agents = agents::stored(store).await?;
    let agent_of = |task: &Task| agents.iter().find(|agent| agent.id == task.agent_id);
    let excess = match (agent_of(maker), agent_of(task)) {
        _ if task.node_id != maker.node_id => Some("another machine"),
        _ if maker.private && !task.private => Some("a wider audience"),
        _ if !is_subset(&task.repos, &maker.repos) => Some("a repository that yours lacks"),
        _ if task.browses() && !maker.browses() => Some("a browser"),
        (Some(own), Some(other)) => {
            let chosen = maker.conversation.and_then(|conversation| conversation.mode);
            excess(&Agent { permission_mode: chosen.unwrap_or(own.permission_mode), ..own.clone() }, other)
        }
        _ => Some("whichever agent is picked later"),
    };
    excess.map_or(Ok(()), |excess| {
        Err(Failure::forbidden(format!(
            "that task would have {excess}, and may have no more than yours: use your own agent and \
             repositories, or ask a person"
        )))
    })
}

pub fn excess(own: &Agent, other: &Agent) -> Option<&'static str> {
    let freedom = |agent: &Agent| match agent.permission_mode() {
        PermissionMode::Plan => 0,
        PermissionMode::Ask => 1,
        PermissionMode::Allow => 2,
    };
    if !is_subset(&other.secrets, &own.secrets) {
        Some("an agent with a secret that you lack")
    } else if !other.mcp_tools_are_within(own) {
        Some("an agent with an MCP server or tool that you lack")
    } else if freedom(other) > freedom(own) {
        Some("an agent with a looser permission mode")
    } else if other.backend() == Backend::Acp && other.command != own.command {
        Some("an agent that chooses which calls pass the gate")
    } else {
        None
    }
}

fn is_subset(part: &[String], whole: &[String]) -> bool {
    part.iter().all(|name| whole.contains(name))
}
