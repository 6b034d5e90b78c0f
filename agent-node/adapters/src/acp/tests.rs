use proptest::prelude::*;
use serde_json::{Value, json};

use super::client::{Client, Saved};
use crate::{
    Answer, Ending, Output,
    testing::{Bench, damaged, mishaps, seeded},
};

/// A session whose first turn, request 1, is running.
fn working(reads_meta: bool) -> Bench<Client> {
    let saved = Saved { session: "s".into(), cost_usd: 1.0 };
    let mut bench = Bench::new(Client::new("agent 1.0".into(), saved, "/repo".into(), None, reads_meta, 0));
    bench.prompt("go");
    bench.sent();
    bench
}

fn update(update: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": "s", "update": update}})
}

fn chunk(kind: &str, text: &str) -> Value {
    update(json!({"sessionUpdate": kind, "content": {"type": "text", "text": text}}))
}

fn permission(mut call: Value) -> Value {
    call["toolCallId"] = "c1".into();
    let options = ["allow_always", "allow_once", "reject_once"]
        .map(|kind| json!({"optionId": kind, "name": kind, "kind": kind}));
    let params = json!({"sessionId": "s", "toolCall": call, "options": options});
    json!({"jsonrpc": "2.0", "id": "p", "method": "session/request_permission", "params": params})
}

fn command() -> Value {
    permission(json!({"kind": "execute", "rawInput": {"command": "rm -r build"}}))
}

fn stop(request: u64, reason: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": request, "result": {"stopReason": reason}})
}

fn chosen(bench: &mut Bench<Client>) -> Value {
    bench.sent().pop().unwrap()["result"]["outcome"]["optionId"].take()
}

fn a_turn() -> Vec<Value> {
    vec![
        chunk("agent_thought_chunk", "Hm."),
        chunk("agent_message_chunk", "Let me "),
        chunk("agent_message_chunk", "look."),
        update(
            json!({"sessionUpdate": "plan", "entries": [{"content": "Look", "priority": "high", "status": "in_progress"}]}),
        ),
        update(
            json!({"sessionUpdate": "tool_call", "toolCallId": "c1", "title": "Shell", "kind": "execute"}),
        ),
        permission(json!({"rawInput": {"command": ["bash", "-c", "echo 'hi'"], "cwd": "sub"}})),
        update(
            json!({"sessionUpdate": "tool_call_update", "toolCallId": "c1", "status": "completed", "rawOutput": "hi"}),
        ),
        chunk("agent_message_chunk", "Done."),
        update(
            json!({"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": {"amount": 1.25, "currency": "USD"}}),
        ),
        update(json!({"sessionUpdate": "telepathy"})),
        json!({"jsonrpc": "2.0", "id": 7, "method": "terminal/create", "params": {}}),
        stop(1, "end_turn"),
    ]
}

/// The frames are in the shape that Gemini CLI 0.72.0 sends.
#[test]
fn a_command_in_a_title_is_judged_as_one_only_if_its_folder_is_beyond_doubt() {
    for (words, tool, cwd) in [
        ("[current working directory /repo] (Tidy up)", "Bash", Some("/repo")),
        ("[in sub]", "Bash", Some("/repo/sub")),
        ("[in sub] (a] (b)", "acp:execute", None),
        ("Removes a folder", "acp:execute", None),
    ] {
        let mut bench = working(false);
        let content = [json!({"type": "content", "content": {"type": "text", "text": words}})];
        bench.receive(permission(json!({"kind": "execute", "title": "rm -r build", "content": content})));
        let call = bench.calls().last().unwrap();
        assert_eq!((call.tool.as_str(), call.cwd.clone()), (tool, cwd.map(Into::into)), "{words}");
        assert_eq!(call.input["command"] == "rm -r build", tool == "Bash");
    }
}

#[test]
fn a_turns_tokens_are_shown_if_the_agent_counts_them() {
    let mut bench = working(false);
    let usage = json!({"inputTokens": 100, "outputTokens": 50, "totalTokens": 150});
    bench.receive(json!({"jsonrpc": "2.0", "id": 1, "result": {"stopReason": "end_turn", "usage": usage}}));
    assert!(bench.transcript().contains("in=100 out=50"));
}

#[test]
fn a_turn_is_translated_and_what_is_not_offered_is_refused() {
    let mut bench = working(false);
    for frame in a_turn() {
        bench.receive(&frame);
        if frame["id"] == "p" {
            bench.answer(Answer::Allow);
            assert_eq!(chosen(&mut bench), "allow_once");
        }
    }
    assert_eq!(bench.sent()[0]["error"]["code"], -32601);
    insta::assert_snapshot!("turn", bench.transcript());
}

#[test]
fn only_a_call_that_says_all_it_does_takes_a_known_shape() {
    let diff = |path, old: Value| json!({"type": "diff", "path": path, "oldText": old, "newText": "new"});
    for (call, tool) in [
        (json!({"kind": "edit", "content": [diff("/repo/a", json!("old"))]}), "Edit"),
        (
            json!({"kind": "edit", "content": [diff("/repo/a", Value::Null)], "rawInput": {"path": "a"}}),
            "Write",
        ),
        (json!({"kind": "read", "locations": [{"path": "/repo/a"}]}), "Read"),
        (json!({"kind": "fetch", "rawInput": {"url": "https://example.com"}}), "WebFetch"),
        (
            json!({"kind": "edit", "content": [diff("/repo/a", Value::Null), diff("/etc/b", Value::Null)]}),
            "acp:edit",
        ),
        (
            json!({"kind": "read", "locations": [{"path": "/repo/a"}], "rawInput": {"path": "/etc/b"}}),
            "acp:read",
        ),
        (json!({"kind": "execute", "title": "ls"}), "acp:execute"),
        (json!({"name": "TodoWrite"}), "acp:other"),
    ] {
        let mut bench = working(false);
        bench.receive(permission(call));
        assert_eq!(bench.calls().next().unwrap().tool, tool);
    }
}

#[test]
fn a_plain_agent_hears_why_in_one_further_turn() {
    let mut bench = working(false);
    for request in 1..=2 {
        bench.receive(command());
        bench.answer(Answer::Deny { message: "Keep it.".into() });
        assert_eq!(chosen(&mut bench), "reject_once");
        bench.receive(stop(request, "end_turn"));
        let prompts: Vec<_> =
            bench.sent().iter().map(|frame| frame["params"]["prompt"][0]["text"].clone()).collect();
        let expected = ["About your call `rm -r build`: It was denied: Keep it."];
        assert_eq!(prompts, expected[..usize::from(request == 1)]);
    }
    assert_eq!(bench.transcript().matches("Idle").count(), 1);
}

#[test]
fn a_replaced_command_is_allowed_only_to_an_agent_that_will_replace_it() {
    for (reads_meta, option) in [(true, "allow_once"), (false, "reject_once")] {
        let mut bench = working(reads_meta);
        bench.receive(command());
        bench.answer(Answer::Replace { command: "ticket".into() });
        let response = bench.sent().pop().unwrap();
        assert_eq!(response["result"]["outcome"]["optionId"], option);
        assert_eq!(response["result"]["_meta"]["belay"]["command"], "ticket");
    }
}

#[test]
fn a_message_during_a_turn_makes_the_next_one() {
    let mut bench = working(false);
    bench.prompt("also this");
    assert!(bench.sent().is_empty());
    bench.receive(stop(1, "end_turn"));
    assert_eq!(bench.sent()[0]["params"]["prompt"][0]["text"], "also this");
    assert!(!bench.transcript().contains("Idle"));
}

#[test]
fn an_interrupted_turn_withdraws_its_call_and_never_looks_finished() {
    let mut bench = working(false);
    bench.receive(command());
    bench.interrupt();
    let sent = bench.sent();
    assert_eq!(
        (&sent[0]["method"], &sent[1]["result"]["outcome"]["outcome"]),
        (&json!("session/cancel"), &json!("cancelled"))
    );
    bench.receive(stop(1, "end_turn"));
    assert!(bench.transcript().contains("Withdrawn"));
    assert_eq!(bench.effects.outputs.back(), Some(&Output::Idle(Ending::Interrupted)));
}

#[test]
fn an_error_or_a_limit_fails_the_turn_with_its_cause() {
    let error =
        json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32000, "message": "Authentication required"}});
    for (response, cause) in [(error, "Authentication required"), (stop(1, "max_tokens"), "limit of tokens")]
    {
        let mut bench = working(false);
        bench.receive(response);
        assert!(
            matches!(bench.effects.outputs.back(), Some(Output::Idle(Ending::Failed(why))) if why.contains(cause))
        );
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn damaged_messages_select_no_option(frames in prop::collection::vec(damaged(a_turn()), 1..30)) {
        let mut bench = working(false);
        frames.iter().for_each(|frame| bench.receive(frame));
        prop_assert!(bench.sent().iter().all(|frame| frame["result"]["outcome"]["optionId"].is_null()));
        prop_assert!(bench.transcript().matches("\nIdle(").count() <= 1);
    }

    #[test]
    fn fuzzed_frames_never_turn_a_denial_into_consent(
        mishaps in mishaps(),
        allow: bool,
    ) {
        let sent = working(false).endure(&[a_turn(), a_turn(), a_turn()].concat(), &mishaps, allow);
        prop_assert!(allow || sent.iter().all(|frame| frame["result"]["outcome"]["optionId"] != "allow_once"));
    }
}
