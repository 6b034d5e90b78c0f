//! Gathers a repository's instructions for the model. This runs outside the sandbox, in folders that the agent can
//! write, so it follows no link.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    slice,
};

use rustix::fs::{Dir, Mode, OFlags, open, openat};

use crate::Setup;

const FILES: [&str; 3] = ["CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"];
const RULES: &str = ".claude/rules";
const MOST_RULES: usize = 50;
/// For all the files together.
const MOST_BYTES: u64 = 256 << 10;

/// The agent's own system prompt, then the instructions of each worktree.
pub async fn system_prompt(setup: &Setup) -> String {
    let folders = if setup.worktrees.is_empty() { slice::from_ref(&setup.cwd) } else { &setup.worktrees };
    let folders = folders.to_vec();
    let gathered = tokio::task::spawn_blocking(move || gather(&folders)).await.unwrap_or_default();
    format!("{}{gathered}", setup.system_prompt).trim().to_owned()
}

fn gather(worktrees: &[PathBuf]) -> String {
    let (mut prompt, mut room) = (String::new(), MOST_BYTES);
    for worktree in worktrees {
        for name in FILES.map(PathBuf::from).into_iter().chain(rules(worktree)) {
            let path = worktree.join(&name).display().to_string();
            match read(worktree, &name, room) {
                Ok(bytes) => {
                    room -= bytes.len() as u64;
                    let text = String::from_utf8_lossy(&bytes);
                    let text = text.trim_start_matches('\u{feff}').trim();
                    prompt += &format!("\n\n# The repository's instructions in {path}\n\n{text}");
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                // The model's own read passes the gate, which knows where a link leads.
                Err(_) => prompt += &format!("\n\nRead {path}, which may hold instructions for you."),
            }
        }
    }
    prompt
}

fn rules(worktree: &Path) -> Vec<PathBuf> {
    let Ok(entries) = open_beneath(worktree, Path::new(RULES)).and_then(|folder| Ok(Dir::new(folder)?))
    else {
        return Vec::new();
    };
    let mut rules: Vec<_> = entries
        .map_while(Result::ok)
        .filter_map(|entry| Some(Path::new(RULES).join(entry.file_name().to_str().ok()?)))
        .filter(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md")))
        .take(MOST_RULES)
        .collect();
    rules.sort();
    rules
}

fn read(worktree: &Path, name: &Path, room: u64) -> io::Result<Vec<u8>> {
    let file = open_beneath(worktree, name)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() > room {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut bytes = Vec::new();
    file.take(room).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Opens one component at a time, none of them a link, and without waiting on a named pipe.
pub fn open_beneath(worktree: &Path, name: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let root = open(worktree, flags, Mode::empty())?;
    Ok(name.iter().try_fold(root, |folder, part| openat(folder, part, flags, Mode::empty()))?.into())
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn every_instruction_file_is_included_without_its_byte_order_mark() {
        let worktree = tempfile::tempdir().unwrap();
        fs::create_dir_all(worktree.path().join(RULES)).unwrap();
        fs::write(worktree.path().join("CLAUDE.md"), "\u{feff}Use tabs.\r\n").unwrap();
        fs::write(worktree.path().join("AGENTS.md"), "Run the tests.").unwrap();
        fs::write(worktree.path().join(RULES).join("style.md"), "Be brief.").unwrap();
        let prompt = gather(&[worktree.path().into()]);
        for expected in ["CLAUDE.md\n\nUse tabs.\n\n", "Run the tests.", "Be brief."] {
            assert!(prompt.contains(expected), "{prompt}");
        }
    }

    #[test]
    fn links_and_long_files_are_left_for_the_model_to_read() {
        let (worktree, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::create_dir(elsewhere.path().join("rules")).unwrap();
        for name in ["CLAUDE.md", "rules/private.md"] {
            fs::write(elsewhere.path().join(name), "private").unwrap();
        }
        symlink(elsewhere.path().join("CLAUDE.md"), worktree.path().join("CLAUDE.md")).unwrap();
        symlink(elsewhere.path(), worktree.path().join(".claude")).unwrap();
        fs::write(worktree.path().join("AGENTS.md"), "private ".repeat(MOST_BYTES as usize)).unwrap();
        let prompt = gather(&[worktree.path().into()]);
        assert!(!prompt.contains("private"), "{prompt}");
        assert_eq!(prompt.matches("may hold instructions").count(), FILES.len());
    }
}
