//! Reads marketplaces, plugins and MCP settings in Claude's formats, as items for the catalog.
//!
//! All of it is a stranger's text. Nothing here writes a file, opens a connection or runs a program.

pub mod command;
pub mod credentials;
pub mod marketplace;
pub mod mcp;
pub mod plugin;
pub mod source;
pub mod tree;

pub use belay_proto::catalog::documents::Invalid;

pub type Result<T> = std::result::Result<T, Invalid>;

fn refuse<T>(why: impl Into<String>) -> Result<T> {
    Err(Invalid(why.into()))
}

/// In lower case with hyphens, which every agent program keeps in a tool's name.
pub fn plain_name(given: &str) -> String {
    let words = given.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

/// The catalog's name for what Claude Code calls `plugin:part`. It says the plugin's name once.
pub fn part_name(plugin: &str, part: &str) -> String {
    let (plugin, part) = (plain_name(plugin), plain_name(part));
    if format!("{part}-").starts_with(&format!("{plugin}-")) { part } else { format!("{plugin}-{part}") }
}
