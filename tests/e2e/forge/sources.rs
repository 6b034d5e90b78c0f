//! Issues as tasks.

use belay_forge_mock::{Fault, ForgeKind};
use serde_json::Value;

use super::{Scene, runs};
use crate::assert_has;

impl Scene {
    async fn sync(&self) -> Value {
        self.json(&["source", "sync", "acme/app"]).await["last"].take()
    }

    async fn tasks(&self) -> Vec<Value> {
        self.json(&["task", "list"]).await.as_array().unwrap().clone()
    }

    async fn task_for(&self, issue: u64) -> String {
        let task = self.tasks().await.into_iter().find(|task| task["issue"]["number"] == issue);
        task.unwrap()["id"].as_str().unwrap().into()
    }
}

#[tokio::test]
async fn each_side_keeps_its_edits_and_a_failed_write_is_made_later() {
    let scene = Scene::new(ForgeKind::Github).await;
    let Scene { belay, forge } = &scene;
    (0..103).for_each(|at| forge.world().add_issue("Old", "Old text", if at < 102 { &["bug"] } else { &[] }));
    assert_eq!(
        scene.json(&["source", "add", &forge.project(), "--label", "bug"]).await["last"]["imported"],
        102
    );
    forge.world().requests.clear();
    assert_eq!(scene.sync().await["updated"], 0);
    assert!(forge.world().requests.iter().all(|seen| seen.status == 304));

    let [edited, closed, done, gone] =
        &futures::future::join_all((1..=4).map(|issue| scene.task_for(issue))).await[..]
    else {
        unreachable!()
    };
    belay.cli(&["task", "edit", edited, "--description", "Mine"]).ok().await;
    {
        let issues = &mut forge.world().issues;
        (issues[0].title, issues[0].body) = ("New".into(), "Theirs".into());
        issues[0].labels.push("p0".into());
        for number in 1..=25 {
            issues[0].comment(&format!("Comment {number}"));
        }
        (issues[1].closed, issues[3].deleted) = (true, true);
    }
    scene.sync().await;
    let task = belay.task(edited).await;
    assert_eq!([&task["title"], &task["description"]], ["New", "Mine"]);
    let stored = belay.api().tasks().get(belay_proto::Ref { id: edited.clone() }).await.unwrap().into_inner();
    assert_eq!((stored.priority().name(), stored.labels.join(" ").as_str()), ("critical", "bug p0"));
    assert_eq!(task["issue"]["diverged"][0], "description");
    let comments = task["issue"]["comments"].as_array().unwrap();
    assert_eq!((comments.len(), &comments[19]["text"]), (20, &"Comment 25".into()));
    assert_eq!(forge.world().issues[0].body, "Theirs");
    assert_eq!(belay.task(closed).await["status"], "completed");
    assert_eq!(belay.task(gone).await["issue"]["source_id"], "");

    forge.world().faults.push(Fault { at: "/issues/3", status: 503, ..Default::default() });
    belay.cli(&["source", "comment", done, "Done here"]).ok().await;
    belay.cli(&["task", "complete", done]).ok().await;
    belay.cli(&["source", "sync", "acme/app"]).fails().await;
    assert_has(belay.cli(&["source", "list"]).ok().await, &["issue 3:", "503"]);
    forge.world().faults.clear();
    forge.world().issues[1].closed = false;
    scene.sync().await;
    let issue = forge.world().issues[2].clone();
    assert_eq!((issue.closed, issue.comments.len()), (true, 1));
    assert_eq!(belay.task(done).await["issue"]["comments"][0]["text"], "Done here");
    assert_eq!(belay.task(closed).await["status"], "not_started");

    // Neither a deleted task nor a source that is added again makes a second task.
    belay.cli(&["task", "delete", edited]).ok().await;
    belay.cli(&["source", "remove", "acme/app"]).ok().await;
    assert_eq!(scene.json(&["source", "add", &forge.project(), "--read-only"]).await["last"]["imported"], 1);
    assert_eq!(scene.tasks().await.len(), 102);
    belay.cli(&["task", "complete", closed]).ok().await;
    scene.sync().await;
    assert!(!forge.world().issues[1].closed);
}

#[tokio::test]
async fn only_a_source_with_a_filter_may_start_its_tasks() {
    let scene = Scene::new(ForgeKind::Gitlab).await;
    let project = scene.forge.project();
    scene.forge.world().add_issue("Go", &runs(&["true"]), &["agent"]);
    scene.forge.world().add_issue("Wait", "", &["later"]);
    scene.json(&["queue", "auto-run", "on"]).await;
    scene.json(&["source", "add", &project, "--label", "later", "--agent", "scripted"]).await;
    let add = || scene.belay.cli(&["source", "add", &project, "--auto-run"]);
    assert_has(add().fails().await, &["label or an assignee"]);
    for filter in [["--label", "None"], ["--assignee", "none"]] {
        assert_has(add().args(&filter).fails().await, &["label or an assignee"]);
    }
    add().args(&["--label", "agent"]).ok().await;
    scene.belay.until_status(&scene.task_for(1).await, "ready_for_review").await;
    assert_eq!(scene.belay.task(&scene.task_for(2).await).await["status"], "not_started");
}
