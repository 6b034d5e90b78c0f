//! A wall clock that only one machine's Belay processes read, through libfaketime.

use std::{fs, path::PathBuf, process::Command};

use crate::Belay;

pub struct Clock(PathBuf);

impl Clock {
    /// For the processes that start from now on. Their monotonic clock stays true, as it does when a person or NTP
    /// sets the time.
    pub fn install(belay: Belay) -> (Belay, Self) {
        let clock = Self(belay.root().join("clock"));
        clock.set_ahead(0);
        let library = Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]).output();
        let library = String::from_utf8(library.expect("faketime is installed").stdout).unwrap();
        let belay = belay
            .env("LD_PRELOAD", library.trim())
            .env("FAKETIME_TIMESTAMP_FILE", &clock.0)
            .env("FAKETIME_NO_CACHE", "1")
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
            .env("NO_FAKE_STAT", "1");
        (belay, clock)
    }

    /// Negative for behind.
    pub fn set_ahead(&self, hours: i32) {
        let draft = self.0.with_extension("new");
        fs::write(&draft, format!("{hours:+}h\n")).unwrap();
        fs::rename(draft, &self.0).unwrap();
    }

    /// Removes the shared memory that libfaketime leaves when its process is killed.
    pub fn clean_up_after(pid: u32) {
        for name in ["faketime_shm", "sem.faketime_sem"] {
            fs::remove_file(format!("/dev/shm/{name}_{pid}")).ok();
        }
    }
}
