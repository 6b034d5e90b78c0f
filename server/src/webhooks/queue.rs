//! Each webhook's deliveries: those that wait, and the newest that have ended.

use belay_proto::{BusEvent, Delivery, DeliveryState, Webhook, bus};

use super::{Deliver, payload};
use crate::{
    app::App,
    background::jobs,
    db::Store,
    error::Result,
    events::Consumer,
    ids::{TenantId, now},
    prefix::Prefix,
};

const SHOWN: i64 = 200;
/// Past this many, a webhook's oldest deliveries are dropped even while they wait.
const KEPT: i64 = 10_000;

/// Turns events into deliveries.
pub struct Announce;

#[tonic::async_trait]
impl Consumer for Announce {
    fn name(&self) -> &'static str {
        "webhooks"
    }

    async fn handle(&self, app: &App, tenant: &TenantId, event: &BusEvent) -> Result<()> {
        let kind = event.kind();
        let wants = |webhook: &Webhook| {
            let chosen = webhook.events.iter().any(|choice| bus::covers(choice, &kind));
            chosen && !webhook.paused && webhook.created_at <= event.at
        };
        if !event.audience.is_empty() || !super::all(&mut app.db.read(tenant).await?).await?.iter().any(wants)
        {
            return Ok(());
        }
        let payload = payload::of(app, event);
        let mut write = app.write(tenant).await?;
        for webhook in super::all(&mut write).await?.into_iter().filter(wants) {
            let (id, task_id) = (event.id.clone(), event.task_id.clone());
            let delivery = Delivery { id, task_id, kind: kind.clone(), ..Default::default() };
            add(&mut write, &webhook.id, delivery, &payload).await?;
        }
        write.commit().await
    }
}

pub async fn add(store: &mut Store, webhook: &str, delivery: Delivery, payload: &str) -> Result<Delivery> {
    let delivery = Delivery { created_at: now(), next_attempt_at: now(), ..delivery };
    let position = store.next_position().await?;
    let add = "INSERT INTO webhook_deliveries (tenant_id, webhook_id, id, position, due_at, payload, body)
        VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING";
    let add = store.sql(add).bind(webhook).bind(&delivery.id).bind(position).bind(delivery.next_attempt_at);
    add.bind(payload).encoded(&delivery).run().await?;
    prune(store, webhook, SHOWN, 0).await?;
    prune(store, webhook, KEPT, i64::MAX).await?;
    jobs::set(store, &Deliver, webhook, now()).await?;
    Ok(delivery)
}

/// Removes those behind the newest `kept` that are due no later than `due_by`.
async fn prune(store: &mut Store, webhook: &str, kept: i64, due_by: i64) -> Result<()> {
    let prune = "DELETE FROM webhook_deliveries WHERE tenant_id = $1 AND webhook_id = $2 AND due_at <= $4
        AND position <= (SELECT position FROM webhook_deliveries WHERE tenant_id = $1 AND webhook_id = $2
            ORDER BY position DESC LIMIT 1 OFFSET $3)";
    store.sql(prune).bind(webhook).bind(kept).bind(due_by).run().await.map(drop)
}

pub async fn again(store: &mut Store, webhook: &str, given: &str) -> Result<Delivery> {
    let prefix = Prefix::new("delivery", "belay webhook deliveries ID", given)?;
    let find = "SELECT body FROM webhook_deliveries
        WHERE tenant_id = $1 AND webhook_id = $2 AND id >= $3 AND id < $4 LIMIT 2";
    let found = store.sql(find).bind(webhook).bind(prefix.start()).bind(prefix.end()).messages().await?;
    let mut delivery = Delivery { attempts: 0, next_attempt_at: now(), ..prefix.only(found)? };
    delivery.set_state(DeliveryState::Waiting);
    update(store, webhook, &delivery).await?;
    jobs::set(store, &Deliver, webhook, now()).await?;
    Ok(delivery)
}

pub async fn update(store: &mut Store, webhook: &str, delivery: &Delivery) -> Result<()> {
    let update = "UPDATE webhook_deliveries SET due_at = $4, body = $5
        WHERE tenant_id = $1 AND webhook_id = $2 AND id = $3";
    let update = store.sql(update).bind(webhook).bind(&delivery.id).bind(delivery.next_attempt_at);
    update.encoded(delivery).run().await.map(drop)
}

/// The waiting delivery that is due first, and its payload.
pub async fn next(store: &mut Store, webhook: &str) -> Result<Option<(Delivery, String)>> {
    let next =
        "SELECT body, payload FROM webhook_deliveries WHERE tenant_id = $1 AND webhook_id = $2 AND due_at > 0
        ORDER BY due_at, position LIMIT 1";
    let Some((body, payload)) = store.sql(next).bind(webhook).row::<(Vec<u8>, String)>().await? else {
        return Ok(None);
    };
    Ok(Some((prost::Message::decode(body.as_slice())?, payload)))
}

pub async fn newest(store: &mut Store, webhook: &str) -> Result<Vec<Delivery>> {
    let newest = "SELECT body FROM webhook_deliveries WHERE tenant_id = $1 AND webhook_id = $2
        ORDER BY position DESC LIMIT $3";
    store.sql(newest).bind(webhook).bind(SHOWN).messages().await
}

pub async fn count_waiting(store: &mut Store, webhook: &str) -> Result<u32> {
    let count =
        "SELECT COUNT(*) FROM webhook_deliveries WHERE tenant_id = $1 AND webhook_id = $2 AND due_at > 0";
    Ok(store.sql(count).bind(webhook).value::<i64>().await?.unwrap_or_default() as u32)
}
