//! Pushes for an agent, from the store and with the owner's credentials.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use git2::Repository;

use crate::{
    Error, Result, Task, Workspaces,
    address::Address,
    blocking,
    capture::{Depth, Finding},
    config::OwnerConfig,
    git::Git,
    layout,
    record::{Id, Record, Source, branch_ref},
    refspec::{self, Resolved, Update},
    source::{HEADS, top_folder},
};

const ORIGIN: &str = "origin";
const MAX_REFSPECS: usize = 100;

/// A `git push` as the agent wrote it.
#[derive(Clone, Debug, Default)]
pub struct Push {
    /// Where the command would run.
    pub dir: PathBuf,
    /// A remote's name, a URL or a path.
    pub remote: Option<String>,
    pub refspecs: Vec<String>,
    pub set_upstream: bool,
    pub delete: bool,
    pub tags: bool,
    pub dry_run: bool,
}

/// A push whose destination and remote refs are fixed. It displays as one line for the approval card.
#[derive(Clone, Debug)]
pub struct PushPlan {
    task_id: String,
    area: usize,
    /// The name under which the worktree tracks the destination.
    remote: Option<String>,
    destination: Address,
    recorded: bool,
    updates: Vec<Update>,
    /// What each update named when the plan was made, or why it named nothing yet.
    planned: std::result::Result<Vec<Vec<Resolved>>, String>,
    pinned: bool,
    set_upstream: bool,
    dry_run: bool,
}

impl PushPlan {
    /// Whether the destination is the repository's own remote.
    pub fn is_recorded_remote(&self) -> bool {
        self.recorded
    }

    /// Whether it only sends local branches to remote branches. If so, [`Workspaces::push`] holds it to that.
    pub fn only_branches(&self) -> bool {
        !self.updates.iter().any(|update| matches!(update, Update::AllTags))
            && self.planned.as_ref().is_ok_and(|planned| planned.iter().flatten().all(Resolved::is_branch))
    }

    /// Fixes the commits too, to those that the sources named when the plan was made.
    pub fn pin(&mut self) {
        self.pinned = true;
    }

    fn pinned_id(&self, update: usize) -> Option<Id> {
        let planned = self.planned.as_ref().ok().filter(|_| self.pinned)?;
        planned.get(update)?.first()?.id
    }
}

impl fmt::Display for PushPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |(index, update): (usize, &Update)| match self.pinned_id(index) {
            Some(id) if !matches!(update, Update::AllTags) => format!("{update} ({:.7})", String::from(id)),
            _ => update.to_string(),
        };
        let updates: Vec<_> = self.updates.iter().enumerate().map(describe).collect();
        let manner = if self.dry_run { ", as a dry run" } else { "" };
        write!(f, "Push {} to {}{manner}", updates.join(", "), self.destination)
    }
}

impl Workspaces {
    pub async fn plan_push(&self, task_id: &str, push: Push) -> Result<PushPlan> {
        if push.refspecs.len() > MAX_REFSPECS {
            return Err(Error::Push(format!("a push can name at most {MAX_REFSPECS} refs")));
        }
        if push.delete && push.refspecs.is_empty() {
            return Err(Error::Push("--delete needs the name of a branch or tag".into()));
        }
        let task = self.lock(task_id).await?;
        let mut record = task.load().await?.ok_or(Error::NoWorkspace)?;
        let area = task.worktree_at(&record, &push.dir)?;
        let source = task.save_history(&mut record, area).await?;

        let current = || refspec::current_branch(&record.areas[area].saved);
        let updates = push.refspecs.iter().map(|refspec| Update::parse(refspec, push.delete, current));
        let mut updates = updates.collect::<Result<Vec<_>>>()?;
        if push.tags {
            updates.push(Update::AllTags);
        } else if updates.is_empty() {
            updates.push(Update::Current(current()?));
        }

        let given = push.remote.as_deref().unwrap_or(ORIGIN);
        let named = task.remote_named(given, &record.areas[area].folder, &source).await?;
        let remote = named.is_some().then(|| given.to_owned());
        let destination = named.map_or_else(|| Address::parse(given), Ok)?;
        let recorded = [&source.push_remote, &source.remote].contains(&&destination);
        let destination = self.vet(destination, &push.dir, recorded, task_id)?;
        // A command that runs before the push may yet make a source.
        let planned = match task.resolve(&record, area, &updates).await {
            Err(Error::Push(why)) => Err(why),
            resolved => Ok(resolved?),
        };
        let (task_id, Push { set_upstream, dry_run, .. }) = (task_id.to_owned(), push);
        Ok(PushPlan {
            task_id,
            area,
            remote,
            destination,
            recorded,
            updates,
            planned,
            pinned: false,
            set_upstream,
            dry_run,
        })
    }

    /// Pushes what the plan's sources name now, unless it is pinned, and returns git's report.
    pub async fn push(&self, plan: &PushPlan) -> Result<String> {
        let task = self.lock(&plan.task_id).await?;
        let mut record = task.load().await?.ok_or(Error::NoWorkspace)?;
        let source = task.save_history(&mut record, plan.area).await?;
        if self.vet(plan.destination.clone(), Path::new("/"), plan.recorded, &plan.task_id)?
            != plan.destination
        {
            return Err(Error::Push(format!(
                "{} has moved since the approval; push again",
                plan.destination
            )));
        }
        let area = record.areas[plan.area].clone();
        let store = task.paths.store(&area.folder);
        let resolved = match plan.pinned {
            true => plan.planned.clone().map_err(Error::Push)?.concat(),
            false => task.resolve(&record, plan.area, &plan.updates).await?.concat(),
        };
        if plan.only_branches() && !resolved.iter().all(Resolved::is_branch) {
            return Err(Error::Push(
                "the push was approved for branches, but now names a tag or a commit; push again".into(),
            ));
        }
        if resolved.is_empty() {
            return Ok("Everything up-to-date\n".into());
        }

        // In the user's own repository the branch may end in a commit of uncommitted work, which a push
        // could not replace.
        let own = resolved
            .iter()
            .find(|update| update.to == branch_ref(&record.branch))
            .and_then(|update| update.id);
        if let (Some(commit), Some(local)) = (own, &source.local)
            && !plan.dry_run
            && plan.destination.local_path().as_deref() == Some(top_folder(local))
        {
            task.publish(&mut record, plan.area, commit).await?;
            task.save(&record).await?;
        }

        if !plan.dry_run {
            let tips = resolved.iter().filter_map(|update| update.id).collect();
            task.send_ahead(&area, &source, tips, &plan.destination).await?;
        }
        let refspec =
            |update: &Resolved| format!("{}:{}", update.id.map(String::from).unwrap_or_default(), update.to);
        let output = Git::host(&store, format!("push to {}", plan.destination))
            .config(&OwnerConfig::of(&source).await?.transport())
            .args(["push", "--no-follow-tags", "--no-recurse-submodules"])
            .args(plan.dry_run.then_some("--dry-run"))
            .arg("--")
            .arg(plan.destination.expose())
            .args(resolved.iter().map(refspec))
            .run()
            .await?;
        if own.is_some() && plan.recorded && !plan.dry_run {
            record.areas[plan.area].pushed = own;
            task.save(&record).await?;
        }
        let mut report = output.stderr + &output.stdout;
        if let Err(error) = task.track(plan, &area.folder, &source, &resolved).await {
            report += &format!("warning: the push succeeded, but Belay {error}\n");
        }
        Ok(report)
    }

    /// A repository that an agent could write may have receive hooks, which would run on the host.
    fn vet(&self, destination: Address, dir: &Path, recorded: bool, task_id: &str) -> Result<Address> {
        let refuse = |why: &str| Err(Error::Push(format!("{destination} {why}")));
        const INSIDE: &str =
            "is inside a workspace or Belay's home; push to origin, or to a repository elsewhere";
        let Some(path) = destination.local_path() else {
            // An ssh URL can lead back to this machine.
            let names_workspace = destination.to_string().split(['/', ':']).any(|part| part == task_id);
            return if names_workspace && !recorded { refuse(INSIDE) } else { Ok(destination) };
        };
        match dir.join(path).canonicalize() {
            Ok(path) if self.home.holds_work(&path) || (!recorded && self.home.contains(&path)) => {
                refuse(INSIDE)
            }
            Ok(path) => Ok(Address::Path(path)),
            Err(_) => refuse("is neither a remote nor a repository on this machine; check the name"),
        }
    }
}

impl Task {
    fn worktree_at(&self, record: &Record, dir: &Path) -> Result<usize> {
        let refuse = |why: &str| Error::Push(format!("{} {why}", dir.display()));
        let root = self.paths.root.canonicalize().map_err(|_| Error::NoWorkspace)?;
        let dir = dir.canonicalize().map_err(|_| refuse("does not exist"))?;
        let found = record
            .areas
            .iter()
            .position(|area| area.source.is_some() && dir.starts_with(root.join(&area.folder)));
        let index =
            found.ok_or_else(|| refuse("is not in one of the task's repositories; push from inside one"))?;
        let top = root.join(&record.areas[index].folder);
        if dir.ancestors().take_while(|dir| *dir != top).any(|dir| layout::exists(&dir.join(".git"))) {
            return Err(refuse("is in a nested repository or submodule; only the task's own can be pushed"));
        }
        Ok(index)
    }

    /// Brings the store up to date, so that a push never sends less than the agent sees.
    pub(crate) async fn save_history(&self, record: &mut Record, index: usize) -> Result<Source> {
        let area =
            record.areas.get(index).filter(|area| layout::is_folder(&self.paths.root.join(&area.folder)));
        let source = area.and_then(|area| area.source.clone()).ok_or(Error::NoWorkspace)?;
        let before = record.areas[index].clone();
        let findings = self.save_area(record, index, Depth::Quick).await?;
        if record.areas[index] != before {
            self.save(record).await?;
        }
        let obstacle = findings.iter().find(|finding| matches!(finding, Finding::NoHistory(_)));
        obstacle.map_or(Ok(source), |finding| Err(Error::Refused(finding.to_string())))
    }

    async fn resolve(&self, record: &Record, area: usize, updates: &[Update]) -> Result<Vec<Vec<Resolved>>> {
        let area = &record.areas[area];
        let (path, updates, saved) = (self.paths.store(&area.folder), updates.to_vec(), area.saved.clone());
        blocking(move || {
            let store = Repository::open_bare(path)?;
            updates.iter().map(|update| update.resolve(&store, &saved)).collect()
        })
        .await
    }

    async fn remote_named(&self, name: &str, folder: &str, source: &Source) -> Result<Option<Address>> {
        if name == ORIGIN {
            return Ok(Some(source.push_remote.clone()));
        }
        if !refspec::is_name(name) {
            return Ok(None);
        }
        let config = OwnerConfig::of(source).await?;
        let owners = |key| config.remote_address(name, key, source.local.as_ref()?);
        if let Some(address) = owners("pushurl").or_else(|| owners("url")) {
            return Ok(Some(address));
        }
        let (root, action) = (std::slice::from_ref(&self.paths.root), format!("look up the remote {name}"));
        let script = Git::confined(self, include_str!("scripts/remote.sh"), root, &[], action);
        let found = script.arg(self.paths.root.join(folder)).arg(name).run().await?.stdout;
        Some(found.trim()).filter(|url| !url.is_empty()).map(Address::parse).transpose()
    }

    /// Does in the worktree what `git push` would have done there.
    async fn track(&self, plan: &PushPlan, folder: &str, source: &Source, pushed: &[Resolved]) -> Result<()> {
        let Some(remote) = plan.remote.as_ref().filter(|_| !plan.dry_run) else { return Ok(()) };
        let (mut commands, mut settings) = (String::new(), Vec::new());
        for update in pushed {
            let unqualified = Some(update.to.as_str()).filter(|to| !to.starts_with("refs/"));
            let Some(name) = update.to.strip_prefix(HEADS).or(unqualified) else { continue };
            commands += &match update.id {
                Some(id) => format!("update refs/remotes/{remote}/{name} {id}\n"),
                None => format!("delete refs/remotes/{remote}/{name}\n"),
            };
            if let Some(branch) = update.branch.as_ref().filter(|_| plan.set_upstream) {
                settings.extend([format!("branch.{branch}.remote"), remote.clone()]);
                settings.extend([format!("branch.{branch}.merge"), update.to.clone()]);
            }
        }
        let (root, action) =
            (std::slice::from_ref(&self.paths.root), "update the tracking branch".to_owned());
        let script = Git::confined(self, include_str!("scripts/track.sh"), &[source.objects()], root, action);
        script.arg(self.paths.root.join(folder)).args(settings).feed(commands.as_bytes()).await.map(drop)
    }
}
