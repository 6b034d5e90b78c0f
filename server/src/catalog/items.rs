//! The stored items. A person sees the team's and their own.

use belay_proto::{Empty, Item, ItemKey, ItemOrigin, ItemPage, ListItems, change};

use crate::{
    changes::Write,
    db::{Page, Store},
    error::Result,
    ids::new_id,
    wakeups::Topic,
};

const PAGE: usize = 1000;

pub async fn get(store: &mut Store, person: &str, key: &ItemKey) -> Result<Item> {
    let find =
        "SELECT body FROM catalog_items WHERE tenant_id = $1 AND owner_id = $2 AND kind = $3 AND name = $4";
    one(store, find, person, key).await
}

pub async fn summary(store: &mut Store, person: &str, key: &ItemKey) -> Result<Item> {
    let find = "SELECT summary FROM catalog_items WHERE tenant_id = $1 AND owner_id = $2 AND kind = $3 AND name = $4";
    one(store, find, person, key).await
}

async fn one(store: &mut Store, sql: &'static str, person: &str, key: &ItemKey) -> Result<Item> {
    let found = store.sql(sql).bind(owner(person, key)).bind(i64::from(key.kind)).text(&key.name).message();
    Ok(found.await?.unwrap_or_else(|| Item::unused(key.clone())))
}

pub async fn put(write: &mut Write, person: &str, mut item: Item) -> Result<()> {
    let put = "INSERT INTO catalog_items (tenant_id, owner_id, kind, name, position, body, summary)
        VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (tenant_id, owner_id, kind, name)
        DO UPDATE SET position = excluded.position, body = excluded.body, summary = excluded.summary";
    let key = item.key();
    let row = write.sql(put).bind(owner(person, &key)).bind(i64::from(key.kind)).bind(&key.name);
    let row = row.bind(item.sequence as i64).encoded(&item);
    item.content = None;
    row.encoded(&item).run().await?;
    let note = "INSERT INTO catalog_changes (tenant_id, position, mark) VALUES ($1, $2, $3)";
    write.sql(note).bind(item.sequence as i64).bind(new_id()).run().await.map(drop)
}

/// Replicas hear of it, and the item keeps its revision.
pub async fn set_origin(write: &mut Write, person: &str, key: &ItemKey, origin: ItemOrigin) -> Result<()> {
    let item = get(write, person, key).await?;
    if item.origin.as_ref() == Some(&origin) {
        return Ok(());
    }
    let sequence = write.next_position().await? as u64;
    put(write, person, Item { origin: Some(origin), sequence, ..item }).await
}

/// Empty if no change has that sequence.
pub async fn mark(store: &mut Store, sequence: u64) -> Result<String> {
    let find = "SELECT mark FROM catalog_changes WHERE tenant_id = $1 AND position = $2";
    Ok(store.sql(find).bind(sequence as i64).value().await?.unwrap_or_default())
}

/// Tells nodes and clients, once the transaction commits.
pub fn announce(write: &mut Write) {
    let tenant = write.tenant().clone();
    write.wake(Topic::Catalog, &tenant.0);
    write.announce(change::Body::Catalog(Empty {}));
}

pub fn owner<'a>(person: &'a str, key: &ItemKey) -> &'a str {
    if key.personal { person } else { "" }
}

/// The sequence of the tenant's latest change.
pub async fn head(store: &mut Store) -> Result<u64> {
    let latest = "SELECT position FROM catalog_items WHERE tenant_id = $1 ORDER BY position DESC LIMIT 1";
    Ok(store.sql(latest).value::<i64>().await?.unwrap_or(0) as u64)
}

pub async fn summaries(store: &mut Store, person: &str, wanted: ListItems) -> Result<ItemPage> {
    let head = head(store).await?;
    let list = "SELECT summary, position FROM catalog_items WHERE tenant_id = $1 AND owner_id IN ('', $2)
        AND position > $3 AND $4 IN (0, kind) ORDER BY position LIMIT $5";
    let list = store.sql(list).bind(person).bind(wanted.after as i64).bind(i64::from(wanted.kind));
    Ok(paged(list.page(PAGE).await?, head))
}

pub async fn changed_after(store: &mut Store, person: &str, after: u64) -> Result<ItemPage> {
    let head = head(store).await?;
    let list = "SELECT body, position FROM catalog_items WHERE tenant_id = $1 AND owner_id IN ('', $2)
        AND position > $3 ORDER BY position LIMIT $4";
    Ok(paged(store.sql(list).bind(person).bind(after as i64).page(PAGE).await?, head))
}

/// `head` was read before the page, so the last page holds all that the person may see up to there.
fn paged(Page { items, last_key, more }: Page<Item>, head: u64) -> ItemPage {
    ItemPage { items, through: if more { last_key as u64 } else { head.max(last_key as u64) }, more }
}
