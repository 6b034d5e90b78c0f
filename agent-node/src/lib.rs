//! The Belay node: runs agents in worktrees, and passes each of their calls through the gate.
//!
//! It dials the server and never listens for it. Sessions carry on while the server is away.

mod approver;
mod attachments;
pub mod audit;
pub mod catalog;
pub mod chatgpt;
pub mod codex_login;
mod connection_test;
mod conversation;
mod error;
mod forge;
mod gateway;
mod grants;
mod idle;
mod limits;
mod link;
mod login;
mod loopback;
mod machine;
mod mcp;
mod model_proxy;
mod plugins;
pub mod policy;
pub mod programs;
mod queries;
mod review;
mod router;
mod script;
mod session;
mod settings;
pub mod skills;
mod store;
pub mod terminal;
mod trial;
mod voice;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use belay_dial::Dialer;
use secrecy::SecretString;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use error::{Error, Result};
pub use loopback::bridge::run as bridge_mcp;
use machine::Machine;
use router::Router;
pub use settings::Settings;
pub use voice::run_worker as run_voice_worker;

pub struct Config {
    /// `BELAY_HOME`, as an absolute path.
    pub home: PathBuf,
    /// The `belay` binary, which is also the sandbox's helper.
    pub helper: PathBuf,
    pub settings: Settings,
}

pub struct Node {
    machine: Arc<Machine>,
    online: watch::Sender<bool>,
}

impl Node {
    /// Opens the node's state and tests the sandbox. The caller makes sure that no other node has this home.
    pub async fn open(config: Config) -> Result<Self> {
        Ok(Self { machine: Arc::new(Machine::open(config).await?), online: watch::Sender::new(false) })
    }

    /// For a node whose server runs on the same home: what its owner edits there counts as accepted here.
    pub fn shares_home_with_server(&self) {
        if self.machine.settings.accept_own_edits {
            self.machine.catalog.trust_owner();
        }
    }

    /// Whether the server has welcomed the node.
    pub fn online(&self) -> watch::Receiver<bool> {
        self.online.subscribe()
    }

    /// Resumes the sessions that were under way, and works until `shutdown`, reconnecting for as long as it takes.
    pub async fn run(self, server: Dialer, token: SecretString, shutdown: CancellationToken) -> Result<()> {
        self.machine.gateway.server.get_or_init(|| server.clone());
        let server = link::Server::new(server, &token)?;
        let (router, sessions) = Router::resume(self.machine.clone()).await?;
        let linked = async {
            tokio::join!(
                server.stay_linked(&self.machine, &sessions, &self.online),
                self.machine.learn_versions(),
                self.machine.catalog.watch_acceptance()
            )
        };
        tokio::join!(router.run(&shutdown), shutdown.run_until_cancelled(linked));
        Ok(())
    }
}

/// The vault under this Belay home, if a node has made one. It needs no running node.
pub fn existing_vault(home: &Path) -> Result<Option<belay_secrets::Vault>> {
    let folder = vault_folder(home);
    let made = folder.read_dir().is_ok_and(|mut files| files.next().is_some());
    Ok(made.then(|| belay_secrets::Vault::open(&folder, false)).transpose()?)
}

fn vault_folder(home: &Path) -> PathBuf {
    own_folder(home).join("vault")
}

/// Where the node keeps what only it reads.
fn own_folder(home: &Path) -> PathBuf {
    home.join("node")
}

fn new_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// Milliseconds since the Unix epoch.
fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}
