//! A turn under way: what commands, the agent's outputs and the passing of time do to it.

use belay_adapters::Output;
use belay_proto::{CheckReport, Prompt, SessionState, SessionStatus, TodoState, event::Body};
use belay_workspace::StandBy;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Effect, Process, Session,
    garble::Garble,
    live::Live,
    usage_limit::LastWords,
    watchdog::{Stall, Watchdog},
};
use crate::{Result, Settings, idle, store::sessions::Phase};

/// What is known of the current turn and need not outlive the node.
pub struct Turn {
    /// Counted, so that a checkpoint which a later turn overtook ends nothing.
    pub endings: u64,
    pub watchdog: Watchdog,
    garble: Garble,
    pub last_words: LastWords,
    pub open_todos: Vec<String>,
    pub nudges: u32,
    pub restarts: u32,
    pub idle: Option<idle::Place>,
    /// Goes with the status that follows the checkpoint.
    pub checks: Option<CheckReport>,
    /// Names its checkpoint.
    pub label: String,
    /// For its checkpoint, from its first tool result on.
    pub stand_by: Option<AbortOnDropHandle<StandBy>>,
}

impl Turn {
    pub fn new(settings: &Settings) -> Self {
        Self {
            endings: 0,
            watchdog: Watchdog::new(settings),
            garble: Garble::default(),
            last_words: LastWords::default(),
            open_todos: Vec::new(),
            nudges: 0,
            restarts: 0,
            idle: None,
            checks: None,
            label: "A turn".into(),
            stand_by: None,
        }
    }
}

impl Session {
    /// Picks up what was under way when the node last ran.
    pub(super) fn recover(&mut self) {
        self.expire_requests("the node restarted");
        self.cut_off_calls();
        if let Phase::Parked { until } | Phase::Saving { resume_at: Some(until) } = self.saved.phase {
            self.machine.limits.reached(&self.account(), self.saved.last_ending.1.clone(), Some(until));
        }
        match self.saved.phase {
            Phase::Working if self.saved.interrupted => self.end_interrupted(),
            Phase::Working => self.carry_on("Belay restarted."),
            Phase::Saving { .. } => self.checkpoint(),
            Phase::Idle | Phase::Parked { .. } => {}
        }
    }

    pub(super) fn begin(&mut self) {
        if self.saved.phase != Phase::Working {
            self.saved.phase = Phase::Working;
            self.turn.idle = None;
            self.turn.watchdog.restart();
            let state = SessionState::Working.into();
            self.log.add(Body::Status(SessionStatus { state, run: self.saved.run, ..Default::default() }));
        }
    }

    pub(super) async fn on_prompt(&mut self, prompt: Prompt) {
        self.abandon_checks();
        let before = std::mem::replace(&mut self.saved.assignment, prompt.assignment.unwrap_or_default());
        let has_new_mode = before.conversation != self.saved.assignment.conversation;
        self.saved.plan_accepted &= !has_new_mode;
        let outdated =
            has_new_mode || self.live().is_some_and(|live| live.is_outdated(&self.saved.assignment));
        if outdated && self.saved.phase != Phase::Working {
            self.release().await;
        }
        // A process that is yet to start gets them then.
        if self.live().is_some() {
            let belay_proto::Assignment { task_id, subtask_ids, .. } = &self.saved.assignment;
            for warning in self.machine.workspaces.gather(task_id, subtask_ids).await {
                self.log.notice(belay_proto::NoticeLevel::Warning, warning);
            }
        }
        let message = prompt.message.unwrap_or_default();
        self.expect_work_on(&message.text);
        self.tell(message);
    }

    /// A person has a new message for the agent.
    pub(super) fn expect_work_on(&mut self, text: &str) {
        (self.turn.nudges, self.turn.restarts) = (0, 0);
        self.turn.open_todos.clear();
        self.turn.watchdog.expect_work();
        self.saved.interrupted = false;
        self.turn.label = match &self.saved.assignment.errand {
            Some(terms) => format!("The {} session", terms.purpose()),
            None => format!(
                "{:.80}",
                self.machine.masker.borrow().mask(text.trim()).lines().next().unwrap_or_default()
            ),
        };
    }

    pub(super) async fn on_interrupt(&mut self) {
        match (self.saved.phase, self.live()) {
            // The process goes too, since only a start runs the set-up.
            (Phase::Working, Some(_)) if !self.scripts.is_empty() => {
                self.release().await;
                self.end_interrupted();
            }
            (Phase::Working, Some(_)) => {
                self.effects.push(Effect::Interrupt);
                self.expire_requests("the turn was interrupted");
                self.saved.interrupted = true;
                self.turn.watchdog.expect_end();
                self.turn.open_todos.clear();
            }
            // The turn ended first. The server has counted this command, so it needs the outcome again.
            (Phase::Idle, _) => self.report_ending(),
            (Phase::Saving { resume_at: None }, _) => {}
            (Phase::Working | Phase::Saving { .. } | Phase::Parked { .. }, _) => self.end_interrupted(),
        }
    }

    pub(super) async fn on_stop(&mut self) {
        if self.saved.phase == Phase::Idle {
            self.turn.label = belay_workspace::BETWEEN_TURNS.into();
        }
        self.release().await;
        self.end(SessionState::Stopped, String::new());
    }

    pub(super) async fn on_launched(&mut self, launched: Result<Box<Live>>) {
        self.process = Process::Absent;
        let wanted = self.saved.phase == Phase::Working || !self.scripts.is_empty();
        match launched {
            Ok(mut live) => {
                for warning in std::mem::take(&mut live.mcp_warnings) {
                    self.log.notice(belay_proto::NoticeLevel::Warning, warning);
                }
                let worktrees = live.workspace.worktrees.clone();
                self.log.add(Body::Workspace(belay_proto::Workspace { worktrees }));
                self.note_missing_skills(&live);
                let outdated = live.is_outdated(&self.saved.assignment);
                self.queue_set_up(&live.workspace);
                self.process = Process::Running(live);
                self.turn.watchdog.restart();
                self.take_outputs().await;
                if outdated || (!wanted && self.viewers.is_empty()) {
                    self.release().await;
                }
                if self.saved.phase == Phase::Working {
                    self.deliver();
                }
                self.next_script();
            }
            Err(error) if wanted => self.fail(error.to_string()).await,
            Err(_) => {}
        }
    }

    pub(super) async fn on_output(&mut self, output: Output) {
        match output {
            Output::Event { parent_call_id, body } => self.on_event(parent_call_id, body).await,
            Output::Call(call) => self.on_call(call).await,
            Output::Withdrawn(key) => self.on_withdrawn(&key),
            Output::Resumable(state) => self.saved.resume = Some(state),
            Output::Forgot => {
                if let Process::Running(live) = &mut self.process {
                    live.knows_nothing = true;
                }
            }
            Output::Prompted => self.delivery.under_way = self.delivery.under_way.saturating_sub(1),
            Output::Fragment(_) => self.turn.watchdog.sign(),
            Output::Typed(text) => self.on_typed(text),
            Output::Busy => {
                self.abandon_checks();
                self.begin();
            }
            Output::Idle(_) if self.saved.phase != Phase::Working || self.delivery.under_way > 0 => {}
            Output::Idle(ending) => self.on_idle(ending).await,
            Output::Raw(line) => self.raw.push(&self.machine.masker.borrow(), &line),
            Output::Exited(cause) => self.on_exited(cause).await,
        }
    }

    async fn on_event(&mut self, parent_call_id: String, mut body: Body) {
        if let Body::TurnEnd(end) = &mut body {
            end.metered = self.live().is_some_and(|live| live.metered);
        }
        self.turn.watchdog.saw(&body);
        self.follow_calls(&parent_call_id, &body);
        if matches!(body, Body::ToolResult(_)) {
            self.expect_checkpoint();
        }
        let mut garbled = false;
        if parent_call_id.is_empty() {
            self.confirm_messages(&body);
            self.turn.last_words.follow(&mut body);
            match &body {
                Body::Text(delta) => garbled = self.turn.garble.found_in(delta),
                Body::Todos(todos) => {
                    let open = todos.items.iter().filter(|todo| todo.state() != TodoState::Done);
                    self.turn.open_todos = open.map(|todo| todo.text.clone()).collect();
                }
                _ => {}
            }
        }
        self.log.add_from_agent(parent_call_id, body);
        if garbled && self.machine.settings.stop_garbled_turns {
            self.fail("the model wrote tool calls as text, which no tool runs; try another model".into())
                .await;
        }
    }

    pub(super) async fn on_tick(&mut self) {
        self.follow_policy_changes().await;
        match (self.saved.phase, &self.process) {
            // A script has a time limit of its own.
            _ if !self.scripts.is_empty() => self.turn.watchdog.sign(),
            (Phase::Working, Process::Running(live)) => {
                if live.is_mid_block() {
                    self.turn.watchdog.sign();
                }
                match self.turn.watchdog.tick(!self.requests.is_empty(), || live.conversation.usage()) {
                    Some(Stall::IgnoredInterrupt) => {
                        self.release().await;
                        self.end_interrupted();
                    }
                    Some(Stall::Silent(reason)) => self.fail(reason).await,
                    None => self.stop_sleeping_on_limit(),
                }
            }
            (Phase::Parked { .. }, _) if self.machine.limits.of(&self.account()).is_none() => {
                self.carry_on("You were kept from the model for a while.");
            }
            (Phase::Idle, _) if self.is_attached() => self.turn.idle = Some(self.machine.idle.join()),
            (Phase::Idle, _)
                if self.turn.idle.as_ref().is_some_and(|place| place.is_due(&self.machine.settings)) =>
            {
                self.release().await;
            }
            _ => {}
        }
    }

    /// A sandbox's mounts and ports are fixed when it starts, so a change to them takes a new one. Returns
    /// whether the process was ended.
    pub(super) async fn follow_policy_changes(&mut self) -> bool {
        let changed = self.live().is_some_and(|live| !live.is_enclosed_as(&self.machine.policy()));
        if changed {
            self.release().await;
            if self.saved.phase == Phase::Working {
                self.carry_on(
                    "Your sandbox was restarted, because the folders or ports that it may use have changed.",
                );
            }
        }
        changed
    }
}
