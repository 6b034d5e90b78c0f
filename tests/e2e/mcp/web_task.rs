//! Web tasks and reviews with a real browser, on an app in the task's sandbox.

use std::fs;

use belay_harness::{API_KEY, Model, Reply, until};
use belay_proto::{PageRequest, event::Body};
use serde_json::json;

use super::{
    browser::{APP, browser},
    script,
};
use crate::{assert_has, machine};

const PLAYBOOK: &str = "\u{feff}title: Order {{item}}\r
parameters: [{name: item}, {name: count, type: number, default: 1}]\r
repos: [REPO]\r
url: http://localhost:4173/\r
hints: {Ordering: Each button orders at once.}\r
phases:\r
  - name: Order\r
    steps:\r
      - {action: select, target: the amount, value: '{{count}}'}\r
      - {action: click, target: '{{item}}', expect: a receipt, fallback: ask}\r
";

#[tokio::test]
async fn a_playbook_runs_with_each_step_in_the_transcript_and_resumes_knowing_what_is_done() {
    let belay = machine().up().await;
    belay.add_scripted().await;
    assert_has(belay.cli(&["web", "--resume"]).fails().await, &["no web task"]);
    assert_has(belay.cli(&["web", "Look", "--url", "file:///a"]).fails().await, &["http://"]);
    let repo = belay.repo("app", &[("app.js", APP)]);
    fs::write(belay.home().join("order.yaml"), PLAYBOOK.replace("REPO", repo.arg())).unwrap();
    belay.cli(&["workflow", "add", "order.yaml"]).ok().await;
    assert_has(belay.cli(&["web", "order"]).fails().await, &["`item` has no value"]);

    let steps = script(&[
        json!({"run": "node app.js"}),
        browser("navigate", json!({"url": "http://localhost:4173/"})),
        browser("click", json!({"target": "#one"})),
        browser("click", json!({"target": "#two"})),
    ]);
    let task = belay.cli(&["web", "order", &steps, "item=green tea", "count=2"]).json().await;
    let id = task["id"].as_str().unwrap();
    assert_eq!(task["title"], "Order green tea");
    for (answer, target) in [("deny", "#one"), ("approve", "#two")] {
        let wanted =
            async || belay.approvals(1).await.into_iter().find(|it| it.json.to_string().contains(target));
        belay.cli(&[answer, &until("the next request", wanted).await.id]).ok().await;
    }
    let task = belay.until_status(id, "ready_for_review").await;
    let told =
        ["Begin at http://localhost:4173/", "Ordering: Each", "1. Select \"2\" in", "2. Click green tea"];
    assert_has(belay.said(id, "user").await, &told);

    let (session_id, mut logged) = (task["session_ids"][0].as_str().unwrap().to_owned(), Vec::new());
    let mut wanted = Some(PageRequest { session_id, before_part: 0 });
    while let Some(request) = wanted {
        let page = belay.api().transcripts().page(request.clone()).await.unwrap().into_inner();
        wanted = page.has_older.then(|| PageRequest { before_part: page.parts[0].part, ..request });
        logged.extend(page.parts.into_iter().rev().filter_map(|part| match part.body? {
            Body::Notice(notice) if notice.image_url.starts_with("data:image/jpeg;base64,/9j/") => {
                Some(notice.text)
            }
            _ => None,
        }));
    }
    assert_eq!(logged.len(), 2, "{logged:?}");
    assert_has(&logged[0], &["Done: click", "#two", "Then at http://localhost:4173/two"]);

    // The scripted agent repeats a message that has no script.
    belay.cli(&["task", "stop", id]).ok().await;
    assert_has(belay.cli(&["chat", "/web --resume"]).ok().await, &[id]);
    belay.until_says(id, "Then at http://localhost:4173/two").await;
    let recap = [r##"Refused, and not done: click {"target":"#one"}"##, r##"Done: click {"target":"#two"}"##];
    assert_has(belay.said(id, "text").await, &recap);
    assert_eq!(fs::read_to_string(belay.worktree(id).await.join("orders.txt")).unwrap(), "/two\n");
}

#[tokio::test]
async fn a_reviewer_looks_at_the_app_in_the_tasks_sandbox_and_cannot_act_on_it() {
    let model = Model::start([
        Reply::new().tool("mcp__browser__browser_navigate", json!({"url": "http://localhost:4173/"})),
        Reply::new().tool("mcp__browser__browser_snapshot", json!({})),
        Reply::new().tool("mcp__browser__browser_click", json!({"target": "#one"})),
        Reply::new().tool("mcp__belay__submit_review", json!({"approve": true, "findings": "It shows."})),
    ])
    .await;
    let belay = machine().up().await;
    belay.add_scripted().await;
    let add = belay.cli(&["agent", "add", "critic", "--backend", "claude-code", "--base-url", model.url()]);
    add.args(&["--api-key-env", "KEY"]).env("KEY", API_KEY).ok().await;
    let repo = belay.repo("app", &[("app.js", APP), (".belay/config.yaml", "checks: [test -s app.js]")]);
    let run =
        belay.cli(&["run", &script(&[json!({"run": "node app.js"})]), "--repo", repo.arg(), "--review"]);
    let task = run.args(&["--reviewer", "critic", "--look-at", "http://localhost:4173"]).json().await;
    let id = task["id"].as_str().unwrap();

    assert_eq!(task["run"]["verified"], true);
    assert_has(belay.said(id, "user").await, &["Leave the app running"]);
    assert_has(
        model.requests().pop().unwrap().body,
        &["Open http://localhost:4173/", "The local shop", "it changes nothing"],
    );
    assert_has(
        belay.cli(&["logs", id, "--errand", "review"]).ok().await,
        &["In the browser. Done: navigate"],
    );
    assert!(!belay.worktree(id).await.join("orders.txt").exists());
}
