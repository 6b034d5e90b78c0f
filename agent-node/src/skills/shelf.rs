//! The catalog's skills on disk. Each version is written once, when a session first needs it, and sessions link to it.

use std::{
    collections::{BTreeMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use belay_proto::{Item, ItemKind, catalog::documents};
use tokio::sync::Mutex;

use super::folder;
use crate::{
    Error, Result,
    catalog::Replica,
    machine::{Machine, blocking},
};

/// Skills without their content, by name.
pub type Selection = BTreeMap<String, Item>;

/// Holds the selections of the sessions that run, whose versions must stay.
#[derive(Default)]
pub struct Shelf(Mutex<Vec<Weak<Selection>>>);

/// The folder that holds the folder of a version, which has the skill's own name.
pub fn slot(shelf: &Path, item: &Item) -> PathBuf {
    shelf.join(slot_name(item))
}

fn slot_name(item: &Item) -> String {
    format!("{}.{}", item.title, item.digest)
}

impl Shelf {
    pub fn path(machine: &Machine) -> PathBuf {
        machine.home.join("skills")
    }

    /// The skills with these names, or with none all, each on the shelf for as long as the selection lives. The
    /// owner's own stands in for the team's of the same name. Also says why any could not be written.
    pub async fn stock(&self, machine: &Machine, names: &[String]) -> Result<(Arc<Selection>, Vec<String>)> {
        let mut in_use = self.0.lock().await;
        in_use.retain(|selection| selection.strong_count() > 0);
        let shelf = Self::path(machine);
        let mut present = blocking({
            let shelf = shelf.clone();
            move || listing(&shelf).map_err(Error::file(shelf))
        })
        .await?;

        let names = names.to_vec();
        let read = machine.store.read(move |db| {
            let replica = Replica::new(db);
            let is_safe = |item: &Item| {
                [&item.title, &item.digest].iter().all(|part| documents::check_name(part).is_ok())
            };
            let all = replica
                .summaries(ItemKind::Skill)?
                .into_iter()
                .filter(is_safe)
                .filter(|item| !item.is_disabled());
            let mut selection = Selection::from_iter(all.map(|item| (item.title.clone(), item)));
            let mut missing = Vec::new();
            selection.retain(|name, item| {
                let (wanted, shelved) =
                    (names.is_empty() || names.contains(name), present.remove(&slot_name(item)));
                missing.extend((wanted && !shelved).then(|| item.key()));
                wanted
            });
            let missing = missing.iter().map(|key| replica.held(key)).collect::<Result<Vec<_>>>()?;
            Ok((selection, missing, present))
        });
        let (mut selection, missing, mut outdated) = read.await?;

        if !outdated.is_empty() {
            for selection in in_use.iter().filter_map(Weak::upgrade) {
                selection.values().for_each(|item| _ = outdated.remove(&slot_name(item)));
            }
        }
        let failed = blocking(move || {
            // One that cannot be removed only takes up room.
            outdated.iter().for_each(|name| _ = folder::remove(&shelf.join(name)));
            let failure = |item: Item| Some((item.title.clone(), put(&shelf, item).err()?));
            Ok(Vec::from_iter(missing.into_iter().filter_map(failure)))
        });
        let mut problems = Vec::new();
        for (name, error) in failed.await? {
            selection.remove(&name);
            problems.push(format!("`{name}` cannot be written: {error}"));
        }
        let selection = Arc::new(selection);
        in_use.push(Arc::downgrade(&selection));
        Ok((selection, problems))
    }
}

fn listing(shelf: &Path) -> io::Result<HashSet<String>> {
    fs::create_dir_all(shelf)?;
    fs::read_dir(shelf)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
}

/// The version appears whole or not at all.
fn put(shelf: &Path, item: Item) -> io::Result<()> {
    let (draft, slot) = (shelf.join(crate::new_id()), slot(shelf, &item));
    let mut content = item.content.unwrap_or_default();
    content.document =
        crate::plugins::locate(&content.document, &shelf.with_file_name(""), &slot.join(&item.title));
    folder::write_for_agents(&draft, &item.title, content)?;
    fs::rename(draft, slot)
}
