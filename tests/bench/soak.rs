//! A long, light run of `belay up`, to show whether memory, descriptors or threads grow. It needs Linux.

use std::{
    fs,
    time::{Duration, Instant},
};

use belay_harness::{Belay, Repo, Viewer, programs_in, until, within};
use belay_proto::{Decision, Ref, SendMessage, event::Body};
use futures::StreamExt;
use serde_json::json;
use tokio::time::{MissedTickBehavior, interval};

use crate::{footprint, report};

const ROUND: Duration = Duration::from_secs(6);
/// Before the first reading, so that it has what is loaded on first use.
const WARM_UP_ROUNDS: u64 = 3;

pub async fn run() {
    let minutes: u64 = std::env::var("BELAY_BENCH_MINUTES").map_or(60, |given| given.parse().unwrap());
    let belay = crate::machine().up().await;
    belay.add_scripted().await;
    crate::until_quiet(&belay).await;
    let repo = belay.repo("app", &[("README.md", "An app.\n")]);

    let mut pace = interval(ROUND);
    pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
    pace.tick().await;
    let (began, processor) = (Instant::now(), footprint::processor_seconds(belay.process()));
    let (half, mut done) = (minutes * 30 / ROUND.as_secs(), 0);
    for (when, rounds) in [("start", WARM_UP_ROUNDS), ("middle", half), ("end", half)] {
        for _ in 0..rounds {
            within("a task of the soak", work_through_a_task(&belay, &repo)).await;
            pace.tick().await;
        }
        done += rounds;
        report::figure(&format!("Soak of {minutes} min, {when} ({done} tasks)"), holdings(&belay), "flat");
    }
    let cores = (footprint::processor_seconds(belay.process()) - processor) / began.elapsed().as_secs_f64();
    report::figure("Processor use of `belay up` in the soak", format!("{cores:.3} cores"), "");
}

/// Two turns, one approved and one denied call, and a viewer on each interface, which then hang up.
async fn work_through_a_task(belay: &Belay, repo: &Repo) {
    let api = belay.api();
    let script = json!({"steps": [
        {"say": "A few words more. ".repeat(40), "chunk": 6, "delay_ms": 5},
        {"run": "echo more >> README.md"},
        {"run": "rm -rf build"},
        {"say": "Done."},
    ]});
    let id = belay.start_task(&script.to_string(), Some(repo)).await;
    let mut follower = crate::follow(belay, &id).await;
    let viewer = Viewer::of(belay).open(vec![crate::start_of(belay, &id).await]).await.unwrap();
    let mut events = viewer.flat_map(futures::stream::iter);
    for allow in [true, false] {
        if !allow {
            api.tasks().send(SendMessage { id: id.clone(), text: script.to_string() }).await.unwrap();
        }
        let approval_id = loop {
            if let Some(Body::Asked(request)) = events.next().await.unwrap().body {
                break request.id;
            }
        };
        // A viewer sees a request before the inbox has it.
        let decision = Decision { approval_id, allow, ..Default::default() };
        until("the request", async || api.approvals().decide(decision.clone()).await.ok()).await;
        crate::until_finished(&mut follower).await;
        belay.until_status(&id, "ready_for_review").await;
    }
    api.tasks().complete(Ref { id }).await.unwrap();
    let workspaces = belay.belay_home().join("workspaces");
    until("the agent's end", async || programs_in(&workspaces).is_empty().then_some(())).await;
}

fn holdings(belay: &Belay) -> String {
    let private = footprint::mebibytes(&footprint::about(belay.process(), "status"), "RssAnon:");
    let count = |what: &str| fs::read_dir(format!("/proc/{}/{what}", belay.process().pid())).unwrap().count();
    format!("{private:.1} MiB private, {} descriptors, {} threads", count("fd"), count("task"))
}
