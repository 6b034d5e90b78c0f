//! What the owner does with a server outside any session: test it, give it credentials, sign in and out.

use std::sync::Arc;

use belay_gate::Scene;
use belay_proto::{
    McpCall, McpCredential, McpQuery, McpReport, McpTool,
    catalog::{documents, mcp_server::is_variable},
    mcp_query::Action,
};
use rmcp::model::JsonObject;
use tokio::sync::mpsc;

use super::{
    Definition, Failure, Source, Surroundings, oauth, start_up_egress, team_token,
    upstream::{Upstream, filled_in, vault_key},
};
use crate::{
    Error, Result,
    machine::{Machine, blocking},
    queries::change_vault,
    session::mask_in_place,
};

/// Of a result.
const SHOWN_CHARS: usize = 100_000;

pub async fn answer(machine: &Arc<Machine>, McpQuery { name, action, .. }: McpQuery) -> Result<McpReport> {
    documents::check_name(&name).map_err(|invalid| Error::Refused(invalid.to_string()))?;
    let mut report = McpReport::default();
    let outcome =
        match action.ok_or_else(|| Error::Refused("this node does not know the query; upgrade it".into()))? {
            Action::Test(_) => test(machine, &name, None, &mut report).await,
            Action::Call(call) => test(machine, &name, Some(call), &mut report).await,
            Action::PutCredential(credential) => put(machine, &name, credential).await,
            Action::SignIn(_) => sign_in(machine, &name).await.map(|page| report.sign_in_url = page),
            Action::FinishSignIn(address) => {
                oauth::finish(machine, &name, &address).await.map(|done| report.signed_in = done)
            }
            Action::SignOut(_) => oauth::sign_out(machine, &name).await,
            Action::Forget(_) => forget(machine, &name).await,
        };
    if let Err(failure) = outcome {
        report.problem = failure.to_string();
        mask_in_place(&machine.masker.borrow(), &mut report.problem);
        match failure {
            Failure::Missing { variables, .. } => report.missing = variables,
            Failure::SignIn(_) => report.needs_sign_in = true,
            Failure::Other(_) => {}
        }
    }
    Ok(report)
}

async fn put(machine: &Arc<Machine>, name: &str, credential: McpCredential) -> Result<(), Failure> {
    let McpCredential { variable, sealed_value } = credential;
    if !is_variable(&variable) || variable.len() > 128 {
        return Err(Failure::Other(
            "that is not a variable's name: use up to 128 letters, digits and _".into(),
        ));
    }
    let key = vault_key(name, &variable);
    Ok(change_vault(machine, move |vault| vault.put_mcp_value(&key, &sealed_value)).await?)
}

async fn sign_in(machine: &Arc<Machine>, name: &str) -> Result<String, Failure> {
    match machine.catalog.mcp_server(name).await?.source {
        Source::Catalog(server) if server.is_remote() && !server.team_token => {
            let (server, _) = filled_in(machine, name, &server, "")?;
            oauth::begin(machine, name, server).await
        }
        _ => Err(Failure::Other(format!("`{name}` does not use OAuth, so there is nothing to sign in to"))),
    }
}

async fn forget(machine: &Arc<Machine>, name: &str) -> Result<(), Failure> {
    if machine.catalog.holds_mcp_server(name).await? {
        return Ok(());
    }
    let (signed_out, prefix) = (oauth::sign_out(machine, name).await, vault_key(name, ""));
    change_vault(machine, move |vault| vault.remove_mcp_values(|key| key.starts_with(&prefix))).await?;
    signed_out
}

/// A local server gets an empty workspace, and only the hosts that need no approval.
async fn test(
    machine: &Arc<Machine>,
    name: &str,
    call: Option<McpCall>,
    report: &mut McpReport,
) -> Result<(), Failure> {
    let definition = machine.catalog.mcp_server(name).await?;
    report.issuer = issuer(machine, &definition).await.unwrap_or_default();
    let own = crate::own_folder(&machine.home);
    let trial = tempfile::Builder::new().prefix("trial-").tempdir_in(&own).map_err(Error::file(own))?;
    let workspace = trial.path().join("workspace");
    std::fs::create_dir(&workspace).map_err(Error::file(&workspace))?;
    let (nobody, _) = mpsc::channel(1);
    let scene = Scene { sandboxed: machine.launcher.is_sandboxed(), ..Scene::default() };
    let (egress, _starting) =
        start_up_egress(machine.policy(), machine.grants.for_session("", &[]), scene, nobody);
    let around = Surroundings {
        folder: trial.path().join("mcp"),
        cwd: workspace.clone(),
        workspace,
        read_only: crate::plugins::stock(machine).await?.folders,
        writable: Vec::new(),
        host_ports: Vec::new(),
        egress,
        agent_cell: Default::default(),
        logs_steps: false,
    };
    let outcome = try_out(Upstream::new(machine.clone(), definition, around), call, report).await;
    report.signed_in = oauth::is_signed_in(machine, name);
    blocking(move || {
        drop(trial);
        Ok(())
    })
    .await?;
    outcome
}

async fn issuer(machine: &Machine, definition: &Definition) -> Option<String> {
    match &definition.source {
        Source::Catalog(server) if server.team_token => {
            Some(team_token::issue(machine, &server.url).await.ok()?.issuer)
        }
        _ => None,
    }
}

async fn try_out(upstream: Upstream, call: Option<McpCall>, report: &mut McpReport) -> Result<(), Failure> {
    for tool in upstream.offer().await?.tools {
        let description = tool
            .description
            .unwrap_or_default()
            .lines()
            .next()
            .unwrap_or_default()
            .chars()
            .take(300)
            .collect();
        report.tools.push(McpTool { name: tool.name.into(), description });
    }
    let Some(McpCall { tool, input_json }) = call else { return Ok(()) };
    let input: JsonObject = serde_json::from_str(&input_json)
        .map_err(|error| Failure::Other(format!("the input is not a JSON object: {error}")))?;
    let result = upstream.call(&tool, input).await?;
    let texts: Vec<_> =
        result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect();
    report.output = texts.join("\n").chars().take(SHOWN_CHARS).collect();
    if result.is_error == Some(true) {
        return Err(Failure::Other(format!("`{tool}` failed: {}", report.output)));
    }
    Ok(())
}
