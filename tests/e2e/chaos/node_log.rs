//! All that the node has ever logged. It forgets what the server acknowledges, so a trigger in its database keeps
//! a copy, in the same transaction.

use std::collections::HashMap;

use belay_harness::{Belay, until};
use belay_proto::{Cursor, Event, Events, fold::fold};
use prost::Message;
use rusqlite::{Connection, types::FromSql};

const HOUR_MS: i64 = 3_600_000;

pub struct NodeLog(Connection);

impl NodeLog {
    pub fn keep(belay: &Belay) -> Self {
        let db = Connection::open(belay.belay_home().join("node/node.db")).unwrap();
        let copy = "CREATE TABLE logged (n INTEGER PRIMARY KEY, events BLOB);
            CREATE TRIGGER copy AFTER INSERT ON outbox BEGIN INSERT INTO logged VALUES (new.n, new.events); END";
        db.execute_batch(copy).unwrap();
        Self(db)
    }

    /// Waits until the server has acknowledged something that the node has not logged yet.
    pub async fn until_the_server_has_more(&self) {
        let newest = self.column::<i64>("SELECT COALESCE(MAX(n), 0) FROM logged")[0];
        let gone =
            format!("SELECT n FROM logged WHERE n > {newest} AND n NOT IN (SELECT n FROM outbox) LIMIT 1");
        until("work to go on", async || self.column::<i64>(&gone).pop()).await;
    }

    pub async fn until_the_server_has_all(&self) {
        let is_empty = async || self.column::<i64>("SELECT n FROM outbox").is_empty().then_some(());
        until("the node's outbox to empty", is_empty).await;
    }

    /// Waits for an event that shows the node's clock to be this far ahead.
    pub async fn until_stamped(&self, hours_ahead: i32) {
        let expected = jiff::Timestamp::now().as_millisecond() + i64::from(hours_ahead) * HOUR_MS;
        let stamped = async || {
            let newest = self.batches("SELECT events FROM logged ORDER BY n DESC LIMIT 1").pop()?;
            ((newest.events.last()?.at - expected).abs() < HOUR_MS / 2).then_some(())
        };
        until("the node to see the clock jump", stamped).await;
    }

    pub fn newest_sessions(&self) -> Vec<Cursor> {
        let ids = self.column::<String>("SELECT id FROM sessions ORDER BY rowid DESC LIMIT 16");
        ids.into_iter().map(|session_id| Cursor { session_id, after: 0 }).collect()
    }

    /// Each session's parts, by its id.
    pub fn transcripts(&self) -> HashMap<String, Vec<Event>> {
        let mut transcripts = HashMap::<_, Vec<Event>>::new();
        for Events { session_id, events } in self.batches("SELECT events FROM logged ORDER BY n") {
            let parts = transcripts.entry(session_id).or_default();
            for event in events {
                assert!(parts.last().is_none_or(|last| last.seq < event.seq), "a number again: {event:?}");
                fold(parts, event);
            }
        }
        transcripts
    }

    fn batches(&self, sql: &str) -> Vec<Events> {
        self.column::<Vec<u8>>(sql).iter().map(|bytes| Events::decode(bytes.as_slice()).unwrap()).collect()
    }

    fn column<T: FromSql>(&self, sql: &str) -> Vec<T> {
        let mut select = self.0.prepare(sql).unwrap();
        select.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }
}
