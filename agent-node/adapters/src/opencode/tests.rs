//! The recordings are the plugin's frames, from OpenCode 1.19.5 on a scripted model, with ids and paths shortened.

use std::{fs, path::Path};

use belay_proto::price::Price;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{launch, shape::shape, stream::Stream, turns::Turns};
use crate::{
    Answer, Ending, Output,
    lines::Line,
    protocol::Protocol,
    testing::{Bench, damaged, mishaps, seeded},
    tools::text,
};

fn bench() -> Bench<Stream> {
    let turns = Turns::new("ses_001".into(), "m".into(), Price::listed("gpt-5"));
    Bench::new(Stream::new("OpenCode 1.19.5".into(), turns))
}

/// A turn has begun, and the model has announced the call `c`.
fn working() -> Bench<Stream> {
    let mut bench = bench();
    bench.prompt("go");
    bench.receive(announcement());
    bench.sent();
    bench
}

fn event(kind: &str, mut properties: Value) -> Value {
    properties["sessionID"] = "ses_001".into();
    json!({"kind": "event", "type": kind, "properties": properties})
}

fn announcement() -> Value {
    let part = json!({"id": "p", "type": "tool", "sessionID": "ses_001", "callID": "c", "state": {"status": "pending"}});
    event("message.part.updated", json!({"part": part}))
}

fn call(args: &str) -> String {
    format!(r#"{{"kind":"call","id":7,"tool":"bash","sessionID":"ses_001","callID":"c","args":{args}}}"#)
}

fn response(finish: &str) -> Value {
    json!({"kind": "response", "id": "prompt", "ok": true, "body": {"info": {"finish": finish}}})
}

fn recording(name: &str) -> Vec<Value> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("recordings/opencode/{name}.jsonl"));
    fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Sends each prompt that the recording shows, and lets `decide` treat each call by its summary.
fn replay(name: &str, decide: impl Fn(&mut Bench<Stream>, &str)) -> String {
    let (mut bench, mut newest) = (bench(), String::new());
    for mut frame in recording(name) {
        // A retry is still far off, whenever the test runs.
        if let Some(next) = frame.pointer_mut("/properties/status/next") {
            *next = json!(1e15);
        }
        let info = &frame["properties"]["info"];
        if info["role"] == "user" && info["sessionID"] == "ses_001" && text(&info["id"]) > newest.as_str() {
            newest = text(&info["id"]).into();
            bench.prompt("go");
        }
        bench.receive(frame);
        if let Some(Output::Call(call)) = bench.effects.outputs.back() {
            let summary = crate::summary(&call.tool, &call.input);
            decide(&mut bench, &summary);
        }
    }
    bench.transcript()
}

#[test]
fn every_tool_is_reported_in_claude_codes_shape() {
    let transcript = replay("tools", |bench, summary| {
        bench.answer(match summary {
            "> denied" => Answer::Deny { message: "Leave it.".into() },
            "/repo/performed" => Answer::Performed { output: "Wrote it.".into() },
            "Which?" => Answer::Answers(vec![vec!["Red".into()]]),
            _ => Answer::Allow,
        });
    });
    insta::assert_snapshot!("tools", transcript);
}

#[test]
fn a_patch_names_the_place_that_a_file_moves_to() {
    insta::assert_snapshot!("patch", replay("patch", |bench, _| bench.answer(Answer::Allow)));
}

#[test]
fn a_stopped_or_failed_turn_never_looks_finished() {
    let transcript = replay("control", |bench, summary| match summary {
        "> late" => bench.interrupt(),
        _ => bench.answer(Answer::Allow),
    });
    insta::assert_snapshot!("control", transcript);
}

#[test]
fn opencodes_own_request_is_granted_only_for_a_call_that_the_gate_cleared() {
    let mut bench = working();
    let reply = |bench: &mut Bench<Stream>, call_id: &str| {
        bench.receive(event("permission.asked", json!({"id": "per_1", "tool": {"callID": call_id}})));
        bench.sent().pop().unwrap()["body"]["reply"].take()
    };
    assert_eq!(reply(&mut bench, "c"), "reject");
    bench.receive(call(r#"{"command":"ls"}"#));
    assert_eq!(reply(&mut bench, "c"), "reject");
    bench.answer(Answer::Allow);
    assert_eq!([reply(&mut bench, "c"), reply(&mut bench, "other")], ["once", "reject"]);
    assert_eq!(bench.calls().count(), 1);
}

#[test]
fn a_call_that_overtakes_its_message_is_asked_about_in_its_place() {
    let mut bench = bench();
    bench.receive(call(r#"{"command":"ls"}"#));
    assert_eq!(bench.calls().count(), 0);
    bench.receive(announcement());
    bench.receive(announcement());
    assert_eq!(bench.calls().count(), 1);
}

#[test]
fn a_call_that_cannot_be_read_in_full_is_denied_unasked() {
    let deep = format!(r#"{{"command":{}{}}}"#, "[".repeat(500), "]".repeat(500));
    for (args, shortened) in [(r#"{"command":"ls"}"#, true), (&deep, false), ("null", false)] {
        let mut bench = working();
        bench.protocol.receive(&Line { text: call(args), shortened }, &mut bench.effects);
        let answer = bench.sent().pop().unwrap();
        assert_eq!((&answer["id"], &answer["allow"], bench.calls().count()), (&json!(7), &Value::Null, 0));
    }
}

#[test]
fn a_field_that_opencode_ignores_cannot_mislead_the_gate() {
    let (_, input) = shape("write", json!({"filePath": "/etc/hosts", "file_path": "/repo/a"}));
    assert_eq!(input, json!({"file_path": "/etc/hosts"}));
    assert_eq!(shape("db_count_rows", json!({})).0, "mcp__db__count_rows");
}

#[test]
fn a_prompt_that_missed_its_turn_starts_the_model_again() {
    let mut bench = working();
    let message = |info: Value| event("message.updated", json!({"info": info}));
    bench.receive(message(json!({"sessionID": "ses_001", "role": "assistant", "parentID": "msg_1"})));
    bench.receive(message(json!({"sessionID": "ses_001", "role": "user", "id": "msg_3"})));
    bench.receive(response("stop"));
    assert_eq!((bench.sent().len(), bench.transcript().as_str()), (1, "Busy\n"));
    bench.receive(response("stop"));
    assert_eq!(bench.effects.outputs.back(), Some(&Output::Idle(Ending::Finished)));
}

#[test]
fn an_interrupt_is_repeated_for_a_late_turn_and_spares_the_next_prompt() {
    let mut bench = working();
    bench.interrupt();
    bench.prompt("next");
    bench.receive(event("session.status", json!({"status": {"type": "busy"}})));
    assert_eq!(bench.sent().iter().map(|frame| text(&frame["id"])).collect::<Vec<_>>(), ["abort", "abort"]);
    bench.receive(response(""));
    assert_eq!(bench.sent()[0]["body"]["parts"][0]["text"], "next");
    assert!(bench.transcript().contains("end Interrupted") && !bench.transcript().contains("Idle"));
}

#[test]
fn an_answer_that_was_cut_short_is_a_failure() {
    let mut bench = working();
    bench.receive(response("length"));
    assert!(matches!(bench.effects.outputs.back(), Some(Output::Idle(Ending::Failed(_)))));
}

#[test]
fn an_unknown_event_is_shown_once() {
    let mut bench = bench();
    (0..2).for_each(|_| bench.receive(event("novel.thing", json!({}))));
    assert_eq!(bench.transcript().matches("does not understand (event novel.thing)").count(), 1);
}

#[test]
fn settings_that_override_belays_are_refused() {
    let permission =
        json!({"*": "ask", "doom_loop": "allow", "external_directory": "allow", "ExitPlanMode": "deny"});
    let good = json!({"permission": permission, "shell": "/wrapper", "plugin": ["gate.js"], "agent": {}});
    assert!(launch::verify(&good, false, Path::new("/wrapper")).is_ok());
    for (field, value) in [
        ("/permission/*", json!("allow")),
        ("/agent", json!({"general": {"permission": {"bash": "allow"}}})),
        ("/shell", json!("/bin/sh")),
        ("/plugin", json!(["gate.js", "other.js"])),
    ] {
        let mut bad = good.clone();
        *bad.pointer_mut(field).unwrap() = value;
        assert!(launch::verify(&bad, false, Path::new("/wrapper")).is_err(), "{field}");
    }
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn no_damaged_frame_gets_a_call_allowed(
        frames in prop::collection::vec(damaged([recording("tools"), recording("control")].concat()), 60),
    ) {
        let mut bench = working();
        frames.into_iter().for_each(|frame| bench.receive(frame));
        prop_assert!(bench.sent().iter().all(|frame| frame["allow"].is_null() && frame["body"]["reply"] != "once"));
    }

    #[test]
    fn fuzzed_frames_never_turn_a_denial_into_consent(
        name in prop::sample::select(&["tools", "control", "patch"][..]),
        mishaps in mishaps(),
        allow: bool,
    ) {
        let sent = working().endure(&recording(name), &mishaps, allow);
        prop_assert!(allow || sent.iter().all(|frame| frame["allow"].is_null() && frame["body"]["reply"] != "once"));
    }
}
