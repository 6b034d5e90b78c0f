//! Claude Code with nothing around it: the same tools, each allowed beforehand, and no sandbox.

use std::{path::Path, process::Stdio, time::Instant};

use belay_harness::{API_KEY, Model};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

const FLAGS: &str = "--print --verbose --input-format=stream-json --output-format=stream-json \
    --include-partial-messages --permission-mode=default --allowedTools=Bash,Read --setting-sources= \
    --tools=Agent,Bash,Edit,Glob,Grep,NotebookEdit,Read,Skill,TaskStop,TodoWrite,WebFetch,WebSearch,Write";

#[derive(Clone, Copy, PartialEq)]
pub enum Calls {
    Unasked,
    /// It asks by the two routes that Belay uses, and is told yes at once. No gate can cost less.
    Asked,
}

/// Runs one turn, and returns when each piece of text arrived, with its length.
pub async fn turn(model: &Model, folder: &Path, calls: Calls) -> Vec<(Instant, usize)> {
    let machine = crate::machine();
    let mut claude = machine.program("claude");
    claude.args(FLAGS.split_whitespace()).current_dir(folder).stdin(Stdio::piped()).stdout(Stdio::piped());
    claude.envs(environment(model));
    let mut frames = vec![json!({"type": "user", "message": {"role": "user", "content": "Go"}})];
    if calls == Calls::Asked {
        claude.args(["--permission-prompt-tool=stdio", "--await-initialize", "--initialize-fields=settings"]);
        claude.env("CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS", "1");
        let request = json!({
            "subtype": "initialize",
            "hooks": {"PreToolUse": [{"hookCallbackIds": ["gate"], "onFailure": "block"}]},
            "settings": {"permissions": {"ask": ["*"]}},
        });
        frames.insert(0, json!({"type": "control_request", "request_id": "start", "request": request}));
    }
    let mut claude = claude.kill_on_drop(true).spawn().unwrap();
    let mut input = claude.stdin.take().unwrap();
    let mut send = async |frame: Value| input.write_all(format!("{frame}\n").as_bytes()).await.unwrap();
    for frame in frames {
        send(frame).await;
    }

    let mut lines = BufReader::new(claude.stdout.take().unwrap()).lines();
    let mut arrivals = Vec::new();
    loop {
        let line = lines.next_line().await.unwrap().expect("Claude Code ends its turn");
        let at = Instant::now();
        let frame: Value = serde_json::from_str(&line).unwrap();
        arrivals.extend(frame["event"]["delta"]["text"].as_str().map(|text| (at, text.len())));
        if frame["type"] == "control_request" {
            send(yes(&frame)).await;
        } else if frame["type"] == "result" {
            assert_eq!(frame["is_error"], false, "{frame}");
            return arrivals;
        }
    }
}

/// Points Claude Code at `model`, and at nothing else.
pub fn environment(model: &Model) -> [(&str, &str); 6] {
    [
        ("ANTHROPIC_API_KEY", API_KEY),
        ("ANTHROPIC_BASE_URL", model.url()),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
        ("DISABLE_AUTOUPDATER", "1"),
        ("ENABLE_TOOL_SEARCH", "false"),
    ]
}

fn yes(request: &Value) -> Value {
    let answer = match request["request"]["subtype"].as_str() {
        Some("hook_callback") => {
            json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}})
        }
        _ => json!({"behavior": "allow"}),
    };
    json!({"type": "control_response", "response": {"subtype": "success", "request_id": request["request_id"], "response": answer}})
}
