//! `belay agent`.

use std::path::{self, Path};

use anyhow::{Context, Result, bail};
use belay_proto::{Agent, Backend, Empty, LoginKind, PermissionMode, Ref};
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::{
    catalog::offline_agents::OfflineAgents,
    login::{self, Login, Sealed},
};
use crate::{
    client::{Client, ask},
    hidden_input,
    output::{Format, explain, note, table},
    settings::Settings,
};

#[derive(Subcommand)]
pub enum Command {
    /// Add an agent
    Add {
        name: String,
        /// claude-code, codex, opencode, acp or tmux
        #[arg(long)]
        backend: Backend,
        /// Keep it to yourself and your nodes
        #[arg(long, conflicts_with = "team")]
        personal: bool,
        /// Share it with the team, which is the default
        #[arg(long)]
        team: bool,
        #[command(flatten)]
        fields: Fields,
    },
    /// List the agents, and what each is doing
    List,
    /// Change an agent; what is not given stays, and an empty value clears
    Edit {
        name: String,
        #[arg(long = "name", value_name = "NAME")]
        rename: Option<String>,
        #[command(flatten)]
        fields: Fields,
    },
    /// Delete an agent and its login
    Delete { name: String },
    /// Make an agent the one that tasks get when they name none
    Default { name: String },
    /// Start the agent's program, and ask its provider for the models
    Test { name: String },
    /// Give an agent a subscription or an API key, kept on the node
    Login(Login),
    /// Remove an agent's stored token or key
    Logout { name: String },
}

#[derive(Args)]
pub struct Fields {
    /// The model, in place of the backend's own default
    #[arg(long)]
    model: Option<String>,
    /// The provider's origin, with no /v1
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// A variable that holds the API key; it is read now, and kept on the node
    #[arg(long, value_name = "VAR")]
    api_key_env: Option<String>,
    /// A secret that the agent's commands get; may be repeated
    #[arg(long = "secret", value_name = "NAME")]
    secrets: Vec<String>,
    /// An MCP server that the agent gets, from `belay mcp list` or the built-in `browser`; may be repeated
    #[arg(long = "mcp", value_name = "NAME")]
    mcp_servers: Vec<String>,
    /// A tool that it gets, in place of all of that server's; may be repeated
    #[arg(long = "mcp-tool", value_name = "SERVER/TOOL")]
    only_mcp_tools: Vec<String>,
    /// A tool that it does not get; may be repeated
    #[arg(long = "no-mcp-tool", value_name = "SERVER/TOOL")]
    disabled_mcp_tools: Vec<String>,
    /// A skill that the agent gets, in place of all; may be repeated
    #[arg(long = "skill", value_name = "NAME")]
    skills: Vec<String>,
    /// ask (the default), allow or plan
    #[arg(long, value_name = "MODE")]
    permission_mode: Option<PermissionMode>,
    /// For acp: the program, with any arguments quoted as in a shell
    #[arg(long, value_name = "PROGRAM")]
    command: Option<String>,
    /// Added to the agent's own system prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    system_prompt: Option<String>,
}

impl Command {
    pub async fn run(self, format: Format) -> Result<()> {
        let settings = Settings::load()?;
        // A connection can be accepted by a proxy whose server is away.
        let reach = async {
            let client = Client::connect(&settings).await?;
            client.me().await.map(|_| client)
        };
        let client = &match reach.await {
            Ok(client) => client,
            Err(error) => return self.run_offline(settings, error, format).await,
        };
        let (agent, done) = match self {
            Self::Add { name, backend, personal, team: _, fields } => {
                let agent = new(name, backend, personal, &settings);
                (save(client, agent, fields).await?, "added")
            }
            Self::Edit { name, rename, fields } => {
                let agent = find(client, &name).await?;
                let agent = Agent { name: rename.unwrap_or(agent.name), ..agent };
                (save(client, agent, fields).await?, "changed")
            }
            Self::Delete { name } => (delete(client, find(client, &name).await?).await?, "deleted"),
            Self::Default { name } => {
                (client.agents().make_default(Ref { id: name }).await?.into_inner(), "the default")
            }
            Self::Login(login) => {
                let agent = find(client, &login.name).await?;
                login.run(client, &agent).await?;
                (agent, "logged in")
            }
            Self::Logout { name } => {
                let agent = find(client, &name).await?;
                login::remove(client, &agent).await?;
                (agent, "logged out")
            }
            Self::List => return list(&all(client).await?, format),
            Self::Test { name } => {
                let models = ask!(client, "", TestAgent(find(client, &name).await?) -> Models).models;
                let text: String = models.iter().map(|model| format!("\n  {model}")).collect();
                return format.show(json!({ "models": models }), format_args!("Agent {name} works.{text}"));
            }
        };
        show(&agent, done, format)
    }

    async fn run_offline(self, settings: Settings, error: anyhow::Error, format: Format) -> Result<()> {
        let open = |error| OfflineAgents::open(&settings.home, error);
        // A key is sealed to the node and handed over by the server.
        let (agent, done) = match self {
            Self::Add { name, backend, personal, team: _, fields } if fields.api_key_env.is_none() => {
                (open(error)?.save(fields.apply(new(name, backend, personal, &settings))?).await?, "added")
            }
            Self::Edit { name, rename, fields } if fields.api_key_env.is_none() => {
                let mut agents = open(error)?;
                let agent = pick(agents.all().await?, &name)?;
                let agent = fields.apply(Agent { name: rename.unwrap_or(agent.name), ..agent })?;
                (agents.save(agent).await?, "changed")
            }
            Self::Delete { name } => {
                let mut agents = open(error)?;
                let agent = pick(agents.all().await?, &name)?;
                (agents.delete(agent).await?, "deleted")
            }
            _ => return Err(error),
        };
        show(&agent, &format!("{done} here, and the node will tell the server once it can"), format)
    }
}

fn new(name: String, backend: Backend, personal: bool, settings: &Settings) -> Agent {
    Agent { name, backend: backend.into(), personal, model: settings.cli.model.clone(), ..Agent::default() }
}

fn show(agent: &Agent, done: &str, format: Format) -> Result<()> {
    // The state follows the node's next report, so it would be out of date here.
    let mut json = to_json(agent);
    json.as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|name, _| name != "state" && name != "problem"));
    format.show(json, format_args!("Agent {} is {done}.", agent.name))
}

pub async fn all(client: &Client) -> Result<Vec<Agent>> {
    Ok(client.agents().list(Empty {}).await?.into_inner().agents)
}

async fn find(client: &Client, name: &str) -> Result<Agent> {
    pick(all(client).await?, name)
}

/// By name, else by id or a unique prefix of one.
fn pick(agents: Vec<Agent>, name: &str) -> Result<Agent> {
    let (named, mut found): (Vec<_>, Vec<_>) = agents
        .into_iter()
        .partition(|agent| agent.id == name || agent.name.to_lowercase() == name.to_lowercase());
    // As on the server: a whole id, then one's own agent, then the team's.
    if let Some(agent) = named.into_iter().min_by_key(|agent| (agent.id != name, !agent.personal)) {
        return Ok(agent);
    }
    found.retain(|agent| !name.is_empty() && agent.id.starts_with(name));
    match (found.pop(), found.is_empty()) {
        (Some(agent), true) => Ok(agent),
        (Some(_), false) => bail!("`{name}` begins several agents' ids; give more of it, or the name"),
        (None, _) => bail!("there is no agent `{name}`; `belay agent list` shows them"),
    }
}

async fn save(client: &Client, before: Agent, fields: Fields) -> Result<Agent> {
    // Whatever can be wrong with the key is found before anything is stored.
    let key = match &fields.api_key_env {
        Some(name) => {
            Some(Sealed::new(client, LoginKind::ApiKey, &hidden_input::from_variable(name)?).await?)
        }
        None => None,
    };
    let agent = client.agents().save(fields.apply(before.clone())?).await?.into_inner();
    let is_new = before.id.is_empty();
    let Some(key) = key else {
        if !is_new && agent.base_url != before.base_url {
            note("A stored login is not sent to the new base URL; give one with `belay agent login`.");
        }
        return Ok(agent);
    };
    if let Err(error) = key.store(client, &agent).await {
        if is_new {
            client.agents().delete(Ref { id: agent.id }).await?;
        }
        return Err(error);
    }
    Ok(agent)
}

async fn delete(client: &Client, agent: Agent) -> Result<Agent> {
    client.agents().delete(Ref { id: agent.id.clone() }).await?;
    if let Err(error) = login::remove(client, &agent).await {
        note(format_args!("warning: any login that it had is still on the node: {}", explain(&error)));
    }
    Ok(agent)
}

impl Fields {
    fn apply(self, agent: Agent) -> Result<Agent> {
        let names = |given: Vec<String>, held| {
            if given.is_empty() { held } else { given.into_iter().filter(|name| !name.is_empty()).collect() }
        };
        let mcp_servers = names(self.mcp_servers, agent.mcp_servers);
        let still_named = |held| belay_proto::mcp::of_servers(held, &mcp_servers);
        Ok(Agent {
            only_mcp_tools: names(self.only_mcp_tools, still_named(agent.only_mcp_tools)),
            disabled_mcp_tools: names(self.disabled_mcp_tools, still_named(agent.disabled_mcp_tools)),
            model: self.model.unwrap_or(agent.model),
            base_url: self.base_url.unwrap_or(agent.base_url),
            secrets: names(self.secrets, agent.secrets),
            mcp_servers,
            skills: names(self.skills, agent.skills),
            permission_mode: self.permission_mode.map_or(agent.permission_mode, Into::into),
            command: self.command.as_deref().map(command_words).transpose()?.unwrap_or(agent.command),
            system_prompt: self.system_prompt.unwrap_or(agent.system_prompt),
            ..agent
        })
    }
}

/// The agent starts in a task's folder, so a relative path to its program is made absolute.
pub fn command_words(command: &str) -> Result<Vec<String>> {
    let whole = Path::new(command).is_file().then(|| vec![command.to_owned()]);
    let words = whole.or_else(|| shlex::split(command));
    let mut words =
        words.with_context(|| format!("--command has a quote that is never closed: {command}"))?;
    if let Some(program) = words.first_mut().filter(|program| program.contains('/')) {
        *program = path::absolute(&program)?.to_string_lossy().into_owned();
    }
    Ok(words)
}

fn list(agents: &[Agent], format: Format) -> Result<()> {
    let rows = agents.iter().map(|agent| {
        let name = format!("{}{}", agent.name, if agent.is_default { " (default)" } else { "" });
        let state = match agent.problem.as_str() {
            "" => agent.state().to_string(),
            problem => format!("{}: {problem}", agent.state()),
        };
        [name, agent.backend().to_string(), agent.model.clone(), agent.permission_mode().to_string(), state]
    });
    let empty = "No agents. Add one with `belay agent add NAME --backend claude-code`.";
    let rows = table(["NAME", "BACKEND", "MODEL", "MODE", "STATE"], rows, empty);
    format.show(agents.iter().map(to_json).collect::<Value>(), rows)
}

fn to_json(agent: &Agent) -> Value {
    json!({
        "id": agent.id,
        "name": agent.name,
        "backend": agent.backend().name(),
        "model": agent.model,
        "base_url": agent.base_url,
        "command": agent.command,
        "permission_mode": agent.permission_mode().name(),
        "secrets": agent.secrets,
        "mcp_servers": agent.mcp_servers,
        "only_mcp_tools": agent.only_mcp_tools,
        "disabled_mcp_tools": agent.disabled_mcp_tools,
        "skills": agent.skills,
        "system_prompt": agent.system_prompt,
        "scope": if agent.personal { "personal" } else { "team" },
        "default": agent.is_default,
        "state": agent.state().name(),
        "problem": agent.problem,
    })
}
