//! `belay doctor`. It asks the node where one runs, since that has its own PATH and logins, and else looks itself.

use std::env;

use anyhow::{Result, ensure};
use belay_node::programs;
use belay_proto::{Agent, AgentState, Backend, Inventory, Program};
use belay_sandbox::{Launcher, Options};
use futures::future::join_all;
use serde::Serialize;
use tokio::process::Command;

use super::agent;
use crate::{
    client::Client,
    home::Home,
    output::{Format, explain, table},
    settings::Settings,
};

#[derive(Serialize)]
struct Check {
    name: String,
    state: State,
    /// For anything but `Ok`, it says what to do.
    detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Ok,
    Warning,
    /// No task can run as intended until it is fixed.
    Problem,
}

impl State {
    fn of(self, name: impl Into<String>, detail: impl Into<String>) -> Check {
        Check { name: name.into(), state: self, detail: detail.into() }
    }
}

pub async fn run(format: Format) -> Result<()> {
    let home = Home::find()?;
    let (settings, mut checks) = match Settings::load() {
        Ok(settings) => (settings, vec![State::Ok.of("settings", home.path().to_string_lossy())]),
        Err(error) => (Settings::defaults(home), vec![State::Problem.of("settings", explain(&error))]),
    };
    checks.push(git().await);

    let (mut agents, mut node) = (None, None);
    match ask_server(&settings).await {
        Ok((client, listed)) => {
            checks.push(State::Ok.of("server", &client.url));
            agents = Some(listed);
            match client.own_node().await {
                Ok((_, inventory)) => checks.push(State::Ok.of("node", &node.insert(inventory).name)),
                Err(error) => checks.push(State::Warning.of("node", explain(&error))),
            }
        }
        Err(error) => checks.push(State::Warning.of("server", explain(&error))),
    }
    let mut node = match node {
        Some(node) => node,
        None => look_around(&settings).await?,
    };
    checks.extend([sandbox(&node), key_store(&mut node, &settings), policy(&settings.home)]);
    checks.extend(tmux(&node).await);
    checks.extend(agent_checks(node, agents).await);

    let rows = checks.iter().map(|check| {
        let state = match check.state {
            State::Ok => "ok",
            State::Warning => "warning",
            State::Problem => "PROBLEM",
        };
        [check.name.clone(), state.into(), check.detail.clone()]
    });
    format.show(&checks, table(["CHECK", "STATE", "DETAIL"], rows, ""))?;
    let problems: Vec<_> =
        checks.iter().filter(|check| check.state == State::Problem).map(|c| &*c.name).collect();
    ensure!(problems.is_empty(), "there is something to fix in: {}", problems.join(", "));
    Ok(())
}

async fn ask_server(settings: &Settings) -> Result<(Client, Vec<Agent>)> {
    let client = Client::connect(settings).await?;
    let agents = agent::all(&client).await?;
    Ok((client, agents))
}

/// What a node started here would find.
async fn look_around(settings: &Settings) -> Result<Inventory> {
    let belay_home = settings.home.path().to_owned();
    let options = Options { helper: env::current_exe()?, enabled: settings.node.sandbox, belay_home };
    let launcher = Launcher::detect(options).await;
    Ok(Inventory {
        sandbox: launcher.is_sandboxed(),
        sandbox_detail: launcher.isolation().to_string(),
        programs: programs::find(),
        ..Inventory::default()
    })
}

async fn git() -> Check {
    match Command::new("git").arg("--version").output().await {
        Ok(output) if output.status.success() => {
            State::Ok.of("git", String::from_utf8_lossy(&output.stdout).trim())
        }
        _ => State::Problem.of("git", "no working git is on PATH; install it from https://git-scm.com"),
    }
}

fn sandbox(node: &Inventory) -> Check {
    if node.sandbox { State::Ok } else { State::Warning }.of("sandbox", &node.sandbox_detail)
}

/// Where no node has said, this opens the vault itself, and so also learns the logins.
fn key_store(node: &mut Inventory, settings: &Settings) -> Check {
    const NAME: &str = "key store";
    if node.key_store.is_empty() {
        match belay_node::existing_vault(settings.home.path()) {
            Ok(Some(vault)) => (node.key_store, node.logins) = (vault.key_store(), vault.login_ids()),
            Ok(None) if settings.node.keyring => {
                return State::Ok
                    .of(NAME, "no key yet; it will go in the OS keyring, or a 0600 file without one");
            }
            Ok(None) => return State::Ok.of(NAME, "no key yet; it will go in a 0600 file"),
            Err(error) => return State::Problem.of(NAME, error.to_string()),
        }
    }
    State::Ok.of(NAME, &node.key_store)
}

fn policy(home: &Home) -> Check {
    match belay_node::policy::load(home.path()) {
        Ok(policy) if policy.node.is_none() => State::Ok.of("policy", "the default; there is no policy.yaml"),
        Ok(policy) => State::Ok.of("policy", format!("policy.yaml, on the {} preset", policy.preset)),
        Err(error) => State::Problem.of("policy", format!("{error}; fix the file, or remove it")),
    }
}

/// The backend is optional. An agent that needs it and cannot run has a check of its own.
async fn tmux(node: &Inventory) -> Option<Check> {
    let has = |backend: Backend| node.programs.iter().any(|program| program.backend() == backend);
    let printed =
        Command::new("tmux").arg("-V").output().await.map(|output| output.stdout).unwrap_or_default();
    let version = String::from_utf8_lossy(&printed);
    let is_old =
        ["tmux 1.", "tmux 2.", "tmux 3.0", "tmux 3.1", "tmux 3.2"].iter().any(|old| version.starts_with(old));
    has(Backend::ClaudeCode).then(|| match (has(Backend::Tmux), node.sandbox) {
        (false, _) => State::Ok.of("tmux", "not on PATH; only `--backend tmux` needs it"),
        (true, false) => State::Ok.of("tmux", "found, but `--backend tmux` also needs the sandbox"),
        (true, true) if is_old => {
            State::Warning.of("tmux", format!("{} is too old; install 3.3 or later", version.trim()))
        }
        (true, true) => State::Ok.of("tmux", format!("{}, for `--backend tmux`", version.trim())),
    })
}

/// `agents` is None when no server answers.
async fn agent_checks(node: Inventory, agents: Option<Vec<Agent>>) -> Vec<Check> {
    let versioned = |program: Program| async {
        if program.version.is_empty() { programs::with_version(program).await } else { program }
    };
    let own = node.programs.into_iter().filter(|program| program.backend() != Backend::Tmux);
    let programs = join_all(own.map(versioned)).await;
    let mut checks: Vec<_> = programs.iter().map(program).collect();

    let agents_known = agents.is_some();
    let agents = agents.unwrap_or_default();
    let usable = agents.iter().any(|agent| agent.state() != AgentState::Error);
    checks.extend(agents.iter().map(|agent| {
        let name = format!("agent {}", agent.name);
        match agent.state() {
            AgentState::Error if usable => State::Warning.of(name, &agent.problem),
            AgentState::Error => State::Problem.of(name, &agent.problem),
            state => State::Ok.of(name, state.name()),
        }
    }));

    if programs.is_empty() && !agents.iter().any(|agent| agent.backend() == Backend::Acp) {
        let fix = "no agent program is on PATH; install Claude Code (`npm install -g @anthropic-ai/claude-code`), \
                   or try `belay up --demo`";
        checks.push(State::Problem.of("agent programs", fix));
    } else if agents_known && agents.is_empty() {
        checks.push(
            State::Problem.of("agents", "there is none; run `belay agent add NAME --backend claude-code`"),
        );
    } else if !agents_known {
        checks.push(match node.logins.len() {
            0 if programs.iter().any(|program| program.login_from_environment) => {
                State::Ok.of("logins", "from the environment")
            }
            0 => State::Warning
                .of("logins", "there is none; start `belay up`, then run `belay agent login NAME`"),
            count => State::Ok.of("logins", format!("{count} stored")),
        });
    }
    checks
}

fn program(program: &Program) -> Check {
    let (name, Program { path, version, .. }) = (program.backend().name(), program);
    if version.is_empty() {
        State::Warning
            .of(name, format!("`{path} --version` gave no version; run it to see why, or reinstall it"))
    } else if program.untested_version {
        let fix = "Belay was tested with another version; if tasks misbehave, install that one";
        State::Warning.of(name, format!("{version} at {path}. {fix}"))
    } else {
        State::Ok.of(name, format!("{version} at {path}"))
    }
}
