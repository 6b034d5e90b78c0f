//! The part of the host's files that a sandbox sees, whichever mechanism enforces it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Component, Path, PathBuf};

/// Readable in every sandbox, where they exist.
const PROGRAMS: [&str; 8] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];
pub(crate) const ETC: &str = "/etc";

/// Writable in every sandbox, and not the host's.
pub(crate) const SCRATCH: [&str; 2] = ["/tmp", "/var/tmp"];

/// Paths here hold no links: those met on the way to them are in `links`, to be made again inside.
#[derive(Clone, Default)]
pub(crate) struct View {
    pub read: BTreeSet<PathBuf>,
    pub write: BTreeSet<PathBuf>,
    pub links: BTreeMap<PathBuf, PathBuf>,
}

impl View {
    pub fn system() -> Self {
        let mut view = Self::default();
        view.add_system();
        view
    }

    /// Enough for Belay's own short commands. Hiding what is private in `/etc` would take as long as they do.
    pub fn programs() -> Self {
        let mut view = Self::default();
        let public = ["/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime", "/etc/passwd"];
        PROGRAMS.iter().chain(&public).for_each(|path| view.add_read(Path::new(path)));
        view
    }

    pub fn add_system(&mut self) {
        for folder in PROGRAMS.iter().chain(&[ETC, "/sys"]) {
            self.add_read(Path::new(folder));
        }
    }

    /// Adds a file or folder if it exists.
    pub fn add_read(&mut self, path: &Path) {
        if let Ok(real) = self.follow(path) {
            self.read.insert(real);
        }
    }

    pub fn add_write(&mut self, path: &Path) {
        if let Ok(real) = self.follow(path) {
            self.write.insert(real);
        }
    }

    pub fn shows(&self, real: &Path) -> bool {
        self.is_writable(real) || real.ancestors().any(|folder| self.read.contains(folder))
    }

    pub fn is_writable(&self, real: &Path) -> bool {
        real.ancestors().any(|folder| self.write.contains(folder))
    }

    /// Resolves `path` and notes its links. Fails at a link that the sandbox could have written, which
    /// would let an agent choose what its next run is shown.
    pub fn follow(&mut self, path: &Path) -> io::Result<PathBuf> {
        // Proves that the walk ends.
        path.metadata()?;
        let mut real = PathBuf::new();
        for part in std::path::absolute(path)?.components() {
            if part == Component::ParentDir {
                real.pop();
                continue;
            }
            real.push(part);
            if let Ok(target) = real.read_link() {
                if self.is_writable(&real) {
                    return Err(io::Error::other("it goes through a link that the agent can change"));
                }
                self.links.insert(real.clone(), target.clone());
                real.pop();
                real = self.follow(&real.join(target))?;
            }
        }
        Ok(real)
    }
}
