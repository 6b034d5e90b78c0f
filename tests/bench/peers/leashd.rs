//! leashd runs Claude Code's terminal interface in tmux, and judges each call through a hook.

use std::fs;

use belay_harness::{API_KEY, Call};
use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use super::{Peer, Site};

pub struct Leashd;

impl Peer for Leashd {
    const NAME: &str = "leashd";

    fn server(site: &Site) -> Call {
        // The answers to the questions of a first run. Claude Code remembers a key by its last 20 characters.
        let answers = json!({
            "hasCompletedOnboarding": true,
            "customApiKeyResponses": {"approved": [&API_KEY[API_KEY.len() - 20..]]},
            "projects": {(site.repo.arg()): {"hasTrustDialogAccepted": true}},
        });
        fs::write(site.machine.home().join(".claude.json"), answers.to_string()).unwrap();
        site.program("BELAY_BENCH_LEASHD")
            .args(&["start", "--foreground"])
            .env("LANG", "C.UTF-8")
            .env("CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL", "1")
            .env("LEASHD_APPROVED_DIRECTORIES", json!([site.repo.arg()]).to_string())
            // Its policy then decides. In `auto`, Claude Code's classifier may, which asks a model.
            .env("LEASHD_DEFAULT_MODE", "default")
            .env("LEASHD_WEB_ENABLED", "true")
            .env("LEASHD_WEB_HOST", "127.0.0.1")
            .env("LEASHD_WEB_PORT", &site.port)
            .env("LEASHD_WEB_API_KEY", API_KEY)
    }

    async fn turn(site: &Site) -> String {
        let url = format!("ws://127.0.0.1:{}/ws", site.port);
        let (mut socket, _) = tokio_tungstenite::connect_async(url).await.unwrap();
        for frame in [
            json!({"type": "auth", "payload": {"api_key": API_KEY, "session_id": "bench"}}),
            json!({"type": "message", "payload": {"text": "Go"}}),
        ] {
            socket.send(Message::text(frame.to_string())).await.unwrap();
        }
        loop {
            let message = socket.next().await.expect("leashd ends its turn").unwrap();
            let Message::Text(text) = message else { continue };
            let frame: Value = serde_json::from_str(&text).unwrap();
            match frame["type"].as_str() {
                Some("message_complete") => return "/api/history?session_id=bench".into(),
                Some("approval_request" | "auth_error" | "error") => panic!("leashd stopped at {frame}"),
                _ => {}
            }
        }
    }
}
