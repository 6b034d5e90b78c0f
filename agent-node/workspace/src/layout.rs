//! Where things are on disk, and what they are called.

use std::{
    fs::{self, DirBuilder},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use crate::{Error, Result};

const FOLDERS: [&str; 3] = ["workspaces", "mirrors", "checkpoints"];
const BRANCH_PREFIX: &str = "belay/";

#[derive(Clone)]
pub struct Home(PathBuf);

#[derive(Clone)]
pub struct TaskPaths {
    pub id: String,
    /// The only part that the agent can write.
    pub root: PathBuf,
    /// Where worktrees are built and taken apart, so that they appear and vanish in one step.
    pub staging: PathBuf,
    /// The record and the stores.
    pub private: PathBuf,
}

impl Home {
    pub fn new(path: &Path) -> Self {
        Self(path.to_owned())
    }

    pub fn task(&self, id: &str) -> Result<TaskPaths> {
        if !(1..=128).contains(&id.len())
            || !id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        {
            return Err(Error::BadTaskId(id.to_owned()));
        }
        let [workspaces, _, checkpoints] = FOLDERS.map(|folder| self.0.join(folder));
        Ok(TaskPaths {
            id: id.to_owned(),
            root: workspaces.join(id),
            staging: workspaces.join(".staging").join(id),
            private: checkpoints.join(id),
        })
    }

    /// Those that have a record.
    pub fn tasks(&self) -> impl Iterator<Item = TaskPaths> {
        let [_, _, checkpoints] = FOLDERS;
        let entries = fs::read_dir(self.0.join(checkpoints)).into_iter().flatten().flatten();
        entries.filter_map(|entry| self.task(entry.file_name().to_str()?).ok())
    }

    pub fn mirrors(&self) -> PathBuf {
        let [_, mirrors, _] = FOLDERS;
        self.0.join(mirrors)
    }

    pub fn mirror(&self, name: &str, key: &str) -> PathBuf {
        self.mirrors().join(format!("{name}-{}.git", hex::encode(&Sha256::digest(key)[..8])))
    }

    /// Whether a canonical path is anywhere in the node's home.
    pub fn contains(&self, path: &Path) -> bool {
        self.0.canonicalize().is_ok_and(|home| path.starts_with(home))
    }

    /// Whether a canonical path is in a folder that holds what agents wrote.
    pub fn holds_work(&self, path: &Path) -> bool {
        FOLDERS.iter().any(|folder| self.0.join(folder).canonicalize().is_ok_and(|dir| path.starts_with(dir)))
    }
}

impl TaskPaths {
    pub fn store(&self, folder: &str) -> PathBuf {
        self.private.join(format!("{folder}.git"))
    }

    /// A git directory that the sandboxed snapshot writes, so the host never trusts what is in it.
    pub fn scratch(&self, folder: &str) -> PathBuf {
        self.private.join(format!("{folder}.scratch"))
    }

    /// What a clean-up left of the workspace. An agent wrote it, so git never runs there.
    pub fn aside(&self) -> PathBuf {
        self.private.join("aside")
    }
}

pub fn branch_name(title: &str, task_id: &str) -> String {
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug: String = words.collect::<Vec<_>>().join("-").to_ascii_lowercase().chars().take(40).collect();
    let slug = if slug.is_empty() { "task" } else { slug.trim_end_matches('-') };
    format!("{BRANCH_PREFIX}{slug}-{task_id:.8}")
}

/// An agent wrote what is on such a branch.
pub fn is_tasks_branch(branch: &str) -> bool {
    branch.starts_with(BRANCH_PREFIX)
}

/// The last part of a path or URL, made safe as a folder's name.
pub fn folder_name(address: &str) -> String {
    let address = address.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/');
    let last = address.rsplit(['/', ':']).next().unwrap_or_default();
    let safe = |c: char| if c.is_alphanumeric() || "._".contains(c) { c } else { '-' };
    let name: String = last.chars().take(48).map(safe).collect();
    match name.trim_matches(['.', '-']) {
        "" => "repo".to_owned(),
        name => name.to_owned(),
    }
}

pub fn make_dir(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(Error::io(path))
}

/// Makes `relative` among files that an agent may have written. False if a link or a file is in the way.
pub fn make_plain_dirs(top: &Path, relative: &Path) -> bool {
    let mut path = top.to_owned();
    relative.components().all(|part| {
        path.push(part);
        is_folder(&path) || fs::create_dir(&path).is_ok()
    })
}

pub fn write(path: &Path, content: &str) -> Result<()> {
    fs::write(path, content).map_err(Error::io(path))
}

/// Whether anything is there, even a dangling link.
pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Whether a folder is there, and not a link to one.
pub fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}

/// Removes a folder if it exists, never following a link.
pub fn remove_dir(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        // Some tools, such as Go, leave read-only folders.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            make_writable(path).and_then(|()| fs::remove_dir_all(path))
        }
        other => other,
    }
    .map_err(Error::io(path))
}

fn make_writable(path: &Path) -> io::Result<()> {
    if is_folder(path) {
        fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
        for entry in fs::read_dir(path)? {
            make_writable(&entry?.path())?;
        }
    }
    Ok(())
}
