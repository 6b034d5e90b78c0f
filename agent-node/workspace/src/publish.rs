//! Keeps the task's branch up to date in the user's own repository.

use std::path::Path;

use git2::Repository;

use crate::{
    Result, Task,
    advance::advance,
    blocking,
    capture::Finding,
    git::Git,
    record::{Area, Id, Record, branch_ref},
    source::{HEADS, top_folder},
    store,
};

impl Task {
    /// Returns warnings: the work is safe in the store whatever happens here.
    pub(crate) async fn publish_work(&self, record: &mut Record, index: usize) -> Result<Vec<Finding>> {
        let area = record.areas[index].clone();
        if area.source.as_ref().is_none_or(|source| source.local.is_none()) {
            return Ok(Vec::new());
        }
        let (path, branch) = (self.paths.store(&area.folder), record.branch.clone());
        let (work, mut warnings) = blocking(move || {
            let store = Repository::open_bare(path)?;
            let work = store::work_commit(&store, &area, &branch)?;
            Ok((work, left_out(&store, &area, &branch, work)?))
        })
        .await?;
        if let Some(work) = work {
            let outcome = self.publish(record, index, work).await;
            warnings.extend(outcome.unwrap_or_else(|error| Some(error.to_string())));
        }
        Ok(warnings.into_iter().map(Finding::Note).collect())
    }

    /// Moves the branch to `commit`, or says why it stays. The caller saves the record.
    pub(crate) async fn publish(
        &self,
        record: &mut Record,
        index: usize,
        commit: Id,
    ) -> Result<Option<String>> {
        let area = &record.areas[index];
        let Some(source) = area.source.as_ref().filter(|_| area.published != Some(commit)) else {
            return Ok(None);
        };
        let Some(git_dir) = &source.local else { return Ok(None) };
        self.copy_ahead(area, commit, git_dir).await?;
        let store = self.paths.store(&area.folder);
        if let Some(last) = area.published {
            let (store, git_dir, branch) = (store.clone(), git_dir.clone(), record.branch.clone());
            // git deals with whatever this does not, and says what is wrong.
            if blocking(move || advance(&store, &git_dir, &branch, last, commit)).await.unwrap_or(false) {
                record.areas[index].published = Some(commit);
                return Ok(None);
            }
        }

        let place = format!("{} in {}", record.branch, top_folder(git_dir).display());
        let Branch { current, checked_out } = find_branch(git_dir, &record.branch).await?;
        if current != Some(commit) {
            if checked_out {
                return Ok(Some(format!(
                    "the branch {place} was not updated, because it is checked out; switch to another branch, and \
                     the next checkpoint will update it"
                )));
            }
            let (path, mirror) = (store.clone(), source.mirror.clone());
            let unknown = current.filter(|_| current != area.published);
            if !blocking(move || offer(&path, &mirror, commit, unknown)).await? {
                return Ok(Some(format!(
                    "the branch {place} was not updated, because it has commits that the agent did not make; \
                     rename it, and the next checkpoint will make it again"
                )));
            }
            let refspec = format!("+refs/work:{}", branch_ref(&record.branch));
            fetch(Git::host(git_dir, format!("update {place}")), &store, &refspec).await?;
        }
        record.areas[index].published = Some(commit);
        Ok(None)
    }
}

pub struct Branch {
    pub current: Option<Id>,
    pub checked_out: bool,
}

pub async fn find_branch(git_dir: &Path, branch: &str) -> Result<Branch> {
    let list = Git::host(git_dir, format!("read {}", top_folder(git_dir).display()));
    let found = list
        .args(["for-each-ref", "--format=%(objectname) %(worktreepath)", &branch_ref(branch)])
        .run()
        .await?;
    let (current, checkout) = found.stdout.split_once(' ').unwrap_or_default();
    // git names a bare repository as the worktree of its HEAD.
    let checked_out = !checkout.trim().is_empty() && Path::new(checkout.trim()) != git_dir;
    Ok(Branch { current: Id::parse(current), checked_out })
}

/// Changes one ref and nothing else. The fetch itself also refuses a branch that is checked out, or being rebased.
pub async fn fetch(git: Git, store: &Path, refspec: &str) -> Result<()> {
    let fetch = git.args(["fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head"]);
    let fetch = fetch.args(["--no-recurse-submodules", "--no-write-commit-graph", "--"]).arg(store);
    fetch.arg(refspec).run().await.map(drop)
}

/// Makes `commit` fetchable, unless putting it in the place of `unknown` would drop someone's commits.
fn offer(store: &Path, mirror: &Path, commit: Id, unknown: Option<Id>) -> Result<bool> {
    let (store, mirror) = (Repository::open_bare(store)?, Repository::open_bare(mirror)?);
    store.reference("refs/work", commit.0, true, "")?;
    let Some(unknown) = unknown else { return Ok(true) };
    // Whatever the user made reaches a store only through its mirror.
    let is_ours = store.odb()?.exists(unknown.0) && !mirror.odb()?.exists(unknown.0);
    Ok(is_ours || store::contains(&store, commit, unknown))
}

/// Warns of the agent's commits that the user will not find in the branch's files.
fn left_out(store: &Repository, area: &Area, branch: &str, work: Option<Id>) -> Result<Vec<String>> {
    let (Some(source), Some(work)) = (&area.source, work) else { return Ok(Vec::new()) };
    let mirror = Repository::open_bare(&source.mirror)?;
    let users_own = mirror.odb()?;
    let mut names: Vec<_> = (area.saved.refs.iter())
        .filter(|(_, id)| !users_own.exists(id.0) && !store::contains(store, work, **id))
        .filter_map(|(name, _)| name.strip_prefix(HEADS))
        .take(10)
        .collect();
    names.extend(area.saved.stashes.first().map(|_| "the stash"));
    let mut warnings = Vec::new();
    if !names.is_empty() {
        warnings.push(format!("work on {} is saved on the node, but is not on {branch}", names.join(", ")));
    }
    if Some(work) != area.saved.head_commit()
        && area.saved.refs.get(&branch_ref(branch)) != Some(&work)
        && store.find_commit(work.0)?.parent_count() > 1
    {
        warnings.push(format!(
            "the agent left {branch} for another branch; its earlier commits are in the history, but the files \
             are the other branch's"
        ));
    }
    Ok(warnings)
}
