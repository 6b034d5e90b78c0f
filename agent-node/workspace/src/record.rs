//! What the node remembers of a task's workspace, in a file that the agent cannot reach.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::PathBuf,
    time::SystemTime,
};

use git2::Oid;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result, Task,
    address::Address,
    blocking,
    history::Mark,
    layout::{self, TaskPaths},
    source::top_folder,
};

const FILE: &str = "record.json";

/// A git object's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Id(pub Oid);

/// By full name.
pub type Refs = BTreeMap<String, Id>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub branch: String,
    pub areas: Vec<Area>,
    /// The warnings of the last checkpoint, which the next does not repeat.
    pub warned: Vec<String>,
    pub history: Vec<Mark>,
    /// The folders that a clean-up kept whole, from the workspace's root.
    pub aside: BTreeSet<PathBuf>,
}

/// A worktree, or the files of the workspace that are in no worktree.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Area {
    /// Empty for the files that are in no worktree.
    pub folder: String,
    /// `None` for the same.
    pub source: Option<Source>,
    pub saved: Snapshot,
    /// In seconds since 1970.
    pub saved_at: i64,
    /// The last commit that the node put on the branch in the user's repository.
    pub published: Option<Id>,
    pub is_set_up: bool,
    /// The files at the task's start, as a tree.
    pub first_files: Id,
    /// While a merge is under way, the paths that still conflict.
    pub conflicts: Option<Vec<String>>,
    /// Becomes the base once HEAD holds it.
    pub updating_to: Option<Id>,
    /// The last commits that the node pushed to the task's branch, and merged into the base branch.
    pub pushed: Option<Id>,
    pub merged: Option<Id>,
    /// The paths that `.worktreeinclude` copied in, and the values in them.
    pub included: Vec<String>,
    pub masked: BTreeSet<String>,
}

/// The repository that a worktree came from, as it was then.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// How the task names it, which may be in several ways.
    pub given: Vec<Address>,
    /// The git directory of a repository on this machine.
    pub local: Option<PathBuf>,
    /// The folder with its files, unless it is bare.
    pub checkout: Option<PathBuf>,
    /// The owner's `core.hooksPath`.
    pub hooks_path: Option<String>,
    pub remote: Address,
    pub push_remote: Address,
    pub mirror: PathBuf,
    /// `None` for a repository with no commits.
    pub base: Option<Id>,
    /// The branch that the task updates from and merges into.
    pub base_branch: Option<String>,
    /// The commit whose policy and scripts hold: the base, unless an agent made that.
    pub vouched: Option<Id>,
    pub default_branch: Option<String>,
    /// The commits at which a shallow history ends, one on each line.
    pub shallow: String,
    pub user_name: String,
    pub user_email: String,
    pub lfs: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub head: Head,
    pub refs: Refs,
    /// Newest first.
    pub stashes: Vec<Id>,
    /// The index, as a tree.
    pub staged: Id,
    /// Every file that is tracked or not ignored, as a tree.
    pub files: Id,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Head {
    /// A ref's full name. It does not exist before the first commit.
    Branch(String),
    Detached(Id),
}

impl Id {
    pub fn parse(hex: &str) -> Option<Self> {
        Oid::from_bytes(&hex::decode(hex).ok().filter(|bytes| bytes.len() == 20)?).ok().map(Self)
    }

    pub fn empty_tree() -> Self {
        Self::parse("4b825dc642cb6eb9a060e54bf8d69288fbee4904").expect("this is a well-formed id")
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        Self::parse(&hex).ok_or("not an object id")
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.to_string()
    }
}

impl Snapshot {
    /// A clean checkout of `tree` on `branch`.
    pub fn start(branch: &str, refs: Refs, tree: Id) -> Self {
        Self { head: Head::Branch(branch_ref(branch)), refs, stashes: Vec::new(), staged: tree, files: tree }
    }

    pub fn head_commit(&self) -> Option<Id> {
        match &self.head {
            Head::Branch(name) => self.refs.get(name).copied(),
            Head::Detached(id) => Some(*id),
        }
    }

    /// What its refs, stashes and HEAD name.
    pub fn tips(&self) -> impl Iterator<Item = Id> {
        self.refs.values().chain(&self.stashes).copied().chain(self.head_commit())
    }

    /// Everything that the snapshot keeps alive.
    pub fn roots(&self) -> impl Iterator<Item = Id> {
        let trees = [self.staged, self.files].into_iter().filter(|tree| *tree != Id::empty_tree());
        self.tips().chain(trees)
    }
}

impl Area {
    pub fn new(folder: String, source: Option<Source>, saved: Snapshot) -> Self {
        Self {
            folder,
            source,
            first_files: saved.files,
            saved,
            saved_at: now(),
            published: None,
            is_set_up: false,
            conflicts: None,
            updating_to: None,
            pushed: None,
            merged: None,
            included: Vec::new(),
            masked: BTreeSet::new(),
        }
    }

    pub fn base(&self) -> Option<Id> {
        self.source.as_ref()?.base
    }

    /// Its name in a message.
    pub fn label(&self) -> &str {
        if self.source.is_some() { &self.folder } else { "the workspace" }
    }

    pub fn keep(&mut self, snapshot: Snapshot) {
        if self.saved != snapshot {
            (self.saved, self.saved_at) = (snapshot, now());
        }
    }
}

impl Source {
    pub fn objects(&self) -> PathBuf {
        self.mirror.join("objects")
    }

    /// A local repository with none counts as its own remote.
    pub fn has_remote(&self) -> bool {
        self.local
            .as_deref()
            .is_none_or(|git_dir| self.push_remote != Address::Path(top_folder(git_dir).into()))
    }
}

impl Record {
    pub fn worktrees(&self) -> impl Iterator<Item = (&Area, &Source)> {
        self.areas.iter().filter_map(|area| Some((area, area.source.as_ref()?)))
    }

    /// Its place among the areas. An empty name stands for the only worktree.
    pub fn worktree_named(&self, name: &str) -> Result<usize> {
        let folders: Vec<_> = self.worktrees().map(|(area, _)| area.folder.as_str()).collect();
        let wanted = match folders[..] {
            [] => return Err(Error::Refused("the task has no repository".into())),
            [only] if name.is_empty() => only,
            _ => name,
        };
        let found = self.areas.iter().position(|area| area.source.is_some() && area.folder == wanted);
        found.ok_or_else(|| {
            Error::Refused(format!("name one of the task's repositories: {}", folders.join(", ")))
        })
    }
}

impl TaskPaths {
    pub async fn load(&self) -> Result<Option<Record>> {
        let path = self.private.join(FILE);
        blocking(move || match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).map_err(Error::io(&path)),
        })
        .await
    }
}

impl Task {
    /// The folders whose objects a script needs to read an area's snapshots.
    pub fn lenders(&self, area: &Area) -> Vec<PathBuf> {
        area.source.iter().map(Source::objects).chain([self.paths.store(&area.folder)]).collect()
    }

    pub async fn load(&self) -> Result<Option<Record>> {
        self.paths.load().await
    }

    pub async fn save(&self, record: &Record) -> Result<()> {
        let (dir, record) = (self.paths.private.clone(), record.clone());
        blocking(move || {
            layout::make_dir(&dir)?;
            let (path, draft) = (dir.join(FILE), dir.join("record.new"));
            let write = || -> io::Result<()> {
                let mut file = File::create(&draft)?;
                file.write_all(&serde_json::to_vec(&record)?)?;
                file.sync_all()?;
                fs::rename(&draft, &path)
            };
            write().map_err(Error::io(&path))
        })
        .await
    }
}

pub fn branch_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

pub fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs().cast_signed())
}
