//! Opens and merges a task's pull requests.

use std::sync::Arc;

use belay_forge::{Forge, Project, Proposal};
use belay_proto::{
    Empty, GitAction, MergePullRequest, OpenPullRequest, PullRequest, PullState, Shown, git_action::Kind,
};
use belay_workspace::Branch;

use super::{accounts, mask, record};
use crate::{Error, Result, machine::Machine, review, router::Sessions};

const TOOL: &str = "PullRequest";

pub async fn open(
    machine: &Arc<Machine>,
    sessions: &Sessions,
    mut wanted: OpenPullRequest,
    by: &str,
) -> Result<PullRequest> {
    let task_id = &wanted.task_id;
    // This saves the worktree, which the owner may have changed since the agent's turn.
    machine.workspaces.status(task_id).await?;
    let branch = choose(machine.workspaces.branches(task_id).await?, &wanted.repo)?;
    let (forge, own) = accounts::reach(machine, &branch.remote).await?;
    let no_fork = || Error::Refused(format!("{own} is not a fork, so it has no upstream; ask {own} itself"));
    let project =
        if wanted.upstream { forge.upstream(&own).await?.ok_or_else(no_fork)? } else { own.clone() };
    if branch.commits.is_empty() {
        return Err(Error::Refused(format!(
            "{} has no commits of the task's; commit its work first",
            branch.folder
        )));
    }
    if branch.has_uncommitted && !wanted.committed_only {
        return Err(Error::Refused(format!(
            "{} has uncommitted changes; commit them, or leave them out with `--committed-only`",
            branch.folder
        )));
    }
    let push = GitAction {
        task_id: task_id.clone(),
        shown: Some(Shown { repo: branch.folder.clone(), head: wanted.head, ..Default::default() }),
        kind: Some(Kind::Push(Empty {})),
        by: by.into(),
        ..Default::default()
    };
    review::act(machine, sessions, push).await?;

    if let Some(number) = forge.find_pull(&own, &project, &branch.name).await? {
        let earlier = forge.pull(&project, number).await?;
        if earlier.state() == PullState::Open {
            return Ok(shown(machine, earlier, &branch.folder));
        }
    }
    let base = match Some(wanted.base).filter(|base| !base.is_empty()).or(branch.base) {
        Some(base) => base,
        None => forge.repository(&project).await?.default_branch,
    };
    mask(machine, [&mut wanted.title, &mut wanted.body]);
    let proposal = Proposal {
        branch: &branch.name,
        base: &base,
        title: &wanted.title,
        body: &wanted.body,
        draft: wanted.draft,
    };
    record(machine, task_id, by, TOOL, format!("Ask to merge {} into {base} of {project}", branch.name))
        .await?;
    let number = forge.open_pull(&own, &project, &proposal).await?;
    look(machine, &*forge, &project, number, &branch.folder).await
}

pub async fn merge(machine: &Machine, wanted: MergePullRequest, by: &str) -> Result<PullRequest> {
    let (forge, project) = accounts::reach(machine, &wanted.project).await?;
    let summary = format!("Merge number {} of {} at {:.7}", wanted.number, wanted.project, wanted.head);
    record(machine, &wanted.task_id, by, TOOL, summary).await?;
    forge.merge(&project, wanted.number, &wanted.head, wanted.method()).await?;
    look(machine, &*forge, &project, wanted.number, "").await
}

async fn look(
    machine: &Machine,
    forge: &dyn Forge,
    project: &Project,
    number: u64,
    repo: &str,
) -> Result<PullRequest> {
    Ok(shown(machine, forge.pull(project, number).await?, repo))
}

/// As it is kept on the task.
pub fn shown(machine: &Machine, mut pull: PullRequest, repo: &str) -> PullRequest {
    pull.checks.iter_mut().for_each(|check| check.detail.clear());
    let checks = pull.checks.iter_mut().flat_map(|check| [&mut check.name, &mut check.url]);
    mask(machine, checks.chain([&mut pull.title, &mut pull.problem]));
    PullRequest { repo: repo.to_owned(), ..pull }
}

fn choose(mut branches: Vec<Branch>, folder: &str) -> Result<Branch> {
    let folders = branches.iter().map(|branch| branch.folder.as_str()).collect::<Vec<_>>().join(", ");
    branches.retain(|branch| folder.is_empty() || branch.folder == folder);
    match (branches.pop(), branches.is_empty()) {
        (Some(branch), true) => Ok(branch),
        _ if folders.is_empty() => {
            Err(Error::Refused("the task has no worktree; give it a repository and start it".into()))
        }
        _ => Err(Error::Refused(format!("name one of the task's repositories with `--repo`: {folders}"))),
    }
}
