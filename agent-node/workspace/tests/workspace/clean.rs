use std::{fs, os::unix::fs::symlink, path::Path};

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use crate::world::*;

#[tokio::test]
async fn removes_only_what_it_made() {
    let world = World::new().await;
    sh(&world.dir, &format!("mkdir -p home/workspaces/{TASK} && touch home/workspaces/{TASK}/theirs"));
    assert!(!world.node.clean(TASK).await.unwrap());
    assert_says(world.prepare(&[]).await.unwrap_err(), "not the folder that Belay made");
    sh(&world.dir, &format!("mv home/workspaces/{TASK} kept && test -f kept/theirs"));

    let root = world.prepare(&[]).await.unwrap().root;
    symlink(world.dir.join("kept"), root.join("link")).unwrap();
    sh(&root, "git init -q fresh && echo 1 > fresh/x && mkdir locked && touch locked/y && chmod 555 locked");
    assert!(world.node.clean(TASK).await.unwrap());
    assert!(!root.exists() && world.dir.join("kept/theirs").exists());
    assert!(!world.node.clean(TASK).await.unwrap());
    world.prepare(&[]).await.unwrap();
    assert_eq!(sh(&root, "ls -A; cat fresh/x"), "fresh\nlink\nlocked\n1");
}

#[tokio::test]
async fn a_repository_with_work_of_its_own_comes_back_whole() {
    const SUBMODULE: &str = "git submodule -q add \"$(git remote get-url origin)\" sub && commit sub";
    const LOG: &str = "log --all --format=%s -1";
    for (work, proof) in [
        ("git init -q n && (cd n && commit mine)", &*format!("git -C n {LOG}")),
        ("echo 'é *' >> .gitignore && git init -q 'é x/n' && echo mine > 'é x/n/x'", "cat é*/n/x"),
        ("cd .. && git init -q && echo app > .gitignore && commit mine", &format!("git -C .. {LOG}")),
        (&format!("{SUBMODULE} && echo mine > sub/x"), "git -C sub status > /dev/null && cat sub/x"),
        (&format!("{SUBMODULE} && (cd sub && commit mine)"), "git -C sub log --format=%s -1"),
        (
            &format!("{SUBMODULE} && (cd sub && commit mine) && git rm -qf sub"),
            "git --git-dir=.git/modules/sub --work-tree=. log --format=%s -1",
        ),
    ] {
        let world = World::new().await;
        let cwd = world.worktree().await;
        sh(&cwd, &format!("echo build > .gitignore && mkdir build && touch build/large && {work}"));
        for _ in 0..2 {
            assert!(world.node.clean(TASK).await.unwrap() && !cwd.exists(), "{work}");
            assert_eq!(
                sh(&world.dir, "find home -name large -o -name a.txt ! -path '*/sub/*'"),
                "",
                "{work}"
            );
            assert_eq!(sh(&world.worktree().await, proof), "mine", "{work}");
        }
    }
}

#[tokio::test]
async fn an_edit_that_the_index_does_not_show_comes_back() {
    let world = World::new().await;
    let cwd = world.worktree().await;
    let write = |text| format!("echo {text} > a.txt && touch -t 202001010000 a.txt");
    sh(&cwd, &format!("{} && git add a.txt && {}", write("old"), write("new")));
    assert!(world.node.clean(TASK).await.unwrap());
    assert_eq!(sh(&world.worktree().await, "cat a.txt && git show :a.txt"), "new\nold");
}

#[tokio::test]
async fn refuses_to_lose_what_it_cannot_save() {
    for (work, cause, remedy) in [
        (
            "git worktree add -q --detach n && (cd n && commit mine)",
            "n is a repository",
            "git worktree remove n",
        ),
        ("git clone -q --shared . n && (cd n && commit mine)", "n is a repository", "rm -rf n"),
        ("git init -q 'a\nb' && (cd a?b && commit mine)", "cannot be moved", "rm -rf a?b"),
        (
            "git switch -qc x && commit x && git switch -q - && git merge -q --no-ff --no-commit x",
            "unfinished",
            "commit m",
        ),
    ] {
        let world = World::new().await;
        let cwd = world.worktree().await;
        sh(&cwd, work);
        let before = checksums(&cwd);
        assert_says(world.node.clean(TASK).await.unwrap_err(), cause);
        assert_eq!(checksums(&cwd), before);
        sh(&cwd, remedy);
        assert!(world.node.clean(TASK).await.unwrap(), "{work}");
    }
}

#[derive(Clone, Debug)]
enum Step {
    Write(&'static str, Vec<u8>),
    Run(&'static str),
    Checkpoint,
    Rebuild,
}

fn step() -> impl Strategy<Value = Step> {
    let names = vec!["a.txt", "b.txt", "dir/c", "-é \"\n*", "../loose"];
    let commands = vec![
        "git add -A",
        "commit work",
        "git commit -q --amend --allow-empty -m again",
        "git stash -qu",
        "git switch -qc side-$(git branch | wc -l | tr -d ' ')",
        "git switch -q --detach",
        "git switch -q main || true",
        "git tag -fa v1 -m v1",
        "git reset -q HEAD~ || true",
        "git gc -q --prune=now",
        "rm -rf a.txt dir",
        "touch run && chmod +x run",
        "ln -sf nowhere link",
    ];
    let in_submodules = vec![
        "echo edit >> lib/l",
        "echo new > lib/inner/new",
        "cd lib/inner && commit unpushed",
        "cd lib && echo x > l && git stash -q",
        "cd lib && git switch -q --detach && commit pushed && git push -q origin HEAD:refs/heads/at-$(git rev-parse HEAD)",
    ];
    prop_oneof![
        5 => (select(names), vec(any::<u8>(), 0..40)).prop_map(|(name, bytes)| Step::Write(name, bytes)),
        8 => select(commands).prop_map(Step::Run),
        2 => select(in_submodules).prop_map(Step::Run),
        1 => Just(Step::Checkpoint),
        1 => Just(Step::Rebuild),
    ]
}

/// The files, with their modes and links, and what git knows.
fn state(cwd: &Path) -> String {
    sh(
        cwd,
        "find .. -name .git -prune -o -type f -exec cksum {} + | sort; find . -name .git -prune -o -type l -print
        git fsck --no-dangling; git show-ref --head; git symbolic-ref -q HEAD || true; git stash list --format='%H %gs'
        for repo in lib lib/inner; do ! test -e $repo/.git || git -C $repo log --format=%H --all --not --remotes; done
        git ls-files --stage; git status --porcelain; test -x run && echo executable || true",
    )
}

async fn play(steps: Vec<Step>) {
    let world = World::new().await;
    if steps.iter().any(|step| matches!(step, Step::Run(command) if command.contains("lib"))) {
        world.add_submodules();
    }
    let (cwd, checkout) =
        (world.worktree().await, || sh(&world.repo, "git status --porcelain; git rev-parse HEAD"));
    let untouched = checkout();
    for step in steps.into_iter().chain([Step::Rebuild]) {
        match step {
            Step::Write(name, bytes) => {
                fs::create_dir_all(cwd.join(name).parent().unwrap()).unwrap();
                fs::write(cwd.join(name), bytes).unwrap();
            }
            Step::Run(command) => drop(sh(&cwd, command)),
            Step::Checkpoint => drop(world.checkpoint().await),
            Step::Rebuild => {
                let before = state(&cwd);
                assert!(world.node.clean(TASK).await.unwrap() && !cwd.exists());
                assert_eq!(state(&world.worktree().await), before);
            }
        }
    }
    sh(&world.repo, "git fsck --no-dangling");
    assert_eq!(checkout(), untouched);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), cases: 24, max_shrink_iters: 40, failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn checkpoint_clean_and_prepare_lose_no_byte(steps in vec(step(), 0..20)) {
        tokio::runtime::Runtime::new().unwrap().block_on(play(steps));
    }
}

#[tokio::test]
async fn an_unreadable_file_is_reported_and_keeps_the_workspace() {
    for (hide, saved) in [
        ("echo x > new && chmod 0 new", &["readable"][..]),
        ("mkdir d && echo x > d/new && chmod 0 d", &["readable"]),
        ("mkdir d && echo 1 > d/old && git add d && echo 22 > d/old && chmod 444 d", &["d/old", "readable"]),
    ] {
        let world = World::new().await;
        sh(&world.worktree().await, &format!("touch readable && {hide}"));
        assert_says(world.checkpoint().await, "some files cannot be saved");
        assert_eq!(world.changed().await, saved);
        assert_says(world.node.clean(TASK).await.unwrap_err(), "some files cannot be saved");
        sh(&world.dir, "chmod -R u+rwX home");
    }
}
