//! One session: a task that owns its log, its agent's process and its open requests.
//!
//! Each step takes inputs, commits what they caused, and only then acts on the world. So no call runs without
//! its audit record, and no command is acknowledged before its effect is stored.

mod action;
mod briefing;
mod browsing;
mod calls;
mod card;
mod checks;
mod ending;
mod errand;
mod files;
mod garble;
mod launch;
mod live;
mod log;
mod messages;
mod note;
mod open_calls;
mod probe;
mod proxied;
mod raw;
mod requests;
mod scripts;
mod set_up;
mod shape;
mod skills;
mod terminal;
mod turn;
mod usage_limit;
mod watchdog;

use std::sync::Arc;

use belay_adapters::{Answer, CallKey, Output};
use belay_proto::{Command, NoticeLevel, command};
use belay_sandbox::HostRequest;
use futures::future::OptionFuture;
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
    time::{Instant, sleep_until},
};

use crate::{
    Result,
    approver::Opinion,
    machine::Machine,
    store::sessions::{self, Phase, Saved},
};
pub use launch::{models_of, user_home};
use live::Live;
pub use note::Note;
pub use probe::Probe;
pub use shape::{fit, mask_in_place};
pub use terminal::IfAbsent;

/// The most outputs that share one commit.
const BURST: usize = 256;

pub enum Input {
    /// With the channel that takes its id once it is applied.
    Command(Box<Command>, mpsc::Sender<String>),
    RawStream(oneshot::Sender<String>),
    Terminal(IfAbsent, terminal::Viewer),
    Note(Note),
    Tick,
}

/// The result of slow work, which runs beside the session so that a stop is never kept waiting.
enum Done {
    Launched(Result<Box<Live>>),
    Checkpointed {
        ending: u64,
        warnings: Vec<String>,
    },
    Consulted {
        request_id: String,
        opinion: Opinion,
    },
    /// A script, by its call's id. None if it was cancelled.
    Ran(Option<(String, crate::script::Ran)>),
}

/// What is done once the step is committed.
enum Effect {
    Ack(String, mpsc::Sender<String>),
    Prompt(String),
    Interrupt,
    Script(String),
    Answer(CallKey, Answer),
    Edit(CallKey, files::FileCall),
    Connect(oneshot::Sender<Result<(), String>>, Result<(), String>),
}

#[derive(Default)]
enum Process {
    #[default]
    Absent,
    Starting,
    Running(Box<Live>),
}

struct Session {
    id: String,
    machine: Arc<Machine>,
    saved: Saved,
    log: log::Log,
    process: Process,
    turn: turn::Turn,
    delivery: messages::Delivery,
    requests: requests::Requests,
    raw: raw::RawStream,
    scripts: scripts::Scripts,
    /// Those who wait for the terminal of a process that is starting.
    viewers: Vec<terminal::Viewer>,
    jobs: JoinSet<Done>,
    effects: Vec<Effect>,
}

/// Runs a session until it has nothing under way, or its inbox closes.
pub async fn run(
    machine: Arc<Machine>,
    id: String,
    mut inbox: mpsc::Receiver<Input>,
) -> mpsc::Receiver<Input> {
    if let Err(error) = work(machine, id.clone(), &mut inbox).await {
        tracing::error!("session {id} cannot go on: {error}");
        // Unacknowledged commands come again; running on them now would only fail again.
        while inbox.try_recv().is_ok() {}
    }
    inbox
}

async fn work(machine: Arc<Machine>, id: String, inbox: &mut mpsc::Receiver<Input>) -> Result<()> {
    let key = id.clone();
    let saved = machine.store.read(move |db| sessions::load(db, &key)).await?;
    let mut session = Session {
        log: log::Log::new(machine.clone(), id.clone(), &saved),
        turn: turn::Turn::new(&machine.settings),
        process: Process::Absent,
        delivery: Default::default(),
        requests: Default::default(),
        raw: Default::default(),
        scripts: Default::default(),
        viewers: Vec::new(),
        jobs: JoinSet::new(),
        effects: Vec::new(),
        id,
        machine,
        saved,
    };
    session.recover();
    loop {
        let commit_at = session.log.gathers_until().filter(|_| session.effects.is_empty());
        if commit_at.is_none() {
            session.commit_and_act().await?;
            if session.is_at_rest() && inbox.is_empty() {
                break;
            }
        }
        if !session.step(inbox, commit_at).await {
            session.release().await;
            break;
        }
    }
    if let Err(error) = errand::clear_away(&session).await {
        tracing::warn!("cannot clear away session {}: {error}", session.id);
    }
    session.log.close(&mut session.saved).await
}

impl Session {
    fn is_at_rest(&self) -> bool {
        self.saved.phase == Phase::Idle && matches!(self.process, Process::Absent) && self.jobs.is_empty()
    }

    fn live(&self) -> Option<&Live> {
        match &self.process {
            Process::Running(live) => Some(live),
            _ => None,
        }
    }

    /// Waits for the next input, at most until `commit_at`. Returns false once the inbox has closed.
    async fn step(&mut self, inbox: &mut mpsc::Receiver<Input>, commit_at: Option<Instant>) -> bool {
        tokio::select! {
            Some(()) = OptionFuture::from(commit_at.map(sleep_until)) => {}
            input = inbox.recv() => {
                let Some(input) = input else { return false };
                // What the agent has said comes first: a turn that has ended must not pass for the next one.
                self.take_outputs().await;
                self.on_input(input).await;
            }
            heard = self.process.hear() => match heard {
                Heard::Output(output) => {
                    self.on_output(output).await;
                    self.take_outputs().await;
                }
                Heard::Host(request) => self.on_host(request),
                Heard::Proxied(request) => self.on_proxied(request),
            },
            Some(done) = self.jobs.join_next() => match done {
                Ok(Done::Launched(live)) => {
                    let failure = live.as_ref().err().map(ToString::to_string);
                    self.on_launched(live).await;
                    self.admit_viewers(failure);
                }
                Ok(Done::Checkpointed { ending, warnings }) => self.on_checkpointed(ending, warnings),
                Ok(Done::Consulted { request_id, opinion }) => self.on_consulted(&request_id, opinion).await,
                Ok(Done::Ran(ran)) => self.on_script_ran(ran).await,
                Err(error) => self.fail(format!("the node broke down while working for this session: {error}")).await,
            },
        }
        true
    }

    async fn take_outputs(&mut self) {
        for _ in 0..BURST {
            let Process::Running(live) = &mut self.process else { break };
            let Ok(output) = live.outputs.try_recv() else { break };
            self.on_output(output).await;
        }
    }

    async fn on_input(&mut self, input: Input) {
        match input {
            Input::Command(command, acks) => {
                self.effects.push(Effect::Ack(command.id.clone(), acks));
                self.log.make_durable();
                self.apply(*command).await;
            }
            Input::RawStream(reply) => _ = reply.send(self.raw.text(self.raw_path()).await),
            Input::Terminal(if_absent, viewer) => self.on_viewer(if_absent, viewer),
            Input::Note(note) => self.on_note(note),
            Input::Tick => {
                self.raw.store(self.raw_path()).await;
                self.expire_overdue_requests();
                self.on_tick().await;
            }
        }
    }

    async fn apply(&mut self, command: Command) {
        if let Some(command::Body::Decision(decision)) = command.body {
            return self.on_decision(decision).await;
        }
        if command.run <= self.saved.run {
            return;
        }
        self.saved.run = command.run;
        match command.body {
            Some(command::Body::Prompt(prompt)) => self.on_prompt(prompt).await,
            Some(command::Body::Interrupt(_)) => self.on_interrupt().await,
            Some(command::Body::Verify(_)) => self.on_verify(),
            Some(command::Body::Stop(_)) => self.on_stop().await,
            _ => self.log.notice(
                NoticeLevel::Error,
                "The server sent a command that this node does not know. Upgrade it.",
            ),
        }
    }

    async fn commit_and_act(&mut self) -> Result<()> {
        self.log.commit(&mut self.saved).await?;
        for effect in std::mem::take(&mut self.effects) {
            let conversation = self.live().map(|live| &live.conversation);
            // A program that has gone says so among its outputs, so an error here needs no handling of its own.
            let _ = match (effect, conversation) {
                (Effect::Ack(id, acks), _) => Ok(_ = acks.send(id).await),
                (Effect::Connect(reply, answer), _) => Ok(_ = reply.send(answer)),
                (Effect::Script(call_id), _) => {
                    self.start_script(call_id);
                    Ok(())
                }
                (Effect::Prompt(text), Some(agent)) => agent.prompt(text).await,
                (Effect::Interrupt, Some(agent)) => agent.interrupt().await,
                (Effect::Answer(key, answer), Some(agent)) => agent.answer(key, answer).await,
                (Effect::Edit(key, call), Some(agent)) => {
                    agent.answer(key, call.perform(&self.machine).await).await
                }
                (_, None) => Ok(()),
            };
        }
        Ok(())
    }

    /// Ends the agent's process, if there is one. The conversation can be resumed.
    async fn release(&mut self) {
        if !matches!(self.process, Process::Running(_)) {
            return;
        }
        self.cancel_scripts();
        self.expire_requests("the agent's process ended");
        self.cut_off_calls();
        self.log.end_blocks();
        self.turn.idle = None;
        if let Process::Running(live) = std::mem::take(&mut self.process)
            && let Some(resume) = live.stop().await
        {
            self.saved.resume = Some(resume);
        }
        self.effects.retain(|effect| matches!(effect, Effect::Ack(..) | Effect::Connect(..)));
        self.raw.store(self.raw_path()).await;
    }

    fn raw_path(&self) -> Option<std::path::PathBuf> {
        Some(self.machine.session_folder(&self.saved.assignment.task_id, &self.id).ok()?.join("raw.log"))
    }
}

#[allow(clippy::large_enum_variant)]
enum Heard {
    Output(Output),
    Host(HostRequest),
    Proxied(crate::mcp::Proxied),
}

impl Process {
    async fn hear(&mut self) -> Heard {
        let Self::Running(live) = self else { return std::future::pending().await };
        tokio::select! {
            output = live.outputs.recv() => {
                Heard::Output(output.unwrap_or_else(|| Output::Exited("its output ended".into())))
            }
            Some(request) = live.hosts.recv() => Heard::Host(request),
            Some(request) = live.proxied.recv() => Heard::Proxied(request),
        }
    }
}
