//! Checks submodules out in the staging folder, on the host. Only a commit that no agent made says where they are
//! fetched from, since the owner's credentials are used.

use std::{
    collections::{BTreeMap, VecDeque},
    path::{Component, Path, PathBuf},
};

use git2::{FileMode, Repository, RepositoryInitOptions};

use crate::{
    Error, Result,
    address::Address,
    blocking,
    config::OwnerConfig,
    git::{Config, Git},
    layout,
    record::{Id, Source},
    store,
};

const LIST: &str = ".gitmodules";
const MAX_DEPTH: usize = 8;

/// A repository whose submodules are to be checked out.
struct Parent {
    git_dir: PathBuf,
    /// From the top worktree.
    path: PathBuf,
    vouched: Id,
    /// The commit or tree that names each submodule's commit.
    wanted: Id,
    remote: Address,
    /// Its git directory in the user's repository.
    local: Option<PathBuf>,
    depth: usize,
}

struct Submodule {
    name: String,
    path: PathBuf,
    url: String,
    vouched: Id,
    wanted: Id,
}

#[derive(Default)]
pub struct Populated {
    /// Parents first.
    pub paths: Vec<PathBuf>,
    /// One for each submodule that is missing.
    pub warnings: Vec<String>,
}

/// Those at the `kept` paths are about to be put back as they were.
pub async fn populate(
    source: &Source,
    store: &Path,
    top: &Path,
    vouched: Id,
    wanted: Id,
    kept: &[&Path],
) -> Result<Populated> {
    let (git_dir, remote, local) = (store.to_owned(), source.remote.clone(), source.local.clone());
    let mut parents =
        VecDeque::from([Parent { git_dir, path: PathBuf::new(), vouched, wanted, remote, local, depth: 0 }]);
    let mut populated = Populated::default();
    while let Some(parent) = parents.pop_front().filter(|parent| parent.depth < MAX_DEPTH) {
        for submodule in parent.submodules().await? {
            let path = parent.path.join(&submodule.path);
            if !layout::make_plain_dirs(top, &path) || layout::exists(&top.join(&path).join(".git")) {
                continue;
            }
            if kept.contains(&path.as_path()) {
                if let Ok(remote) = parent.resolve(&submodule.url) {
                    parent.register(&submodule.name, &remote, top)?;
                }
                continue;
            }
            match parent.check_out(&submodule, top, &OwnerConfig::of(source).await?.transport()).await {
                Ok(child) => {
                    parents.push_back(child);
                    populated.paths.push(path);
                }
                Err(error) => {
                    layout::remove_dir(&top.join(&path).join(".git"))?;
                    populated.warnings.push(format!("The submodule {} is empty: {error}", path.display()));
                }
            }
        }
    }
    Ok(populated)
}

impl Parent {
    async fn submodules(&self) -> Result<Vec<Submodule>> {
        let (git_dir, vouched, wanted) = (self.git_dir.clone(), self.vouched, self.wanted);
        let path = git_dir.clone();
        let listed = blocking(move || store::read_file(&Repository::open_bare(path)?, Some(vouched), LIST));
        if listed.await?.is_none() {
            return Ok(Vec::new());
        }
        let read = Git::host(&git_dir, format!("read {LIST}")).args(["config", "--null", "--list", "--blob"]);
        let listing = read.arg(format!("{vouched}:{LIST}")).run().await?.stdout;
        blocking(move || {
            let mut entries = BTreeMap::<_, BTreeMap<_, _>>::new();
            for (key, value) in listing.split('\0').filter_map(|entry| entry.split_once('\n')) {
                if let Some((name, field)) =
                    key.strip_prefix("submodule.").and_then(|key| key.rsplit_once('.'))
                {
                    entries.entry(name).or_default().insert(field, value);
                }
            }
            let repository = Repository::open_bare(git_dir)?;
            let linked = |root: Id, path: &Path| {
                let entry =
                    repository.find_object(root.0, None).ok()?.peel_to_tree().ok()?.get_path(path).ok()?;
                (entry.filemode() == i32::from(FileMode::Commit)).then(|| Id(entry.id()))
            };
            let submodules = entries.iter().filter_map(|(name, fields)| {
                let path = Path::new(fields.get("path")?);
                let is_wanted =
                    fields.get("update") != Some(&"none") && is_below(path) && is_below(Path::new(name));
                is_wanted.then_some(Submodule {
                    name: (*name).into(),
                    path: path.into(),
                    url: (*fields.get("url")?).into(),
                    vouched: linked(vouched, path)?,
                    wanted: linked(wanted, path)?,
                })
            });
            Ok(submodules.collect())
        })
        .await
    }

    async fn check_out(&self, submodule: &Submodule, top: &Path, transport: &Config) -> Result<Self> {
        let Submodule { name, vouched, wanted, .. } = submodule;
        let (path, remote) = (self.path.join(&submodule.path), self.resolve(&submodule.url)?);
        let (dir, git_dir) = (top.join(&path), top.join(&path).join(".git"));
        let local =
            self.local.as_ref().map(|parent| parent.join("modules").join(name)).filter(|dir| dir.is_dir());
        let (folder, url) = (dir.clone(), remote.to_string());
        blocking(move || {
            let mut options = RepositoryInitOptions::new();
            Ok(Repository::init_opts(folder, options.external_template(false).origin_url(&url)?).map(drop)?)
        })
        .await?;

        let fetch = async |from: &Address, branches: &str| {
            let git = || {
                Git::host(&git_dir, format!("fetch {from}")).config(transport).args(FETCH).arg(from.expose())
            };
            git().arg(format!("+{branches}/*:refs/remotes/origin/*")).run().await?;
            // A tracking ref also tells a clean-up that the commit has a copy elsewhere.
            for (name, id) in [("vouched", vouched), ("start", wanted)] {
                git().arg(format!("{id}:refs/remotes/belay/{name}")).run().await?;
            }
            Ok::<_, Error>(())
        };
        // The user's own copy needs no network, and may have commits that were never pushed.
        let copied = match &local {
            Some(local) => fetch(&Address::Path(local.clone()), "refs/remotes/origin").await.is_ok(),
            None => false,
        };
        if !copied {
            // Otherwise a repository from elsewhere could have any other on this machine copied into the sandbox.
            if remote.local_path().is_some() && self.remote.local_path().is_none() {
                return Err(Error::Refused(format!(
                    "{remote} is on this machine, but its parent's remote is not; run `git submodule update --init` \
                     in your repository"
                )));
            }
            fetch(&remote, "refs/heads").await?;
        }
        let switch = Git::discover(&dir, format!("check out {}", path.display())).isolated();
        switch.args(["checkout", "--quiet", "--detach", &wanted.to_string()]).run().await?;
        self.register(name, &remote, top)?;
        Ok(Self { git_dir, path, vouched: *vouched, wanted: *wanted, remote, local, depth: self.depth + 1 })
    }

    fn register(&self, name: &str, remote: &Address, top: &Path) -> Result<()> {
        let settings = top.join(&self.path).join(".git/config");
        if settings.is_file() {
            git2::Config::open(&settings)?.set_str(&format!("submodule.{name}.url"), &remote.to_string())?;
        }
        Ok(())
    }

    /// As git does, this takes a relative URL to be relative to the parent's remote.
    fn resolve(&self, url: &str) -> Result<Address> {
        if !url.starts_with("./") && !url.starts_with("../") {
            return Address::parse(url);
        }
        let mut resolved = self.remote.expose().to_string_lossy().trim_end_matches('/').to_owned();
        for part in url.split('/').filter(|part| !["", "."].contains(part)) {
            match (part, resolved.rfind(['/', ':'])) {
                ("..", Some(at)) => {
                    resolved.truncate(if resolved[at..].starts_with(':') { at + 1 } else { at })
                }
                _ if resolved.ends_with(':') => resolved += part,
                _ => resolved += &format!("/{part}"),
            }
        }
        Address::parse(&resolved)
    }
}

const FETCH: [&str; 6] =
    ["fetch", "--quiet", "--update-shallow", "--no-recurse-submodules", "--no-write-fetch-head", "--"];

fn is_below(path: &Path) -> bool {
    path.components()
        .all(|part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git")))
}
