//! Finds each kind of part in a plugin's folder.

use std::{collections::BTreeSet, path::Path};

use belay_proto::{
    Content, PluginPartKind as Kind,
    catalog::skill::{FILE, Skill},
};
use serde_json::{Map, Value};

use super::{Reader, manifest::each, variables};
use crate::{
    Invalid, Result,
    command::Markdown,
    mcp, refuse,
    tree::{self, below, join},
};

const SERVERS: &str = ".mcp.json";

impl Reader<'_> {
    /// The paths that are given for a kind of part, after its usual folder.
    fn places(&self, key: &str) -> Result<Vec<String>> {
        let mut places = Vec::from_iter(self.manifest.has_usual(key).then(|| join(self.root, key)));
        for given in self.manifest.declared(key).into_iter().filter_map(Value::as_str) {
            let path = below(self.root, given)?;
            if !self.tree.has(&path)? {
                return refuse(format!("its `{key}` names {given:.200}, which does not exist"));
            }
            places.push(path);
        }
        Ok(places)
    }

    pub(super) fn skills(&mut self) -> Result<()> {
        let (tree, mut folders) = (self.tree, BTreeSet::new());
        // One that is a link out of the marketplace is found too, to be named.
        let is_skill = |folder: &String| tree.has(&join(folder, FILE)).unwrap_or(true);
        for place in self.places("skills")? {
            let place = place.strip_suffix(FILE).map_or(place.clone(), |folder| join(folder, ""));
            if is_skill(&place) {
                folders.insert(place);
            } else {
                folders.extend(tree.names(&place)?.iter().map(|name| join(&place, name)).filter(is_skill));
            }
        }
        if folders.is_empty() {
            folders.extend(Some(self.root.to_owned()).filter(is_skill));
        }
        for folder in folders {
            let shown = if folder == self.root { self.name } else { &folder };
            let files = tree.files(&folder, &mut self.left_out);
            match files.and_then(|files| Skill::from_files(Path::new(shown), files)) {
                Ok(skill) => self.add(Kind::Skill, &skill.name, |_| skill.content)?,
                Err(why) => self.leave_out(Kind::Skill, shown, why),
            }
        }
        Ok(())
    }

    /// Commands or agents. A file in a folder below theirs has that folder in its name.
    pub(super) fn markdown(&mut self, kind: Kind, key: &str) -> Result<()> {
        let mut seen = BTreeSet::new();
        for place in self.places(key)? {
            let found = match self.tree.resolve(&place)? {
                Some((_, tree::Kind::Folder)) => {
                    let inner = self.tree.paths(&place, &mut self.left_out)?;
                    Vec::from_iter(inner.into_iter().map(|name| (join(&place, &name), name)))
                }
                _ => vec![(place.clone(), place.rsplit('/').next().unwrap_or_default().to_owned())],
            };
            for (path, name) in found.into_iter().filter(|(path, _)| seen.insert(path.clone())) {
                if let Some(name) = name.strip_suffix(".md").filter(|name| *name != "README") {
                    self.add_markdown(kind, &name.replace('/', ":"), self.tree.text(&path), None)?;
                }
            }
        }
        let maps = self.manifest.declared(key).into_iter().filter_map(Value::as_object);
        for (name, command) in Vec::from_iter(maps.flat_map(Map::clone)) {
            let text = match command["source"].as_str() {
                Some(path) => self.tree.text(&below(self.root, path)?),
                None => Ok(command["content"].as_str().map(Into::into)),
            };
            self.add_markdown(kind, &name, text, command["description"].as_str())?;
        }
        Ok(())
    }

    fn add_markdown(
        &mut self,
        kind: Kind,
        name: &str,
        text: Result<Option<String>>,
        described: Option<&str>,
    ) -> Result<()> {
        match text.and_then(|text| text.ok_or_else(|| Invalid("it has no text".into()))) {
            Ok(text) if kind == Kind::Agent => {
                let file = Markdown::new(&text);
                self.add(kind, file.field("name").unwrap_or(name), |name| file.agent(name).into())
            }
            Ok(text) => self.add(kind, name, |name| Markdown::new(&text).command(name, described).into()),
            Err(why) => {
                self.leave_out(kind, name, why);
                Ok(())
            }
        }
    }

    /// Of two with one name, the later counts.
    pub(super) fn servers(&mut self) -> Result<()> {
        let usual = self.tree.has(&join(self.root, SERVERS))?.then(|| Value::from(SERVERS));
        let mut servers = Map::new();
        for given in usual.into_iter().chain(each(self.manifest.get("mcpServers")).to_vec()) {
            match given {
                Value::Object(inline) => servers.extend(inline),
                Value::String(path) => match self.servers_in(&path) {
                    Ok(listed) => servers.extend(listed),
                    Err(why) => self.leave_out(Kind::McpServer, &path, why),
                },
                _ => {}
            }
        }
        let root = format!("${{{}}}", variables::ROOT);
        for (name, mut settings) in servers.into_iter().filter(|(_, settings)| settings["disabled"] != true) {
            variables::in_server(&mut settings, self.manifest.get("userConfig"));
            match mcp::server_of(&settings, Path::new(&root)) {
                Ok(server) => self.add(Kind::McpServer, &name, |_| Content::from(server.document()))?,
                Err(why) => self.leave_out(Kind::McpServer, &name, why),
            }
        }
        Ok(())
    }

    fn servers_in(&self, path: &str) -> Result<Map<String, Value>> {
        if !path.ends_with(".json") {
            return refuse("Belay does not unpack bundles");
        }
        let text = self.tree.text(&below(self.root, path)?)?;
        mcp::entries(&text.ok_or_else(|| Invalid("there is no such file".into()))?)
    }
}
