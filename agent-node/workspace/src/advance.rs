//! Moves the task's branch in the user's repository by a few objects. A fetch would start five programs, and walk
//! the whole tree twice.

use std::{fs, path::Path};

use git2::{ObjectType, Oid, Repository};

use crate::{
    Result,
    record::{Id, branch_ref},
    store,
};

/// git itself keeps more than these in a pack.
const MAX_OBJECTS: usize = 100;
const MAX_OBJECT_BYTES: usize = 1 << 20;
/// Where git notes the branches that a checkout is on, is rebasing or is bisecting.
const IN_USE: [&str; 5] =
    ["HEAD", "rebase-merge/head-name", "rebase-merge/update-refs", "rebase-apply/head-name", "BISECT_START"];

/// Does it only if the branch is still at `from`, which proves that the repository has all that `from` reaches.
/// Returns whether it did.
pub fn advance(store: &Path, git_dir: &Path, branch: &str, from: Id, to: Id) -> Result<bool> {
    let (store, theirs) = (Repository::open_bare(store)?, Repository::open_bare(git_dir)?);
    let name = branch_ref(branch);
    // libgit2 would not give new folders the group's permissions.
    let is_shared = theirs.config()?.get_entry("core.sharedRepository").is_ok();
    if is_shared || theirs.refname_to_id(&name)? != from.0 || is_in_use(git_dir, branch) {
        return Ok(false);
    }
    let Some(ids) = few_objects_between(&store, from, to)? else { return Ok(false) };
    let (source, target) = (store.odb()?, theirs.odb()?);
    for id in ids.into_iter().rev() {
        if source.read_header(id)?.0 > MAX_OBJECT_BYTES {
            return Ok(false);
        }
        let object = source.read(id)?;
        target.write(object.kind(), object.data())?;
    }
    theirs.reference_matching(&name, to.0, true, from.0, "checkpoint by Belay")?;
    Ok(true)
}

fn is_in_use(git_dir: &Path, branch: &str) -> bool {
    let linked = fs::read_dir(git_dir.join("worktrees")).into_iter().flatten().flatten();
    let mut checkouts = linked.map(|entry| entry.path()).chain([git_dir.to_owned()]);
    checkouts.any(|dir| {
        IN_USE.iter().any(|file| fs::read_to_string(dir.join(file)).is_ok_and(|text| text.contains(branch)))
    })
}

/// All that `to` reaches and `from` does not, and maybe more: each tree is compared with the one before.
fn few_objects_between(store: &Repository, from: Id, to: Id) -> Result<Option<Vec<Oid>>> {
    let (mut found, mut before) = (Vec::new(), store::tree_of(store, Some(from))?);
    for commit in store::commits(store, [to], [from])? {
        found.push(commit.0);
        let tree = store::tree_of(store, Some(commit))?;
        let mut folders = vec![(Some(before.0), tree.0)];
        before = tree;
        while let Some((old, new)) = folders.pop() {
            found.push(new);
            let old = old.map(|id| store.find_tree(id)).transpose()?;
            for entry in store.find_tree(new)?.iter() {
                let was = old.as_ref().and_then(|old| old.get_name_bytes(entry.name_bytes()));
                let was = was.filter(|was| was.kind() == entry.kind()).map(|was| was.id());
                match entry.kind() {
                    _ if was == Some(entry.id()) => {}
                    Some(ObjectType::Tree) => folders.push((was, entry.id())),
                    Some(ObjectType::Blob) => found.push(entry.id()),
                    _ => {}
                }
            }
            if found.len() > MAX_OBJECTS {
                return Ok(None);
            }
        }
    }
    Ok(Some(found))
}
