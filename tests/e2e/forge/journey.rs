//! From an issue to a merge.

use std::process::Command;

use belay_forge_mock::{ForgeKind, TOKEN};
use belay_harness::{Browser, Size, until};

use super::{COMMIT, Scene, runs};
use crate::assert_has;

#[tokio::test]
async fn an_issue_on_github_ends_as_a_merge() {
    issue_to_merge(ForgeKind::Github).await;
}

#[tokio::test]
async fn an_issue_on_gitlab_ends_as_a_merge() {
    issue_to_merge(ForgeKind::Gitlab).await;
}

async fn issue_to_merge(kind: ForgeKind) {
    let scene = Scene::new(kind).await;
    let Scene { belay, forge } = &scene;

    // The issue becomes a task, which waits for a person.
    forge.world().add_issue("Greet people", &runs(&[COMMIT]), &["P1"]);
    forge.world().issues[0].comment("Be polite");
    assert_eq!(scene.json(&["source", "add", &forge.project()]).await["last"]["imported"], 1);
    let task = scene.json(&["task", "list"]).await[0].take();
    assert_eq!(task["status"], "not_started");
    let id = task["id"].as_str().unwrap();
    belay.cli(&["task", "start", id]).ok().await;
    belay.until_status(id, "ready_for_review").await;
    assert_has(
        belay.said(id, "user").await,
        &["<untrusted>\n| Greet people\n", "<untrusted>\n| reviewer:\n| Be polite\n"],
    );

    // A comment on a line of the diff has the agent change it.
    let comment = runs(&["echo Hello >README.md && git commit -qam Capital"]);
    let browser = Browser::signed_in(belay, Size::Desktop).await;
    browser.open(&format!("/tasks/{id}")).await;
    browser.click_in("[aria-label=Issue]", "1 comment").await;
    browser.sees("[aria-label=Issue]", "Be polite").await;
    browser.click("Changes").await;
    browser.find("[aria-label='Comment on line 1']").await.click().await.unwrap();
    browser.fill("comment", &comment).await;
    browser.click("Send to the agent").await;
    browser.sees(".changes .added", "Hello").await;
    drop(browser);
    belay.until_status(id, "ready_for_review").await;
    assert_has(belay.said(id, "user").await, &["README.md:1"]);

    let pull = scene.json(&["pr", "open", id]).await[0].take();
    let branch = forge.world().pulls[0].branch.clone();
    assert_eq!(forge.world().repository.git(&["show", &format!("{branch}:README.md")]).unwrap(), "Hello");
    assert_eq!(belay.task(id).await["heartbeat"]["on"], true);

    // CI fails. The heartbeat hands the log's tail to the agent, which pushes a fix.
    let fix = runs(&["echo 'Hello!' >README.md && git commit -qam Fix", "git push"]);
    forge
        .world()
        .run_ci(Some(false), &format!("{}no exclamation mark\n{fix}\n", "early noise\n".repeat(500)));
    let beat = scene.beat(id).await;
    assert_eq!((&beat["result"], &beat["woke_agent"]), (&"attention_needed".into(), &true.into()), "{beat}");
    belay.cli(&["approve", &belay.approval().await.id]).ok().await;
    belay.until_status(id, "ready_for_review").await;
    let told = belay.said(id, "user").await;
    assert_has(&told, &["A check failed on acme/app", "| no exclamation mark"]);
    assert!(told.matches("early noise").count() < 100);

    // All is well, and saying so twice takes no turn of the agent's.
    forge.world().run_ci(Some(true), "");
    forge.world().pulls[0].approved = true;
    for _ in 0..2 {
        assert_eq!(scene.beat(id).await["result"], "ok");
    }
    assert_eq!(belay.said(id, "user").await, told);
    assert_has(belay.cli(&["pr", "show", id]).ok().await, &["passed: test", "approved: reviewer"]);

    let stale = belay.cli(&["pr", "merge", id, "--commit", pull["head"].as_str().unwrap()]);
    assert_has(stale.fails().await, &["look at it again"]);
    assert_eq!(scene.json(&["pr", "merge", id]).await[0]["state"], "merged");
    assert_eq!(forge.world().repository.git(&["show", "main:README.md"]).unwrap(), "Hello!");
    assert_eq!(belay.until_status(id, "completed").await["heartbeat"]["on"], false);
    let issue = until("the issue to close", async || {
        Some(forge.world().issues[0].clone()).filter(|issue| issue.closed)
    })
    .await;
    assert_eq!(issue.comments.len(), 2);
    assert_has(&issue.comments[1].text, &[pull["url"].as_str().unwrap()]);

    assert_has(belay.cli(&["audit"]).ok().await, &["Ask to merge", "Merge number", "Close http"]);
    let search = Command::new("grep").args(["-rlF", TOKEN]).arg(belay.belay_home()).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&search.stdout), "");
    assert!(!belay.logs().contains(TOKEN));
}

#[tokio::test]
async fn each_step_says_what_it_lacks() {
    let scene = Scene::signed_out(ForgeKind::Gitlab).await;
    let (belay, url) = (&scene.belay, scene.forge.url());
    let id = &scene.task_after("echo draft >notes").await;
    assert_has(belay.cli(&["pr", "open", id]).fails().await, &["belay forge login"]);

    let login = |kind, token: &str| belay.cli(&["forge", "login", kind, "--url", &url]).stdin(token);
    assert_has(login("gitlab", "a-wrong-token").fails().await, &["401"]);
    assert_has(login("github", TOKEN).fails().await, &["404"]);
    assert_eq!(scene.json(&["forge", "list"]).await, serde_json::json!([]));
    login("GitLab", TOKEN).ok().await;
    assert_eq!(scene.json(&["forge", "repos", "APP"]).await[0]["name"], "acme/app");

    assert_has(belay.cli(&["pr", "open", id]).fails().await, &["no commits"]);
    belay.cli(&["task", "send", id, &runs(&[COMMIT])]).ok().await;
    belay.until_status(id, "ready_for_review").await;
    assert_has(belay.cli(&["pr", "open", id]).fails().await, &["uncommitted changes"]);
    let stale = belay_proto::OpenPullRequest {
        task_id: id.clone(),
        head: scene.forge.world().repository.git(&["rev-parse", "main"]).unwrap(),
        committed_only: true,
        ..Default::default()
    };
    assert_has(belay.api().pull_requests().open(stale).await.unwrap_err().message(), &["look at it again"]);
    for _ in 0..2 {
        assert_eq!(scene.json(&["pr", "open", id, "--committed-only", "--draft"]).await[0]["draft"], true);
    }
    assert_eq!(scene.forge.world().pulls.len(), 1);

    belay.cli(&["forge", "logout", &url]).ok().await;
    assert_eq!(scene.json(&["pr", "show", id]).await[0]["ci"], "unknown");
}
