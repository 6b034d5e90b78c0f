//! Sends the outbox to the server, and empties it as the server acknowledges.

use std::collections::VecDeque;

use belay_proto::{Cursor, Events};
use tokio::sync::{Semaphore, mpsc};
use tokio_stream::wrappers::ReceiverStream;

use super::{Broken, Client, closed};
use crate::{
    machine::Machine,
    store::{Durability, outbox},
};

/// The most batches that are sent and not acknowledged.
const WINDOW: usize = 4096;

pub async fn run(mut client: Client, machine: &Machine) -> Broken {
    let (batches, outgoing) = mpsc::channel::<Events>(16);
    let (sent, mut just_sent) = mpsc::channel(WINDOW);
    let window = Semaphore::new(WINDOW);

    let send = async {
        let mut last = 0;
        loop {
            let (unsent, is_all) = machine.store.read(move |db| outbox::read(db, last)).await?;
            for (row, events) in unsent {
                last = row;
                window.acquire().await.map_err(|_| closed())?.forget();
                sent.send(Sent::new(row, &events)).await.map_err(|_| closed())?;
                batches.send(events).await.map_err(|_| closed())?;
            }
            if is_all {
                machine.outbox_grew.notified().await;
            }
        }
    };
    let settle = async {
        let mut cursors = client.publish(ReceiverStream::new(outgoing)).await?.into_inner();
        let mut in_flight = VecDeque::new();
        loop {
            let cursor = cursors.message().await?.ok_or_else(closed)?;
            in_flight.extend(std::iter::from_fn(|| just_sent.try_recv().ok()));
            let before = in_flight.len();
            if let Some(row) = acknowledge(&mut in_flight, &cursor) {
                machine
                    .store
                    .run(Durability::ProcessDeath, move |db| outbox::remove_through(db, row))
                    .await?;
                window.add_permits(before - in_flight.len());
            }
        }
    };
    tokio::select! {
        broken = send => broken,
        broken = settle => broken,
    }
}

struct Sent {
    row: i64,
    /// The cursor that it waits for; none once that has come.
    awaits: Option<Cursor>,
}

impl Sent {
    fn new(row: i64, events: &Events) -> Self {
        let awaits = events
            .events
            .last()
            .map(|last| Cursor { session_id: events.session_id.clone(), after: last.seq });
        Self { row, awaits }
    }
}

/// Returns the last row of the run of acknowledged batches that this completes at the front.
fn acknowledge(in_flight: &mut VecDeque<Sent>, cursor: &Cursor) -> Option<i64> {
    for sent in in_flight.iter_mut() {
        sent.awaits
            .take_if(|awaited| awaited.session_id == cursor.session_id && awaited.after <= cursor.after);
    }
    let done = in_flight.iter().take_while(|sent| sent.awaits.is_none()).count();
    in_flight.drain(..done).next_back().map(|sent| sent.row)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_sessions_acknowledgement_never_drops_anothers_events() {
        let cursor = |session_id: &str, after| Cursor { session_id: session_id.into(), after };
        let sent = |row, session_id, after| Sent { row, awaits: Some(cursor(session_id, after)) };
        let mut in_flight =
            VecDeque::from([sent(1, "a", 5), sent(2, "b", 3), sent(3, "a", 6), sent(4, "b", 9)]);
        assert_eq!(acknowledge(&mut in_flight, &cursor("a", 6)), Some(1));
        assert_eq!(acknowledge(&mut in_flight, &cursor("b", 2)), None);
        assert_eq!(acknowledge(&mut in_flight, &cursor("b", 8)), Some(3));
        assert_eq!(in_flight.len(), 1);
    }
}
