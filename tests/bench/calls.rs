//! What the gate, the audit record, the sandbox and an approval add to a tool call.

use std::time::{Duration, Instant};

use belay_harness::{Belay, Model, Reply, Repo};
use belay_proto::{CreateTask, Decision, event::Body};
use serde_json::json;

use crate::{
    alone::Calls,
    report::{self, Samples},
};

pub const ROUNDS: usize = 10;
pub const CALLS: usize = 40;

pub async fn run() {
    gate().await;
    compare("An allowed file read (gate, audit, model proxy)", read, "≤ 2 ms added").await;
    compare("An allowed command (the same, and the sandbox)", command, "≤ 2 + 5 ms added").await;
    start().await;
    approve().await;
}

pub fn read(n: usize) -> Reply {
    Reply::new().tool("Read", json!({"file_path": format!("{n}.txt")})).chunk(1000)
}

pub fn command(n: usize) -> Reply {
    Reply::new().bash(format!("wc -c {n}.txt")).chunk(1000)
}

/// Holds a file for each call.
pub fn repo(belay: &Belay) -> Repo {
    let names: Vec<_> = (0..CALLS).map(|n| format!("{n}.txt")).collect();
    let files: Vec<_> = names.iter().map(|name| (name.as_str(), "text\n")).collect();
    belay.repo("app", &files)
}

/// The scripted agent does next to nothing itself, so nearly all of its call is the gate and the audit record.
async fn gate() {
    const READS: u32 = 1000;
    let belay = crate::machine().up().await;
    belay.add_scripted().await;
    crate::until_quiet(&belay).await;
    let steps = json!({"steps": [{"say": "Reading.", "delay_ms": 500}, {"read": "a.txt", "repeat": READS}]});
    let task = belay.start_task(&steps.to_string(), Some(&belay.repo("app", &[("a.txt", "text\n")]))).await;
    let (mut events, mut results) = (crate::follow(&belay, &task).await, Vec::new());
    while results.len() < READS as usize {
        for event in events.message().await.unwrap().unwrap().events {
            if let Some(Body::ToolResult(result)) = event.body {
                assert!(!result.is_error, "{}", result.output);
                results.push(event.at);
            }
        }
    }
    let mean = (results[results.len() - 1] - results[0]) as f64 / f64::from(READS - 1);
    let measure = "A whole allowed call of the scripted agent (gate, audit, transcript), mean";
    report::figure(measure, format_args!("{mean:.2} ms"), "≤ 2 ms");
}

/// A call's time is from one request to the model to the next.
async fn compare(measure: &str, call: impl Fn(usize) -> Reply, goal: &str) {
    let [mut alone, mut asked, mut gated] = <[Samples; 3]>::default();
    for _ in 0..ROUNDS {
        let model = Model::start((0..CALLS).map(&call)).await;
        let belay = crate::with_claude(&model).await;
        let repo = repo(&belay);
        let task = belay.start_task("Go", Some(&repo)).await;
        crate::until_finished(&mut crate::follow(&belay, &task).await).await;
        gated.extend(intervals(&model));
        belay.cli(&["task", "stop", &task]).ok().await;

        for (calls, samples) in [(Calls::Unasked, &mut alone), (Calls::Asked, &mut asked)] {
            let model = Model::start((0..CALLS).map(&call)).await;
            crate::alone::turn(&model, repo.path(), calls).await;
            samples.extend(intervals(&model));
        }
    }
    report::beside(measure, 50, &alone, &gated, goal);
    report::beside("The same, when Claude Code alone also asks", 50, &asked, &gated, goal);
}

pub fn intervals(model: &Model) -> Vec<Duration> {
    let results = model.tool_results();
    assert!(results.len() == CALLS && results.iter().all(|result| !result.is_error), "{:?}", results.first());
    // A request that offers no tools, such as one for a title, is no step of the turn.
    let steps: Vec<_> = model.requests().into_iter().filter(|request| !request.tools.is_empty()).collect();
    steps.windows(2).map(|pair| pair[1].at - pair[0].at).collect()
}

async fn start() {
    let [mut alone, mut gated] = <[Samples; 2]>::default();
    let model = Model::start([]).await;
    let belay = crate::with_claude(&model).await;
    let repo = belay.repo("app", &[("README.md", "Hello\n")]);
    let asked_at = || model.requests().last().unwrap().at;
    for _ in 0..ROUNDS {
        let began = Instant::now();
        crate::alone::turn(&model, repo.path(), Calls::Unasked).await;
        alone.push(asked_at() - began);

        let create = CreateTask {
            title: "Go".into(),
            repos: vec![repo.arg().into()],
            start: true,
            ..Default::default()
        };
        let began = Instant::now();
        let task = belay.api().tasks().create(create).await.unwrap().into_inner().id;
        crate::until_finished(&mut crate::follow(&belay, &task).await).await;
        gated.push(asked_at() - began);
        belay.cli(&["task", "stop", &task]).ok().await;
    }
    report::beside(
        "A new task to its first model request (worktree, sandbox)",
        50,
        &alone,
        &gated,
        "≤ 20 ms added",
    );
}

async fn approve() {
    let question = json!({"question": "Go on?", "header": "Go", "multiSelect": false,
        "options": [{"label": "Yes", "description": "Go"}, {"label": "No", "description": "Stop"}]});
    let model =
        Model::start([Reply::new().tool("AskUserQuestion", json!({"questions": [question]})).times(CALLS)])
            .await;
    let belay = crate::with_claude(&model).await;
    let task = belay.start_task("Go", None).await;
    let (mut events, mut approvals) = (crate::follow(&belay, &task).await, belay.api().approvals());
    let (mut samples, mut answered_at) = (Samples::default(), Instant::now());
    while model.requests().len() <= CALLS {
        for event in events.message().await.unwrap().unwrap().events {
            match event.body {
                Some(Body::Asked(request)) => {
                    // Also waits until the server has put the request in the inbox.
                    assert_eq!(belay.approval().await.id, request.id);
                    let answers = vec![belay_proto::Answer { values: vec!["Yes".into()] }];
                    answered_at = Instant::now();
                    approvals
                        .decide(Decision {
                            approval_id: request.id,
                            allow: true,
                            answers,
                            ..Default::default()
                        })
                        .await
                        .unwrap();
                }
                Some(Body::ToolResult(_)) => samples.push(answered_at.elapsed()),
                _ => {}
            }
        }
    }
    report::median("An answer to the agent's result at the client", &samples, "≤ 15 ms");
}
