//! `belay plugin`.

use anyhow::Result;
use belay_proto::{
    Empty, Plugin, PluginOffer, PluginOffers, PluginPart, ScopedName, SearchPlugins, SwitchPlugin,
    WantedPlugin,
};
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::{Scope, marketplace};
use crate::{
    client::Client,
    output::{Format, note, spelled_out, table},
};

const SHOWN_CHARS: usize = 100;

#[derive(Subcommand)]
pub enum Command {
    /// Find plugins in your marketplaces by name, description, category, tag or author; with no word, list all
    #[command(alias = "browse")]
    Search {
        words: Vec<String>,
        /// Only this marketplace's
        #[arg(long, value_name = "NAME")]
        marketplace: Option<String>,
    },
    /// Show what a plugin would bring, and what Belay leaves out
    Preview {
        #[arg(value_name = "NAME[@MARKETPLACE]")]
        name: String,
        /// Also print each part's text
        #[arg(long)]
        full: bool,
    },
    /// Install a plugin, pinned to its commit
    Install {
        #[arg(value_name = "NAME[@MARKETPLACE]")]
        name: String,
        /// Refuse anything but the content whose preview showed this digest
        #[arg(long)]
        digest: Option<String>,
        #[command(flatten)]
        scope: Scope,
    },
    /// List the installed plugins
    List,
    /// Move a plugin to what its marketplace offers now
    Update(Named),
    /// Keep a plugin's parts from all sessions
    Disable(Named),
    /// Give a disabled plugin's parts to sessions again
    Enable(Named),
    /// Remove a plugin and its parts
    Uninstall(Named),
    /// The same as `belay marketplace`
    #[command(subcommand)]
    Marketplace(marketplace::Command),
}

#[derive(Args)]
pub struct Named {
    name: String,
    #[command(flatten)]
    scope: Scope,
}

impl Named {
    pub(super) fn scoped(self) -> ScopedName {
        self.scope.named(self.name)
    }

    fn switched(self, disabled: bool) -> SwitchPlugin {
        SwitchPlugin { plugin: Some(self.scoped()), disabled }
    }
}

impl Command {
    pub async fn run(self, client: &Client, format: Format) -> Result<()> {
        let mut plugins = client.plugins();
        match self {
            Self::Search { words, marketplace } => {
                let wanted = SearchPlugins {
                    query: words.join(" "),
                    marketplace: marketplace.unwrap_or_default(),
                    limit: 0,
                };
                show_offers(plugins.search(wanted).await?.into_inner(), format)
            }
            Self::Preview { name, full } => {
                let plugin = plugins.preview(WantedPlugin { name, ..Default::default() }).await?.into_inner();
                let documents = plugin.parts.iter().filter(|_| full).filter_map(|part| {
                    let document = &part.content.as_ref()?.document;
                    (!document.is_empty()).then(|| format!("\n=== {}\n{document}", part.name))
                });
                let text = format!("{}{}", describe("The plugin", &plugin), String::from_iter(documents));
                format.show(to_json(&plugin), spelled_out(&text))
            }
            Self::Install { name, digest, scope } => {
                let wanted = WantedPlugin { name, personal: !scope.team, digest: digest.unwrap_or_default() };
                let plugin = plugins.install(wanted).await?.into_inner();
                format.show(to_json(&plugin), describe("Installed", &plugin))
            }
            Self::Update(named) => {
                let plugin = plugins.update(named.scoped()).await?.into_inner();
                format.show(to_json(&plugin), describe("Up to date:", &plugin))
            }
            Self::List => show_installed(&plugins.list(Empty {}).await?.into_inner().plugins, format),
            Self::Disable(named) => {
                done("Disabled", plugins.switch(named.switched(true)).await?.get_ref(), format)
            }
            Self::Enable(named) => {
                done("Enabled", plugins.switch(named.switched(false)).await?.get_ref(), format)
            }
            Self::Uninstall(named) => {
                done("Uninstalled", plugins.uninstall(named.scoped()).await?.get_ref(), format)
            }
            Self::Marketplace(command) => command.run(client, format).await,
        }
    }
}

pub(super) fn scope_name(personal: bool) -> &'static str {
    if personal { "personal" } else { "team" }
}

fn done(verb: &str, plugin: &Plugin, format: Format) -> Result<()> {
    format.show(to_json(plugin), format_args!("{verb} the plugin `{}`.", plugin.name))
}

fn show_offers(PluginOffers { offers, total }: PluginOffers, format: Format) -> Result<()> {
    if total as usize > offers.len() {
        note(format_args!("These are the first {} of {total}. Add a word to narrow them.", offers.len()));
    }
    let to_json = |offer: &PluginOffer| {
        let PluginOffer {
            name,
            marketplace,
            description,
            version,
            category,
            author,
            tags,
            obstacle,
            installed,
        } = offer;
        json!({
            "name": name, "marketplace": marketplace, "description": description, "version": version,
            "category": category, "author": author, "tags": tags, "obstacle": obstacle, "installed": installed,
        })
    };
    let row = |offer: &PluginOffer| {
        let state = match (offer.installed, offer.obstacle.is_empty()) {
            (true, _) => "installed",
            (false, true) => "",
            (false, false) => "unsupported",
        };
        [offer.id(), state.into(), offer.category.clone(), format!("{:.SHOWN_CHARS$}", offer.description)]
    };
    let empty = "No plugin matches. `belay marketplace add` brings more.";
    let text = table(["PLUGIN", "STATE", "CATEGORY", "DESCRIPTION"], offers.iter().map(row), empty);
    format.show(offers.iter().map(to_json).collect::<Value>(), text)
}

fn show_installed(plugins: &[Plugin], format: Format) -> Result<()> {
    let row = |plugin: &Plugin| {
        let state = if plugin.disabled { "disabled" } else { "enabled" };
        let id = format!("{}@{}", plugin.name, plugin.marketplace);
        [id, scope_name(plugin.personal).into(), state.into(), plugin.pin()]
    };
    let empty = "No plugins. Find one with `belay plugin search`.";
    let text = table(["PLUGIN", "SCOPE", "STATE", "PINNED TO"], plugins.iter().map(row), empty);
    format.show(plugins.iter().map(to_json).collect::<Value>(), text)
}

fn describe(opening: &str, plugin: &Plugin) -> String {
    let Plugin { name, source, description, digest, .. } = plugin;
    let row = |part: &PluginPart| {
        [part.kind().noun().into(), part.name.clone(), format!("{:.SHOWN_CHARS$}", part.description)]
    };
    let parts =
        table(["PART", "NAME", "IS"], plugin.parts.iter().map(row), "It has nothing that Belay can use.\n");
    let mut text =
        format!("{opening} `{name}` ({}), from {source}\n{description}\n\n{parts}\n", plugin.pin());
    text.extend(plugin.left_out.iter().map(|what| format!("Left out: {what}.\n")));
    text.extend(
        plugin
            .displaced
            .iter()
            .map(|part| format!("Your edit of `{part}` is in `belay catalog conflicts`.\n")),
    );
    if plugin.executes() {
        text +=
            "Its MCP servers run on a node only as its owner has accepted them there, with `belay accept`.\n";
    }
    text + &format!("Digest: {digest}\n")
}

fn to_json(plugin: &Plugin) -> Value {
    let part = |part: &PluginPart| {
        let document = part.content.as_ref().map(|content| &content.document);
        json!({ "kind": part.kind().name(), "name": part.name, "description": part.description, "document": document })
    };
    json!({
        "name": plugin.name,
        "marketplace": plugin.marketplace,
        "scope": scope_name(plugin.personal),
        "source": plugin.source,
        "commit": plugin.commit,
        "digest": plugin.digest,
        "version": plugin.version,
        "description": plugin.description,
        "enabled": !plugin.disabled,
        "parts": plugin.parts.iter().map(part).collect::<Value>(),
        "left_out": plugin.left_out,
        "displaced": plugin.displaced,
    })
}
