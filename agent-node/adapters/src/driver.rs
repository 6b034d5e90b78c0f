//! Runs a protocol against its program, as a [`Conversation`].

use std::sync::Arc;

use async_trait::async_trait;
use belay_sandbox::{Running, Usage};
use tokio::sync::{Mutex, mpsc};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Answer, CallKey, Conversation, Error, Output, Terminal,
    lines::LINE_BYTES,
    process::{Process, raw, write_some},
    protocol::Protocol,
};

/// A program that keeps asking, and reads no answers, is not listened to once this much is waiting for it.
const UNREAD_BYTES: usize = 4 * LINE_BYTES;

pub enum Command {
    Prompt(String),
    Interrupt,
    Answer(CallKey, Answer),
    Stop,
}

struct Driver {
    /// Unbounded so that the node never waits, and short because each entry is a message or answers a call.
    commands: mpsc::UnboundedSender<Command>,
    child: Arc<Mutex<Running>>,
    models: Vec<String>,
    terminal: Option<Terminal>,
    _task: AbortOnDropHandle<()>,
}

pub fn drive(
    process: Process,
    protocol: impl Protocol,
    models: Vec<String>,
    out: mpsc::Sender<Output>,
) -> Box<dyn Conversation> {
    spawn(process.child.clone(), models, None, |commands| run(process, protocol, commands, out))
}

/// A conversation whose commands `run` carries out.
pub fn spawn<F: Future<Output = ()> + Send + 'static>(
    child: Arc<Mutex<Running>>,
    models: Vec<String>,
    terminal: Option<Terminal>,
    run: impl FnOnce(mpsc::UnboundedReceiver<Command>) -> F,
) -> Box<dyn Conversation> {
    let (commands, received) = mpsc::unbounded_channel();
    let task = AbortOnDropHandle::new(tokio::spawn(run(received)));
    Box::new(Driver { commands, child, models, terminal, _task: task })
}

async fn run(
    mut process: Process,
    mut protocol: impl Protocol,
    mut commands: mpsc::UnboundedReceiver<Command>,
    out: mpsc::Sender<Output>,
) {
    loop {
        let effects = &mut process.effects;
        // A line is read only when the last one's outputs are taken, so a flood waits in the program's pipe.
        let may_read = effects.outputs.is_empty() && effects.input.len() < UNREAD_BYTES;
        tokio::select! {
            biased;
            command = commands.recv() => match command {
                Some(Command::Prompt(text)) => {
                    effects.output(Output::Prompted);
                    protocol.prompt(text, effects);
                }
                Some(Command::Interrupt) => protocol.interrupt(effects),
                Some(Command::Answer(key, answer)) => protocol.answer(&key, answer, effects),
                Some(Command::Stop) | None => {
                    // A program that is saving its state must not find its output closed or full.
                    while let Ok(Some(_)) = process.lines.next().await {}
                    return;
                }
            },
            written = write_some(&mut process.stdin, &mut effects.input), if !effects.input.is_empty() => {
                if written.is_err() {
                    effects.input.clear();
                }
            }
            permit = out.reserve(), if !effects.outputs.is_empty() => match (permit, effects.outputs.pop_front()) {
                (Ok(permit), Some(output)) => permit.send(output),
                _ => return process.child.lock().await.stop().await,
            },
            line = process.lines.next(), if may_read => {
                let Ok(Some(line)) = line else { break };
                if !line.text.trim_start().is_empty() {
                    protocol.receive(&line, effects);
                    let line = if effects.is_fragment() { Output::Fragment(line.text) } else { raw(line) };
                    effects.output(line);
                }
            }
        }
    }
    commands.close();
    let _ = out.send(Output::Exited(process.exit_cause().await)).await;
}

impl Driver {
    fn send(&self, command: Command) -> Result<(), Error> {
        self.commands.send(command).map_err(|_| Error::Gone)
    }
}

#[async_trait]
impl Conversation for Driver {
    async fn prompt(&self, text: String) -> Result<(), Error> {
        self.send(Command::Prompt(text))
    }

    async fn interrupt(&self) -> Result<(), Error> {
        self.send(Command::Interrupt)
    }

    async fn answer(&self, key: CallKey, answer: Answer) -> Result<(), Error> {
        self.send(Command::Answer(key, answer))
    }

    fn models(&self) -> Vec<String> {
        self.models.clone()
    }

    fn usage(&self) -> Usage {
        self.child.try_lock().map(|child| child.usage()).unwrap_or_default()
    }

    fn terminal(&self) -> Option<&Terminal> {
        self.terminal.as_ref()
    }

    async fn stop(self: Box<Self>) {
        let _ = self.send(Command::Stop);
        self.child.lock().await.stop().await;
    }
}
