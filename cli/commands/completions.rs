//! `belay completions`.

use anyhow::Result;
use clap::{Args, CommandFactory};
use clap_complete::Shell;
use serde_json::json;

use crate::{Cli, output::Format};

#[derive(Args)]
#[command(after_help = "To load it, add a line to the shell's start-up file:
  ~/.bashrc                    eval \"$(belay completions bash)\"
  ~/.zshrc, after compinit     eval \"$(belay completions zsh)\"
  ~/.config/fish/config.fish   belay completions fish | source")]
pub struct Completions {
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn run(self, format: Format) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "belay", &mut script);
        let script = String::from_utf8(script)?;
        format.show(json!({ "script": script }), &script)
    }
}
