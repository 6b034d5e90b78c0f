//! Marketplaces as they were last fetched, and the search through their offers.

use belay_proto::{
    Marketplace, MarketplaceListing, NewMarketplace, PluginOffer, PluginOffers, ScopedName, SearchPlugins,
    catalog::{documents::check_name, skill::slug},
    query, reply,
};
use tonic::Code;

use super::{ask_own_node, installed, odd_reply, only, owner};
use crate::{
    app::App,
    auth::Caller,
    catalog,
    db::Store,
    error::{Failure, Result},
    limits,
};

const MAX_OFFERS: usize = 2000;

pub async fn list(store: &mut Store, caller: &Caller) -> Result<Vec<Marketplace>> {
    let list = "SELECT summary FROM marketplaces WHERE tenant_id = $1 AND owner_id IN ('', $2)
        ORDER BY name, owner_id DESC";
    store.sql(list).bind(&caller.person).messages().await
}

/// Of one name, or with none of all. The caller's own stands in for the team's of the same name.
async fn listings(store: &mut Store, caller: &Caller, name: &str) -> Result<Vec<MarketplaceListing>> {
    let list =
        "SELECT body FROM marketplaces WHERE tenant_id = $1 AND owner_id IN ('', $2) AND $3 IN ('', name)
        ORDER BY name, owner_id DESC";
    let mut listings: Vec<MarketplaceListing> =
        store.sql(list).bind(&caller.person).text(&slug(name)).messages().await?;
    listings.dedup_by_key(|listing| listing.marketplace.as_ref().map(|about| about.name.clone()));
    if listings.is_empty() && !name.is_empty() {
        let fix = "`belay marketplace list` shows them";
        return Err(Failure::not_found(format!("you have no marketplace `{name:.100}`: {fix}")));
    }
    Ok(listings)
}

async fn find(store: &mut Store, caller: &Caller, wanted: &ScopedName) -> Result<Marketplace> {
    only("marketplace", list(store, caller).await?, wanted, |one| (one.name.as_str(), one.personal))
}

pub async fn add(app: &App, caller: &Caller, wanted: NewMarketplace) -> Result<Marketplace> {
    limits::required("the marketplace's source", &wanted.source, limits::LINE)?;
    limits::line("the marketplace's source", &wanted.source, limits::LINE)?;
    fetch(app, caller, wanted.source.trim(), wanted.personal, None).await
}

pub async fn refresh(app: &App, caller: &Caller, wanted: &ScopedName) -> Result<Marketplace> {
    let held = find(&mut app.db.read(&caller.tenant).await?, caller, wanted).await?;
    fetch(app, caller, &held.source, held.personal, Some(held.name)).await
}

/// One that is refreshed keeps its `name`, whatever its file says by now.
async fn fetch(
    app: &App,
    caller: &Caller,
    source: &str,
    personal: bool,
    name: Option<String>,
) -> Result<Marketplace> {
    let reply = ask_own_node(app, caller, query::Body::ReadMarketplace(source.into())).await?;
    let Some(reply::Body::Listing(MarketplaceListing { marketplace: Some(read), mut offers })) = reply else {
        return Err(odd_reply());
    };
    let name = name.unwrap_or_else(|| read.name.clone());
    check_name(&name)?;
    offers.iter_mut().for_each(|offer| offer.marketplace.clone_from(&name));
    let marketplace = Marketplace { name, personal, source: source.into(), ..read };

    let mut write = app.write(&caller.tenant).await?;
    let mut others = list(&mut write, caller).await?;
    others.retain(|other| (other.personal, other.source.as_str()) != (personal, source));
    if others.len() >= limits::LIST {
        return Err(Failure::invalid(format!("you have {} marketplaces already: remove one", limits::LIST)));
    }
    if let Some(other) =
        others.iter().find(|other| (&other.name, other.personal) == (&marketplace.name, personal))
    {
        let why = format!(
            "there is a marketplace `{}` already, from {}: remove it first",
            other.name, other.source
        );
        return Err(Failure::Refused(Code::AlreadyExists, why));
    }
    let put = "INSERT INTO marketplaces (tenant_id, owner_id, name, summary, body) VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT (tenant_id, owner_id, name) DO UPDATE SET summary = excluded.summary, body = excluded.body";
    let listing = MarketplaceListing { marketplace: Some(marketplace.clone()), offers };
    let row = write.sql(put).bind(owner(caller, personal)).bind(&marketplace.name);
    row.encoded(&marketplace).encoded(&listing).run().await?;
    catalog::announce(&mut write);
    write.commit().await?;
    Ok(marketplace)
}

pub async fn remove(app: &App, caller: &Caller, wanted: &ScopedName) -> Result<()> {
    let mut write = app.write(&caller.tenant).await?;
    let held = find(&mut write, caller, wanted).await?;
    let remove = "DELETE FROM marketplaces WHERE tenant_id = $1 AND owner_id = $2 AND name = $3";
    write.sql(remove).bind(owner(caller, held.personal)).bind(&held.name).run().await?;
    catalog::announce(&mut write);
    write.commit().await
}

pub async fn search(store: &mut Store, caller: &Caller, wanted: SearchPlugins) -> Result<PluginOffers> {
    limits::text("the search", &wanted.query, limits::TITLE)?;
    let query = wanted.query.to_lowercase();
    let words = Vec::from_iter(query.split_whitespace());
    let matches = |offer: &PluginOffer| {
        let PluginOffer { name, description, category, author, tags, .. } = offer;
        let text = format!("{name} {description} {category} {author} {}", tags.join(" ")).to_lowercase();
        words.iter().all(|word| text.contains(word))
    };
    let all =
        listings(store, caller, &wanted.marketplace).await?.into_iter().flat_map(|listing| listing.offers);
    let mut offers = Vec::from_iter(all.filter(matches));
    offers.sort_by_cached_key(|offer| {
        (
            words.iter().filter(|word| !offer.name.contains(**word)).count(),
            offer.name != query.trim(),
            offer.name.clone(),
        )
    });
    let total = offers.len() as u32;
    offers.truncate(if wanted.limit == 0 { MAX_OFFERS } else { MAX_OFFERS.min(wanted.limit as usize) });
    let plugins = installed::list(store, caller).await?;
    for offer in &mut offers {
        offer.installed =
            plugins.iter().any(|it| it.name == offer.name && it.marketplace == offer.marketplace);
    }
    Ok(PluginOffers { offers, total })
}

/// The marketplace that offers `NAME` or `NAME@MARKETPLACE`, and that name.
pub async fn offering(store: &mut Store, caller: &Caller, wanted: &str) -> Result<(Marketplace, String)> {
    let (name, marketplace) = wanted.split_once('@').unwrap_or((wanted, ""));
    let name = slug(name);
    let mut listings = listings(store, caller, marketplace).await?;
    listings.retain(|listing| listing.offers.iter().any(|offer| offer.name == name));
    let mut found = Vec::from_iter(listings.into_iter().filter_map(|listing| listing.marketplace));
    if found.len() > 1 {
        let choices = Vec::from_iter(found.iter().map(|one| format!("{name}@{}", one.name))).join(" or ");
        return Err(Failure::invalid(format!("several marketplaces offer `{name}`: write {choices}")));
    }
    let fix = "`belay plugin search` shows what they offer";
    let unknown = || Failure::not_found(format!("no marketplace of yours offers `{wanted:.200}`: {fix}"));
    Ok((found.pop().ok_or_else(unknown)?, name))
}
