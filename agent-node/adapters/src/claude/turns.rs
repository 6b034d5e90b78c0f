//! Knows when Claude Code is working, and how its work ended. A `result` frame ends a turn, but sub-agents and
//! queued messages go on after it, so only the session's state says that all is done.

use std::{collections::HashSet, time::Duration};

use belay_proto::{NoticeLevel, TurnEnd};
use serde_json::{Value, json};
use uuid::Uuid;

use super::frame;
use crate::{
    Ending, Output,
    protocol::{Effects, RATE_LIMIT_PATIENCE},
    tools::{items, text},
};

const LOGIN_FIX: &str = "Give the agent a valid API key or subscription token on its node";

#[derive(Default)]
pub struct Turns {
    /// The program's own state is not `idle`.
    running: bool,
    /// The node has been told `Busy`, and not yet `Idle`.
    busy: bool,
    /// Prompts that the program has not taken up.
    queued: HashSet<String>,
    /// Why we interrupted the work.
    stopping: Option<Ending>,
    /// The API error that the coming `result` is about.
    api_error: Option<Ending>,
    last: Option<Ending>,
    /// The delay before each retry of the request that is failing.
    retry_delays: Vec<Duration>,
}

impl Turns {
    pub fn prompt(&mut self, text: &str, effects: &mut Effects) {
        let uuid = Uuid::new_v4().to_string();
        effects.send(&frame::user_message(&uuid, text));
        self.queued.insert(uuid);
        self.report(effects);
    }

    pub fn stop(&mut self, why: Ending, effects: &mut Effects) {
        if self.busy {
            self.stopping.get_or_insert(why);
            let interrupt = json!({"subtype": "interrupt", "cancel_queued": true});
            effects.send(&frame::request(&Uuid::new_v4().to_string(), interrupt));
        }
    }

    pub fn state_changed(&mut self, running: bool, effects: &mut Effects) {
        self.running = running;
        self.report(effects);
    }

    pub fn lifecycle(&mut self, frame: &Value, effects: &mut Effects) {
        let state = text(&frame["state"]);
        if state == "queued" || !self.queued.remove(text(&frame["command_uuid"])) {
            return;
        }
        if state == "started" {
            (self.running, self.stopping, self.last) = (true, None, None);
        } else if state != "completed" {
            effects.notice(NoticeLevel::Warning, "The agent was stopped before it had read a message.");
        }
        self.report(effects);
    }

    fn report(&mut self, effects: &mut Effects) {
        let busy = self.running || !self.queued.is_empty();
        if busy && !self.busy {
            effects.output(Output::Busy);
        } else if self.busy && !busy {
            let silent = || Ending::Failed("Claude Code went idle without ending its turn".into());
            effects.output(Output::Idle(self.stopping.take().or(self.last.take()).unwrap_or_else(silent)));
        }
        self.busy = busy;
    }

    /// Claude Code retries everything ten times, over minutes. That is right for an outage, but not for these.
    pub fn api_retry(&mut self, frame: &Value, effects: &mut Effects) {
        let attempt = frame["attempt"].as_u64().unwrap_or(1);
        let delay = Duration::from_millis(frame["retry_delay_ms"].as_f64().unwrap_or_default() as u64);
        self.retry_delays.truncate(attempt.saturating_sub(1).min(32) as usize);
        self.retry_delays.push(delay);
        let waited: Duration = self.retry_delays.iter().sum();
        let cause = match frame["error_status"].as_u64() {
            Some(status) => format!("The model API answered {status} ({})", text(&frame["error"])),
            None => "The model API cannot be reached".into(),
        };
        match frame["error_status"].as_u64() {
            Some(401 | 403) => self.stop(Ending::Failed(format!("{cause}. {LOGIN_FIX}")), effects),
            Some(429) if waited > RATE_LIMIT_PATIENCE => {
                let fix = format!("Try again in {} s or more, or run fewer agents at once", delay.as_secs());
                self.stop(Ending::Failed(format!("{cause}, and the limit does not pass. {fix}")), effects);
            }
            _ if attempt == 1 => effects.notice(NoticeLevel::Warning, format!("{cause}. Retrying.")),
            _ => {}
        }
    }

    pub fn api_error(&mut self, frame: &Value) {
        self.api_error = Some(api_failure(frame));
    }

    /// The model has answered after all, as it does after a fallback to another model.
    pub fn recovered(&mut self) {
        self.api_error = None;
    }

    pub fn result(&mut self, frame: &Value, effects: &mut Effects) {
        let api_error = self.api_error.take();
        // `subtype` says "success" for a failed turn too.
        let ending = if text(&frame["terminal_reason"]).starts_with("aborted") {
            self.stopping.clone().unwrap_or(Ending::Interrupted)
        } else if let Some(ending) = api_error {
            ending
        } else if frame["is_error"] == false {
            Ending::Finished
        } else {
            Ending::Failed(failure(frame))
        };
        effects.turn_end(&ending, figures(frame));
        self.last = Some(ending);
    }
}

/// Reads the message that Claude Code writes in the model's place when a request has failed for good.
pub fn api_failure(frame: &Value) -> Ending {
    // Its transcript files spell the fields in another way than its frames do.
    let field = |in_frame: &str, in_file: &str| frame.get(in_frame).unwrap_or(&frame[in_file]);
    let reason = text(&frame["message"]["content"][0]["text"]).to_owned();
    let limit = &field("api_error_params", "apiErrorParams")["rate_limit_info"];
    if field("api_error", "apiError") == "usage_limit_reached" || limit["status"] == "rejected" {
        let resets_at = limit["resetsAt"].as_i64().and_then(|seconds| seconds.checked_mul(1000));
        Ending::Limited { reason, resets_at }
    } else if frame["error"] == "authentication_failed" {
        Ending::Failed(format!("{reason}. {LOGIN_FIX}"))
    } else {
        Ending::Failed(reason)
    }
}

pub fn failure(result: &Value) -> String {
    let errors: Vec<_> = items(&result["errors"]).iter().map(text).collect();
    [text(&result["result"]), &errors.join("; "), text(&result["terminal_reason"]), text(&result["subtype"])]
        .into_iter()
        .find(|cause| !cause.is_empty())
        .unwrap_or("Claude Code gave no reason")
        .to_owned()
}

/// `total_cost_usd` is cumulative, and falls back when a killed program resumes, so it is not used.
fn figures(result: &Value) -> TurnEnd {
    let models = result["model_usage_since_last_result"].as_object();
    let sum = |field: &str| -> f64 {
        let values = models.into_iter().flat_map(|models| models.values());
        values.filter_map(|usage| usage[field].as_f64()).fold(0.0, |sum, value| sum + value)
    };
    TurnEnd {
        cost_usd: sum("costUSD"),
        input_tokens: (sum("inputTokens") + sum("cacheReadInputTokens") + sum("cacheCreationInputTokens"))
            as u64,
        output_tokens: sum("outputTokens") as u64,
        duration_ms: result["duration_ms"].as_u64().unwrap_or_default(),
        ..TurnEnd::default()
    }
}
