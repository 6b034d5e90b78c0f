//! The `belay` binary: arguments, printing and wiring. The rules live in the server and the node.

mod access;
mod client;
mod commands;
mod credentials;
mod hidden_input;
mod home;
mod output;
mod pick;
mod settings;
mod signer;
mod transcript;

use std::{io, process::ExitCode};

use clap::Parser;
use commands::Command;
use output::Format;
use tokio::runtime::Builder;

/// What a shell reports for a program that SIGPIPE ended.
const PIPE_CLOSED: u8 = 141;

/// Runs coding agents on your own machines, behind one gate.
#[derive(Parser)]
#[command(name = "belay", version)]
struct Cli {
    /// Print JSON for scripts
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    belay_sandbox::run_helper_if_asked();
    let cli = Cli::parse();
    // A reader that has seen enough is no failure, except where success would vouch for a task.
    let cut_short = if matches!(cli.command, Command::Run(_)) { PIPE_CLOSED } else { 0 };
    match run(cli) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_closed_pipe(&error) => cut_short.into(),
        Err(error) => {
            output::note(format_args!("error: {}", output::explain(&error)));
            ExitCode::FAILURE
        }
    }
}

fn run(cli: Cli) -> anyhow::Result<()> {
    let runtime = match cli.command.workers() {
        Some(workers) => Builder::new_multi_thread().worker_threads(workers).enable_all().build()?,
        None => Builder::new_current_thread().enable_all().build()?,
    };
    let result = runtime.block_on(cli.command.run(if cli.json { Format::Json } else { Format::Human }));
    // A blocked read of stdin or a stuck lookup must not keep the process alive.
    runtime.shutdown_background();
    result
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
