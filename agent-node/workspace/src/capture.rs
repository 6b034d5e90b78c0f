//! Takes a snapshot of an area inside the sandbox, and checks its objects into the store.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use git2::{Reference, Repository};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout},
};

use crate::{
    Error, Result, Task, blocking,
    git::{Git, MAX_OUTPUT_BYTES, Started},
    layout,
    record::{Area, Head, Id, Record, Snapshot, now},
    source::HEADS,
    store,
};

const MAX_FINDINGS: usize = 10;
const MAX_CONFLICTS: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Quick,
    /// Takes no shortcut, since the folder is about to be removed.
    Thorough,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Git,
    /// Only the files are read. The history stays as the last snapshot had it.
    Files,
}

/// Something that a snapshot does not hold.
#[derive(Clone, PartialEq)]
pub enum Finding {
    /// Worth knowing, but nothing would be lost.
    Note(String),
    /// Work that exists only in the workspace.
    Unsaved(String),
    /// The git directory could not be read, for this reason.
    NoHistory(String),
}

pub struct Capture {
    pub snapshot: Snapshot,
    pub findings: Vec<Finding>,
    /// While a merge is under way, the paths that still conflict.
    pub conflicts: Option<Vec<String>>,
}

impl Task {
    pub(crate) async fn capture(&self, record: &Record, area: &Area, depth: Depth) -> Result<Capture> {
        let mode = if area.source.is_some() { Mode::Git } else { Mode::Files };
        let cause = match self.attempt(record, area, mode, depth).await {
            Ok(capture) => return Ok(capture),
            Err(Error::Git { cause, .. }) => cause,
            Err(other) => other.to_string(),
        };
        let scratch = self.paths.scratch(&area.folder);
        blocking(move || layout::remove_dir(&scratch)).await?;
        let mut capture = self.attempt(record, area, Mode::Files, depth).await?;
        if mode == Mode::Git {
            let cause = cause.lines().next().unwrap_or_default();
            capture.findings.push(Finding::NoHistory(format!("{cause:.300}")));
        }
        Ok(capture)
    }

    async fn attempt(&self, record: &Record, area: &Area, mode: Mode, depth: Depth) -> Result<Capture> {
        let waiting = (mode, depth) == (Mode::Git, Depth::Quick);
        let script = match waiting.then(|| self.stand_by.take(self, area)).flatten() {
            Some(script) => script,
            None => self.start_capture(record, area, mode, depth).await?,
        };
        let stamp = match (depth, mode, &area.source) {
            (Depth::Quick, Mode::Git, _) => index_stamp(&self.paths.root.join(&area.folder)),
            (Depth::Quick, Mode::Files, None) => Some("loose".into()),
            _ => None,
        };
        let store = self.paths.store(&area.folder);
        let exchange = async |mut stdin: ChildStdin, stdout| {
            // If the script has ended, its status and message say why.
            stdin.write_all((stamp.unwrap_or_default() + "\n").as_bytes()).await.ok();
            receive(stdin, stdout, &store, area, mode).await
        };
        Ok(script.talk(exchange).await?.0)
    }

    /// The folders that the script sees. Only the root is mounted, since the agent can swap anything below it for a link.
    pub(crate) fn capture_mounts(&self, area: &Area) -> (Vec<PathBuf>, PathBuf) {
        ([self.lenders(area), vec![self.paths.root.clone()]].concat(), self.paths.scratch(&area.folder))
    }

    pub(crate) async fn start_capture(
        &self,
        record: &Record,
        area: &Area,
        mode: Mode,
        depth: Depth,
    ) -> Result<Started> {
        let (store, (read, scratch)) = (self.paths.store(&area.folder), self.capture_mounts(area));
        let (head, base, paths) = (area.saved.head_commit(), area.base(), [store.clone(), scratch.clone()]);
        let (seed, base) = blocking(move || {
            layout::make_dir(&paths[1])?;
            let store = store::open_or_init(&paths[0])?;
            Ok((store::tree_of(&store, head)?, store::tree_of(&store, base)?))
        })
        .await?;

        let action = format!("save the work in {}", area.label());
        let dir = self.paths.root.join(&area.folder);
        let others = record.worktrees().filter(|_| area.source.is_none());
        Git::confined(self, include_str!("scripts/capture.sh"), &read, std::slice::from_ref(&scratch), action)
            .args([dir, scratch, store])
            .arg(if mode == Mode::Git { "git" } else { "files" })
            .arg(if depth == Depth::Thorough { "thorough" } else { "quick" })
            .args([seed.to_string(), base.to_string()])
            .arg(area.source.as_ref().is_some_and(|source| source.lfs).to_string())
            .arg(area.saved.files.to_string())
            .args(others.map(|(other, _)| format!(":(exclude,literal){}", other.folder)))
            .start()
    }
}

/// Changes whenever the worktree's index does. One from this very second has none: git keeps times in seconds, so a
/// copy of it would not yet vouch for the files written with it.
fn index_stamp(worktree: &Path) -> Option<String> {
    let index = worktree.join(".git/index").metadata().ok().filter(|index| index.mtime() < now())?;
    Some(format!("{}-{}-{}.{}", index.ino(), index.size(), index.ctime(), index.ctime_nsec()))
}

async fn receive(
    mut stdin: ChildStdin,
    stdout: ChildStdout,
    store: &Path,
    area: &Area,
    mode: Mode,
) -> Result<Capture> {
    let action = format!("save the work in {}", area.label());
    let malformed = || Error::Git { action: action.clone(), cause: "its HEAD or refs are damaged".into() };
    let mut stdout = BufReader::new(stdout);
    let mut manifest = Vec::new();
    let mut limited = (&mut stdout).take(MAX_OUTPUT_BYTES);
    while !manifest.ends_with(b"\nend\n") {
        if limited.read_until(b'\n', &mut manifest).await.unwrap_or(0) == 0 {
            return Err(malformed());
        }
    }
    let capture = parse(&String::from_utf8_lossy(&manifest), &area.saved, mode).ok_or_else(malformed)?;
    if capture.snapshot == area.saved {
        return Ok(capture);
    }

    let (path, new, old) = (store.to_owned(), capture.snapshot.clone(), area.saved.clone());
    let request = blocking(move || request(&Repository::open_bare(path)?, &new, &old));
    if let Some(request) = request.await? {
        // `--strict` is the check that `fetch.fsckObjects` asks for: every object is well formed and connected.
        let index = Git::host(store, &action).isolated().args(["index-pack", "--stdin", "--strict"]);
        let ask = async move { stdin.write_all(request.as_bytes()).await.ok() };
        tokio::join!(ask, index.feed(stdout)).1?;
    }
    let (path, new) = (store.to_owned(), capture.snapshot.clone());
    blocking(move || verify(&Repository::open_bare(path)?, &new)).await?;
    Ok(capture)
}

/// Asks the script for what the store lacks of `new`, if anything.
fn request(store: &Repository, new: &Snapshot, old: &Snapshot) -> Result<Option<String>> {
    let (history, objects) = (store::pack_request(store, new.tips(), old.roots())?, store.odb()?);
    let pairs: Vec<_> = [(old.files, new.files), (new.files, new.staged)]
        .into_iter()
        .filter(|(from, to)| from != to && !objects.exists(to.0))
        .map(|(from, to)| format!("{from}:{to}"))
        .collect();
    let with_history = history.is_some();
    Ok((with_history || !pairs.is_empty())
        .then(|| format!("{with_history} {}\n{}", pairs.join(" "), history.unwrap_or_default())))
}

/// The manifest comes from the sandbox, so nothing in it is taken on trust.
fn parse(manifest: &str, previous: &Snapshot, mode: Mode) -> Option<Capture> {
    let is_ref =
        |name: &str| name.starts_with("refs/") && !name.contains('\0') && Reference::is_valid_name(name);
    let is_tracking = |name: &str| name.starts_with("refs/remotes/");
    let (mut snapshot, mut findings) = (previous.clone(), Vec::new());
    let mut conflicts = None::<Vec<String>>;
    if mode == Mode::Git {
        snapshot.refs.retain(|name, _| is_tracking(name));
        snapshot.stashes.clear();
    }
    for (key, value) in manifest.lines().filter_map(|line| line.split_once(' ')) {
        let text = || format!("{value:.500}");
        match (key, mode) {
            ("head", Mode::Git) if is_ref(value) => snapshot.head = Head::Branch(value.to_owned()),
            ("head", Mode::Git) => snapshot.head = Head::Detached(Id::parse(value)?),
            ("ref", Mode::Git) => {
                let (id, name) = value.split_once(' ').filter(|(_, name)| is_ref(name))?;
                if !is_tracking(name) && name != "refs/stash" {
                    snapshot.refs.insert(name.to_owned(), Id::parse(id)?);
                }
            }
            ("stash", Mode::Git) => snapshot.stashes.push(Id::parse(value)?),
            ("staged", Mode::Git) => snapshot.staged = Id::parse(value)?,
            ("files", _) => snapshot.files = Id::parse(value)?,
            ("note", _) if findings.len() < MAX_FINDINGS / 2 => findings.push(Finding::Note(text())),
            ("unsaved", _) if findings.len() < MAX_FINDINGS => findings.push(Finding::Unsaved(text())),
            ("merging", Mode::Git) => conflicts = Some(Vec::new()),
            ("conflict", Mode::Git) => {
                conflicts
                    .iter_mut()
                    .filter(|paths| paths.len() < MAX_CONFLICTS)
                    .for_each(|paths| paths.push(text()));
            }
            _ => {}
        }
    }
    // git passes over a damaged ref, which would make the branch look as if it had no commits yet.
    let vanished = snapshot.head == previous.head
        && previous.head_commit().is_some()
        && snapshot.head_commit().is_none();
    (!vanished).then_some(Capture { snapshot, findings, conflicts })
}

fn verify(store: &Repository, snapshot: &Snapshot) -> Result<()> {
    let objects = store.odb()?;
    for (name, id) in &snapshot.refs {
        if name.starts_with(HEADS) {
            store.find_commit(id.0)?;
        } else {
            objects.read_header(id.0)?;
        }
    }
    for id in snapshot.stashes.iter().copied().chain(snapshot.head_commit()) {
        store.find_commit(id.0)?;
    }
    store.find_tree(snapshot.staged.0)?;
    store.find_tree(snapshot.files.0)?;
    Ok(())
}
