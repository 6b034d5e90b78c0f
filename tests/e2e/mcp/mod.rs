//! MCP servers through the node's proxy: local and remote, their credentials, OAuth, and the browser.

mod browser;
mod import;
mod local;
mod provider;
mod remote;
mod web_task;

use belay_harness::Belay;
use serde_json::{Value, json};

/// A scripted agent with these servers, on a running machine.
async fn equip(belay: &Belay, servers: &[&str]) {
    let command = format!("'{}' demo-agent", belay.binary().display());
    add_agent(belay, &command, &servers.iter().flat_map(|server| ["--mcp", server]).collect::<Vec<_>>())
        .await;
}

async fn add_agent(belay: &Belay, command: &str, flags: &[&str]) {
    belay.cli(&["agent", "add", "tested", "--backend", "acp", "--command", command]).args(flags).ok().await;
    belay.cli(&["agent", "default", "tested"]).ok().await;
}

fn allow(belay: &Belay, tools: &str) {
    belay.write(
        "policy.yaml",
        &format!(
            "rules:\n  - name: trusted\n    action: allow\n    reason: It is trusted.\n    tools: [{tools}]\n"
        ),
    );
}

fn call(server: &str, tool: &str, arguments: Value) -> Value {
    json!({"mcp": {"server": server, "tool": tool, "arguments": arguments}})
}

fn script(steps: &[Value]) -> String {
    json!({"steps": steps}).to_string()
}
