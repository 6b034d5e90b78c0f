//! Starts a checkpoint's sandboxes while the agent still works, so that the turn's end does not wait for them.

use std::{
    os::unix::fs::MetadataExt,
    sync::{Mutex, PoisonError},
};

use crate::{
    Result, Task, Workspaces,
    capture::{Depth, Mode},
    git::Started,
    record::Area,
};

/// A waiting script for each worktree. Dropping it ends them.
#[derive(Default)]
pub struct StandBy(Mutex<Vec<Waiting>>);

struct Waiting {
    area: Area,
    folders: Vec<Option<(u64, u64)>>,
    script: Started,
}

impl Workspaces {
    /// For the next [`Self::checkpoint_with`].
    pub async fn stand_by(&self, task_id: &str) -> Result<StandBy> {
        let task = self.lock(task_id).await?;
        let Some(record) = task.load().await? else { return Ok(StandBy::default()) };
        let mut all = Vec::new();
        for (area, _) in record.worktrees() {
            let script = task.start_capture(&record, area, Mode::Git, Depth::Quick).await?;
            all.push(Waiting { area: area.clone(), folders: folders(&task, area), script });
        }
        Ok(StandBy(all.into()))
    }
}

impl StandBy {
    /// None if the area was saved since, or a folder was replaced: the script would see the old one.
    pub(crate) fn take(&self, task: &Task, area: &Area) -> Option<Started> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut found = all.extract_if(.., |waiting| waiting.area == *area).next()?;
        (found.folders == folders(task, area) && found.script.is_running()).then_some(found.script)
    }
}

/// Their devices and inodes, which cannot be used again while a sandbox has them mounted.
fn folders(task: &Task, area: &Area) -> Vec<Option<(u64, u64)>> {
    let (read, scratch) = task.capture_mounts(area);
    let found = read.iter().chain([&scratch]).map(|folder| folder.symlink_metadata().ok());
    found.map(|folder| folder.map(|folder| (folder.dev(), folder.ino()))).collect()
}
