//! The keys that make a workflow a playbook: where a web task begins, what to know of the site, and its steps.

use std::{collections::BTreeMap, fmt::Write};

use serde::Deserialize;

use super::documents::Invalid;

pub struct Playbook {
    pub url: String,
    pub hints: BTreeMap<String, String>,
    pub phases: Vec<Phase>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Phase {
    name: String,
    steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    action: String,
    #[serde(default)]
    target: String,
    #[serde(default)]
    value: String,
    #[serde(default)]
    expect: String,
    #[serde(default)]
    fallback: String,
}

impl Playbook {
    pub fn is_empty(&self) -> bool {
        self.url.is_empty() && self.hints.is_empty() && self.phases.is_empty()
    }

    /// What the agent is told, with the placeholders still in it.
    pub fn instructions(&self) -> Result<String, Invalid> {
        let mut text = String::new();
        if !self.url.is_empty() {
            _ = write!(text, "\n\nBegin at {}", self.url);
        }
        if !self.hints.is_empty() {
            text += "\n\nOn this site:";
            text.extend(self.hints.iter().map(|(thing, hint)| format!("\n- {thing}: {hint}")));
        }
        for (number, Phase { name, steps }) in (1..).zip(&self.phases) {
            _ = write!(text, "\n\nPhase {number}, {name}:");
            for (number, step) in (1..).zip(steps) {
                let broken = |problem| Invalid(format!("step {number} of the phase `{name}`: {problem}"));
                _ = write!(text, "\n{number}. {}", step.instruction().map_err(broken)?);
            }
        }
        Ok(text)
    }
}

impl Step {
    fn instruction(&self) -> Result<String, String> {
        let Self { action, target, value, expect, fallback } = self;
        let (mut text, takes_value) = match action.to_lowercase().as_str() {
            "navigate" => (format!("Go to {target}"), false),
            "read" => (format!("Read {target}"), false),
            "click" => (format!("Click {target}"), false),
            "press" => (format!("Press {target}"), false),
            "wait" => (format!("Wait for {target}"), false),
            "ask" => (format!("Ask the person about {target}"), false),
            "type" => (format!("Type \"{value}\" into {target}"), true),
            "select" => (format!("Select \"{value}\" in {target}"), true),
            "upload" => (format!("Upload the file {value} through {target}"), true),
            _ => {
                let known = "navigate, read, click, press, wait, ask, type, select or upload";
                return Err(format!("`{action:.40}` is not an action: use {known}"));
            }
        };
        if target.trim().is_empty() {
            return Err("it has no `target`: say what it acts on".into());
        } else if takes_value == value.is_empty() {
            return Err("give a `value` to type, select and upload, and only to those".into());
        }
        for (label, detail) in [("Expect", expect), ("If that fails", fallback)] {
            if !detail.is_empty() {
                _ = write!(text, "\n   {label}: {detail}");
            }
        }
        Ok(text)
    }
}
