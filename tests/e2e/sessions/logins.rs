//! A ChatGPT subscription, and the test of an agent's connection.

use std::fs;

use belay_harness::{Belay, Model, Reply};

use super::{add_agent, install, limits::until_parked};
use crate::{assert_has, machine};

/// The real `codex login` needs an account, so a script stands in for it.
async fn subscribe(belay: &Belay, backend: &str, model: &Model) {
    add_agent(belay, "mine", backend, model.url()).await;
    let file = model.subscription().auth_file();
    let script = format!("#!/bin/sh\n[ \"$1\" = login ] && echo '{file}' > \"$CODEX_HOME/auth.json\"\n");
    install(&belay.root().join("codex"), &script);
    belay.cli(&["agent", "login", "mine"]).env("PATH", belay.root()).ok().await;
    assert_eq!(fs::read_dir(belay.home()).unwrap().count(), 0);
}

async fn works_on_a_subscription(backend: &str) {
    let model = Model::start([Reply::says("Looking. ").bash("env"), Reply::says("Seen.")]).await;
    let mut belay = machine().up().await;
    subscribe(&belay, backend, &model).await;
    model.subscription().expire();
    let task = belay.start_task("Look around", None).await;
    let done = belay.until_status(&task, "ready_for_review").await;
    assert_eq!(
        (belay.said(&task, "text").await, model.subscription().renewals()),
        ("Looking. Seen.".into(), 1)
    );
    assert!(done["cost_usd"].as_f64() > Some(0.0), "the program's default model has a price: {done}");
    assert_has(&model.tool_results()[0].text, &["PATH="]);
    let grep = belay
        .program("grep")
        .args(["-rlEs", "-D", "skip", "made-up-(access|refresh)"])
        .arg(belay.belay_home())
        .output();
    assert_eq!(String::from_utf8(grep.await.unwrap().stdout).unwrap(), "");

    // The renewed tokens outlive the node, and are masked.
    belay.restart().await;
    model.subscription().expire();
    let limit = Reply::error(429).header("x-codex-primary-reset-at", "4000000000");
    model.then([Reply::says("It is made-up-access-token-2.").bash("true"), limit]);
    belay.cli(&["task", "send", &task, "Go on"]).ok().await;
    until_parked(&belay, &task).await;
    assert_has(belay.said(&task, "text").await, &["It is [masked]."]);
}

#[tokio::test]
async fn codex_works_on_a_subscription_whose_tokens_the_node_renews() {
    works_on_a_subscription("codex").await;
}

#[tokio::test]
async fn opencode_works_on_a_subscription_whose_tokens_the_node_renews() {
    works_on_a_subscription("opencode").await;
}

#[tokio::test]
async fn agents_that_share_a_subscription_renew_it_once_and_say_when_it_is_revoked() {
    let model = Model::start([]).await;
    let belay = machine().up().await;
    let saved_on_windows = format!("\u{feff}{}\r\n", model.subscription().auth_file().replace('\n', "\r\n"));
    let log_in = |name| belay.cli(&["agent", "login", name, "--token-stdin"]);
    for name in ["one", "two"] {
        add_agent(&belay, name, "codex", model.url()).await;
        log_in(name).stdin(saved_on_windows.as_str()).ok().await;
    }
    assert_has(
        log_in("one").stdin(r#"{"OPENAI_API_KEY": "key"}"#).fails().await,
        &["codex login", "--api-key-env"],
    );

    model.subscription().expire();
    let test = |name| belay.cli(&["agent", "test", name]);
    let (one, two) = tokio::join!(test("one").ok(), test("two").ok());
    assert!(one == two.replace("two", "one") && !one.contains("hidden-model"), "{one}");
    assert_eq!(model.subscription().renewals(), 1);

    model.subscription().revoke();
    assert_has(test("one").fails().await, &["revoked", "belay agent login"]);
    let task = belay.until_status(&belay.start_task("Work", None).await, "failed").await;
    assert_has(&task["reason"], &["revoked", "belay agent login"]);
}

#[tokio::test]
async fn a_server_that_lists_no_models_passes_the_test_only_if_it_answers_a_prompt() {
    let model = Model::start([Reply::new().bash("touch ran"), Reply::says("OK")]).await;
    let belay = machine().up().await;
    add_agent(&belay, "mine", "claude-code", &format!("{}/unlisted", model.url())).await;
    belay.cli(&["agent", "test", "mine"]).ok().await;
    assert_has(&model.tool_results()[0].text, &["No tool runs"]);

    model.then([Reply::error(404).forever()]);
    assert_has(belay.cli(&["agent", "test", "mine"]).fails().await, &["test prompt failed", "base URL"]);
}

#[tokio::test]
async fn a_list_of_models_that_anyone_can_read_does_not_pass_a_bad_key() {
    let (model, belay) = (Model::start([]).await, machine().up().await);
    model.route("", [Reply::error(401).forever()]);
    for backend in ["claude-code", "opencode"] {
        let name = format!("my-{backend}");
        add_agent(&belay, &name, backend, model.url()).await;
        assert_has(belay.cli(&["agent", "test", &name]).fails().await, &["401", "credential"]);
    }
}
