//! Every way in which a turn ends. The status follows the checkpoint, so whoever sees it also finds the branch.

use belay_adapters::Ending;
use belay_proto::{NoticeLevel, SessionState, SessionStatus, event::Body};
use futures::future::OptionFuture;
use tokio_util::task::AbortOnDropHandle;

use super::{Done, Session, usage_limit::waiting_reason};
use crate::store::sessions::Phase;

/// How often an agent that dies is started again before its task fails.
const MAX_RESTARTS: u32 = 3;
const OUTAGE_RETRY_MS: i64 = 60_000;

impl Session {
    pub(super) async fn on_idle(&mut self, ending: Ending) {
        match self.recognise_limit(ending) {
            Ending::Finished if self.turn.open_todos.is_empty() => {
                self.end(SessionState::Finished, String::new())
            }
            Ending::Finished => self.nudge(),
            Ending::Interrupted => self.end_interrupted(),
            Ending::Failed(reason)
                if self.live().is_some_and(|live| self.machine.limits.has_lost(&live.origin)) =>
            {
                self.wait(format!("Waiting for the network: {reason}"), Some(crate::now() + OUTAGE_RETRY_MS))
                    .await;
            }
            Ending::Failed(reason) => {
                // The program takes the gateway's refusal for a bad login.
                let refusal = self.live().and_then(|live| live.refusal.as_ref()?.borrow().clone());
                self.fail(refusal.unwrap_or(reason)).await;
            }
            Ending::Limited { reason, resets_at } => {
                self.wait(waiting_reason(&reason, resets_at), resets_at).await;
            }
        }
    }

    pub(super) async fn on_exited(&mut self, cause: String) {
        self.release().await;
        if self.saved.phase != Phase::Working {
            return;
        }
        if self.saved.interrupted {
            return self.end_interrupted();
        }
        if self.turn.restarts == MAX_RESTARTS {
            return self.fail(format!("the agent keeps exiting: {cause}")).await;
        }
        self.turn.restarts += 1;
        self.log.notice(NoticeLevel::Warning, format!("The agent exited, and is started again: {cause}"));
        self.carry_on("Your process was restarted.");
    }

    /// Ends the process too, so that the next start is a clean one.
    pub(super) async fn fail(&mut self, reason: String) {
        self.release().await;
        self.keep_only_unread_messages();
        self.save_work(SessionState::Failed, reason, None);
    }

    pub(super) fn end_interrupted(&mut self) {
        self.keep_only_unread_messages();
        self.save_work(SessionState::Waiting, "Interrupted: waiting for a message".into(), None);
    }

    pub(super) fn end(&mut self, state: SessionState, reason: String) {
        self.forget_messages();
        self.save_work(state, reason, None);
    }

    async fn wait(&mut self, reason: String, until: Option<i64>) {
        self.release().await;
        self.park(self.machine.limits.reached(&self.account(), reason, until));
    }

    /// Keeps the messages for when the limit resets.
    pub(super) fn park(&mut self, limit: crate::limits::Limit) {
        self.save_work(SessionState::Waiting, limit.reason, Some(limit.until));
    }

    fn nudge(&mut self) {
        let list: String = self.turn.open_todos.iter().map(|todo| format!("\n- {todo}")).collect();
        if self.turn.nudges >= self.machine.settings.todo_nudges {
            self.log.notice(NoticeLevel::Warning, format!("The agent stopped with these to-dos open:{list}"));
            return self.end(SessionState::Finished, String::new());
        }
        self.turn.nudges += 1;
        self.turn.watchdog.restart();
        self.forget_messages();
        self.log.end_blocks();
        self.tell_as_node(format!(
            "These to-dos are still open. Finish them, or remove those that no longer apply:{list}"
        ));
    }

    fn save_work(&mut self, state: SessionState, reason: String, resume_at: Option<i64>) {
        self.cancel_scripts();
        self.expire_requests("the turn ended");
        self.log.end_blocks();
        self.saved.interrupted = false;
        (self.saved.verifying, self.turn.checks) = (false, None);
        self.saved.last_ending = (state.into(), reason);
        self.saved.phase = Phase::Saving { resume_at };
        self.checkpoint();
    }

    pub(super) fn expect_checkpoint(&mut self) {
        let assignment = &self.saved.assignment;
        if self.turn.stand_by.is_none() && self.saved.phase == Phase::Working && !assignment.is_read_only() {
            let (machine, task_id) = (self.machine.clone(), assignment.task_id.clone());
            // What fails now is tried again by the checkpoint, which reports it.
            let start = async move { machine.workspaces.stand_by(&task_id).await.unwrap_or_default() };
            self.turn.stand_by = Some(AbortOnDropHandle::new(tokio::spawn(start)));
        }
    }

    pub(super) fn checkpoint(&mut self) {
        self.turn.endings += 1;
        let label = self.turn.label.clone();
        let (ending, machine, task_id) =
            (self.turn.endings, self.machine.clone(), self.saved.assignment.task_id.clone());
        if self.saved.assignment.is_read_only() {
            return self.on_checkpointed(ending, Vec::new());
        }
        let stand_by = OptionFuture::from(self.turn.stand_by.take());
        self.jobs.spawn(async move {
            let stand_by = stand_by.await.and_then(Result::ok).unwrap_or_default();
            let unsaved =
                |error| vec![format!("The work is in the worktree, but has no checkpoint: {error}")];
            Done::Checkpointed {
                ending,
                warnings: machine
                    .workspaces
                    .checkpoint_with(&task_id, &label, stand_by)
                    .await
                    .unwrap_or_else(unsaved),
            }
        });
    }

    pub(super) fn on_checkpointed(&mut self, ending: u64, warnings: Vec<String>) {
        warnings.into_iter().for_each(|warning| self.log.notice(NoticeLevel::Warning, warning));
        if let Phase::Saving { resume_at } = self.saved.phase
            && ending == self.turn.endings
        {
            self.saved.phase = resume_at.map_or(Phase::Idle, |until| Phase::Parked { until });
            self.turn.idle = self.live().map(|_| self.machine.idle.join());
            self.report_ending();
        }
    }

    pub(super) fn report_ending(&mut self) {
        let (state, reason) = self.saved.last_ending.clone();
        self.log.add(Body::Status(SessionStatus {
            state,
            reason,
            run: self.saved.run,
            checks: self.turn.checks.take(),
        }));
    }
}
