//! Joins a session to tmux, the hooks, the program's files, the node and whoever looks at the pane.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use belay_proto::terminal_input::Kind;
use tokio::{
    sync::{mpsc, watch},
    time::{MissedTickBehavior, interval},
};

use super::{
    control::{self, Captures},
    files::Files,
    session::Session,
};
use crate::{
    Conversation, Hook, Output, Terminal,
    driver::{self, Command},
    lines::{LINE_BYTES, Lines},
    process::{Process, write_some},
    terminal::Request,
};

const POLL: Duration = Duration::from_millis(30);
/// The files change only when the pane does too, so an idle session is not polled for longer than this after that.
const AWAKE_MS: u64 = 2000;

struct Pane {
    process: Process,
    files: Files,
    session: Session,
    captures: Captures,
    drawn: Arc<watch::Sender<()>>,
    awake_until: u64,
}

pub fn drive(
    process: Process,
    files: Files,
    session: Session,
    hooks: mpsc::Receiver<Hook>,
    out: mpsc::Sender<Output>,
) -> Box<dyn Conversation> {
    let ((requests, requested), drawn) = (mpsc::channel(64), Arc::new(watch::Sender::new(())));
    let (child, terminal) = (process.child.clone(), Terminal { requests, drawn: drawn.clone() });
    let pane = Pane { process, files, session, captures: Captures::new(), drawn, awake_until: 0 };
    driver::spawn(child, Vec::new(), Some(terminal), |commands| pane.run(commands, hooks, requested, out))
}

impl Pane {
    async fn run(
        mut self,
        mut commands: mpsc::UnboundedReceiver<Command>,
        mut hooks: mpsc::Receiver<Hook>,
        mut requests: mpsc::Receiver<Request>,
        out: mpsc::Sender<Output>,
    ) {
        let mut poll = interval(POLL);
        poll.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let effects = &mut self.process.effects;
            // More is read only when the last outputs are taken, so a flood waits in the program's files.
            let may_read = effects.outputs.is_empty();
            let is_awake = self.session.is_busy() || now() < self.awake_until;
            let takes_keys = effects.input.len() + self.session.typist.held_bytes() < LINE_BYTES;
            tokio::select! {
                biased;
                command = commands.recv() => match command {
                    Some(Command::Stop) | None => return,
                    Some(command) => self.obey(command),
                },
                written = write_some(&mut self.process.stdin, &mut effects.input), if !effects.input.is_empty() => {
                    if written.is_err() {
                        effects.input.clear();
                    }
                }
                permit = out.reserve(), if !may_read => match (permit, effects.outputs.pop_front()) {
                    (Ok(permit), Some(output)) => permit.send(output),
                    _ => return self.process.child.lock().await.stop().await,
                },
                Some(hook) = hooks.recv(), if may_read => self.catch_up(Some(hook)).await,
                _ = poll.tick(), if may_read && is_awake => self.catch_up(None).await,
                Some(request) = requests.recv(), if takes_keys => self.serve(request),
                line = self.process.lines.next() => {
                    let Ok(Some(line)) = line else { break };
                    if self.captures.receive(line.text) {
                        self.awake_until = now() + AWAKE_MS;
                        self.session.typist.saw_drawing(now());
                        self.drawn.send_replace(());
                    }
                }
            }
        }
        commands.close();
        self.read_files().await;
        let exited = Output::Exited(self.process.exit_cause().await);
        for output in self.process.effects.outputs.into_iter().chain([exited]) {
            _ = out.send(output).await;
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Prompt(text) => {
                self.process.effects.output(Output::Prompted);
                self.session.typist.add(&text);
            }
            Command::Interrupt => self.session.interrupt(),
            Command::Answer(key, answer) => self.session.answer(&key, answer),
            Command::Stop => {}
        }
        self.session.advance(now(), &mut self.process.effects);
    }

    fn serve(&mut self, request: Request) {
        let effects = &mut self.process.effects;
        match request {
            Request::Look(style, reply) => effects.input.extend(self.captures.ask(style, reply).bytes()),
            Request::Input(input) => match input.kind {
                Some(Kind::Keys(keys)) => {
                    self.session.typist.pass_keys(&control::keys(&keys), now(), effects)
                }
                Some(Kind::Size(size)) => effects.input.extend(control::resize(size).bytes()),
                None => {}
            },
        }
    }

    /// What the files say comes before a hook, since it happened first.
    async fn catch_up(&mut self, hook: Option<Hook>) {
        self.read_files().await;
        if let Some(Hook { body, reply }) = hook
            && let Ok(Some(line)) = Lines::new(body.as_slice()).next().await
        {
            self.session.hook(&line, reply, now(), &mut self.process.effects);
        }
        self.session.advance(now(), &mut self.process.effects);
    }

    async fn read_files(&mut self) {
        let (news, effects) = (self.files.read().await, &mut self.process.effects);
        if let Some(status) = news.status {
            self.session.set_status(status, effects);
        }
        for (owner, bytes) in news.rows {
            let parent = owner.map_or_else(String::new, |agent| {
                self.session.calls.sub_agent_started(&agent.id, &agent.tool_use_id);
                agent.tool_use_id
            });
            let mut lines = Lines::new(bytes.as_slice());
            while let Ok(Some(line)) = lines.next().await {
                self.session.row(&parent, line, effects);
            }
        }
    }
}

/// The clock of the program's status file.
fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
}
