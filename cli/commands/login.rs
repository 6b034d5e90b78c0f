//! `belay agent login`: gets a credential, and seals it to the node.

use std::{
    io::{self, IsTerminal, Write},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use belay_node::{
    chatgpt::Tokens,
    codex_login::{CodexHome, NOT_INSTALLED},
};
use belay_proto::{Agent, Backend, LoginKind, PutLogin, query, seal::seal};
use clap::Args;
use secrecy::{ExposeSecret, SecretString};
use tokio::{io::AsyncReadExt, process::Command, time::timeout};

use crate::{
    client::Client,
    hidden_input,
    output::{note, strip},
};

const TOKEN_PREFIX: &str = "sk-ant-oat";
const FIRST_OUTPUT: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Login {
    pub name: String,
    /// Read from stdin a token that `claude setup-token` made, or an auth.json that `codex login` did
    #[arg(long)]
    token_stdin: bool,
    /// For ChatGPT: sign in with a code, in a browser on any device
    #[arg(long, conflicts_with_all = ["token_stdin", "api_key_env"])]
    device_auth: bool,
    /// Store the API key that this variable holds
    #[arg(long, value_name = "VAR", conflicts_with = "token_stdin")]
    api_key_env: Option<String>,
}

impl Login {
    pub async fn run(&self, client: &Client, agent: &Agent) -> Result<()> {
        let (kind, credential) = match &self.api_key_env {
            Some(name) => (LoginKind::ApiKey, hidden_input::from_variable(name)?),
            None => (LoginKind::Subscription, self.subscription(client, agent).await?),
        };
        Sealed::new(client, kind, &credential).await?.store(client, agent).await
    }

    async fn subscription(&self, client: &Client, agent: &Agent) -> Result<SecretString> {
        match agent.backend() {
            Backend::ClaudeCode | Backend::Tmux => self.claude_token(client).await,
            Backend::Codex | Backend::Opencode => self.chatgpt_tokens(client).await,
            other => bail!("{other} agents take no login; grant {} its key with --secret NAME", agent.name),
        }
    }

    async fn chatgpt_tokens(&self, client: &Client) -> Result<SecretString> {
        client.own_node().await?;
        let file = if self.token_stdin {
            note("The node takes this login over, and renews it. Any other copy of it will stop working.");
            hidden_input::from_stdin("the auth.json")?
        } else {
            codex_login(self.device_auth).await?
        };
        let tokens = Tokens::from_auth_file(file.expose_secret()).context(
            "this is not the auth.json of a ChatGPT login; make one with `codex login`, or give an API key with \
             --api-key-env VAR",
        )?;
        Ok(tokens.stored())
    }

    async fn claude_token(&self, client: &Client) -> Result<SecretString> {
        ensure!(!self.device_auth, "--device-auth is for ChatGPT; leave it out for a claude-code agent");
        if self.token_stdin {
            return hidden_input::from_stdin("the token");
        }
        // The token is shown only once, so make sure first that a node can take it.
        client.own_node().await?;
        match token_in(&setup_token().await?) {
            Some(token) => Ok(token.into()),
            None => hidden_input::from_stdin("the token"),
        }
    }
}

/// A credential that only one node can read.
pub struct Sealed {
    node_id: String,
    kind: LoginKind,
    value: Vec<u8>,
}

impl Sealed {
    pub async fn new(client: &Client, kind: LoginKind, credential: &SecretString) -> Result<Self> {
        let credential = credential.expose_secret().trim();
        let fits_a_header = !credential.is_empty() && credential.chars().all(|c| c.is_ascii_graphic());
        ensure!(
            fits_a_header,
            "a key or token is one word of plain ASCII; copy it again, with no line break"
        );
        let (node_id, node) = client.own_node().await?;
        Ok(Self { node_id, kind, value: seal(&node.public_key, credential)? })
    }

    pub async fn store(self, client: &Client, agent: &Agent) -> Result<()> {
        let login = PutLogin { agent: Some(agent.clone()), kind: self.kind.into(), sealed_value: self.value };
        client.ask(&self.node_id, query::Body::PutLogin(login)).await.map(drop)
    }
}

pub async fn remove(client: &Client, agent: &Agent) -> Result<()> {
    client.ask("", query::Body::RemoveLogin(agent.id.clone())).await.map(drop)
}

/// Runs Codex's own sign-in in a home that is thrown away, and returns the `auth.json` that it wrote.
async fn codex_login(with_code: bool) -> Result<SecretString> {
    let home = CodexHome::below(&std::env::temp_dir())?;
    note("Running `codex login`. Your own Codex login and settings are not touched.");
    let status = home.login().args(with_code.then_some("--device-auth")).stdout(io::stderr()).status().await;
    let status = status.with_context(|| format!("{NOT_INSTALLED} with --api-key-env VAR"))?;
    ensure!(status.success(), "`codex login` failed ({status}); try again, or with --device-auth");
    Ok(home.auth_file()?)
}

/// Runs Claude Code's own sign-in in a home that is thrown away, and returns what it showed.
async fn setup_token() -> Result<String> {
    let home = tempfile::tempdir()?;
    note("Running `claude setup-token`. Your own Claude Code login and settings are not touched.");
    let mut child = Command::new("claude")
        .arg("setup-token")
        .env("HOME", home.path())
        .env("CLAUDE_CONFIG_DIR", home.path())
        .current_dir(home.path())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .context("cannot run `claude`; install Claude Code, or pass a token with --token-stdin")?;

    let mut stdout = child.stdout.take().context("`claude` has no output")?;
    let mut shown = Vec::new();
    // With no terminal, Claude Code waits for ever and shows nothing.
    let patience = if io::stdin().is_terminal() { Duration::MAX } else { FIRST_OUTPUT };
    let mut new = timeout(patience, stdout.read_buf(&mut shown)).await.ok().context(
        "`claude setup-token` needs a terminal; run this in one, or pipe a token in with --token-stdin",
    )??;
    while new > 0 {
        // It is the program's own interface, so its escapes pass.
        io::stderr().write_all(&shown[shown.len() - new..])?;
        new = stdout.read_buf(&mut shown).await?;
    }
    let status = child.wait().await?;
    ensure!(status.success(), "`claude setup-token` failed ({status}); try again, or use --token-stdin");
    Ok(String::from_utf8_lossy(&shown).into_owned())
}

/// The last token on screen, which may be wrapped over several lines.
fn token_in(shown: &str) -> Option<String> {
    let is_token = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    let screen = strip(shown);
    let lines = screen[screen.rfind(TOKEN_PREFIX)?..].lines().map(str::trim);
    let token: String = lines.take_while(|line| !line.is_empty() && line.chars().all(is_token)).collect();
    (!token.is_empty()).then_some(token)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_coloured_and_wrapped_token_is_read_whole() {
        let shown = "Your OAuth token:\r\n\r\n \x1b[33msk-ant-oat01-ab_c\x1b[39m\r\n \x1b[33mde-f\x1b[39m\r\n\r\n \
                     Store this token securely.\r\n";
        assert_eq!(token_in(shown).as_deref(), Some("sk-ant-oat01-ab_cde-f"));
        assert_eq!(token_in("Paste code here if prompted"), None);
    }
}
