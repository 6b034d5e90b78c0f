//! The recordings are of Claude Code 2.1.358 on a scripted model: `<` is its output and `>` its input.

use std::{fs, path::Path};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{launch, stream::Stream};
use crate::{
    Answer, Output,
    lines::Line,
    protocol::Protocol,
    testing::{Bench, damaged, mishaps, seeded},
    tools::text,
};

fn bench() -> Bench<Stream> {
    Bench::new(Stream::new("Claude Code 2.1.358".into(), String::new()))
}

fn recording(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("recordings/{name}.txt"))).unwrap()
}

/// Plays the node's part as recorded, and checks that each response is the one that the program accepted.
fn replay(name: &str) -> String {
    let (mut bench, mut uuids) = (bench(), Vec::<(String, String)>::new());
    for line in recording(name).lines() {
        let (direction, line) = line.split_at(2);
        if direction == "< " {
            bench.receive(uuids.iter().fold(line.to_owned(), |line, (then, now)| line.replace(then, now)));
            continue;
        }
        let frame: Value = serde_json::from_str(line).unwrap();
        let response = &frame["response"]["response"];
        match (text(&frame["type"]), text(&response["behavior"])) {
            ("user", _) => {
                bench.prompt(text(&frame["message"]["content"]));
                uuids.push((text(&frame["uuid"]).into(), text(&bench.sent().pop().unwrap()["uuid"]).into()));
            }
            ("control_request", _) => bench.interrupt(),
            (_, "deny") => bench.answer(Answer::Deny { message: text(&response["message"]).into() }),
            (_, "allow") if response["updatedInput"].is_null() => bench.answer(Answer::Allow),
            (_, "allow") => bench.answer(Answer::Answers(vec![vec!["pg".into()]])),
            _ => {}
        }
        if frame["type"] == "control_response" {
            assert_eq!(bench.sent().pop(), Some(frame));
        }
    }
    bench.transcript()
}

macro_rules! replays {
    ($($test:ident: $recording:literal,)*) => {$(
        #[test]
        fn $test() {
            insta::assert_snapshot!($recording, replay($recording));
        }
    )*};
}

replays! {
    streamed_blocks_are_not_repeated: "hello",
    calls_come_with_diffs_todos_answers_and_the_shells_folder: "tools",
    work_is_not_over_until_a_sub_agent_is: "sub_agent",
    stopping_a_sub_agent_does_not_look_finished: "interrupted_sub_agent",
    an_interrupt_withdraws_the_waiting_call: "interrupted",
    a_message_joins_the_running_turn: "steered",
    a_background_command_wakes_the_agent: "background_command",
    a_refused_login_ends_the_turn_at_once: "unauthorized",
    a_passing_overload_is_ridden_out: "overloaded",
    an_api_error_marked_as_success_is_a_failure: "throttled",
    a_long_rate_limit_is_not_waited_for: "long_retry_after",
    a_usage_limit_gives_its_reset_time: "usage_limit",
}

fn bash_request() -> Value {
    let input = json!({"command": "docker ps", "timeout": 5});
    let request =
        json!({"subtype": "can_use_tool", "tool_name": "Bash", "tool_use_id": "t1", "input": input});
    json!({"type": "control_request", "request_id": "r1", "request": request})
}

fn verdict(bench: &mut Bench<Stream>) -> Value {
    bench.sent().pop().unwrap()["response"]["response"].take()
}

#[test]
fn a_replaced_command_keeps_the_rest_of_its_input_and_is_answered_once() {
    let mut bench = bench();
    bench.receive(bash_request());
    bench.answer(Answer::Replace { command: "ticket".into() });
    assert_eq!(verdict(&mut bench)["updatedInput"], json!({"command": "ticket", "timeout": 5}));
    bench.answer(Answer::Allow);
    assert!(bench.sent().is_empty());
}

#[test]
fn an_answer_that_does_not_fit_the_call_denies_it() {
    let mut bench = bench();
    bench.receive(bash_request());
    bench.answer(Answer::Answers(Vec::new()));
    assert_eq!(verdict(&mut bench)["behavior"], "deny");
}

#[test]
fn a_call_that_cannot_be_read_in_full_is_denied_unasked() {
    let mut bench = bench();
    bench.protocol.receive(&Line { text: bash_request().to_string(), shortened: true }, &mut bench.effects);
    assert_eq!(verdict(&mut bench)["behavior"], "deny");
    bench.receive(bash_request().to_string().replace('5', &("[".repeat(5000) + &"]".repeat(5000))));
    assert_eq!(verdict(&mut bench)["behavior"], "deny");
    assert_eq!(bench.calls().count(), 0);
}

#[test]
fn unknown_frames_are_shown_once_and_unknown_requests_are_refused() {
    let mut bench = bench();
    for _ in 0..3 {
        bench.receive(json!({"type": "hologram"}));
        bench.receive(json!({"type": "system", "subtype": "weather"}));
        bench.receive(json!({"type": "assistant", "message": {"parts": ["renamed"]}}));
        bench.receive("Segmentation fault");
        bench.receive(json!({"type": "control_request", "request_id": "r", "request": {"subtype": "dance"}}));
        assert_eq!(bench.sent()[0]["response"]["subtype"], "error");
    }
    insta::assert_snapshot!("unknown", bench.transcript());
}

#[test]
fn a_rate_limit_is_waited_out_for_twenty_seconds() {
    let mut bench = bench();
    bench.prompt("go");
    bench.sent();
    let gives_up = (1..=10).find(|attempt| {
        let delay = 250 << attempt;
        bench.receive(json!({"type": "system", "subtype": "api_retry", "attempt": attempt, "retry_delay_ms": delay, "error_status": 429}));
        bench.sent().iter().any(|frame| frame["request"]["subtype"] == "interrupt")
    });
    assert_eq!(gives_up, Some(6));
}

#[test]
fn it_is_not_idle_while_a_prompt_is_on_its_way() {
    let mut bench = bench();
    bench.receive(json!({"type": "system", "subtype": "session_state_changed", "state": "running"}));
    bench.prompt("one more thing");
    bench.receive(json!({"type": "system", "subtype": "session_state_changed", "state": "idle"}));
    assert_eq!(bench.effects.outputs, [Output::Busy]);
}

#[test]
fn a_gate_that_is_not_wholly_in_place_is_refused() {
    let proof = json!({
        "introduction": {"hooks_applied": true, "hook_on_failure_supported": true, "current_permission_mode": "default"},
        "settings": {"effective": launch::settings(), "errors": []},
    });
    let verify = |proof: &Value| launch::verify(&proof["introduction"], &proof["settings"], "default");
    verify(&proof).unwrap();
    for (field, value) in [
        ("/introduction/hooks_applied", json!(false)),
        ("/introduction/hook_on_failure_supported", Value::Null),
        ("/introduction/current_permission_mode", json!("bypassPermissions")),
        ("/settings/errors", json!(["bad value"])),
        ("/settings/effective", json!({})),
        ("/settings/effective/permissions/ask", json!(["Bash"])),
        ("/settings/effective/disableAllHooks", json!(false)),
        ("/settings/effective/disableSkillShellExecution", json!(false)),
    ] {
        let mut proof = proof.clone();
        *proof.pointer_mut(field).unwrap() = value;
        assert!(verify(&proof).is_err(), "{field}");
    }
}

fn frames(name: &str) -> Vec<Value> {
    recording(name).lines().filter_map(|line| serde_json::from_str(line.strip_prefix("< ")?).ok()).collect()
}

fn recorded_frames() -> Vec<Value> {
    ["tools", "sub_agent", "usage_limit", "throttled"].map(frames).concat()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn damaged_frames_allow_nothing_and_leave_no_request_hanging(
        frames in prop::collection::vec(damaged(recorded_frames()), 1..30),
    ) {
        let mut bench = bench();
        bench.prompt("go");
        bench.sent();
        for frame in frames {
            let asked = bench.calls().count();
            bench.receive(&frame);
            let sent = bench.sent();
            prop_assert!(sent.iter().all(|frame| frame["response"]["response"]["behavior"] != "allow"));
            if frame["type"] == "control_request" && frame["request_id"].is_string() {
                prop_assert_eq!(sent.len() + bench.calls().count() - asked, 1);
            }
        }
    }

    #[test]
    fn fuzzed_frames_never_turn_a_denial_into_consent(
        name in prop::sample::select(&["tools", "sub_agent", "interrupted", "background_command", "overloaded"][..]),
        mishaps in mishaps(),
        allow: bool,
    ) {
        let mut bench = bench();
        bench.prompt("go");
        let sent = bench.endure(&frames(name), &mishaps, allow);
        prop_assert!(allow || sent.iter().all(|frame| frame["response"]["response"]["behavior"] != "allow"));
    }
}
