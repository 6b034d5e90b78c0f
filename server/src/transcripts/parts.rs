//! A transcript in the database: a row for each part.

use belay_proto::{Event, Page, event::Body, fold::fold};
use prost::Message;

use crate::{
    db::{self, Store},
    error::Result,
    replicas::{Notice, Stored},
};

const PAGE_PARTS: usize = 200;
/// The newest page is what a reader waits for, so it is small.
const NEWEST_BYTES: usize = 32 << 10;
/// Other replicas are sent a batch up to this size, and read a larger one from the database.
const RELAYED_BYTES: usize = 32 << 10;

/// The newest parts that began before `part`; with 0, the newest of all.
pub async fn before(store: &mut Store, session: &str, part: u64) -> Result<Page> {
    let (part, mut room) = if part == 0 { (i64::MAX, NEWEST_BYTES) } else { (signed(part), usize::MAX) };
    let newest = "SELECT body, part FROM parts WHERE tenant_id = $1 AND session_id = $2 AND part < $3
        ORDER BY part DESC LIMIT $4";
    let mut page = store.sql(newest).bind(session).bind(part).page::<Event>(PAGE_PARTS).await?;
    let fits = |part: &&Event| room.checked_sub(part.encoded_len()).map(|left| room = left).is_some();
    let kept = page.items.iter().take_while(fits).count().max(1);
    let has_older = page.more || kept < page.items.len();
    page.items.truncate(kept);
    page.items.reverse();
    Ok(Page { parts: page.items, has_older })
}

/// The oldest parts whose `seq` is past the cursor. Parts do not overlap, so only the first can have begun
/// before it.
pub async fn after(store: &mut Store, session: &str, cursor: u64) -> Result<db::Page<Event>> {
    let oldest = "SELECT body, part FROM parts WHERE tenant_id = $1 AND session_id = $2 AND seq > $3
            AND part >= (SELECT COALESCE(MAX(part), 0) FROM parts
                WHERE tenant_id = $1 AND session_id = $2 AND part <= $3)
        ORDER BY part LIMIT $4";
    store.sql(oldest).bind(session).bind(signed(cursor)).page(PAGE_PARTS).await
}

/// What the main agent wrote after its last tool call.
pub async fn last_words(store: &mut Store, session: &str) -> Result<String> {
    let parts = before(store, session, u64::MAX).await?.parts.into_iter();
    let mut words = String::new();
    for body in parts.filter(|part| part.parent_call_id.is_empty()).filter_map(|part| part.body) {
        match body {
            Body::User(_) | Body::ToolCall(_) => words.clear(),
            Body::Text(delta) if delta.starts_block => words += &format!("\n\n{}", delta.text),
            Body::Text(delta) => words += &delta.text,
            _ => {}
        }
    }
    Ok(words.trim().to_owned())
}

/// The `seq` of the newest stored event; 0 when there is none.
pub async fn newest(store: &mut Store, session: &str) -> Result<u64> {
    let last = "SELECT seq FROM parts WHERE tenant_id = $1 AND session_id = $2 ORDER BY part DESC LIMIT 1";
    Ok(store.sql(last).bind(session).value::<i64>().await?.unwrap_or_default().unsigned_abs())
}

/// Leaves only `marker`, under the newest `seq`, so that cursors stay valid and repeats are still recognised.
pub async fn replace_all(store: &mut Store, session: &str, marker: Event) -> Result<()> {
    let seq = newest(store, session).await?;
    store.sql("DELETE FROM parts WHERE tenant_id = $1 AND session_id = $2").bind(session).run().await?;
    save(store, session, &Event { seq, part: seq, ..marker }).await
}

/// Folds events, which are in order, into the stored parts. Returns those that were not stored before.
/// The caller has locked the session, since a node's old and new streams can reach two replicas at once.
pub async fn append<'a>(store: &mut Store, session: &str, events: &'a [Event]) -> Result<&'a [Event]> {
    let last = "SELECT body FROM parts WHERE tenant_id = $1 AND session_id = $2 ORDER BY part DESC LIMIT 1";
    let mut parts: Vec<Event> = store.sql(last).bind(session).messages().await?;
    let stored = parts.last().map_or(0, |part| part.seq);
    let new = &events[events.partition_point(|event| event.seq <= stored)..];
    for mut event in new.iter().cloned() {
        if !belongs_after(&event, parts.last()) {
            event.part = event.seq;
        }
        fold(&mut parts, event);
    }
    for part in parts.iter().filter(|part| part.seq > stored) {
        save(store, session, part).await?;
    }
    if let Some(newest) = new.last() {
        store.tell_replicas(|| {
            let small = new.iter().map(Event::encoded_len).sum::<usize>() <= RELAYED_BYTES;
            let (after, events) = if small { (stored, new.to_vec()) } else { (newest.seq, Vec::new()) };
            Notice::Stored(Stored { session_id: session.to_owned(), after, events })
        });
    }
    Ok(new)
}

async fn save(store: &mut Store, session: &str, part: &Event) -> Result<()> {
    let save = "INSERT INTO parts (tenant_id, session_id, part, seq, body) VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT (tenant_id, session_id, part) DO UPDATE SET seq = $4, body = $5";
    store.sql(save).bind(session).bind(signed(part.part)).bind(signed(part.seq)).encoded(part).run().await?;
    Ok(())
}

/// Whether the event begins a part or goes on with the last. Any other would overwrite what is stored.
fn belongs_after(event: &Event, last: Option<&Event>) -> bool {
    let begins = (last.map_or(0, |last| last.seq) + 1..=event.seq).contains(&event.part);
    begins || last.is_some_and(|last| last.part == event.part && last.delta().and(event.delta()).is_some())
}

fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
