//! Where a plugin's parts are, by its `plugin.json`, its entry in the marketplace, and the usual folders.

use serde_json::Value;

use crate::{
    Result,
    marketplace::Entry,
    tree::{self, Tree, join},
};

const FILE: &str = ".claude-plugin/plugin.json";

/// What Claude Code alone can load, with its key and its usual place.
const NOT_LOADED: [(&str, &str, &str); 6] = [
    ("hooks", "hooks", "its hooks, which would run past the gate"),
    ("monitors", "monitors", "its monitors, which would run past the gate"),
    ("lspServers", ".lsp.json", "its language servers"),
    ("outputStyles", "output-styles", "its output styles"),
    ("workflows", "workflows", "its workflow scripts"),
    ("bin", "bin", "its bin folder, which is not put on the PATH"),
];

pub struct Manifest<'a> {
    own: Option<Value>,
    entry: &'a Value,
    /// The plugin shares its folder with all else that the marketplace has.
    is_at_root: bool,
}

impl<'a> Manifest<'a> {
    pub fn read(tree: &Tree, root: &str, entry: &'a Entry) -> Result<Self> {
        let own = tree.text(&join(root, FILE))?.map(|text| tree::json(FILE, &text)).transpose()?;
        Ok(Self {
            own,
            entry: &entry.fields,
            is_at_root: root.is_empty() && entry.fields["source"].is_string(),
        })
    }

    /// Without a `plugin.json`, the entry is the manifest.
    pub fn get(&self, key: &str) -> &Value {
        &self.own.as_ref().unwrap_or(self.entry)[key]
    }

    /// What the manifest and the entry give for `skills`, `commands` or `agents`.
    pub fn declared(&self, key: &str) -> Vec<&Value> {
        self.own.iter().chain([self.entry]).flat_map(|fields| each(&fields[key])).collect()
    }

    /// Whether the folder of this name counts too. A list of skills adds to it, and the other lists replace it.
    pub fn has_usual(&self, key: &str) -> bool {
        match key {
            "skills" => !self.is_at_root || self.entry[key].is_null(),
            _ => self.get(key).is_null(),
        }
    }

    pub fn not_loaded(&self, tree: &Tree, root: &str) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for (key, place, what) in NOT_LOADED {
            let is_declared = !self.declared(key).is_empty() || !self.get("experimental")[key].is_null();
            if is_declared || tree.names(root)?.iter().any(|name| name == place) {
                found.push(what.to_owned());
            }
        }
        let needed = self.declared("dependencies").into_iter();
        let needed = needed.filter_map(|other| other.get("name").unwrap_or(other).as_str());
        found
            .extend(needed.map(|name| format!("the plugin `{name:.100}`, which it needs; install that too")));
        Ok(found)
    }
}

/// A key takes one value, or a list of them.
pub fn each(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(values) => values,
        one => std::slice::from_ref(one),
    }
}
