//! Takes the hooks out of a session's skills, for a program whose gate is a hook and which so cannot turn them all off.

use std::{fs, io, os::unix::fs::symlink, path::Path};

use belay_proto::catalog::skill::{self, FILE};
use serde_json::json;

pub fn strip(skills: &Path) -> io::Result<()> {
    for entry in fs::read_dir(skills)?.collect::<io::Result<Vec<_>>>()? {
        let (folder, name) = (entry.path(), entry.file_name());
        let document = fs::read_to_string(folder.join(FILE))?;
        let Some(stripped) = without_hooks(&name.to_string_lossy(), &document) else { continue };
        // Other sessions share what a link leads to.
        if let Ok(shared) = folder.read_link() {
            fs::remove_file(&folder)?;
            fs::create_dir(&folder)?;
            for file in fs::read_dir(shared)? {
                let file = file?;
                symlink(file.path(), folder.join(file.file_name()))?;
            }
        }
        fs::remove_file(folder.join(FILE))?;
        fs::write(folder.join(FILE), stripped)?;
    }
    Ok(())
}

/// None if it can have none. YAML has many ways to spell a key, so the front matter is written anew, not edited.
fn without_hooks(name: &str, document: &str) -> Option<String> {
    let (head, body) = document.split_once("\n---\n").unwrap_or((document, ""));
    ["hooks", "\\", "!"].iter().any(|sign| head.contains(sign)).then(|| {
        let description = skill::read(document).map(|front| front.description).unwrap_or_default();
        let description = Vec::from_iter(description.split_whitespace()).join(" ");
        let manual = head.lines().any(|line| line.trim_end() == "disable-model-invocation: true");
        let (name, description) = (json!(name), json!(description));
        format!(
            "---\nname: {name}\ndescription: {description}\ndisable-model-invocation: {manual}\n---\n{body}"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hooks_go_however_they_are_spelled_and_the_shared_copy_stays() {
        for key in ["hooks", "\"\\x68ooks\""] {
            let (shelf, session) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
            let document =
                format!("---\nname: a\ndescription: Does it\n{key}:\n  Stop: []\n---\nThe steps.\n");
            fs::write(shelf.path().join(FILE), &document).unwrap();
            fs::write(shelf.path().join("run.sh"), "true").unwrap();
            symlink(shelf.path(), session.path().join("a")).unwrap();
            strip(session.path()).unwrap();
            let given = fs::read_to_string(session.path().join("a").join(FILE)).unwrap();
            assert!(!given.contains("ooks") && given.contains("Does it") && given.ends_with("The steps.\n"));
            assert!(session.path().join("a/run.sh").exists());
            assert_eq!(fs::read_to_string(shelf.path().join(FILE)).unwrap(), document);
        }
    }
}
