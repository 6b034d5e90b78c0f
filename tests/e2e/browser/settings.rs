//! Agents, secrets and the audit.

use belay_harness::{API_KEY, Browser, Model, Reply, Size, until};
use serde_json::{Value, json};

use super::{script, scripted};
use crate::assert_has;

const SECRET: &str = "made-up-password-0123456789";

/// Keeps the body of each call that the page makes from now on.
const RECORD_CALLS: &str = "window.sent = []; const send = fetch;
    window.fetch = async request => (sent.push(await request.clone?.().text()), send(request))";

#[tokio::test]
async fn an_agent_made_in_the_browser_gets_its_key_and_secret_which_travel_sealed() {
    let model = Model::start([Reply::new().bash("echo \"$DB_PASSWORD\" | tee seen")]).await;
    let belay = scripted().await;
    let browser = Browser::signed_in(&belay, Size::Desktop).await;
    browser.run(RECORD_CALLS, &[]).await;

    browser.click("Settings").await;
    browser.click("Add secret").await;
    for (name, text) in
        [("name", "staging-db"), ("env", "DB_PASSWORD"), ("description", "Read-only"), ("value", SECRET)]
    {
        browser.fill(name, text).await;
    }
    browser.check("secret-form").await;
    browser.click("Save").await;
    browser.sees("[aria-label=Secrets] .list", "DB_PASSWORD").await;
    browser.sees("[aria-label=Nodes]", "Claude Code").await;
    browser.check("settings").await;

    browser.click("Agents").await;
    browser.sees(".list", "sandboxed, not fully gated").await;
    browser.click("Add agent").await;
    for (name, text) in
        [("name", "reviewer"), ("base_url", model.url()), ("key", API_KEY), ("system_prompt", "Be terse.")]
    {
        browser.fill(name, text).await;
    }
    browser.click("staging-db").await;
    browser.click("Test connection").await;
    browser.sees("dialog", "Connected").await;
    let suggested =
        browser.run("return [...document.querySelectorAll('#models option')].map(o => o.value)", &[]).await;
    assert_has(&suggested, &["scripted-small"]);
    browser.fill("model", "scripted-small").await;
    browser.check("agent-form").await;
    browser.click("Save").await;
    browser.sees(".list", "scripted-small · ask mode · key stored").await;
    let row = "li[aria-label=reviewer]";
    browser.click_in(row, "Make default").await;
    browser.sees(&format!("{row} .badge"), "default").await;
    browser.check("agents").await;
    let sent = browser.run("return sent.join()", &[]).await.to_string();
    assert!(sent.contains("staging-db") && !sent.contains(SECRET) && !sent.contains(API_KEY));

    let task = belay.start_task("Use the secret", Some(&belay.repo("app", &[]))).await;
    belay.until_status(&task, "ready_for_review").await;
    assert_eq!(std::fs::read_to_string(belay.worktree(&task).await.join("seen")).unwrap().trim(), SECRET);
    let request = model.request_where(|request| !request.tools.is_empty()).await;
    assert_eq!(
        (request.header("x-api-key"), &request.body["model"]),
        (Some(API_KEY), &json!("scripted-small"))
    );
    assert_has(&request.body["system"], &["Be terse."]);
    browser.open(&format!("/tasks/{task}")).await;
    browser.click("Bash").await;
    browser.find(".output").await;
    assert!(!browser.text("body").await.contains(SECRET));
    browser.click("Raw output").await;
    assert!(!browser.sees("dialog", "tool_result").await.contains(SECRET));
    browser.check("raw-output").await;
    browser.find("dialog [aria-label=Close]").await.click().await.unwrap();
    browser.until_gone("dialog").await;

    browser.click("Agents").await;
    browser.click_in(row, "Delete").await;
    browser.confirm().await;
    browser.until_gone(row).await;
    browser.click("Settings").await;
    browser.click_in("[aria-label=Secrets]", "Remove").await;
    browser.confirm().await;
    browser.sees("[aria-label=Secrets]", "No secrets yet").await;
}

#[tokio::test]
async fn a_subscriptions_token_from_the_agent_form_goes_out_as_a_bearer_token() {
    let (model, token) = (Model::start([]).await, "sk-ant-oat01-made-up-token");
    let belay = scripted().await;
    let browser = Browser::signed_in(&belay, Size::Phone).await;
    browser.click("Agents").await;
    browser.click("Add agent").await;
    for (name, text) in [("name", "mine"), ("base_url", model.url()), ("key", token)] {
        browser.fill(name, text).await;
    }
    browser.click("This is a Claude subscription").await;
    browser.click("Save").await;
    browser.sees("li[aria-label=mine]", "key stored").await;

    belay.cli(&["run", "Hello", "--agent", "mine"]).ok().await;
    let request = model.request_where(|request| request.prompted_with("Hello")).await;
    assert_eq!(request.header("authorization"), Some(&*format!("Bearer {token}")));
}

#[tokio::test]
async fn an_agent_signs_in_to_chatgpt_with_a_code_and_a_templates_agent_shares_the_login() {
    let model = Model::start([]).await;
    let belay = scripted().await;
    let browser = Browser::signed_in(&belay, Size::Desktop).await;
    browser.click("Agents").await;
    browser.click("Add agent").await;
    browser.fill("name", "mine").await;
    browser.choose("backend", "codex").await;
    browser.fill("base_url", model.url()).await;
    browser.click("Sign in with ChatGPT").await;
    browser.sees("dialog", &format!("{}/codex/device", model.url())).await;
    browser.check("chatgpt-sign-in").await;
    model.subscription().enter_code(&browser.value("[aria-label='One-time code']").await);
    browser.sees("dialog", "Signed in to ChatGPT").await;
    browser.click("Save").await;
    browser.until_gone("dialog").await;
    browser.sees("li[aria-label=mine]", "key stored").await;

    belay.cli(&["template", "install", "audit", "--agent", "mine"]).ok().await;
    model.subscription().expire();
    for agent in ["auditor", "mine"] {
        assert_has(belay.cli(&["agent", "test", agent]).ok().await, &["gpt-5.5"]);
    }
    assert_eq!(model.subscription().renewals(), 1);
}

#[tokio::test]
async fn the_audit_is_searched_filtered_paged_and_exported() {
    const READS: usize = 230;
    let belay = scripted().await;
    let steps = json!([{"run": "echo Needle"}, {"read": "README.md", "repeat": READS}, {"run": "sudo true"}]);
    let task = belay.start_task(&script(steps), Some(&belay.repo("app", &[("README.md", "hi")]))).await;
    belay.until_status(&task, "ready_for_review").await;
    let browser = Browser::signed_in(&belay, Size::Desktop).await;
    browser.click("Audit").await;
    assert!(!browser.sees(".records", "sudo true").await.contains("Needle"), "the oldest is on a later page");

    browser.click("Export").await;
    let exported = browser.downloaded("belay-audit.jsonl").await;
    let records: Vec<Value> = exported.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(records.len(), READS + 2);
    assert_eq!((&records[0]["verdict"], &records[0]["task_id"]), (&json!("deny"), &json!(task)));
    browser.click("deny").await;
    browser.sees(".record dl", "Test task").await;
    browser.check("audit").await;
    let shown = browser.text(".record").await.len();
    browser.click("Show more").await;
    until("another page", async || (browser.text(".record").await.len() > shown).then_some(())).await;

    browser.fill("search", "needle\n").await;
    browser.sees(".record:only-child", "echo Needle").await;
    browser.choose("verdict", "deny").await;
    browser.sees("main", "No records").await;
    browser.fill("search", "\n").await;
    browser.sees(".record:only-child", "sudo true").await;
}
