use std::fs;

use belay_harness::{Browser, Size, until};
use serde_json::json;

use super::{on_task, script, scripted};
use crate::assert_has;

#[tokio::test]
async fn a_diff_is_read_commented_on_rewound_and_committed() {
    let belay = scripted().await;
    let code = "def price(net):\n    # Before tax.\n    return net\n";
    let repo = belay.repo("app", &[("prices.py", code), ("old name.txt", "a\nb\nc\n")]);
    let work = "sed -i 's/return net/return net * 1.2/' prices.py; mv old* new.txt; printf '\\0' >logo.png; \
        seq -f %099g 1500 >table.txt";
    let task = belay.start_task(&script(json!([{"run": work}])), Some(&repo)).await;
    belay.until_status(&task, "ready_for_review").await;
    let worktree = belay.worktree(&task).await;

    let browser = on_task(&belay, &task, Size::Desktop).await;
    browser.click("Changes").await;
    let shown = browser.sees(".changes", "4 files changed").await;
    assert_has(shown, &["A binary file.", "old name.txt → new.txt", "Uncommitted changes"]);
    assert_eq!(browser.text(".added .t-keyword").await, "return");
    browser.click("Show more lines").await;
    browser.sees(".changes", &format!("{:099}", 1500)).await;

    fs::remove_file(worktree.join("table.txt")).unwrap();
    browser.click("Refresh").await;
    browser.sees(".changes", "3 files changed").await;
    browser.find("[aria-label='Comment on line 3']").await.click().await.unwrap();
    browser
        .fill(
            "comment",
            &format!("Name <b>the</b> rate. {}", script(json!([{"run": "echo 'RATE = 1.2' >rates.py"}]))),
        )
        .await;
    browser.reload().await;
    browser.click("Changes").await;
    browser.sees(".remarks", "1 comment").await;
    browser.check("review").await;
    browser.resize(Size::Phone).await;
    browser.check("review").await;
    browser.click("Send to the agent").await;
    browser.sees(".changes", "rates.py").await;
    assert_has(
        belay.said(&task, "user").await,
        &["prices.py:3\n> return net * 1.2\n\nName <b>the</b> rate."],
    );

    belay.until_status(&task, "ready_for_review").await;
    browser.sees(".turns", "2. Please address").await;
    browser.choose("checkpoint", "2").await;
    assert_has(browser.sees(".changes", "2 files changed").await, &["rates.py", "table.txt"]);
    browser.choose("checkpoint", "1").await;
    browser.click("Rewind to here").await;
    browser.confirm().await;
    browser.sees(".turns", "Rewind to checkpoint 1").await;
    assert!(worktree.join("table.txt").exists() && !worktree.join("rates.py").exists());

    browser.fill("commit_message", "Add tax").await;
    browser.click_in(".git .marks", "Commit").await;
    browser.sees(".git", "1 commit").await;
    belay.cli(&["task", "complete", &task]).ok().await;
    browser.open("/settings").await;
    browser.click("Show disk use").await;
    browser.click("Clean up").await;
    browser.sees("[aria-label=Workspaces]", "No workspaces.").await;
    assert!(!worktree.exists());
}

#[tokio::test]
async fn work_on_a_chosen_base_is_committed_pushed_updated_resolved_and_merged() {
    let belay = scripted().await;
    let repo = belay.repo("app", &[("a.txt", "one\n")]);
    let remote = format!("{}.git", repo.arg());
    repo.git(&["branch", "release"]);
    repo.git(&["clone", "--bare", ".", &remote]);
    repo.git(&["remote", "add", "origin", &remote]);
    let on_remote = |file: &str| repo.git(&["--git-dir", &remote, "show", file]);

    let browser = Browser::signed_in(&belay, Size::Desktop).await;
    browser.click("New task").await;
    browser.fill("title", "Work").await;
    browser.fill("description", &script(json!([{"run": "echo task >a.txt"}]))).await;
    browser.fill("repos", repo.arg()).await;
    browser.fill("revision", "release").await;
    browser.click_in("dialog", "Add task").await;
    browser.until_gone("dialog[open]").await;
    let task = belay.cli(&["task", "list"]).json().await[0]["id"].as_str().unwrap().to_owned();
    let branch = belay.until_status(&task, "ready_for_review").await["worktrees"][0]["branch"].take();
    // An errand's prompt holds the task's text, which is where the scripted agent finds its steps.
    let describe =
        async |steps| belay.cli(&["task", "edit", &task, "--description", &script(steps)]).ok().await;
    let press = async |label: &str| browser.click_in(".git[aria-busy=false] .marks", label).await;
    browser.click("Changes").await;
    browser.sees(".git", "→ release").await;

    describe(json!([{"say": "Drafted subject"}])).await;
    press("Draft with the agent").await;
    until("the draft", async || {
        (browser.value("[name=commit_message]").await == "Drafted subject").then_some(())
    })
    .await;
    press("Commit").await;
    press("Push").await;
    browser.sees(".git", "Pushed").await;
    assert_eq!(on_remote(&format!("{}:a.txt", branch.as_str().unwrap())), "task\n");

    repo.git(&["switch", "release"]);
    repo.write("a.txt", "user\n");
    repo.git(&["commit", "-am", "User"]);
    repo.git(&["switch", "main"]);
    press("Update from base").await;
    press("Abort the update").await;
    press("Update from base").await;
    browser.sees(".git", "The update has conflicts").await;
    describe(json!([{"run": "echo both >a.txt; git add a.txt"}])).await;
    press("Resolve with the agent").await;
    browser.sees(".git", "The conflicts are resolved").await;
    press("Commit").await;

    press("Merge on the remote").await;
    browser.confirm().await;
    until("the remote's merge", async || (on_remote("release:a.txt") == "both\n").then_some(())).await;
    press("Merge").await;
    browser.confirm().await;
    until("the merge", async || (repo.git(&["show", "release:a.txt"]) == "both\n").then_some(())).await;
}
