//! What a conversation needs of the node: an approved directory to work in, its files, and git's view of it.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    time::Duration,
};

use belay_gate::{Disk, Outcome, Policy, PolicyFile, Scene, ToolCall, Verdict};
use belay_proto::{
    Assignment, AuditRecord, ConversationQuery, GitView, MAX_ATTACHMENT_BYTES, PermissionMode,
    conversation_query::Kind, reply::Body,
};
use belay_sandbox::Plan;
use belay_workspace::Workspace;
use rustix::fs::{Mode, OFlags, open, openat};
use serde_json::json;
use tokio::sync::mpsc;

use crate::{
    Error, Result, audit,
    machine::{Machine, blocking},
    script::Script,
    session::user_home,
};

const GIT_LIMIT: Duration = Duration::from_secs(30);
const REPOSITORY_POLICY: &str = ".belay/policy.yaml";

pub async fn answer(machine: &Machine, query: ConversationQuery) -> Result<Body> {
    Ok(match &query.kind {
        Some(Kind::ListDirectories(_)) => {
            let approved = machine.policy().approved_directories(&user_home());
            Body::Text(approved.iter().map(|directory| format!("{}\n", directory.display())).collect())
        }
        Some(Kind::CheckDirectory(_)) => {
            Body::Text(approved(machine, &query.directory)?.to_string_lossy().into_owned())
        }
        Some(Kind::ReadFile(path)) => Body::Content(read_file(machine, &query, path).await?),
        Some(Kind::Git(view)) => {
            Body::Text(git(machine, &query, GitView::try_from(*view).unwrap_or_default()).await?)
        }
        None => return Err(Error::Refused("this node does not know the query; upgrade Belay there".into())),
    })
}

/// The directory itself, with no worktree and no checkpoints.
pub fn workspace(machine: &Machine, directory: &str) -> Result<Workspace> {
    let root = approved(machine, directory)?;
    let file = root.join(REPOSITORY_POLICY);
    let policies = match file.canonicalize().and_then(|real| read_below(&root, &real)) {
        Ok(yaml) => vec![(directory.to_owned(), String::from_utf8_lossy(&yaml).into_owned())],
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        Err(error) => return Err(Error::file(file)(error)),
    };
    Ok(Workspace { cwd: root.clone(), root, policies, ..Workspace::default() })
}

/// A looser mode than the agent's own needs the owner's word at the node, as a looser agent does.
pub fn require_accepted_mode(machine: &Machine, assignment: &Assignment) -> Result<()> {
    let is_auto = assignment.conversation.as_ref().is_some_and(|own| own.mode() == PermissionMode::Allow);
    let was_auto =
        assignment.agent.as_ref().is_some_and(|own| own.permission_mode() == PermissionMode::Allow);
    if is_auto && !was_auto && !machine.catalog.trusts_owner() && !machine.settings.auto_conversations {
        return Err(Error::Refused(
            "this node does not take /auto from its server; go on with /edit, or consent with \
             `auto_conversations: true` in the node's config.yaml"
                .into(),
        ));
    }
    Ok(())
}

/// The real path of an approved directory, or of a folder below one.
fn approved(machine: &Machine, given: &str) -> Result<PathBuf> {
    let home = user_home();
    let listed = machine.policy().approved_directories(&home);
    // An agent could replace one that lies inside another with a link to anywhere.
    let is_outermost = |one: &&PathBuf| !listed.iter().any(|other| other != *one && one.starts_with(other));
    let mut roots = listed.iter().filter(is_outermost).filter_map(|root| root.canonicalize().ok());
    let real = below(&home, Path::new(given)).canonicalize().ok().filter(|real| {
        real.is_dir() && !real.starts_with(&machine.home) && roots.any(|root| real.starts_with(root))
    });
    let is_readable = |real: &PathBuf| {
        judge_read(machine, &machine.policy(), vec![real.clone()], real).outcome != Outcome::Deny
    };
    real.filter(is_readable).ok_or_else(|| {
        Error::Refused(format!(
            "{given} is not a folder that this node has approved; add it to `approved_directories` in the node's \
             policy.yaml"
        ))
    })
}

/// `path` as seen from `folder`, with `~` for the owner's home.
fn below(folder: &Path, path: &Path) -> PathBuf {
    path.strip_prefix("~").map_or_else(|_| folder.join(path), |rest| user_home().join(rest))
}

/// A rule's relative paths start from each of `roots`.
fn judge_read(machine: &Machine, policy: &Policy, roots: Vec<PathBuf>, path: &Path) -> Verdict {
    let scene = Scene {
        cwd: roots.first().cloned().unwrap_or_default(),
        workspace: roots,
        home: user_home(),
        belay_home: machine.home.clone(),
        sandboxed: machine.launcher.is_sandboxed(),
        ..Scene::default()
    };
    let call = ToolCall { tool: "Read".into(), input: json!({"file_path": path.to_string_lossy()}) };
    belay_gate::judge(&call, policy, &[], &scene, &Disk::default())
}

/// Only what the conversation's agent could read unasked, where it works, and nothing that holds a secret.
async fn read_file(machine: &Machine, query: &ConversationQuery, given: &str) -> Result<Vec<u8>> {
    let empty = || Error::Refused("the conversation has no files yet; write to its agent first".into());
    let Workspace { root, worktrees, policies, .. } = match query.directory.as_str() {
        "" => machine.workspaces.find(&query.task_id).await?.ok_or_else(empty)?,
        directory => workspace(machine, directory)?,
    };
    let mut policy = machine.policy();
    for (name, yaml) in &policies {
        policy.repositories.push(PolicyFile::parse(name, yaml)?);
    }
    let mut roots = vec![root.clone()];
    roots.extend(worktrees.into_iter().map(|worktree| PathBuf::from(worktree.path)));
    let path = below(&root, Path::new(given));
    let real = path.canonicalize().map_err(Error::file(&path))?;
    let verdict = judge_read(machine, &policy, roots, &real);
    let masker = machine.masker_for(&query.task_id).await?;
    let content = blocking(move || {
        if verdict.outcome != Outcome::Allow {
            return Ok(Err(verdict.reason));
        }
        Ok(read_below(&root, &real).map_err(|error| error.to_string()).and_then(|content| {
            let text = String::from_utf8_lossy(&content);
            let is_clean = masker.mask(&text) == text;
            if is_clean { Ok(content) } else { Err("it holds a secret".into()) }
        }))
    })
    .await?;
    let summary = machine.masker.borrow().mask(&path.to_string_lossy()).into_owned();
    let record = AuditRecord {
        at: crate::now(),
        task_id: query.task_id.clone(),
        session_id: query.session_id.clone(),
        tool: "SendFile".into(),
        input_json: json!({"file_path": summary}).to_string(),
        summary,
        verdict: if content.is_ok() { Outcome::Allow } else { Outcome::Deny }.to_string(),
        by: if content.is_ok() { query.by.clone() } else { "policy".into() },
        reason: content.as_ref().err().cloned().unwrap_or_default(),
        ..Default::default()
    };
    audit::keep(machine, record).await?;
    content.map_err(|why| Error::Refused(format!("{given} stays on the node: {why}")))
}

/// Follows no link, since a running agent could put one on the path after it was judged.
fn read_below(root: &Path, real: &Path) -> io::Result<Vec<u8>> {
    let inner =
        real.strip_prefix(root).map_err(|_| io::Error::other("it is outside the conversation's folder"))?;
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let step = |folder: OwnedFd, name| openat(folder, name, flags, Mode::empty());
    let file = File::from(inner.iter().try_fold(open(root, flags, Mode::empty())?, step)?);
    let is_fit = |about: fs::Metadata| about.is_file() && about.len() <= MAX_ATTACHMENT_BYTES as u64;
    if !is_fit(file.metadata()?) {
        let limit = MAX_ATTACHMENT_BYTES >> 20;
        return Err(io::Error::other(format!("it is not a plain file of at most {limit} MiB")));
    }
    let mut content = Vec::new();
    file.take(MAX_ATTACHMENT_BYTES as u64).read_to_end(&mut content)?;
    Ok(content)
}

/// In a read-only sandbox with no network, since agents can write the repository's settings.
async fn git(machine: &Machine, query: &ConversationQuery, view: GitView) -> Result<String> {
    if !machine.launcher.is_sandboxed() {
        return Err(Error::Refused("this node has no sandbox to run git in; ask the agent instead".into()));
    }
    let dir = approved(machine, &query.directory)?;
    let plan = Plan {
        dir: machine.session_folder(&query.task_id, "views")?,
        workspace: dir.clone(),
        cwd: dir.clone(),
        read_only: vec![dir.clone()],
        writable: Vec::new(),
        host_ports: Vec::new(),
        command_env: Vec::new(),
        egress: mpsc::channel(1).0,
    };
    let text = match view {
        GitView::Status => "git status --short --branch",
        GitView::Diff => "git --no-pager diff --no-color --no-ext-diff HEAD",
        GitView::Log => "git --no-pager log --no-color --oneline -10",
    };
    let cell = machine.launcher.cell(plan)?;
    let ran = Script { text: text.into(), dir, limit: GIT_LIMIT }.run(machine, &cell, &[]).await;
    if ran.succeeded() { Ok(ran.tail) } else { Err(Error::Refused(format!("git failed: {ran}"))) }
}
