//! A session's events between their arrival and their commit.
//!
//! An accepted event is always in the feed's tail, or in the database with a `seq` no later than `Tail::stored`.
//! A follower holds only a cursor and reads from one or the other, so it needs no buffer and cannot meet a gap.
//! On a replica that the node is not linked to, the tail is the batch that was committed last.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

use belay_proto::{Cursor, Event, Events, event::Body};
use futures::{Stream, stream};
use prost::Message;
use tokio::sync::watch;

use super::{commit::Pace, parts};
use crate::{app::App, db::PAGE_BYTES, error::Result, ids::TenantId, replicas::Stored, sessions::Session};

#[derive(Default)]
pub struct Feeds {
    /// Those that someone publishes to or follows, by session id.
    open: Mutex<HashMap<String, Weak<Feed>>>,
    pub(super) pace: Pace,
}

pub struct Feed {
    tenant: TenantId,
    session_id: String,
    tail: watch::Sender<Tail>,
}

#[derive(Default)]
struct Tail {
    /// The newest event that has left `events`.
    stored: u64,
    events: Vec<Event>,
}

impl Tail {
    fn newest(&self) -> u64 {
        self.events.last().map_or(self.stored, |last| last.seq)
    }
}

impl Feeds {
    pub fn open(&self, tenant: &TenantId, session: &Session) -> Arc<Feed> {
        let mut feeds = self.open_feeds();
        if let Some(feed) = feeds.get(&session.id).and_then(Weak::upgrade) {
            return feed;
        }
        let tail = watch::Sender::default();
        let feed = Arc::new(Feed { tenant: tenant.clone(), session_id: session.id.clone(), tail });
        feeds.retain(|_, feed| feed.strong_count() > 0);
        feeds.insert(session.id.clone(), Arc::downgrade(&feed));
        feed
    }

    pub fn learn(&self, Stored { session_id, after, events }: Stored) {
        let feed = self.open_feeds().get(&session_id).and_then(Weak::upgrade);
        if let Some(feed) = feed {
            feed.learn(after, events);
        }
    }

    pub async fn catch_up(&self, app: &App) -> Result<()> {
        let open: Vec<_> = self.open_feeds().values().filter_map(Weak::upgrade).collect();
        for feed in open {
            feed.catch_up(app).await?;
        }
        Ok(())
    }

    fn open_feeds(&self) -> MutexGuard<'_, HashMap<String, Weak<Feed>>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether the event can change a task or an approval.
pub fn is_projected(event: &Event) -> bool {
    matches!(
        event.body,
        Some(Body::Status(_) | Body::Workspace(_) | Body::TurnEnd(_) | Body::Asked(_) | Body::Settled(_))
    )
}

impl Feed {
    pub fn session_id(&self) -> &str {
        &self.session_id
    }

    /// Shows new events to followers at once. Repeats, and events that cannot be read, are dropped.
    pub fn accept(&self, events: Vec<Event>) {
        self.tail.send_modify(|tail| {
            for event in events {
                if event.body.is_none() || event.seq >= i64::MAX as u64 {
                    tracing::warn!(session = self.session_id, seq = event.seq, "dropped a malformed event");
                } else if event.seq > tail.newest() {
                    tail.events.push(event);
                }
            }
        });
    }

    /// Takes in what some replica has committed, unless the tail already reaches as far.
    fn learn(&self, stored: u64, events: Vec<Event>) {
        let learnt = Tail { stored, events };
        self.tail.send_if_modified(|tail| {
            let is_ahead = learnt.newest() > tail.newest();
            if is_ahead {
                *tail = learnt;
            }
            is_ahead
        });
    }

    /// Finds what other replicas have stored, in case their notices were missed or are still on their way.
    pub async fn catch_up(&self, app: &App) -> Result<()> {
        if app.db.has_replicas() {
            self.learn(
                parts::newest(&mut app.db.read(&self.tenant).await?, &self.session_id).await?,
                Vec::new(),
            );
        }
        Ok(())
    }

    pub fn has_unstored(&self) -> bool {
        !self.tail.borrow().events.is_empty()
    }

    pub fn unstored(&self) -> Vec<Event> {
        self.tail.borrow().events.clone()
    }

    /// From here on, followers find these events in the database.
    pub fn forget(&self, stored: &[Event]) {
        let Some(newest) = stored.last().map(|event| event.seq) else { return };
        // No follower needs waking: each was woken when these were accepted.
        self.tail.send_if_modified(|tail| {
            let unstored = tail.events.split_off(tail.events.partition_point(|event| event.seq <= newest));
            *tail = Tail { stored: newest.max(tail.stored), events: unstored };
            false
        });
    }
}

/// The stored parts past the cursor, then events as they come.
pub async fn follow(
    app: &App,
    tenant: &TenantId,
    cursor: Cursor,
) -> Result<impl Stream<Item = Result<Events>> + use<>> {
    let session = Session::get(&mut app.db.read(tenant).await?, &cursor.session_id).await?;
    let feed = app.feeds.open(tenant, &session);
    let follower =
        Follower { app: app.clone(), tail: feed.tail.subscribe(), feed, cursor: cursor.after, behind: true };
    Ok(stream::try_unfold(follower, |mut follower| async move {
        let events = follower.next().await?;
        Ok(Some((Events { session_id: follower.feed.session_id.clone(), events }, follower)))
    }))
}

struct Follower {
    app: App,
    feed: Arc<Feed>,
    tail: watch::Receiver<Tail>,
    cursor: u64,
    /// The database may hold parts past the cursor.
    behind: bool,
}

impl Follower {
    async fn next(&mut self) -> Result<Vec<Event>> {
        loop {
            let events = if self.behind { self.read_database().await? } else { self.read_tail().await };
            if let Some(last) = events.last() {
                self.cursor = last.seq;
                return Ok(events);
            }
        }
    }

    async fn read_database(&mut self) -> Result<Vec<Event>> {
        let (app, feed, cursor) = (self.app.clone(), self.feed.clone(), self.cursor);
        // A task of its own, so that a client that stops reading does not sit on a database connection.
        let read = async move {
            parts::after(&mut app.db.read(&feed.tenant).await?, &feed.session_id, cursor).await
        };
        let page = tokio::spawn(read).await??;
        self.behind = page.more;
        Ok(page.items)
    }

    /// Returns nothing when the caller should look again.
    async fn read_tail(&mut self) -> Vec<Event> {
        let mut events = Vec::new();
        {
            let tail = self.tail.borrow_and_update();
            self.behind = tail.stored > self.cursor;
            if self.behind {
                return events;
            }
            let mut bytes = 0;
            for event in &tail.events[tail.events.partition_point(|event| event.seq <= self.cursor)..] {
                bytes += event.encoded_len();
                if bytes > PAGE_BYTES && !events.is_empty() {
                    break;
                }
                events.push(event.clone());
            }
        }
        if events.is_empty() {
            // The sender lives in `self.feed`, so this cannot fail.
            self.tail.changed().await.ok();
        }
        events
    }
}
