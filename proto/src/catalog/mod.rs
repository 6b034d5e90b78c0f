//! The catalog's rules: how replicas agree, and what each kind of document must look like.

mod diff;
#[cfg(feature = "documents")]
pub mod documents;
#[cfg(feature = "documents")]
pub mod mcp_server;
pub mod mentions;
#[cfg(feature = "documents")]
mod playbook;
#[cfg(feature = "documents")]
pub mod skill;
pub mod sync;
pub mod usage;
#[cfg(feature = "documents")]
pub mod workflow;

use std::fmt;

pub use self::diff::diff;
use crate::{
    Agent, Conflict, Content, Item, ItemKey, ItemKind, ItemPage, SkillChange, SkillFate, SkillReport,
    proposal::Edit,
};

pub const MAX_NAME_BYTES: usize = 64;
pub const MAX_DOCUMENT_BYTES: usize = 1 << 20;
/// The document with its files. A conflict holds two of these, and must fit in one message.
pub const MAX_CONTENT_BYTES: usize = 6 << 20;
pub const MAX_FILES: usize = 500;
pub const MAX_PLUGIN_FILES: usize = 2000;
/// In one call.
pub const MAX_PROPOSALS: usize = 200;

impl ItemKey {
    pub fn new(kind: ItemKind, name: &str, personal: bool) -> Self {
        Self { kind: kind.into(), name: name.to_owned(), personal }
    }

    pub fn team_policy() -> Self {
        Self::new(ItemKind::Policy, "team", false)
    }

    pub fn scope(&self) -> &'static str {
        if self.personal { "personal" } else { "team" }
    }
}

impl Agent {
    /// Only its owner ever edits a personal agent.
    pub fn is_for(&self, person: &str) -> bool {
        !self.personal || self.edited_by == person
    }
}

impl ItemKind {
    pub fn noun(self) -> &'static str {
        if self == Self::McpServer { "MCP server" } else { self.name() }
    }
}

impl Item {
    /// What stands for a name that was never used.
    pub fn unused(key: ItemKey) -> Self {
        Self { title: key.name.clone(), key: Some(key), deleted: true, ..Self::default() }
    }

    pub fn key(&self) -> ItemKey {
        self.key.clone().unwrap_or_default()
    }

    /// Whether each word of the query is in the title, the description or a tag. `tag:NAME` asks for that very tag.
    pub fn matches(&self, query: &str) -> bool {
        let text = format!("{} {} {}", self.title, self.description, self.tags.join(" ")).to_lowercase();
        query.to_lowercase().split_whitespace().all(|word| match word.strip_prefix("tag:") {
            Some(wanted) => self.tags.iter().any(|tag| tag.replace(' ', "-") == wanted),
            None => text.contains(word),
        })
    }

    /// Empty for a tombstone.
    pub fn document(&self) -> &str {
        self.content.as_ref().map_or("", |content| &content.document)
    }
}

/// Such as "the team's skill `review`".
impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = self.key();
        let whose = if key.personal { "your" } else { "the team's" };
        match key.kind() {
            ItemKind::Policy => write!(f, "{whose} policy"),
            kind => write!(f, "{whose} {} `{}`", kind.noun(), self.title),
        }
    }
}

impl From<String> for Content {
    fn from(document: String) -> Self {
        Self { document, files: Vec::new() }
    }
}

impl ItemPage {
    /// Returns whether there are more pages. An item that changed between two pages replaces its earlier self.
    pub fn add_to(self, items: &mut Vec<Item>) -> bool {
        items.retain(|earlier| self.items.iter().all(|item| item.key != earlier.key));
        items.extend(self.items);
        self.more
    }
}

impl Conflict {
    /// What keeping the edit would make of the item. Nothing, for a deletion.
    pub fn proposed(&self) -> Option<&Content> {
        match self.mine.as_ref()?.edit.as_ref()? {
            Edit::Put(content) => Some(content),
            Edit::Delete(_) => None,
            Edit::Count(_) => self.current(),
        }
    }

    pub fn current(&self) -> Option<&Content> {
        self.theirs.as_ref()?.content.as_ref()
    }

    /// From theirs to mine.
    pub fn diff(&self) -> String {
        diff(self.current(), self.proposed())
    }

    pub fn is_an_agents(&self) -> bool {
        !self.task_id.is_empty()
    }
}

impl fmt::Display for SkillChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fate = match self.fate() {
            SkillFate::Unchanged => "is unchanged",
            SkillFate::Created => "is new",
            SkillFate::Updated => "has a new version",
            SkillFate::InReview => "has a change that waits for review",
            SkillFate::Conflict => "has a change that is kept as a conflict",
        };
        write!(f, "`{}` {fate}", self.key.as_ref().map_or("", |key| &key.name))
    }
}

/// A line for each skill.
impl fmt::Display for SkillReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let changes = self.changes.iter().map(|change| format!("{change}."));
        let lines = Vec::from_iter(
            changes.chain(self.problems.iter().map(|problem| format!("Left out: {problem}."))),
        );
        f.write_str(&if lines.is_empty() {
            "No skill was added or changed.".into()
        } else {
            lines.join("\n")
        })
    }
}
