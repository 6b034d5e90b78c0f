//! How long a task that becomes ready takes to reach its node.

use std::time::Instant;

use belay_proto::{PaceChange, Ref};

use crate::{
    report::{self, Samples},
    stand_in::{self, StandIn},
};

const ROUNDS: usize = 100;
const BACKLOG: usize = 100;

/// The benchmark stands in for the node, to see the command arrive.
pub async fn run() {
    let belay = crate::machine().up().await;
    crate::until_quiet(&belay).await;
    let api = belay.api();
    let mut node = StandIn::connect(&belay, "bench").await;
    stand_in::add_agent(&api).await;

    let add = async || stand_in::start_task(&api, "bench").await.id;
    let stop = async |id| api.tasks().stop(Ref { id }).await.unwrap();
    let (mut started, mut released) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        let (_, task) = tokio::join!(add(), time_prompt(&mut node, &mut started));
        stop(task).await;
    }
    report::median("From adding a task to its prompt at the node", &started, "≤ 20 ms");

    let one_at_once = PaceChange { node: "bench".into(), limit: Some(1), ..Default::default() };
    api.scheduler().set_pace(one_at_once).await.unwrap();
    for _ in 0..BACKLOG {
        add().await;
    }
    let mut working = time_prompt(&mut node, &mut Samples::default()).await;
    for _ in 0..ROUNDS {
        add().await;
        (_, working) = tokio::join!(stop(working), time_prompt(&mut node, &mut released));
    }
    report::median(
        "From a place coming free to the next prompt, with 100 tasks queued",
        &released,
        "≤ 20 ms",
    );
}

/// Returns the id of the prompt's task.
async fn time_prompt(node: &mut StandIn, samples: &mut Samples) -> String {
    let began = Instant::now();
    let prompt = node.prompt().await;
    samples.push(began.elapsed());
    prompt.assignment.unwrap().task_id
}
