//! Turns a snapshot into files. This happens in the staging folder, which no agent has touched, so git may run
//! on the host.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
    thread,
};

use git2::{Config, Repository, RepositoryInitOptions};

use crate::{
    Error, Result, Task, blocking,
    config::OwnerConfig,
    git::Git,
    hooks, included, layout,
    record::{Area, Head, Id, Snapshot, Source},
    source::TRACKING,
    store, submodules,
};

const MAX_WORKERS: usize = 8;
const LFS_FILTER: [(&str, &str); 2] =
    [("filter.lfs.process", "git-lfs filter-process"), ("filter.lfs.required", "true")];

impl Task {
    /// Stages a new worktree. Its files are the repository's own, so Git LFS may download what they name.
    pub(crate) async fn check_out(&self, area: &Area) -> Result<()> {
        self.init_in_staging(area).await?;
        let git = self.git_in_staging(area);
        let git = match &area.source {
            Some(source) if source.lfs => {
                let mut config = OwnerConfig::of(source).await?.transport();
                config.push(("remote.origin.url".into(), source.remote.expose().to_string_lossy().into()));
                source
                    .local
                    .iter()
                    .fold(git.config(&config), |git, local| git.borrowing(&local.join("objects")))
            }
            _ => git.isolated(),
        };
        let vouched = area.source.as_ref().and_then(|source| source.vouched);
        read_tree(git, vouched.unwrap_or_else(Id::empty_tree)).await?;
        if vouched == area.base() { Ok(()) } else { self.write_saved_files(area).await }
    }

    /// Stages an area as its last checkpoint had it.
    pub(crate) async fn restore(&self, area: &Area) -> Result<()> {
        self.init_in_staging(area).await?;
        self.write_saved_files(area).await
    }

    /// Adds what no tree holds: submodules, hooks and listed ignored files. Returns warnings.
    pub(crate) async fn furnish(&self, area: &mut Area, aside: &BTreeSet<PathBuf>) -> Result<Vec<String>> {
        area.is_set_up = false;
        let Some(source) = area.source.clone() else { return Ok(Vec::new()) };
        let (dir, store) = (self.paths.staging.join(&area.folder), self.paths.store(&area.folder));
        let mut warnings = Vec::new();
        if let Some(vouched) = source.vouched {
            let kept: Vec<_> = aside.iter().filter_map(|path| path.strip_prefix(&area.folder).ok()).collect();
            warnings =
                submodules::populate(&source, &store, &dir, vouched, area.saved.files, &kept).await?.warnings;
        }
        if let Some(checkout) = &source.checkout {
            let included = included::copy(checkout, &dir).await?;
            area.included.retain(|path| !included.paths.contains(path));
            area.included.extend(included.paths);
            area.masked.extend(included.values);
        }
        blocking(move || hooks::install(&source, &dir)).await?;
        Ok(warnings)
    }

    async fn init_in_staging(&self, area: &Area) -> Result<()> {
        let Some(source) = area.source.clone() else { return Ok(()) };
        if source.lfs && which::which("git-lfs").is_err() {
            return Err(Error::MissingLfs(source.remote.to_string()));
        }
        let (dir, store) = (self.paths.staging.join(&area.folder), self.paths.store(&area.folder));
        let saved = area.saved.clone();
        blocking(move || init(&dir, &store, &source, &saved)).await
    }

    fn git_in_staging(&self, area: &Area) -> Git {
        let (dir, store) = (self.paths.staging.join(&area.folder), self.paths.store(&area.folder));
        let git = Git::discover(&dir, format!("check out {}", area.label()));
        match area.source {
            Some(_) => git.arg("-c").arg(format!("lfs.storage={}/lfs", store.display())),
            None => git.arg("--git-dir").arg(store).arg("--work-tree=."),
        }
    }

    /// An agent wrote these files, so they get no say in what runs or is downloaded.
    async fn write_saved_files(&self, area: &Area) -> Result<()> {
        let Snapshot { files, staged, .. } = area.saved;
        let offline = ["-c", "lfs.url=file:///dev/null", "-c", "lfs.skipDownloadErrors=true"];
        read_tree(self.git_in_staging(area).isolated().args(offline), files).await?;
        if area.source.is_some() && staged != files {
            let git = Git::discover(&self.paths.staging.join(&area.folder), "restore the index").isolated();
            git.args(["read-tree", "--reset", "-i", &staged.to_string()]).run().await?;
        }
        Ok(())
    }
}

async fn read_tree(git: Git, tree: Id) -> Result<()> {
    if tree != Id::empty_tree() {
        // Workers cost about 40% more processor time, which only cores to spare win back.
        let workers =
            thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, MAX_WORKERS));
        let git = git.arg("-c").arg(format!("checkout.workers={workers}"));
        git.args(["read-tree", "--reset", "-u", &tree.to_string()]).run().await?;
    }
    Ok(())
}

/// Writes a private git directory.
fn init(dir: &Path, store: &Path, source: &Source, saved: &Snapshot) -> Result<()> {
    Repository::init_opts(dir, RepositoryInitOptions::new().external_template(false))?;
    let git_dir = dir.join(".git");
    store::borrow(&git_dir, source)?;
    copy_packs(store, &git_dir).map_err(Error::io(&git_dir))?;

    let mut config = Config::open(&git_dir.join("config"))?;
    let settings = [
        ("remote.origin.url", &*source.remote.to_string()),
        ("remote.origin.fetch", &format!("+refs/heads/*:{TRACKING}*")),
        ("user.name", &source.user_name),
        ("user.email", &source.user_email),
    ];
    for (key, value) in settings.iter().chain(LFS_FILTER.iter().filter(|_| source.lfs)) {
        config.set_str(key, value)?;
    }

    let write = |name: &str, content: &str| {
        let path = git_dir.join(name);
        layout::make_dir(path.parent().unwrap_or(&git_dir))?;
        layout::write(&path, content)
    };
    match &saved.head {
        Head::Branch(name) => write("HEAD", &format!("ref: {name}\n"))?,
        Head::Detached(id) => write("HEAD", &format!("{id}\n"))?,
    }
    write("packed-refs", &saved.refs.iter().map(|(name, id)| format!("{id} {name}\n")).collect::<String>())?;
    if let Some(branch) = &source.default_branch {
        write(&format!("{TRACKING}HEAD"), &format!("ref: {TRACKING}{branch}\n"))?;
    }
    // Stashes are the entries of one ref's log.
    let repository = Repository::open_bare(&git_dir)?;
    for stash in saved.stashes.iter().rev() {
        let commit = repository.find_commit(stash.0)?;
        repository.reference_ensure_log("refs/stash")?;
        let message = String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default());
        repository.reference("refs/stash", stash.0, true, &message)?;
    }
    // Tells this git directory from one that the agent put in its place.
    write("belay", "")
}

/// Copies, since a hard link would let the agent write to the store.
fn copy_packs(store: &Path, git_dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(store.join("objects/pack"))? {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().starts_with(b"pack-") {
            fs::copy(entry.path(), git_dir.join("objects/pack").join(entry.file_name()))?;
        }
    }
    Ok(())
}
