//! Rewrites calls of Claude Code's tools as the calls that Codex's model would make, so one script serves both.

use std::fs;

use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    Reply, ToolResult,
    anthropic::items,
    reply::{Block, Step},
};

/// The longest that Codex lets a command run before the model gets its turn again.
const YIELD_MS: u64 = 30_000;

pub fn translate(mut reply: Reply, offered: &[String]) -> Reply {
    let offers = |name: &str| offered.iter().any(|tool| tool == name);
    for step in std::mem::take(&mut reply.steps) {
        let Step::Write(Block::Tool { name }, input) = &step else {
            reply.steps.push(step);
            continue;
        };
        let input: Value = serde_json::from_str(input).unwrap_or_default();
        reply = match (name.as_str(), equivalent(name, &input)) {
            ("Agent", _) if offers("collaboration.spawn_agent") => {
                let task = format!("task_{}", Uuid::new_v4().simple());
                let spawn = json!({ "task_name": task, "message": input["prompt"], "fork_turns": "none" });
                reply.tool("collaboration.spawn_agent", spawn).tool("collaboration.wait_agent", json!({}))
            }
            ("Agent", _) => reply.tool("multi_agent_v1.spawn_agent", json!({ "message": input["prompt"] })),
            (_, Some((tool, input))) if offers("exec") => reply.tool("exec", cell(&tool, &input).into()),
            (_, Some((tool, Value::String(patch)))) if !offers(&tool) => {
                reply.tool("exec_command", json!({ "cmd": format!("apply_patch <<'PATCH'\n{patch}\nPATCH") }))
            }
            (_, Some((tool, input))) => reply.tool(&tool, input),
            (_, None) => reply.tool(name, input),
        };
    }
    reply
}

fn equivalent(name: &str, input: &Value) -> Option<(String, Value)> {
    let field = |key: &str| input[key].as_str().unwrap_or_default();
    let path = field("file_path");
    let command = |command: &str| ("exec_command", json!({ "cmd": command, "yield_time_ms": YIELD_MS }));
    let patch = |body: String| ("apply_patch", format!("*** Begin Patch\n{body}*** End Patch").into());
    let (tool, input) = match name {
        "Bash" => command(field("command")),
        "Read" if path.ends_with(".png") => ("view_image", json!({ "path": path })),
        "Read" => command(&format!("cat '{}'", path.replace('\'', r"'\''"))),
        "Write" => patch(format!("*** Add File: {path}\n{}", marked('+', field("content")))),
        "Edit" => {
            let (old, new) = whole_lines(path, field("old_string"), field("new_string"));
            patch(format!("*** Update File: {path}\n@@\n{}{}", marked('-', &old), marked('+', &new)))
        }
        "TodoWrite" => {
            let steps = items(&input["todos"])
                .map(|todo| json!({ "step": todo["content"], "status": todo["status"] }));
            ("update_plan", json!({ "plan": steps.collect::<Value>() }))
        }
        "AskUserQuestion" => {
            let questions = items(&input["questions"]).enumerate().map(|(index, asked)| {
                let (header, question, options) = (&asked["header"], &asked["question"], &asked["options"]);
                json!({ "id": format!("q{index}"), "header": header, "question": question, "options": options })
            });
            ("message_user.request_user_input", json!({ "questions": questions.collect::<Value>() }))
        }
        "ExitPlanMode" => ("exit_plan_mode", json!({ "plan": field("plan") })),
        _ => {
            let (server, tool) = name.strip_prefix("mcp__")?.split_once("__")?;
            // Codex shows its model a hyphen as `_`.
            return Some((format!("mcp__{server}.{tool}").replace('-', "_"), input.clone()));
        }
    };
    Some((tool.into(), input))
}

fn marked(mark: char, text: &str) -> String {
    text.lines().map(|line| format!("{mark}{line}\n")).collect()
}

/// A patch replaces whole lines, where an edit may replace a part of one.
fn whole_lines(path: &str, old: &str, new: &str) -> (String, String) {
    let file = fs::read_to_string(path).unwrap_or_default();
    let (before, after) = file.split_once(old).unwrap_or_default();
    let start = before.rsplit('\n').next().unwrap_or_default();
    let end = after.lines().next().filter(|_| !old.ends_with('\n')).unwrap_or_default();
    (format!("{start}{old}{end}"), format!("{start}{new}{end}"))
}

/// Most models call their tools from a cell of JavaScript.
fn cell(tool: &str, input: &Value) -> String {
    let call = format!("await tools.{}({input})", tool.replace('.', "__"));
    let code = match tool {
        "exec_command" => format!(
            "let run = {call}, output = run.output;
            while (run.session_id) {{
                run = await tools.write_stdin({{session_id: run.session_id, yield_time_ms: {YIELD_MS}}});
                output += run.output;
            }}
            text(output);
            if (run.exit_code) throw `Exit code ${{run.exit_code}}`;"
        ),
        _ => format!("text({call});"),
    };
    format!("// @exec: {{\"yield_time_ms\": 600000}}\n{code}")
}

/// A tool's output without the header that Codex puts before it.
pub fn result(call_id: &str, output: &str) -> ToolResult {
    let (header, text) = output.split_once("Output:\n").unwrap_or(("", output));
    let is_cell = header.starts_with("Script ");
    let is_error = header.starts_with("Script failed")
        || header.contains("exited with code") && !header.contains("exited with code 0");
    let text = text.strip_prefix('\n').filter(|_| is_cell).unwrap_or(text);
    ToolResult { call_id: call_id.to_owned(), text: text.to_owned(), is_error }
}
