//! What the node asks of every backend.

use std::{path::PathBuf, sync::Arc};

use async_trait::async_trait;
use belay_proto::LoginKind;
use belay_sandbox::{Cell, Usage};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::{Answer, CallKey, Output, Terminal};

#[async_trait]
pub trait Adapter: Send + Sync {
    fn profile(&self) -> &'static Profile;

    /// Starts the program, and proves that the gate is in place or refuses. With `setup.resume` it continues that
    /// conversation, or says [`Output::Forgot`] and begins a new one. `out` need not be read until this returns.
    async fn start(&self, setup: Setup, out: mpsc::Sender<Output>) -> Result<Box<dyn Conversation>, Error>;
}

/// A running agent program. No method waits for `out` to be read, and dropping it kills the program.
#[async_trait]
pub trait Conversation: Send + Sync {
    /// Starts a turn, or steers the one that is running. Each gives one [`Output::Prompted`].
    async fn prompt(&self, text: String) -> Result<(), Error>;

    async fn interrupt(&self) -> Result<(), Error>;

    /// An answer to a call that has been withdrawn or answered is ignored.
    async fn answer(&self, key: CallKey, answer: Answer) -> Result<(), Error>;

    /// The models that the program offered when it started.
    fn models(&self) -> Vec<String>;

    fn usage(&self) -> Usage;

    /// None unless the program runs in one.
    fn terminal(&self) -> Option<&Terminal>;

    /// Lets the program save its state, and returns once it is gone. No [`Output::Exited`] follows.
    async fn stop(self: Box<Self>);
}

/// What is known of a backend before it runs.
#[derive(Debug)]
pub struct Profile {
    pub title: &'static str,
    /// Its name on PATH. Without one, the agent's own settings name the program.
    pub program: Option<&'static str>,
    pub install_hint: &'static str,
    pub tested_version: &'static str,
    /// Every call passes the gate. Otherwise the program chooses what it asks about.
    pub fully_gated: bool,
    /// The model can go on while a command runs, and no call says how long one may take.
    pub leaves_commands_running: bool,
    pub provider: Option<Provider>,
    /// Folders of the cell's agent folder that file tools may write.
    pub scratch: &'static [&'static str],
    /// Folders of the cell's agent folder that file tools may read.
    pub readable: &'static [&'static str],
}

/// A backend's own model API, and the variables in which people keep their login for it.
#[derive(Debug, Clone, Copy)]
pub struct Provider {
    pub dialect: Dialect,
    pub origin: &'static str,
    pub key_variable: &'static str,
    pub subscription_variable: Option<&'static str>,
    pub base_url_variable: &'static str,
}

impl Provider {
    pub(crate) const OPENAI: Self = Self {
        dialect: Dialect::OpenAi,
        origin: "https://api.openai.com",
        key_variable: "OPENAI_API_KEY",
        subscription_variable: None,
        base_url_variable: "OPENAI_BASE_URL",
    };
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Anthropic,
    OpenAi,
}

pub struct Setup {
    pub cell: Arc<Cell>,
    pub program: PathBuf,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub worktrees: Vec<PathBuf>,
    /// Empty for the program's default.
    pub model: String,
    /// Added to the program's own.
    pub system_prompt: String,
    /// The names of the MCP servers that the node serves over HTTP on the session's port, to `token`.
    pub served_mcp: Vec<String>,
    /// Holds a folder, or a link to one, for each skill. A program without skills learns of them from the prompt.
    pub skills: Option<PathBuf>,
    /// Begin in plan mode.
    pub plan: bool,
    /// Made for this session. The proxy at the cell's model URL swaps it for the real credential.
    pub token: SecretString,
    pub login: LoginKind,
    /// The agent's granted secrets, by variable. Only a program without a `Provider` may be given them, since it
    /// has no other way to log in; commands get them from the cell.
    pub secrets: Vec<(String, SecretString)>,
    /// The last [`Output::Resumable`].
    pub resume: Option<String>,
    /// What is posted to [`HOOK_PATH`] on the session's port, with `token`.
    pub hooks: mpsc::Receiver<Hook>,
}

pub const HOOK_PATH: &str = "/hook";

/// A request of the program's. Its reply closes if the program stops waiting.
pub struct Hook {
    pub body: Vec<u8>,
    pub reply: oneshot::Sender<Value>,
}

/// Where a program finds the session's token, when a variable is the way to hand it over.
pub const TOKEN_VARIABLE: &str = "BELAY_SESSION_TOKEN";

impl Setup {
    /// The name and URL of each served MCP server.
    pub(crate) fn served(&self) -> impl Iterator<Item = (String, String)> {
        self.served_mcp.iter().map(|name| (name.clone(), format!("{}/mcp/{name}", self.cell.model_url())))
    }

    pub(crate) fn authorization(&self) -> String {
        format!("Bearer {}", self.token.expose_secret())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Sandbox(#[from] belay_sandbox::Error),
    /// The program exited, stayed silent or answered something else. The text has the cause and the fix.
    #[error("{0}")]
    Handshake(String),
    #[error(
        "{agent} was not started, because its calls would not all pass the gate: {cause}. To fix it, {fix}"
    )]
    Ungated { agent: &'static str, cause: String, fix: String },
    #[error("the agent program has exited")]
    Gone,
}
