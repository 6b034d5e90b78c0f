//! The user's own terminal while they are attached.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};
use belay_proto::TerminalPoint;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};

/// The alternate screen, no wrapping, and marks around what is pasted.
const ENTER: &str = "\x1b[?1049h\x1b[?7l\x1b[?2004h";
const LEAVE: &str = "\x1b[?2004l\x1b[?7h\x1b[0m\x1b[?25h\x1b[?1049l";

pub fn size() -> Result<TerminalPoint> {
    ensure!(
        io::stdin().is_terminal() && io::stdout().is_terminal(),
        "attaching needs a terminal (with ssh, add -t); `belay screen` prints the pane without one"
    );
    let size = tcgetwinsize(io::stdout())?;
    let (x, y) = if size.ws_row == 0 { (80, 24) } else { (size.ws_col, size.ws_row) };
    Ok(TerminalPoint { x: x.into(), y: y.into() })
}

/// Dropping it puts the terminal back as it was.
pub struct Tty(Termios);

impl Tty {
    pub fn take() -> io::Result<Self> {
        let tty = Self(tcgetattr(io::stdin())?);
        let mut raw = tty.0.clone();
        raw.make_raw();
        tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        tty.write(ENTER)?;
        Ok(tty)
    }

    pub fn write(&self, text: &str) -> io::Result<()> {
        let mut stdout = io::stdout().lock();
        stdout.write_all(text.as_bytes())?;
        stdout.flush()
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        _ = self.write(LEAVE);
        _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}
