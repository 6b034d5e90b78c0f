//! What a session costs on each agent program: its first turn, a later one, and one after a restart.

use std::time::Instant;

use belay_harness::{API_KEY, Model, Reply};

use crate::report::{self, Samples};

const ROUNDS: usize = 3;

pub async fn run() {
    for backend in ["claude-code", "codex", "opencode", "tmux"] {
        measure(backend).await;
    }
}

async fn measure(backend: &str) {
    let model = Model::start([]).await;
    let mut belay = crate::machine().up().await;
    let add = belay.cli(&["agent", "add", "timed", "--backend", backend, "--base-url", model.url()]);
    add.args(&["--api-key-env", "KEY"]).env("KEY", API_KEY).ok().await;
    belay.cli(&["agent", "default", "timed"]).ok().await;
    let script_a_turn = || model.then([Reply::new().bash("true"), Reply::says("Done.")]);
    let [mut first, mut later, mut resumed, mut screens]: [Samples; 4] = Default::default();
    for _ in 0..ROUNDS {
        crate::until_quiet(&belay).await;
        script_a_turn();
        let began = Instant::now();
        let task = belay.start_task("Go", None).await;
        belay.until_status(&task, "ready_for_review").await;
        first.push(began.elapsed());

        for (samples, is_killed) in [(&mut later, false), (&mut resumed, true)] {
            if is_killed {
                belay.kill().await;
                belay.restart().await;
                crate::until_quiet(&belay).await;
            }
            script_a_turn();
            let began = Instant::now();
            belay.cli(&["task", "send", &task, "Again"]).ok().await;
            belay.until_status(&task, "ready_for_review").await;
            samples.push(began.elapsed());
        }
        if backend == "tmux" {
            let began = Instant::now();
            belay.cli(&["screen", &task]).ok().await;
            screens.push(began.elapsed());
        }
    }
    report::median(&format!("A first turn with one command, on {backend}"), &first, "");
    report::median(&format!("A later turn, on {backend}"), &later, "");
    report::median(&format!("A turn that resumes after SIGKILL, on {backend}"), &resumed, "");
    if backend == "tmux" {
        report::median("`belay screen`", &screens, "");
    }
}
