//! Answers what clients ask of the node through the server.

use std::{fs, io, sync::Arc, time::Duration};

use belay_proto::{
    Cleaned, ExposePort, OutputQuery, PutLogin, PutSecret, Query, Reply, SecretList, ShareLogin,
    query::Body as Asked, reply::Body,
};
use belay_secrets::Vault;
use tokio::sync::oneshot;

use crate::{
    Error, Result, attachments, codex_login, connection_test, login,
    machine::{Machine, blocking},
    programs, review,
    router::Sessions,
    session::Input,
    store::outbox,
};

pub async fn answer(machine: &Arc<Machine>, sessions: &Sessions, query: Query) -> Result<Reply> {
    let secrets = || Body::Secrets(SecretList { secrets: machine.vault.secrets() });
    let body = match query
        .body
        .ok_or_else(|| refused("this node does not know the query; upgrade Belay there"))?
    {
        Asked::Diff(query) => Body::Diff(review::diff(machine, query).await?),
        Asked::WorkStatus(task) => Body::WorkStatus(review::status(machine, &task.id).await?),
        Asked::Git(action) => Body::Text(review::act(machine, sessions, action).await?),
        Asked::DiskUse(_) => Body::DiskUse(machine.workspaces.disk_use(&machine.sessions_root()).await?),
        Asked::Output(OutputQuery { session_id, seq }) => {
            let output = machine.store.read(move |db| outbox::output(db, &session_id, seq)).await?;
            Body::Text(output.ok_or_else(|| refused("the node has no such output"))?)
        }
        Asked::Attach(attachment) => Body::Text(attachments::keep(machine, attachment).await?),
        Asked::Conversation(query) => crate::conversation::answer(machine, query).await?,
        Asked::ReachRepository(repo) => {
            belay_workspace::reach(&repo).await?;
            return Ok(Reply::default());
        }
        Asked::TryPolicy(call) => {
            let machine = machine.clone();
            Body::Verdict(blocking(move || crate::trial::judge(&machine, call)).await?)
        }
        Asked::WorkspaceSkills(task_id) => Body::Skills(crate::skills::written_in(machine, &task_id).await?),
        Asked::ReadMarketplace(source) => Body::Listing(crate::plugins::listing(machine, &source).await?),
        Asked::FetchPlugin(wanted) => Body::Plugin(crate::plugins::plugin(machine, wanted).await?),
        Asked::ReadMcpFile(sealed) => {
            let machine = machine.clone();
            Body::McpFile(blocking(move || crate::mcp::read_file(&machine.vault, &sealed)).await?)
        }
        Asked::Voice(query) => return crate::voice::answer(machine, query).await,
        Asked::ListSecrets(_) => secrets(),
        Asked::PutSecret(PutSecret { secret, sealed_value }) => {
            change_vault(machine, move |vault| vault.put_secret(secret.unwrap_or_default(), &sealed_value))
                .await?;
            secrets()
        }
        Asked::RemoveSecret(name) => {
            change_vault(machine, move |vault| vault.remove_secret(&name)).await?;
            secrets()
        }
        Asked::PutLogin(login) => return put_login(machine, login).await.map(|()| Reply::default()),
        Asked::ShareLogin(ShareLogin { from_agent_id, to_agent_id }) => {
            let login = machine.vault.login(&from_agent_id);
            let login = login.ok_or_else(|| refused("that agent has no login on this node"))?;
            change_vault(machine, move |vault| vault.keep_login(&to_agent_id, login)).await?;
            return Ok(Reply::default());
        }
        Asked::BeginChatgptLogin(agent) => Body::DeviceCode(codex_login::begin(machine, agent).await?),
        Asked::PollChatgptLogin(agent_id) => Body::SignedIn(machine.device_logins.is_done(&agent_id)?),
        Asked::RemoveLogin(agent_id) => {
            machine.device_logins.cancel(&agent_id);
            return change_vault(machine, move |vault| vault.remove_login(&agent_id))
                .await
                .map(|()| Reply::default());
        }
        Asked::Forge(query) => Body::Forge(crate::forge::answer(machine, sessions, query).await?),
        Asked::ListGrants(_) => Body::Grants(machine.grants.list()),
        Asked::RevokeGrant(id) => {
            machine.grants.revoke(id).await?;
            Body::Grants(machine.grants.list())
        }
        Asked::ExposePort(request) => Body::Text(expose(machine, request).await?),
        Asked::CleanWorkspaces(request) => Body::Cleaned(clean(machine, request.task_ids).await),
        Asked::TestAgent(agent) => Body::Models(connection_test::run(machine, agent).await?),
        Asked::Mcp(query) => Body::Mcp(crate::mcp::queries::answer(machine, query).await?),
        Asked::Screen(session_id) => {
            Body::Text(crate::terminal::screen(machine, sessions, session_id).await?)
        }
        Asked::OpenTerminal(session_id) => {
            Body::Text(crate::terminal::open(machine, sessions, session_id).await?)
        }
        Asked::RawStream(session_id) => {
            let (reply, text) = oneshot::channel();
            sessions.send(session_id, Input::RawStream(reply)).await?;
            Body::Text(text.await.map_err(|_| Error::ShuttingDown)?)
        }
    };
    Ok(Reply { body: Some(body) })
}

fn refused(text: impl Into<String>) -> Error {
    Error::Refused(text.into())
}

pub async fn change_vault(
    machine: &Arc<Machine>,
    change: impl FnOnce(&Vault) -> belay_secrets::Result<()> + Send + 'static,
) -> Result<()> {
    let machine = machine.clone();
    blocking(move || {
        change(&machine.vault)?;
        machine.vault_changed();
        Ok(())
    })
    .await
}

async fn put_login(machine: &Arc<Machine>, login: PutLogin) -> Result<()> {
    let (kind, agent) = (login.kind(), login.agent.unwrap_or_default());
    let profile = programs::adapter_of(&agent)?.profile();
    let provider = profile.provider.ok_or_else(|| {
        refused(format!("Belay makes no model calls for {} agents, so they take no login; grant the agent its key as a secret", profile.title))
    })?;
    let (origin, agent_id) = (login::origin(&agent, &provider, kind), agent.id.clone());
    change_vault(machine, move |vault| vault.put_login(&agent_id, kind, origin, &login.sealed_value)).await?;
    machine.limits.lift(&login::account(&agent, &machine.vault));
    Ok(())
}

async fn expose(machine: &Machine, ExposePort { task_id, port }: ExposePort) -> Result<String> {
    let port = u16::try_from(port)
        .ok()
        .filter(|&port| port != 0)
        .ok_or_else(|| refused("a port is from 1 to 65535"))?;
    let cell = machine
        .cell(&task_id)
        .ok_or_else(|| refused("the task's agent is not running; send it a message first"))?;
    Ok(format!("http://{}", cell.expose(port).await?))
}

async fn clean(machine: &Machine, task_ids: Vec<String>) -> Cleaned {
    let mut cleaned = Cleaned::default();
    for task_id in task_ids {
        match clean_one(machine, &task_id).await {
            Ok(true) => cleaned.task_ids.push(task_id),
            Ok(false) => {}
            Err(error) => cleaned.kept.push(format!("{task_id}: {error}")),
        }
    }
    cleaned
}

async fn clean_one(machine: &Machine, task_id: &str) -> Result<bool> {
    // The stop that came with the task's end may still be under way.
    let stopped = async {
        while machine.cell(task_id).is_some() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(5), stopped)
        .await
        .map_err(|_| refused("its agent is still running"))?;
    let existed = machine.workspaces.clean(task_id).await?;
    let folder = machine.sessions_folder(task_id)?;
    blocking(move || match fs::remove_dir_all(&folder) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::file(folder)(error)),
        _ => Ok(existed),
    })
    .await
}
