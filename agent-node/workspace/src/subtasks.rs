//! Brings subtasks' branches into their parent's worktrees, for its agent to merge.

use git2::Repository;

use crate::{Result, Task, Workspaces, blocking, git::Git, layout, record::Record, store};

impl Workspaces {
    /// Gives each worktree the subtasks' last checkpoints in its repository, under their branches' names. No file
    /// changes. Returns warnings, since one subtask's failure costs neither the others nor the task anything.
    pub async fn gather(&self, task_id: &str, subtask_ids: &[String]) -> Vec<String> {
        let mut warnings = Vec::new();
        for id in subtask_ids {
            if let Err(error) = self.gather_one(task_id, id).await {
                warnings.push(format!("The branch of subtask {id:.8} is not in the worktree: {error}"));
            }
        }
        warnings
    }

    async fn gather_one(&self, task_id: &str, subtask_id: &str) -> Result<()> {
        let (task, subtask) = (self.lock(task_id).await?, self.home.task(subtask_id)?);
        // A record is replaced in one step and a store only grows, so the subtask's lock is not needed.
        match (task.load().await?, subtask.load().await?) {
            (Some(ours), Some(theirs)) => task.fetch_from(&ours, &subtask, &theirs).await,
            _ => Ok(()),
        }
    }
}

impl Task {
    async fn fetch_from(&self, ours: &Record, subtask: &layout::TaskPaths, theirs: &Record) -> Result<()> {
        for (area, source) in theirs.worktrees() {
            let Some((own, _)) = ours.worktrees().find(|(_, own)| own.mirror == source.mirror) else {
                continue;
            };
            let lender = subtask.store(&area.folder);
            let (path, area, branch) = (lender.clone(), area.clone(), theirs.branch.clone());
            let work = blocking(move || store::work_commit(&Repository::open_bare(path)?, &area, &branch));
            let Some(work) = work.await? else { continue };
            let (read, root) = ([source.objects(), lender.clone()], std::slice::from_ref(&self.paths.root));
            let action = format!("fetch {}", theirs.branch);
            Git::confined(self, include_str!("scripts/gather.sh"), &read, root, action)
                .args([self.paths.root.join(&own.folder), lender])
                .args([theirs.branch.clone(), work.to_string()])
                .args(source.vouched.map(|shared| format!("^{shared}")))
                .run()
                .await?;
        }
        Ok(())
    }
}
