//! The real agents and the makers' SDKs, through the gateway to a scripted provider.

use std::{env, process::Command};

use belay_harness::{API_KEY, Belay, Hold, Model, PushService, Reply, until, within};
use serde_json::{Value, json};

use crate::{assert_has, machine, push::subscribe};

async fn with_provider(model: &Model, kinds: &[&str]) -> Belay {
    let belay = machine().up().await;
    for kind in kinds {
        let add = belay.cli(&["gateway", "provider", "add", kind, "--kind", kind, "--base-url", model.url()]);
        add.args(&["--api-key-env", "KEY"]).env("KEY", API_KEY).ok().await;
    }
    belay
}

async fn finishes_a_task(backend: &str, kind: &str, name: &str) {
    let model = Model::start([Reply::new().bash("echo hi >made"), Reply::says("All done.")]).await;
    let belay = with_provider(&model, &[kind]).await;
    belay.cli(&["agent", "add", "tested", "--backend", backend, "--model", name]).ok().await;
    belay.cli(&["agent", "default", "tested"]).ok().await;
    belay.cli(&["gateway", "budget", "set", "0", "--each-person"]).ok().await;
    let task = belay.start_task("Make a file", Some(&belay.repo("app", &[("README.md", "hi")]))).await;
    belay.until_task(&task, "the pause", |task| task["reason"].to_string().contains("paused")).await;
    let ends_the_turn =
        |line: &Value| line["kind"] == "status" && !line["text"].to_string().starts_with("\"working");
    until("the turn's end", async || belay.transcript(&task).await.into_iter().find(ends_the_turn)).await;
    // Counting tokens and listing models are free, so they pass a spent budget.
    let is_free = |path: &str| path.ends_with("/count_tokens") || path.ends_with("/models");
    assert!(model.requests().iter().all(|request| is_free(&request.path)));
    belay.cli(&["gateway", "budget", "set", "100", "--each-person"]).ok().await;
    belay.until_status(&task, "ready_for_review").await;
    assert!(belay.worktree(&task).await.join("made").exists());
    assert!(model.requests().iter().all(|request| format!("{:?}", request.headers).contains(API_KEY)));

    let usage = belay.cli(&["gateway", "usage", "--by", "task"]).json().await;
    assert!(usage[0]["name"] == task.as_str() && usage[0]["output_tokens"].as_u64() >= Some(100), "{usage}");
    let csv = belay.cli(&["gateway", "usage", "--csv"]).ok().await;
    assert_has(&csv, &[r#""tested""#, r#"200,"provider",100,50,0,0"#]);
    assert!(!csv.contains(r#""agent""#), "counted twice: {csv}");
    let found =
        Command::new("grep").args(["-rlsF", "-D", "skip", API_KEY]).arg(belay.root()).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&found.stdout), "");
}

#[tokio::test]
async fn claude_code_pauses_at_a_budget_and_finishes_with_no_key() {
    finishes_a_task("claude-code", "anthropic", "claude-sonnet-4-6").await;
}

#[tokio::test]
async fn codex_pauses_at_a_budget_and_finishes_with_no_key() {
    finishes_a_task("codex", "openai", "gpt-5.5").await;
}

#[tokio::test]
async fn opencode_pauses_at_a_budget_and_finishes_with_no_key() {
    finishes_a_task("opencode", "openai", "gpt-4.1").await;
}

#[tokio::test]
async fn a_revoked_plan_and_a_providers_bad_key_are_named_as_such() {
    let revoked = Hold::default();
    let model = Model::start([Reply::new().hold(&revoked).bash("true")]).await;
    let belay = with_provider(&model, &["anthropic"]).await;
    belay.cli(&["agent", "add", "tested", "--backend", "claude-code"]).ok().await;
    belay.cli(&["agent", "default", "tested"]).ok().await;
    let me = belay.api().accounts().who_am_i(belay_proto::Empty {}).await.unwrap().into_inner().id;
    let task = belay.start_task("Work", None).await;
    within("the first request", revoked.reached()).await;
    belay.cli(&["gateway", "plan", "revoke", &me]).ok().await;
    revoked.release();
    assert_has(&belay.until_status(&task, "failed").await["reason"], &["your plan is not active"]);
    let next = belay.start_task("More", None).await;
    assert_has(&belay.until_status(&next, "failed").await["reason"], &["your plan is not active"]);

    belay.cli(&["gateway", "plan", "activate", &me]).ok().await;
    model.route("", [Reply::error(401).forever()]);
    assert_has(belay.cli(&["agent", "test", "tested"]).fails().await, &["provider refused its key"]);
}

#[tokio::test]
async fn a_task_that_pauses_at_its_budget_is_pushed_once() {
    let phone = PushService::start().await;
    let belay = machine().env("BELAY_PRIVATE_HOSTS", "127.0.0.1").up().await;
    belay.add_scripted().await;
    subscribe(&belay.api(), &phone, false).await;
    belay.cli(&["gateway", "budget", "set", "0", "--each-task"]).ok().await;
    let task = belay.start_task(r#"{"steps": [{"say": "Done."}]}"#, None).await;
    assert_has(&phone.took("Budget reached").await.message["body"], &["belay gateway budget set"]);
    belay.cli(&["gateway", "budget", "set", "1", "--task", &task]).ok().await;
    phone.took("Ready for review").await;
    assert_eq!(phone.all().len(), 2, "{:#?}", phone.all());
}

#[tokio::test]
async fn the_official_sdks_work_with_a_virtual_key() {
    let model = Model::start([]).await;
    model.route("", [Reply::says("Hello").forever()]);
    let belay = with_provider(&model, &["anthropic", "openai"]).await;
    for kind in ["anthropic", "openai"] {
        belay
            .cli(&["gateway", "model", "add", kind, "--kind", kind, "--input", "1", "--output", "2"])
            .ok()
            .await;
    }
    let made = belay.cli(&["gateway", "key", "create", "sdk"]).json().await;
    let sdks = env::var_os("BELAY_TEST_SDKS")
        .unwrap_or_else(|| env::home_dir().unwrap().join(".cache/belay/sdks").into());
    let mut node = belay.program("node");
    node.args(["--input-type=module", "--eval", include_str!("sdks.mjs")]).env("SDKS", sdks);
    node.env("BASE_URL", made["base_url"].as_str().unwrap()).env("KEY", made["key"].as_str().unwrap());
    let said: Value = belay_harness::Call::new(node).ok().await.parse().unwrap();
    assert_eq!(said, json!({"texts": vec!["Hello"; 4], "counted": 100, "models": ["anthropic", "openai"]}));

    let has_all = |usage: &Value| usage[0]["requests"] == 4;
    let usage = until("the usage", async || {
        Some(belay.cli(&["gateway", "usage", "--by", "person"]).json().await).filter(has_all)
    })
    .await;
    assert!(
        usage[0]["input_tokens"] == 400 && usage[0]["output_tokens"] == 200 && usage[0]["cost_usd"] == 0.0008,
        "{usage}"
    );
}
