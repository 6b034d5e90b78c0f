//! A pull request from a fork to its upstream.

use belay_forge_mock::{FORK, ForgeKind};

use super::{COMMIT, Scene, runs};
use crate::assert_has;

#[tokio::test]
async fn a_forks_request_is_opened_followed_and_merged_upstream() {
    for &kind in ForgeKind::ALL {
        let scene = Scene::new(kind).await;
        let Scene { belay, forge } = &scene;
        let own = scene.task_after(COMMIT).await;
        assert_has(belay.cli(&["pr", "open", &own, "--upstream"]).fails().await, &["acme/app is not a fork"]);

        let fork = forge.world().fork();
        let id = &scene.task_in(&fork, COMMIT).await;
        for _ in 0..2 {
            let url = scene.json(&["pr", "open", id, "--upstream"]).await[0]["url"].take();
            assert_has(&url, &["/acme/app/"]);
        }
        assert!(matches!(&forge.world().pulls[..], [pull] if pull.branch.starts_with(FORK)));

        // Only the upstream has the commit that conflicts.
        forge.world().repository.commit("main", "README.md", "upstream\n");
        let fix = runs(&["git merge -q -X ours origin/main", "git push"]);
        forge.world().run_ci(Some(false), &format!("it broke\n{fix}\n"));
        assert_eq!(scene.beat(id).await["woke_agent"], true);
        belay.cli(&["approve", &belay.approval().await.id]).ok().await;
        belay.until_status(id, "ready_for_review").await;
        assert_has(belay.said(id, "user").await, &["Belay has fetched that branch", "| it broke"]);

        scene.json(&["pr", "show", id]).await;
        assert_eq!(scene.json(&["pr", "merge", id]).await[0]["state"], "merged");
        assert_eq!(forge.world().repository.git(&["show", "main:README.md"]).unwrap(), "hello");
        belay.until_status(id, "completed").await;
    }
}
