//! Rewrites what Claude Code would fill in, into what a node fills in.

use std::sync::LazyLock;

use belay_proto::catalog::mcp_server::WORKSPACE_VARIABLE;
use regex_lite::{Captures, NoExpand, Regex};
use serde_json::Value;

pub const ROOT: &str = "CLAUDE_PLUGIN_ROOT";
const INLINE_SHELL: &str = "\nAbove, a command in backticks with a `!` has not been run. Run it yourself.\n";

static ROOT_REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$(?:\{CLAUDE_PLUGIN_ROOT(?::-[^}]*)?\}|CLAUDE_PLUGIN_ROOT\b)"));
/// The `!` begins a word, unlike that of `println!` or `#REF!` in backticks.
static INLINE_COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s!`|```!"));
static QUALIFIED_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\w-]+(?::[\w-]+)+"));
static OPTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{user_config\.(\w+)\}"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

pub fn names_root(document: &str) -> bool {
    ROOT_REFERENCE.is_match(document)
}

pub fn with_root(document: &str, root: &str) -> String {
    ROOT_REFERENCE.replace_all(document, NoExpand(root)).into_owned()
}

/// Replaces whole names only. Of two parts with one name, the first keeps it.
pub fn with_names(document: &str, renamed: &[(String, String)]) -> String {
    let new_name = |found: &Captures| {
        let pair = renamed.iter().find(|(old, _)| old.as_str() == &found[0]);
        pair.map_or(&found[0], |(_, new)| new.as_str()).to_owned()
    };
    QUALIFIED_NAME.replace_all(document, new_name).into_owned()
}

pub fn in_skill(document: &str) -> String {
    let note = if INLINE_COMMAND.is_match(document) { INLINE_SHELL } else { "" };
    with_folders(document, ".") + note
}

/// An option of the plugin becomes a value in each node's vault.
pub fn in_server(settings: &mut Value, options: &Value) {
    match settings {
        Value::String(text) => {
            let reference = |found: &Captures| match &options[&found[1]]["default"] {
                Value::Null => format!("${{{}}}", &found[1]),
                Value::String(default) => format!("${{{}:-{default}}}", &found[1]),
                default => format!("${{{}:-{default}}}", &found[1]),
            };
            *text = with_folders(&OPTION.replace_all(text, reference), &format!("${{{WORKSPACE_VARIABLE}}}"));
        }
        Value::Array(values) => values.iter_mut().for_each(|value| in_server(value, options)),
        Value::Object(fields) => fields.values_mut().for_each(|value| in_server(value, options)),
        _ => {}
    }
}

/// Each sandbox has a /tmp of its own.
fn with_folders(text: &str, project: &str) -> String {
    text.replace("${CLAUDE_PROJECT_DIR}", project).replace("${CLAUDE_PLUGIN_DATA}", "/tmp")
}
