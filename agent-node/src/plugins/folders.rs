//! The files of installed plugins on disk. Each version is written once, and sessions see it read-only.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use belay_proto::{
    Item, ItemKind,
    catalog::documents,
    plugin::{FOLDER_VARIABLE, folder_name},
};

use crate::{
    Result,
    catalog::Replica,
    machine::{Machine, blocking},
    skills,
};

/// A session may go on with a version that has been replaced.
const KEPT_UNUSED: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(Default)]
pub struct Stock {
    pub folders: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

pub fn folder(home: &Path) -> PathBuf {
    home.join("plugins")
}

/// Fills in the folders that a skill's text refers to.
pub fn locate(document: &str, home: &Path, own_folder: &Path) -> String {
    let plugins = document.replace(&format!("${{{FOLDER_VARIABLE}}}"), &folder(home).to_string_lossy());
    plugins.replace("${CLAUDE_SKILL_DIR}", &own_folder.to_string_lossy())
}

/// The folders of the plugins that are enabled.
pub async fn stock(machine: &Machine) -> Result<Stock> {
    let root = folder(&machine.home);
    let place = |root: &Path, item: &Item| root.join(folder_name(&item.title, &item.digest));
    let read = machine.store.read({
        let root = root.clone();
        move |db| {
            let replica = Replica::new(db);
            let enabled = replica.summaries(ItemKind::Plugin)?.into_iter().filter(|item| !item.is_disabled());
            let is_safe =
                |item: &Item| [&item.title, &item.digest].iter().all(|it| documents::check_name(it).is_ok());
            let whole =
                |item: Item| if place(&root, &item).exists() { Ok(item) } else { replica.held(&item.key()) };
            enabled.filter(is_safe).map(whole).collect::<Result<Vec<_>>>()
        }
    });
    let items = read.await?;
    if items.is_empty() && !root.exists() {
        return Ok(Stock::default());
    }
    blocking(move || {
        let mut stock = Stock::default();
        for item in items {
            let (place, name) = (place(&root, &item), item.title.clone());
            match put(&root, &place, item).and_then(|()| mark_used(&place)) {
                Ok(()) => stock.folders.push(place),
                Err(error) => stock
                    .warnings
                    .push(format!("The files of the plugin `{name}` cannot be written: {error}")),
            }
        }
        remove_unused(&root, KEPT_UNUSED);
        Ok(stock)
    })
    .await
}

/// The version appears whole or not at all. An item without content is there already.
fn put(root: &Path, place: &Path, item: Item) -> io::Result<()> {
    let key = item.key();
    let Some(content) = item.content else { return Ok(()) };
    // The owner accepts a server by this digest, so the server's word for it is not enough.
    if documents::check(&key, &content).map_err(io::Error::other)?.digest != item.digest {
        return Err(io::Error::other("they do not match their digest"));
    }
    fs::create_dir_all(root)?;
    let draft = tempfile::tempdir_in(root)?;
    skills::folder::write_files(draft.path(), content.files)?;
    adopt(draft.path(), place)
}

/// Moves a finished draft to its place, unless another has got there first.
pub(super) fn adopt(draft: &Path, place: &Path) -> io::Result<()> {
    fs::rename(draft, place).or_else(|error| if place.exists() { Ok(()) } else { Err(error) })
}

pub(super) fn mark_used(folder: &Path) -> io::Result<()> {
    File::open(folder)?.set_modified(SystemTime::now())
}

/// One that cannot be removed only takes up room.
pub(super) fn remove_unused(parent: &Path, kept: Duration) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let age =
            entry.metadata().and_then(|about| about.modified()).ok().and_then(|used| used.elapsed().ok());
        if age.is_some_and(|age| age > kept) {
            _ = fs::remove_dir_all(entry.path());
        }
    }
}
