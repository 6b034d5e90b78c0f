//! One server with many live sessions, and a viewer for each. The benchmark stands in for nodes and browsers, on
//! the same processors.

use std::time::Duration;

use belay_harness::{Api, Belay, Postgres, Viewer};
use belay_proto::{
    Cursor, Delta, Event, Events, PageRequest, SessionStatus,
    event::Body,
    fold::{Numbering, fold},
};
use futures::{SinkExt, Stream, StreamExt, channel::mpsc, future::try_join_all};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::time::{Instant, interval_at, timeout_at};

use crate::{
    footprint,
    report::{self, Samples},
    stand_in::{self, StandIn},
};

const SESSIONS: usize = 1000;
const SESSIONS_ON_A_NODE: usize = 50;
const DELTAS: usize = 400;
/// A node sends for a fifth of its sessions at each tick, which gives each 20 deltas a second.
const TICK: Duration = Duration::from_millis(10);
const TICKS_BETWEEN_DELTAS: usize = 5;
/// A delta's text is the microsecond at which it was due, so a sender that falls behind hides no delay.
const DELTA_BYTES: usize = 10;
/// What has not arrived this long after the start is lost.
const GIVE_UP: Duration = Duration::from_secs(60);

pub async fn run() {
    let sessions = std::env::var("BELAY_BENCH_SESSIONS").map_or(SESSIONS, |count| count.parse().unwrap());
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).ok();
    measure("SQLite", sessions, crate::machine().start(&["server"]).await).await;
    let postgres = Postgres::start().await;
    let belay = crate::machine().env("BELAY_DATABASE", postgres.url());
    measure("Postgres", sessions, belay.start(&["server"]).await).await;
}

async fn measure(database: &str, sessions: usize, belay: Belay) {
    let api = belay.api();
    stand_in::add_agent(&api).await;
    let mut nodes = Vec::new();
    for first in (0..sessions).step_by(SESSIONS_ON_A_NODE) {
        let count = SESSIONS_ON_A_NODE.min(sessions - first);
        nodes.push(Node::at_work(&belay, &format!("node-{first:05}"), count).await);
    }
    let ids: Vec<_> = nodes.iter().flat_map(|node| &node.sessions).map(|(id, _)| id.clone()).collect();
    let mut viewers = Vec::new();
    for id in &ids {
        let start = Cursor { session_id: id.clone(), after: 0 };
        let mut viewer = Viewer::of(&belay).open(vec![start]).await.unwrap();
        while viewer.next().await.unwrap().is_empty() {}
        viewers.push(viewer);
    }

    let (start, processor) = (Instant::now(), footprint::processor_seconds(belay.process()));
    let viewers: Vec<_> = viewers.into_iter().map(|viewer| tokio::spawn(delays(viewer, start))).collect();
    let stagger = TICK / nodes.len() as u32;
    let nodes = nodes.into_iter().zip(0..).map(|(node, at)| tokio::spawn(node.stream(start, stagger * at)));
    let _online = timeout_at(start + GIVE_UP, try_join_all(nodes)).await.map(Result::unwrap);
    let delays = try_join_all(viewers).await.unwrap().concat();
    let cores = (footprint::processor_seconds(belay.process()) - processor) / start.elapsed().as_secs_f64();
    let peak = footprint::mebibytes(&footprint::about(belay.process(), "status"), "VmHWM:");

    let (sent, seen, stored) = (sessions * DELTAS, delays.len(), stored_deltas(&api, ids).await);
    let mut samples = Samples::default();
    samples.extend(delays);
    let row = |what: &str| format!("{sessions} live sessions on {database}: {what}");
    report::median(&row("from send to viewer"), &samples, "");
    let p99 = format!("{:.2} ms", samples.percentile(99));
    report::figure(&row("from send to viewer, p99"), p99, "≤ 100 ms");
    let lost = format!("{} not seen and {} not stored, of {sent}", sent - seen, sent - stored);
    report::figure(&row("deltas lost"), lost, "0");
    report::figure(&row("the server's peak memory"), format!("{peak:.1} MiB"), "≤ 256 MiB");
    report::figure(&row("the server's processor use"), format!("{cores:.2} cores"), "");
}

struct Node {
    link: StandIn,
    outbox: mpsc::Sender<Events>,
    acks: tonic::Streaming<Cursor>,
    sessions: Vec<(String, Numbering)>,
}

impl Node {
    async fn at_work(belay: &Belay, name: &str, sessions: usize) -> Self {
        let (owner, link) = (belay.api(), StandIn::connect(belay, name).await);
        let (outbox, sent) = mpsc::channel(SESSIONS_ON_A_NODE);
        let acks = link.api.link().publish(sent).await.unwrap().into_inner();
        let mut node = Self { link, outbox, acks, sessions: Vec::new() };
        for _ in 0..sessions {
            let mut session =
                (stand_in::start_task(&owner, name).await.session_ids.remove(0), Numbering::after(0));
            node.link.prompt().await;
            let working = Body::Status(SessionStatus { run: 1, ..Default::default() });
            node.outbox.send(batch(&mut session, working)).await.unwrap();
            node.acks.message().await.unwrap();
            node.sessions.push(session);
        }
        node
    }

    /// Returns once the server has acknowledged every delta. Going offline sooner would disturb the others.
    async fn stream(mut self, start: Instant, offset: Duration) -> StandIn {
        let mut unfinished = self.sessions.len();
        let send = async {
            let mut ticks = interval_at(start + offset, TICK);
            for tick in 0..DELTAS * TICKS_BETWEEN_DELTAS {
                let due = (ticks.tick().await - start).as_micros();
                let turn = self.sessions.iter_mut().skip(tick % TICKS_BETWEEN_DELTAS);
                for session in turn.step_by(TICKS_BETWEEN_DELTAS) {
                    let delta = Delta { text: format!("{due:DELTA_BYTES$}"), ..Default::default() };
                    self.outbox.feed(batch(session, Body::Text(delta))).await.unwrap();
                }
            }
        };
        let hear = async {
            while unfinished > 0 {
                let cursor = self.acks.message().await.unwrap().unwrap();
                unfinished -= usize::from(cursor.after > DELTAS as u64);
            }
        };
        tokio::join!(send, hear);
        self.link
    }
}

fn batch((id, numbering): &mut (String, Numbering), body: Body) -> Events {
    Events { session_id: id.clone(), events: vec![numbering.next(0, String::new(), body)] }
}

/// A session's deltas all fit in one part.
fn text(parts: &[Event]) -> &str {
    parts.last().and_then(Event::delta).map_or("", |delta| delta.text.as_str())
}

async fn delays(mut viewer: impl Stream<Item = Vec<Event>> + Unpin, start: Instant) -> Vec<Duration> {
    let (mut parts, mut delays) = (Vec::new(), Vec::with_capacity(DELTAS));
    let read = async {
        while delays.len() < DELTAS {
            let Some(events) = viewer.next().await else { break };
            let now = start.elapsed();
            for event in events {
                fold(&mut parts, event);
            }
            while let Some(due) =
                text(&parts).get(delays.len() * DELTA_BYTES..(delays.len() + 1) * DELTA_BYTES)
            {
                delays.push(now - Duration::from_micros(due.trim().parse().unwrap()));
            }
        }
    };
    timeout_at(start + GIVE_UP, read).await.ok();
    delays
}

async fn stored_deltas(api: &Api, sessions: Vec<String>) -> usize {
    let mut deltas = 0;
    for session_id in sessions {
        let page = api.transcripts().page(PageRequest { session_id, before_part: 0 }).await.unwrap();
        deltas += text(&page.into_inner().parts).len() / DELTA_BYTES;
    }
    deltas
}
