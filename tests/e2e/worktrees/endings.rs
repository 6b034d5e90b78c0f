//! However a task ends, its work comes back byte for byte, and nothing else is removed.

use std::{fs, os::unix::fs::symlink, path::Path};

use belay_harness::{Belay, Repo, until};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{select, subsequence},
    strategy::ValueTree,
    test_runner::TestRunner,
};
use serde_json::json;

use super::with_scripted;

const CASES: usize = 6;
const WORK: [&str; 9] = [
    "echo committed >>a.txt && git commit -qam Unpushed",
    "git switch -qc side && git commit -q --allow-empty -m Side",
    "echo stashed >>a.txt && git stash -q",
    "echo staged >staged && git add staged",
    "echo dirty >>a.txt",
    "mkdir -p dir && printf '\\0\\r\\n' >'dir/-é *'",
    "echo loose >../loose",
    "git -C lib commit -q --allow-empty -m Unpushed",
    "echo dirty >>lib/l && echo new >lib/new",
];

#[derive(Debug)]
struct Case {
    /// Done by the agent, which may be in the middle of its turn when the task ends.
    work: Vec<&'static str>,
    is_working: bool,
    /// Done after the last checkpoint.
    by_hand: Vec<&'static str>,
    endings: Vec<&'static str>,
}

fn case() -> impl Strategy<Value = Case> {
    let endings = vec(select(&["stop", "complete", "delete", "clean"][..]), 1..4);
    (subsequence(&WORK[..], 2..=7), any::<bool>(), subsequence(&WORK[4..], 0..=2), endings)
        .prop_map(|(work, is_working, by_hand, endings)| Case { work, is_working, by_hand, endings })
}

#[tokio::test]
async fn no_stop_completion_deletion_or_clean_up_loses_a_byte() {
    let belay = with_scripted().await;
    let (repo, library) = (belay.repo("app", &[("a.txt", "one\n")]), belay.repo("lib", &[("l", "l\n")]));
    repo.git(&["-c", "protocol.file.allow=always", "submodule", "add", library.arg(), "lib"]);
    repo.git(&["commit", "-m", "Library"]);
    repo.write("a.txt", "the user's own edit\n");
    let stranger = belay.belay_home().join("workspaces/not-a-task/file");
    fs::create_dir_all(stranger.parent().unwrap()).and_then(|()| fs::write(&stranger, "")).unwrap();
    let checkout =
        async || sh(&belay, repo.path(), &format!("{FILES}; git status --porcelain --branch")).await;
    let untouched = checkout().await;

    let mut runner = TestRunner::deterministic();
    for _ in 0..CASES {
        let case = case().new_tree(&mut runner).unwrap().current();
        play(&belay, &repo, &case).await;
    }
    assert_eq!(checkout().await, untouched);
    assert!(stranger.exists());
}

async fn play(belay: &Belay, repo: &Repo, case: &Case) {
    let script = format!("{IDENTITY}\n{}\ntouch done", case.work.join("\n"));
    let mut steps = vec![
        json!({"run": format!("cat >/tmp/work.sh <<'END'\n{script}\nEND")}),
        json!({"run": "sh -e /tmp/work.sh"}),
    ];
    steps.extend(case.is_working.then(|| json!({"hang": true})));
    let task = belay.start_task(&json!({"steps": steps}).to_string(), Some(repo)).await;
    if !case.is_working {
        belay.until_status(&task, "ready_for_review").await;
    }
    let worktree = belay.worktree(&task).await;
    until("the agent's work", async || worktree.join("done").exists().then_some(())).await;
    sh(belay, &worktree, &case.by_hand.join("\n")).await;
    symlink(repo.path(), worktree.join("link to the checkout")).unwrap();
    let before = state(belay, &worktree).await;

    for &ending in &case.endings {
        // The task's status may rule one out, and a refusal must lose nothing either.
        let args = if ending == "clean" { ["workspace", "clean", "--all"] } else { ["task", ending, &task] };
        belay.program(belay.binary()).args(args).output().await.unwrap();
    }
    belay.program(belay.binary()).args(["task", "stop", &task]).output().await.unwrap();
    until("the clean-up", async || {
        belay.cli(&["workspace", "clean", "--all"]).ok().await;
        (!worktree.exists()).then_some(())
    })
    .await;
    belay.cli(&["task", "restore", &task]).ok().await;
    assert_eq!(state(belay, &worktree).await, before, "{case:?}");
}

const IDENTITY: &str = "git() { command git -c user.name=Test -c user.email=test@example.invalid \"$@\"; }";
const FILES: &str = "find . -name .git -prune -o -type f -exec cksum {} + -o -type l -print | sort";

async fn state(belay: &Belay, worktree: &Path) -> String {
    let git = "git show-ref --head; git stash list --format=%H; git ls-files --stage; git status --porcelain";
    sh(belay, worktree, &format!("(cd ..; {FILES}); {git}; git -C lib log --format=%H")).await
}

async fn sh(belay: &Belay, dir: &Path, script: &str) -> String {
    let mut shell = belay.program("sh");
    let output =
        shell.args(["-ec", &format!("{IDENTITY}\n{script}")]).current_dir(dir).output().await.unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
