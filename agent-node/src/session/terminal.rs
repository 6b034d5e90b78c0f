//! A session's part in being attached to: it hands out its terminal, and records what is typed there.

use belay_adapters::Terminal;
use belay_proto::{Backend, SessionState, UserMessage, event::Body};
use tokio::sync::oneshot;

use super::{Process, Session};
use crate::store::sessions::Phase;

const AUTHOR: &str = "Terminal";

/// Gets the terminal, or why there is none.
pub type Viewer = oneshot::Sender<Result<Terminal, String>>;

/// What to do when the agent has no process.
#[derive(Clone, Copy, PartialEq)]
pub enum IfAbsent {
    Refuse,
    Start,
}

impl Session {
    pub(super) fn on_viewer(&mut self, if_absent: IfAbsent, viewer: Viewer) {
        let backend = self.saved.assignment.agent.as_ref().map(|agent| agent.backend());
        let is_stopped = self.saved.last_ending.0 == i32::from(SessionState::Stopped);
        let why = match (&self.process, self.saved.phase) {
            _ if backend != Some(Backend::Tmux) => {
                "this session has no terminal; only an agent with `--backend tmux` has one"
            }
            (Process::Running(_), _) => {
                _ = viewer.send(self.terminal());
                return;
            }
            (Process::Starting, _) => return self.viewers.push(viewer),
            (Process::Absent, Phase::Idle) if if_absent == IfAbsent::Start && !is_stopped => {
                self.viewers.push(viewer);
                return self.launch();
            }
            (Process::Absent, Phase::Parked { .. }) => {
                "the agent waits for a limit to pass; try again after that"
            }
            (Process::Absent, _) => "the agent is not running; send it a message, which starts it",
        };
        _ = viewer.send(Err(why.into()));
    }

    fn terminal(&self) -> Result<Terminal, String> {
        let terminal = self.live().and_then(|live| live.conversation.terminal());
        terminal.cloned().ok_or_else(|| "the agent is being started anew; try again".into())
    }

    /// Answers those who waited for a start.
    pub(super) fn admit_viewers(&mut self, failure: Option<String>) {
        for viewer in std::mem::take(&mut self.viewers) {
            _ = viewer.send(failure.clone().map_or_else(|| self.terminal(), Err));
        }
        if self.saved.phase == Phase::Idle && self.turn.idle.is_none() {
            self.turn.idle = self.live().map(|_| self.machine.idle.join());
        }
    }

    pub(super) fn is_attached(&self) -> bool {
        self.live().and_then(|live| live.conversation.terminal()).is_some_and(Terminal::is_attached)
    }

    pub(super) fn on_typed(&mut self, text: String) {
        self.expect_work_on(&text);
        self.log.add(Body::User(UserMessage { text, by: AUTHOR.into() }));
    }
}
