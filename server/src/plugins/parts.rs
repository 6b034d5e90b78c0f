//! A plugin's parts as items of the catalog. It changes only items that carry its name as their origin.

use belay_proto::{
    Empty, Item, ItemKey, ItemOrigin, Plugin, PluginPart,
    catalog::{documents, sync::UNSEEN},
    proposal::Edit,
};
use tonic::Code;

use crate::{
    auth::Caller,
    catalog::{self, Author},
    changes::Write,
    error::{Failure, Result},
};

/// Moves the parts' content into the catalog. An edit made here stays until the plugin changes that part, and is then
/// kept as a conflict. Returns the names of those parts.
pub async fn put(write: &mut Write, caller: &Caller, plugin: &mut Plugin) -> Result<Vec<String>> {
    let (author, mut displaced) = (Author::of(caller), Vec::new());
    for part in &mut plugin.parts {
        let (key, content) = (part.key(plugin.personal), part.content.take().unwrap_or_default());
        let (held, digest) = (catalog::get(write, &author.id, &key).await?, documents::digest(&content));
        let installed = origin_in(&held, &plugin.name).map(|origin| origin.digest.clone());
        if installed.is_none() && !held.deleted {
            let why = format!(
                "{held} exists, and `{}` brings one of that name: remove or rename it first",
                plugin.name
            );
            return Err(Failure::Refused(Code::AlreadyExists, why));
        }
        if installed.as_ref() != Some(&digest) {
            catalog::edit_now(write, &author, key.clone(), None, Edit::Put(content)).await?;
            let is_edited =
                held.digest != digest && installed.is_some_and(|installed| installed != held.digest);
            if let Some(edit) = held.content.filter(|_| is_edited) {
                catalog::edit_now(write, &author, key.clone(), Some(UNSEEN), Edit::Put(edit)).await?;
                displaced.push(part.name.clone());
            }
        }
        let origin = ItemOrigin { plugin: plugin.name.clone(), digest, disabled: plugin.disabled };
        catalog::set_origin(write, &author.id, &key, origin).await?;
    }
    Ok(displaced)
}

pub async fn remove(
    write: &mut Write,
    caller: &Caller,
    plugin: &Plugin,
    staying: &[PluginPart],
) -> Result<()> {
    for (key, _) in items(write, caller, plugin).await? {
        if staying.iter().all(|part| part.key(plugin.personal) != key) {
            catalog::edit_now(write, &Author::of(caller), key, None, Edit::Delete(Empty {})).await?;
        }
    }
    Ok(())
}

pub async fn follow_switch(write: &mut Write, caller: &Caller, plugin: &Plugin) -> Result<()> {
    for (key, origin) in items(write, caller, plugin).await? {
        catalog::set_origin(write, &caller.person, &key, ItemOrigin { disabled: plugin.disabled, ..origin })
            .await?;
    }
    Ok(())
}

/// Without those that a person has removed, or made anew since.
async fn items(write: &mut Write, caller: &Caller, plugin: &Plugin) -> Result<Vec<(ItemKey, ItemOrigin)>> {
    let mut items = Vec::new();
    for part in &plugin.parts {
        let held = catalog::summary(write, &caller.person, &part.key(plugin.personal)).await?;
        items.extend(origin_in(&held, &plugin.name).map(|origin| (held.key(), origin.clone())));
    }
    Ok(items)
}

fn origin_in<'a>(item: &'a Item, plugin: &str) -> Option<&'a ItemOrigin> {
    item.origin.as_ref().filter(|origin| origin.plugin == plugin)
}
