//! The small programs that run beside an agent. They are the `belay` binary itself, and start no runtime.

mod first;
mod pane;
#[cfg(target_os = "linux")]
mod ring;
mod shell;
mod ticket;

#[cfg(not(target_os = "linux"))]
mod ring {
    pub fn enter(_: &crate::wire::Ring) -> std::io::Result<()> {
        Err(std::io::ErrorKind::Unsupported.into())
    }

    pub fn probe() -> std::io::Result<i32> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use crate::layout::SHELL;
use crate::wire::{self, Request};

pub(crate) const FIRST: &str = "__sandbox-first";
pub(crate) const PANE: &str = "__sandbox-pane";
pub(crate) const PROBE: &str = "__sandbox-probe";
pub(crate) const TICKET: &str = "__sandbox-ticket";

/// The shell's status for a command that could not be run.
pub(crate) const CANNOT_RUN: i32 = 126;

/// Call first in `main`. Does the helper's job and exits if this process was started as one; else returns.
pub fn run_helper_if_asked() {
    let args: Vec<OsString> = std::env::args_os().collect();
    let outcome = match args.as_slice() {
        [name, rest @ ..] if Path::new(name).ends_with(SHELL) => shell::run(Path::new(name), rest),
        [_, role] if role == FIRST => first::run(),
        [_, role, program, rest @ ..] if role == PANE => pane::run(program, rest),
        [_, role] if role == PROBE => ring::probe(),
        [_, role, socket, id] if role == TICKET => ticket::run(Path::new(socket), &id.to_string_lossy()),
        _ => return,
    };
    std::process::exit(outcome.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "belay: {error}");
        CANNOT_RUN
    }))
}

fn ask_node(socket: &Path, request: &Request) -> io::Result<UnixStream> {
    let node = UnixStream::connect(socket).map_err(|error| {
        io::Error::other(format!(
            "cannot reach the session at {}, so nothing was run: {error}",
            socket.display()
        ))
    })?;
    wire::send(&node, request)?;
    Ok(node)
}
