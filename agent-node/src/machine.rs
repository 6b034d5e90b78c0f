//! What all of a node's sessions share.

use std::{
    collections::HashMap,
    fs,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use belay_gate::Policy;
use belay_proto::Inventory;
use belay_sandbox::{Cell, Launcher};
use belay_secrets::{Masker, Vault};
use belay_workspace::Workspaces;
use secrecy::{ExposeSecret, SecretString};
use tokio::{
    sync::{Notify, OnceCell, watch},
    task::spawn_blocking,
};

use crate::{
    Config, Error, Result, Settings, catalog::Catalog, grants::Grants, idle::Idle, limits::Limits, login,
    policy, programs, store::Store,
};

pub struct Machine {
    pub home: PathBuf,
    pub helper: PathBuf,
    pub settings: Settings,
    pub store: Store,
    pub vault: Vault,
    pub launcher: Launcher,
    pub workspaces: Workspaces,
    own_policy: policy::Watched,
    pub catalog: Catalog,
    pub forges: crate::forge::Clients,
    pub skills: crate::skills::Shelf,
    pub gateway: crate::gateway::Gateway,
    pub grants: Grants,
    pub voice: crate::voice::Voice,
    pub limits: Limits,
    /// Held while a subscription's tokens are renewed.
    pub renewal: tokio::sync::Mutex<()>,
    pub device_logins: crate::codex_login::Attempts,
    pub mcp_sign_ins: crate::mcp::SignIns,
    pub idle: Idle,
    pub inventory: watch::Sender<Inventory>,
    /// Replaced whenever the vault changes.
    pub masker: watch::Sender<Masker>,
    /// While the node is connected.
    pub link: watch::Sender<Option<crate::link::Client>>,
    pub outbox_grew: Notify,
    pub audit_grew: Notify,
    /// Also those since replaced or removed, which a running command may still hold.
    masked_values: Mutex<Vec<SecretString>>,
    cells: Mutex<HashMap<String, Weak<Cell>>>,
    http: OnceCell<reqwest::Client>,
}

impl Machine {
    pub async fn open(Config { home, helper, settings }: Config) -> Result<Self> {
        let own = crate::own_folder(&home);
        fs::create_dir_all(&own).map_err(Error::file(&own))?;
        // The gate compares resolved paths.
        let home = home.canonicalize().map_err(Error::file(&home))?;

        let options = belay_sandbox::Options {
            helper: helper.clone(),
            enabled: settings.sandbox,
            belay_home: home.clone(),
        };
        let (state_home, keyring) = (home.clone(), settings.keyring);
        let state = blocking(move || {
            let vault = Vault::open(&crate::vault_folder(&state_home), keyring)?;
            Ok((Store::open(&state_home)?, vault, policy::Watched::open(&state_home)?))
        });
        let (launcher, state) = tokio::join!(Launcher::detect(options), state);
        let (store, vault, policy) = state?;
        if !launcher.is_sandboxed() {
            tracing::warn!("agents run without a sandbox, so more calls will ask: {}", launcher.isolation());
        }

        let inventory = Inventory {
            name: settings.name(),
            version: env!("CARGO_PKG_VERSION").into(),
            sandbox: launcher.is_sandboxed(),
            sandbox_detail: launcher.isolation().to_string(),
            public_key: vault.public_key(),
            key_store: vault.key_store(),
            programs: programs::find(),
            logins: vault.login_ids(),
            voice_model: crate::voice::model_name(&home),
            delegates: settings
                .delegates
                .to_lowercase()
                .replace(',', " ")
                .split_whitespace()
                .map(Into::into)
                .collect(),
            workspace_keep_secs: settings.workspace_keep_secs,
            policy_error: policy.current().error,
        };
        let masked_values: Vec<_> =
            login::secret_values(&vault).chain(login::values_in_environment()).collect();
        Ok(Self {
            workspaces: Workspaces::new(&home, launcher.clone()),
            grants: Grants::load(store.clone()).await?,
            catalog: Catalog::open(store.clone()).await?,
            inventory: watch::Sender::new(inventory),
            masker: watch::Sender::new(Masker::new(masked_values.clone())),
            masked_values: Mutex::new(masked_values),
            link: watch::Sender::new(None),
            skills: Default::default(),
            outbox_grew: Notify::new(),
            audit_grew: Notify::new(),
            limits: Limits::default(),
            voice: Default::default(),
            renewal: Default::default(),
            device_logins: Default::default(),
            mcp_sign_ins: Default::default(),
            idle: Idle::default(),
            forges: Default::default(),
            gateway: Default::default(),
            cells: Mutex::default(),
            http: OnceCell::new(),
            home,
            helper,
            settings,
            store,
            vault,
            launcher,
            own_policy: policy,
        })
    }

    pub fn vault_changed(&self) {
        self.mask_also(login::secret_values(&self.vault));
        // Sessions learn from this that their secrets may have changed.
        self.masker.send_modify(|_| {});
        self.inventory.send_modify(|inventory| inventory.logins = self.vault.login_ids());
    }

    /// The masker, once it knows the values in the files that `.worktreeinclude` copied into the task's worktrees.
    pub async fn masker_for(&self, task_id: &str) -> Result<Masker> {
        self.mask_also(self.workspaces.included_values(task_id).await?.into_iter().map(Into::into));
        Ok(self.masker.borrow().clone())
    }

    /// No agent starts anew for this.
    pub fn mask_also(&self, more: impl IntoIterator<Item = SecretString>) {
        let mut values = self.masked_values.lock().unwrap_or_else(PoisonError::into_inner);
        let before = values.len();
        for value in more {
            if !values.iter().any(|known| known.expose_secret() == value.expose_secret()) {
                values.push(value);
            }
        }
        if values.len() > before {
            let wider = Masker::new(values.clone());
            self.masker.send_if_modified(|masker| {
                *masker = wider;
                false
            });
        }
    }

    /// The node's and the team's, as they are now.
    pub fn policy(&self) -> Policy {
        self.catalog.team_policy().over(self.own_policy.current().policy)
    }

    pub fn report_policy_error(&self) {
        let own = Some(self.own_policy.current().error).filter(|error| !error.is_empty());
        let team = self.catalog.team_policy().error.map(|error| error.to_string());
        let error = Vec::from_iter(own.into_iter().chain(team)).join("; ");
        self.inventory.send_if_modified(|inventory| {
            std::mem::replace(&mut inventory.policy_error, error.clone()) != error
        });
    }

    /// Asks each program for its version. That takes a while, so the node is online first.
    pub async fn learn_versions(&self) {
        let known =
            programs::with_remembered_versions(&crate::own_folder(&self.home).join("versions.json")).await;
        self.inventory.send_modify(|inventory| inventory.programs = known);
    }

    pub fn sessions_root(&self) -> PathBuf {
        self.home.join("sessions")
    }

    /// Holds the private folders of a task's sessions.
    pub fn sessions_folder(&self, task_id: &str) -> Result<PathBuf> {
        Ok(self.sessions_root().join(folder_name(task_id)?))
    }

    pub fn session_folder(&self, task_id: &str, session_id: &str) -> Result<PathBuf> {
        Ok(self.sessions_folder(task_id)?.join(folder_name(session_id)?))
    }

    pub fn note_cell(&self, task_id: &str, cell: &Arc<Cell>) {
        let mut cells = self.cells.lock().unwrap_or_else(PoisonError::into_inner);
        cells.retain(|_, cell| cell.strong_count() > 0);
        cells.insert(task_id.to_owned(), Arc::downgrade(cell));
    }

    /// The enclosure of the task's agent, while that runs.
    pub fn cell(&self, task_id: &str) -> Option<Arc<Cell>> {
        self.cells.lock().unwrap_or_else(PoisonError::into_inner).get(task_id)?.upgrade()
    }

    /// Made on first use, since loading the root certificates takes time and memory. It follows no redirect, so
    /// a credential goes only where it was sent.
    pub async fn http(&self) -> Result<&reqwest::Client> {
        let build = || {
            let builder = reqwest::Client::builder()
                .redirect(reqwest::redirect::Policy::none())
                .connect_timeout(std::time::Duration::from_secs(15));
            builder
                .build()
                .map_err(|error| Error::Refused(format!("cannot set up HTTPS: {}", causes(&error))))
        };
        self.http.get_or_try_init(|| blocking(build)).await
    }
}

pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    spawn_blocking(work).await.map_err(|_| Error::ShuttingDown)?
}

/// An error with its sources, for libraries whose outermost message says little.
pub fn causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn folder_name(id: &str) -> Result<&str> {
    let plain = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    plain.then_some(id).ok_or_else(|| Error::Refused(format!("`{}` is not an id", id.escape_default())))
}
