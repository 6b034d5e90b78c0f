//! Installs a ready-made set of agents, skills, workflows and a policy into the catalog.

mod shipped;

use belay_proto::{
    Agent, Empty, InstallTemplate, Installation, ItemKey, ItemKind, Node, Query, ShareLogin, TemplateList,
    UnknownName,
    catalog::{documents, workflow},
    installation,
    proposal::Edit,
    query,
    templates_server::Templates,
};
use tonic::{Request, Response};

use self::shipped::Part;
use crate::{
    agents,
    app::App,
    auth::Caller,
    catalog::{self, Author},
    changes::Write,
    error::{Failure, Result, Rpc},
    ids::new_id,
    nodes,
    tasks::fields,
};

#[tonic::async_trait]
impl Templates for App {
    async fn list(&self, _: Request<Empty>) -> Rpc<TemplateList> {
        let templates = shipped::all()?.into_iter().map(|(template, _)| template).collect();
        Ok(Response::new(TemplateList { templates }))
    }

    async fn install(&self, request: Request<InstallTemplate>) -> Rpc<Installation> {
        let (caller, wanted) = Caller::of(request)?;
        let mut write = self.write(&caller.tenant).await?;
        let (installation, logins) = install(&mut write, &caller, wanted).await?;
        let node = nodes::usual(self, &mut write, &caller.id).await?.filter(|node| node.online);
        write.commit().await?;
        if let Some(node) = node {
            share_logins(self, &caller, &node, logins).await;
        }
        Ok(Response::new(installation))
    }
}

/// The template is installed whatever comes of this: an agent that is left without a login says so itself.
async fn share_logins(app: &App, caller: &Caller, node: &Node, logins: Vec<ShareLogin>) {
    let is_held =
        |login: &ShareLogin| node.inventory.iter().any(|it| it.logins.contains(&login.from_agent_id));
    for login in logins.into_iter().filter(is_held) {
        let query = Query { body: Some(query::Body::ShareLogin(login)) };
        if let Err(error) = nodes::queries::ask(app, &caller.tenant, &node.id, query).await {
            tracing::warn!("a template's agent got no login: {error:?}");
        }
    }
}

struct Installer {
    author: Author,
    personal: bool,
    repos: Vec<String>,
    /// The agent that the template's agents are copies of.
    base: Agent,
    /// The names of the agents that are there already, in lower case.
    taken: Vec<String>,
    /// One for each agent that has been added.
    logins: Vec<ShareLogin>,
}

async fn install(
    write: &mut Write,
    caller: &Caller,
    wanted: InstallTemplate,
) -> Result<(Installation, Vec<ShareLogin>)> {
    let InstallTemplate { name, answers, agent, repos, personal } = wanted;
    let found = shipped::all()?.into_iter().find(|(template, _)| template.name.eq_ignore_ascii_case(&name));
    let (template, parts) = found.ok_or_else(|| {
        Failure::not_found(format!("there is no template `{name:.80}`: `belay template list` shows them"))
    })?;
    let answers = workflow::values(&template.questions, &answers)?;
    let mut held = agents::stored(write).await?;
    held.retain(|agent| agent.is_for(&caller.person));
    let base = match agent.as_str() {
        "" => held.iter().find(|agent| agent.is_default).cloned().ok_or_else(|| {
            Failure::not_now("there is no agent for the template's agents to copy: add one first")
        })?,
        given => agents::find(write, &caller.person, given).await?,
    };
    let taken = held.iter().map(|agent| agent.name.to_lowercase()).collect();
    let (author, repos) = (Author::of(caller), fields::repos(repos)?);
    let mut installer = Installer { author, personal, repos, base, taken, logins: Vec::new() };

    let mut installed = Vec::new();
    for part in parts {
        if part.when.iter().all(|(question, answer)| answers.get(question) == Some(answer)) {
            installed.push(installer.add(write, part).await?);
        }
    }
    Ok((Installation { parts: installed }, installer.logins))
}

impl Installer {
    async fn add(&mut self, write: &mut Write, part: Part) -> Result<installation::Part> {
        let kind: ItemKind = part.kind.parse().map_err(unknown)?;
        let key_name = if kind == ItemKind::Agent { new_id() } else { part.name.clone() };
        let key = ItemKey::new(kind, &key_name, self.personal);
        let exists = match kind {
            ItemKind::Agent => self.taken.contains(&part.name),
            _ => !catalog::summary(write, &self.author.id, &key).await?.deleted,
        };
        let why_skipped = match kind {
            ItemKind::Policy if self.personal => "a policy is for the whole team",
            ItemKind::Policy if !self.author.is_admin => "only an admin can set the team's policy",
            _ if exists => "one exists already, and is kept",
            _ => {
                let edit = Edit::Put(self.document(kind, &part)?.into());
                catalog::edit_now(write, &self.author, key, None, edit).await?;
                if kind == ItemKind::Agent {
                    self.logins
                        .push(ShareLogin { from_agent_id: self.base.id.clone(), to_agent_id: key_name });
                }
                ""
            }
        };
        Ok(installation::Part { kind: kind.into(), name: part.name, why_skipped: why_skipped.into() })
    }

    fn document(&self, kind: ItemKind, part: &Part) -> Result<String> {
        Ok(match kind {
            ItemKind::Agent => {
                let Agent { backend, model, base_url, command, .. } = self.base.clone();
                let (name, system_prompt) = (part.name.clone(), part.text.clone());
                let mut agent =
                    Agent { name, system_prompt, backend, model, base_url, command, ..Default::default() };
                agent.set_permission_mode(part.mode.as_deref().unwrap_or("ask").parse().map_err(unknown)?);
                documents::agent_document(&agent)
            }
            // JSON is YAML, with every path quoted.
            ItemKind::Workflow => format!("{}repos: {}\n", part.text, serde_json::json!(self.repos)),
            _ => part.text.clone(),
        })
    }
}

fn unknown(error: UnknownName) -> Failure {
    Failure::invalid(format!("the template is damaged: {error}"))
}
