use std::collections::BTreeMap;

use belay_proto::{fold::fold, *};
use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{Config, RngSeed, TestRunner},
};
use sqlx::{Connection, Executor};
use tonic::{Code, Streaming};

use crate::{
    fake_node::{FakeNode, Publisher, asked, notice, status, text},
    rig::{Database, Rig, ok, refused},
};

on_both_databases!(
    followers_see_an_event_before_it_is_stored,
    events_that_could_not_be_stored_are_not_acknowledged,
    a_follower_that_stops_reading_catches_up_without_a_gap,
    malformed_events_block_nothing_and_overwrite_nothing,
    repeats_and_reconnects_lose_and_repeat_nothing,
    sessions_that_share_a_commit_are_all_stored_though_one_is_locked,
);

fn folded(events: &[Event]) -> Vec<Event> {
    let mut parts = Vec::new();
    events.iter().for_each(|event| fold(&mut parts, event.clone()));
    parts
}

struct Reader {
    stream: Streaming<Events>,
    parts: Vec<Event>,
}

impl Reader {
    async fn resume(rig: &Rig, session: &str, parts: Vec<Event>) -> Self {
        let cursor = Cursor { session_id: session.into(), after: parts.last().map_or(0, |part| part.seq) };
        Self { stream: ok(rig.transcripts().follow(cursor).await), parts }
    }

    fn seq(&self) -> u64 {
        self.parts.last().map_or(0, |part| part.seq)
    }

    async fn read_to(&mut self, seq: u64) {
        while self.seq() < seq {
            for event in self.stream.message().await.unwrap().unwrap().events {
                assert!(event.seq > self.seq(), "{event:?} came twice");
                fold(&mut self.parts, event);
            }
        }
    }
}

async fn followers_see_an_event_before_it_is_stored(rig: &mut Rig) {
    let (mut node, _, session) = rig.working().await;
    let mut log = node.emit(&session, [text("Hel")]).await;
    let mut early = Reader::resume(rig, &session, vec![]).await;
    early.read_to(1).await;

    let mut database = rig.place.connect().await;
    let mut blocker = database.begin().await.unwrap();
    blocker.execute("UPDATE parts SET seq = seq").await.unwrap();
    log.extend(node.number(&session, [text("lo")]));
    node.publisher.send(&session, &log[1..]);
    early.read_to(2).await;
    let mut late = Reader::resume(rig, &session, vec![]).await;
    late.read_to(2).await;
    assert_eq!((early.parts, late.parts), (folded(&log), folded(&log)));
    assert_eq!(rig.transcript(&session).await, log[..1]);

    blocker.rollback().await.unwrap();
    node.publisher.acknowledged(&session, 2).await;
    assert_eq!(rig.transcript(&session).await, folded(&log));
}

async fn events_that_could_not_be_stored_are_not_acknowledged(rig: &mut Rig) {
    let (mut node, task, session) = rig.working().await;
    let mut reader = Reader::resume(rig, &session, vec![]).await;
    let mut log = node.emit(&session, [text("a")]).await;
    log.extend(node.number(&session, [text("b"), status(SessionState::Finished, 1, "")]));
    rig.place.execute("ALTER TABLE approvals RENAME TO away").await;
    node.publisher.send(&session, &log[1..]);
    refused(node.publisher.acks.message().await, Code::Unavailable, "database");
    assert_eq!(rig.task(&task.id).await.status(), TaskStatus::AgentWorking);

    rig.place.execute("ALTER TABLE away RENAME TO approvals").await;
    Publisher::open(&mut node.link).await.deliver(&session, &log[1..]).await;
    reader.read_to(3).await;
    assert_eq!((reader.parts, rig.transcript(&session).await), (folded(&log), folded(&log)));
    assert_eq!(rig.task(&task.id).await.status(), TaskStatus::ReadyForReview);
}

async fn a_follower_that_stops_reading_catches_up_without_a_gap(rig: &mut Rig) {
    let (mut node, _, session) = rig.working().await;
    let mut reader = Reader::resume(rig, &session, vec![]).await;
    // 4 MB, more than a stream's flow control lets wait.
    let log = node.number(&session, (0..20_000).map(|number| text(&format!("{number:200}"))));
    log.chunks(50).for_each(|events| node.publisher.send(&session, events));
    node.publisher.acknowledged(&session, 20_000).await;

    reader.read_to(20_000).await;
    let stored = rig.transcript(&session).await;
    assert!(stored.len() < 500 && stored == folded(&log) && reader.parts == stored);
}

async fn sessions_that_share_a_commit_are_all_stored_though_one_is_locked(rig: &mut Rig) {
    let mut node = FakeNode::connect(rig).await;
    let mut logs = BTreeMap::new();
    for _ in 0..8 {
        let session = rig.add_task("Talk", true).await.session_ids.remove(0);
        logs.insert(session.clone(), node.emit(&session, [text(&session)]).await);
    }
    let mut database = rig.place.connect().await;
    let mut blocker = database.begin().await.unwrap();
    blocker.execute("UPDATE sessions SET run = run WHERE id = (SELECT MIN(id) FROM sessions)").await.unwrap();
    for (session, log) in logs.iter_mut().rev() {
        log.extend(node.number(session, [text(" goes on")]));
        node.publisher.send(session, &log[1..]);
    }
    if rig.place.database == Database::Postgres {
        let (last, log) = logs.last_key_value().unwrap();
        while rig.transcript(last).await != folded(log) {}
    }
    blocker.rollback().await.unwrap();
    for _ in &logs {
        let cursor = node.publisher.acks.message().await.unwrap().unwrap();
        assert_eq!(rig.transcript(&cursor.session_id).await, folded(&logs[&cursor.session_id]));
    }
}

async fn malformed_events_block_nothing_and_overwrite_nothing(rig: &mut Rig) {
    let (mut node, _, session) = rig.working().await;
    let event = |seq, part, body| Event { seq, part, body, ..Default::default() };
    for unknown in ["", "0123", "a\0b"] {
        node.publisher.deliver(unknown, &[event(1, 1, Some(text("lost")))]).await;
    }
    let odd = [
        event(0, 0, Some(notice("no number"))),
        event(1, 1, Some(notice("first"))),
        event(u64::MAX, 2, Some(notice("too far"))),
        event(2, 2, None),
        event(3, 1, Some(text("not part of a notice"))),
        event(4, 99, Some(asked("bad\0id"))),
        event(5, 1, Some(notice("not the first"))),
    ];
    node.publisher.deliver(&session, &odd).await;
    let stored = rig.transcript(&session).await;
    assert_eq!(stored.iter().map(|part| part.part).collect::<Vec<_>>(), [1, 3, 4, 5]);
    assert_eq!(stored[0], odd[1]);
    assert_eq!(ok(rig.approvals().list(Empty {}).await).approvals, []);
}

#[derive(Debug, Clone)]
enum Step {
    Send(usize),
    AwaitAck,
    /// The node opens a new stream, and sends from its last acknowledged event, or from even further back.
    NodeReconnects(usize),
    Read,
    ReaderReconnects,
    ReaderReloads,
    ServerRestarts,
}

fn story() -> impl Strategy<Value = (Vec<event::Body>, Vec<Step>)> {
    let turn = TurnEnd { duration_ms: 1, ..Default::default() };
    let body = prop_oneof![
        10 => ("[aé🧗]{1,4}", 1..600usize).prop_map(|(piece, times)| text(&piece.repeat(times))),
        1 => Just(notice("note")),
        1 => Just(event::Body::TurnEnd(turn)),
    ];
    let step = prop_oneof![
        12 => (1..8usize).prop_map(Step::Send),
        3 => Just(Step::AwaitAck),
        4 => (0..5usize).prop_map(Step::NodeReconnects),
        5 => Just(Step::Read),
        3 => Just(Step::ReaderReconnects),
        2 => Just(Step::ReaderReloads),
        1 => Just(Step::ServerRestarts),
    ];
    (prop::collection::vec(body, 40..80), prop::collection::vec(step, 30))
}

async fn repeats_and_reconnects_lose_and_repeat_nothing(rig: &mut Rig) {
    let seed = if rig.place.database == Database::Sqlite { 1 } else { 2 };
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Default::default() });
    for case in 0..12 {
        let (bodies, steps) = story().new_tree(&mut runner).unwrap().current();
        let mut node = FakeNode::connect(rig).await;
        let task = rig.add_task("Talk", true).await;
        let session = &task.session_ids[0];
        let log = node.number(session, bodies);
        let mut reader = Reader::resume(rig, session, vec![]).await;
        let (mut sent, mut acknowledged) = (0, 0);
        for step in &steps {
            match *step {
                Step::Send(count) => {
                    let end = log.len().min(sent + count);
                    node.publisher.send(session, &log[std::mem::replace(&mut sent, end)..end]);
                }
                Step::AwaitAck if sent > acknowledged => {
                    node.publisher.acknowledged(session, sent as u64).await;
                    acknowledged = sent;
                }
                Step::AwaitAck => {}
                Step::NodeReconnects(further) => {
                    node.publisher = Publisher::open(&mut node.link).await;
                    sent = acknowledged.saturating_sub(further);
                }
                Step::Read => reader.read_to(sent as u64).await,
                Step::ReaderReconnects => reader = Reader::resume(rig, session, reader.parts).await,
                Step::ReaderReloads => {
                    reader = Reader::resume(rig, session, rig.transcript(session).await).await
                }
                Step::ServerRestarts => {
                    rig.restart().await;
                    (node, sent) = (node.reconnect(rig).await, acknowledged);
                    reader = Reader::resume(rig, session, reader.parts).await;
                }
            }
        }
        if acknowledged < log.len() {
            node.publisher.send(session, &log[sent..]);
            node.publisher.acknowledged(session, log.len() as u64).await;
        }
        reader.read_to(log.len() as u64).await;

        let turns = log.iter().filter(|event| matches!(event.body, Some(event::Body::TurnEnd(_)))).count();
        assert_eq!(rig.task(&task.id).await.duration_ms, turns as u64, "case {case}: {steps:?}");
        assert!(reader.parts == folded(&log), "case {case}, the reader: {steps:?}");
        assert!(rig.transcript(session).await == folded(&log), "case {case}, the database: {steps:?}");
    }
}
