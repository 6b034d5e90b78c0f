//! The shortcuts that a checkpoint takes after the first: the kept index, and the branch moved without a fetch.

use std::{
    fs::File,
    path::Path,
    time::{Duration, UNIX_EPOCH},
};

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use crate::world::*;

/// An index from this very second is not kept.
fn age_index(cwd: &Path) {
    let (index, long_ago) =
        (File::open(cwd.join(".git/index")).unwrap(), UNIX_EPOCH + Duration::from_secs(1));
    if index.metadata().unwrap().modified().unwrap() != long_ago {
        index.set_modified(long_ago).unwrap();
    }
}

/// Checks each turn's checkpoint, and the user's branch, against what `git add --all` makes of the worktree.
async fn play(turns: &[&str]) {
    let world = World::new().await;
    sh(
        &world.repo,
        "echo '*.log' > .gitignore && echo 1 > tracked.log && git add -f tracked.log && commit logs",
    );
    let cwd = world.worktree().await;
    for (at, turn) in ["true"].iter().chain(turns).enumerate() {
        sh(&cwd, &format!("n={at}; {turn}"));
        age_index(&cwd);
        assert_eq!(world.checkpoint().await, "");
        let expected = sh(
            &cwd,
            "export GIT_INDEX_FILE=.git/copy; cp -p .git/index .git/copy; git add -A; git write-tree",
        );
        assert_eq!(
            sh(&world.repo, &format!("git rev-parse {BRANCH}^{{tree}}")),
            expected,
            "turn {at}: {turn}"
        );
    }
    sh(&world.repo, "git fsck --no-dangling");
}

const TURNS: [&str; 16] = [
    "echo $n > a.txt",
    "mkdir -p out/deep && echo $n > out/deep/file",
    "echo out >> .gitignore",
    "echo '*.log' > .gitignore",
    "mkdir -p out && echo '*' > out/.gitignore",
    "rm -rf out",
    "echo $n > '-é\n\"*'",
    "mkdir -p .git/info && echo '/-*' > .git/info/exclude",
    "rm -f tracked.log",
    "echo $n > tracked.log",
    "rm -rf b.txt && mkdir b.txt && echo $n > b.txt/inner",
    "rm -rf b.txt && ln -s a.txt b.txt",
    "chmod +x a.txt",
    "git add -A",
    "commit work",
    "mkdir -p many && for i in $(seq 120); do echo $n $i > many/$i; done",
];

#[tokio::test]
async fn a_file_that_becomes_ignored_leaves_and_a_tracked_one_returns() {
    play(&TURNS).await;
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), cases: 6, max_shrink_iters: 20, failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn every_checkpoint_holds_what_git_would_add(turns in vec(select(&TURNS[..]), 4..12)) {
        tokio::runtime::Runtime::new().unwrap().block_on(play(&turns));
    }
}

#[tokio::test]
async fn the_index_is_kept_while_the_agents_stays_the_same() {
    let world = World::new().await;
    world.add_submodules();
    let cwd = world.worktree().await;
    age_index(&cwd);
    world.checkpoint().await;
    // Only a fresh start writes this.
    let settings = world.dir.join(format!("home/checkpoints/{TASK}/app.scratch/config"));
    let kept = async |turn: &str| {
        sh(&cwd, &format!("echo '# kept' >> '{}'; {turn}", settings.display()));
        let warnings = world.checkpoint().await;
        (std::fs::read_to_string(&settings).unwrap().contains("# kept"), warnings)
    };
    assert_eq!(kept("echo 1 > a.txt && echo 1 > new").await, (true, String::new()));
    let (is_kept, warnings) = kept("echo edit > lib/l").await;
    assert!(is_kept && warnings.contains("lib is a submodule with uncommitted changes"), "{warnings}");
    assert!(!kept("git init -q n && cd n && echo 1 > x && commit x").await.0);
    assert!(kept("echo 2 > n/y").await.0);
    assert!(!kept("git update-index --skip-worktree b.txt && rm b.txt").await.0);
    assert_eq!(world.changed().await, ["a.txt", "n/x", "n/y", "new"]);
}

#[tokio::test]
async fn a_branch_that_another_checkout_uses_is_not_moved() {
    let world = World::new().await;
    let cwd = world.worktree().await;
    sh(&cwd, "echo 1 > a.txt && commit one");
    world.checkpoint().await;
    sh(&world.repo, &format!("git worktree add -q ../linked {BRANCH}"));
    sh(&cwd, "commit two");
    assert_says(world.checkpoint().await, "it is checked out");
    sh(&world.dir.join("linked"), "git rebase -q --exec false main || true");
    world.checkpoint().await;
    assert_eq!(world.published(), ["one", "first"]);

    // Nor is anything assumed of a branch that was removed, and whose commits were pruned.
    sh(
        &world.repo,
        &format!("git worktree remove -f ../linked && git branch -qD {BRANCH} && git gc -q --prune=now"),
    );
    world.checkpoint().await;
    assert_eq!(world.published(), ["two", "one", "first"]);
    sh(&world.repo, "git fsck --no-dangling");
}

#[tokio::test]
async fn a_sandbox_that_stands_by_saves_later_work_and_never_a_replaced_folder() {
    let world = World::new().await;
    let cwd = world.worktree().await;
    let root = cwd.parent().unwrap().display();
    let replace =
        format!("mv '{root}' '{root}.old' && cp -a '{root}.old' '{root}' && cd '{}'", cwd.display());
    for (turn, changed) in
        [("echo 1 > one".into(), &["one"][..]), (format!("{replace} && echo 2 > two"), &["one", "two"])]
    {
        let stand_by = world.node.stand_by(TASK).await.unwrap();
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        sh(&cwd, &turn);
        assert_eq!(world.node.checkpoint_with(TASK, "A turn", stand_by).await.unwrap(), [""; 0]);
        let branch = sh(&world.repo, "git for-each-ref --format='%(refname)' refs/heads/belay");
        let saved = sh(&world.repo, &format!("git diff --name-only main {}", branch.trim()));
        assert_eq!(Vec::from_iter(saved.lines()), changed);
    }
}
