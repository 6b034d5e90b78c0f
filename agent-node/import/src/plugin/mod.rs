//! A plugin's folder as parts for the catalog. A part that cannot be used is named and left out.

mod manifest;
mod parts;
mod variables;

use belay_proto::{
    Content, ItemKey, ItemKind, Plugin, PluginPart, PluginPartKind as Kind,
    catalog::{
        documents::{self, McpServer},
        skill::{self, MAX_DESCRIPTION_CHARS},
    },
    plugin::{FOLDER_VARIABLE, folder_name},
};

use self::manifest::Manifest;
use crate::{
    Invalid, Result,
    marketplace::{Entry, LABEL_CHARS, line},
    part_name, refuse,
    tree::{self, Tree},
};

/// All of it travels in one message.
const MAX_BYTES: usize = 12 << 20;
const MAX_PARTS: usize = 500;
const MAX_NOTES: usize = 50;

struct Reader<'a> {
    tree: &'a Tree,
    root: &'a str,
    name: &'a str,
    manifest: Manifest<'a>,
    parts: Vec<PluginPart>,
    /// Claude Code's name for each part, and Belay's.
    renamed: Vec<(String, String)>,
    left_out: Vec<String>,
}

/// It says nothing of where it came from.
pub fn read(tree: &Tree, root: &str, entry: &Entry) -> Result<Plugin> {
    if !matches!(tree.resolve(root)?, Some((_, tree::Kind::Folder))) {
        return refuse(format!("its folder ./{root} does not exist"));
    }
    let (offer, manifest) = (&entry.offer, Manifest::read(tree, root, entry)?);
    let or = |first: String, second: String| if first.is_empty() { second } else { first };
    let version = or(line(manifest.get("version"), LABEL_CHARS), offer.version.clone());
    let description = or(offer.description.clone(), line(manifest.get("description"), MAX_DESCRIPTION_CHARS));
    let left_out = manifest.not_loaded(tree, root)?;
    let (parts, renamed) = Default::default();
    let mut reader = Reader { tree, root, name: &offer.name, manifest, parts, renamed, left_out };
    reader.skills()?;
    reader.markdown(Kind::Command, "commands")?;
    reader.markdown(Kind::Agent, "agents")?;
    reader.servers()?;
    reader.follow_renames();
    reader.files()?;

    let Reader { mut parts, mut left_out, .. } = reader;
    let mut digests = String::new();
    for part in &mut parts {
        let heading = documents::check(&part.key(true), part.content.as_ref().unwrap_or(&Content::default()));
        let heading =
            heading.or_else(|why| refuse(format!("the {} of `{}`: {why}", part.kind(), part.name)))?;
        digests += &format!("{} {} {}\n", part.kind(), part.name, heading.digest);
        part.description = heading.description;
    }
    let mut noted = std::collections::HashSet::new();
    left_out.retain(|note| noted.len() < MAX_NOTES && noted.insert(note.clone()));
    let digest = documents::digest(&digests.into());
    Ok(Plugin {
        name: offer.name.clone(),
        version,
        description,
        digest,
        parts,
        left_out,
        ..Plugin::default()
    })
}

impl Reader<'_> {
    /// `make` gets the part's name in the catalog.
    fn add(&mut self, kind: Kind, own_name: &str, make: impl FnOnce(&str) -> Content) -> Result<()> {
        let mut part =
            PluginPart { kind: kind.into(), name: part_name(self.name, own_name), ..Default::default() };
        let is_taken = |part: &PluginPart| self.parts.iter().any(|other| other.key(true) == part.key(true));
        if is_taken(&part) {
            part.name = format!("{}-{kind}", part.name);
        }
        let mut content = make(&part.name);
        if kind != Kind::McpServer {
            content.document = variables::in_skill(&skill::plain(&part.name, &content.document));
        }
        match documents::check(&part.key(true), &content) {
            _ if is_taken(&part) => {
                self.leave_out(kind, own_name, Invalid("another has the same name".into()))
            }
            Err(why) => self.leave_out(kind, own_name, why),
            Ok(_) => {
                self.renamed.push((format!("{}:{own_name}", self.name), part.name.clone()));
                self.parts.push(PluginPart { content: Some(content), ..part });
            }
        }
        self.require_room()
    }

    fn leave_out(&mut self, kind: Kind, name: &str, Invalid(why): Invalid) {
        self.left_out.push(format!("its {} `{name:.100}`: {why:.400}", kind.noun()));
    }

    fn require_room(&self) -> Result<()> {
        let size = |content: &Content| {
            content.document.len()
                + content.files.iter().map(|file| file.path.len() + file.data.len()).sum::<usize>()
        };
        if self.parts.len() > MAX_PARTS {
            refuse(format!("it has more than {MAX_PARTS} parts"))
        } else if self.parts.iter().flat_map(|part| &part.content).map(size).sum::<usize>() > MAX_BYTES {
            refuse(format!("its parts are over {} MiB", MAX_BYTES >> 20))
        } else {
            Ok(())
        }
    }

    /// Parts call on each other as `plugin:part`.
    fn follow_renames(&mut self) {
        let prefix = format!("{}:", self.name);
        let skills = self.parts.iter_mut().filter(|part| part.kind() != Kind::McpServer);
        for content in skills.flat_map(|part| &mut part.content).filter(|it| it.document.contains(&prefix)) {
            content.document = variables::with_names(&content.document, &self.renamed);
        }
    }

    /// Keeps the plugin's folder if a part refers to it, and points those parts at this very version of it.
    fn files(&mut self) -> Result<()> {
        let refers = |part: &PluginPart| part.content.iter().any(|it| variables::names_root(&it.document));
        if !self.parts.iter().any(refers) {
            return Ok(());
        }
        let folder = match self.folder() {
            Ok(folder) => folder,
            Err(why) => {
                for part in Vec::from_iter(self.parts.extract_if(.., |part| refers(part))) {
                    self.leave_out(
                        part.kind(),
                        &part.name,
                        Invalid(format!("it needs the plugin's folder, and {why}")),
                    );
                }
                return Ok(());
            }
        };
        let root = format!("${{{FOLDER_VARIABLE}}}/{}", folder_name(self.name, &documents::digest(&folder)));
        for part in &mut self.parts {
            let (kind, content) = (part.kind(), part.content.get_or_insert_default());
            content.document = variables::with_root(&content.document, &root);
            if kind == Kind::McpServer {
                let mut server = McpServer::read(&content.document)?;
                server.env.extend((!server.is_remote()).then(|| (variables::ROOT.to_owned(), root.clone())));
                content.document = server.document();
            }
        }
        let (kind, name) = (Kind::Files.into(), self.name.into());
        self.parts.push(PluginPart { kind, name, content: Some(folder), ..Default::default() });
        self.require_room()
    }

    fn folder(&mut self) -> Result<Content> {
        let folder =
            Content { document: String::new(), files: self.tree.files(self.root, &mut self.left_out)? };
        documents::check(&ItemKey::new(ItemKind::Plugin, self.name, true), &folder).map(|_| folder)
    }
}

#[cfg(test)]
mod tests;
