//! The dashboard, the workflow launcher and the set-up wizard, each with its commands.

use belay_harness::{Browser, Size};
use serde_json::json;

use super::{script, scripted};
use crate::assert_has;

#[tokio::test]
async fn the_dashboard_shows_what_agents_did_and_which_rule_asked() {
    let belay = scripted().await;
    for step in [json!({"say": "Done"}), json!({"say": "Done too"}), json!({"run": "rm -rf old"})] {
        let task = belay.start_task(&script(json!([step])), None).await;
        if step.get("run").is_some() {
            belay.cli(&["approve", &belay.approval().await.id]).ok().await;
        }
        belay.until_status(&task, "ready_for_review").await;
        belay.cli(&["task", "complete", &task]).ok().await;
    }
    let report = belay.cli(&["dashboard", "--agent", "scripted"]).json().await;
    assert_eq!(report["total"]["completed"], 3);
    assert_eq!(report["rules"], json!([{"rule": "delete-recursive", "prompts": 1, "allowed": 1}]));

    let browser = Browser::signed_in(&belay, Size::Desktop).await;
    browser.click("Dashboard").await;
    browser.sees(".tile[aria-label=Autonomy]", "67%").await;
    browser.sees(".bars", "1 asked, 1 allowed").await;
    browser.sees("section[aria-label='By agent']", "scripted").await;
    browser.check("dashboard").await;
    browser.choose("days", "1").await;
    browser.sees(".axis", ":00").await;
    browser.click("Numbers").await;
    assert_eq!(browser.sees(".numbers tbody th", ":00").await.lines().count(), 24);
}

#[tokio::test]
async fn the_wizard_installs_a_template_whose_workflow_starts_from_a_form() {
    let belay = scripted().await;
    let repo = belay.repo("shop", &[("README.md", "hi")]);
    let browser = Browser::signed_in(&belay, Size::Desktop).await;
    browser.open("/setup").await;
    browser.sees(".wizard .list", "scripted").await;
    browser.check("setup-agents").await;
    browser.click("Next").await;
    browser.fill("repos", &format!("{}-typo", repo.arg())).await;
    browser.click_in(".steps", "Template").await;
    browser.sees("[role=alert]", "shop-typo").await;
    browser.check("setup-repository").await;
    browser.fill("repos", repo.arg()).await;
    browser.click("Next").await;
    browser.click("Keep a project healthy").await;
    browser.sees(".wizard form", "release notes").await;
    browser.click("Install").await;
    assert_has(&browser.sees(".installed", "added").await, &["maintainer", "fix-flaky-test", "policy"]);
    browser.check("setup-template").await;
    assert_has(belay.cli(&["policy", "pull"]).json().await["policy"].as_str().unwrap(), &["pipelines"]);
    browser.click("Next").await;
    browser.click("Show a code").await;
    browser.find(".qr").await;
    browser.click("Finish").await;

    browser.click("New workflow").await;
    browser.fill("name", "add-tests").await;
    browser.click("Save").await;
    browser.until_gone("dialog").await;
    browser.sees(".list", "add-tests").await;
    browser.check("workflows").await;
    browser.click_in("[aria-label=fix-flaky-test]", "Run").await;
    browser.click("Launch").await;
    browser.sees("dialog", "has no value").await;
    browser.fill("value", "<b>checkout</b>").await;
    browser.check("workflow-form").await;
    browser.click("Launch").await;
    browser.sees("h1", "Make <b>checkout</b> reliable").await;
    let id = belay.cli(&["task", "list"]).json().await[0]["id"].as_str().unwrap().to_owned();
    assert!(belay.worktree(&id).await.join("README.md").exists());
}

#[tokio::test]
async fn the_command_line_sets_up_saves_and_runs_workflows() {
    let belay = scripted().await;
    let installed =
        belay.cli(&["setup"]).stdin("\nno-such-folder\n\nnone of them\nAudit\nno\nyes\nteam\n").json().await;
    let names =
        Vec::from_iter(installed.as_array().unwrap().iter().map(|part| part["name"].as_str().unwrap()));
    assert_eq!(names, ["auditor", "report-findings", "review-changes", "explain-code", "team"]);
    belay.cli(&["template", "install", "features", "plan=yes"]).ok().await;

    let prompt = script(json!([{"say": "Hello, {{who}}"}]));
    let yaml = format!("\u{feff}title: Greet\r\nprompt: '{prompt}'\r\nparameters:\r\n  - name: who\r\n");
    let file = belay.root().join("Greet.yaml");
    std::fs::write(&file, yaml).unwrap();
    belay.cli(&["workflow", "add", file.to_str().unwrap()]).ok().await;
    let task = belay.cli(&["workflow", "run", "greet", "who=a=b"]).json().await;
    belay.until_says(task["id"].as_str().unwrap(), "Hello, a=b").await;
}
