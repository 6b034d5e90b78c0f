//! What a worktree holds beyond its tree: submodules, Git LFS content, hooks and listed ignored files.

use belay_proto::DiffQuery;

use crate::world::*;

#[tokio::test]
async fn nested_submodules_are_populated_with_commits_that_only_the_user_has() {
    let world = World::new().await;
    world.add_submodules();
    sh(
        &world.repo,
        "cd lib/inner && echo unpushed > i && commit i && cd .. && commit l && cd .. && commit a",
    );
    for _ in 0..2 {
        let workspace = world.prepare(&["app"]).await.unwrap();
        assert_eq!(workspace.warnings, [""; 0]);
        assert_eq!(sh(&workspace.cwd, "cat lib/inner/i; git status --short"), "unpushed");
        assert!(world.node.clean(TASK).await.unwrap());
    }
    let cwd = world.worktree().await;
    sh(&world.repo, "cd lib && echo newer > l && commit l && cd .. && commit bump");
    world.node.update_from_base(TASK, &world.shown().await).await.unwrap();
    assert_eq!(sh(&cwd, "cat lib/l; git status --short"), "newer");

    sh(&cwd, "cd lib/inner && echo agents > i && commit mine");
    assert!(world.node.clean(TASK).await.unwrap());
    assert_eq!(world.prepare(&["app"]).await.unwrap().warnings, [""; 0]);
    assert_eq!(sh(&cwd, "git -C lib/inner log -1 --format=%s; git submodule status | cut -c 1"), "mine");
}

#[tokio::test]
async fn a_repository_from_elsewhere_cannot_name_a_local_one_as_its_submodule() {
    let world = World::new().await;
    world.add_submodules();
    sh(&world.repo, "git config -f .gitmodules submodule.lib.url \"$PWD/../lib\" && commit absolute");
    sh(
        &world.dir,
        "git clone -q app theirs && git -C theirs remote set-url origin https://forge.invalid/app",
    );
    let workspace = world.prepare(&["theirs"]).await.unwrap();
    assert_says(workspace.warnings.concat(), "The submodule lib is empty");
    assert_eq!(sh(&workspace.cwd, "ls -A lib"), "");
}

#[tokio::test]
async fn changed_lfs_files_are_saved_rewound_handed_over_and_pushed() {
    let (world, remote) = World::with_remote().await;
    sh(&world.repo, "git lfs install --local && git lfs track '*.bin' && echo large > big.bin && commit lfs");
    let cwd = world.worktree().await;
    assert_eq!(sh(&cwd, "cat big.bin"), "large");
    assert_eq!(world.changed().await, [""; 0]);
    sh(&cwd, "echo larger > big.bin && commit larger && echo largest > big.bin");
    assert_eq!(world.checkpoint().await, "");
    assert!(world.node.clean(TASK).await.unwrap());
    assert_eq!(sh(&world.worktree().await, "cat big.bin"), "largest");
    world.node.rewind(TASK, 0).await.unwrap();
    assert_eq!(sh(&cwd, "cat big.bin"), "large");

    world.node.push_branch(TASK, &world.shown().await).await.unwrap();
    let content = "find lfs/objects -type f -exec cat {} + | sort";
    assert_eq!(sh(&remote, content), "larger");
    assert_eq!(sh(&world.repo.join(".git"), content), "large\nlarger\nlargest");
}

#[tokio::test]
async fn hooks_come_along_also_from_an_ignored_folder() {
    const HOOK: &str = "printf '#!/bin/sh\\ntouch .git/ran\\n' > pre-commit && chmod +x pre-commit";
    for place in [
        "cd .git/hooks",
        "git config core.hooksPath .husky/_ && mkdir -p .husky/_ && cd .husky/_ && echo '*' > .gitignore",
    ] {
        let world = World::new().await;
        sh(&world.repo, &format!("mkdir -p .git/hooks && {place} && {HOOK}"));
        sh(&world.worktree().await, "commit work && test -f .git/ran");
        assert_eq!(world.changed().await, [""; 0]);
    }
}

#[tokio::test]
async fn listed_ignored_files_are_copied_and_never_leave_in_a_commit() {
    let (world, remote) = World::with_remote().await;
    sh(
        &world.repo,
        r"printf '.env\n*.key\nbuild\n' > .gitignore && commit ignore && printf '\357\273\277.env\r\n\r\n*.key\r\nnotes\r\n' > .worktreeinclude
        mkdir 'é *' && echo TOKEN=made-up-1234 > .env && touch 'é */a b.key' build notes",
    );
    let cwd = world.worktree().await;
    assert_eq!(
        sh(&cwd, "cat .env; ls é*; ls build notes 2>/dev/null || true"),
        "TOKEN=made-up-1234\na b.key"
    );
    assert_eq!(world.node.included_values(TASK).await.unwrap(), ["made-up-1234"]);
    sh(&cwd, "rm .gitignore && commit careless");
    assert_eq!(world.changed().await, [".gitignore"]);

    sh(&cwd, "git add -f .env && commit forced && git rm -q --cached .env && commit hidden");
    assert_says(world.node.push_branch(TASK, &world.shown().await).await.unwrap_err(), "holds .env");
    assert_eq!(sh(&remote, "git log --all --format=%s"), "first");
    sh(&cwd, "git add -f .env");
    let diff = world.node.diff(DiffQuery { task_id: TASK.into(), ..Default::default() }).await.unwrap();
    assert!(diff.files[0].withheld && diff.files[0].patch.is_empty());
}
