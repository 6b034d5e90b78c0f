//! Installs, updates, switches and removes plugins. All is fetched first, and then stored in one transaction.

use belay_proto::{
    FetchPlugin, Plugin, ScopedName, WantedPlugin, catalog::documents::check_name, query, reply,
};
use tonic::Code;

use super::{ask_own_node, marketplaces, odd_reply, only, owner, parts};
use crate::{
    app::App,
    auth::Caller,
    catalog,
    changes::Write,
    db::Store,
    error::{Failure, Result},
    ids::now,
};

pub async fn list(store: &mut Store, caller: &Caller) -> Result<Vec<Plugin>> {
    let list =
        "SELECT body FROM plugins WHERE tenant_id = $1 AND owner_id IN ('', $2) ORDER BY name, owner_id DESC";
    store.sql(list).bind(&caller.person).messages().await
}

async fn find(store: &mut Store, caller: &Caller, wanted: &ScopedName) -> Result<Plugin> {
    only("plugin", list(store, caller).await?, wanted, |one| (one.name.as_str(), one.personal))
}

/// As its marketplace had it when that was last fetched.
pub async fn offered(app: &App, caller: &Caller, wanted: &str) -> Result<Plugin> {
    let (marketplace, name) =
        marketplaces::offering(&mut app.db.read(&caller.tenant).await?, caller, wanted).await?;
    let wanted = FetchPlugin { source: marketplace.source, commit: marketplace.commit, name };
    Ok(Plugin { marketplace: marketplace.name, ..fetch(app, caller, wanted).await? })
}

async fn fetch(app: &App, caller: &Caller, wanted: FetchPlugin) -> Result<Plugin> {
    let name = wanted.name.clone();
    check_name(&name)?;
    match ask_own_node(app, caller, query::Body::FetchPlugin(wanted)).await? {
        Some(reply::Body::Plugin(plugin)) if plugin.name == name => Ok(plugin),
        _ => Err(odd_reply()),
    }
}

pub async fn install(app: &App, caller: &Caller, wanted: WantedPlugin) -> Result<Plugin> {
    let plugin = Plugin { personal: wanted.personal, ..offered(app, caller, &wanted.name).await? };
    let name = &plugin.name;
    if !wanted.digest.is_empty() && wanted.digest != plugin.digest {
        let why = format!("the plugin `{name}` has changed since its preview: look at it again");
        return Err(Failure::Refused(Code::Aborted, why));
    }
    let mut write = app.write(&caller.tenant).await?;
    let mut held = list(&mut write, caller).await?.into_iter();
    match held.find(|other| (&other.name, other.personal) == (name, plugin.personal)) {
        Some(same) if same.digest == plugin.digest => Ok(same),
        Some(other) => {
            let why = format!(
                "`{name}` is installed already, from {}: update it, or uninstall it",
                other.marketplace
            );
            Err(Failure::Refused(Code::AlreadyExists, why))
        }
        None => replace(write, caller, &Plugin::default(), plugin).await,
    }
}

pub async fn update(app: &App, caller: &Caller, wanted: &ScopedName) -> Result<Plugin> {
    let seen = find(&mut app.db.read(&caller.tenant).await?, caller, wanted).await?;
    let (source, name) = (seen.marketplace_source.clone(), seen.name.clone());
    let latest = fetch(app, caller, FetchPlugin { source, name, commit: String::new() }).await?;
    let mut write = app.write(&caller.tenant).await?;
    let held =
        find(&mut write, caller, &ScopedName { name: seen.name, personal: Some(seen.personal) }).await?;
    if held.installed_at != seen.installed_at {
        return Err(Failure::Refused(
            Code::Aborted,
            format!("`{}` was replaced meanwhile: try again", held.name),
        ));
    }
    let (personal, disabled, marketplace) = (held.personal, held.disabled, held.marketplace.clone());
    replace(write, caller, &held, Plugin { personal, disabled, marketplace, ..latest }).await
}

async fn replace(mut write: Write, caller: &Caller, old: &Plugin, mut new: Plugin) -> Result<Plugin> {
    if new.parts.is_empty() {
        let why = format!("`{}` has no skill, command, agent or MCP server that Belay can use", new.name);
        return Err(Failure::not_now(format!("{why}: `belay plugin preview {}` says what it has", new.name)));
    }
    let displaced = parts::put(&mut write, caller, &mut new).await?;
    parts::remove(&mut write, caller, old, &new.parts).await?;
    new.installed_at = now();
    save(write, caller, &new).await?;
    Ok(Plugin { displaced, ..new })
}

pub async fn switch(app: &App, caller: &Caller, wanted: &ScopedName, disabled: bool) -> Result<Plugin> {
    let mut write = app.write(&caller.tenant).await?;
    let plugin = Plugin { disabled, ..find(&mut write, caller, wanted).await? };
    parts::follow_switch(&mut write, caller, &plugin).await?;
    save(write, caller, &plugin).await?;
    Ok(plugin)
}

pub async fn uninstall(app: &App, caller: &Caller, wanted: &ScopedName) -> Result<Plugin> {
    let mut write = app.write(&caller.tenant).await?;
    let plugin = find(&mut write, caller, wanted).await?;
    parts::remove(&mut write, caller, &plugin, &[]).await?;
    let remove = "DELETE FROM plugins WHERE tenant_id = $1 AND owner_id = $2 AND name = $3";
    write.sql(remove).bind(owner(caller, plugin.personal)).bind(&plugin.name).run().await?;
    catalog::announce(&mut write);
    write.commit().await?;
    Ok(plugin)
}

async fn save(mut write: Write, caller: &Caller, plugin: &Plugin) -> Result<()> {
    let put = "INSERT INTO plugins (tenant_id, owner_id, name, body) VALUES ($1, $2, $3, $4)
        ON CONFLICT (tenant_id, owner_id, name) DO UPDATE SET body = excluded.body";
    write.sql(put).bind(owner(caller, plugin.personal)).bind(&plugin.name).encoded(plugin).run().await?;
    catalog::announce(&mut write);
    write.commit().await
}
