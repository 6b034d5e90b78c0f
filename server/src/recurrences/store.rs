//! Recurrences' rows. The template has a column of its own, since its attachments can be large.

use belay_proto::Recurrence;

use super::template::Template;
use crate::{auth::Caller, db::Store, error::Result, prefix::Prefix};

pub async fn all(store: &mut Store) -> Result<Vec<Recurrence>> {
    store.sql("SELECT body FROM recurrences WHERE tenant_id = $1 ORDER BY position").messages().await
}

pub async fn visible(store: &mut Store, caller: &Caller) -> Result<Vec<Recurrence>> {
    let mut all = all(store).await?;
    all.retain(|recurrence| recurrence.creator_id == caller.id || !is_private(recurrence));
    Ok(all)
}

pub fn is_private(recurrence: &Recurrence) -> bool {
    let placement = recurrence.template.as_ref().and_then(|template| template.placement.as_ref());
    placement.is_some_and(|placement| placement.private())
}

pub async fn find(store: &mut Store, caller: &Caller, given: &str) -> Result<Recurrence> {
    let prefix = Prefix::new("recurrence", "belay recurring list", given)?;
    prefix
        .only(visible(store, caller).await?.into_iter().filter(|found| found.id.starts_with(prefix.start())))
}

pub async fn get(store: &mut Store, id: &str) -> Result<Option<Recurrence>> {
    store.sql("SELECT body FROM recurrences WHERE tenant_id = $1 AND id = $2").bind(id).message().await
}

pub async fn template(store: &mut Store, id: &str) -> Result<Template> {
    let find = "SELECT template FROM recurrences WHERE tenant_id = $1 AND id = $2";
    Ok(store.sql(find).bind(id).message().await?.unwrap_or_default())
}

pub async fn count(store: &mut Store) -> Result<i64> {
    Ok(store.sql("SELECT COUNT(*) FROM recurrences WHERE tenant_id = $1").value().await?.unwrap_or_default())
}

pub async fn put(store: &mut Store, recurrence: &Recurrence, template: &Template) -> Result<()> {
    let position = store.next_position().await?;
    let put = "INSERT INTO recurrences (tenant_id, id, position, body, template) VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT (tenant_id, id) DO UPDATE SET body = $4, template = $5";
    store
        .sql(put)
        .bind(&recurrence.id)
        .bind(position)
        .encoded(recurrence)
        .encoded(template)
        .run()
        .await
        .map(drop)
}

pub async fn update(store: &mut Store, recurrence: &Recurrence) -> Result<()> {
    let update = "UPDATE recurrences SET body = $3 WHERE tenant_id = $1 AND id = $2";
    store.sql(update).bind(&recurrence.id).encoded(recurrence).run().await.map(drop)
}

pub async fn remove(store: &mut Store, id: &str) -> Result<()> {
    store.sql("DELETE FROM recurrences WHERE tenant_id = $1 AND id = $2").bind(id).run().await.map(drop)
}
