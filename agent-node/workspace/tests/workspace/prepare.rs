use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

use crate::world::*;

#[tokio::test]
async fn a_worktree_starts_at_head_with_the_real_remote_and_no_credentials() {
    let (world, _) = World::with_remote().await;
    sh(&world.repo, "mkdir .belay && echo 'rules: []' > .belay/policy.yaml && commit second && git tag v1");
    sh(
        &world.repo,
        "echo dirty > a.txt && git remote set-url origin https://me:made-up-token@forge.example/app.git",
    );
    let before = checksums(&world.repo);
    let workspace = world.prepare(&["app"]).await.unwrap();

    assert_eq!(workspace.cwd, workspace.root.join("app"));
    assert_eq!(workspace.worktrees[0].branch, BRANCH);
    assert_eq!(workspace.identities, ["https://forge.example/app.git"]);
    assert_eq!(workspace.policies, [("app".into(), "rules: []\n".into())]);
    let state = "git status -sb; cat a.txt; git log --format=%s origin/main; git describe --tags; git fsck";
    assert_eq!(sh(&workspace.cwd, state), format!("## {BRANCH}\none\nfirst\nv1"));
    assert_eq!(sh(&world.dir, "grep -rl made-up-token home/workspaces home/mirrors || true"), "");
    assert_eq!(checksums(&world.repo), before);

    sh(&workspace.cwd, "echo 'rules: [loose]' > .belay/policy.yaml && commit loosen");
    assert_eq!(world.prepare(&["app"]).await.unwrap(), workspace);
    assert_eq!(sh(&workspace.cwd, "git log -1 --format=%s"), "loosen");
}

#[tokio::test]
async fn locks_that_a_killed_node_left_in_a_mirror_hold_up_no_later_task() {
    let world = World::new().await;
    world.prepare(&["app"]).await.unwrap();
    sh(&world.dir, "rm -rf home/workspaces home/checkpoints");
    sh(&world.dir, "cd home/mirrors/*.git && rm HEAD && touch HEAD.lock config.lock refs/base.lock");
    sh(&world.repo, "echo two > a.txt && commit second");
    assert_eq!(sh(&world.worktree().await, "cat a.txt"), "two");
}

#[tokio::test]
async fn every_kind_of_repository_gets_a_worktree_and_its_branch_back() {
    for (make, path, log) in [
        ("mkdir app/sub", "app/sub", "second first"),
        ("git -C app worktree add -q ../linked HEAD~", "linked", "first"),
        ("git -C app switch -q --detach HEAD~", "app", "first"),
        (
            "git clone -q --bare app x.git && git -C x.git symbolic-ref HEAD refs/heads/none",
            "x.git",
            "second first",
        ),
        ("git clone -q --no-local --depth 1 app shallow", "shallow", "second"),
        (
            "git -C app config uploadpack.allowFilter true; git clone -q --no-local --filter=blob:none app p",
            "p",
            "second first",
        ),
        ("git init -q 'é \"m:p'", "é \"m:p", ""),
    ] {
        let world = World::new().await;
        sh(&world.repo, "echo changed > b.txt && commit second");
        sh(&world.dir, make);
        let repo = world.dir.join(path);
        let cwd = world
            .node
            .prepare(TASK, "Fix the bug", &[repo.display().to_string()], &Default::default())
            .await
            .unwrap()
            .cwd;
        sh(&cwd, "echo new > new.txt && commit work");
        assert_eq!(world.checkpoint().await, "", "{make}");
        let published = sh(&repo, &format!("git log --format=%s {BRANCH}")).replace('\n', " ");
        assert_eq!(published, format!("work {log}").trim(), "{make}");
        assert_eq!(world.changed().await, ["new.txt"], "{make}");
    }
}

#[tokio::test]
async fn a_url_starts_at_the_default_branch_and_survives_its_deletion() {
    let (world, remote) = World::with_remote().await;
    sh(&world.repo, "commit second && git push -q origin main:trunk");
    sh(&remote, "git symbolic-ref HEAD refs/heads/trunk");
    let url = format!("file://{}", remote.display());
    let cwd = world.prepare(&[&url]).await.unwrap().cwd;
    sh(&remote, "git symbolic-ref HEAD refs/heads/main && git branch -qD trunk && git gc -q --prune=now");
    let later = world.node.prepare("later", "", &[url], &Default::default()).await.unwrap().cwd;
    assert_eq!(sh(&later, "git log -1 --format=%s; git branch --show-current"), "first\nbelay/task-later");
    assert_eq!(
        sh(&cwd, "git fsck; git log -1 --format=%s; git rev-parse --abbrev-ref origin/HEAD"),
        "second\norigin/trunk"
    );
}

#[tokio::test]
async fn repositories_added_later_get_folders_of_their_own() {
    let world = World::new().await;
    let empty = world.prepare(&[]).await.unwrap();
    assert_eq!(empty.cwd, empty.root);
    sh(&empty.root, "echo mine > app");
    sh(&world.dir, "git clone -q app other/app && mkdir app/sub");
    let workspace = world.prepare(&["app", "other/app", "app/sub"]).await.unwrap();
    assert_eq!((workspace.worktrees.len(), &workspace.cwd), (2, &workspace.root));
    sh(&workspace.root, "echo x >> app-2/a.txt && echo x >> app-3/b.txt");
    let files = world.diff().await.files;
    let files: Vec<_> = files.iter().map(|file| (&*file.repo, &*file.path)).collect();
    assert_eq!(files, [("", "app"), ("app-2", "a.txt"), ("app-3", "b.txt")]);
}

#[tokio::test]
async fn a_task_sees_nothing_of_another_tasks_work() {
    let world = World::new().await;
    let blob = sh(&world.worktree().await, "echo private > notes && git hash-object notes");
    world.checkpoint().await;
    sh(&world.repo, "commit second");
    let other = world
        .node
        .prepare("other", "x", &[world.repo.display().to_string()], &Default::default())
        .await
        .unwrap();
    assert_eq!(sh(&other.cwd, &format!("git fsck; git cat-file -e {blob} || echo absent")), "absent");
}

#[tokio::test]
async fn a_bad_repository_names_the_cause_and_leaves_nothing() {
    let world = World::new().await;
    sh(&world.dir, "mkdir plain");
    let closed = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://me:made-up-token@{}/x.git", closed.local_addr().unwrap());
    tokio::spawn(async move { while closed.accept().await.is_ok() {} });
    for (repo, cause) in [
        ("missing", "does not exist"),
        ("plain", "run `git init`"),
        ("ext::true", "only paths and"),
        ("--upload-pack=a:b", "not a path or a URL"),
        (&url, "cannot fetch the repository http://127.0.0.1"),
    ] {
        let error = world.prepare(&["app", repo]).await.unwrap_err().to_string();
        assert_says(&error, cause);
        assert!(!error.contains("made-up-token"));
        assert_eq!(sh(&world.dir, &format!("find home -name '{TASK}'")), "");
    }
    assert_says(
        world.node.prepare("../up", "", &[], &Default::default()).await.unwrap_err(),
        "not a task id",
    );
    let worktree = world.worktree().await.display().to_string();
    assert_says(
        world.node.prepare("other", "", &[worktree], &Default::default()).await.unwrap_err(),
        "part of a task's workspace",
    );
}

#[tokio::test]
async fn a_slow_repository_does_not_hold_up_another() {
    let world = World::new().await;
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let repos = [format!("git://{}/x.git", silent.local_addr().unwrap())];
    let other = async {
        let _connection = silent.accept().await.unwrap();
        world.worktree().await
    };
    let usual = Default::default();
    tokio::select! {
        slow = world.node.prepare("slow", "", &repos, &usual) => panic!("{slow:?}"),
        cwd = other => assert!(cwd.join("a.txt").exists()),
    }
}

#[tokio::test]
async fn a_missing_git_lfs_is_named() {
    let path = |dir: &std::path::Path| {
        sh(
            dir,
            "for p in sh bwrap true mkdir find; do ln -s \"$(which $p)\"; done; ln -s \"$(git --exec-path)/git\"",
        );
        dir.display().to_string()
    };
    if rerun_with("a_missing_git_lfs_is_named", "PATH", path) {
        let world = World::new().await;
        sh(&world.repo, "echo '*.bin filter=lfs -text' > .gitattributes && commit lfs");
        assert_says(
            world.prepare(&["app"]).await.unwrap_err(),
            "git-lfs is not on the node's PATH; install it",
        );
        assert_eq!(sh(&world.dir, &format!("find home -name '{TASK}'")), "");
    }
}

#[tokio::test]
async fn a_remote_that_wants_a_password_fails_without_asking() {
    let config = |dir: &std::path::Path| {
        sh(dir, "git config -f config core.askPass echo");
        dir.join("config").display().to_string()
    };
    if rerun_with("a_remote_that_wants_a_password", "GIT_CONFIG_GLOBAL", config) {
        let world = World::new().await;
        let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/x.git", server.local_addr().unwrap());
        tokio::spawn(async move {
            while let Ok((mut client, _)) = server.accept().await {
                assert!(client.read(&mut [0; 4096]).await.unwrap() > 0);
                let reply = "HTTP/1.1 401 No\r\nWWW-Authenticate: Basic\r\nContent-Length: 0\r\n\r\n";
                client.write_all(reply.as_bytes()).await.unwrap();
            }
        });
        assert_says(world.prepare(&[&url]).await.unwrap_err(), "terminal prompts disabled");
    }
}
