//! Makes a task's workspace, or whatever part of it is missing.

use std::{collections::BTreeSet, fs};

use belay_proto::{StartingPoint, Worktree};
use git2::Repository;

use crate::{
    Error, Project, ProjectConfig, Result, Task, Workspace, Workspaces,
    address::Address,
    blocking,
    layout::{self, TaskPaths},
    record::{Area, Id, Record, Refs, Snapshot, Source, branch_ref},
    source::top_folder,
    store,
};

impl Workspaces {
    /// Gives each repository a worktree. What exists is left alone, and what was cleaned up is rebuilt from its
    /// last checkpoint. A failure leaves the workspace as it was.
    pub async fn prepare(
        &self,
        task_id: &str,
        title: &str,
        repos: &[String],
        start: &StartingPoint,
    ) -> Result<Workspace> {
        let repos = repos.iter().map(|repo| Address::parse(repo.trim())).collect::<Result<Vec<_>>>()?;
        let task = self.lock(task_id).await?;
        let known = task.load().await?;
        let first = known.is_none();
        if layout::exists(&task.paths.root) && (first || !layout::is_folder(&task.paths.root)) {
            return Err(Error::InTheWay(task.paths.root));
        }
        let mut warnings = Vec::new();
        let built = self.build(&task, known, title, &repos, start, &mut warnings).await;
        let paths = task.paths.clone();
        blocking(move || {
            layout::remove_dir(&paths.staging)?;
            if first && built.is_err() {
                layout::remove_dir(&paths.private)?;
            }
            Ok(Workspace { warnings, ..describe(paths, &built?, &repos)? })
        })
        .await
    }

    /// Rebuilds a workspace that was cleaned up, if there is one.
    pub async fn restore(&self, task_id: &str) -> Result<String> {
        let paths = self.home.task(task_id)?;
        // A crash can come between the rebuild and the return of what was set aside.
        let is_whole = |record: Record| layout::is_folder(&paths.root) && record.aside.is_empty();
        if paths.load().await?.is_none_or(is_whole) {
            return Ok(String::new());
        }
        let warnings = self.prepare(task_id, "", &[], &StartingPoint::default()).await?.warnings;
        let done = format!("The workspace is back in {}.", paths.root.display());
        Ok([done].into_iter().chain(warnings).collect::<Vec<_>>().join("\n"))
    }

    /// The workspace with every worktree that it has, without building anything. None if it was never made.
    pub async fn find(&self, task_id: &str) -> Result<Option<Workspace>> {
        let paths = self.home.task(task_id)?;
        let Some(record) = paths.load().await? else { return Ok(None) };
        let repos = Vec::from_iter(record.worktrees().flat_map(|(_, source)| source.given.clone()));
        blocking(move || describe(paths, &record, &repos).map(Some)).await
    }

    /// The values in the files that `.worktreeinclude` copied in, also for an earlier build of the workspace.
    pub async fn included_values(&self, task_id: &str) -> Result<Vec<String>> {
        let areas = self.home.task(task_id)?.load().await?.into_iter().flat_map(|record| record.areas);
        Ok(areas.flat_map(|area| area.masked).collect())
    }

    async fn build(
        &self,
        task: &Task,
        known: Option<Record>,
        title: &str,
        repos: &[Address],
        start: &StartingPoint,
        warnings: &mut Vec<String>,
    ) -> Result<Record> {
        let TaskPaths { id, root, staging, .. } = &task.paths;
        let mut record = known.clone().unwrap_or_else(|| {
            let branch = layout::branch_name(title, id);
            let loose =
                Area::new(String::new(), None, Snapshot::start(&branch, Refs::new(), Id::empty_tree()));
            Record {
                branch,
                areas: vec![loose],
                warned: Vec::new(),
                history: Vec::new(),
                aside: BTreeSet::new(),
            }
        });
        let path = staging.clone();
        blocking(move || layout::remove_dir(&path).and_then(|()| layout::make_dir(&path))).await?;

        let whole = !layout::exists(root);
        let mut staged = Vec::new();
        for area in &mut record.areas {
            let dir = root.join(&area.folder);
            if !layout::exists(&dir) {
                task.restore(area).await?;
                warnings.extend(task.furnish(area, &record.aside).await?);
                staged.push(area.folder.clone());
            } else if !layout::is_folder(&dir) {
                return Err(Error::InTheWay(dir));
            }
        }
        for given in repos {
            if record.worktrees().any(|(_, source)| source.given.contains(given)) {
                continue;
            }
            let revision = Some(start.revision.as_str()).filter(|revision| !revision.is_empty());
            let (mut source, refs) = self.open_source(given, revision).await?;
            let mut sources = record.areas.iter_mut().filter_map(|area| area.source.as_mut());
            if let Some(same) = sources.find(|known| known.mirror == source.mirror) {
                same.given.push(given.clone());
                continue;
            }
            let folder = free_folder(&task.paths, &record, &source);
            let (path, lender) = (task.paths.store(&folder), source.clone());
            blocking(move || {
                layout::remove_dir(&path)?;
                store::open_or_init(&path)?;
                store::borrow(&path, &lender)
            })
            .await?;
            if !start.task_id.is_empty() {
                self.build_on(task, &folder, &mut source, &start.task_id).await?;
            }
            let (paths, branch) = (task.paths.clone(), record.branch.clone());
            let mut area = blocking(move || new_area(&paths, folder, &branch, source, refs)).await?;
            task.check_out(&area).await?;
            warnings.extend(task.furnish(&mut area, &record.aside).await?);
            staged.push(area.folder.clone());
            record.areas.push(area);
        }

        // The record goes first: after a crash, a recorded worktree that is missing is simply rebuilt.
        if known.as_ref() != Some(&record) {
            task.save(&record).await?;
        }
        if whole {
            fs::rename(staging, root).map_err(Error::io(root))?;
        } else {
            for folder in staged {
                let dir = root.join(&folder);
                fs::rename(staging.join(folder), &dir).map_err(Error::io(&dir))?;
            }
        }
        task.bring_back(&mut record).await?;
        Ok(record)
    }
}

fn free_folder(paths: &TaskPaths, record: &Record, source: &Source) -> String {
    let name = layout::folder_name(&match &source.local {
        Some(git_dir) => top_folder(git_dir).to_string_lossy().into_owned(),
        None => source.remote.to_string(),
    });
    let mut folder = name.clone();
    for number in 2.. {
        let recorded = record.areas.iter().any(|area| area.folder.to_lowercase() == folder.to_lowercase());
        if !recorded && ![&paths.root, &paths.staging].iter().any(|dir| layout::exists(&dir.join(&folder))) {
            break;
        }
        folder = format!("{name}-{number}");
    }
    folder
}

fn new_area(
    paths: &TaskPaths,
    folder: String,
    branch: &str,
    mut source: Source,
    mut refs: Refs,
) -> Result<Area> {
    let store = Repository::open_bare(paths.store(&folder))?;
    // Refused now, a faulty file leaves no worktree behind that would be bound to it.
    ProjectConfig::read(&store, &source)?;
    let attributes = store::read_file(&store, source.base, ".gitattributes")?.unwrap_or_default();
    let mut rules = attributes.lines().filter(|line| !line.trim_start().starts_with('#'));
    source.lfs = rules.any(|rule| rule.split_whitespace().any(|word| word == "filter=lfs"));
    // A branch named `belay` would clash with the task's.
    refs.retain(|name, _| !branch_ref(branch).starts_with(&format!("{name}/")));
    refs.extend(source.base.map(|base| (branch_ref(branch), base)));
    let saved = Snapshot::start(branch, refs, store::tree_of(&store, source.base)?);
    Ok(Area::new(folder, Some(source), saved))
}

fn describe(paths: TaskPaths, record: &Record, repos: &[Address]) -> Result<Workspace> {
    let (mut worktrees, mut identities, mut policies) = (Vec::new(), Vec::new(), Vec::new());
    let mut projects = Vec::new();
    for (area, source) in record.worktrees() {
        // The worktree of a repository that the task has dropped is still there, so its policy still holds.
        let store = Repository::open_bare(paths.store(&area.folder))?;
        let policy = store::read_file(&store, source.vouched, ".belay/policy.yaml")?;
        policies.extend(policy.map(|text| (area.folder.clone(), text)));
        if let Some(given) = repos.iter().find(|given| source.given.contains(given)) {
            let path = paths.root.join(&area.folder).to_string_lossy().into_owned();
            worktrees.push(Worktree { repo: given.to_string(), path, branch: record.branch.clone() });
            identities.push(source.remote.to_string());
            projects.push(Project {
                folder: area.folder.clone(),
                dir: paths.root.join(&area.folder),
                base: source.base.map(|id| id.to_string()),
                config: ProjectConfig::read(&store, source)?,
                is_set_up: area.is_set_up,
            });
        }
    }
    let cwd = match &worktrees[..] {
        [only] => only.path.clone().into(),
        _ => paths.root.clone(),
    };
    let mirrors = record.worktrees().map(|(_, source)| source.objects()).collect();
    Ok(Workspace {
        root: paths.root,
        cwd,
        worktrees,
        mirrors,
        identities,
        policies,
        projects,
        warnings: Vec::new(),
    })
}
