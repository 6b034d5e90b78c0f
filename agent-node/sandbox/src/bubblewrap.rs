//! The outer ring on Linux: bubblewrap's command line for a view.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::host::Host;
use crate::view::{ETC, SCRATCH, View};

/// Without `--cap-drop`, root could remount what is read-only.
const NAMESPACES: &str = "--unshare-user --unshare-pid --unshare-net --unshare-ipc --unshare-uts \
    --unshare-cgroup-try --cap-drop ALL --new-session";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Mount {
    Read(PathBuf),
    Write(PathBuf),
    Link(PathBuf),
    /// A host folder under a writable layer that is thrown away.
    Layer(PathBuf),
    Scratch,
    /// Holds only what is mounted below it, and cannot be written.
    Empty,
    Proc,
    Dev,
}

/// By path inside. In this order a folder comes before what is below it, as mounting requires.
pub(crate) type Mounts = BTreeMap<PathBuf, Mount>;

pub(crate) struct Bubblewrap {
    program: PathBuf,
}

impl Bubblewrap {
    pub fn find(host: &Host) -> Option<Self> {
        Some(Self { program: host.find("bwrap")? })
    }

    /// Ends with `--`; the command goes after it.
    pub fn argv(&self, mounts: &Mounts, options: &[&str]) -> Vec<OsString> {
        let mut argv = vec![self.program.clone().into_os_string()];
        argv.extend(NAMESPACES.split_whitespace().chain(options.iter().copied()).map(OsString::from));
        let flag = OsStr::new;
        for (at, mount) in mounts {
            let words: &[&OsStr] = match mount {
                Mount::Read(source) => &[flag("--ro-bind"), source.as_ref()],
                Mount::Write(source) => &[flag("--bind"), source.as_ref()],
                Mount::Link(target) => &[flag("--symlink"), target.as_ref()],
                Mount::Layer(source) => &[flag("--overlay-src"), source.as_ref(), flag("--tmp-overlay")],
                Mount::Scratch | Mount::Empty => &[flag("--tmpfs")],
                Mount::Proc => &[flag("--proc")],
                Mount::Dev => &[flag("--dev")],
            };
            argv.extend(words.iter().map(OsString::from).chain([at.into()]));
        }
        let empty = mounts.iter().filter(|(_, mount)| **mount == Mount::Empty).map(|(at, _)| at.as_path());
        for at in empty.chain([Path::new("/")]) {
            argv.extend(["--remount-ro".into(), at.into()]);
        }
        argv.push("--".into());
        argv
    }
}

/// The view at its host paths, without what is private to the host.
pub(crate) fn mounts(view: &View, host: &Host) -> Mounts {
    let mut mounts = Mounts::from([("/proc".into(), Mount::Proc), ("/dev".into(), Mount::Dev)]);
    mounts.extend(SCRATCH.map(|folder| (folder.into(), Mount::Scratch)));
    let hidden = view.shows(Path::new(ETC)).then(private_in_etc).into_iter().flatten().chain(host.private());
    for path in hidden.filter(|path| view.shows(path)) {
        if let Ok(meta) = path.metadata() {
            mounts.insert(
                path.clone(),
                if meta.is_dir() { Mount::Empty } else { Mount::Read("/dev/null".into()) },
            );
        }
    }
    let links = view.links.iter().map(|(at, target)| (at, Mount::Link(target.clone())));
    let read = view.read.iter().map(|path| (path, Mount::Read(path.clone())));
    let write = view.write.iter().map(|path| (path, Mount::Write(path.clone())));
    let wanted: BTreeMap<_, _> = links.chain(read).chain(write).collect();
    for (at, mount) in wanted {
        let above = at.ancestors().find_map(|folder| mounts.get(folder));
        let redundant = matches!(
            (above, &mount),
            (Some(Mount::Read(_)), Mount::Read(_) | Mount::Link(_))
                | (Some(Mount::Write(_)), Mount::Write(_) | Mount::Link(_))
                | (Some(Mount::Proc), _)
        );
        if !redundant {
            mounts.insert(at.clone(), mount);
        }
    }
    mounts
}

/// What in `/etc` is not for everyone. Dropping capabilities does not stop root reading its own files.
fn private_in_etc() -> Vec<PathBuf> {
    let mut private = Vec::new();
    let mut folders = vec![PathBuf::from(ETC)];
    while let Some(folder) = folders.pop() {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink())) {
            let Ok(meta) = entry.metadata() else { continue };
            if meta.permissions().mode() & 0o004 == 0 || !(meta.is_dir() || meta.is_file()) {
                private.push(entry.path());
            } else if meta.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    private
}
