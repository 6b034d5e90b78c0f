//! `belay mcp import`: the servers of `.mcp.json`, Claude Desktop's file, and files shaped like them.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use belay_import::mcp::{Entry, MAX_FILE_BYTES};

use super::{KIND, Scope, Source, save};
use crate::output::{Format, explain, note};

pub async fn run(file: Option<PathBuf>, scope: Scope, force: bool, format: Format) -> Result<()> {
    let file = file
        .or_else(usual_file)
        .context("there is no .mcp.json here, and no Claude Desktop file; name a file")?;
    let entries = entries_in(&file).with_context(|| format!("cannot import {}", file.display()))?;
    let mut source = Source::open().await?;
    let (mut imported, mut lines, mut failed) = (Vec::new(), Vec::new(), 0);
    for Entry { given, name, server } in entries {
        let Some(server) = server else {
            lines.push(format!("Left out `{given}`, which is disabled."));
            continue;
        };
        let saving = async { save(&mut source, scope, &name, server?, force).await };
        match saving.await {
            Ok((outcome, done)) => {
                imported.push(outcome.to_json(&scope.key(KIND, &name)));
                lines.push(done);
            }
            Err(error) => {
                note(format_args!("{}: `{given}`: {}", file.display(), explain(&error)));
                failed += 1;
            }
        }
    }
    format.show(imported, lines.join("\n"))?;
    ensure!(failed == 0, "{failed} of the file's servers could not be imported");
    Ok(())
}

fn usual_file() -> Option<PathBuf> {
    let desktop = dirs::config_dir().map(|folder| folder.join("Claude/claude_desktop_config.json"));
    [PathBuf::from(".mcp.json")].into_iter().chain(desktop).find(|file| file.exists())
}

fn entries_in(file: &Path) -> Result<Vec<Entry>> {
    let mut text = String::new();
    File::open(file)?
        .take(MAX_FILE_BYTES as u64 + 1)
        .read_to_string(&mut text)
        .context("save it as UTF-8")?;
    Ok(belay_import::mcp::read(&text, &std::path::absolute(file)?.with_file_name(""))?)
}
