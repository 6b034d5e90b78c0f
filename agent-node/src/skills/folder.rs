//! Writes a skill as a folder.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use belay_proto::{
    AttachedFile, Content, ItemKey, ItemKind,
    catalog::{
        documents, mentions,
        skill::{self, FILE},
    },
};

/// With this folder in it, Claude Code would load a skill as a plugin, which can start programs.
const PLUGIN: &str = ".claude-plugin/";

/// Writes the skill byte for byte into a new folder of its name in `parent`.
pub fn write(parent: &Path, name: &str, content: Content) -> io::Result<()> {
    // The name and the paths come from the server.
    documents::check(&ItemKey::new(ItemKind::Skill, name, false), &content).map_err(io::Error::other)?;
    let document = AttachedFile { path: FILE.into(), data: content.document.into(), executable: false };
    write_files(&parent.join(name), [document].into_iter().chain(content.files))
}

/// For files whose paths have been checked.
pub(crate) fn write_files(folder: &Path, files: impl IntoIterator<Item = AttachedFile>) -> io::Result<()> {
    for file in files {
        let path = folder.join(&file.path);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        let mode = if file.executable { 0o777 } else { 0o666 };
        File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(&file.data)?;
    }
    Ok(())
}

/// As [`write`], in the form that every agent program reads.
pub(super) fn write_for_agents(parent: &Path, name: &str, mut content: Content) -> io::Result<()> {
    content.document = mentions::escaped(&skill::plain(name, &content.document));
    content.files.retain(|file| !file.path.to_lowercase().starts_with(PLUGIN));
    write(parent, name, content)
}

pub(super) fn remove(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}
