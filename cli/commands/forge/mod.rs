//! `belay forge`, and the commands that build on it.

pub mod heartbeat;
pub mod pull_request;
mod source;

use anyhow::Result;
use belay_proto::{Empty, ForgeAccount, ForgeKind, ForgeReply, ForgeSignIn, forge_query::Body, seal::seal};
use clap::Subcommand;
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::{
    client::{Client, ask},
    hidden_input,
    output::{Format, table},
};

#[derive(Subcommand)]
pub enum Command {
    /// Sign the node in to GitHub or GitLab, and list repositories
    #[command(subcommand)]
    Forge(Account),
    /// Open, follow and merge a task's pull or merge requests
    #[command(subcommand, visible_alias = "mr")]
    Pr(pull_request::Command),
    /// Have a waiting task's checks, reviews and checklist looked at regularly
    #[command(subcommand)]
    Heartbeat(heartbeat::Command),
    /// Import a project's issues as tasks
    #[command(subcommand)]
    Source(source::Command),
}

#[derive(Subcommand)]
pub enum Account {
    /// Store an access token on the node; it comes from stdin
    Login {
        /// github or gitlab
        kind: ForgeKind,
        /// The address of a self-hosted one
        #[arg(long)]
        url: Option<String>,
    },
    /// Remove a token from the node
    Logout { url: String },
    /// List the forges that the node is signed in to
    List,
    /// List your most recently active repositories, for `--repo`
    Repos {
        /// Only those with this in their name
        text: Option<String>,
    },
}

impl Command {
    pub async fn run(self, client: &Client, format: Format) -> Result<()> {
        match self {
            Self::Forge(command) => command.run(client, format).await,
            Self::Pr(command) => command.run(client, format).await,
            Self::Heartbeat(command) => command.run(client, format).await,
            Self::Source(command) => command.run(client, format).await,
        }
    }
}

impl Account {
    async fn run(self, client: &Client, format: Format) -> Result<()> {
        let (node_id, node) = client.own_node().await?;
        let send = async |body| -> Result<ForgeReply> {
            Ok(
                ask!(client, &node_id, Forge(belay_proto::ForgeQuery { body: Some(body), by: String::new() }) -> Forge),
            )
        };
        let query = match self {
            Self::Login { kind, url } => {
                let sealed_token =
                    seal(&node.public_key, hidden_input::from_stdin("the token")?.expose_secret())?;
                Body::SignIn(ForgeSignIn { kind: kind.into(), url: url.unwrap_or_default(), sealed_token })
            }
            Self::Logout { url } => Body::SignOut(url),
            Self::List => Body::ListAccounts(Empty {}),
            Self::Repos { text } => {
                let mut repos = send(Body::ListRepositories(Empty {})).await?.repositories;
                repos.retain(|repo| {
                    text.iter().all(|text| repo.name.to_lowercase().contains(&text.to_lowercase()))
                });
                let json = repos.iter().map(
                    |repo| json!({ "name": repo.name, "https_url": repo.https_url, "ssh_url": repo.ssh_url }),
                );
                let json: Value = json.collect();
                let rows = repos.into_iter().map(|repo| [repo.name, repo.https_url, repo.ssh_url]);
                return format.show(json, table(["NAME", "HTTPS", "SSH"], rows, "No repositories."));
            }
        };
        let accounts = send(query).await?.accounts;
        let to_json = |account: &ForgeAccount| json!({ "kind": account.kind().name(), "url": account.url, "user": account.user });
        let json: Value = accounts.iter().map(to_json).collect();
        let rows =
            accounts.into_iter().map(|account| [account.kind().to_string(), account.url, account.user]);
        let none = "Not signed in. Run `belay forge login github` or `belay forge login gitlab`.";
        format.show(json, table(["KIND", "URL", "USER"], rows, none))
    }
}

pub fn issue_json(task: &belay_proto::Task) -> Option<Value> {
    let issue = task.issue.as_ref()?;
    let comments = issue.remarks.iter().map(|remark| json!({ "author": remark.author, "text": remark.text }));
    Some(json!({
        "number": issue.number,
        "url": issue.url,
        "source_id": issue.source_id,
        "diverged": issue.diverged,
        "comments": comments.collect::<Value>(),
    }))
}
