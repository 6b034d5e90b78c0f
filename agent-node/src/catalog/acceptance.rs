//! What executes or widens access waits until the node's owner has accepted that exact content, on this machine.

use belay_proto::{Agent, Item, ItemKey, ItemKind, PermissionMode, catalog::documents, mcp::BROWSER};
use rusqlite::params;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::Replica;
use crate::{
    Error, Result,
    mcp::{Definition, Source},
};

/// Content that needs the owner's acceptance.
#[derive(Debug, Clone)]
pub struct Claim {
    /// The digest of the key and the content.
    pub id: String,
    pub key: ItemKey,
    /// Such as "the team's MCP server `docs`".
    pub subject: String,
    /// All that accepting it allows.
    pub content: String,
}

impl Claim {
    pub(super) fn new(key: ItemKey, subject: String, content: String) -> Self {
        let id = hex::encode(Sha256::digest(json!([key.kind, key.name, key.personal, content]).to_string()));
        Self { id, key, subject, content }
    }

    /// An item that this version cannot read makes no claim, since it cannot take effect either.
    fn of_item(item: &Item) -> Option<Self> {
        let (key, document) = (item.key(), &item.content.as_ref()?.document);
        match key.kind() {
            ItemKind::Agent => Self::of_agent(&Agent {
                id: key.name,
                personal: key.personal,
                ..documents::read_agent(document).ok()?
            }),
            ItemKind::McpServer => {
                let reach = item.origin.as_ref().map(|origin| {
                    format!("From the plugin `{}`, and given to every agent on this node:\n", origin.plugin)
                });
                let settings = documents::McpServer::read(document).ok()?.document();
                Some(Self::new(key, item.to_string(), reach.unwrap_or_default() + &settings))
            }
            _ => None,
        }
    }

    /// The name and model are left out: they can change freely.
    fn of_agent(agent: &Agent) -> Option<Self> {
        let Agent { command, base_url, secrets, mcp_servers, .. } = agent;
        let lenient = agent.permission_mode() == PermissionMode::Allow;
        if command.is_empty()
            && base_url.is_empty()
            && secrets.is_empty()
            && mcp_servers.is_empty()
            && !lenient
        {
            return None;
        }
        let powers = json!({
            "backend": agent.backend().name(),
            "command": command,
            "base_url": base_url,
            "secrets": secrets,
            "mcp_servers": mcp_servers,
            "only_mcp_tools": agent.only_mcp_tools,
            "disabled_mcp_tools": agent.disabled_mcp_tools,
            "permission_mode": agent.permission_mode().name(),
            "system_prompt": agent.system_prompt,
        });
        let key = ItemKey::new(ItemKind::Agent, &agent.id, agent.personal);
        Some(Self::new(key, format!("the agent `{}`", agent.name), format!("{powers:#}\n")))
    }
}

impl Replica<'_> {
    /// What the owner has not accepted yet.
    pub fn waiting(self) -> Result<Vec<Claim>> {
        let items = [self.all_held(ItemKind::Agent)?, self.all_held(ItemKind::McpServer)?].concat();
        let mut waiting = self.unaccepted(items.iter().filter_map(Claim::of_item))?;
        waiting.extend(self.waiting_policy()?);
        Ok(waiting)
    }

    pub fn accept(self, claim: &Claim) -> Result<()> {
        if claim.key.kind() == ItemKind::Policy {
            return self.enforce(&claim.content);
        }
        let mut add = self.0.prepare_cached("INSERT OR IGNORE INTO accepted VALUES (?1, ?2)")?;
        add.execute(params![claim.id, crate::now()])?;
        Ok(())
    }

    /// Whether `edit` counts as accepted. The owner's edit carries along whatever the item held before, so it does
    /// not count while any of that waits, or if another person's part in it has never been here to be judged.
    pub(super) fn vouches(self, owner: &str, edit: &Item) -> Result<bool> {
        // Whoever installs a plugin has not written it.
        if edit.edited_by != owner || edit.origin.is_some() {
            return Ok(false);
        }
        let held = self.held(&edit.key())?;
        if edit.others_revision != 0 && !(edit.others_revision..=edit.revision).contains(&held.revision) {
            return Ok(false);
        }
        if held.key().kind() == ItemKind::Policy {
            return Ok(self.waiting_policy()?.is_none());
        }
        Ok(self.unaccepted(Claim::of_item(&held))?.is_empty())
    }

    /// Lets a new revision take effect if it needs no acceptance, or is `trusted` to have it.
    pub(super) fn admit(self, item: &Item, trusted: bool) -> Result<()> {
        if item.key().kind() == ItemKind::Policy {
            return self.admit_policy(item, trusted);
        }
        trusted.then(|| Claim::of_item(item)).flatten().map_or(Ok(()), |claim| self.accept(&claim))
    }

    /// Refuses an agent that needs what the owner has not accepted, and otherwise gives its MCP servers.
    pub(super) fn equip(self, agent: &Agent, trust_owner: bool) -> Result<Vec<Definition>> {
        // A prompt or a test carries its agent, in a revision that the replica may have skipped or not have yet, so
        // that is judged as if it arrived now. One that nobody has edited yet is the owner's own trial.
        let edit = Item {
            revision: agent.revision,
            others_revision: agent.others_revision,
            edited_by: agent.edited_by.clone(),
            ..Item::unused(ItemKey::new(ItemKind::Agent, &agent.id, agent.personal))
        };
        let trusted =
            trust_owner && (agent.edited_by.is_empty() || self.vouches(&self.cursor()?.owner_id, &edit)?);
        let mut claims = Vec::from_iter(Claim::of_agent(agent).filter(|_| !trusted));
        let define = |name: &String| self.define(name, &mut claims);
        let servers =
            self.without_disabled(&agent.mcp_servers)?.into_iter().map(define).collect::<Result<_>>()?;
        self.require_accepted(claims).map(|()| servers)
    }

    pub(super) fn accepted_mcp_server(self, name: &str) -> Result<Definition> {
        let mut claims = Vec::new();
        let server = self.define(name, &mut claims)?;
        self.require_accepted(claims).map(|()| server)
    }

    fn require_accepted(self, claims: Vec<Claim>) -> Result<()> {
        let subjects: Vec<_> = self.unaccepted(claims)?.into_iter().map(|claim| claim.subject).collect();
        if subjects.is_empty() {
            return Ok(());
        }
        Err(Error::Refused(format!(
            "this node's owner has not accepted the present settings of {}; run `belay accept` on the node's \
             machine, then try again",
            subjects.join(" and ")
        )))
    }

    /// Adds what must be accepted before the server may run.
    fn define(self, name: &str, claims: &mut Vec<Claim>) -> Result<Definition> {
        if name == BROWSER {
            return Ok(Definition { name: name.into(), source: Source::Browser });
        }
        documents::check_mcp_name(name).map_err(|invalid| Error::Refused(invalid.to_string()))?;
        let item = self.mcp_server(name)?.ok_or_else(|| {
            Error::Refused(format!(
                "neither the team nor this node's owner has the MCP server `{name}`; run `belay mcp add {name}` \
                 with --command or --url"
            ))
        })?;
        let server = documents::McpServer::read(item.document())
            .map_err(|invalid| Error::Refused(format!("{item}: {invalid}; upgrade this node")))?;
        claims.extend(Claim::of_item(&item));
        Ok(Definition { name: name.into(), source: Source::Catalog(Box::new(server)) })
    }

    /// The owner's own stands in for the team's of the same name.
    pub(super) fn mcp_server(self, name: &str) -> Result<Option<Item>> {
        for personal in [true, false] {
            let item = self.held(&ItemKey::new(ItemKind::McpServer, name, personal))?;
            if !item.deleted && !item.is_disabled() {
                return Ok(Some(item));
            }
        }
        Ok(None)
    }

    fn unaccepted(self, claims: impl IntoIterator<Item = Claim>) -> Result<Vec<Claim>> {
        let mut find = self.0.prepare_cached("SELECT 1 FROM accepted WHERE digest = ?1")?;
        let mut unaccepted = Vec::new();
        for claim in claims {
            if !find.exists([&claim.id])? {
                unaccepted.push(claim);
            }
        }
        Ok(unaccepted)
    }
}
