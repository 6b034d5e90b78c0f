//! Signs in to ChatGPT through Codex's own `codex login`, in a home that is thrown away.

use std::{
    collections::HashMap,
    fs,
    path::Path,
    process::Stdio,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
    time::Duration,
};

use belay_proto::{Agent, Backend, DeviceCode, LoginKind};
use belay_secrets::Login;
use regex_lite::Regex;
use rustix::process::{Pid, Signal, kill_process_group};
use secrecy::{ExposeSecret, SecretString};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader},
    process::{Child, Command},
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use crate::{Error, Result, chatgpt::Tokens, login, machine::Machine, programs, queries::change_vault};

pub const NOT_INSTALLED: &str =
    "cannot run `codex`, which signs in to ChatGPT; run `npm install -g @openai/codex`, or give an API key";
const CODE_WAIT: Duration = Duration::from_secs(45);

pub struct CodexHome(TempDir);

impl CodexHome {
    pub fn below(folder: &Path) -> Result<Self> {
        let home = tempfile::tempdir_in(folder).map_err(Error::file(folder))?;
        // A keyring would keep the tokens out of reach, and after the home has gone.
        let config = home.path().join("config.toml");
        fs::write(&config, "cli_auth_credentials_store = \"file\"\n").map_err(Error::file(config))?;
        Ok(Self(home))
    }

    pub fn login(&self) -> Command {
        let mut login = Command::new("codex");
        login.arg("login").env("CODEX_HOME", self.0.path()).current_dir(self.0.path()).kill_on_drop(true);
        login
    }

    pub fn auth_file(&self) -> Result<SecretString> {
        let file = fs::read_to_string(self.0.path().join("auth.json"));
        file.map(Into::into).map_err(|_| Error::Refused("`codex login` left no auth.json; try again".into()))
    }
}

/// The newest sign-in with a code, for each agent. Codex gives up on a code after 15 minutes.
#[derive(Default)]
pub(crate) struct Attempts(Mutex<HashMap<String, Attempt>>);

struct Attempt {
    outcome: Arc<OnceLock<Result<(), String>>>,
    _waiting: AbortOnDropHandle<()>,
}

impl Attempts {
    fn held(&self) -> MutexGuard<'_, HashMap<String, Attempt>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_done(&self, agent_id: &str) -> Result<bool> {
        let outcome = match self.held().get(agent_id) {
            Some(attempt) => attempt.outcome.get().cloned().transpose(),
            None => Err("no sign-in is under way on this node; begin it again".into()),
        };
        outcome.map(|done| done.is_some()).map_err(Error::Refused)
    }

    pub fn cancel(&self, agent_id: &str) {
        self.held().remove(agent_id);
    }
}

struct Running {
    child: Child,
    home: CodexHome,
}

impl Drop for Running {
    /// npm's `codex` is a script that starts the program, so both must go.
    fn drop(&mut self) {
        if let Some(group) = self.child.id().and_then(|id| Pid::from_raw(id as i32)) {
            _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Running {
    async fn tokens(mut self) -> Result<Tokens> {
        let mut said = String::new();
        if let Some(mut stderr) = self.child.stderr.take() {
            _ = stderr.read_to_string(&mut said).await;
        }
        if !self.child.wait().await.is_ok_and(|status| status.success()) {
            let why = said.trim().lines().last().unwrap_or("it gave no reason");
            return Err(Error::Refused(format!("`codex login` failed ({why:.300}); try again")));
        }
        Tokens::from_auth_file(self.home.auth_file()?.expose_secret())
            .ok_or_else(|| Error::Refused("`codex login` gave no ChatGPT account; try again".into()))
    }
}

/// Returns once there is a code to show. The login is stored when it has been entered, whoever is still watching.
pub(crate) async fn begin(machine: &Arc<Machine>, agent: Agent) -> Result<DeviceCode> {
    let provider = programs::adapter_of(&agent)?.profile().provider;
    let provider = provider
        .filter(|_| matches!(agent.backend(), Backend::Codex | Backend::Opencode))
        .ok_or_else(|| Error::Refused("only Codex and OpenCode agents sign in to ChatGPT".into()))?;
    let origin = login::origin(&agent, &provider, LoginKind::Subscription);
    machine.device_logins.cancel(&agent.id);

    // No agent can read the node's own folder.
    let home = CodexHome::below(&crate::own_folder(&machine.home))?;
    let mut command = home.login();
    command.arg("--device-auth").process_group(0);
    if !agent.base_url.is_empty() {
        command.arg(format!("--experimental_issuer={origin}"));
    }
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut running = Running { child: child.map_err(|_| Error::Refused(NOT_INSTALLED.into()))?, home };
    let no_code =
        || Error::Refused("`codex login` showed no code; run `belay agent login` on the node".into());
    let stdout = running.child.stdout.as_mut().ok_or_else(no_code)?;
    let Some(code) = timeout(CODE_WAIT, read_code(stdout)).await.map_err(|_| no_code())? else {
        return Err(running.tokens().await.err().unwrap_or_else(no_code));
    };

    let (agent_id, outcome) = (agent.id.clone(), Arc::new(OnceLock::new()));
    let (keeper, result) = (machine.clone(), outcome.clone());
    let waiting = tokio::spawn(async move {
        _ = result.set(keep(&keeper, &agent, origin, running).await.map_err(|error| error.to_string()));
    });
    machine
        .device_logins
        .held()
        .insert(agent_id, Attempt { outcome, _waiting: AbortOnDropHandle::new(waiting) });
    Ok(code)
}

async fn keep(machine: &Arc<Machine>, agent: &Agent, origin: String, running: Running) -> Result<()> {
    let value = running.tokens().await?.stored();
    let (agent_id, login) = (agent.id.clone(), Login { kind: LoginKind::Subscription, origin, value });
    change_vault(machine, move |vault| vault.keep_login(&agent_id, login)).await?;
    machine.limits.lift(&login::account(agent, &machine.vault));
    Ok(())
}

/// Codex shows the address and then the code, each in colour and alone on an indented line.
async fn read_code(shown: impl AsyncRead + Unpin) -> Option<DeviceCode> {
    let alone = Regex::new(r"^ +(?:\x1b\[\d+m)?([!-~]+)(?:\x1b\[0m)?$").ok()?;
    let (mut lines, mut url) = (BufReader::new(shown).lines(), None);
    loop {
        let line = lines.next_line().await.ok()??;
        let Some(word) = alone.captures(&line).map(|found| found[1].to_owned()) else { continue };
        match url {
            Some(url) => return Some(DeviceCode { url, code: word }),
            None => url = Some(word),
        }
    }
}
