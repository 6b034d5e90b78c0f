//! Whether an agent is idle, working or in error, worked out from its tasks and the nodes' inventories.

use belay_proto::{Agent, AgentList, AgentState, Backend, GatewayKind, Inventory, Program};

use crate::{db::Store, error::Result};

pub async fn list(store: &mut Store) -> Result<AgentList> {
    let mut agents = super::stored(store).await?;
    let working = "SELECT DISTINCT agent_id FROM tasks WHERE tenant_id = $1 AND working = 1";
    let working: Vec<String> = store.sql(working).values().await?;
    let nodes =
        "SELECT inventory FROM nodes WHERE tenant_id = $1 AND inventory IS NOT NULL ORDER BY position";
    let nodes: Vec<Inventory> = store.sql(nodes).messages().await?;
    let gateway = crate::gateway::kinds(store).await?;

    for agent in &mut agents {
        if working.contains(&agent.id) {
            agent.problem.clear();
            agent.set_state(AgentState::Working);
            continue;
        }
        // One node that can run it is enough.
        let obstacles: Option<Vec<_>> = nodes.iter().map(|node| obstacle(agent, node, &gateway)).collect();
        if let Some(obstacle) = obstacles.into_iter().flatten().next() {
            agent.problem = obstacle;
        }
        agent.set_state(if agent.problem.is_empty() { AgentState::Idle } else { AgentState::Error });
    }
    Ok(AgentList { agents })
}

pub fn program(node: &Inventory, backend: Backend) -> Option<&Program> {
    node.programs.iter().find(|program| program.backend() == backend)
}

/// Why the node cannot run the agent, and the fix.
fn obstacle(agent: &Agent, node: &Inventory, gateway: &[GatewayKind]) -> Option<String> {
    let backend = agent.backend();
    if backend == Backend::Acp {
        return None;
    }
    let Some(program) = program(node, backend) else {
        let has_claude = program(node, Backend::ClaudeCode).is_some();
        let backend = if backend.is_claude() && !has_claude { Backend::ClaudeCode } else { backend };
        return Some(format!("{backend} is not on the node's PATH: install it, then restart Belay there"));
    };
    let kind = if backend.is_claude() { GatewayKind::Anthropic } else { GatewayKind::Openai };
    let has_default = program.login_from_environment || gateway.contains(&kind);
    let logged_in = node.logins.contains(&agent.id) || (has_default && agent.base_url.is_empty());
    let plain = agent.name.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter));
    let name = if plain { agent.name.clone() } else { format!("'{}'", agent.name.replace('\'', r"'\''")) };
    (!logged_in).then(|| format!("it has no login: run `belay agent login {name}`, or give it an API key"))
}
