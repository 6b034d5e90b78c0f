//! A stretch of work, and when it is over. The status file says that first. An interrupt fires no hook, and the
//! transcript lags, so how it ended takes all three.

use std::collections::HashMap;

use belay_proto::{
    TurnEnd,
    price::{Price, Tokens},
};
use serde_json::Value;

use super::files::{Activity, Status};
use crate::{Ending, tools::text};

/// The program is idle for a moment before it takes up a queued message.
const SETTLE_MS: u64 = 150;
/// For the rows of an ending that no hook announced, if it has any.
const UNANNOUNCED_MS: u64 = 500;
/// For rows, or a change of status, that are due.
const PATIENCE_MS: u64 = 10_000;

pub struct Turn {
    began: u64,
    /// When a hook last showed that it goes on.
    pub acted: u64,
    /// It has a message to answer, unlike a command such as `/compact`.
    pub prompted: bool,
    /// How the transcript says that it ended, until more follows.
    pub closed: Option<Ending>,
    /// Endings that hooks have announced, less those in the transcript.
    pub unwritten: i32,
    /// By message id, since each block of a message repeats them.
    usage: HashMap<String, (Tokens, Option<Price>)>,
}

impl Turn {
    pub fn new(now: u64) -> Self {
        Self { began: now, acted: 0, prompted: false, closed: None, unwritten: 0, usage: HashMap::new() }
    }

    pub fn count(&mut self, message: &Value) {
        let count = |field: &str| message["usage"][field].as_u64().unwrap_or_default();
        let tokens = Tokens {
            input: count("input_tokens"),
            cache_read: count("cache_read_input_tokens"),
            cache_write: count("cache_creation_input_tokens"),
            output: count("output_tokens"),
        };
        self.usage.insert(text(&message["id"]).into(), (tokens, Price::listed(text(&message["model"]))));
    }

    /// None while it goes on.
    pub fn ending(&self, status: &Status, now: u64) -> Option<Ending> {
        let wait = match (status.activity, &self.closed) {
            (Activity::Busy, _) | (Activity::Dialog, None) => return None,
            _ if self.unwritten > 0 || status.since < self.acted => PATIENCE_MS,
            (_, Some(_)) => SETTLE_MS,
            (_, None) => UNANNOUNCED_MS,
        };
        let unstated =
            if self.prompted && self.unwritten <= 0 { Ending::Interrupted } else { Ending::Finished };
        (now >= status.since.max(self.acted).saturating_add(wait))
            .then(|| self.closed.clone().unwrap_or(unstated))
    }

    pub fn figures(&self, status: &Status) -> TurnEnd {
        let mut figures =
            TurnEnd { duration_ms: status.since.saturating_sub(self.began), ..TurnEnd::default() };
        self.usage.values().for_each(|&(tokens, price)| figures.count(tokens, price));
        figures
    }
}
