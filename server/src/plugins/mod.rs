//! The Plugins service. The server fetches nothing: the caller's node does, with their credentials and folders.

mod installed;
mod marketplaces;
mod parts;

use belay_proto::{
    Empty, Marketplace, MarketplaceList, NewMarketplace, Plugin, PluginList, PluginOffers, Query, ScopedName,
    SearchPlugins, SwitchPlugin, WantedPlugin, plugins_server::Plugins, query, reply,
};
use tonic::{Request, Response};

use crate::{
    app::App,
    auth::Caller,
    error::{Failure, Result, Rpc},
    nodes,
};

#[tonic::async_trait]
impl Plugins for App {
    async fn marketplaces(&self, request: Request<Empty>) -> Rpc<MarketplaceList> {
        let (caller, _) = Caller::of(request)?;
        let marketplaces = marketplaces::list(&mut self.db.read(&caller.tenant).await?, &caller).await?;
        Ok(Response::new(MarketplaceList { marketplaces }))
    }

    async fn add_marketplace(&self, request: Request<NewMarketplace>) -> Rpc<Marketplace> {
        let (caller, wanted) = Caller::of(request)?;
        Ok(Response::new(marketplaces::add(self, &caller, wanted).await?))
    }

    async fn refresh_marketplace(&self, request: Request<ScopedName>) -> Rpc<Marketplace> {
        let (caller, wanted) = Caller::of(request)?;
        Ok(Response::new(marketplaces::refresh(self, &caller, &wanted).await?))
    }

    async fn remove_marketplace(&self, request: Request<ScopedName>) -> Rpc<Empty> {
        let (caller, wanted) = Caller::of(request)?;
        marketplaces::remove(self, &caller, &wanted).await?;
        Ok(Response::new(Empty {}))
    }

    async fn search(&self, request: Request<SearchPlugins>) -> Rpc<PluginOffers> {
        let (caller, wanted) = Caller::of(request)?;
        Ok(Response::new(
            marketplaces::search(&mut self.db.read(&caller.tenant).await?, &caller, wanted).await?,
        ))
    }

    async fn preview(&self, request: Request<WantedPlugin>) -> Rpc<Plugin> {
        let (caller, wanted) = Caller::of(request)?;
        let mut plugin = installed::offered(self, &caller, &wanted.name).await?;
        plugin.parts.iter_mut().flat_map(|part| &mut part.content).for_each(|content| content.files.clear());
        Ok(Response::new(plugin))
    }

    async fn install(&self, request: Request<WantedPlugin>) -> Rpc<Plugin> {
        let (caller, wanted) = Caller::of(request)?;
        Ok(Response::new(installed::install(self, &caller, wanted).await?))
    }

    async fn update(&self, request: Request<ScopedName>) -> Rpc<Plugin> {
        let (caller, wanted) = Caller::of(request)?;
        Ok(Response::new(installed::update(self, &caller, &wanted).await?))
    }

    async fn switch(&self, request: Request<SwitchPlugin>) -> Rpc<Plugin> {
        let (caller, SwitchPlugin { plugin, disabled }) = Caller::of(request)?;
        Ok(Response::new(installed::switch(self, &caller, &plugin.unwrap_or_default(), disabled).await?))
    }

    async fn uninstall(&self, request: Request<ScopedName>) -> Rpc<Plugin> {
        let (caller, wanted) = Caller::of(request)?;
        Ok(Response::new(installed::uninstall(self, &caller, &wanted).await?))
    }

    async fn list(&self, request: Request<Empty>) -> Rpc<PluginList> {
        let (caller, _) = Caller::of(request)?;
        let plugins = installed::list(&mut self.db.read(&caller.tenant).await?, &caller).await?;
        Ok(Response::new(PluginList { plugins }))
    }
}

async fn ask_own_node(app: &App, caller: &Caller, query: query::Body) -> Result<Option<reply::Body>> {
    let node = nodes::find_or_usual(app, &mut app.db.read(&caller.tenant).await?, caller, "").await?;
    Ok(nodes::queries::ask(app, &caller.tenant, &node.id, Query { body: Some(query) }).await?.body)
}

fn odd_reply() -> Failure {
    Failure::not_now("your node's reply makes no sense: run the same version of Belay everywhere")
}

/// The `owner_id` of a row.
fn owner(caller: &Caller, personal: bool) -> &str {
    if personal { &caller.person } else { "" }
}

/// The one that is meant. `about` gives a name, and whether it is personal.
fn only<T>(noun: &str, all: Vec<T>, wanted: &ScopedName, about: fn(&T) -> (&str, bool)) -> Result<T> {
    // Claude Code's `NAME@MARKETPLACE` names an installed plugin too.
    let name = wanted.name.split('@').next().unwrap_or_default().trim();
    let mut found = all.into_iter().filter(|one| {
        let (own_name, personal) = about(one);
        own_name.eq_ignore_ascii_case(name) && wanted.personal.is_none_or(|wanted| wanted == personal)
    });
    match (found.next(), found.next()) {
        (Some(one), None) => Ok(one),
        (Some(_), Some(_)) => {
            Err(Failure::invalid(format!("both you and the team have `{name}`: add --personal or --team")))
        }
        (None, _) => Err(Failure::not_found(format!(
            "you have no {noun} `{name:.100}`: `belay {noun} list` shows them"
        ))),
    }
}
