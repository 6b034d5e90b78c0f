//! The catalog on this machine: a replica, an outbox, and the record of what the owner has accepted.

mod acceptance;
mod plugins;
mod replica;
mod team_policy;

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use belay_proto::{Agent, CatalogUpdate, Item, ItemKind, Proposal};
use tokio::sync::{Notify, watch};

pub use self::{acceptance::Claim, replica::Replica, team_policy::TeamPolicy};
use crate::{
    Error, Result,
    mcp::Definition,
    router::TICK,
    store::{self, Durability, Store, schema},
};

/// Says what is wrong with a team's policy, and on which line.
pub fn check_policy(yaml: &str) -> Result<(), String> {
    team_policy::parse(yaml).map(drop).map_err(|error| error.to_string())
}

/// Whether a node has ever run on this Belay home.
pub fn exists(home: &Path) -> bool {
    schema::path(home).exists()
}

/// Runs `work` in one durable transaction, whether or not the node is running.
pub fn with_replica<T>(home: &Path, work: impl FnOnce(Replica) -> Result<T>) -> Result<T> {
    store::transact_and_flush(&mut schema::open(&schema::path(home))?, |db| work(Replica::new(db)))
}

/// The running node's side.
pub(crate) struct Catalog {
    store: Store,
    /// The server shares this home, so its word on who made an edit is as good as the owner's.
    trust_owner: AtomicBool,
    team_policy: Arc<watch::Sender<TeamPolicy>>,
    mcp_changed: watch::Sender<()>,
    skills_changed: watch::Sender<()>,
    /// How many of the plugins' MCP servers were last seen waiting for acceptance.
    waiting_servers: AtomicUsize,
    pub outbox_grew: Notify,
}

impl Catalog {
    pub async fn open(store: Store) -> Result<Self> {
        let (trust_owner, team_policy, mcp_changed, skills_changed, outbox_grew) = Default::default();
        let waiting_servers = AtomicUsize::new(0);
        let catalog = Self {
            store,
            trust_owner,
            team_policy,
            mcp_changed,
            skills_changed,
            waiting_servers,
            outbox_grew,
        };
        catalog.read_policy().await?;
        Ok(catalog)
    }

    pub fn trust_owner(&self) {
        self.trust_owner.store(true, Ordering::Relaxed);
    }

    pub fn trusts_owner(&self) -> bool {
        self.trust_owner.load(Ordering::Relaxed)
    }

    pub fn team_policy(&self) -> TeamPolicy {
        self.team_policy.borrow().clone()
    }

    pub fn watch_mcp_servers(&self) -> watch::Receiver<()> {
        self.mcp_changed.subscribe()
    }

    /// Counters that move do not count as a change.
    pub fn watch_skills(&self) -> watch::Receiver<()> {
        self.skills_changed.subscribe()
    }

    pub async fn queue(&self, proposal: Proposal) -> Result<()> {
        self.store.read(move |db| Replica::new(db).queue(&proposal)).await?;
        self.outbox_grew.notify_one();
        Ok(())
    }

    pub async fn take(&self, update: CatalogUpdate) -> Result<()> {
        let touches = |kind| update.start_over || update.items.iter().any(|item| item.key().kind() == kind);
        let (policy, mcp) = (touches(ItemKind::Policy), touches(ItemKind::McpServer));
        let (trust_owner, team_policy) = (self.trust_owner.load(Ordering::Relaxed), self.team_policy.clone());
        let (mcp_changed, skills_changed) = (self.mcp_changed.clone(), self.skills_changed.clone());
        // All of it is one job, which runs to its end even if the link breaks meanwhile.
        self.store
            .run(Durability::ProcessDeath, move |db| {
                let mut skills = update.items.iter().filter(|item| item.key().kind() == ItemKind::Skill);
                let is_held = |item: &Item| {
                    Replica::new(db)
                        .held(&item.key())
                        .is_ok_and(|held| held.digest == item.digest && held.origin == item.origin)
                };
                if update.start_over || !skills.all(is_held) {
                    skills_changed.send_replace(());
                }
                Replica::new(db).take(update, trust_owner)?;
                if policy {
                    team_policy.send_replace(Replica::new(db).team_policy()?);
                }
                if mcp {
                    mcp_changed.send_replace(());
                }
                Ok(())
            })
            .await
    }

    /// Refuses an agent that may not run here, and otherwise gives its MCP servers.
    pub async fn equip(&self, agent: &Agent) -> Result<Vec<Definition>> {
        self.notice_acceptance().await?;
        let team = self.team_policy();
        if let Some(error) = team.error.as_ref().filter(|_| team.is_missing()) {
            return Err(Error::Refused(format!("{error}; have an admin mend it, or upgrade this node")));
        }
        let (agent, trust_owner) = (agent.clone(), self.trust_owner.load(Ordering::Relaxed));
        self.store.read(move |db| Replica::new(db).equip(&agent, trust_owner)).await
    }

    /// Refuses one that the owner has not accepted.
    pub async fn mcp_server(&self, name: &str) -> Result<Definition> {
        let name = name.to_owned();
        self.store.read(move |db| Replica::new(db).accepted_mcp_server(&name)).await
    }

    pub async fn holds_mcp_server(&self, name: &str) -> Result<bool> {
        let name = name.to_owned();
        self.store.read(move |db| Ok(Replica::new(db).mcp_server(&name)?.is_some())).await
    }

    /// `belay accept` writes to the database from another process.
    pub async fn watch_acceptance(&self) {
        loop {
            tokio::time::sleep(TICK).await;
            if let Err(error) = self.notice_acceptance().await {
                tracing::warn!("cannot read the team's policy: {error}");
            }
            if let Err(error) = self.notice_accepted_servers().await {
                tracing::warn!("cannot read the plugins' MCP servers: {error}");
            }
        }
    }

    async fn notice_acceptance(&self) -> Result<()> {
        if self.team_policy().is_waiting() { self.read_policy().await } else { Ok(()) }
    }

    /// Published from the store's thread, so that an older reading never replaces a newer one.
    async fn read_policy(&self) -> Result<()> {
        let published = self.team_policy.clone();
        self.store
            .read(move |db| Replica::new(db).team_policy().map(|team| _ = published.send_replace(team)))
            .await
    }
}
