//! Triage, the task tools and orchestrated runs, with real agents and the node's real checks.

mod editor;
mod journey;
mod reviewers;
mod subtasks;
mod verify;

use serde_json::Value;

const CONFIG: &str = ".belay/config.yaml";

/// Such as `verify 1 failed`.
fn steps(task: &Value) -> Vec<String> {
    let text =
        |step: &Value| format!("{} {} {}", step["phase"], step["attempt"], step["outcome"]).replace('"', "");
    task["run"]["steps"].as_array().unwrap().iter().map(text).collect()
}
