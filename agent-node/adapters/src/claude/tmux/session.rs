//! What is known of the program in the pane. It does no I/O, and times are in Unix milliseconds.

use super::{
    control::{CANCEL, ESCAPE},
    files::{Activity, Status},
    hooks::Gate,
    turn::Turn,
    typist::Typist,
};
use crate::{Ending, Output, claude::calls::Calls, protocol::Effects};

/// A queued message starts a new turn when one is cancelled, so cancelling is repeated.
const CANCEL_MS: u64 = 400;
/// Work that no hook announces, such as `/compact`, is a turn once it has taken this long.
const BLIP_MS: u64 = 1000;

const STUCK: &str =
    "Claude Code's prompt would not take the message. Send it again, which starts the program anew";

pub struct Session {
    pub status: Status,
    pub calls: Calls,
    pub gate: Gate,
    pub typist: Typist,
    pub turn: Option<Turn>,
    /// While an interrupt is under way: when the next key for it is due.
    pub stopping: Option<u64>,
    /// The newest that a hook reported.
    pub prompt: String,
    /// The node has been told `Busy`, and not yet `Idle`.
    busy: bool,
    last: Ending,
}

impl Session {
    pub fn new(status: Status) -> Self {
        Self {
            status,
            calls: Calls::default(),
            gate: Gate::default(),
            typist: Typist::default(),
            turn: None,
            stopping: None,
            prompt: String::new(),
            busy: false,
            last: Ending::Finished,
        }
    }

    pub fn is_busy(&self) -> bool {
        self.busy || self.status.activity == Activity::Busy
    }

    pub fn interrupt(&mut self) {
        if self.busy {
            self.typist.drop_queue();
            self.stopping.get_or_insert(0);
        }
    }

    pub fn set_status(&mut self, status: Status, effects: &mut Effects) {
        // `/clear` and `/resume` change the conversation.
        if status.session_id != self.status.session_id {
            effects.output(Output::Resumable(status.session_id.clone()));
        }
        self.status = status;
    }

    pub fn working(&mut self, now: u64, effects: &mut Effects) -> &mut Turn {
        self.set_busy(true, effects);
        self.turn.get_or_insert_with(|| Turn::new(now))
    }

    /// Does whatever has become due.
    pub fn advance(&mut self, now: u64, effects: &mut Effects) {
        self.review_calls(now, effects);
        if self.status.activity == Activity::Busy && now >= self.status.since.saturating_add(BLIP_MS) {
            self.working(now, effects);
        }
        self.end_turn(now, effects);
        self.stop(now, effects);
        self.typist.pass_keys("", now, effects);
        if self.stopping.is_none() {
            self.typist.begin_next(&self.status);
        }
        if self.typist.advance(&self.status, now, effects).is_err() {
            self.last = Ending::Failed(STUCK.into());
        }
        self.set_busy(self.turn.is_some() || self.typist.has_work(), effects);
    }

    fn end_turn(&mut self, now: u64, effects: &mut Effects) {
        let Some(turn) = &self.turn else { return };
        let Some(ending) = turn.ending(&self.status, now) else { return };
        self.last = if self.stopping.is_some() { Ending::Interrupted } else { ending };
        self.calls.clear(effects);
        effects.turn_end(&self.last, turn.figures(&self.status));
        (self.turn, self.gate) = (None, Gate::default());
    }

    fn stop(&mut self, now: u64, effects: &mut Effects) {
        // A message that is half typed is sent first, and cancelled with the rest.
        let Some(due) = self.stopping.filter(|_| !self.typist.is_typing()) else { return };
        self.typist.expect_draft();
        let key = match self.status.activity {
            _ if self.turn.is_none() => return (self.stopping, self.last) = (None, Ending::Interrupted),
            Activity::Busy if now >= due => CANCEL,
            Activity::Dialog if now >= due => ESCAPE,
            _ => return,
        };
        self.stopping = Some(now + CANCEL_MS);
        effects.input.extend(key.bytes());
    }

    fn set_busy(&mut self, busy: bool, effects: &mut Effects) {
        match (std::mem::replace(&mut self.busy, busy), busy) {
            (false, true) => effects.output(Output::Busy),
            (true, false) => effects.output(Output::Idle(self.last.clone())),
            _ => {}
        }
    }
}
