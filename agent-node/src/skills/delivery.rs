//! Gives a session its skills, and counts those that it loads.

use std::{
    fmt::Write,
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    sync::Arc,
};

use belay_gate::ToolCall;
use belay_proto::{
    Assignment, Backend, Count, Proposal, SkillLoad,
    catalog::{
        skill::{FILE, Skill},
        usage::USES,
    },
    proposal::Edit,
};
use belay_workspace::Workspace;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::sync::watch;

use super::{
    Shelf, folder,
    ledger::Ledger,
    shelf::{Selection, slot},
    workspace::{self, SHARED_PLACE},
};
use crate::{
    Error, Result,
    machine::{Machine, blocking},
};

/// Of the list in the system prompt of a program that has no skills of its own.
const LISTING_BYTES: usize = 32 << 10;

pub struct Given {
    /// Holds a folder, or a link to one, for each skill. None when there are no skills.
    pub folder: Option<PathBuf>,
    /// What the session must be able to read.
    pub readable: Vec<PathBuf>,
    /// For the end of the system prompt.
    pub briefing: String,
    /// Why a skill is missing.
    pub problems: Vec<String>,
    wanted: Vec<String>,
    selection: Arc<Selection>,
    /// The repository's own, which stand in for the catalog's of the same name.
    own: Vec<String>,
    edits: watch::Receiver<()>,
}

/// The task's list, else the agent's. Empty for all.
fn wanted(assignment: &Assignment) -> &[String] {
    match &assignment.agent {
        Some(agent) if assignment.skills.is_empty() => &agent.skills,
        _ => &assignment.skills,
    }
}

pub async fn deliver(
    machine: &Machine,
    assignment: &Assignment,
    session_folder: &Path,
    workspace: &Workspace,
) -> Result<Given> {
    let (edits, wanted) = (machine.catalog.watch_skills(), wanted(assignment).to_vec());
    let (selection, mut problems) = machine.skills.stock(machine, &wanted).await?;
    let backend = assignment.agent.as_ref().map(|agent| agent.backend()).unwrap_or_default();
    let is_tasks_own = assignment.errand.is_none() && !assignment.task_id.is_empty();
    let task_folder = is_tasks_own.then(|| machine.sessions_folder(&assignment.task_id)).transpose()?;
    let (shelf, folder, root) = (Shelf::path(machine), session_folder.join("skills"), workspace.root.clone());
    let worktrees = Vec::from_iter(workspace.worktrees.iter().map(|worktree| PathBuf::from(&worktree.path)));
    // Codex finds these by itself, and would list them twice.
    let found_anyway = (backend == Backend::Codex).then(|| workspace.cwd.join(SHARED_PLACE));

    blocking(move || {
        let (skills, unreadable) = workspace::read(&root, &worktrees);
        let own = Vec::from_iter(skills.iter().map(|(_, skill)| skill.name.clone()));
        let missing = wanted.iter().filter(|name| !selection.contains_key(*name) && !own.contains(name));
        problems.extend(missing.map(|name| format!("`{name}` is neither the team's nor this node owner's")));
        problems.extend(unreadable);

        let copied = skills.into_iter().filter(|(place, _)| Some(place) != found_anyway.as_ref());
        let copied = Vec::from_iter(copied.map(|(_, skill)| skill));
        let linked = Vec::from_iter(selection.values().filter(|item| !own.contains(&item.title)));
        let mut briefing = String::new();
        if backend == Backend::Acp {
            let described = copied.iter().map(|skill| (&skill.name, &skill.description));
            briefing =
                listing(&folder, described.chain(linked.iter().map(|item| (&item.title, &item.description))));
        }
        let links = Vec::from_iter(linked.iter().map(|item| slot(&shelf, item).join(&item.title)));
        let any = !copied.is_empty() || !links.is_empty();
        fill(&folder, copied, &links).map_err(Error::file(&folder))?;
        if backend == Backend::Tmux {
            super::hooks::strip(&folder).map_err(Error::file(&folder))?;
        }

        if let Some(task_folder) = task_folder {
            let drafts = root.join(SHARED_PLACE);
            let _ = write!(
                briefing,
                "\n\nIf you are asked to add or improve a skill, write it to {}/NAME/{FILE}.",
                drafts.display()
            );
            let ledger = Ledger::read(&task_folder)?
                .unwrap_or_else(|| Ledger::new(root, own.iter().cloned().collect()));
            ledger.note(&task_folder, worktrees, &selection)?;
        }
        // A session with a list sees only the skills on it.
        let mut readable = if wanted.is_empty() && !links.is_empty() { vec![shelf] } else { links };
        let folder = any.then_some(folder);
        readable.extend(folder.clone());
        Ok(Given { folder, readable, briefing, problems, wanted, selection, own, edits })
    })
    .await
}

fn fill(folder: &Path, copied: Vec<Skill>, links: &[PathBuf]) -> io::Result<()> {
    folder::remove(folder)?;
    fs::create_dir_all(folder)?;
    copied.into_iter().try_for_each(|skill| folder::write_for_agents(folder, &skill.name, skill.content))?;
    links.iter().try_for_each(|target| symlink(target, folder.join(target.file_name().unwrap_or_default())))
}

fn listing<'a>(folder: &Path, skills: impl Iterator<Item = (&'a String, &'a String)>) -> String {
    let mut lines = String::new();
    for (name, description) in skills {
        if lines.len() > LISTING_BYTES {
            lines += "\n- There are more in that folder.";
            break;
        }
        let _ = write!(lines, "\n- {name}: {}", description.replace('\n', " "));
    }
    if lines.is_empty() {
        return lines;
    }
    format!(
        "\n\nYou have these skills. When one fits, read {}/NAME/{FILE} and follow it.{lines}",
        folder.display()
    )
}

impl Given {
    pub fn is_outdated(&self, assignment: &Assignment) -> bool {
        self.wanted != wanted(assignment) || self.edits.has_changed().unwrap_or(true)
    }

    /// A use for each of the catalog's skills that the call loads, by the program's own tool or by reading its file.
    /// The proposal's id makes it count once for a task.
    pub fn uses_in(&self, call: &ToolCall, task_id: &str) -> Vec<Proposal> {
        let text = |key: &str| call.input[key].as_str().unwrap_or_default();
        let names = match call.tool.as_str() {
            "Skill" => vec![text("skill").trim_start_matches('/')],
            "Read" => read_in(text("file_path")),
            "Bash" => read_in(text("command")),
            _ => return Vec::new(),
        };
        let loaded = names.into_iter().filter_map(|name| self.selection.get(name));
        let count = |item: &belay_proto::Item| {
            let load = Some(SkillLoad { task_id: task_id.into(), digest: item.digest.clone() });
            Proposal {
                id: hex::encode(Sha256::digest(
                    json!([task_id, item.key().personal, item.title]).to_string(),
                )),
                key: item.key.clone(),
                edit: Some(Edit::Count(Count { counter: USES.into(), delta: 1, load })),
                ..Proposal::default()
            }
        };
        loaded.filter(|item| !self.own.contains(&item.title)).map(count).collect()
    }
}

/// The NAME of each `/NAME/SKILL.md` in a path or a command.
fn read_in(text: &str) -> Vec<&str> {
    let folders = text.match_indices(FILE).filter_map(|(at, _)| text[..at].strip_suffix('/'));
    folders.filter_map(|folder| Some(folder.rsplit_once('/')?.1)).collect()
}
