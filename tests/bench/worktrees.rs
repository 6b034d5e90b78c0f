//! A task's worktree from its making to its clean-up, in a repository of 20 files and one of 20,000.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use belay_harness::Repo;
use belay_proto::{DiffQuery, StartingPoint};
use belay_sandbox::{Launcher, Options};
use belay_workspace::{CommitSite, Workspaces};

use crate::{
    machine,
    report::{self, Samples},
};

const TASK: &str = "first";
const WORKTREES: usize = 5;
const TURNS: usize = 15;
const ACTIONS: usize = 5;
/// Removing 20,000 files takes over half a minute on some disks.
const CLEAN_UPS: usize = 1;

struct Bench {
    node: Workspaces,
    repo: Repo,
    names: Vec<String>,
    /// Such as `20 files`.
    size: &'static str,
}

pub async fn run() {
    let belay = machine();
    let options = Options { helper: belay.binary().into(), enabled: true, belay_home: belay.belay_home() };
    let launcher = Launcher::detect(options).await;
    for (files, size) in [(20_000, "20,000 files"), (20, "20 files")] {
        let names: Vec<_> = (0..files).map(|n| format!("d{}/f{n}.txt", n / 100)).collect();
        let repo = belay.repo(&format!("repo{files}"), &[]);
        // Or the commit would start one in the background.
        repo.git(&["config", "gc.auto", "0"]);
        names.iter().for_each(|name| repo.write(name, &format!("{name}\n").repeat(40)));
        repo.git(&["add", "."]);
        repo.git(&["commit", "--quiet", "-m", "Files"]);
        repo.git(&["gc", "--quiet"]);
        let remote = format!("{}.git", repo.arg());
        repo.git(&["clone", "--quiet", "--bare", ".", &remote]);
        repo.git(&["remote", "add", "origin", &remote]);
        let home = belay.belay_home().join(files.to_string());
        fs::create_dir_all(&home).unwrap();

        let bench = Bench { node: Workspaces::new(&home, launcher.clone()), repo, names, size };
        let worktree = bench.prepare(TASK).await;
        bench.worktrees(&worktree).await;
        bench.checkpoints(&worktree).await;
        bench.actions(&worktree).await;
        bench.clean_ups().await;
    }
}

impl Bench {
    async fn prepare(&self, task: &str) -> PathBuf {
        let repos = [self.repo.arg().to_owned()];
        self.node.prepare(task, "Work", &repos, &StartingPoint::default()).await.unwrap().cwd
    }

    async fn worktrees(&self, first: &Path) {
        let [mut added, mut prepared] = <[Samples; 2]>::default();
        for round in 0..WORKTREES {
            let bare = format!("{}-bare{round}", self.repo.arg());
            timed(&mut added, async { self.repo.git(&["worktree", "add", "--quiet", &bare]) }).await;
            timed(&mut prepared, self.prepare(&format!("task{round}"))).await;
            // Until it has refreshed a new checkout's index, `git status` reads most files.
            git(first, &["status"]);
        }
        self.ratio("A second task's worktree, against `git worktree add`", &prepared, &added, "≤ 1.2×");
    }

    /// Changes five files and adds one.
    fn edit(&self, worktree: &Path, turn: &str) {
        for name in self.names.iter().step_by(self.names.len() / 5) {
            fs::write(worktree.join(name), format!("{turn} {name}")).unwrap();
        }
        fs::write(worktree.join(turn), turn).unwrap();
    }

    async fn checkpoints(&self, worktree: &Path) {
        for (kind, goal) in [("edits", "≤ 2×"), ("changes nothing", ""), ("edits and commits", "")] {
            let [mut statuses, mut checkpoints] = <[Samples; 2]>::default();
            for turn in 0..TURNS {
                // As a node does at a turn's first tool result.
                let stand_by = self.node.stand_by(TASK).await.unwrap();
                tokio::time::sleep(Duration::from_millis(20)).await;
                if kind.starts_with("edits") {
                    self.edit(worktree, &format!("{kind} {turn}"));
                }
                if kind.ends_with("commits") {
                    commit(worktree);
                }
                timed(&mut statuses, async { git(worktree, &["status"]) }).await;
                assert!(
                    timed(&mut checkpoints, self.node.checkpoint_with(TASK, "A turn", stand_by))
                        .await
                        .unwrap()
                        .is_empty()
                );
            }
            let measure = format!("The checkpoint of a turn that {kind}, against `git status`");
            self.ratio(&measure, &checkpoints, &statuses, goal);
        }
    }

    async fn actions(&self, worktree: &Path) {
        let [mut diffs, mut commits, mut pushes] = <[Samples; 3]>::default();
        let shown = async || self.node.status(TASK).await.unwrap().repos.remove(0).shown.unwrap();
        for round in 0..ACTIONS {
            self.edit(worktree, &format!("action {round}"));
            let query = DiffQuery { task_id: TASK.into(), ..Default::default() };
            assert!(timed(&mut diffs, self.node.diff(query)).await.unwrap().files.len() > 5);
            let run = async |site: CommitSite| {
                commit(&site.dir);
                Ok(())
            };
            timed(&mut commits, self.node.commit(TASK, &shown().await, run)).await.unwrap();
            timed(&mut pushes, self.node.push_branch(TASK, &shown().await)).await.unwrap();
        }
        self.median("A task's diff", &diffs);
        self.median("A commit, without the sandbox for its hooks", &commits);
        self.median("A push to a local remote", &pushes);
    }

    async fn clean_ups(&self) {
        let [mut cleaned, mut restored] = <[Samples; 2]>::default();
        for _ in 0..CLEAN_UPS {
            assert!(timed(&mut cleaned, self.node.clean(TASK)).await.unwrap());
            assert!(!timed(&mut restored, self.node.restore(TASK)).await.unwrap().is_empty());
        }
        self.median("A workspace's clean-up", &cleaned);
        self.median("A workspace's restore", &restored);
    }

    fn median(&self, measure: &str, samples: &Samples) {
        report::median(&format!("{measure}, {}", self.size), samples, "");
    }

    /// The goals are for the large repository.
    fn ratio(&self, measure: &str, belay: &Samples, git: &Samples, goal: &str) {
        let (belay, git) = (belay.percentile(50), git.percentile(50));
        report::figure(
            &format!("{measure}, {}, p50", self.size),
            format_args!("{belay:.0} ms / {git:.0} ms = {:.2}×", belay / git),
            if self.names.len() > 20 { goal } else { "" },
        );
    }
}

async fn timed<T>(samples: &mut Samples, work: impl Future<Output = T>) -> T {
    let start = Instant::now();
    let result = work.await;
    samples.push(start.elapsed());
    result
}

fn commit(worktree: &Path) {
    git(worktree, &["add", "--all"]);
    git(worktree, &["commit", "--quiet", "--no-gpg-sign", "-m", "Work"]);
}

fn git(worktree: &Path, args: &[&str]) {
    assert!(Command::new("git").args(args).current_dir(worktree).output().unwrap().status.success());
}
