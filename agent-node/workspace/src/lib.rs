//! Gives each task a worktree with a private git directory, and brings its work back.
//!
//! Everything in a workspace is the agent's, its git configuration included. So git touches a workspace only
//! inside the sandbox, and all other work happens in a *store*: a bare repository that the node keeps for each
//! worktree, out of the agent's reach.

mod actions;
mod address;
mod advance;
mod aside;
mod base;
mod branches;
mod capture;
mod checkout;
mod checkpoint;
mod clean;
mod config;
mod diff;
mod error;
mod git;
mod history;
mod hooks;
mod included;
mod layout;
mod lfs;
mod locks;
mod outgoing;
mod prepare;
mod project;
mod publish;
mod push;
mod reach;
mod record;
mod refspec;
mod snapshot;
mod source;
mod stand_by;
mod status;
mod store;
mod submodules;
mod subtasks;
mod usage;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

pub use actions::CommitSite;
pub use address::redact;
use belay_sandbox::Launcher;
pub use branches::Branch;
pub use error::{Error, Result};
pub use history::BETWEEN_TURNS;
pub use project::{Project, ProjectConfig};
pub use push::{Push, PushPlan};
pub use reach::reach;
pub use snapshot::{is_commit, snapshot};
pub use stand_by::StandBy;
use tokio::sync::OwnedMutexGuard;

use crate::{
    layout::{Home, TaskPaths},
    locks::Locks,
};

#[derive(Clone)]
pub struct Workspaces {
    home: Home,
    launcher: Launcher,
    tasks: Arc<Locks>,
    mirrors: Arc<Locks>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workspace {
    pub root: PathBuf,
    /// The worktree if there is exactly one, else `root`.
    pub cwd: PathBuf,
    pub worktrees: Vec<belay_proto::Worktree>,
    /// The object folders that the worktrees borrow from, to mount read-only.
    pub mirrors: Vec<PathBuf>,
    /// For each worktree, its remote URL without credentials, else its repository's path.
    pub identities: Vec<String>,
    /// A worktree's folder name, and the `.belay/policy.yaml` of its base commit.
    pub policies: Vec<(String, String)>,
    /// One for each of `worktrees`.
    pub projects: Vec<Project>,
    /// What went wrong in building it just now.
    pub warnings: Vec<String>,
}

/// The sole right to work on one task's files.
struct Task {
    paths: TaskPaths,
    launcher: Launcher,
    stand_by: StandBy,
    _turn: OwnedMutexGuard<()>,
}

impl Workspaces {
    /// `home` is the node's home folder, as an absolute path.
    pub fn new(home: &Path, launcher: Launcher) -> Self {
        Self { home: Home::new(home), launcher, tasks: Arc::default(), mirrors: Arc::default() }
    }

    /// The task's folder, whether or not it exists.
    pub fn root(&self, task_id: &str) -> Result<PathBuf> {
        Ok(self.home.task(task_id)?.root)
    }

    async fn lock(&self, task_id: &str) -> Result<Task> {
        let paths = self.home.task(task_id)?;
        Ok(Task {
            paths,
            launcher: self.launcher.clone(),
            stand_by: StandBy::default(),
            _turn: self.tasks.lock(task_id).await,
        })
    }
}

/// Runs git2 or file work off the async runtime.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}
