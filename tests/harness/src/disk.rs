//! A disk that is full for one process, by a limit on the size of its files.

use std::path::{Path, PathBuf};

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

use crate::{Process, programs_in};

/// Until this is dropped, every write to a file fails, also in the programs that the process starts meanwhile.
pub struct FullDisk(PathBuf);

impl FullDisk {
    /// The process and those programs all work below `root`.
    pub fn new(process: &Process, root: &Path) -> Self {
        let full = Rlimit { current: Some(0), ..getrlimit(Resource::Fsize) };
        prlimit(Pid::from_raw(process.pid() as i32), Resource::Fsize, full).unwrap();
        Self(root.to_owned())
    }
}

impl Drop for FullDisk {
    fn drop(&mut self) {
        let was_full = |&pid: &i32| {
            let before = prlimit(Pid::from_raw(pid), Resource::Fsize, getrlimit(Resource::Fsize));
            before.is_ok_and(|before| before.current == Some(0))
        };
        // One that still has the limit may start another, so this goes on until it finds none.
        while programs_in(&self.0).into_iter().filter(was_full).count() > 0 {}
    }
}
