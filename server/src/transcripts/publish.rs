//! A node's Publish stream. One half hands events to their feeds as they arrive; the other commits them in
//! batches and then acknowledges, so that the database is never between a model and a reader.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use belay_proto::{Cursor, Events, MAX_MESSAGE_BYTES};
use futures::Stream;
use prost::Message;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    time::{Instant, timeout_at},
};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Streaming;

use super::{
    commit,
    feed::{Feed, is_projected},
};
use crate::{app::App, auth::Caller, error::Result, ids::TenantId, sessions::Session};

/// How long events that change no task wait for others to share their commit, unless the server's pace is slower.
const LINGER: Duration = Duration::from_millis(200);
/// Followers on other replicas wait for the commit.
const LINGER_AMONG_REPLICAS: Duration = Duration::from_millis(20);
/// Past either of these, the stream is not read until a commit makes room.
const UNSTORED_MESSAGES: usize = 4096;
const UNSTORED_BYTES: usize = MAX_MESSAGE_BYTES;
/// With this many, a stream lets go of the feeds that are at rest.
const OPEN_FEEDS: usize = 256;

struct Arrival {
    cursor: Cursor,
    /// None for a session that is unknown or not this node's. Its events are acknowledged and dropped.
    feed: Option<Arc<Feed>>,
    urgent: bool,
    room: Option<OwnedSemaphorePermit>,
}

pub fn publish(app: App, node: Caller, events: Streaming<Events>) -> impl Stream<Item = Result<Cursor>> {
    let (arrived, arrivals) = mpsc::channel(UNSTORED_MESSAGES);
    let (acks, acknowledged) = mpsc::channel(UNSTORED_MESSAGES);
    let (intake_app, intake_acks) = (app.clone(), acks.clone());
    let tenant = node.tenant.clone();
    spawn_half(&app, acks.clone(), async move {
        tokio::select! {
            ended = take_in(&intake_app, &node, events, arrived) => ended,
            () = intake_acks.closed() => Ok(()),
        }
    });
    spawn_half(&app, acks.clone(), store_and_acknowledge(app.clone(), tenant, arrivals, acks));
    ReceiverStream::new(acknowledged)
}

/// A failure ends the stream, and the node then sends again whatever was not acknowledged.
fn spawn_half(
    app: &App,
    acks: mpsc::Sender<Result<Cursor>>,
    half: impl Future<Output = Result<()>> + Send + 'static,
) {
    tokio::spawn(app.stopping.clone().run_until_cancelled_owned(async move {
        if let Err(failure) = half.await {
            acks.send(Err(failure)).await.ok();
        }
    }));
}

async fn take_in(
    app: &App,
    node: &Caller,
    mut stream: Streaming<Events>,
    arrived: mpsc::Sender<Arrival>,
) -> Result<()> {
    let room = Arc::new(Semaphore::new(UNSTORED_BYTES));
    let mut feeds = HashMap::new();
    while let Ok(Some(message)) = stream.message().await {
        let size = message.encoded_len().min(UNSTORED_BYTES) as u32;
        let room = room.clone().acquire_many_owned(size).await.ok();
        let Ok(slot) = arrived.reserve().await else { break };
        let Events { session_id, events } = message;
        let Some(after) = events.iter().map(|event| event.seq).max() else { continue };
        let urgent = events.iter().any(is_projected);
        let feed = own_feed(app, node, &session_id, &mut feeds).await?;
        if let Some(feed) = &feed {
            feed.accept(events);
        }
        slot.send(Arrival { cursor: Cursor { session_id, after }, feed, urgent, room });
    }
    Ok(())
}

async fn own_feed(
    app: &App,
    node: &Caller,
    id: &str,
    open: &mut HashMap<String, Arc<Feed>>,
) -> Result<Option<Arc<Feed>>> {
    if let Some(feed) = open.get(id) {
        return Ok(Some(feed.clone()));
    }
    let session = Session::find(&mut app.db.read(&node.tenant).await?, id).await?;
    let Some(session) = session.filter(|session| session.node_id == node.id) else {
        tracing::warn!(node = node.id, "dropped events of a session that is not this node's");
        return Ok(None);
    };
    let feed = app.feeds.open(&node.tenant, &session);
    feed.catch_up(app).await?;
    // What a failed stream left behind goes first, so that a tail cannot grow while writes keep failing.
    commit::store(app, &node.tenant, &[&feed]).await?;
    if open.len() >= OPEN_FEEDS && open.len() == open.capacity() {
        open.retain(|_, feed| feed.has_unstored());
    }
    open.insert(session.id, feed.clone());
    Ok(Some(feed))
}

async fn store_and_acknowledge(
    app: App,
    tenant: TenantId,
    mut arrivals: mpsc::Receiver<Arrival>,
    acks: mpsc::Sender<Result<Cursor>>,
) -> Result<()> {
    let linger = if app.db.has_replicas() { LINGER_AMONG_REPLICAS } else { LINGER };
    let (mut batch, mut turn) = (Vec::new(), Instant::now());
    while arrivals.recv_many(&mut batch, UNSTORED_MESSAGES).await > 0 {
        gather(&mut arrivals, &mut batch, turn.max(Instant::now() + linger)).await;
        batch.sort_by_key(|arrival| arrival.cursor.after);
        let newest: BTreeMap<_, _> =
            batch.iter().map(|arrival| (&arrival.cursor.session_id, arrival)).collect();
        let feeds: Vec<_> = newest.values().filter_map(|arrival| arrival.feed.as_deref()).collect();
        commit::store(&app, &tenant, &feeds).await?;
        turn = app.feeds.pace.next_turn(Instant::now(), feeds.len());
        for arrival in newest.into_values() {
            acks.send(Ok(arrival.cursor.clone())).await.ok();
        }
        batch.clear();
    }
    Ok(())
}

/// Ends before the deadline for an urgent event, and once half of the stream's room is used, so that the node is
/// not held up.
async fn gather(arrivals: &mut mpsc::Receiver<Arrival>, batch: &mut Vec<Arrival>, deadline: Instant) {
    let (mut seen, mut bytes, mut urgent) = (0, 0, false);
    loop {
        for arrival in &batch[seen..] {
            bytes += arrival.room.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
            urgent |= arrival.urgent;
        }
        seen = batch.len();
        if urgent
            || seen >= UNSTORED_MESSAGES / 2
            || bytes >= UNSTORED_BYTES / 2
            || Instant::now() >= deadline
        {
            return;
        }
        if !matches!(timeout_at(deadline, arrivals.recv_many(batch, UNSTORED_MESSAGES)).await, Ok(1..)) {
            return;
        }
    }
}
