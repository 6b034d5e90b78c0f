//! End-to-end tests: the built binary and real agent programs, on a scripted model API.

mod agents;
mod bad_input;
mod browser;
mod catalog;
#[cfg(target_os = "linux")]
mod chaos;
mod chat;
mod codex;
mod completions;
mod conformance;
mod demo;
mod forge;
mod gate;
mod gateway;
mod hosting;
mod mcp;
mod opencode;
mod plugins;
mod policy_commands;
mod push;
mod restart;
mod runs;
mod schedule;
mod serving;
mod sessions;
mod settings;
mod task_fields;
mod tasks;
mod team;
mod terminal;
mod tmux;
mod voice;
mod worktrees;

use belay_harness::Belay;

/// A fresh machine with nothing running.
fn machine() -> Belay {
    Belay::new(env!("CARGO_BIN_EXE_belay"))
}

#[track_caller]
fn assert_has(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
