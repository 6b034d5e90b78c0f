//! The MCP servers of enabled plugins, which every agent gets once the node's owner has accepted them.

use std::{collections::BTreeSet, sync::atomic::Ordering};

use belay_proto::{ItemKey, ItemKind};

use super::{Catalog, Replica};
use crate::{Error, Result, mcp::Definition};

#[derive(Default)]
struct PluginServers {
    accepted: Vec<Definition>,
    /// Why each of the others may not run.
    waiting: Vec<String>,
}

impl Catalog {
    /// Adds them to the agent's own. Returns what the transcript should say of those that wait.
    pub async fn add_plugin_servers(&self, servers: &mut Vec<Definition>) -> Result<Vec<String>> {
        let PluginServers { mut accepted, waiting } = self.plugin_servers().await?;
        accepted.retain(|server| servers.iter().all(|own| own.name != server.name));
        servers.append(&mut accepted);
        Ok(waiting.iter().map(|why| format!("The agent goes without a plugin's MCP server: {why}")).collect())
    }

    /// While a server waits, this looks whether `belay accept` has let it in.
    pub(super) async fn notice_accepted_servers(&self) -> Result<()> {
        if self.waiting_servers.load(Ordering::Relaxed) > 0 {
            self.plugin_servers().await?;
        }
        Ok(())
    }

    async fn plugin_servers(&self) -> Result<PluginServers> {
        let servers = self.store.read(|db| Replica::new(db).plugin_servers()).await?;
        if self.waiting_servers.swap(servers.waiting.len(), Ordering::Relaxed) > servers.waiting.len() {
            self.mcp_changed.send_replace(());
        }
        Ok(servers)
    }
}

impl Replica<'_> {
    fn plugin_servers(self) -> Result<PluginServers> {
        let brought = self.summaries(ItemKind::McpServer)?.into_iter().filter(|item| item.origin.is_some());
        let mut servers = PluginServers::default();
        for name in BTreeSet::from_iter(brought.map(|item| item.title)) {
            // The owner's own server of that name is only for the agents that list it.
            if self.mcp_server(&name)?.is_some_and(|item| item.origin.is_some()) {
                match self.accepted_mcp_server(&name) {
                    Ok(server) => servers.accepted.push(server),
                    Err(Error::Refused(why)) => servers.waiting.push(why),
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(servers)
    }

    /// An agent that lists the server of a disabled plugin works without it.
    pub(super) fn without_disabled(self, names: &[String]) -> Result<Vec<&String>> {
        let mut kept = Vec::new();
        for name in names {
            let [own, teams] =
                [true, false].map(|personal| self.held(&ItemKey::new(ItemKind::McpServer, name, personal)));
            if !(own?.is_disabled() || teams?.is_disabled()) || self.mcp_server(name)?.is_some() {
                kept.push(name);
            }
        }
        Ok(kept)
    }
}
