//! What each kind of item must hold. The CLI checks here before it queues an edit, and the server before it stores one.

use std::collections::HashSet;

use prost::Message;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

pub use super::mcp_server::McpServer;
use super::{
    MAX_CONTENT_BYTES, MAX_DOCUMENT_BYTES, MAX_FILES, MAX_NAME_BYTES, MAX_PLUGIN_FILES, skill, workflow,
};
use crate::{Agent, Content, Item, ItemKey, ItemKind, UnknownName};

/// Says what is wrong, and the fix.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// What lists say of an item's content.
pub struct Heading {
    pub title: String,
    pub description: String,
    pub tags: Vec<String>,
    pub digest: String,
}

impl Heading {
    pub fn put_on(self, item: &mut Item) {
        (item.title, item.description) = (self.title, self.description);
        (item.tags, item.digest) = (self.tags, self.digest);
    }
}

/// The same in whatever order the files are listed.
pub fn digest(content: &Content) -> String {
    let mut files = Vec::from_iter(&content.files);
    files.sort_by_key(|file| &file.path);
    let mut hash = Sha256::new_with_prefix(content.document.encode_length_delimited_to_vec());
    files.iter().for_each(|file| hash.update(file.encode_length_delimited_to_vec()));
    hash.finalize()[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn check_key(key: &ItemKey) -> Result<(), Invalid> {
    match key.kind() {
        ItemKind::Unspecified => {
            Err(Invalid("the kind is unknown: choose agent, skill, mcp, workflow or policy".into()))
        }
        ItemKind::Policy if *key != ItemKey::team_policy() => Err(Invalid(
            "the catalog holds only the team's policy: put your own rules in policy.yaml on your node".into(),
        )),
        _ => check_name(&key.name),
    }
}

/// A name becomes a folder's, or part of a tool's.
pub fn check_name(name: &str) -> Result<(), Invalid> {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if plain
        && name.len() <= MAX_NAME_BYTES
        && name.starts_with(char::is_alphanumeric)
        && !name.contains("__")
    {
        return Ok(());
    }
    Err(Invalid(format!(
        "\"{:.80}\" is not a name: use up to {MAX_NAME_BYTES} letters and digits, with - or a single _ between them",
        name.escape_debug().to_string()
    )))
}

/// The rules of a policy are the gate's to check.
pub fn check(key: &ItemKey, content: &Content) -> Result<Heading, Invalid> {
    check_key(key)?;
    check_size(content, if key.kind() == ItemKind::Plugin { MAX_PLUGIN_FILES } else { MAX_FILES })?;
    if !matches!(key.kind(), ItemKind::Skill | ItemKind::Plugin) && !content.files.is_empty() {
        return Err(Invalid("only a skill has attached files: remove them".into()));
    }
    check_paths(content, key.kind())?;
    let mut tags = Vec::new();
    let (title, description) = match key.kind() {
        ItemKind::Agent => {
            let agent = read_agent(&content.document)?;
            (agent.name.clone(), format!("{} {}", agent.backend(), agent.model))
        }
        ItemKind::Skill => {
            let front = skill::read_as(&key.name, &content.document)?;
            tags = front.tags;
            (key.name.clone(), front.description)
        }
        ItemKind::McpServer => {
            check_mcp_name(&key.name)?;
            (key.name.clone(), McpServer::read(&content.document)?.summary())
        }
        ItemKind::Workflow => (key.name.clone(), workflow::read(&content.document)?.description),
        ItemKind::Plugin => (key.name.clone(), "The folder that its skills or servers refer to".into()),
        ItemKind::Policy | ItemKind::Unspecified => (key.name.clone(), "Applies on every node".into()),
    };
    Ok(Heading {
        title,
        description: description.trim().chars().take(skill::MAX_DESCRIPTION_CHARS).collect(),
        tags,
        digest: digest(content),
    })
}

fn check_size(content: &Content, most_files: usize) -> Result<(), Invalid> {
    let total = content.document.len() + content.files.iter().map(|file| file.data.len()).sum::<usize>();
    let problem = if content.document.len() > MAX_DOCUMENT_BYTES {
        format!("the document is larger than {} MiB: shorten it", MAX_DOCUMENT_BYTES >> 20)
    } else if content.files.len() > most_files {
        format!("it has more than {most_files} files: remove some")
    } else if total > MAX_CONTENT_BYTES {
        format!("with its files it is larger than {} MiB: remove the largest", MAX_CONTENT_BYTES >> 20)
    } else {
        return Ok(());
    };
    Err(Invalid(problem))
}

/// Files get written below a folder, also on file systems that ignore letter case.
fn check_paths(content: &Content, kind: ItemKind) -> Result<(), Invalid> {
    let mut taken: HashSet<_> =
        (kind == ItemKind::Skill).then(|| skill::FILE.to_lowercase()).into_iter().collect();
    for path in content.files.iter().map(|file| &file.path) {
        let bad_part = |part: &str| matches!(part, "" | "." | "..") || part.eq_ignore_ascii_case(".git");
        let problem = if path.len() > 512 || path.contains(|c: char| c.is_control() || c == '\\') {
            "is too long, or has a backslash or a control character"
        } else if path.split('/').any(bad_part) {
            "is not a plain path inside the skill's folder"
        } else if !taken.insert(path.to_lowercase()) {
            "is there twice, if letter case is ignored"
        } else {
            continue;
        };
        return Err(Invalid(format!(
            "the file \"{:.200}\" {problem}: rename it",
            path.escape_debug().to_string()
        )));
    }
    Ok(())
}

/// The gate lets the task tools pass by their names, so no other server's tools may be named like them. Agent
/// programs turn most punctuation in a name into `_`.
pub fn check_mcp_name(name: &str) -> Result<(), Invalid> {
    let first_word = name.split(|c: char| !c.is_alphanumeric() && c != '-').next().unwrap_or_default();
    if first_word.eq_ignore_ascii_case("belay") {
        return Err(Invalid(format!("the name `{name}` is kept for Belay's own task tools: choose another")));
    }
    if name.trim_end_matches('_').eq_ignore_ascii_case(crate::mcp::BROWSER) {
        return Err(Invalid(format!("the name `{name}` is kept for the built-in browser: choose another")));
    }
    Ok(())
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WrittenAgent {
    name: String,
    backend: String,
    model: String,
    base_url: String,
    command: Vec<String>,
    permission_mode: Option<String>,
    secrets: Vec<String>,
    mcp_servers: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    only_mcp_tools: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    disabled_mcp_tools: Vec<String>,
    skills: Vec<String>,
    system_prompt: String,
}

/// The settings only: no id, scope or state.
pub fn read_agent(document: &str) -> Result<Agent, Invalid> {
    let WrittenAgent {
        name,
        backend,
        model,
        base_url,
        command,
        permission_mode,
        secrets,
        mcp_servers,
        only_mcp_tools,
        disabled_mcp_tools,
        skills,
        system_prompt,
    } = from_json(document)?;
    let mut agent = Agent {
        name,
        model,
        base_url,
        command,
        secrets,
        mcp_servers,
        only_mcp_tools,
        disabled_mcp_tools,
        skills,
        system_prompt,
        ..Agent::default()
    };
    let unknown = |field| move |error: UnknownName| Invalid(format!("{field}: {error}"));
    agent.set_backend(backend.parse().map_err(unknown("backend"))?);
    agent.set_permission_mode(
        permission_mode.as_deref().unwrap_or("ask").parse().map_err(unknown("permission_mode"))?,
    );
    Ok(agent)
}

pub fn agent_document(agent: &Agent) -> String {
    let (backend, permission_mode) = (agent.backend().to_string(), Some(agent.permission_mode().to_string()));
    let Agent {
        name,
        model,
        base_url,
        command,
        secrets,
        mcp_servers,
        only_mcp_tools,
        disabled_mcp_tools,
        skills,
        system_prompt,
        ..
    } = agent.clone();
    to_json(&WrittenAgent {
        name,
        backend,
        model,
        base_url,
        command,
        permission_mode,
        secrets,
        mcp_servers,
        only_mcp_tools,
        disabled_mcp_tools,
        skills,
        system_prompt,
    })
}

pub(super) fn from_json<T: DeserializeOwned>(document: &str) -> Result<T, Invalid> {
    serde_json::from_str(document.trim_start_matches('\u{feff}'))
        .map_err(|error| Invalid(format!("the document cannot be read: {error}")))
}

pub(super) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("strings and lists of them are always valid JSON") + "\n"
}
