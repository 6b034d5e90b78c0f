//! The delay from a model's delta to a client.

use std::time::{Duration, Instant};

use belay_harness::{Belay, Hold, Model, Reply, Viewer};
use belay_proto::Event;
use futures::{Stream, StreamExt};

use crate::{
    alone::Calls,
    report::{self, Samples},
};

const ROUNDS: usize = 3;
const DELTAS: usize = 500;
const WORD: &str = "streams ";
/// About the pace of a fast model.
const PAUSE: Duration = Duration::from_millis(10);

pub async fn run() {
    let [mut alone, mut grpc, mut socket] = <[Samples; 3]>::default();
    for _ in 0..ROUNDS {
        let model = Model::start([answer(Reply::new())]).await;
        let folder = tempfile::tempdir().unwrap();
        alone.extend(delays(&model, crate::alone::turn(&model, folder.path(), Calls::Unasked).await));

        let following = async |belay: &Belay, task: &str| {
            crate::follow(belay, task).await.map(|batch| batch.unwrap().events)
        };
        grpc.extend(through_belay(following).await);
        socket.extend(through_belay(web_socket).await);
    }
    for (client, samples) in [("a WebSocket client", &socket), ("a gRPC client", &grpc)] {
        report::beside(&format!("Model delta to {client}"), 50, &alone, samples, "≤ 2 ms added");
        report::beside(&format!("Model delta to {client}"), 99, &alone, samples, "≤ 10 ms added");
    }
}

fn answer(reply: Reply) -> Reply {
    reply.text(WORD.repeat(DELTAS)).chunk(WORD.len()).delay(PAUSE)
}

async fn through_belay<S: Stream<Item = Vec<Event>> + Unpin>(
    connect: impl AsyncFnOnce(&Belay, &str) -> S,
) -> Vec<Duration> {
    let hold = Hold::default();
    let model = Model::start([answer(Reply::new().hold(&hold))]).await;
    let belay = crate::with_claude(&model).await;
    let task = belay.start_task("Go", None).await;
    hold.reached().await;
    let mut batches = connect(&belay, &task).await;
    hold.release();

    let (mut arrivals, mut received) = (Vec::new(), 0);
    while received < WORD.len() * DELTAS {
        let events = batches.next().await.expect("the stream stays open");
        let bytes = events.iter().filter_map(Event::delta).map(|delta| delta.text.len()).sum();
        arrivals.push((Instant::now(), bytes));
        received += bytes;
    }
    delays(&model, arrivals)
}

async fn web_socket(belay: &Belay, task: &str) -> impl Stream<Item = Vec<Event>> + Unpin + use<> {
    Viewer::of(belay).open(vec![crate::start_of(belay, task).await]).await.unwrap()
}

/// Pairs each delta that the model sent with the arrival of its last byte.
fn delays(model: &Model, arrivals: Vec<(Instant, usize)>) -> Vec<Duration> {
    let by_byte: Vec<_> =
        arrivals.into_iter().flat_map(|(at, bytes)| std::iter::repeat_n(at, bytes)).collect();
    let last_bytes = by_byte.into_iter().skip(WORD.len() - 1).step_by(WORD.len());
    model.deltas().iter().zip(last_bytes).map(|(sent, arrived)| arrived - sent.at).collect()
}
