use crate::world::*;

const UNCOMMITTED: &str = "Uncommitted work, saved by Belay";

#[tokio::test]
async fn all_work_reaches_the_users_repository_and_nothing_else_changes() {
    let world = World::new().await;
    let cwd = world.worktree().await;
    sh(&cwd, "echo 1 > a.txt && commit work && echo 2 > b.txt && git add b.txt && echo 3 > new.txt");
    sh(&world.repo, "echo mine > a.txt && git add a.txt");
    let users = "find . -type f ! -path './.git/objects/*' ! -path '*/heads/belay/*' -exec cksum {} + | sort";
    let before = (checksums(&cwd), sh(&world.repo, users));

    assert_eq!(world.checkpoint().await, "");
    assert_eq!(world.published(), [UNCOMMITTED, "work", "first"]);
    assert_eq!(
        sh(&world.repo, &format!("git show {BRANCH}:a.txt {BRANCH}:b.txt {BRANCH}:new.txt")),
        "1\n2\n3"
    );
    assert_eq!((checksums(&cwd), sh(&world.repo, users)), before);

    let saved = checksums(&world.repo);
    world.checkpoint().await;
    assert_eq!(checksums(&world.repo), saved);
    sh(&cwd, "git add -A && git commit -q --amend -m better");
    world.checkpoint().await;
    assert_eq!(world.published(), ["better", "first"]);
}

#[tokio::test]
async fn the_users_own_use_of_the_branch_is_never_overwritten() {
    let world = World::new().await;
    let cwd = world.worktree().await;
    world.checkpoint().await;
    sh(&world.repo, &format!("git switch -q {BRANCH}"));
    sh(&cwd, "commit work");
    assert_says(world.checkpoint().await, "it is checked out");
    assert_eq!(world.checkpoint().await, "");

    sh(&world.repo, "commit mine && git switch -q main");
    assert_says(world.checkpoint().await, "commits that the agent did not make");
    assert_eq!(world.published(), ["mine", "first"]);

    sh(&world.repo, &format!("git branch -m {BRANCH} mine"));
    assert_eq!(world.checkpoint().await, "");
    assert_eq!(world.published(), ["work", "first"]);
}

#[tokio::test]
async fn a_switch_of_branch_loses_no_commit() {
    let world = World::new().await;
    let cwd = world.worktree().await;
    sh(&cwd, "echo 1 > c.txt && commit work && git switch -q main");
    world.checkpoint().await;
    assert_eq!(world.published(), ["work", "first"]);

    sh(&cwd, "git switch -qc other && echo 2 > d.txt && commit elsewhere");
    assert_says(world.checkpoint().await, "for another branch");
    assert!(["work", "elsewhere"].iter().all(|subject| world.published().iter().any(|s| s == subject)));

    sh(&cwd, &format!("git switch -q {BRANCH}"));
    assert_says(world.checkpoint().await, "work on other is saved on the node");
}

#[tokio::test]
async fn a_ruined_git_directory_still_gives_up_the_files() {
    for (ruin, removable) in [
        ("rm -rf .git", true),
        ("rm -rf .git && git init -q && commit anew", false),
        ("echo junk > .git/HEAD", false),
        ("echo junk > .git/index", false),
        ("echo junk > .git/refs/heads/belay/fix-the-bug-01234567", false),
        (
            "git update-ref HEAD $(printf 'tree %s\n\nx' $(git write-tree) | git hash-object -wt commit --literally --stdin)",
            false,
        ),
    ] {
        let world = World::new().await;
        let cwd = world.worktree().await;
        sh(&cwd, "commit work");
        world.checkpoint().await;
        sh(&cwd, &format!("echo new > new.txt && {ruin}"));
        assert_says(world.checkpoint().await, "only the files were saved");
        assert_eq!(world.published(), [UNCOMMITTED, "work", "first"], "{ruin}");
        assert_eq!(world.changed().await, ["new.txt"], "{ruin}");
        assert_eq!(world.node.clean(TASK).await.is_ok(), removable, "{ruin}");
    }
}

#[tokio::test]
async fn a_worktree_swapped_for_a_link_is_not_followed() {
    let world = World::new().await;
    let cwd = world.worktree().await;
    sh(&cwd, "echo new > new.txt");
    world.checkpoint().await;
    sh(&world.dir, "mkdir elsewhere && echo private > elsewhere/file");
    sh(cwd.parent().unwrap(), "rm -rf app && ln -s ../../../elsewhere app");
    assert_says(world.checkpoint().await, "removed or replaced");
    assert_eq!(world.changed().await, ["new.txt"]);
    assert_says(world.prepare(&["app"]).await.unwrap_err(), "move it away");
    sh(cwd.parent().unwrap(), "rm app");
    assert_eq!(sh(&world.worktree().await, "cat new.txt"), "new");
}

#[tokio::test]
async fn files_in_nested_repositories_and_hidden_edits_are_saved() {
    let world = World::new().await;
    let cwd = world.worktree().await;
    sh(&cwd, "git init -q é && git init -q é/deeper && echo 1 > é/x && echo 2 > é/deeper/y");
    sh(&cwd, "git update-index --assume-unchanged a.txt && git update-index --skip-worktree b.txt");
    sh(
        &cwd,
        "echo edit > a.txt && rm b.txt && echo '*.log' > .gitignore && touch no.log yes.log && git add -f yes.log",
    );
    assert_eq!(world.changed().await, [".gitignore", "a.txt", "yes.log", "é/deeper/y", "é/x"]);
    sh(&cwd, "echo edit > b.txt");
    assert!(world.changed().await.contains(&"b.txt".into()));
}

#[tokio::test]
async fn nothing_that_the_agent_planted_runs_on_the_host() {
    let (world, remote) = World::with_remote().await;
    let cwd = world.worktree().await;
    let marker = world.dir.join("ran");
    let plant = format!(
        r#"printf '#!/bin/sh\ntouch "{}"\ncat\n' > "$1/mark" && chmod +x "$1/mark" && mkdir -p "$1/.git/hooks"
        for hook in pre-push reference-transaction post-index-change post-checkout; do cp "$1/mark" "$1/.git/hooks/$hook"; done
        echo '* filter=x diff=x' > "$1/.gitattributes" && echo six > "$1/a.txt"
        for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv remote.origin.receivepack; do
            git config -f "$1/.git/config" $key "'$PWD/$1/mark'"
        done"#,
        marker.display()
    );
    sh(&cwd, "git clone -q . nested && commit work");
    sh(
        &cwd,
        &format!(
            "plant() {{ {plant}; }}; plant . && plant nested && git config remote.origin.pushurl /nowhere"
        ),
    );

    assert!(world.changed().await.contains(&"mark".into()));
    let push = belay_workspace::Push { dir: cwd.clone(), set_upstream: true, ..Default::default() };
    world.node.push(&world.node.plan_push(TASK, push).await.unwrap()).await.unwrap();
    assert_eq!(sh(&remote, &format!("git log -1 --format=%s {BRANCH}")), "work");
    assert!(world.node.clean(TASK).await.unwrap());
    world.worktree().await;
    assert!(!marker.exists());
    // The same set-up does run when git is used there carelessly.
    sh(&cwd.join("nested"), "git config core.fsmonitor \"'$PWD/mark'\" && git status");
    assert!(marker.exists());
}

#[tokio::test]
async fn files_written_into_an_empty_submodule_are_saved() {
    let world = World::new().await;
    sh(&world.repo, "git clone -q . ../library && git submodule -q add ../library sub && commit sub");
    let cwd = world.worktree().await;
    assert_eq!((world.checkpoint().await, world.changed().await), (String::new(), Vec::new()));
    sh(&cwd, "rm -rf sub && mkdir sub && echo mine > sub/x");
    assert!(world.node.clean(TASK).await.unwrap());
    assert_eq!(sh(&world.worktree().await, "cat sub/x"), "mine");
}
