//! The node's own bare repositories. Nothing is ever pruned from them.

use std::{fs, path::Path};

use git2::{DiffFile, Repository, RepositoryInitOptions, Signature, Sort, Time};

use crate::{
    Result, layout,
    record::{Area, Id, Source, branch_ref},
};

pub const NAME: &str = "Belay";
pub const EMAIL: &str = "belay@localhost";

/// The caller has the repository to itself, so a lock in it is one that a killed node left.
pub fn open_or_init(path: &Path) -> Result<Repository> {
    for lock in ["HEAD.lock", "config.lock", "refs/base.lock"] {
        fs::remove_file(path.join(lock)).ok();
    }
    if let Ok(repository) = Repository::open_bare(path) {
        return Ok(repository);
    }
    layout::make_dir(path)?;
    Ok(Repository::init_opts(path, RepositoryInitOptions::new().bare(true).external_template(false))?)
}

/// Lets a git directory use the objects of a source's mirror.
pub fn borrow(git_dir: &Path, source: &Source) -> Result<()> {
    if !source.shallow.is_empty() {
        layout::write(&git_dir.join("shallow"), &source.shallow)?;
    }
    layout::write(&git_dir.join("objects/info/alternates"), &format!("{}\n", source.objects().display()))
}

/// The input for `git pack-objects --revs` that gets what `repository` lacks of `wanted`, if anything.
pub fn pack_request(
    repository: &Repository,
    wanted: impl IntoIterator<Item = Id>,
    known: impl IntoIterator<Item = Id>,
) -> Result<Option<String>> {
    let objects = repository.odb()?;
    let (present, missing): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|id| objects.exists(id.0));
    let haves = present.into_iter().chain(known).map(|id| format!("^{id}\n"));
    Ok((!missing.is_empty()).then(|| missing.iter().map(|id| format!("{id}\n")).chain(haves).collect()))
}

pub fn tree_of(store: &Repository, commit: Option<Id>) -> Result<Id> {
    commit.map_or(Ok(Id::empty_tree()), |id| Ok(Id(store.find_commit(id.0)?.tree_id())))
}

pub fn contains(store: &Repository, tip: Id, commit: Id) -> bool {
    tip == commit || store.graph_descendant_of(tip.0, commit.0).unwrap_or(false)
}

/// The commits that `tips` reach and `known` do not, children first.
pub fn commits(
    store: &Repository,
    tips: impl IntoIterator<Item = Id>,
    known: impl IntoIterator<Item = Id>,
) -> Result<Vec<Id>> {
    let mut walk = store.revwalk()?;
    walk.set_sorting(Sort::TOPOLOGICAL | Sort::TIME)?;
    tips.into_iter().try_for_each(|id| walk.push(id.0))?;
    known.into_iter().try_for_each(|id| walk.hide(id.0))?;
    Ok(walk.map(|id| id.map(Id)).collect::<Result<_, _>>()?)
}

pub fn is_signed(store: &Repository, commit: Id) -> bool {
    store.extract_signature(&commit.0, None).is_ok()
}

pub fn path(file: DiffFile) -> String {
    String::from_utf8_lossy(file.path_bytes().unwrap_or_default()).into_owned()
}

/// The commit that stands for all of an area's work. The same snapshot always gives the same commit.
pub fn work_commit(store: &Repository, area: &Area, branch: &str) -> Result<Option<Id>> {
    let head = area.saved.head_commit();
    let dirty = tree_of(store, head)? != area.saved.files;
    let own = area.saved.refs.get(&branch_ref(branch)).copied().filter(|own| Some(*own) != area.base());
    let left_behind = own.filter(|own| head.is_none_or(|head| !contains(store, head, *own)));
    let message = match left_behind {
        None if !dirty => return Ok(head),
        Some(own) if !dirty && head.is_none_or(|head| contains(store, own, head)) => return Ok(Some(own)),
        None => {
            "Uncommitted work, saved by Belay\n\n`git reset HEAD~` turns it back into uncommitted changes.\n"
        }
        Some(_) => {
            "Uncommitted work on another branch, saved by Belay\n\n\
             The files are the worktree's. The last parent is the task's branch as the agent left it.\n"
        }
    };
    let parents = head.iter().chain(&left_behind).map(|id| store.find_commit(id.0));
    let parents = parents.collect::<Result<Vec<_>, _>>()?;
    let author = Signature::new(NAME, EMAIL, &Time::new(area.saved_at, 0))?;
    let files = store.find_tree(area.saved.files.0)?;
    Ok(Some(Id(store.commit(
        None,
        &author,
        &author,
        message,
        &files,
        &parents.iter().collect::<Vec<_>>(),
    )?)))
}

/// The text of a file in a commit.
pub fn read_file(store: &Repository, commit: Option<Id>, path: &str) -> Result<Option<String>> {
    let Ok(entry) = store.find_tree(tree_of(store, commit)?.0)?.get_path(Path::new(path)) else {
        return Ok(None);
    };
    Ok(entry.to_object(store)?.as_blob().map(|blob| String::from_utf8_lossy(blob.content()).into_owned()))
}
