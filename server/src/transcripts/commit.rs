//! Moves events from feeds to the database, at a pace that leaves the server free to relay them.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use belay_proto::Event;
use tokio::time::Instant;

use super::{
    feed::{Feed, is_projected},
    parts, retention,
};
use crate::{app::App, error::Result, events::is_about_a_tool, ids::TenantId, tasks};

/// The most sessions in one transaction, which on SQLite keeps all other writers waiting.
const SHARED: usize = 64;
const PAUSE_PER_SESSION: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Storing a session costs about the same for one delta as for twenty. So the more sessions stream to this
/// server, the less often each is stored, and the nodes take turns.
#[derive(Default)]
pub struct Pace(Mutex<Option<Instant>>);

impl Pace {
    /// When a stream that has just stored this many sessions should do so again.
    pub fn next_turn(&self, now: Instant, sessions: usize) -> Instant {
        let mut last_turn = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let turn = last_turn.map_or(now, |last| last.max(now)) + PAUSE_PER_SESSION * sessions as u32;
        *last_turn.insert(turn.min(now + LONGEST_PAUSE))
    }
}

/// Commits all that these feeds have accepted so far. Commits of one feed may overlap, since repeats are dropped.
pub async fn store(app: &App, tenant: &TenantId, feeds: &[&Feed]) -> Result<()> {
    let mut plain = Vec::new();
    for &feed in feeds {
        let events = feed.unstored();
        if events.iter().any(|event| is_projected(event) || is_about_a_tool(event)) {
            store_and_project(app, tenant, feed, &events).await?;
        } else if !events.is_empty() {
            plain.push((feed, events));
        }
    }
    for some in plain.chunks(SHARED) {
        let mut store = app.db.begin(tenant).await?;
        let ids: Vec<_> = some.iter().map(|(feed, _)| feed.session_id()).collect();
        let held = store.try_lock_sessions(&ids).await?;
        let (free, busy): (Vec<_>, Vec<_>) =
            some.iter().partition(|(feed, _)| held.iter().any(|id| id == feed.session_id()));
        for (feed, events) in &free {
            parts::append(&mut store, feed.session_id(), events).await?;
        }
        store.commit().await?;
        free.iter().for_each(|(feed, events)| feed.forget(events));
        for (feed, events) in busy {
            store_and_project(app, tenant, feed, events).await?;
        }
    }
    Ok(())
}

async fn store_and_project(app: &App, tenant: &TenantId, feed: &Feed, events: &[Event]) -> Result<()> {
    let session = feed.session_id();
    let mut write = app.write(tenant).await?;
    write.lock_session(session).await?;
    let new = parts::append(&mut write, session, events).await?;
    tasks::project(&mut write, session, new).await?;
    tasks::search::index::transcript(&mut write, session, new).await?;
    retention::touch(&mut write, session).await?;
    write.commit().await?;
    feed.forget(events);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn streams_take_turns_and_none_waits_over_a_second() {
        let (pace, now) = (Pace::default(), Instant::now());
        let waits = [1, 300, 300, 5000, 1].map(|sessions| (pace.next_turn(now, sessions) - now).as_millis());
        assert_eq!(waits, [1, 301, 601, 1000, 1000]);
        let later = now + 2 * LONGEST_PAUSE;
        assert_eq!(pace.next_turn(later, 1), later + PAUSE_PER_SESSION);
    }
}
