//! Checks and tidies an agent's settings.

use belay_proto::{Agent, Backend, PermissionMode, catalog::documents};
use url::Url;

use crate::{
    error::{Failure, Result},
    limits, skills,
};

/// Also clears the fields that only the server sets.
pub fn checked(agent: Agent) -> Result<Agent> {
    let (name, model) = (agent.name.trim().to_owned(), agent.model.trim().to_owned());
    limits::required("the agent's name", &name, limits::NAME)?;
    limits::line("the agent's name", &name, limits::NAME)?;
    limits::line("the model", &model, limits::TITLE)?;
    limits::text("the system prompt", &agent.system_prompt, limits::TEXT)?;
    limits::list("secrets", &agent.secrets)?;
    for secret in &agent.secrets {
        limits::required("a secret's name", secret, limits::NAME)?;
    }
    limits::list("MCP servers", &agent.mcp_servers)?;
    for (index, server) in agent.mcp_servers.iter().enumerate() {
        documents::check_name(server)?;
        if agent.mcp_servers[..index].contains(server) {
            return Err(Failure::invalid(format!("the MCP server `{server}` is listed twice: remove one")));
        }
    }
    for tools in [&agent.only_mcp_tools, &agent.disabled_mcp_tools] {
        limits::list("MCP tools", tools)?;
        tools.iter().try_for_each(|entry| mcp_tool(entry, &agent.mcp_servers))?;
    }
    if PermissionMode::try_from(agent.permission_mode).is_err() {
        return Err(Failure::invalid("the permission mode is unknown: choose ask, allow or plan"));
    }
    command(&agent)?;
    let base_url = base_url(agent.base_url.trim())?;
    let skills = skills::names(agent.skills)?;
    Ok(Agent { name, model, base_url, skills, is_default: false, state: 0, problem: String::new(), ..agent })
}

fn command(agent: &Agent) -> Result<()> {
    limits::list("words in the command", &agent.command)?;
    for word in &agent.command {
        limits::text("a word of the command", word, limits::LINE)?;
    }
    let refusal = match (agent.backend(), agent.command.first()) {
        (Backend::Unspecified, _) => {
            "the agent has no backend: choose claude-code, codex, opencode, acp or tmux"
        }
        (Backend::Acp, Some(program)) if !program.trim().is_empty() => return Ok(()),
        (Backend::Acp, _) => "an acp agent needs a command: give the program that starts it",
        (_, Some(_)) => "only an acp agent takes a command: the other programs are found on the node's PATH",
        (_, None) => return Ok(()),
    };
    Err(Failure::invalid(refusal))
}

/// A refusal does not repeat the URL, which may hold a password.
fn base_url(given: &str) -> Result<String> {
    if given.is_empty() {
        return Ok(String::new());
    }
    limits::line("the base URL", given, limits::LINE)?;
    let Some(url) = Url::parse(given).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
        return Err(Failure::invalid(
            "the base URL is not an http(s) URL: write it like https://api.example.com",
        ));
    };
    if !url.username().is_empty() || url.password().is_some() {
        return Err(Failure::invalid(
            "the base URL has credentials in it: remove them, and give the agent an API key",
        ));
    }
    if url.query().is_some() || url.fragment().is_some() {
        return Err(Failure::invalid("the base URL has a query or a fragment: end it before the ? or #"));
    }
    let path = url.path().trim_end_matches('/');
    Ok(url.origin().ascii_serialization() + path.strip_suffix("/v1").unwrap_or(path))
}

/// An entry that matched no server would leave a tool on that was meant to be off.
fn mcp_tool(entry: &str, servers: &[String]) -> Result<()> {
    limits::line("an MCP tool", entry, limits::TITLE)?;
    match entry.split_once('/') {
        Some((server, tool)) if !tool.is_empty() && servers.iter().any(|own| own == server) => Ok(()),
        _ => Err(Failure::invalid(format!(
            "`{entry}` is not a tool of one of the agent's MCP servers: write SERVER/TOOL"
        ))),
    }
}
