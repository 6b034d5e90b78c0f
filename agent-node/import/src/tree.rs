//! The files of a commit or a folder, read so that no path and no link leads out of them.

use std::{
    cell::Cell,
    fmt::Display,
    fs::{self, File},
    io::{ErrorKind, Read},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use belay_proto::{
    AttachedFile,
    catalog::{MAX_CONTENT_BYTES, skill::IGNORED},
};
use git2::{Oid, Repository};
use serde_json::Value;

use crate::{Invalid, Result, refuse};

/// Links and git's trees can both describe endless folders in a few bytes.
const MAX_LOOKUPS: usize = 200_000;
const MAX_READ_BYTES: usize = 64 << 20;
const MAX_DEPTH: usize = 32;
const MAX_LINKS: usize = 16;

pub struct Tree {
    store: Store,
    lookups: Cell<usize>,
    read_bytes: Cell<usize>,
}

enum Store {
    Folder(PathBuf),
    /// With the id of its root tree. It is never checked out, so none of its links or filters reaches the disk.
    Commit(Repository, Oid),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Folder,
    File { executable: bool },
    Link,
}

/// A path from a marketplace or a manifest, below `folder`.
pub(crate) fn below(folder: &str, given: &str) -> Result<String> {
    let parts = Vec::from_iter(given.split('/').filter(|part| !matches!(*part, "" | ".")));
    let is_odd = given.starts_with('/') || given.contains(|c: char| c == '\\' || c.is_control());
    if is_odd || parts.contains(&"..") {
        return refuse(format!(
            "the path {:?} is not a plain one inside its folder",
            format!("{given:.200}")
        ));
    }
    Ok(join(folder, &parts.join("/")))
}

pub(crate) fn join(folder: &str, name: &str) -> String {
    format!("{folder}/{name}").trim_matches('/').to_owned()
}

pub(crate) fn json(name: &str, text: &str) -> Result<Value> {
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .or_else(|error| refuse(format!("{name} is not valid JSON: {error}")))
}

fn unreadable<E: Display>(path: &str) -> impl FnOnce(E) -> Invalid {
    move |error| Invalid(format!("cannot read {path}: {error}"))
}

fn spend(spent: &Cell<usize>, more: usize, limit: usize) -> Result<()> {
    spent.set(spent.get() + more);
    if spent.get() > limit { refuse("the plugin's folder is too large to go through") } else { Ok(()) }
}

impl Tree {
    pub fn folder(root: PathBuf) -> Self {
        Self::of(Store::Folder(root))
    }

    pub fn commit(git_dir: &Path, commit: &str) -> Result<Self> {
        let repository = Repository::open_bare(git_dir).map_err(unreadable(commit))?;
        let root =
            repository.revparse_single(&format!("{commit}^{{tree}}")).map_err(unreadable(commit))?.id();
        Ok(Self::of(Store::Commit(repository, root)))
    }

    fn of(store: Store) -> Self {
        Self { store, lookups: Cell::new(0), read_bytes: Cell::new(0) }
    }

    /// The path without links, and what is there.
    pub(crate) fn resolve(&self, path: &str) -> Result<Option<(String, Kind)>> {
        let leads_out = || refuse(format!("{path} leads out of the marketplace's files"));
        let mut ahead = Vec::from_iter(path.rsplit('/').map(str::to_owned));
        let (mut behind, mut kind, mut links) = (Vec::<String>::new(), Kind::Folder, 0);
        while let Some(part) = ahead.pop() {
            match part.as_str() {
                _ if kind != Kind::Folder => return Ok(None),
                "" | "." => continue,
                ".." if behind.pop().is_some() => continue,
                name if name == ".." || name.eq_ignore_ascii_case(".git") => return leads_out(),
                _ => behind.push(part),
            }
            match self.kind(&behind.join("/"))? {
                Some(Kind::Link) => {
                    let target = self.target(&behind.join("/"))?;
                    links += 1;
                    if target.starts_with('/') || links > MAX_LINKS {
                        return leads_out();
                    }
                    behind.pop();
                    ahead.extend(target.rsplit('/').map(str::to_owned));
                }
                Some(found) => kind = found,
                None => return Ok(None),
            }
        }
        Ok(Some((behind.join("/"), kind)))
    }

    pub(crate) fn has(&self, path: &str) -> Result<bool> {
        Ok(self.resolve(path)?.is_some())
    }

    pub fn text(&self, path: &str) -> Result<Option<String>> {
        let Some((real, Kind::File { .. })) = self.resolve(path)? else { return Ok(None) };
        String::from_utf8(self.data(&real)?).map(Some).or_else(|_| refuse(format!("{path} is not UTF-8")))
    }

    /// Sorted. Nothing, where there is no folder.
    pub(crate) fn names(&self, folder: &str) -> Result<Vec<String>> {
        let Some((real, Kind::Folder)) = self.resolve(folder)? else { return Ok(Vec::new()) };
        let mut names: Vec<String> = match &self.store {
            Store::Folder(root) => {
                let entries = fs::read_dir(root.join(real)).map_err(unreadable(folder))?;
                entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect()
            }
            Store::Commit(repository, root) => {
                let id = find(repository, *root, &real).map_or(*root, |(id, _)| id);
                let tree = repository.find_tree(id).map_err(unreadable(folder))?;
                tree.iter().filter_map(|entry| Some(entry.name().ok()?.to_owned())).collect()
            }
        };
        names.retain(|name| !IGNORED.contains(&name.as_str()) && !matches!(name.as_str(), "." | ".."));
        names.sort();
        Ok(names)
    }

    /// The paths of the files below `folder`, from there. A link that leads out is passed over, and noted.
    pub(crate) fn paths(&self, folder: &str, notes: &mut Vec<String>) -> Result<Vec<String>> {
        let (mut paths, mut open) = (Vec::new(), vec![String::new()]);
        while let Some(inner) = open.pop() {
            if inner.matches('/').count() >= MAX_DEPTH {
                return refuse(format!(
                    "{folder} has folders over {MAX_DEPTH} deep, or a link back to itself"
                ));
            }
            for name in self.names(&join(folder, &inner))? {
                let path = join(&inner, &name);
                match self.resolve(&join(folder, &path)) {
                    Ok(Some((_, Kind::Folder))) => open.push(path),
                    Ok(Some(_)) => paths.push(path),
                    Ok(None) => {}
                    Err(spent) if self.lookups.get() > MAX_LOOKUPS => return Err(spent),
                    Err(Invalid(why)) => notes.push(why),
                }
            }
        }
        paths.sort();
        Ok(paths)
    }

    /// A link counts as what it leads to. It stops once they are larger than an item of the catalog may be.
    pub(crate) fn files(&self, folder: &str, notes: &mut Vec<String>) -> Result<Vec<AttachedFile>> {
        let (mut files, mut bytes) = (Vec::new(), 0);
        for path in self.paths(folder, notes)? {
            if let Some((real, Kind::File { executable })) = self.resolve(&join(folder, &path))? {
                let data = self.data(&real)?;
                bytes += data.len();
                files.push(AttachedFile { path, data, executable });
            }
            if bytes > MAX_CONTENT_BYTES {
                return refuse(format!("its files are over {} MiB", MAX_CONTENT_BYTES >> 20));
            }
        }
        Ok(files)
    }

    /// For a path whose folders are no links. A device, a pipe or a submodule counts as nothing.
    fn kind(&self, path: &str) -> Result<Option<Kind>> {
        spend(&self.lookups, 1, MAX_LOOKUPS)?;
        let mode = match &self.store {
            Store::Folder(_) if is_env_file(path) => None,
            Store::Folder(root) => match root.join(path).symlink_metadata() {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                found => Some(found.map_err(unreadable(path))?.permissions().mode()),
            },
            Store::Commit(repository, root) => find(repository, *root, path).map(|(_, mode)| mode),
        };
        Ok(mode.and_then(|mode| match mode & 0o170_000 {
            0o040_000 => Some(Kind::Folder),
            0o100_000 => Some(Kind::File { executable: mode & 0o100 != 0 }),
            0o120_000 => Some(Kind::Link),
            _ => None,
        }))
    }

    fn target(&self, link: &str) -> Result<String> {
        Ok(match &self.store {
            Store::Folder(root) => {
                root.join(link).read_link().map_err(unreadable(link))?.display().to_string()
            }
            Store::Commit(..) => String::from_utf8_lossy(&self.data(link)?).into_owned(),
        })
    }

    fn data(&self, path: &str) -> Result<Vec<u8>> {
        let admit = |size: usize| match size > MAX_CONTENT_BYTES {
            true => refuse(format!("{path} is larger than {} MiB", MAX_CONTENT_BYTES >> 20)),
            false => spend(&self.read_bytes, size, MAX_READ_BYTES),
        };
        match &self.store {
            Store::Folder(root) => {
                let mut data = Vec::new();
                let read = |file: File| file.take(MAX_CONTENT_BYTES as u64 + 1).read_to_end(&mut data);
                admit(File::open(root.join(path)).and_then(read).map_err(unreadable(path))?)?;
                Ok(data)
            }
            Store::Commit(repository, root) => {
                let (id, _) = find(repository, *root, path).ok_or("it is gone").map_err(unreadable(path))?;
                admit(repository.odb().and_then(|odb| odb.read_header(id)).map_err(unreadable(path))?.0)?;
                Ok(repository.find_blob(id).map_err(unreadable(path))?.content().to_vec())
            }
        }
    }
}

/// Unlike a commit, a working folder holds what its owner never meant to publish.
fn is_env_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    matches!(name.as_str(), ".env" | ".envrc") || name.starts_with(".env.")
}

/// An entry's id and mode.
fn find(repository: &Repository, root: Oid, path: &str) -> Option<(Oid, u32)> {
    let entry = repository.find_tree(root).ok()?.get_path(Path::new(path)).ok()?;
    Some((entry.id(), entry.filemode().cast_unsigned()))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 128, ..Default::default() })]

        #[test]
        fn a_link_gives_what_the_system_would_and_never_a_file_outside(
            first in r"((\.\.|\.|a|two|root)/){0,3}(file|two|a|\.\.)",
            second in r"((\.\.|\.|a|one|root)/){0,3}(file|a|\.\.)",
        ) {
            let outer = tempfile::tempdir().unwrap();
            let root = outer.path().join("root");
            fs::create_dir_all(root.join("a")).unwrap();
            for (file, text) in [("file", "outside"), ("root/file", "top"), ("root/a/file", "inner")] {
                fs::write(outer.path().join(file), text).unwrap();
            }
            symlink(&first, root.join("a/one")).unwrap();
            symlink(&second, root.join("a/two")).unwrap();
            if let Ok(Some(text)) = Tree::folder(root.clone()).text("a/one") {
                prop_assert_ne!(&text, "outside");
                prop_assert_eq!(text, fs::read_to_string(root.join("a/one")).unwrap());
            }
        }
    }
}
