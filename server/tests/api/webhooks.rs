//! The event bus, as a webhook's receiver sees it.

use std::sync::{
    Arc,
    atomic::{AtomicU16, Ordering},
};

use aws_lc_rs::hmac;
use axum::{Router, routing::post};
use base64::{Engine, prelude::BASE64_STANDARD};
use belay_proto::{event::Body, webhooks_client::WebhooksClient, *};
use http::{HeaderMap, StatusCode};
use prost::Message;
use serde_json::Value;
use tokio::{net::TcpListener, sync::mpsc};
use tonic::Code;

use crate::{
    fake_node::{asked, status},
    rig::{Database, Rig, User, Wire, by_id, eventually, ok, refused, run},
};

on_both_databases!(
    each_event_arrives_signed_in_order_and_no_private_one_does,
    a_failed_delivery_is_shown_and_retried_after_a_restart,
    a_webhook_reaches_no_private_address_unless_the_operator_allows_it,
    a_webhook_is_paused_when_its_admin_is_one_no_longer,
);

struct Receiver {
    port: u16,
    answer: Arc<AtomicU16>,
    calls: mpsc::UnboundedReceiver<(HeaderMap, String)>,
}

impl Receiver {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (called, calls) = mpsc::unbounded_channel();
        let (port, answer) = (listener.local_addr().unwrap().port(), Arc::new(AtomicU16::new(204)));
        let code = answer.clone();
        let take = move |headers: HeaderMap, body: String| async move {
            let code = StatusCode::from_u16(code.load(Ordering::SeqCst)).unwrap();
            called.send((headers, body)).ok();
            code
        };
        tokio::spawn(axum::serve(listener, Router::new().route("/", post(take))).into_future());
        Self { port, answer, calls }
    }

    async fn subscribe(&self, admin: &User, events: &[&str]) -> Webhook {
        let (url, events) =
            (format!("http://127.0.0.1:{}/", self.port), events.iter().map(|&e| e.into()).collect());
        ok(webhooks(admin).save(Webhook { url, events, ..Default::default() }).await)
    }

    /// Checks the signature, and returns the id and the payload.
    async fn next(&mut self, webhook: &Webhook) -> (String, Value) {
        let (headers, body) = self.calls.recv().await.unwrap();
        let [id, at, signature] =
            ["id", "timestamp", "signature"].map(|name| headers[format!("webhook-{name}")].to_str().unwrap());
        let key = BASE64_STANDARD.decode(webhook.secret.strip_prefix("whsec_").unwrap()).unwrap();
        let tag = BASE64_STANDARD.decode(signature.strip_prefix("v1,").unwrap()).unwrap();
        hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, &key), format!("{id}.{at}.{body}").as_bytes(), &tag)
            .unwrap();
        (id.to_owned(), serde_json::from_str(&body).unwrap())
    }
}

fn webhooks(user: &User) -> WebhooksClient<Wire> {
    WebhooksClient::new(user.wire(&user.access.user_token))
}

async fn allow_loopback(rig: &mut Rig) {
    rig.restart_with(|config| config.private_hosts = vec!["127.0.0.1".into()]).await;
}

async fn delivery(admin: &User, webhook: &Webhook, wanted: impl Fn(&Delivery) -> bool) -> Delivery {
    eventually(async || {
        ok(webhooks(admin).deliveries(by_id(&webhook.id)).await).deliveries.into_iter().find(&wanted)
    })
    .await
}

async fn make_retries_due(rig: &Rig) {
    let mut db = rig.place.connect().await;
    let bodies = sqlx::query_scalar::<_, Vec<u8>>("SELECT body FROM webhook_deliveries").fetch_all(&mut db);
    for body in bodies.await.unwrap() {
        let due = Delivery { next_attempt_at: 1, ..Delivery::decode(&*body).unwrap() };
        let update = sqlx::query("UPDATE webhook_deliveries SET due_at = 1, body = $1 WHERE id = $2");
        update.bind(due.encode_to_vec()).bind(due.id).execute(&mut db).await.unwrap();
    }
    rig.place.execute("UPDATE timers SET due_at = 1").await;
}

async fn each_event_arrives_signed_in_order_and_no_private_one_does(rig: &mut Rig) {
    allow_loopback(rig).await;
    let mut receiver = Receiver::start().await;
    let chosen = ["task.created", "task.ready_for_review", "Approval", "tool", "session.finished"];
    let webhook = receiver.subscribe(rig, &chosen).await;
    assert_eq!(ok(webhooks(rig).list(Empty {}).await).webhooks[0].secret, "");

    let placement = Some(Placement { private: Some(true), ..Default::default() });
    ok(rig.tasks().create(CreateTask { title: "Hidden".into(), placement, ..Default::default() }).await);
    let (mut node, task, session) = rig.working().await;
    let call = ToolCall { tool: "Bash".into(), input_json: "its input".into(), ..Default::default() };
    let first = node.emit(&session, [Body::ToolCall(call), asked("a1")]).await;
    node.publisher.deliver(&session, &first).await;
    node.emit(&session, [status(SessionState::Finished, 1, "")]).await;

    for kind in
        ["task.created", "tool.called", "approval.requested", "session.finished", "task.ready_for_review"]
    {
        let (_, payload) = receiver.next(&webhook).await;
        assert_eq!(
            (payload["type"].as_str(), payload["data"]["task_id"].as_str()),
            (Some(kind), Some(&*task.id))
        );
        assert!(!payload.to_string().contains("its input"));
    }
}

async fn a_failed_delivery_is_shown_and_retried_after_a_restart(rig: &mut Rig) {
    allow_loopback(rig).await;
    let mut receiver = Receiver::start().await;
    let webhook = receiver.subscribe(rig, &["task.created"]).await;
    receiver.answer.store(500, Ordering::SeqCst);
    let (kept, hidden) = (rig.add_task("Kept", false).await, rig.add_task("Made private", false).await);
    let failed = delivery(rig, &webhook, |found| found.task_id == kept.id && found.attempts > 0).await;
    assert_eq!((failed.state(), &*failed.outcome), (DeliveryState::Waiting, "HTTP 500"));
    delivery(rig, &webhook, |found| found.task_id == hidden.id && found.attempts > 0).await;
    let placement = Some(Placement { private: Some(true), ..Default::default() });
    ok(rig.tasks().update(UpdateTask { id: hidden.id.clone(), placement, ..Default::default() }).await);

    rig.stop().await;
    receiver.answer.store(200, Ordering::SeqCst);
    make_retries_due(rig).await;
    allow_loopback(rig).await;
    delivery(rig, &webhook, |found| found.id == failed.id && found.state() == DeliveryState::Delivered).await;
    delivery(rig, &webhook, |found| found.outcome.contains("now private")).await;

    while receiver.calls.try_recv().is_ok() {}
    receiver.answer.store(410, Ordering::SeqCst);
    let webhook = ok(webhooks(rig).rotate_secret(by_id(&webhook.id)).await);
    ok(webhooks(rig).redeliver(DeliveryRef { id: webhook.id.clone(), delivery_id: failed.id.clone() }).await);
    assert_eq!(receiver.next(&webhook).await.0, failed.id);
    delivery(rig, &webhook, |found| found.outcome == "HTTP 410").await;
    refused(webhooks(rig).ping(by_id(&webhook.id)).await, Code::FailedPrecondition, "paused");
    ok(webhooks(rig).delete(by_id(&webhook.id)).await);
    assert_eq!(ok(webhooks(rig).list(Empty {}).await).webhooks, []);
}

async fn a_webhook_reaches_no_private_address_unless_the_operator_allows_it(rig: &mut Rig) {
    let mut receiver = Receiver::start().await;
    let at = |origin: &str| Webhook { url: format!("{origin}:{}/", receiver.port), ..Default::default() };
    for (origin, why) in
        [("https://127.0.0.1", "private_hosts"), ("http://localhost", "https://"), ("", "URL")]
    {
        refused(webhooks(rig).save(at(origin)).await, Code::InvalidArgument, why);
    }
    let misspelt = Webhook { events: vec!["tasks".into()], ..at("https://localhost") };
    refused(webhooks(rig).save(misspelt).await, Code::InvalidArgument, "\"tasks\" is unknown");

    let by_name = ok(webhooks(rig).save(at("https://localhost")).await);
    ok(webhooks(rig).ping(by_id(&by_name.id)).await);
    let outcome = delivery(rig, &by_name, |found| found.attempts > 0).await.outcome;
    assert!(outcome.contains("not on the public internet"), "{outcome}");
    assert!(receiver.calls.try_recv().is_err());
}

async fn a_webhook_is_paused_when_its_admin_is_one_no_longer(rig: &mut Rig) {
    allow_loopback(rig).await;
    let (receiver, other) = (Receiver::start().await, rig.joined("other@example.invalid", Role::Admin).await);
    let theirs = receiver.subscribe(&other, &[]).await;
    receiver.subscribe(rig, &[]).await;
    ok(webhooks(rig).save(Webhook { events: vec!["task".into()], ..theirs.clone() }).await);

    let demoted = Member { id: other.me().await.id, role: Role::Member.into(), ..Default::default() };
    ok(rig.tenants().set_role(demoted.clone()).await);
    let [paused, own] = ok(webhooks(rig).list(Empty {}).await).webhooks.try_into().unwrap();
    assert!(paused.paused && paused.problem.contains("no longer an admin") && !own.paused, "{paused:?}");

    ok(webhooks(rig).save(theirs).await);
    ok(rig.tenants().remove_member(by_id(&demoted.id)).await);
    assert!(!ok(webhooks(rig).list(Empty {}).await).webhooks[0].paused, "whoever resumed it answers for it");
}

#[tokio::test]
async fn one_replica_delivers_and_another_takes_over_from_its_cursor() {
    run(Database::Postgres, async |rig| {
        allow_loopback(rig).await;
        let mut config = rig.place.config();
        config.private_hosts = vec!["127.0.0.1".into()];
        let mut other = Rig::start_with(config, rig.place.clone()).await;
        let mut receiver = Receiver::start().await;
        let webhook = receiver.subscribe(&other, &["task.created"]).await;
        for title in ["One", "Two", "Three"] {
            let task = other.add_task(title, false).await;
            assert_eq!(receiver.next(&webhook).await.1["data"]["title"], title);
            delivery(&other, &webhook, |found| found.task_id == task.id && found.attempts == 1).await;
            if title == "Two" {
                rig.stop().await;
            }
        }
        other.stop().await;
    })
    .await;
}
