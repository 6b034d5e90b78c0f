//! The processes that work in a folder, whoever started them.

use std::{fs, path::Path};

use rustix::process::{Pid, Signal, kill_process};

/// The pids of those whose current folder is `folder` or below it. Linux only.
pub fn programs_in(folder: &Path) -> Vec<i32> {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let inside = processes
        .filter(|entry| entry.path().join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(folder)));
    inside.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// SIGKILL, as a crash would end them.
pub fn kill_programs_in(folder: &Path) {
    let pids = programs_in(folder);
    assert!(!pids.is_empty(), "nothing runs in {}", folder.display());
    kill_programs(pids);
}

pub fn kill_programs(pids: Vec<i32>) {
    pids.into_iter().filter_map(Pid::from_raw).for_each(|pid| _ = kill_process(pid, Signal::KILL));
}
