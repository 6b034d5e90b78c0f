//! How Claude Code is started so that every call passes the gate, and the proof that it was.

use std::path::Path;

use belay_proto::LoginKind;
use belay_sandbox::Program;
use secrecy::ExposeSecret;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::{BASE_URL_VARIABLE, KEY_VARIABLE, PROFILE, SUBSCRIPTION_VARIABLE, TITLE};
use crate::{Error, Setup, tools::items};

/// Named one by one, so that a new version cannot bring a tool that the gate has never heard of.
const TOOLS: &str = "Agent,AskUserQuestion,Bash,Edit,ExitPlanMode,Glob,Grep,NotebookEdit,Read,Skill,TaskStop,\
    TodoWrite,WebFetch,WebSearch,Write";

const HEADLESS_FLAGS: &[&str] = &[
    "--print",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--include-partial-messages",
    "--forward-subagent-text",
    "--permission-prompt-tool=stdio",
    "--await-initialize",
    "--initialize-fields=settings",
];

const FLAGS: &[&str] = &[
    "--strict-mcp-config",
    // Otherwise a resumed session keeps the system prompt of its first request.
    "--system-prompt-snapshot=off",
];

const VARIABLES: &[(&str, &str)] = &[
    ("CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS", "1"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("DISABLE_AUTOUPDATER", "1"),
    // The memory would be in this session's folder, which no later session sees.
    ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
    // These two give TodoWrite, which carries the whole list each time.
    ("CLAUDE_CODE_ENABLE_TODO_TOOLS", "1"),
    ("CLAUDE_CODE_ENABLE_TASKS", "0"),
    ("ENABLE_TOOL_SEARCH", "false"),
];

/// Commands source the shell snapshot, and read large outputs back from `projects`.
const SHARED: [&str; 2] = ["shell-snapshots", "projects"];

/// What `--setting-sources=user` loads beside skills. Settings can name programs that then run unasked.
const USER_CONFIGURATION: [&str; 5] = ["settings.json", "CLAUDE.md", "agents", "commands", "rules"];

#[derive(Clone, Copy)]
pub enum Session {
    New(Uuid),
    Resume(Uuid),
}

impl Session {
    pub fn fresh() -> Self {
        Self::New(Uuid::new_v4())
    }

    pub fn id(self) -> String {
        let (Self::New(id) | Self::Resume(id)) = self;
        id.to_string()
    }
}

/// Makes the session's skills those of Claude Code's user. All else that it would take from that user becomes a link to
/// nothing in the skills' read-only folder, so that no write can make it.
pub async fn link_skills(setup: &Setup) -> Result<(), Error> {
    let Some(skills) = &setup.skills else { return Ok(()) };
    // No skill's name begins with a dot.
    let absent = USER_CONFIGURATION.map(|name| (name, skills.join(format!(".no-{name}"))));
    for (name, target) in absent.into_iter().chain([("skills", skills.clone())]) {
        let link = setup.cell.agent_dir_on_host().join(name);
        remove(&link).await;
        let linked = tokio::fs::symlink(target, &link).await;
        linked.map_err(|error| Error::Handshake(format!("cannot prepare {}: {error}", link.display())))?;
    }
    Ok(())
}

/// Follows no link. If something is still there afterwards, making a new one fails.
pub async fn remove(path: &Path) {
    if tokio::fs::remove_file(path).await.is_err() {
        tokio::fs::remove_dir_all(path).await.ok();
    }
}

pub fn program(setup: &Setup, session: Session) -> Program {
    program_with(setup, session, HEADLESS_FLAGS.iter().map(|&flag| flag.to_owned()))
}

/// With `flags`, and all that does not depend on how it is driven.
pub fn program_with(setup: &Setup, session: Session, flags: impl IntoIterator<Item = String>) -> Program {
    let mut args = setup.args.clone();
    args.extend(flags);
    args.extend(FLAGS.iter().map(|&flag| flag.to_owned()));
    args.extend([format!("--tools={TOOLS}"), format!("--permission-mode={}", mode(setup))]);
    // A repository's settings could run hooks, approve calls and redirect the model's requests. The user's are those
    // of the session's own folder, where skills keep their plain names.
    args.push(format!("--setting-sources={}", if setup.skills.is_some() { "user" } else { "" }));
    args.push(match session {
        Session::New(id) => format!("--session-id={id}"),
        Session::Resume(id) => format!("--resume={id}"),
    });
    if !setup.model.is_empty() {
        args.push(format!("--model={}", setup.model));
    }
    let elsewhere = setup.worktrees.iter().filter(|worktree| !worktree.starts_with(&setup.cwd));
    args.extend(elsewhere.map(|worktree| format!("--add-dir={}", worktree.display())));

    let login = match setup.login {
        LoginKind::ApiKey => KEY_VARIABLE,
        LoginKind::Subscription => SUBSCRIPTION_VARIABLE,
    };
    let cell = &setup.cell;
    let own = [
        (login, setup.token.expose_secret().to_owned()),
        (BASE_URL_VARIABLE, cell.model_url()),
        ("CLAUDE_CONFIG_DIR", cell.agent_dir().display().to_string()),
        ("CLAUDE_CODE_SHELL_PREFIX", cell.shell().display().to_string()),
    ];
    let env = VARIABLES.iter().map(|&(name, value)| (name, value.to_owned())).chain(own);
    Program {
        path: setup.program.clone(),
        args,
        env: env.map(|(name, value)| (name.to_owned(), value)).collect(),
        shared: SHARED.map(Into::into).into(),
        ..Program::default()
    }
}

/// The hook and the `ask` rule each send every call to `can_use_tool`, so either may fail without opening the gate.
pub fn initialize(system_prompt: &str, setup: &Setup) -> Value {
    json!({
        "subtype": "initialize",
        "hooks": {"PreToolUse": [{"hookCallbackIds": ["gate"], "onFailure": "block"}]},
        "settings": settings(),
        "mcpServers": mcp_servers(setup),
        "appendSystemPrompt": system_prompt,
    })
}

pub fn mcp_servers(setup: &Setup) -> Map<String, Value> {
    let headers = json!({"Authorization": setup.authorization()});
    setup
        .served()
        .map(|(name, url)| (name, json!({"type": "http", "url": url, "headers": headers})))
        .collect()
}

pub fn get_settings() -> Value {
    json!({"subtype": "get_settings"})
}

pub fn settings() -> Value {
    json!({
        "permissions": {"ask": ["*"]},
        "disableAllHooks": true,
        "disableSkillShellExecution": true,
        // The check goes to a host of Anthropic's, which the sandbox would ask a person about.
        "skipWebFetchPreflight": true,
        // Commands can reach its messaging socket, and a message sent there would be in no transcript.
        "crossSessionInbound": "refuse",
    })
}

pub fn mode(setup: &Setup) -> &'static str {
    if setup.plan { "plan" } else { "default" }
}

/// One value that Claude Code dislikes makes it drop all the settings without a word, so they are read back.
pub fn verify(introduction: &Value, read_back: &Value, mode: &str) -> Result<(), Error> {
    let effective = &read_back["effective"];
    let cause = if introduction["hooks_applied"] != true || introduction["hook_on_failure_supported"] != true
    {
        "it did not take Belay's hook".into()
    } else if introduction["current_permission_mode"] != mode {
        format!("its permission mode is {}", introduction["current_permission_mode"])
    } else if !items(&read_back["errors"]).is_empty() {
        format!("it reports errors in its settings: {}", read_back["errors"])
    } else if !items(&effective["permissions"]["ask"]).contains(&"*".into())
        || effective["allowManagedPermissionRulesOnly"] == true
    {
        "it did not take the rule that makes every tool ask".into()
    } else if effective["disableAllHooks"] != true || effective["disableSkillShellExecution"] != true {
        "other hooks or the shell commands in skills are still on".into()
    } else {
        return Ok(());
    };
    Err(ungated(cause))
}

pub fn ungated(cause: String) -> Error {
    let fix = format!(
        "check this machine's managed settings, or run `{}@{}`",
        PROFILE.install_hint, PROFILE.tested_version
    );
    Error::Ungated { agent: TITLE, cause, fix }
}
