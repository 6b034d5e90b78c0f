//! Saves every area of a workspace, and says what could not be saved.

use std::{fmt, fs};

use git2::Repository;

use crate::{
    Error, Result, StandBy, Task, Workspaces, blocking,
    capture::{Depth, Finding},
    layout::{self, TaskPaths},
    lfs,
    record::{Area, Id, Record},
    store,
};

pub struct Warning {
    area: String,
    finding: Finding,
    /// Whether removing the workspace would lose something.
    pub at_risk: bool,
}

impl Workspaces {
    /// Saves the task's work out of the agent's reach, and puts it on the task's branch in each local repository.
    /// If files changed, the history lists it under `label`. Returns the warnings that the checkpoint before did not give.
    pub async fn checkpoint(&self, task_id: &str, label: &str) -> Result<Vec<String>> {
        self.checkpoint_with(task_id, label, StandBy::default()).await
    }

    pub async fn checkpoint_with(
        &self,
        task_id: &str,
        label: &str,
        stand_by: StandBy,
    ) -> Result<Vec<String>> {
        let task = Task { stand_by, ..self.lock(task_id).await? };
        let Some(mut record) = task.load().await? else { return Ok(Vec::new()) };
        let mut warnings: Vec<_> = task
            .checkpoint(&mut record, Depth::Quick, Some(label))
            .await?
            .iter()
            .map(Warning::to_string)
            .collect();
        if record.warned == warnings {
            return Ok(Vec::new());
        }
        let before = std::mem::replace(&mut record.warned, warnings.clone());
        task.save(&record).await?;
        warnings.retain(|warning| !before.contains(warning));
        Ok(warnings)
    }
}

impl Task {
    pub(crate) async fn checkpoint(
        &self,
        record: &mut Record,
        depth: Depth,
        label: Option<&str>,
    ) -> Result<Vec<Warning>> {
        let (mut warnings, mut failure, before) = (Vec::new(), None::<Error>, record.clone());
        for index in 0..record.areas.len() {
            // One area's failure must not cost the others their checkpoint.
            let saved = self.save_area(record, index, depth).await;
            let published = self.publish_work(record, index).await;
            let mut findings = Vec::new();
            for outcome in [saved, published] {
                match outcome {
                    Ok(found) => findings.extend(found),
                    Err(error) => failure = failure.or(Some(error)),
                }
            }
            let area = &record.areas[index];
            warnings.extend(findings.into_iter().map(|finding| Warning {
                area: area.label().to_owned(),
                at_risk: match finding {
                    Finding::Note(_) => false,
                    Finding::NoHistory(_) => layout::exists(&self.paths.root.join(&area.folder).join(".git")),
                    Finding::Unsaved(_) => true,
                },
                finding,
            }));
        }
        if let Some(label) = label {
            record.mark(label);
        }
        if *record != before {
            self.save(record).await?;
        }
        failure.map_or(Ok(warnings), Err)
    }

    /// The caller saves the record.
    pub(crate) async fn save_area(
        &self,
        record: &mut Record,
        index: usize,
        depth: Depth,
    ) -> Result<Vec<Finding>> {
        let area = &record.areas[index];
        if !layout::is_folder(&self.paths.root) || self.is_unused(record, area) {
            return Ok(Vec::new());
        }
        let dir = self.paths.root.join(&area.folder);
        if !layout::is_folder(&dir) {
            let text = "its folder was removed or replaced; the last checkpoint is kept".to_owned();
            return Ok(vec![if layout::exists(&dir) { Finding::Unsaved(text) } else { Finding::Note(text) }]);
        }
        let capture = self.capture(record, area, depth).await?;
        if capture.snapshot != area.saved || capture.conflicts != area.conflicts {
            let (paths, mut area) = (self.paths.clone(), area.clone());
            area.keep(capture.snapshot);
            area.conflicts = capture.conflicts;
            record.areas[index] = blocking(move || settle(&paths, area)).await?;
        }
        Ok(capture.findings)
    }

    /// Most workspaces hold nothing but their worktrees.
    pub(crate) fn is_unused(&self, record: &Record, area: &Area) -> bool {
        let is_worktree =
            |entry: fs::DirEntry| record.worktrees().any(|(area, _)| entry.file_name() == *area.folder);
        area.source.is_none()
            && area.saved.files == Id::empty_tree()
            && fs::read_dir(&self.paths.root)
                .is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_worktree)))
    }
}

/// Does what a new snapshot calls for: keeps its Git LFS content, and ends an update that it completes.
fn settle(paths: &TaskPaths, mut area: Area) -> Result<Area> {
    let (store, head) = (paths.store(&area.folder), area.saved.head_commit());
    let Some(source) = &mut area.source else { return Ok(area) };
    if source.lfs {
        lfs::collect(&paths.scratch(&area.folder), &store)?;
        lfs::collect(&paths.root.join(&area.folder).join(".git"), &store)?;
    }
    if let (Some(head), Some(tip)) = (head, area.updating_to)
        && store::contains(&Repository::open_bare(store)?, head, tip)
    {
        source.move_base(tip);
        (area.updating_to, area.is_set_up) = (None, false);
    }
    Ok(area)
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "In {}, {}", self.area, self.finding)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Note(text) | Self::Unsaved(text) => f.write_str(text),
            Self::NoHistory(cause) => write!(
                f,
                "the git directory cannot be used ({cause}), so only the files were saved, on top of the last \
                 commit seen; repair or remove its .git"
            ),
        }
    }
}
