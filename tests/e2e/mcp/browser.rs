use std::fs;

use belay_harness::until;
use serde_json::json;

use super::{call, equip, script};
use crate::{assert_has, machine};

/// Serves a form in the background, and writes down what is submitted.
pub const APP: &str = r#"
if (process.send) {
  require("http").createServer((request, response) => {
    if (request.method === "POST") require("fs").appendFileSync("orders.txt", request.url + "\n");
    response.setHeader("content-type", "text/html");
    response.end(`<h1>The local shop</h1><form method=post action=/one><button id=one>One</button>
      <button id=two formaction=/two>Two</button></form>`);
  }).listen(4173, "127.0.0.1", () => process.send("up"));
} else {
  require("child_process").fork(__filename, {stdio: "ignore", detached: true}).on("message", () => process.exit());
}"#;

pub fn browser(tool: &str, arguments: serde_json::Value) -> serde_json::Value {
    call("browser", &format!("browser_{tool}"), arguments)
}

#[tokio::test]
async fn the_browser_looks_at_the_sandboxs_app_freely_and_submits_only_what_is_approved() {
    let belay = machine().up().await;
    equip(&belay, &["browser"]).await;
    let steps = [
        json!({"run": "node app.js"}),
        browser("navigate", json!({"url": "http://localhost:4173/"})),
        browser("snapshot", json!({})),
        browser("take_screenshot", json!({"scale": "css"})),
        browser("click", json!({"target": "#one"})),
        browser("evaluate", json!({"function": "() => document.cookie"})),
        browser("click", json!({"target": "#two"})),
    ];
    let task = belay.start_task(&script(&steps), Some(&belay.repo("app", &[("app.js", APP)]))).await;
    for (answer, words) in [
        ("deny", ["browser-act", "#one"]),
        ("deny", ["browser-credentials", "cookie"]),
        ("approve", ["browser-act", "#two"]),
    ] {
        let wanted = async || {
            belay.approvals(1).await.into_iter().find(|request| request.json.to_string().contains(words[1]))
        };
        let request = until("the next request", wanted).await;
        assert_has(&request.json, &words);
        belay.cli(&[answer, &request.id]).ok().await;
    }
    belay.until_status(&task, "ready_for_review").await;
    assert_has(belay.said(&task, "tool_result").await, &["The local shop"]);
    assert_has(belay.said(&task, "notice").await, &["An image from `browser_take_screenshot`"]);
    assert_eq!(fs::read_to_string(belay.worktree(&task).await.join("orders.txt")).unwrap(), "/two\n");
    let audit = belay.cli(&["audit"]).json_lines().await;
    let connected = |record: &serde_json::Value| record["tool"] == "Network" && record["verdict"] == "allow";
    assert!(!audit.iter().any(connected), "{audit:?}");
}
