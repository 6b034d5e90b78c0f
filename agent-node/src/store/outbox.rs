//! Events that wait for the server, and the tool outputs that are too large to send unasked.

use belay_proto::Events;
use prost::Message;
use rusqlite::{Connection, OptionalExtension, params};

use crate::Result;

/// A read stops once it holds this much, so that a long outage is sent in bounded steps.
const READ_BYTES: usize = 1 << 20;
const READ_BATCHES: usize = 256;

pub fn append(db: &Connection, events: &Events) -> Result<()> {
    db.prepare_cached("INSERT INTO outbox (events) VALUES (?1)")?.execute([events.encode_to_vec()])?;
    Ok(())
}

/// The oldest batches past row `after`, each with its row number, and whether those are all.
pub fn read(db: &Connection, after: i64) -> Result<(Vec<(i64, Events)>, bool)> {
    let mut select = db.prepare_cached("SELECT n, events FROM outbox WHERE n > ?1 ORDER BY n")?;
    let mut rows = select.query([after])?;
    let (mut batches, mut bytes) = (Vec::new(), 0);
    while bytes < READ_BYTES && batches.len() < READ_BATCHES {
        let Some(row) = rows.next()? else { return Ok((batches, true)) };
        let encoded: Vec<u8> = row.get(1)?;
        bytes += encoded.len();
        match Events::decode(encoded.as_slice()) {
            Ok(events) => batches.push((row.get(0)?, events)),
            Err(error) => tracing::error!("skipping a damaged batch of events: {error}"),
        }
    }
    Ok((batches, false))
}

pub fn remove_through(db: &Connection, n: i64) -> Result<()> {
    db.prepare_cached("DELETE FROM outbox WHERE n <= ?1")?.execute([n])?;
    Ok(())
}

pub fn keep_output(db: &Connection, session_id: &str, seq: u64, text: &str) -> Result<()> {
    db.execute("INSERT INTO outputs VALUES (?1, ?2, ?3)", params![session_id, seq as i64, text])?;
    Ok(())
}

pub fn output(db: &Connection, session_id: &str, seq: u64) -> Result<Option<String>> {
    let sql = "SELECT text FROM outputs WHERE session_id = ?1 AND seq = ?2";
    Ok(db.query_row(sql, params![session_id, seq as i64], |row| row.get(0)).optional()?)
}
