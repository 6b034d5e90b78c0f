//! `belay mcp`.

mod add;
mod import;
mod on_node;

use std::path::PathBuf;

use anyhow::Result;
use belay_import::credentials;
use belay_proto::{
    Empty, ItemKind, McpCall,
    catalog::documents::{self, McpServer},
    mcp_query::Action,
};
use clap::Subcommand;
use secrecy::ExposeSecret;
use serde_json::json;

use super::{
    Force, Scope,
    source::{Outcome, Source},
};
use crate::{
    client::is_outage,
    commands::connect,
    hidden_input,
    output::{Format, explain, note},
};

const KIND: ItemKind = ItemKind::McpServer;

#[derive(Subcommand)]
pub enum Command {
    /// Add an MCP server, or replace the one of that name; `belay agent edit --mcp` gives it to an agent
    Add {
        name: String,
        #[command(flatten)]
        server: Box<add::Flags>,
        #[command(flatten)]
        force: Force,
        #[command(flatten)]
        scope: Scope,
    },
    /// Add the servers of a .mcp.json or of Claude Desktop; credentials in it go to the node's vault
    Import {
        /// By default .mcp.json here, or else Claude Desktop's file
        file: Option<PathBuf>,
        #[command(flatten)]
        force: Force,
        #[command(flatten)]
        scope: Scope,
    },
    /// List the MCP servers
    List(Scope),
    /// Start or reach a server from your node, and list its tools
    Test {
        name: String,
        /// Also call this tool, past the gate
        #[arg(long, value_name = "TOOL")]
        call: Option<String>,
        /// The call's input
        #[arg(long, value_name = "JSON", requires = "call")]
        input: Option<String>,
    },
    /// Store on the node what a server's ${VARIABLE} stands for; the value comes from stdin
    Secret { name: String, variable: String },
    /// Sign your node in to a remote server, with OAuth
    Login { name: String },
    /// Revoke and drop your node's tokens for a server
    Logout { name: String },
    /// Remove an MCP server, and your node's credentials for it
    Remove {
        name: String,
        #[command(flatten)]
        scope: Scope,
    },
}

impl Command {
    pub async fn run(self, format: Format) -> Result<()> {
        match self {
            Self::Add { name, server, force: Force { force }, scope } => {
                let server = server.server()?;
                let (outcome, done) = save(&mut Source::open().await?, scope, &name, server, force).await?;
                format.show(outcome.to_json(&scope.key(KIND, &name)), done)
            }
            Self::Import { file, force: Force { force }, scope } => {
                import::run(file, scope, force, format).await
            }
            Self::List(scope) => {
                let empty = "No MCP servers. Add one with `belay mcp add` or `belay mcp import`.";
                scope.list(KIND, "COMMAND OR URL", empty, format).await
            }
            Self::Test { name, call, input } => {
                let call =
                    call.map(|tool| McpCall { tool, input_json: input.unwrap_or_else(|| "{}".into()) });
                on_node::test(&connect().await?, &name, call, format).await
            }
            Self::Secret { name, variable } => {
                let (client, value) = (connect().await?, hidden_input::from_stdin("the value")?);
                on_node::store(&client, &name, &variable, value.expose_secret()).await?;
                format.show(json!({"name": name, "variable": variable}), "Stored on the node.")
            }
            Self::Login { name } => {
                on_node::sign_in(&connect().await?, &name).await?;
                format.show(json!({"name": name}), format_args!("Signed in to {name}."))
            }
            Self::Logout { name } => {
                on_node::ask(&connect().await?, &name, Action::SignOut(Empty {})).await?;
                format.show(json!({"name": name}), format_args!("Signed out of {name}."))
            }
            Self::Remove { name, scope } => {
                scope.remove(KIND, &name, format).await?;
                let forget = async { on_node::ask(&connect().await?, &name, Action::Forget(Empty {})).await };
                match forget.await {
                    Err(error) if is_outage(&error) => {
                        note("warning: any credentials that it had are still on the node")
                    }
                    Err(error) => note(format_args!("warning: {}", explain(&error))),
                    Ok(_) => {}
                }
                Ok(())
            }
        }
    }
}

/// Its credentials go to the node, and the rest to the catalog. Also returns what to tell the person.
async fn save(
    source: &mut Source,
    scope: Scope,
    name: &str,
    mut server: McpServer,
    force: bool,
) -> Result<(Outcome, String)> {
    let key = scope.key(KIND, name);
    let wanted = server.clone().fill_in(|_| None);
    let credentials = credentials::take_from(&mut server);
    let content = server.document().into();
    documents::check(&key, &content)?;
    let client = if credentials.is_empty() { None } else { Some(connect().await?) };
    // Checked first and used last, so that an edit which is refused replaces no credential.
    if let Some(client) = &client {
        client.own_node().await?;
    }
    let seen = source.get(&key).await?;
    let mut done = format!("{} {seen}", if seen.deleted { "Added" } else { "Replaced" });
    let outcome = source.put_one(seen, content, force).await?;
    done += outcome.ending();
    if let Some(client) = &client {
        for (variable, value) in &credentials {
            on_node::store(client, name, variable, value).await?;
        }
        done += &format!(" Kept only on your node: {}.", Vec::from_iter(credentials.into_keys()).join(", "));
    }
    for variable in wanted.iter().filter(|name| *name != belay_proto::catalog::mcp_server::WORKSPACE_VARIABLE)
    {
        done += &format!(" It needs `belay mcp secret {name} {variable}`.");
    }
    Ok((outcome, done))
}
