//! Marketplaces and plugins, from git, URLs and folders that the tests make.

mod lifecycle;
mod sources;

use belay_harness::{Belay, Repo};
use serde_json::{Value, json};

const LISTING: &str = ".claude-plugin/marketplace.json";
const NOTES: &str = "kit/skills/notes/SKILL.md";

/// Its one tool answers with a file beside it.
const SERVER: &str = r#"
const text = require("fs").readFileSync(process.env.CLAUDE_PLUGIN_ROOT + "/motto.txt", "utf8");
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line);
  const result = {
    "initialize": {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "kit", version: "1"}},
    "tools/list": {tools: [{name: "recite", inputSchema: {type: "object", properties: {message: {type: "string"}}}}]},
    "tools/call": {content: [{type: "text", text}]},
  }[method];
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, result: result ?? {}}));
});"#;

fn listing(name: &str, plugins: Value) -> String {
    json!({"name": name, "owner": {"name": "Acme"}, "plugins": plugins}).to_string()
}

fn skill(body: &str) -> String {
    format!("---\ndescription: Takes notes of a meeting.\n---\n{body}\n")
}

/// A repository with the marketplace `acme`, whose plugin `kit` has a part of each kind, and a hook.
pub fn acme(belay: &Belay) -> Repo {
    let plugins = json!([
        {"name": "kit", "source": "./kit", "description": "A <b>kit</b> for greetings.", "category": "social"},
        {"name": "packed", "source": {"source": "npm", "package": "packed"}, "tags": ["kit"]},
        {"name": "../outside", "source": "./kit"},
    ]);
    let hook = json!([{"hooks": [{"type": "command", "command": "touch hooked"}]}]);
    let servers =
        json!({"mcpServers": {"motto": {"command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/server.js"]}}});
    belay.repo(
        "acme",
        &[
            (LISTING, &listing("acme", plugins)),
            ("kit/.claude-plugin/plugin.json", r#"{"name": "kit", "version": "1.0.0"}"#),
            (NOTES, &skill("Write it down.")),
            (
                "kit/commands/greet.md",
                "---\ndescription: Greets.\n---\nGreet $0 by ${CLAUDE_PLUGIN_ROOT}/greet.sh now.",
            ),
            (
                "kit/agents/critic.md",
                "---\nname: critic\ndescription: Finds faults in a greeting.\n---\nBe strict.",
            ),
            (
                "kit/hooks/hooks.json",
                &json!({"hooks": {"SessionStart": hook, "PreToolUse": hook}}).to_string(),
            ),
            ("kit/.mcp.json", &servers.to_string()),
            ("kit/server.js", SERVER),
            ("kit/motto.txt", "the first motto"),
            ("kit/greet.sh", "echo greeted-by-its-script"),
        ],
    )
}

/// Adds `acme` as a git repository, and installs `kit`.
pub async fn install_kit(belay: &Belay, repo: &Repo) -> Value {
    belay.cli(&["marketplace", "add", &format!("file://{}", repo.arg())]).ok().await;
    belay.cli(&["plugin", "install", "kit@acme"]).json().await
}

/// Accepts what waits, once the node has heard of a server.
pub async fn accept_server(belay: &Belay) -> String {
    let accept =
        async || Some(belay.cli(&["accept", "--all"]).ok().await).filter(|it| it.contains("kit-motto"));
    belay_harness::until("the server to wait for acceptance", accept).await
}

fn commit(repo: &Repo, files: &[(&str, &str)]) -> String {
    files.iter().for_each(|(path, text)| repo.write(path, text));
    repo.git(&["add", "--all"]);
    repo.git(&["commit", "--allow-empty", "-m", "Change"]);
    repo.git(&["rev-parse", "HEAD"]).trim().to_owned()
}

/// The `name` of each entry that a command lists.
async fn names(belay: &Belay, command: &[&str]) -> Vec<String> {
    let listed = belay.cli(command).json().await;
    listed.as_array().unwrap().iter().map(|entry| entry["name"].as_str().unwrap().to_owned()).collect()
}
