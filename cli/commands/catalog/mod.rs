//! The commands on the catalog: `belay skill`, `mcp`, `policy push|pull`, `catalog` and `accept`.

pub mod accept;
pub mod conflicts;
pub mod marketplace;
pub mod mcp;
pub mod offline_agents;
pub mod plugin;
pub mod seen;
pub mod skill;
mod skill_folders;
pub mod skill_learning;
mod skill_versions;
mod source;
pub mod team_policy;
pub mod template;
pub mod workflow;

use anyhow::{Result, anyhow, bail};
use belay_proto::{Content, Empty, Item, ItemKey, ItemKind, ScopedName, proposal::Edit};
use clap::Args;
use serde_json::{Value, json};

use self::source::Source;
use crate::output::{Format, table};

#[derive(Args, Clone, Copy)]
pub struct Scope {
    /// Your own, which only you and your nodes see; the default for what you add
    #[arg(long, conflicts_with = "team")]
    personal: bool,
    /// The team's
    #[arg(long)]
    team: bool,
}

#[derive(Args, Clone, Copy)]
pub struct Force {
    /// Also replace what was changed elsewhere since this machine last saw it
    #[arg(long)]
    force: bool,
}

/// Adds the item, or replaces it.
async fn save(key: &ItemKey, content: Content, force: bool, format: Format) -> Result<()> {
    let mut source = Source::open().await?;
    let seen = source.get(key).await?;
    let done = format!("{} {seen}", if seen.deleted { "Added" } else { "Replaced" });
    let outcome = source.put_one(seen, content, force).await?;
    format.show(outcome.to_json(key), done + outcome.ending())
}

impl Scope {
    fn covers(self, key: &ItemKey) -> bool {
        if key.personal { !self.team } else { !self.personal }
    }

    fn named(self, name: String) -> ScopedName {
        ScopedName { name, personal: (self.personal || self.team).then_some(self.personal) }
    }

    /// Where a new item goes. Nothing is shared unless that is asked for.
    fn key(self, kind: ItemKind, name: &str) -> ItemKey {
        ItemKey::new(kind, name, !self.team)
    }

    async fn find(self, source: &mut Source, kind: ItemKind, name: &str) -> Result<Item> {
        match self.find_even_removed(source, kind, name).await? {
            item if item.deleted => Err(unknown(kind, name)),
            item => Ok(item),
        }
    }

    /// Gives a tombstone only if nothing else has the name.
    async fn find_even_removed(self, source: &mut Source, kind: ItemKind, name: &str) -> Result<Item> {
        let mut found = Vec::new();
        for key in [true, false].map(|personal| ItemKey::new(kind, name, personal)) {
            if self.covers(&key) {
                found
                    .extend(Some(source.get(&key).await?).filter(|item| !item.deleted || item.revision != 0));
            }
        }
        if found.iter().any(|item| !item.deleted) {
            found.retain(|item| !item.deleted);
        }
        match (found.pop(), found.is_empty()) {
            (Some(item), true) => Ok(item),
            (Some(_), false) => bail!("both you and the team have `{name}`; add --personal or --team"),
            (None, _) => Err(unknown(kind, name)),
        }
    }

    /// By title, without content.
    async fn items(self, source: &mut Source, kind: ItemKind) -> Result<Vec<Item>> {
        let mut items = source.list(kind).await?;
        items.retain(|item| !item.deleted && self.covers(&item.key()));
        items.sort_by(|a, b| a.title.cmp(&b.title));
        Ok(items)
    }

    async fn list(self, kind: ItemKind, heading: &str, empty: &str, format: Format) -> Result<()> {
        let items = self.items(&mut Source::open().await?, kind).await?;
        let rows = items.iter().map(|item| [item.title.clone(), item.standing(), item.description.clone()]);
        format.show(
            items.iter().map(to_json).collect::<Value>(),
            table(["NAME", "SCOPE", heading], rows, empty),
        )
    }

    async fn remove(self, kind: ItemKind, name: &str, format: Format) -> Result<()> {
        let mut source = Source::open().await?;
        let item = self.find(&mut source, kind, name).await?;
        let (key, subject) = (item.key(), item.to_string());
        let outcome = source.edit_one(item, Edit::Delete(Empty {})).await?;
        format.show(outcome.to_json(&key), format_args!("Removed {subject}{}", outcome.ending()))
    }
}

fn unknown(kind: ItemKind, name: &str) -> anyhow::Error {
    anyhow!("there is no {} `{name}`; `belay {kind} list` shows them", kind.noun())
}

fn to_json(item: &Item) -> Value {
    json!({
        "name": item.title,
        "description": item.description,
        "scope": item.key().scope(),
        "revision": item.revision,
        "plugin": item.origin.as_ref().map(|origin| &origin.plugin),
        "disabled": item.is_disabled(),
        "counters": item.counters,
    })
}
