//! The AI gateway, in front of a provider on loopback.

use std::time::Duration;

use axum::{
    Router,
    body::{Body, Bytes},
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use belay_proto::{gateway_client::GatewayClient, *};
use belay_server::ProviderKeys;
use futures::{StreamExt, future::join_all, stream};
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    sync::{mpsc, watch},
};
use tonic::Code;

use crate::{
    fake_node::{FakeNode, status},
    rig::{Database, Place, Rig, User, Wire, by_id, eventually, ok, refused},
};

on_both_databases!(
    a_call_passes_faithfully_fails_over_and_is_recorded,
    a_client_that_hangs_up_ends_the_providers_stream_and_is_billed,
    plans_keys_and_roles_decide_who_gets_which_model,
    a_race_of_100_requests_crosses_a_budget_by_one_at_most,
    a_task_pauses_at_its_budget_until_that_is_raised,
    each_step_of_a_run_waits_for_a_spent_budget_and_loses_nothing,
    a_request_that_outlasts_a_shutdown_is_recorded,
    provider_keys_move_only_with_their_secret_and_a_wrong_one_is_named,
);

const KEY: &str = "a-made-up-provider-key";
const REPLY: &str = r#"{"new_field": 1.10, "usage": {"input_tokens": 10, "output_tokens": 100, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 30}}"#;

/// Below `/busy` it refuses, and below `/endless` it streams until the client is gone.
struct Provider {
    url: String,
    seen: watch::Receiver<Vec<(String, HeaderMap, Bytes)>>,
    hang_ups: mpsc::UnboundedReceiver<()>,
}

type Log = (watch::Sender<Vec<(String, HeaderMap, Bytes)>>, mpsc::UnboundedSender<()>);

async fn provider() -> Provider {
    async fn answer(State((log, hung_up)): State<Log>, request: Request) -> Response {
        let (parts, body) = request.into_parts();
        let (path, body) = (parts.uri.to_string(), axum::body::to_bytes(body, usize::MAX).await.unwrap());
        log.send_modify(|log| log.push((path.clone(), parts.headers, body)));
        if path.starts_with("/busy") {
            return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "7")], format!("slow down, {KEY}"))
                .into_response();
        }
        if !path.starts_with("/endless") {
            return ([("request-id", "r1")], REPLY).into_response();
        }
        let (open, events) = mpsc::channel::<&str>(1);
        tokio::spawn(async move {
            open.send("data: {\"message\":{\"usage\":{\"input_tokens\":77,\"output_tokens\":1}}}\n\n")
                .await
                .unwrap();
            open.closed().await;
            hung_up.send(()).ok();
        });
        let events = tokio_stream::wrappers::ReceiverStream::new(events).map(Ok::<_, std::io::Error>);
        ([("content-type", "text/event-stream")], Body::from_stream(events)).into_response()
    }
    let ((log, seen), (hung_up, hang_ups)) = (watch::channel(Vec::new()), mpsc::unbounded_channel());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let routes = Router::new().fallback(answer).with_state((log, hung_up));
    tokio::spawn(async { axum::serve(listener, routes).await });
    Provider { url, seen, hang_ups }
}

impl User {
    fn gateway(&self) -> GatewayClient<Wire> {
        GatewayClient::new(self.wire(&self.access.user_token))
    }

    async fn add_provider(&self, name: &str, base_url: String) {
        let wanted =
            GatewayProvider { name: name.into(), base_url, api_key: KEY.into(), ..Default::default() };
        assert_eq!(ok(self.gateway().save_provider(wanted).await).api_key, "");
    }

    /// A reply costs a dollar.
    async fn add_model(&self, name: &str, roles: &[Role]) {
        let price = Some(GatewayPrice { output: 10_000.0, ..Default::default() });
        let roles = roles.iter().map(|&role| role.into()).collect();
        ok(self
            .gateway()
            .save_model(GatewayModel { name: name.into(), price, roles, ..Default::default() })
            .await);
    }

    async fn new_key(&self, name: &str) -> String {
        ok(self.gateway().create_key(Name { name: name.into() }).await).key
    }

    async fn set_budget(&self, scope: GatewayScope, subject: &str, limit: f64) {
        let budget = GatewayBudget {
            scope: scope.into(),
            subject: subject.into(),
            limit_usd: Some(limit),
            ..Default::default()
        };
        ok(self.gateway().set_budget(budget).await);
    }

    async fn totals(&self) -> Vec<GatewayTotal> {
        ok(self.gateway().usage(GatewayUsageQuery::default()).await).totals
    }

    fn model_call(&self, method: http::Method, path: &str, key: &str) -> reqwest::RequestBuilder {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(100));
        let call = http.build().unwrap().request(method, format!("{}/gateway/v1/{path}", self.url));
        call.header("x-api-key", key).header("anthropic-version", "2023-06-01")
    }

    async fn ask_model(&self, key: &str, model: &str) -> reqwest::Response {
        let call = self.model_call(http::Method::POST, "messages", key);
        call.json(&json!({"model": model, "max_tokens": 100})).send().await.unwrap()
    }

    async fn model_status(&self, key: &str, model: &str) -> u16 {
        let reply = self.ask_model(key, model).await;
        let status = reply.status().as_u16();
        reply.bytes().await.unwrap();
        status
    }
}

async fn a_call_passes_faithfully_fails_over_and_is_recorded(rig: &mut Rig) {
    let (provider, key) = (provider().await, rig.new_key("=cmd()").await);
    rig.add_provider("busy", format!("{}/busy/v1/", provider.url)).await;
    let refusal = rig.ask_model(&key, "claude-haiku-4-5").await;
    assert_eq!((refusal.status().as_u16(), refusal.headers()["retry-after"].to_str().unwrap()), (429, "7"));
    assert_eq!(refusal.text().await.unwrap(), "slow down, [provider key]");

    rig.add_provider("spare", provider.url.clone()).await;
    let body = r#"{ "unknown": [1.10, "a secret prompt"], "model": "claude-haiku-4-5" }"#;
    let call = || {
        rig.model_call(http::Method::POST, "messages?beta=true", &key).header("anthropic-beta", "new-thing")
    };
    let reply = call().body(body).send().await.unwrap();
    assert_eq!(reply.headers()["request-id"], "r1");
    assert_eq!(reply.text().await.unwrap(), REPLY);
    let (path, headers, sent) = provider.seen.borrow().last().unwrap().clone();
    assert_eq!((path.as_str(), &sent[..]), ("/v1/messages?beta=true", body.as_bytes()));
    assert!(headers["anthropic-beta"] == "new-thing" && headers["x-api-key"] == KEY);
    for bad in ["", "{}", r#"{"model": "a", "model": "b"}"#] {
        assert_eq!(call().body(bad).send().await.unwrap().status(), 400, "{bad}");
    }

    let total = rig.totals().await.remove(0);
    assert_eq!(
        (total.requests, total.input, total.output, total.cache_read, total.cache_write),
        (2, 10, 100, 20, 30)
    );
    assert_eq!(total.cost_usd, 0.0005495);
    let csv = ok(rig.gateway().export_usage(GatewayUsageQuery::default()).await).text;
    assert!(
        csv.contains(r#""'=cmd()","spare","claude-haiku-4-5",200,"provider",10,100,20,30,0.0005495"#),
        "{csv}"
    );
    let sealed = sqlx::query_scalar::<_, Vec<u8>>(
        "SELECT sealed_key FROM gateway_providers UNION ALL SELECT body FROM gateway_providers",
    );
    let stored = sealed.fetch_all(&mut rig.place.connect().await).await.unwrap().concat();
    assert!(!String::from_utf8_lossy(&stored).contains(KEY));
}

async fn a_client_that_hangs_up_ends_the_providers_stream_and_is_billed(rig: &mut Rig) {
    let (mut provider, key) = (provider().await, rig.new_key("tool").await);
    rig.add_provider("endless", format!("{}/endless", provider.url)).await;
    let mut reply = rig.ask_model(&key, "m").await;
    assert!(reply.chunk().await.unwrap().unwrap().starts_with(b"data:"));
    drop(reply);
    provider.hang_ups.recv().await.unwrap();
    assert_eq!(eventually(async || rig.totals().await.pop()).await.input, 77);
}

async fn plans_keys_and_roles_decide_who_gets_which_model(rig: &mut Rig) {
    let (provider, member) = (provider().await, rig.colleague().await);
    rig.add_provider("team", provider.url.clone()).await;
    rig.add_model("small", &[]).await;
    rig.add_model("large", &[Role::Admin]).await;
    let own = |personal| GatewayProvider {
        name: "own".into(),
        base_url: provider.url.clone(),
        api_key: KEY.into(),
        personal,
        ..Default::default()
    };
    refused(member.gateway().save_provider(own(false)).await, Code::PermissionDenied, "admin");
    refused(member.gateway().save_provider(own(true)).await, Code::InvalidArgument, "private_hosts");

    let key = member.new_key("tool").await;
    let plan =
        |active| GatewayPlan { person_id: "member@example.invalid".into(), active, ..Default::default() };
    assert_eq!(rig.model_status(&key, "small").await, 403);
    ok(rig.gateway().set_plan(plan(true)).await);
    for (model, status) in [("small", 200), ("large", 403), ("unlisted", 403)] {
        assert_eq!(rig.model_status(&key, model).await, status, "{model}");
    }
    let list: Value =
        rig.model_call(http::Method::GET, "models", &key).send().await.unwrap().json().await.unwrap();
    assert!(list["first_id"] == "small" && list["last_id"] == "small", "{list}");
    assert_eq!(rig.model_status(&rig.new_key("admin").await, "large").await, 200);
    assert_eq!((member.totals().await.len(), rig.totals().await.len()), (1, 2));

    ok(rig.gateway().set_plan(plan(false)).await);
    assert_eq!(rig.model_status(&key, "small").await, 403);
    rig.restart_with(|config| config.private_hosts = vec!["127.0.0.1".into()]).await;
    let member = User::new(rig.url.clone(), member.access);
    ok(member.gateway().save_provider(own(true)).await);
    assert_eq!(rig.model_status(&key, "unlisted").await, 200);
    ok(member.gateway().revoke_key(by_id("tool")).await);
    assert_eq!(rig.model_status(&key, "small").await, 401);
}

async fn a_race_of_100_requests_crosses_a_budget_by_one_at_most(rig: &mut Rig) {
    let (provider, key) = (provider().await, rig.new_key("tool").await);
    rig.add_provider("team", provider.url.clone()).await;
    rig.add_model("m", &[]).await;
    rig.set_budget(GatewayScope::Tenant, "", 40.5).await;
    let mut second = match rig.place.database {
        Database::Postgres => Some(Rig::start(rig.place.clone()).await),
        Database::Sqlite => None,
    };
    let replicas = [&*rig, second.as_ref().unwrap_or(&*rig)];
    let race = stream::iter(0..100).map(|at: usize| replicas[at % 2].model_status(&key, "m"));
    let statuses: Vec<_> = race.buffer_unordered(100).collect().await;
    let count = |wanted| statuses.iter().filter(|&&status| status == wanted).count();
    assert_eq!((count(200), count(402), provider.seen.borrow().len()), (41, 59, 41));
    join_all(replicas.map(|replica| replica.totals())).await;
    assert_eq!(rig.totals().await[0].cost_usd, 41.0);
    if let Some(second) = &mut second {
        second.stop().await;
    }
}

async fn a_task_pauses_at_its_budget_until_that_is_raised(rig: &mut Rig) {
    let (provider, (mut node, task, session)) = (provider().await, rig.working().await);
    rig.add_provider("team", provider.url.clone()).await;
    rig.add_model("m", &[]).await;
    rig.set_budget(GatewayScope::Task, "", 0.5).await;
    let wanted = GatewayPassRequest { session_id: session.clone(), ..Default::default() };
    let pass = ok(node.link.open_gateway(wanted).await).token;
    assert_eq!([rig.model_status(&pass, "m").await, rig.model_status(&pass, "m").await], [200, 402]);
    let interrupt = node.take_command().await;
    assert_eq!(interrupt.body, Some(command::Body::Interrupt(Empty {})));
    node.emit(&session, [status(SessionState::Failed, interrupt.run, "402")]).await;
    let paused = rig.task(&task.id).await;
    assert!(paused.status().is_working() && paused.reason.contains("$0.5") && paused.waits_for(0).is_some());

    rig.set_budget(GatewayScope::Task, &task.id, 5.0).await;
    let (prompt, text) = node.take_prompt().await;
    assert!(text.contains("raised"), "{text}");
    assert_eq!(rig.model_status(&pass, "m").await, 200);

    // Only a turn that went round the gateway is counted from what its agent reports.
    let turn = |metered| event::Body::TurnEnd(TurnEnd { cost_usd: 3.0, metered, ..Default::default() });
    node.emit(&session, [turn(true), turn(false), status(SessionState::Finished, prompt.run, "")]).await;
    assert_eq!(rig.totals().await.iter().map(|total| total.cost_usd).sum::<f64>(), 5.0);
    let more = SendMessage { id: task.id.clone(), text: "More".into() };
    refused(rig.tasks().send(more).await, Code::FailedPrecondition, "budget");
}

async fn each_step_of_a_run_waits_for_a_spent_budget_and_loses_nothing(rig: &mut Rig) {
    let (provider, mut node) = (provider().await, FakeNode::connect(rig).await);
    rig.add_provider("team", provider.url.clone()).await;
    rig.add_model("m", &[]).await;
    rig.set_budget(GatewayScope::Task, "", 0.0).await;
    let run = Some(RunPlan { review: true, ..Default::default() });
    let wanted = CreateTask { title: "Work".into(), run, start: true, ..Default::default() };
    let id = ok(rig.tasks().create(wanted).await).id;
    let raise_for_the_pause = async |scope, subject: &str, limit| {
        let task = rig.task(&id).await;
        assert!(task.status() == TaskStatus::AgentWorking && task.reason.starts_with("paused"), "{task:?}");
        rig.set_budget(scope, subject, limit).await;
    };

    // Each turn spends what is left, and the checks then fail once.
    for (limit, told, outcome) in
        [(1.0, "Work", check_result::Outcome::Failed), (2.0, "the evidence", check_result::Outcome::Passed)]
    {
        raise_for_the_pause(GatewayScope::Task, &id, limit).await;
        let (prompt, text) = node.take_prompt().await;
        assert!(text.contains(told), "{text}");
        let turn = event::Body::TurnEnd(TurnEnd { cost_usd: 1.0, ..Default::default() });
        node.emit(&prompt.session_id, [turn, status(SessionState::Finished, prompt.run, "")]).await;
        let result =
            CheckResult { outcome: outcome.into(), output: "the evidence".into(), ..Default::default() };
        let checked = SessionStatus {
            state: SessionState::Finished.into(),
            run: node.take_command().await.run,
            checks: Some(CheckReport { results: vec![result], ..Default::default() }),
            ..Default::default()
        };
        node.emit(&prompt.session_id, [event::Body::Status(checked)]).await;
    }
    raise_for_the_pause(GatewayScope::Task, &id, 9.0).await;
    let (review, text) = node.take_prompt().await;
    assert!(text.starts_with("You review"), "{text}");

    rig.set_budget(GatewayScope::Tenant, "", 0.0).await;
    let wanted = GatewayPassRequest { session_id: review.session_id, ..Default::default() };
    let pass = ok(node.link.open_gateway(wanted).await).token;
    assert_eq!(rig.model_status(&pass, "m").await, 402);
    assert_eq!(node.take_command().await.body, Some(command::Body::Stop(Empty {})));
    raise_for_the_pause(GatewayScope::Tenant, "", 9.0).await;
    assert!(node.take_prompt().await.1.starts_with("You review"));
}

async fn a_request_that_outlasts_a_shutdown_is_recorded(rig: &mut Rig) {
    let (provider, key) = (provider().await, rig.new_key("tool").await);
    rig.add_provider("endless", format!("{}/endless", provider.url)).await;
    let mut reply = rig.ask_model(&key, "m").await;
    assert!(reply.chunk().await.unwrap().unwrap().starts_with(b"data:"));
    rig.restart().await;
    assert!(reply.bytes().await.is_err(), "the client must not take the stream for whole");
    assert_eq!(rig.totals().await[0].input, 77);
}

async fn provider_keys_move_only_with_their_secret_and_a_wrong_one_is_named(rig: &mut Rig) {
    let (provider, key) = (provider().await, rig.new_key("tool").await);
    rig.add_provider("team", provider.url.clone()).await;
    let (old, file) = (&rig.place, rig.place.home.join("all"));
    belay_server::export(&old.home, old.config().database.as_deref(), &file).await.unwrap();
    let place = Place::fresh(old.database, old.home.join("moved")).await;
    let database = place.config().database;
    let import = |keys| belay_server::import(&place.home, database.as_deref(), &file, keys);
    let refusal = import(ProviderKeys::Required).await.unwrap_err().to_string();
    assert!(refusal.contains("moved/gateway.key does not open"), "{refusal}");
    import(ProviderKeys::Optional).await.unwrap();

    let mut moved = Rig::start(place.clone()).await;
    assert!(moved.ask_model(&key, "m").await.text().await.unwrap().contains("gateway.key is missing"));
    let another = GatewayProvider {
        name: "other".into(),
        base_url: provider.url.clone(),
        api_key: KEY.into(),
        ..Default::default()
    };
    refused(moved.gateway().save_provider(another).await, Code::FailedPrecondition, "gateway.key");
    std::fs::copy(old.home.join("gateway.key"), place.home.join("gateway.key")).unwrap();
    assert_eq!(moved.model_status(&key, "m").await, 200);
    moved.stop().await;
    place.drop_database().await;

    let beside_the_secret = Place::fresh(Database::Postgres, old.home.clone()).await;
    let database = beside_the_secret.config().database;
    belay_server::import(&old.home, database.as_deref(), &file, ProviderKeys::Required).await.unwrap();
    beside_the_secret.drop_database().await;
}
