//! Submodules and nested repositories with work of their own. No snapshot holds that, so a clean-up keeps their
//! folders whole, and a rebuild puts them back.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};

use crate::{
    Error, Result, Task, blocking,
    git::Git,
    layout::{self, TaskPaths},
    record::Record,
};

#[derive(Default)]
pub struct Nested {
    /// From the workspace's root.
    pub movable: BTreeSet<PathBuf>,
    /// A reason for each of the others.
    pub stuck: Vec<String>,
}

impl Task {
    /// Needs the index that a thorough checkpoint leaves.
    pub(crate) async fn find_nested(&self, record: &Record) -> Result<Nested> {
        let (root, mut nested) = (&self.paths.root, Nested::default());
        for area in &record.areas {
            let (dir, scratch) = (root.join(&area.folder), self.paths.scratch(&area.folder));
            if !layout::is_folder(&dir) || self.is_unused(record, area) {
                continue;
            }
            let read = [self.lenders(area), vec![root.clone(), scratch.clone()]].concat();
            let action = format!("look for repositories in {}", area.label());
            let others = record.worktrees().filter(|_| area.source.is_none());
            let search = Git::confined(self, include_str!("scripts/nested.sh"), &read, &[], action)
                .args([&dir, &scratch])
                .arg(area.source.is_some().to_string())
                .args(others.map(|(other, _)| &other.folder));
            for (verdict, path) in
                search.run().await?.stdout.split('\n').filter_map(|line| line.split_once(' '))
            {
                match outermost(&dir, Path::new(path)).filter(|_| verdict == "aside") {
                    Some(path) => drop(nested.movable.insert(Path::new(&area.folder).join(path))),
                    None => nested.stuck.push(format!(
                        "In {}, {path:.300} is a repository with work of its own that cannot be moved; push that \
                         work, or remove it",
                        area.label()
                    )),
                }
            }
        }
        Ok(nested)
    }

    /// Can be repeated after a crash: what has been moved is no longer there to move.
    pub(crate) async fn bring_back(&self, record: &mut Record) -> Result<()> {
        if record.aside.is_empty() {
            return Ok(());
        }
        let (paths, kept) = (self.paths.clone(), std::mem::take(&mut record.aside));
        blocking(move || {
            let aside = paths.aside();
            for path in kept.iter().filter(|path| is_plain_folder(&aside, path)) {
                let to = paths.root.join(path);
                if !layout::make_plain_dirs(&paths.root, path) {
                    return Err(Error::InTheWay(to));
                }
                layout::remove_dir(&to)?;
                fs::rename(aside.join(path), &to).map_err(Error::io(&to))?;
            }
            layout::remove_dir(&aside)
        })
        .await?;
        self.save(record).await
    }
}

/// Removes a workspace but for the `kept` folders. It moves first, so a crash leaves too much and never too little.
pub fn remove_all_but(paths: &TaskPaths, kept: &BTreeSet<PathBuf>) -> Result<()> {
    let aside = paths.aside();
    fs::rename(&paths.root, &aside).map_err(Error::io(&paths.root))?;
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        let dir = aside.join(&folder);
        fs::set_permissions(&dir, fs::Permissions::from_mode(0o700)).map_err(Error::io(&dir))?;
        for entry in fs::read_dir(&dir).map_err(Error::io(&dir))? {
            let path = folder.join(entry.map_err(Error::io(&dir))?.file_name());
            let full = aside.join(&path);
            if !layout::is_folder(&full) {
                fs::remove_file(&full).map_err(Error::io(&full))?;
            } else if !kept.iter().any(|kept| kept.starts_with(&path)) {
                layout::remove_dir(&full)?;
            } else if !kept.contains(&path) {
                folders.push(path);
            }
        }
    }
    Ok(())
}

/// The path comes from the sandbox. An inner repository's git directory may be in an outer one's, so that goes too.
fn outermost<'a>(dir: &Path, path: &'a Path) -> Option<&'a Path> {
    let outer = folders_of(path).filter(|folder| layout::exists(&dir.join(folder).join(".git"))).last();
    is_plain_folder(dir, path).then(|| outer.unwrap_or(path))
}

/// Whether `path` is a folder below `top`, with no link on the way.
fn is_plain_folder(top: &Path, path: &Path) -> bool {
    path.file_name().is_some()
        && path.components().all(|part| matches!(part, Component::Normal(_)))
        && folders_of(path).all(|folder| layout::is_folder(&top.join(folder)))
}

fn folders_of(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().filter(|folder| folder.file_name().is_some())
}
