//! Agents as items of the catalog. Every edit goes through it, and the `agents` table follows in the same transaction.

use belay_proto::{
    Agent, AgentState, Item, ItemKey, ItemKind, catalog::documents, proposal::Edit, receipt::Outcome,
};
use tonic::Code;

use super::{list, make_default, same_name, settings, stored, update};
use crate::{
    catalog::{self, Author},
    changes::Write,
    error::{Failure, Result},
    ids::is_id,
};

pub fn key(agent: &Agent) -> ItemKey {
    ItemKey::new(ItemKind::Agent, &agent.id, agent.personal)
}

pub async fn put(write: &mut Write, author: &Author, agent: &Agent) -> Result<Outcome> {
    let base = Some(agent.revision).filter(|&revision| revision != 0);
    catalog::edit_now(write, author, key(agent), base, Edit::Put(documents::agent_document(agent).into()))
        .await
}

/// Checks an agent's document, and gives it in the form that is stored.
pub fn tidied(key: &ItemKey, document: &str) -> Result<String> {
    if !is_id(&key.name) {
        return Err(Failure::invalid("an agent's item is named by its id: use random hex digits"));
    }
    Ok(documents::agent_document(&settings::checked(documents::read_agent(document)?)?))
}

/// Writes nothing before a refusal.
pub async fn follow_item(write: &mut Write, item: &Item) -> Result<()> {
    let ItemKey { name: id, personal, .. } = item.key();
    let (held, others): (Vec<_>, Vec<_>) = stored(write).await?.into_iter().partition(|agent| agent.id == id);
    let held = held.into_iter().next();
    if held.as_ref().is_some_and(|held| held.personal != personal || !held.is_for(&item.edited_by)) {
        return Err(Failure::Refused(Code::AlreadyExists, "another agent has that id: use a new one".into()));
    }
    write.recheck_agents();
    if item.deleted {
        return remove(write, held.unwrap_or_default(), others).await;
    }
    let settings = documents::read_agent(item.document())?;
    if let Some(other) =
        others.iter().find(|other| other.is_for(&item.edited_by) && same_name(&other.name, &settings.name))
    {
        let why =
            format!("an agent named {:?} already exists: edit that one, or choose another name", other.name);
        return Err(Failure::Refused(Code::AlreadyExists, why));
    }
    let takes_over = held.is_none() && !personal && default_gives_way(write, item).await?;
    let is_default = held.is_some_and(|held| held.is_default);
    let (revision, others_revision, edited_by) =
        (item.revision, item.others_revision, item.edited_by.clone());
    let agent = Agent { id, personal, is_default, revision, others_revision, edited_by, ..settings };
    let put = "INSERT INTO agents (tenant_id, id, position, seeded, body) VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT (tenant_id, id) DO UPDATE SET seeded = excluded.seeded, body = excluded.body";
    write
        .sql(put)
        .bind(&agent.id)
        .bind(revision as i64)
        .flag(agent.edited_by.is_empty())
        .encoded(&agent)
        .run()
        .await?;
    if agent.name != belay_proto::DEMO_AGENT {
        write.sql("UPDATE tenants SET has_had_agent = 1 WHERE id = $1").run().await?;
    }
    if takes_over { make_default(write, &agent.id).await } else { super::relieve_demo(write).await }
}

/// A default that nobody asked for, and that cannot run, gives way to an agent that a person adds.
async fn default_gives_way(write: &mut Write, added: &Item) -> Result<bool> {
    let default = list(write).await?.agents.into_iter().find(|agent| agent.is_default);
    let is_useless = |old: Agent| old.edited_by.is_empty() && old.state() == AgentState::Error;
    Ok(default.is_none_or(|old| is_useless(old) && !added.edited_by.is_empty()))
}

async fn remove(write: &mut Write, agent: Agent, others: Vec<Agent>) -> Result<()> {
    let working = "SELECT id FROM tasks WHERE tenant_id = $1 AND working = 1 AND agent_id = $2 LIMIT 1";
    if write.sql(working).bind(&agent.id).value::<String>().await?.is_some() {
        return Err(Failure::not_now(format!("the agent {:?} is working: stop its tasks first", agent.name)));
    }
    write.sql("DELETE FROM agents WHERE tenant_id = $1 AND id = $2").bind(&agent.id).run().await?;
    match others.into_iter().find(|other| !other.personal) {
        Some(oldest) if agent.is_default => update(write, &Agent { is_default: true, ..oldest }).await,
        _ => Ok(()),
    }
}
