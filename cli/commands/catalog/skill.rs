//! `belay skill`.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use belay_proto::{
    Item, ItemKind,
    catalog::{skill::FILE, usage::USES},
};
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::{
    Force, Scope, skill_folders, skill_learning, skill_versions,
    source::{Outcome, Source},
};
use crate::output::{Format, explain, note, table};

pub const KIND: ItemKind = ItemKind::Skill;

#[derive(Subcommand)]
pub enum Command {
    /// Add or update every folder below DIR that has a SKILL.md, with its other files
    Import {
        dir: PathBuf,
        #[command(flatten)]
        force: Force,
        #[command(flatten)]
        scope: Scope,
    },
    /// List the skills, or those with all these words in their name, description or tags
    #[command(visible_alias = "search")]
    List {
        words: Vec<String>,
        /// Only those with this tag; may be repeated
        #[arg(long = "tag", value_name = "TAG")]
        tags: Vec<String>,
        #[command(flatten)]
        scope: Scope,
    },
    /// Write a skill to a new folder of its name in DIR
    Export {
        #[arg(required_unless_present = "all")]
        name: Option<String>,
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Write every skill into this folder
        #[arg(long, value_name = "DIR", conflicts_with = "name")]
        all: Option<PathBuf>,
        #[command(flatten)]
        scope: Scope,
    },
    /// Remove a skill; `revert` brings it back
    Remove(Named),
    #[command(flatten)]
    Versions(skill_versions::Command),
    #[command(flatten)]
    Learning(skill_learning::Command),
}

#[derive(Args)]
pub struct Named {
    pub name: String,
    #[command(flatten)]
    pub scope: Scope,
}

impl Command {
    pub async fn run(self, format: Format) -> Result<()> {
        match self {
            Self::Import { dir, force, scope } => import(&dir, scope, force, format).await,
            Self::List { mut words, tags, scope } => {
                words.extend(tags.iter().map(|tag| format!("tag:{}", tag.trim().replace(' ', "-"))));
                list(&words.join(" "), scope, format).await
            }
            Self::Export { name, dir, all, scope } => export(name, &all.unwrap_or(dir), scope, format).await,
            Self::Remove(Named { name, scope }) => scope.remove(KIND, &name, format).await,
            Self::Versions(command) => command.run(format).await,
            Self::Learning(command) => command.run(format).await,
        }
    }
}

pub fn to_json(item: &Item) -> Value {
    let mut json = super::to_json(item);
    (json["version"], json["tags"]) = (json!(item.version), json!(item.tags));
    (json["uses"], json["confidence"]) = (json!(item.count(USES)), json!(item.confidence()));
    json["used_at"] = json!(Some(item.used_at).filter(|&at| at != 0));
    json
}

async fn list(query: &str, scope: Scope, format: Format) -> Result<()> {
    let mut items = scope.items(&mut Source::open().await?, KIND).await?;
    let empty = if items.is_empty() {
        "No skills. Add some with `belay skill import DIR`."
    } else {
        "No skill matches."
    };
    items.retain(|item| item.matches(query));
    let row = |item: &Item| {
        let (uses, confidence) = (item.count(USES).to_string(), format!("{:.2}", item.confidence()));
        [item.title.clone(), item.standing(), uses, confidence, item.tags.join(","), item.description.clone()]
    };
    let rows =
        table(["NAME", "SCOPE", "USES", "CONFIDENCE", "TAGS", "DESCRIPTION"], items.iter().map(row), empty);
    format.show(items.iter().map(to_json).collect::<Value>(), rows)
}

/// Without a name, all of them.
async fn export(name: Option<String>, dir: &Path, scope: Scope, format: Format) -> Result<()> {
    let mut source = Source::open().await?;
    let items = match &name {
        Some(name) => vec![scope.find(&mut source, KIND, name).await?],
        None => {
            let listed = scope.items(&mut source, KIND).await?;
            if let Some(pair) = listed.windows(2).find(|pair| pair[0].title == pair[1].title) {
                anyhow::bail!("both you and the team have `{}`; add --personal or --team", pair[0].title);
            }
            let mut items = Vec::new();
            for item in listed {
                items.push(source.get(&item.key()).await?);
            }
            items
        }
    };
    let folders = items.iter().map(|item| skill_folders::write(dir, item)).collect::<Result<Vec<_>>>()?;
    source.copied(&items);
    let entries =
        items.iter().zip(&folders).map(|(item, folder)| json!({ "name": item.title, "path": folder }));
    let json =
        if name.is_some() { entries.into_iter().next().unwrap_or_default() } else { entries.collect() };
    format
        .show(json, String::from_iter(folders.iter().map(|folder| format!("Wrote {}.\n", folder.display()))))
}

/// Imports all that it can, and then fails if something was left out.
async fn import(dir: &Path, scope: Scope, Force { force }: Force, format: Format) -> Result<()> {
    let found = skill_folders::read_all(dir)?;
    ensure!(
        !found.is_empty(),
        "there is no {FILE} below {}; give the folder that holds your skills",
        dir.display()
    );
    let mut source = Source::open().await?;
    let mut held: HashMap<_, _> =
        source.list(KIND).await?.into_iter().map(|item| (item.key(), item)).collect();

    let (total, mut edits, mut imported) = (found.len(), Vec::new(), Vec::new());
    for skill in found {
        match skill {
            Ok(skill) => {
                let key = scope.key(KIND, &skill.name);
                edits.push((held.remove(&key).unwrap_or_else(|| Item::unused(key.clone())), skill.content));
                imported.push((key, skill.description));
            }
            Err(error) => note(format_args!("skipped: {}", explain(&error))),
        }
    }
    let (mut listed, mut names, mut ending) = (Vec::<Value>::new(), Vec::new(), ".");
    for ((key, description), outcome) in imported.into_iter().zip(source.put(edits, force).await?) {
        outcome.advice(&format!("`{}`", key.name)).into_iter().for_each(note);
        if let Outcome::Conflict(_) = outcome {
            continue;
        }
        let mut entry = outcome.to_json(&key);
        entry["description"] = description.into();
        listed.push(entry);
        names.push(key.name);
        ending = outcome.ending();
    }
    let (count, whose) = (names.len(), if scope.team { "the team's" } else { "your own" });
    format.show(
        listed,
        format_args!("Imported {count} of {total} into {whose} skills{ending}\n{}", names.join("\n")),
    )?;
    ensure!(
        count == total,
        "{} of {total} could not be imported; mend what is named above, and import again",
        total - count
    );
    Ok(())
}
