//! The servers of `.mcp.json`, Claude Desktop's file, and files shaped like them.

use std::{collections::HashSet, path::Path};

use belay_proto::catalog::{documents::McpServer, mcp_server::OAuthClient};
use serde_json::{Map, Value, json};

use crate::{Invalid, Result, plain_name, refuse};

pub const MAX_FILE_BYTES: usize = 4 << 20;
/// The parser recurses, and has no limit of its own.
const MAX_BRACKETS: usize = 1000;

pub struct Entry {
    /// Its name in the file.
    pub given: String,
    pub name: String,
    /// None for one that is disabled.
    pub server: Option<Result<McpServer>>,
}

/// A command such as `./server` is taken to be in `folder`.
pub fn read(text: &str, folder: &Path) -> Result<Vec<Entry>> {
    let mut names = HashSet::new();
    let entry = |(given, settings): (String, Value)| {
        let name = plain_name(&given);
        let server = (settings["disabled"] != true).then(|| match names.insert(name.clone()) {
            true => server_of(&settings, folder),
            false => refuse(format!("another server in the file is also called `{name}`; rename one")),
        });
        Entry { given, name, server }
    };
    Ok(entries(text)?.into_iter().map(entry).collect())
}

pub(crate) fn entries(text: &str) -> Result<Map<String, Value>> {
    if text.len() > MAX_FILE_BYTES {
        return refuse(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20));
    } else if text.matches(['{', '[']).count() > MAX_BRACKETS {
        return refuse(format!(
            "it has over {MAX_BRACKETS} objects and lists; copy `mcpServers` to a file of its own"
        ));
    }
    // Editors that keep such files let people write comments and trailing commas.
    let whole: Value =
        json5::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| Invalid(error.to_string()))?;
    let listed = ["mcpServers", "servers"].iter().find_map(|key| whole.get(key));
    let is_server = |entry: &Value| entry.get("command").or(entry.get("url")).is_some();
    match listed.unwrap_or(&whole).as_object() {
        Some(entries) if entries.values().any(is_server) => Ok(entries.clone()),
        _ => refuse("it lists no servers under `mcpServers`"),
    }
}

/// Keys that other programs add are ignored.
pub(crate) fn server_of(entry: &Value, folder: &Path) -> Result<McpServer> {
    let kind = entry["type"].as_str().unwrap_or_default().to_ascii_lowercase();
    if matches!(kind.as_str(), "sse" | "ws") {
        return refuse(format!(
            "Belay does not speak its transport, {kind}; use the server's streamable HTTP address, often /mcp"
        ));
    } else if !entry["args"].is_array() && !entry["args"].is_null() {
        return refuse("its `args` is not a list; write [\"one\", \"two\"]");
    }
    let pairs = |key: &str| {
        let given = entry[key].as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        given.map(|(name, value)| (name.clone(), text_of(value))).collect()
    };
    let mut command = text_of(&entry["command"]).trim().to_owned();
    if command.starts_with("./") || command.starts_with("../") {
        command = folder.join(command).to_string_lossy().into_owned();
    }
    let oauth = entry["oauth"].as_object().map(|given| {
        let known = ["clientId", "clientSecret", "clientMetadataUrl", "callbackPort", "scopes"];
        let kept: Map<_, _> =
            given.clone().into_iter().filter(|(key, _)| known.contains(&key.as_str())).collect();
        // The parser's own message would repeat the value, which may be a secret.
        serde_json::from_value::<OAuthClient>(json!(kept)).or_else(|_| {
            refuse("its `oauth` cannot be read; give `callbackPort` as a number, and the rest as text")
        })
    });
    Ok(McpServer {
        command,
        args: entry["args"].as_array().into_iter().flatten().map(text_of).collect(),
        env: pairs("env"),
        url: text_of(&entry["url"]).trim().into(),
        headers: pairs("headers"),
        oauth: oauth.transpose()?,
        team_token: false,
    })
}

/// People write ports and switches without quotes, and VS Code and Cursor their references with a prefix.
fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.replace("${env:", "${"),
        other => other.to_string(),
    }
}
