//! The heartbeat's preflight: how a task's pull requests stand, and what on them the agent has yet to hear of.

use belay_forge::{Forge, Project, Remark};
use belay_proto::{
    Mergeability, PullCheck, PullCheckState, PullRequest, PullState, Survey, SurveyQuery, forge::CHECKLIST,
    survey::Finding,
};
use belay_workspace::Branch;

use super::{accounts, checklist, mask, pulls};
use crate::{
    Result,
    machine::{Machine, blocking},
    session::fit,
};

/// The rest wait for the next beat.
const MAX_FINDINGS: usize = 20;
/// Failures past these are only named: the jobs of a matrix tend to fail alike.
const MAX_LOGS: usize = 3;
const QUOTE_BYTES: usize = 10 << 10;

struct Surveyor<'a> {
    machine: &'a Machine,
    query: &'a SurveyQuery,
    found: Survey,
}

pub async fn take(machine: &Machine, query: SurveyQuery) -> Result<Survey> {
    // Also the values of the files that were copied into the worktree.
    machine.masker_for(&query.task_id).await?;
    let mut surveyor = Surveyor { machine, query: &query, found: Survey::default() };
    for known in &query.known {
        surveyor.look_again(known).await;
    }
    for branch in machine.workspaces.branches(&query.task_id).await? {
        if let Err(error) = surveyor.account_for(&branch).await {
            surveyor
                .found
                .problems
                .push(format!("cannot look for a pull request of {}: {error}", branch.folder));
        }
    }

    let (mut found, root) = (surveyor.found, machine.workspaces.root(&query.task_id)?);
    match blocking(move || Ok(checklist::read(&root))).await? {
        Ok(text) => found.checklist = text,
        Err(error) => found.problems.push(format!("cannot read {CHECKLIST}: {error}")),
    }
    mask(machine, found.problems.iter_mut().chain([&mut found.checklist]));
    Ok(found)
}

impl Surveyor<'_> {
    async fn look_again(&mut self, known: &PullRequest) {
        if known.state() == PullState::Merged {
            return self.found.pulls.push(known.clone());
        }
        let looked = async {
            let (forge, project) = accounts::reach(self.machine, &known.project).await?;
            self.look(&*forge, &project, known.number, &known.repo).await
        };
        if let Err(error) = looked.await {
            self.found.pulls.push(pulls::shown(self.machine, known.unseen(error.to_string()), &known.repo));
        }
    }

    /// Finds a pull request that was opened on the forge itself, and notes commits that none has.
    async fn account_for(&mut self, branch: &Branch) -> Result<()> {
        let is_open = |pull: &PullRequest| pull.repo == branch.folder && pull.state() == PullState::Open;
        let Some((head, earlier)) = branch.commits.split_first() else { return Ok(()) };
        if self.found.pulls.iter().any(is_open) {
            return Ok(());
        }
        // Listed first, so that it stays listed if the forge does not answer.
        self.found.unproposed.push(branch.folder.clone());
        if let Some((forge, own)) = accounts::find(self.machine, &branch.remote).await? {
            let upstream = forge.upstream(&own).await?;
            for project in [&own].into_iter().chain(&upstream) {
                if let Some(number) = forge.find_pull(&own, project, &branch.name).await?
                    && !self
                        .found
                        .pulls
                        .iter()
                        .any(|pull| pull.repo == branch.folder && pull.number == number)
                {
                    self.look(&*forge, project, number, &branch.folder).await?;
                }
            }
        }
        // A head that is not the task's is either built on the push, or was since amended here.
        let has_all = |pull: &PullRequest| {
            let builds_on = branch.is_pushed && !earlier.contains(&pull.head);
            pull.repo == branch.folder && (pull.head == *head || builds_on)
        };
        if self.found.pulls.iter().any(|pull| is_open(pull) || has_all(pull)) {
            self.found.unproposed.pop();
        }
        Ok(())
    }

    async fn look(&mut self, forge: &dyn Forge, project: &Project, number: u64, repo: &str) -> Result<()> {
        let pull = forge.pull(project, number).await?;
        if self.query.gather && pull.state() == PullState::Open {
            self.gather(forge, project, &pull, repo).await;
        }
        self.found.pulls.push(pulls::shown(self.machine, pull, repo));
        Ok(())
    }

    async fn gather(&mut self, forge: &dyn Forge, project: &Project, pull: &PullRequest, repo: &str) {
        let label = pull.label();
        if pull.mergeability() == Mergeability::Conflicts {
            let fetched = self.fetch_base(forge, project, repo, &pull.base).await;
            let advice = match fetched {
                Ok(()) => "Belay has fetched that branch under `origin/`, so you can merge it",
                Err(_) => "Belay could not fetch that branch",
            };
            let heading = format!("{label} conflicts with the branch that it is to be merged into. {advice}");
            self.add(format!("{} conflict {}", pull.url, pull.head), heading, pull.base.clone());
        }
        let failed = pull.checks.iter().filter(|check| check.state() == PullCheckState::Failed);
        for (at, check) in failed.enumerate() {
            let PullCheck { id, name, detail, job, .. } = check;
            let key = format!("{} {id}", pull.url);
            let log = match *job != 0 && at < MAX_LOGS && self.is_new(&key) {
                true => {
                    forge.log_tail(project, check).await.unwrap_or_else(|error| format!("No log: {error}"))
                }
                false => String::new(),
            };
            self.add(key, format!("A check failed on {label}"), format!("{name}\n{detail}\n{log}"));
        }
        match forge.remarks(project, pull.number).await {
            Err(error) => self.found.problems.push(format!("cannot read the comments on {label}: {error}")),
            Ok(remarks) => {
                for remark in remarks {
                    self.add(
                        format!("{} {}", pull.url, remark.id),
                        format!("A new comment on {label}"),
                        words(remark),
                    );
                }
            }
        }
    }

    /// A fork's own copy of the branch may be far behind its upstream's.
    async fn fetch_base(&self, forge: &dyn Forge, project: &Project, repo: &str, base: &str) -> Result<()> {
        let (workspaces, task_id) = (&self.machine.workspaces, &self.query.task_id);
        let mut upstream = None;
        if let Some(branch) = workspaces.branches(task_id).await?.iter().find(|branch| branch.folder == repo)
            && let Some((_, own)) = accounts::find(self.machine, &branch.remote).await?
            && own != *project
        {
            let found = forge.repository(project).await?;
            upstream = Some(if branch.remote.starts_with("http") { found.https_url } else { found.ssh_url });
        }
        Ok(workspaces.fetch_base(task_id, repo, base, upstream.as_deref()).await?)
    }

    fn is_new(&self, key: &String) -> bool {
        self.found.findings.len() < MAX_FINDINGS && !self.query.told.contains(key)
    }

    fn add(&mut self, key: String, heading: String, mut quote: String) {
        if self.is_new(&key) {
            fit(&self.machine.masker.borrow(), &mut quote, QUOTE_BYTES);
            self.found.findings.push(Finding { key, heading, quote });
        }
    }
}

fn words(Remark { author, place, text, .. }: Remark) -> String {
    match place {
        Some((path, Some(line))) => format!("{author}, on {path} line {line}:\n{text}"),
        Some((path, None)) => format!("{author}, on {path}:\n{text}"),
        None => format!("{author}:\n{text}"),
    }
}
