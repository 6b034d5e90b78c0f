//! Brings the base branch's newer commits into a worktree.

use belay_proto::Shown;

use super::Acting;
use crate::{
    Error, Result, Workspaces,
    address::Address,
    config::OwnerConfig,
    git::Git,
    layout, lfs,
    record::{Id, branch_ref},
    source::TRACKING,
    submodules::{self, Populated},
};

impl Workspaces {
    /// On a conflict the merge stays under way. The base moves once the task's branch holds the new commits.
    pub async fn update_from_base(&self, task_id: &str, shown: &Shown) -> Result<String> {
        let mut acting = self.act_on(task_id, shown).await?;
        acting.require_committed().await?;
        let branch = acting.base_branch()?;
        let (tip, caveat) = self.newest_base(&acting, &branch).await?;
        if let Some(head) = acting.area().saved.head_commit()
            && acting.contains(head, tip).await?
        {
            return Ok(format!("The task's branch is up to date with {branch}.{caveat}"));
        }
        let (store, staging) = (acting.store(), acting.task.paths.staging.clone());
        if acting.source.lfs {
            let git =
                lfs::in_store(&store, &acting.source, &acting.source.remote, "fetch Git LFS files".into())
                    .await?;
            git.args(["fetch", "origin", &tip.to_string()]).run().await?;
        }
        layout::remove_dir(&staging)?;
        layout::make_dir(&staging)?;
        let vouched =
            if layout::is_tasks_branch(&branch) { acting.source.vouched.unwrap_or(tip) } else { tip };
        let Populated { paths, warnings } =
            submodules::populate(&acting.source, &store, &staging, vouched, tip, &[]).await?;

        acting.record.areas[acting.index].updating_to = Some(tip);
        acting.task.save(&acting.record).await?;
        let merge = acting.script(include_str!("../scripts/update.sh"), format!("merge {branch}"));
        let merged = merge.args([&branch, &tip.to_string()]).arg(&staging).args(paths).run().await;
        layout::remove_dir(&staging)?;
        acting.save(&format!("Update from {branch}")).await?;
        merged?;
        let outcome = match &acting.area().conflicts {
            Some(paths) => format!("The update from {branch} has conflicts in {}.{caveat}", paths.join(", ")),
            None => format!("Updated from {branch} ({:.8}).{caveat}", tip.to_string()),
        };
        Ok([outcome].into_iter().chain(warnings).collect::<Vec<_>>().join("\n"))
    }

    /// Brings `origin/<branch>` in the worktree up to date, for an agent that is to merge it and cannot fetch.
    /// `upstream` takes the place of the task's remote.
    pub async fn fetch_base(
        &self,
        task_id: &str,
        repo: &str,
        branch: &str,
        upstream: Option<&str>,
    ) -> Result<()> {
        let mut acting = self.open_worktree(task_id, repo).await?;
        let from = upstream.map_or_else(|| Ok(acting.source.remote.clone()), Address::parse)?;
        if upstream.is_some() && from.local_path().is_some() {
            return Err(Error::Refused(format!("{from} is on this machine, so it is no forge's project")));
        }
        let tip = self.fetch_branch(&acting, &from, branch).await?;
        if acting.source.base_branch.as_deref() == Some(branch) {
            acting.record.areas[acting.index].updating_to = Some(tip);
            acting.task.save(&acting.record).await?;
        }
        let (root, action) =
            (std::slice::from_ref(&acting.task.paths.root), format!("update origin/{branch}"));
        let track = Git::confined(
            &acting.task,
            include_str!("../scripts/track.sh"),
            &[acting.source.objects()],
            root,
            action,
        );
        track.arg(acting.dir()).feed(format!("update {TRACKING}{branch} {tip}\n").as_bytes()).await.map(drop)
    }

    pub async fn abort_update(&self, task_id: &str, shown: &Shown) -> Result<String> {
        let mut acting = self.act_on(task_id, shown).await?;
        if acting.area().conflicts.is_none() {
            return Err(Error::Refused("no merge is under way".into()));
        }
        acting.script(include_str!("../scripts/abort.sh"), "abort the merge".into()).run().await?;
        acting.save("Aborted update").await?;
        Ok("The update was aborted.".into())
    }

    /// The branch in the user's repository, or the remote's if that is ahead of it. Also says if the remote is
    /// out of reach.
    async fn newest_base(&self, acting: &Acting, branch: &str) -> Result<(Id, String)> {
        let source = &acting.source;
        let Some(git_dir) = &source.local else {
            return Ok((self.fetch_branch(acting, &source.remote, branch).await?, String::new()));
        };
        let own = self.fetch_branch(acting, &Address::Path(git_dir.clone()), branch).await;
        if !source.has_remote() {
            return Ok((own?, String::new()));
        }
        match (own, self.fetch_branch(acting, &source.remote, branch).await) {
            (Ok(own), Ok(theirs)) if acting.contains(theirs, own).await? => Ok((theirs, String::new())),
            (Ok(own), Ok(theirs)) if acting.contains(own, theirs).await? => Ok((own, String::new())),
            (Ok(own), Ok(_)) => {
                Ok((own, format!(" Your {branch} has diverged from the remote's, and yours was used.")))
            }
            (Ok(own), Err(error)) => Ok((own, format!(" Your own {branch} was used, since Belay {error}"))),
            (Err(_), theirs) => Ok((theirs?, String::new())),
        }
    }

    /// Fetches into the mirror, so the user's repository is only read.
    pub(super) async fn fetch_branch(&self, acting: &Acting, from: &Address, branch: &str) -> Result<Id> {
        const FETCHED: &str = "refs/fetched";
        let (mirror, transport) = (&acting.source.mirror, OwnerConfig::of(&acting.source).await?.transport());
        let _turn = self.mirrors.lock(&mirror.to_string_lossy()).await;
        let git = || Git::host(mirror, format!("fetch {branch} from {from}")).config(&transport);
        let fetch =
            git().args(["fetch", "--quiet", "--no-tags", "--update-shallow", "--no-write-fetch-head", "--"]);
        fetch.arg(from.expose()).arg(format!("+{}:{FETCHED}", branch_ref(branch))).run().await?;
        let tip = git().args(["rev-parse", "--verify", FETCHED]).run().await?.stdout;
        Id::parse(tip.trim()).ok_or_else(|| Error::Refused(format!("{from} has no branch {branch}")))
    }
}
