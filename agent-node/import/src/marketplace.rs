//! A marketplace's file: which plugins it offers, and where each is.

use std::collections::HashSet;

use belay_proto::{
    PluginOffer,
    catalog::{documents::check_name, skill::MAX_DESCRIPTION_CHARS},
};
use serde_json::Value;

use crate::{
    Invalid, Result, plain_name, refuse,
    source::{Remote, Source, github},
    tree::{self, below},
};

pub const FILE: &str = ".claude-plugin/marketplace.json";
pub const MAX_FILE_BYTES: usize = 4 << 20;
const MAX_PLUGINS: usize = 10_000;
const MAX_PROBLEMS: usize = 20;
const MAX_TAGS: usize = 32;
pub(crate) const LABEL_CHARS: usize = 100;

pub struct Listing {
    pub name: String,
    pub description: String,
    pub entries: Vec<Entry>,
    /// Why the others were left out.
    pub problems: Vec<String>,
}

pub struct Entry {
    /// With the `obstacle`, if `place` has none.
    pub offer: PluginOffer,
    pub place: Option<Place>,
    /// As written, since it can stand in for the plugin's manifest.
    pub(crate) fields: Value,
}

#[derive(Debug, PartialEq)]
pub struct Place {
    /// None for the marketplace's own files.
    pub remote: Option<Remote>,
    pub folder: String,
}

pub fn read(text: &str, source: &Source) -> Result<Listing> {
    if text.len() > MAX_FILE_BYTES {
        return refuse(format!("marketplace.json is larger than {} MiB", MAX_FILE_BYTES >> 20));
    }
    let mut file = tree::json("marketplace.json", text)?;
    let Some(Value::Array(plugins)) = file.get_mut("plugins").map(Value::take) else {
        return refuse("marketplace.json has no list of `plugins`");
    };
    if plugins.len() > MAX_PLUGINS {
        return refuse(format!("marketplace.json lists more than {MAX_PLUGINS} plugins"));
    }
    let name = name_of(&file).or_else(|why| refuse(format!("marketplace.json: {why}")))?;
    let description = file.get("description").unwrap_or(&file["metadata"]["description"]);
    let description = line(description, MAX_DESCRIPTION_CHARS);
    let (mut entries, mut problems, mut names) = (Vec::new(), Vec::new(), HashSet::new());
    for (number, fields) in (1..).zip(plugins) {
        match name_of(&fields) {
            Ok(own) if names.insert(own.clone()) => {
                let place = place_of(&fields["source"], &file["metadata"]["pluginRoot"], source);
                let obstacle = place.as_ref().err().map(Invalid::to_string).unwrap_or_default();
                let offer =
                    PluginOffer { name: own, marketplace: name.clone(), obstacle, ..offer_of(&fields) };
                entries.push(Entry { offer, place: place.ok(), fields });
            }
            Ok(own) => problems.push(format!("plugin {number}: an earlier one is called `{own}` too")),
            Err(why) => problems.push(format!("plugin {number}: {why}")),
        }
    }
    problems.truncate(MAX_PROBLEMS);
    Ok(Listing { name, description, entries, problems })
}

/// A text on one line, cut to size.
pub(crate) fn line(value: &Value, chars: usize) -> String {
    let words = value.as_str().unwrap_or_default().split(|c: char| c.is_whitespace() || c.is_control());
    Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ").chars().take(chars).collect()
}

fn name_of(fields: &Value) -> Result<String> {
    let given = fields["name"].as_str().ok_or_else(|| Invalid("it has no `name`".into()))?;
    // One that is a path is refused as written.
    let name =
        if given.contains(['/', '\\']) || given.contains("..") { given.into() } else { plain_name(given) };
    check_name(&name).map(|()| name)
}

fn offer_of(fields: &Value) -> PluginOffer {
    let label = |value: &Value| line(value, LABEL_CHARS);
    let tags = ["tags", "keywords"].into_iter().filter_map(|key| fields[key].as_array()).flatten();
    PluginOffer {
        description: line(&fields["description"], MAX_DESCRIPTION_CHARS),
        version: label(&fields["version"]),
        category: label(&fields["category"]),
        author: label(fields["author"].get("name").unwrap_or(&fields["author"])),
        tags: tags.map(label).filter(|tag| !tag.is_empty()).take(MAX_TAGS).collect(),
        ..PluginOffer::default()
    }
}

fn place_of(written: &Value, plugin_root: &Value, source: &Source) -> Result<Place> {
    if let Some(path) = written.as_str() {
        if matches!(source, Source::Url(_)) {
            return refuse(
                "its files are beside the marketplace's, which a URL does not bring; add the repository",
            );
        }
        let is_bare = !path.contains('/') && path != ".";
        let root = below("", plugin_root.as_str().filter(|_| is_bare).unwrap_or_default())?;
        return Ok(Place { remote: None, folder: below(&root, path)? });
    }
    let field = |key: &str| written[key].as_str().unwrap_or_default();
    let url = match field("source") {
        "github" => github(field("repo")).ok_or_else(|| Invalid("its `repo` is not OWNER/REPO".into()))?,
        "url" => field("url").to_owned(),
        "git-subdir" => github(field("url")).unwrap_or_else(|| field("url").into()),
        "" => return refuse("it has no `source`"),
        other => {
            return refuse(format!(
                "its source is of the type `{}`, which has no commit to pin it to; Belay installs from git and folders",
                line(&other.into(), LABEL_CHARS)
            ));
        }
    };
    let remote = Remote { url, revision: field("ref").into(), commit: field("sha").to_ascii_lowercase() };
    if remote.is_local() && !source.is_local() {
        return refuse(
            "its source is a path on your machine, which a marketplace from elsewhere may not name",
        );
    }
    Ok(Place { remote: Some(remote), folder: below("", field("path"))? })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn listing(sources: &[Value], from: &str) -> Listing {
        let plugin = |(at, source): (usize, &Value)| json!({"name": format!("P.{at}"), "source": source});
        let plugins = Vec::from_iter(sources.iter().enumerate().map(plugin));
        let file = json!({"name": "Acme", "metadata": {"pluginRoot": "./all"}, "plugins": plugins});
        read(&format!("\u{feff}{file:#}").replace('\n', "\r\n"), &Source::parse(from).unwrap()).unwrap()
    }

    #[test]
    fn each_kind_of_source_leads_to_its_folder() {
        let sources = [
            json!("./"),
            json!("./plugins/a/"),
            json!("bare"),
            json!({"source": "github", "repo": "acme/a", "ref": "v1"}),
            json!({"source": "git-subdir", "url": "acme/b", "path": "tools/b"}),
            json!({"source": "url", "url": "git@example.com:c.git", "path": "c"}),
        ];
        let places = listing(&sources, "acme/market").entries.into_iter().map(|entry| {
            let Place { remote, folder } = entry.place.unwrap();
            format!("{} {} {folder}", entry.offer.id(), remote.unwrap_or_default().url)
        });
        let expected = [
            "p-0@acme  ",
            "p-1@acme  plugins/a",
            "p-2@acme  all/bare",
            "p-3@acme https://github.com/acme/a.git ",
            "p-4@acme https://github.com/acme/b.git tools/b",
            "p-5@acme git@example.com:c.git c",
        ];
        assert_eq!(Vec::from_iter(places), expected);
    }

    #[test]
    fn an_entry_that_leaves_its_folder_or_has_no_commit_is_listed_with_its_obstacle() {
        for (source, from, words) in [
            (json!("./a/../../b"), "acme/market", "not a plain one"),
            (json!("/b"), "acme/market", "not a plain one"),
            (
                json!({"source": "git-subdir", "url": "acme/b", "path": "../b"}),
                "acme/market",
                "not a plain one",
            ),
            (json!({"source": "url", "url": "file:///b"}), "acme/market", "on your machine"),
            (json!({"source": "url", "url": "./a:b"}), "acme/market", "on your machine"),
            (json!({"source": "command", "command": "make"}), "acme/market", "`command`"),
            (json!("./a"), "https://example.com/m.json", "add the repository"),
        ] {
            let entry = listing(&[source], from).entries.remove(0);
            assert!(entry.place.is_none() && entry.offer.obstacle.contains(words), "{:?}", entry.offer);
        }
    }
}
