//! What each tool takes. The comments on fields are what a model reads.

use std::collections::BTreeMap;

use rmcp::schemars::{self, JsonSchema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
// OpenAI's API refuses an object's schema that has no `properties`.
#[schemars(extend("properties" = {}))]
pub struct Nothing {}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Which {
    /// In a session, your own task unless given.
    #[serde(default)]
    pub task_id: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Similar {
    /// In a session, your own task's title and description unless given.
    #[serde(default)]
    pub text: String,
    /// At most 50; 10 unless given.
    #[serde(default)]
    pub limit: u32,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Listing {
    /// Any of not_started, triaging, agent_working, ready_for_review, completed, failed, cancelled.
    pub statuses: Vec<String>,
    pub priority: Option<String>,
    /// An agent's name.
    pub agent: Option<String>,
    /// All of these.
    pub labels: Vec<String>,
    /// At most 200; 20 unless given.
    pub limit: u32,
    /// `next_page` of the previous answer.
    pub page: String,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTask {
    pub title: String,
    #[serde(default)]
    pub description: String,
    /// An agent's name. In a session, your own unless given, and never one with more secrets or freedom.
    #[serde(default)]
    pub agent: String,
    /// Absolute paths or URLs. In a session, all of your own unless given, and never others.
    #[serde(default)]
    pub repos: Vec<String>,
    /// critical, high, medium or low.
    pub priority: Option<String>,
    /// general, coding, review, approval, manual or web.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    #[serde(default)]
    pub labels: Vec<String>,
    /// Skills' names.
    #[serde(default)]
    pub skills: Vec<String>,
    /// YYYY-MM-DD.
    #[serde(default)]
    pub due: String,
    /// The ids of tasks that must be done first.
    #[serde(default)]
    pub after: Vec<String>,
    /// Whether to give it to its agent now.
    #[serde(default)]
    pub start: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSubtask {
    /// In a session, always your own task.
    #[serde(default)]
    pub parent_id: String,
    pub title: String,
    #[serde(default)]
    pub description: String,
    /// An agent's name. In a session, your own unless given, and never one with more secrets or freedom.
    #[serde(default)]
    pub agent: String,
    /// The parent's unless given.
    #[serde(default)]
    pub repos: Vec<String>,
    /// False leaves it for a person or auto-run to start.
    pub start: Option<bool>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Edit {
    /// In a session, your own task unless given.
    pub task_id: String,
    pub title: Option<String>,
    pub description: Option<String>,
    /// An agent's name.
    pub agent: Option<String>,
    pub repos: Option<Vec<String>>,
    /// critical, high, medium or low.
    pub priority: Option<String>,
    /// general, coding, review, approval, manual or web.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub add_labels: Vec<String>,
    pub remove_labels: Vec<String>,
    /// Skills' names. Replaces them all.
    pub skills: Option<Vec<String>>,
    /// YYYY-MM-DD, or empty for none.
    pub due: Option<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Wait {
    /// In a session, your own task unless given.
    pub task_id: String,
    /// Waits only until one of those that work has stopped.
    pub any: bool,
    /// At most 50, which is also the default.
    pub timeout_seconds: Option<u64>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Outputs {
    /// In a session, always your own task.
    #[serde(default)]
    pub task_id: String,
    /// By field name: a value, a list for a field that takes several, or null to clear one.
    pub outputs: BTreeMap<String, Value>,
}

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Triage {
    /// A name from list_agents.
    pub agent: String,
    /// Names from list_skills.
    #[serde(default)]
    pub skills: Vec<String>,
    /// Added to those that the task has.
    #[serde(default)]
    pub labels: Vec<String>,
    /// critical, high, medium or low.
    pub priority: Option<String>,
    /// From list_repos. They count only if the task has none.
    #[serde(default)]
    pub repos: Vec<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Review {
    /// False sends the work back, with your findings.
    pub approve: bool,
    /// What must change and where, or what a person should know of work that you approve.
    #[serde(default)]
    pub findings: String,
}
