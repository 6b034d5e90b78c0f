//! The recordings are what Codex 0.177.4 printed in `tests/programs/codex.rs`.

use belay_proto::price::Price;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{launch, shell::Shell, stream::Stream, turns::Turns};
use crate::{
    Answer, Ending, Output,
    lines::Line,
    protocol::Protocol,
    testing::{Bench, damaged, mishaps, seeded},
};

const TOOLS: &str = include_str!("../../recordings/codex_tools.txt");
const SUB_AGENT: &str = include_str!("../../recordings/codex_sub_agent.txt");
const USAGE_LIMIT: &str = include_str!("../../recordings/codex_usage_limit.txt");

fn shell() -> Shell {
    Shell { wrapper: "/sandbox/bin/bash".into(), stand_ins: "/agent/stand-ins".into(), is_login_shell: true }
}

fn bench(thread: &str) -> Bench<Stream> {
    let turns = Turns::new(thread.into(), Price::listed("gpt-5.5"));
    let mut bench = Bench::new(Stream::new("Codex 0.177.4".into(), turns, "/repo".into(), shell()));
    bench.prompt("go");
    bench.sent();
    bench
}

fn frames(recording: &str) -> Vec<Value> {
    recording.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn bench_for(frames: &[Value]) -> Bench<Stream> {
    bench(frames.iter().find_map(|frame| frame["params"]["threadId"].as_str()).unwrap())
}

/// Answers each call as soon as it is asked, as when it was recorded.
fn replay(recording: &str) -> String {
    let frames = frames(recording);
    let mut bench = bench_for(&frames);
    for frame in frames {
        bench.receive(frame);
        let answer = match bench.calls().last().map(|call| call.tool.as_str()) {
            Some("Bash") => Answer::Deny { message: "No rope.".into() },
            Some("AskUserQuestion") => Answer::Answers(vec![vec!["Red".into()]]),
            Some(_) => Answer::Allow,
            None => continue,
        };
        bench.answer(answer);
    }
    bench.transcript()
}

fn command(thread: &str, call_id: &str, line: &str) -> Value {
    let params =
        json!({"kind": "command", "threadId": thread, "itemId": call_id, "command": line, "cwd": "/repo"});
    json!({"id": 7, "method": "item/commandExecution/requestApproval", "params": params})
}

/// Responds to the one request that has been sent, and returns what is sent next.
fn respond(bench: &mut Bench<Stream>, field: &str) -> Vec<Value> {
    let [request] = &bench.sent()[..] else { panic!("not one request") };
    bench.receive(json!({"id": request["id"], field: {}}));
    bench.sent()
}

#[test]
fn recorded_conversations_become_transcripts() {
    insta::assert_snapshot!("tools", replay(TOOLS));
    insta::assert_snapshot!("sub_agent", replay(SUB_AGENT));
    insta::assert_snapshot!("usage_limit", replay(USAGE_LIMIT));
}

#[test]
fn a_command_that_the_gate_could_misjudge_is_declined_unasked() {
    for (call_id, line, shortened) in [
        ("c", "/bin/sh -c ls", false),
        ("c", "/sandbox/bin/bash -lc ls", false),
        ("c", "/sandbox/bin/bash -c ls more", false),
        ("c", "/sandbox/bin/bash -c 'ls", false),
        ("../../tmp/own", "/sandbox/bin/bash -c ls", false),
        ("c", "/sandbox/bin/bash -c ls", true),
    ] {
        let mut bench = bench("t");
        let line = Line { text: command("t", call_id, line).to_string(), shortened };
        bench.protocol.receive(&line, &mut bench.effects);
        assert_eq!(respond(&mut bench, "result")[0]["result"]["decision"], "decline");
        assert_eq!(bench.calls().count(), 0);
    }
}

#[test]
fn only_an_answer_that_fits_lets_a_command_run() {
    let mut bench = bench("t");
    bench.receive(command("t", "c", "/sandbox/bin/bash -c ls"));
    assert!(bench.sent().is_empty());
    bench.answer(Answer::Answers(vec![]));
    assert_eq!(respond(&mut bench, "result")[0]["result"]["decision"], "decline");
    bench.answer(Answer::Allow);
    assert!(bench.sent().is_empty(), "the first answer stands");
}

#[test]
fn a_command_is_declined_if_its_stand_in_cannot_be_saved() {
    let mut bench = bench("t");
    bench.receive(command("t", "c", "/sandbox/bin/bash -c ls"));
    bench.answer(Answer::Replace { command: "ticket".into() });
    let note = respond(&mut bench, "error").pop().unwrap();
    bench.receive(json!({"id": note["id"], "result": {}}));
    assert_eq!(bench.sent()[0]["result"]["decision"], "decline");
}

#[test]
fn a_sub_agents_call_waits_until_the_sub_agent_is_allowed() {
    let mut bench = bench("t");
    let item = json!({"type": "subAgentActivity", "id": "a", "kind": "started", "agentThreadId": "child"});
    bench.receive(json!({"method": "item/completed", "params": {"threadId": "t", "item": item}}));
    bench.receive(command("child", "c", "/sandbox/bin/bash -c ls"));
    assert_eq!(bench.calls().count(), 1);
    bench.answer(Answer::Allow);
    assert_eq!(bench.calls().map(|call| &call.tool).collect::<Vec<_>>(), ["Agent", "Bash"]);
}

#[test]
fn a_message_sent_during_an_interrupt_starts_the_next_turn() {
    let mut bench = bench("t");
    let turn = |method: &str, status: &str| json!({"method": method, "params": {"threadId": "t", "turn": {"id": "1", "status": status}}});
    bench.receive(json!({"id": "turn-1", "result": {"turn": {"id": "1"}}}));
    bench.receive(turn("turn/started", "inProgress"));
    bench.interrupt();
    bench.prompt("Instead, this.");
    assert_eq!(bench.sent().len(), 1);
    bench.receive(turn("turn/completed", "interrupted"));
    assert_eq!(respond(&mut bench, "result")[0]["params"]["input"][0]["text"], "Instead, this.");
    assert!(!bench.effects.outputs.contains(&Output::Idle(Ending::Interrupted)));
}

#[test]
fn an_unknown_request_is_refused_and_an_unknown_event_is_shown() {
    let mut bench = bench("t");
    bench
        .receive(json!({"id": 3, "method": "item/permissions/requestApproval", "params": {"threadId": "t"}}));
    bench.receive(json!({"method": "weather/changed", "params": {}}));
    assert_eq!(bench.sent()[0]["error"]["code"], -32601);
    let transcript = bench.transcript();
    assert!(
        transcript.contains("which was refused") && transcript.contains("weather/changed"),
        "{transcript}"
    );
}

#[test]
fn a_thread_that_would_not_ask_is_refused() {
    let thread = json!({"approvalPolicy": "on-request", "approvalsReviewer": "user"});
    assert!(launch::verify_thread(&thread).unwrap_err().to_string().contains("policy is \"on-request\""));
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn damaged_frames_approve_nothing(frames in prop::collection::vec(damaged(frames(&[TOOLS, SUB_AGENT].concat())), 1..30)) {
        let mut bench = bench("t");
        frames.into_iter().for_each(|frame| bench.receive(frame));
        prop_assert!(bench.sent().iter().all(|frame| frame["result"]["decision"] != "accept"));
    }

    #[test]
    fn fuzzed_frames_never_turn_a_denial_into_consent(
        recording in 0..3_usize,
        mishaps in mishaps(),
        allow: bool,
    ) {
        let frames = frames([TOOLS, SUB_AGENT, USAGE_LIMIT][recording]);
        let sent = bench_for(&frames).endure(&frames, &mishaps, allow);
        prop_assert!(allow || sent.iter().all(|frame| frame["result"]["decision"] != "accept"));
    }
}
