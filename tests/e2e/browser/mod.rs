//! The web client, in Chromium.

mod approvals;
mod board;
mod catalog;
mod chat;
mod connection;
mod daily;
mod dashboard;
mod forge;
mod gateway;
mod journey;
mod phone;
mod planning;
mod plugins;
mod review;
mod runs;
mod schedule;
mod settings;
mod team;
mod transcript;
mod voice;

use belay_harness::{Belay, Browser, Size};
use serde_json::{Value, json};

/// A running Belay whose default agent follows the steps in its prompt.
async fn scripted() -> Belay {
    let belay = crate::machine().up().await;
    belay.add_scripted().await;
    belay
}

fn script(steps: Value) -> String {
    json!({"steps": steps}).to_string()
}

async fn on_task(belay: &Belay, task: &str, size: Size) -> Browser {
    let browser = Browser::signed_in(belay, size).await;
    browser.open(&format!("/tasks/{task}")).await;
    browser
}
