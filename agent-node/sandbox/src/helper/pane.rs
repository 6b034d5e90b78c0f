//! Starts a program as the only user of its terminal.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Commands may open what is in `/dev`. Once the terminal is exclusive, none can read its keys or write to it.
pub fn run(program: &OsStr, args: &[OsString]) -> io::Result<i32> {
    rustix::termios::ioctl_tiocexcl(io::stdin())?;
    Err(Command::new(program).args(args).env_remove("TMUX").env_remove("TMUX_PANE").exec())
}
