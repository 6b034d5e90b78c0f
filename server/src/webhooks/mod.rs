//! Outgoing webhooks, in the Standard Webhooks format.

mod deliver;
mod payload;
mod queue;

use base64::{Engine, prelude::BASE64_STANDARD};
use belay_proto::{
    Delivery, DeliveryList, DeliveryRef, Empty, Ref, Webhook, WebhookList, bus, webhooks_server::Webhooks,
};
use tonic::{Request, Response};

pub use self::{
    deliver::{Deliver, retry_time},
    queue::Announce,
};
use crate::{
    app::App,
    auth::Caller,
    background::jobs,
    db::Store,
    error::{Failure, Result, Rpc},
    ids::{new_id, now},
    limits,
    prefix::Prefix,
};

const MOST_WEBHOOKS: usize = 20;

#[tonic::async_trait]
impl Webhooks for App {
    async fn list(&self, request: Request<Empty>) -> Rpc<WebhookList> {
        let (caller, _) = Caller::of(request)?;
        let mut store = self.db.read(&caller.tenant).await?;
        let mut webhooks = all(&mut store).await?;
        for webhook in &mut webhooks {
            webhook.waiting = queue::count_waiting(&mut store, &webhook.id).await?;
        }
        Ok(Response::new(WebhookList { webhooks }))
    }

    async fn save(&self, request: Request<Webhook>) -> Rpc<Webhook> {
        let (caller, wanted) = Caller::of(request)?;
        limits::line("the URL", wanted.url.trim(), limits::LINE)?;
        let url = self.outbound.check(&wanted.url);
        let events = checked_events(&wanted.events)?;
        let mut write = self.write(&caller.tenant).await?;
        let mut webhook =
            if wanted.id.is_empty() { add(&mut write).await? } else { find(&mut write, &wanted.id).await? };
        // A webhook whose host is no longer allowed can still be paused.
        let is_new_url = wanted.url != webhook.url || wanted.id.is_empty();
        if is_new_url {
            webhook.url =
                url.map_err(|why| Failure::invalid(format!("the URL cannot be used: {why}")))?.into();
        }
        let vouch = "UPDATE webhooks SET admin_id = $3 WHERE tenant_id = $1 AND id = $2 AND (admin_id = '' OR $4 = 1)";
        write.sql(vouch).bind(&webhook.id).bind(&caller.id).flag(is_new_url).run().await?;
        (webhook.events, webhook.paused) = (events, wanted.paused);
        (webhook.problem, webhook.held_until) = Default::default();
        update(&mut write, &webhook).await?;
        jobs::set(&mut write, &Deliver, &webhook.id, now()).await?;
        if wanted.id.is_empty() {
            webhook.secret = new_secret(&mut write, &webhook.id).await?;
        }
        write.commit().await?;
        Ok(Response::new(webhook))
    }

    async fn delete(&self, request: Request<Ref>) -> Rpc<Empty> {
        let (caller, given) = Caller::of(request)?;
        let mut write = self.write(&caller.tenant).await?;
        let id = find(&mut write, &given.id).await?.id;
        write.sql("DELETE FROM webhooks WHERE tenant_id = $1 AND id = $2").bind(&id).run().await?;
        jobs::cancel(&mut write, &Deliver, &id).await?;
        write.commit().await?;
        Ok(Response::new(Empty {}))
    }

    async fn rotate_secret(&self, request: Request<Ref>) -> Rpc<Webhook> {
        let (caller, given) = Caller::of(request)?;
        let mut write = self.write(&caller.tenant).await?;
        let mut webhook = find(&mut write, &given.id).await?;
        webhook.secret = new_secret(&mut write, &webhook.id).await?;
        write.commit().await?;
        Ok(Response::new(webhook))
    }

    async fn ping(&self, request: Request<Ref>) -> Rpc<Delivery> {
        let (caller, given) = Caller::of(request)?;
        let mut write = self.write(&caller.tenant).await?;
        let id = find_active(&mut write, &given.id).await?.id;
        let ping = Delivery { id: new_id(), kind: "ping".into(), ..Default::default() };
        let delivery = queue::add(&mut write, &id, ping, &payload::ping(&id)).await?;
        write.commit().await?;
        Ok(Response::new(delivery))
    }

    async fn deliveries(&self, request: Request<Ref>) -> Rpc<DeliveryList> {
        let (caller, given) = Caller::of(request)?;
        let mut store = self.db.read(&caller.tenant).await?;
        let id = find(&mut store, &given.id).await?.id;
        Ok(Response::new(DeliveryList { deliveries: queue::newest(&mut store, &id).await? }))
    }

    async fn redeliver(&self, request: Request<DeliveryRef>) -> Rpc<Delivery> {
        let (caller, given) = Caller::of(request)?;
        let mut write = self.write(&caller.tenant).await?;
        let id = find_active(&mut write, &given.id).await?.id;
        let delivery = queue::again(&mut write, &id, &given.delivery_id).await?;
        write.commit().await?;
        Ok(Response::new(delivery))
    }
}

/// For someone who is no admin any more, and may own the other end.
pub async fn pause_those_of(store: &mut Store, person: &str) -> Result<()> {
    let theirs = "UPDATE webhooks SET admin_id = '' WHERE tenant_id = $1 AND admin_id = $2 RETURNING body";
    for webhook in store.sql(theirs).bind(person).messages::<Webhook>().await? {
        let problem =
            "whoever set it up is no longer an admin: check its URL, rotate its secret and resume it";
        update(store, &Webhook { paused: true, problem: problem.into(), ..webhook }).await?;
    }
    Ok(())
}

fn checked_events(given: &[String]) -> Result<Vec<String>> {
    limits::list("event types", given)?;
    let mut events: Vec<_> = given.iter().map(|choice| choice.trim().to_lowercase()).collect();
    events.retain(|choice| !choice.is_empty());
    events.sort();
    events.dedup();
    if let Some(unknown) = events.iter().find(|choice| !bus::kinds().any(|kind| bus::covers(choice, &kind))) {
        let known = bus::kinds().collect::<Vec<_>>().join(", ");
        return Err(Failure::invalid(format!(
            "the event type \"{unknown:.80}\" is unknown: choose task, approval, session, tool, or from {known}"
        )));
    }
    Ok(if events.is_empty() { vec!["approval".into(), "task".into()] } else { events })
}

async fn all(store: &mut Store) -> Result<Vec<Webhook>> {
    store.sql("SELECT body FROM webhooks WHERE tenant_id = $1 ORDER BY position").messages().await
}

async fn find(store: &mut Store, given: &str) -> Result<Webhook> {
    let prefix = Prefix::new("webhook", "belay webhook list", given)?;
    prefix.only(all(store).await?.into_iter().filter(|webhook| webhook.id.starts_with(prefix.start())))
}

async fn find_active(store: &mut Store, given: &str) -> Result<Webhook> {
    let webhook = find(store, given).await?;
    if webhook.paused { Err(Failure::not_now("the webhook is paused: resume it first")) } else { Ok(webhook) }
}

async fn add(store: &mut Store) -> Result<Webhook> {
    if all(store).await?.len() >= MOST_WEBHOOKS {
        return Err(Failure::not_now(format!("a tenant can have {MOST_WEBHOOKS} webhooks: remove one")));
    }
    let webhook = Webhook { id: new_id(), created_at: now(), ..Default::default() };
    let position = store.next_position().await?;
    let add = "INSERT INTO webhooks (tenant_id, id, position, secret, body) VALUES ($1, $2, $3, $4, $5)";
    store.sql(add).bind(&webhook.id).bind(position).bind(random_key()?).encoded(&webhook).run().await?;
    Ok(webhook)
}

async fn update(store: &mut Store, webhook: &Webhook) -> Result<()> {
    let update = "UPDATE webhooks SET body = $3 WHERE tenant_id = $1 AND id = $2";
    store.sql(update).bind(&webhook.id).encoded(webhook).run().await.map(drop)
}

async fn new_secret(store: &mut Store, id: &str) -> Result<String> {
    let key = random_key()?;
    let shown = format!("whsec_{}", BASE64_STANDARD.encode(&key));
    store
        .sql("UPDATE webhooks SET secret = $3 WHERE tenant_id = $1 AND id = $2")
        .bind(id)
        .bind(key)
        .run()
        .await?;
    Ok(shown)
}

fn random_key() -> Result<Vec<u8>> {
    let mut key = vec![0; 32];
    getrandom::fill(&mut key).map_err(|cause| Failure::not_now(format!("cannot make a secret: {cause}")))?;
    Ok(key)
}
