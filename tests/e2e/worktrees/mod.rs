//! A task's worktree from its set-up to its merge, with real git and the scripted agent.

mod actions;
mod clean_up;
mod endings;
mod set_up;

use belay_harness::Belay;
use serde_json::json;

use crate::machine;

async fn with_scripted() -> Belay {
    let belay = machine().up().await;
    belay.add_scripted().await;
    belay
}

/// A prompt that has the scripted agent run a script. The gate does not look into one, so nothing asks.
fn running(script: &str) -> String {
    json!({"steps": [{"run": format!("cat >/tmp/work.sh <<'END'\n{script}\nEND")}, {"run": "sh -e /tmp/work.sh"}]}).to_string()
}

/// Starts a task that runs one command, and returns its id once it is ready for review.
async fn worked(belay: &Belay, command: &str, flags: &[&str]) -> String {
    let add = belay.cli(&["task", "add", "Work", "--start", "--description", &running(command)]).args(flags);
    let id = add.json().await["id"].as_str().unwrap().to_owned();
    belay.until_status(&id, "ready_for_review").await;
    id
}
