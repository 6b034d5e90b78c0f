//! How the terminal interface is started: with no first-run screens, behind hooks, and out of its commands' reach.

use std::{
    io,
    path::{Path, PathBuf},
};

use belay_sandbox::{Cell, Program};
use secrecy::ExposeSecret;
use serde_json::{Map, Value, json};
use tokio::{fs, io::AsyncWriteExt};
use uuid::Uuid;

use super::{PROFILE, control, files::STATUS_FOLDER};
use crate::{
    Error, HOOK_PATH, Setup, Terminal,
    claude::launch::{self, Session},
};

/// In the agent's folder, and made anew at each start.
const FOLDER: &str = "tmux";
const SETTINGS: &str = "tmux/settings.json";
const MCP_SERVERS: &str = "tmux/mcp.json";
const SYSTEM_PROMPT: &str = "tmux/system-prompt.md";
const SOCKET_FOLDER: &str = "tmux/socket";

/// A call waits for a person inside its hook, and is blocked when this has passed.
const HOOK_SECONDS: u32 = 7 * 24 * 3600;

const VARIABLES: &[(&str, &str)] = &[
    // `@path` would hand the model a file past the gate.
    ("CLAUDE_CODE_DISABLE_FILE_MENTIONS", "1"),
    // It starts sessions that Belay knows nothing of.
    ("CLAUDE_CODE_DISABLE_AGENT_VIEW", "1"),
    // It would ask a person about a host of Anthropic's in every session.
    ("CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL", "1"),
    // Each of these calls the model for something that is in no transcript.
    ("CLAUDE_CODE_DISABLE_TERMINAL_TITLE", "1"),
    ("CLAUDE_CODE_DISABLE_AGENT_PROGRESS_SUMMARIES", "1"),
    ("CLAUDE_CODE_ENABLE_AWAY_SUMMARY", "0"),
    ("CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION", "false"),
];

/// A file that a hook makes at the start. Claude Code drops all its settings over one value that it dislikes, and an
/// organisation's can turn hooks off.
pub struct Proof {
    inside: PathBuf,
    pub on_host: PathBuf,
}

impl Proof {
    pub fn new(cell: &Cell) -> Result<Self, Error> {
        let name = format!("belay-hooks-{}", Uuid::new_v4().simple());
        match cell.mounts().into_iter().find(|(inside, _)| inside == cell.tmp()) {
            Some((inside, host)) => Ok(Self { inside: inside.join(&name), on_host: host.join(name) }),
            None => Err(Error::Ungated {
                agent: PROFILE.title,
                cause: "without the Linux sandbox, its commands could rewrite its hooks and type into it"
                    .into(),
                fix: "set the sandbox up as `belay doctor` says, or use the claude-code backend".into(),
            }),
        }
    }
}

pub async fn furnish(setup: &Setup, system_prompt: &str, proof: &Proof) -> io::Result<()> {
    let mut servers = launch::mcp_servers(setup);
    // Otherwise the first message may come before their tools.
    servers.values_mut().for_each(|server| server["alwaysLoad"] = true.into());
    let files = [
        (SETTINGS, settings(setup, proof).to_string()),
        (MCP_SERVERS, json!({"mcpServers": servers}).to_string()),
        (SYSTEM_PROMPT, system_prompt.to_owned()),
        (".claude.json", first_run_answers(setup).to_string()),
        ("keybindings.json", control::key_bindings().to_string()),
    ];
    let folder = setup.cell.agent_dir_on_host();
    for name in [FOLDER, STATUS_FOLDER] {
        launch::remove(&folder.join(name)).await;
        fs::create_dir(folder.join(name)).await?;
    }
    fs::create_dir(folder.join(SOCKET_FOLDER)).await?;
    for (name, text) in files {
        launch::remove(&folder.join(name)).await;
        let mut file = fs::File::create_new(folder.join(name)).await?;
        file.write_all(text.as_bytes()).await?;
        file.flush().await?;
    }
    Ok(())
}

/// Leaves the node as the tmux server's only client for good. With the folder gone, SIGUSR1 makes no new socket.
pub async fn seal(folder: &Path, proof: &Proof) -> io::Result<()> {
    fs::remove_file(&proof.on_host).await?;
    fs::remove_dir_all(folder.join(SOCKET_FOLDER)).await
}

fn settings(setup: &Setup, proof: &Proof) -> Value {
    let url = format!("{}{HOOK_PATH}", setup.cell.model_url());
    let report = json!({"type": "http", "url": url, "headers": {"Authorization": setup.authorization()}});
    let mut gate = report.clone();
    gate["timeout"] = HOOK_SECONDS.into();
    // Without this, a hook that fails or times out lets the call run.
    gate["onFailure"] = "block".into();
    let prove = json!({"type": "command", "command": format!(": > {}", proof.inside.display())});
    let hooks = [
        ("SessionStart", &prove),
        ("UserPromptSubmit", &gate),
        ("PreToolUse", &gate),
        ("PermissionRequest", &report),
        ("Stop", &report),
        ("StopFailure", &report),
    ];
    let mut settings = launch::settings();
    // The rule that makes every call ask would open a dialog for each, which any Enter could answer.
    settings["permissions"] = json!({});
    settings["disableAllHooks"] = false.into();
    settings["hooks"] = hooks.into_iter().map(|(event, hook)| (event, json!([{"hooks": [hook]}]))).collect();
    settings
}

/// Trusting a folder loads nothing from it, since its settings are not among the sources.
fn first_run_answers(setup: &Setup) -> Value {
    let trust = |folder: &PathBuf| (folder.display().to_string(), json!({"hasTrustDialogAccepted": true}));
    let projects: Map<_, _> = setup.worktrees.iter().chain([&setup.cwd]).map(trust).collect();
    let token = setup.token.expose_secret();
    let end_of_key = &token[token.floor_char_boundary(token.len().saturating_sub(20))..];
    json!({
        "hasCompletedOnboarding": true,
        "projects": projects,
        "customApiKeyResponses": {"approved": [end_of_key]},
    })
}

pub fn program(setup: &Setup, session: Session) -> Program {
    let inside = |name: &str| setup.cell.agent_dir().join(name).display().to_string();
    let flags = [
        format!("--settings={}", inside(SETTINGS)),
        format!("--mcp-config={}", inside(MCP_SERVERS)),
        format!("--append-system-prompt-file={}", inside(SYSTEM_PROMPT)),
    ];
    let mut claude = launch::program_with(setup, session, flags);
    claude.env.extend(VARIABLES.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));

    let socket = inside(SOCKET_FOLDER) + "/server";
    let (columns, rows) = (Terminal::SIZE.x.to_string(), Terminal::SIZE.y.to_string());
    let tmux =
        ["-u", "-C", "-S", &socket, "-f", "/dev/null", "new-session", "-x", &columns, "-y", &rows, "--"];
    let pane =
        setup.cell.alone_on_terminal(&claude.path).into_iter().chain(claude.args).map(control::argument);
    Program { path: "tmux".into(), args: tmux.into_iter().map(String::from).chain(pane).collect(), ..claude }
}
