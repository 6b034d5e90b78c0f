//! Removes a workspace, once all of its work is saved.

use std::fs::{self, File};

use crate::{Error, Result, Workspaces, aside, blocking, capture::Depth, layout};

const MAX_REASONS: usize = 20;

impl Workspaces {
    /// Returns whether there was a workspace. Its checkpoints stay, for `diff` and `prepare`. The task's agent
    /// must have ended.
    pub async fn clean(&self, task_id: &str) -> Result<bool> {
        let task = self.lock(task_id).await?;
        let Some(mut record) = task.load().await?.filter(|_| layout::is_folder(&task.paths.root)) else {
            return Ok(false);
        };
        task.bring_back(&mut record).await?;
        let warnings = task.checkpoint(&mut record, Depth::Thorough, None).await?;
        let nested = task.find_nested(&record).await?;
        let at_risk = warnings.iter().filter(|warning| warning.at_risk).map(ToString::to_string);
        let reasons: Vec<_> = at_risk.chain(nested.stuck).take(MAX_REASONS).collect();
        if !reasons.is_empty() {
            return Err(Error::WouldLose { root: task.paths.root, reasons });
        }
        if !nested.movable.is_empty() {
            record.aside = nested.movable;
            task.save(&record).await?;
        }
        blocking(move || {
            let paths = &task.paths;
            // The record is about to be the only way back to the work.
            File::open(&paths.private).and_then(|dir| dir.sync_all()).map_err(Error::io(&paths.private))?;
            if record.aside.is_empty() {
                layout::remove_dir(&paths.staging)?;
                layout::make_dir(&paths.staging)?;
                fs::rename(&paths.root, &paths.staging).map_err(Error::io(&paths.root))?;
                layout::remove_dir(&paths.staging)?;
            } else {
                aside::remove_all_but(paths, &record.aside)?;
            }
            record.areas.iter().try_for_each(|area| layout::remove_dir(&paths.scratch(&area.folder)))?;
            Ok(true)
        })
        .await
    }
}
