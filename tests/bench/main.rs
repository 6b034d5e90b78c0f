//! Times Belay through the interfaces that users call, beside Claude Code alone on the same scripted model.
//! `scripts/bench [PART]…` runs it; docs/performance.md explains each figure.

mod ai_gateway;
mod alone;
mod backends;
mod calls;
mod chat;
mod client;
mod finding;
mod footprint;
mod hosting;
mod load;
mod mcp;
mod peers;
mod plugins;
mod report;
mod scheduler;
mod skills;
mod soak;
mod stand_in;
mod streaming;
mod verdicts;
mod voice;
mod worktrees;
mod wrapper;

use belay_harness::{Belay, Model};
use belay_proto::{Cursor, Empty, Events, Ref, SessionState, event::Body};
use tonic::Streaming;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let runs = |part: &str| wanted.is_empty() || wanted.iter().any(|name| name == part);
    report::header();
    if runs("streaming") {
        streaming::run().await;
    }
    if runs("calls") {
        calls::run().await;
    }
    if runs("chat") {
        chat::run().await;
    }
    if runs("backends") {
        backends::run().await;
    }
    if runs("hosting") {
        hosting::run().await;
    }
    if runs("mcp") {
        mcp::run().await;
    }
    if runs("scheduler") {
        scheduler::run().await;
    }
    if runs("wrapper") {
        wrapper::run().await;
    }
    if runs("verdicts") {
        verdicts::run().await;
    }
    if runs("voice") {
        voice::run().await;
    }
    if runs("worktrees") {
        worktrees::run().await;
    }
    if runs("client") {
        client::run().await;
    }
    if runs("skills") {
        skills::run().await;
    }
    if runs("plugins") {
        plugins::run().await;
    }
    if runs("finding") {
        finding::run().await;
    }
    if runs("gateway") {
        ai_gateway::run().await;
    }
    if runs("footprint") {
        footprint::run().await;
    }
    if runs("peers") {
        peers::run().await;
    }
    if runs("load") {
        load::run().await;
    }
    if wanted.iter().any(|name| name == "soak") {
        soak::run().await;
    }
}

fn machine() -> Belay {
    Belay::new(env!("CARGO_BIN_EXE_belay"))
}

async fn with_claude(model: &Model) -> Belay {
    let belay = machine().up().await;
    belay.add_claude(model).await;
    until_quiet(&belay).await;
    belay
}

/// A node that starts asks each agent program for its version, which would compete for the processor.
async fn until_quiet(belay: &Belay) {
    belay_harness::until("the agents' versions", async || {
        let node = belay.api().nodes().list(Empty {}).await.unwrap().into_inner().nodes.remove(0);
        node.inventory?.programs.iter().all(|program| !program.version.is_empty()).then_some(())
    })
    .await;
}

async fn start_of(belay: &Belay, task: &str) -> Cursor {
    let mut task = belay.api().tasks().get(Ref { id: task.into() }).await.unwrap().into_inner();
    Cursor { session_id: task.session_ids.remove(0), after: 0 }
}

async fn follow(belay: &Belay, task: &str) -> Streaming<Events> {
    belay.api().transcripts().follow(start_of(belay, task).await).await.unwrap().into_inner()
}

/// Waits without polling, so that waiting costs what is measured nothing.
async fn until_finished(events: &mut Streaming<Events>) {
    while let Some(batch) = events.message().await.unwrap() {
        for event in batch.events {
            match event.body {
                Some(Body::Status(status)) if status.state() == SessionState::Finished => return,
                Some(Body::Status(status)) => {
                    assert_eq!(status.state(), SessionState::Working, "{}", status.reason)
                }
                _ => {}
            }
        }
    }
}
