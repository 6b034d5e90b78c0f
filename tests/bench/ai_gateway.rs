//! What the gateway adds to a model call, beside LiteLLM's proxy in front of the same provider.

use std::{
    fs,
    net::TcpListener,
    process::Stdio,
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    response::{IntoResponse, Response},
    serve::ListenerExt,
};
use belay_harness::{API_KEY, Belay};
use reqwest::Client;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::report::{self, Samples};

const MODEL: &str = "claude-sonnet-4-5";
const WARM_UP: usize = 50;
const ROUNDS: usize = 1000;

struct Target {
    url: String,
    key: String,
    times: Samples,
}

pub async fn run() {
    let provider = start_provider().await;
    let belay = crate::machine().start(&["server"]).await;
    let add = belay.cli(&[
        "gateway",
        "provider",
        "add",
        "scripted",
        "--kind",
        "anthropic",
        "--base-url",
        &provider,
    ]);
    add.args(&["--api-key-env", "KEY"]).env("KEY", API_KEY).ok().await;
    belay.cli(&["gateway", "budget", "set", "1000000"]).ok().await;
    let made = belay.cli(&["gateway", "key", "create", "bench"]).json().await;
    let http = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let (litellm, litellm_url) = start_litellm(&belay, &provider, &http).await;

    let text = |field: &str| made[field].as_str().unwrap().to_owned();
    let mut targets = [
        (provider.clone(), API_KEY.to_owned()),
        (text("base_url"), text("key")),
        (litellm_url, API_KEY.to_owned()),
    ]
    .map(|(url, key)| Target { url: format!("{url}/v1/messages"), key, times: Samples::default() });
    for round in 0..WARM_UP + ROUNDS {
        let body = request(round);
        // Each goes first in turn, so none always follows another's clean-up.
        for turn in 0..targets.len() {
            let target = &mut targets[(round + turn) % 3];
            let call = http.post(&target.url).header("x-api-key", &target.key);
            let call =
                call.header("anthropic-version", "2023-06-01").header("content-type", "application/json");
            let (call, began) = (call.body(body.clone()), Instant::now());
            let reply = call.send().await.unwrap().error_for_status().unwrap().text().await.unwrap();
            target.times.extend((round >= WARM_UP).then(|| began.elapsed()));
            assert!(reply.contains("word"), "{reply}");
        }
    }

    let [direct, ours, theirs] = targets.map(|target| target.times);
    for (percent, goal) in [(50, "≤ 0.4 ms"), (99, "≤ 0.9 ms")] {
        let base = direct.percentile(percent);
        let added = |times: &Samples| format!("{:.2} ms", times.percentile(percent) - base);
        report::figure(&format!("A direct model call, p{percent}"), format_args!("{base:.2} ms"), "");
        report::figure(&format!("Added by the gateway, p{percent}"), added(&ours), goal);
        report::figure(&format!("Added by LiteLLM, p{percent}"), added(&theirs), "");
    }
    report::figure("The server after those calls", resident(belay.process().pid()), "≤ half of LiteLLM");
    report::figure("LiteLLM after those calls", resident(litellm.id().unwrap()), "");
}

/// Answers at once and keeps nothing, so that it hides no one's delay.
async fn start_provider() -> String {
    #[derive(Deserialize)]
    struct Asked {
        #[serde(default)]
        stream: bool,
    }
    async fn answer(Json(asked): Json<Asked>) -> Response {
        let message = |content: Value, stop_reason: Value, output_tokens: u32| {
            let usage = json!({"input_tokens": 30_000, "output_tokens": output_tokens});
            json!({"id": "m1", "type": "message", "role": "assistant", "model": MODEL, "content": content,
                "stop_reason": stop_reason, "stop_sequence": null, "usage": usage})
        };
        if !asked.stream {
            let content = json!([{"type": "text", "text": "word ".repeat(20)}]);
            return Json(message(content, "end_turn".into(), 20)).into_response();
        }
        let event = |kind: &str, mut data: Value| {
            data["type"] = kind.into();
            format!("event: {kind}\ndata: {data}\n\n")
        };
        let events = [
            event("message_start", json!({"message": message(json!([]), Value::Null, 1)})),
            event("content_block_start", json!({"index": 0, "content_block": {"type": "text", "text": ""}})),
            event(
                "content_block_delta",
                json!({"index": 0, "delta": {"type": "text_delta", "text": "word "}}),
            )
            .repeat(20),
            event("content_block_stop", json!({"index": 0})),
            event(
                "message_delta",
                json!({"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 20}}),
            ),
            event("message_stop", json!({})),
        ];
        ([("content-type", "text/event-stream")], events.concat()).into_response()
    }
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    tokio::spawn(async { axum::serve(listener, Router::new().fallback(answer)).await });
    url
}

/// From 10,000 to 50,000 tokens, in messages of 500. Every other one streams.
fn request(round: usize) -> String {
    let message = |at: usize| json!({"role": if at.is_multiple_of(2) { "user" } else { "assistant" }, "content": "let x = 1;\n".repeat(100)});
    let messages: Vec<_> = (0..21 + round % 5 * 20).map(message).collect();
    json!({"model": MODEL, "max_tokens": 1024, "messages": messages, "stream": round.is_multiple_of(2)})
        .to_string()
}

/// Its fastest mode: no database, budget or log of requests, and its Rust gateway, which answers Messages requests
/// itself. It passes any other to Python, which is far slower.
async fn start_litellm(belay: &Belay, provider: &str, http: &Client) -> (Child, String) {
    let program = std::env::var("BELAY_BENCH_LITELLM").expect("run scripts/bench, which installs LiteLLM");
    let upstream = json!({"model": format!("anthropic/{MODEL}"), "api_base": provider, "api_key": API_KEY});
    let config = json!({"model_list": [{"model_name": MODEL, "litellm_params": upstream}], "general_settings": {"master_key": API_KEY}});
    let file = belay.root().join("litellm.yaml");
    fs::write(&file, config.to_string()).unwrap();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let mut command = Command::new(program);
    command
        .args(["--host", "127.0.0.1", "--port", &port, "--config"])
        .arg(file)
        .env_clear()
        .env("HOME", belay.home());
    command.envs([
        ("LITELLM_MODE", "PRODUCTION"),
        ("LITELLM_LOG", "ERROR"),
        ("RUST_LOG", "error"),
        ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
    ]);
    command.envs([
        ("LITELLM_RUST", "1"),
        ("LITELLM_RUST_FIRST", "1"),
        ("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True"),
    ]);
    let mut child = command.stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let url = format!("http://127.0.0.1:{port}");
    let mut tick = tokio::time::interval(Duration::from_millis(250));
    while http
        .get(format!("{url}/health/liveliness"))
        .send()
        .await
        .and_then(|reply| reply.error_for_status())
        .is_err()
    {
        assert!(child.try_wait().unwrap().is_none(), "LiteLLM did not start");
        tick.tick().await;
    }
    (child, url)
}

fn resident(pid: u32) -> String {
    format!("{:.1} MiB resident", with_children(&pid.to_string()))
}

fn with_children(pid: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let mut total = crate::footprint::mebibytes(&status, "VmRSS:");
    for thread in fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten() {
        let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        total += children.split_whitespace().map(with_children).sum::<f64>();
    }
    total
}
