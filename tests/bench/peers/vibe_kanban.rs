//! Vibe Kanban runs `claude -p` in a worktree. It has no gate, so the tools are allowed beforehand.

use std::fs;

use belay_harness::Call;
use serde_json::{Value, json};

use super::{Peer, Site};

pub struct VibeKanban;

impl Peer for VibeKanban {
    const NAME: &str = "Vibe Kanban";

    fn server(site: &Site) -> Call {
        let folder = site.machine.home().join(".local/share/vibe-kanban");
        fs::create_dir_all(&folder).unwrap();
        // If a field is missing it falls back on its defaults, which have analytics and sounds on.
        let config = json!({
            "config_version": "v6", "theme": "SYSTEM", "executor_profile": {"executor": "CLAUDE_CODE"},
            "disclaimer_acknowledged": true, "onboarding_acknowledged": true,
            "github_login_acknowledged": true, "telemetry_acknowledged": true,
            "notifications": {"sound_enabled": false, "push_enabled": false, "sound_file": "COW_MOOING"},
            "editor": {"editor_type": "VS_CODE"}, "github": {},
            "analytics_enabled": false, "show_release_notes": false,
        });
        fs::write(folder.join("config.json"), config.to_string()).unwrap();
        // By default it fetches the latest Claude Code with npx.
        let claude = json!({
            "base_command_override": "claude",
            "dangerously_skip_permissions": false,
            "additional_params": ["--permission-mode=default", "--allowedTools=Bash,Read"],
        });
        let profiles = json!({"executors": {"CLAUDE_CODE": {"DEFAULT": {"CLAUDE_CODE": claude}}}});
        fs::write(folder.join("profiles.json"), profiles.to_string()).unwrap();
        site.program("BELAY_BENCH_VIBE_KANBAN")
            .env("HOST", "127.0.0.1")
            .env("BACKEND_PORT", &site.port)
            // It always calls xdg-open, which then runs this.
            .env("BROWSER", "true")
            // Every installation keeps its worktrees in /var/tmp/vibe-kanban, and would delete those of another.
            .env("DISABLE_WORKTREE_ORPHAN_CLEANUP", "1")
    }

    async fn turn(site: &Site) -> String {
        let project = json!({"name": "app", "git_repo_path": site.repo.arg(), "use_existing_repo": true});
        let project = create(site, "/api/projects", project).await;
        let task = create(site, "/api/tasks", json!({"project_id": project, "title": "Go"})).await;
        let profile = json!({"executor": "CLAUDE_CODE"});
        let attempt = json!({"task_id": task, "executor_profile_id": profile, "base_branch": "main"});
        let attempt = create(site, "/api/task-attempts", attempt).await;
        let processes = site.get(&format!("/api/execution-processes?task_attempt_id={attempt}")).await;
        let processes: Value = serde_json::from_str(&processes).unwrap();
        let process = processes["data"][0]["id"].as_str().unwrap();
        let transcript = format!("/api/execution-processes/{process}/normalized-logs");
        // An event stream, which ends with the agent.
        site.get(&transcript).await;
        transcript
    }
}

/// Returns the new thing's id.
async fn create(site: &Site, path: &str, body: Value) -> String {
    let reply: Value = site.http.post(site.url(path)).json(&body).send().await.unwrap().json().await.unwrap();
    reply["data"]["id"].as_str().unwrap_or_else(|| panic!("{path} answered {reply}")).into()
}
