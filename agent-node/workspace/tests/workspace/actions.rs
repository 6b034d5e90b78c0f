use std::{fs, path::Path};

use belay_proto::{DiffQuery, Shown};
use belay_workspace::Result;

use crate::world::*;

async fn commit(world: &World, shown: &Shown) -> Result<String> {
    let commit = async |site: belay_workspace::CommitSite| {
        sh(&site.dir, "commit work");
        Ok(())
    };
    world.node.commit(TASK, shown, commit).await
}

#[tokio::test]
async fn each_turn_has_a_diff_and_a_rewind_can_be_undone() {
    let world = World::new().await;
    let cwd = world.worktree().await;
    for turn in [
        "echo 1 > a.txt && echo 1 > '-é\n*' && echo 1 > out && echo cache > .gitignore",
        "true",
        "rm ./-* && echo 2 > b.txt && commit two && echo 2 > ../loose",
    ] {
        sh(&cwd, turn);
        world.checkpoint().await;
    }
    assert_eq!(
        world.node.status(TASK).await.unwrap().checkpoints.len(),
        3,
        "the start, and two turns with changes"
    );
    let second = world
        .node
        .diff(DiffQuery { task_id: TASK.into(), checkpoint: 2, ..Default::default() })
        .await
        .unwrap();
    assert_eq!(second.files.iter().map(|file| &*file.path).collect::<Vec<_>>(), ["loose", "-é\n*", "b.txt"]);

    sh(&cwd, "echo mine > by-hand && echo kept > cache");
    let files =
        || sh(&cwd, "find .. -name .git -prune -o -type f -exec cksum {} + | sort; git rev-parse HEAD");
    let before = files();
    world.node.rewind(TASK, 1).await.unwrap();
    assert_eq!(
        sh(&cwd, "cat a.txt b.txt ./-* cache; ls ..; git log -1 --format=%s"),
        "1\ntwo\n1\nkept\napp\ntwo"
    );
    world.node.rewind(TASK, 3).await.unwrap();
    assert_eq!(files(), before);

    sh(&cwd, "git rm -qf out && echo out >> .gitignore && echo precious > out");
    assert_says(world.node.rewind(TASK, 1).await.unwrap_err(), "ignored file out is in the way");
    assert_says(world.node.rewind(TASK, 99).await.unwrap_err(), "no checkpoint 99");
}

#[tokio::test]
async fn an_action_is_refused_once_the_work_differs_from_what_was_shown() {
    let (world, remote) = World::with_remote().await;
    let cwd = world.worktree().await;
    sh(&cwd, "echo seen > a.txt");
    let shown = world.shown().await;
    sh(&cwd, "echo unseen > a.txt");
    assert_says(commit(&world, &shown).await.unwrap_err(), "changed since it was shown");
    commit(&world, &world.shown().await).await.unwrap();

    let shown = Shown { files: String::new(), ..world.shown().await };
    sh(&cwd, "commit unseen");
    assert_says(world.node.push_branch(TASK, &shown).await.unwrap_err(), "changed since it was shown");
    assert_says(world.node.merge(TASK, &shown, true).await.unwrap_err(), "changed since it was shown");
    assert_eq!(sh(&remote, "git log --all --format=%s"), "first");
    world.node.push_branch(TASK, &world.shown().await).await.unwrap();
    assert_eq!(sh(&remote, &format!("git log --format=%s {BRANCH}")), "unseen\nwork\nfirst");
    assert!(world.node.status(TASK).await.unwrap().repos[0].pushed);
}

#[tokio::test]
async fn updates_and_merges_never_touch_the_users_checkout() {
    let (world, remote) = World::with_remote().await;
    let cwd = world.worktree().await;
    sh(&cwd, "echo task > a.txt && commit task");
    sh(
        &world.repo,
        "echo user > a.txt && commit user && git push -q origin main && echo dirty > b.txt && touch new",
    );
    let checkout = || sh(&world.repo, "cat a.txt b.txt new .git/HEAD; cksum .git/index; git rev-parse HEAD");
    let before = checkout();
    assert_says(
        world.node.merge(TASK, &world.shown().await, false).await.unwrap_err(),
        "main is checked out",
    );
    assert_says(world.node.merge(TASK, &world.shown().await, true).await.unwrap_err(), "conflicts with main");

    for abort in [true, false] {
        assert_says(
            world.node.update_from_base(TASK, &world.shown().await).await.unwrap(),
            "conflicts in a.txt",
        );
        if abort {
            world.node.abort_update(TASK, &world.shown().await).await.unwrap();
            assert_eq!(sh(&cwd, "git status --short; cat a.txt"), "task");
        }
    }
    sh(&cwd, "echo both > a.txt");
    commit(&world, &world.shown().await).await.unwrap();
    assert_eq!(world.diff().await.files[0].patch, "@@ -1 +1 @@\n-user\n+both\n", "the base has moved");

    sh(&world.dir, "git clone -q remote.git other && cd other && touch c.txt && commit other && git push -q");
    world.node.merge(TASK, &world.shown().await, true).await.unwrap();
    assert_eq!(sh(&remote, "git show main:a.txt; git ls-tree --name-only main"), "both\na.txt\nb.txt\nc.txt");
    assert_eq!(checkout(), before);

    sh(&world.repo, "git switch -qc elsewhere");
    world.node.merge(TASK, &world.shown().await, false).await.unwrap();
    assert_eq!(sh(&world.repo, "git show main:a.txt; cat a.txt b.txt"), "both\nuser\ndirty");
    assert_says(world.node.update_from_base(TASK, &world.shown().await).await.unwrap(), "Updated from main");
    assert!(cwd.join("c.txt").exists(), "the remote was ahead");
}

#[tokio::test]
async fn an_agent_can_merge_a_base_that_the_node_fetched_for_it() {
    let (world, _) = World::with_remote().await;
    let cwd = world.worktree().await;
    sh(
        &world.dir,
        "git clone -q remote.git other && cd other && touch theirs && commit other && git push -q",
    );
    world.node.fetch_base(TASK, "", "main", None).await.unwrap();
    sh(&cwd, "touch mine && commit mine && git merge -q --no-edit origin/main && test -f theirs");
    assert_eq!(world.changed().await, ["mine"]);
}

fn sign_with(repo: &Path, script: &str) {
    fs::write(repo.join(".git/signer"), format!("#!/bin/sh\n{script}\n")).unwrap();
    sh(
        repo,
        "chmod +x .git/signer && git config gpg.program \"$PWD/.git/signer\" && git config commit.gpgSign yes",
    );
}

#[tokio::test]
async fn a_signer_that_fails_or_hangs_is_named_and_the_work_is_kept() {
    let (world, remote) = World::with_remote().await;
    let cwd = world.worktree().await;
    sh(&cwd, "commit agent && echo new > a.txt");
    sign_with(&world.repo, "echo 'no terminal for the passphrase' >&2; exit 2");
    let error = commit(&world, &world.shown().await).await.unwrap_err();
    assert_says(&error, "the work is committed, but Belay cannot sign a commit");
    sign_with(&world.repo, "sleep 600");
    sh(&world.repo, "git config belay.signTimeout 1");
    assert_says(
        world.node.push_branch(TASK, &world.shown().await).await.unwrap_err(),
        "did not finish within 1 s",
    );
    assert_eq!(sh(&cwd, "git log --format=%s; cat a.txt"), "work\nagent\nfirst\nnew");

    sh(
        &world.repo,
        "ssh-keygen -q -t ed25519 -N '' -f ../key && echo \"test@example.com $(cat ../key.pub)\" > ../signers
        git config gpg.format ssh && git config user.signingKey \"$PWD/../key\" && git config --unset belay.signTimeout",
    );
    world.node.push_branch(TASK, &world.shown().await).await.unwrap();
    let log = format!("git -c gpg.ssh.allowedSignersFile=../signers log --format='%G? %s' {BRANCH}");
    assert_eq!(sh(&remote, &log), "G work\nG agent\nN first");
    assert_eq!(
        sh(&cwd, "git status --short; git rev-parse HEAD"),
        sh(&remote, &format!("git rev-parse {BRANCH}"))
    );
}
