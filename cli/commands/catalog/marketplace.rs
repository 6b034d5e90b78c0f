//! `belay marketplace`.

use std::path::Path;

use anyhow::Result;
use belay_proto::{Empty, Marketplace, NewMarketplace};
use clap::Subcommand;
use serde_json::{Value, json};

use super::{
    Scope,
    plugin::{Named, scope_name},
};
use crate::{
    client::Client,
    output::{Format, note, short, table},
};

#[derive(Subcommand)]
pub enum Command {
    /// Add a Claude plugin marketplace, which your node fetches
    Add {
        /// OWNER/REPO or a git URL, either with #REF; the URL of a marketplace.json; or a folder
        source: String,
        #[command(flatten)]
        scope: Scope,
    },
    /// List the marketplaces
    List,
    /// Fetch what a marketplace offers now; installed plugins stay as they are
    Update(Named),
    /// Remove a marketplace; installed plugins stay as they are
    Remove(Named),
}

impl Command {
    pub async fn run(self, client: &Client, format: Format) -> Result<()> {
        let mut plugins = client.plugins();
        match self {
            Self::Add { mut source, scope } => {
                if let Ok(folder) = Path::new(&source).canonicalize() {
                    source = folder.display().to_string();
                }
                let added = plugins.add_marketplace(NewMarketplace { source, personal: !scope.team }).await?;
                show("Added", &added.into_inner(), format)
            }
            Self::List => {
                let listed = plugins.marketplaces(Empty {}).await?.into_inner().marketplaces;
                let row = |one: &Marketplace| {
                    let (scope, commit) = (scope_name(one.personal).into(), short(&one.commit).into());
                    [one.name.clone(), scope, one.offers.to_string(), commit, one.source.clone()]
                };
                let empty =
                    "No marketplaces. Try `belay marketplace add anthropics/claude-plugins-official`.";
                let text =
                    table(["NAME", "SCOPE", "PLUGINS", "COMMIT", "SOURCE"], listed.iter().map(row), empty);
                format.show(listed.iter().map(to_json).collect::<Value>(), text)
            }
            Self::Update(named) => {
                show("Updated", &plugins.refresh_marketplace(named.scoped()).await?.into_inner(), format)
            }
            Self::Remove(named) => {
                let wanted = named.scoped();
                plugins.remove_marketplace(wanted.clone()).await?;
                format.show(
                    json!({ "name": wanted.name }),
                    format_args!("Removed the marketplace `{}`.", wanted.name),
                )
            }
        }
    }
}

fn show(done: &str, marketplace: &Marketplace, format: Format) -> Result<()> {
    let Marketplace { name, offers, problems, .. } = marketplace;
    problems.iter().for_each(|problem| note(format_args!("Left out {problem}")));
    let text = format!("{done} the marketplace `{name}`. Plugins: {offers}; see `belay plugin search`.");
    format.show(to_json(marketplace), text)
}

fn to_json(marketplace: &Marketplace) -> Value {
    json!({
        "name": marketplace.name,
        "scope": scope_name(marketplace.personal),
        "source": marketplace.source,
        "commit": marketplace.commit,
        "description": marketplace.description,
        "plugins": marketplace.offers,
        "problems": marketplace.problems,
    })
}
