//! Pull requests, heartbeats and task sources, on a mock of each forge with a real git remote.

mod forks;
mod heartbeat;
mod journey;
mod sources;

use belay_forge_mock::{ForgeKind, MockForge, TOKEN};
use belay_harness::Belay;
use serde_json::{Value, json};

/// A running Belay with the scripted agent, signed in to a forge.
pub struct Scene {
    pub belay: Belay,
    pub forge: MockForge,
}

impl Scene {
    pub async fn new(kind: ForgeKind) -> Self {
        let scene = Self::signed_out(kind).await;
        scene.sign_in(kind).await;
        scene
    }

    async fn sign_in(&self, kind: ForgeKind) {
        let login = self.belay.cli(&["forge", "login", kind.name(), "--url", &self.forge.url()]);
        assert_eq!(login.stdin(format!("{TOKEN}\r\n")).json().await[0]["user"], "owner");
    }

    pub async fn signed_out(kind: ForgeKind) -> Self {
        let belay = crate::machine().up().await;
        belay.add_scripted().await;
        Self { belay, forge: MockForge::start(kind).await }
    }

    /// A task on the forge's project, whose agent has run `command`.
    pub async fn task_after(&self, command: &str) -> String {
        self.task_in(&self.forge.project(), command).await
    }

    async fn task_in(&self, repo: &str, command: &str) -> String {
        let add = self.belay.cli(&["task", "add", "Greet", "--start", "--repo", repo]);
        let task = add.args(&["--description", &runs(&[command])]).json().await;
        let id = task["id"].as_str().unwrap();
        self.belay.until_status(id, "ready_for_review").await;
        id.into()
    }

    async fn json(&self, args: &[&str]) -> Value {
        self.belay.cli(args).json().await
    }

    /// Runs the heartbeat, and returns its entry.
    async fn beat(&self, task: &str) -> Value {
        self.json(&["heartbeat", "run", task]).await["last"].take()
    }
}

pub const COMMIT: &str = "echo hello >README.md && git commit -qam Greet";

/// A script for the agent.
fn runs(commands: &[&str]) -> String {
    json!({ "steps": commands.iter().map(|command| json!({ "run": command })).collect::<Value>() })
        .to_string()
}
