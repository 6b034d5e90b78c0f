//! What every side needs to know about plugins.

use crate::{Item, ItemKey, ItemKind, Plugin, PluginOffer, PluginPart, PluginPartKind};

/// In a document, `${pluginsFolder}` is where a node keeps the files of plugins.
pub const FOLDER_VARIABLE: &str = "pluginsFolder";

/// The folder of one version of a plugin's files. A document that names it changes whenever they do, so accepting
/// an MCP server accepts exactly this code.
pub fn folder_name(plugin: &str, digest: &str) -> String {
    format!("{plugin}.{digest}")
}

impl Item {
    pub fn is_disabled(&self) -> bool {
        self.origin.as_ref().is_some_and(|origin| origin.disabled)
    }

    /// For lists, such as "personal" or "team, plugin review, disabled".
    pub fn standing(&self) -> String {
        let plugin = self.origin.as_ref().map(|origin| format!(", plugin {}", origin.plugin));
        let disabled = if self.is_disabled() { ", disabled" } else { "" };
        format!("{}{}{disabled}", self.key().scope(), plugin.unwrap_or_default())
    }
}

impl PluginPartKind {
    pub fn noun(self) -> &'static str {
        if self == Self::McpServer { "MCP server" } else { self.name() }
    }
}

impl PluginPart {
    pub fn key(&self, personal: bool) -> ItemKey {
        let kind = match self.kind() {
            PluginPartKind::Skill | PluginPartKind::Command | PluginPartKind::Agent => ItemKind::Skill,
            PluginPartKind::McpServer => ItemKind::McpServer,
            PluginPartKind::Files => ItemKind::Plugin,
        };
        ItemKey::new(kind, &self.name, personal)
    }
}

impl Plugin {
    /// Whether it has a part that each node's owner must accept.
    pub fn executes(&self) -> bool {
        self.parts.iter().any(|part| part.kind() == PluginPartKind::McpServer)
    }

    /// Such as "1.2.0, commit 3fa94c01".
    pub fn pin(&self) -> String {
        let comma = if self.version.is_empty() { "" } else { ", " };
        match self.commit.as_str() {
            "" => format!("{}{comma}copy {:.8}", self.version, self.digest),
            commit => format!("{}{comma}commit {commit:.8}", self.version),
        }
    }
}

impl PluginOffer {
    pub fn id(&self) -> String {
        format!("{}@{}", self.name, self.marketplace)
    }
}
