use std::{fs, os::unix::fs::symlink, path::Path};

use serde_json::{Value, json};

use super::*;
use crate::{marketplace, source::Source};

const SKILL: &str = "---\ndescription: Does it.\n---\nFirst use kit:tidy.\n";

fn write(root: &Path, files: &[(&str, &str)]) {
    for (path, text) in files {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), text).unwrap();
    }
}

fn read_in(root: &Path, mut entry: Value) -> Result<Plugin> {
    entry["name"] = "kit".into();
    let file = json!({"name": "acme", "plugins": [entry]}).to_string();
    let entry = marketplace::read(&file, &Source::Folder(root.into()))?.entries.remove(0);
    read(&Tree::folder(root.into()), &entry.place.as_ref().unwrap().folder, &entry)
}

fn names(plugin: &Plugin) -> Vec<String> {
    plugin.parts.iter().map(|part| format!("{} {}", part.kind(), part.name)).collect()
}

fn document(plugin: &Plugin, at: usize) -> &str {
    &plugin.parts[at].content.as_ref().unwrap().document
}

#[test]
fn the_usual_folders_become_parts_and_the_rest_is_named() {
    let root = tempfile::tempdir().unwrap();
    let servers = r#"{"db": {"command": "./serve", "env": {"KEY": "${user_config.key}", "N": "${user_config.n}"}},
        "old": {"type": "sse", "url": "https://example.com"}}"#;
    write(
        root.path(),
        &[
            ("kit/.claude-plugin/plugin.json", r#"{"version": "1.2", "userConfig": {"n": {"default": 3}}}"#),
            ("kit/skills/check/SKILL.md", SKILL),
            ("kit/skills/broken/SKILL.md", "No front matter"),
            ("kit/commands/check.md", "Check."),
            ("kit/commands/git/push.md", "Push."),
            ("kit/commands/tidy.md", "Run !`${CLAUDE_PLUGIN_ROOT}/tidy.sh`"),
            (
                "kit/agents/a.md",
                "---\nname: critic\ndescription: Finds faults.\ntools: Read\n---\nBe strict.",
            ),
            ("kit/hooks/hooks.json", "{}"),
            ("kit/.mcp.json", servers),
            ("kit/.env", "KEY=1"),
        ],
    );
    let plugin = read_in(root.path(), json!({"source": "./kit", "version": "1.0"})).unwrap();
    let expected = "skill kit-check, command kit-check-command, command kit-git-push, command kit-tidy, \
        agent kit-critic, mcp kit-db, files kit";
    assert_eq!((names(&plugin).join(", ").as_str(), plugin.version.as_str()), (expected, "1.2"));
    let files = plugin.parts[6].content.as_ref().unwrap();
    assert!(files.files.iter().all(|file| file.path != ".env"));
    let folder = format!("${{pluginsFolder}}/kit.{}", documents::digest(files));
    for (at, words) in [
        (0, "First use kit-tidy.".to_owned()),
        (3, format!("{folder}/tidy.sh")),
        (3, "Run it yourself".into()),
        (4, "these tools: Read".into()),
        (5, format!("{folder}/./serve")),
        (5, "${key}".into()),
        (5, "${n:-3}".into()),
    ] {
        assert!(document(&plugin, at).contains(&words), "{words} in {}", document(&plugin, at));
    }
    let left_out = plugin.left_out.join("\n");
    assert!(
        ["hooks", "broken/SKILL.md, line 1", "sse"].iter().all(|word| left_out.contains(word)),
        "{left_out}"
    );
}

#[test]
fn lists_add_to_or_replace_the_usual_folders_as_in_claude_code() {
    let root = tempfile::tempdir().unwrap();
    for folder in ["", "kit/"] {
        let files = ["skills/a/SKILL.md", "more/b/SKILL.md", "commands/c.md", "more/d.md"];
        files.iter().for_each(|path| write(root.path(), &[(&format!("{folder}{path}"), SKILL)]));
    }
    for (entry, expected) in [
        (json!({"source": "./", "skills": ["./more/b"]}), "skill kit-b, command kit-c"),
        (
            json!({"source": "./kit", "skills": "./more", "commands": "./more/d.md"}),
            "skill kit-b, skill kit-a, command kit-d",
        ),
        (
            json!({"source": "./kit/more/b", "commands": {"e": {"content": "Go."}}}),
            "skill kit, command kit-e",
        ),
    ] {
        assert_eq!(names(&read_in(root.path(), entry).unwrap()).join(", "), expected);
    }
}

#[test]
fn no_path_or_link_brings_a_file_from_outside_the_marketplace() {
    let outer = tempfile::tempdir().unwrap();
    let root = outer.path().join("market");
    write(outer.path(), &[("private/SKILL.md", "---\ndescription: withheld\n---\n")]);
    write(&root, &[("kit/skills/a/SKILL.md", SKILL), ("shared.txt", "shared"), (".git/config", "withheld")]);
    for (link, target) in [
        ("kit/skills/a/in", "../../../shared.txt"),
        ("kit/skills/a/out", "../../../../private/SKILL.md"),
        ("kit/skills/a/git", "../../../.git/config"),
        ("kit/skills/b", outer.path().join("private").to_str().unwrap()),
        ("away", "../private"),
    ] {
        symlink(target, root.join(link)).unwrap();
    }
    let plugin = read_in(&root, json!({"source": "./kit"})).unwrap();
    let files = &plugin.parts[0].content.as_ref().unwrap().files;
    assert_eq!((plugin.parts.len(), files.len(), &*files[0].data), (1, 1, &b"shared"[..]));
    assert_eq!(plugin.left_out.iter().filter(|note| note.contains("leads out")).count(), 3);

    for (entry, words) in [
        (json!({"source": "./away"}), "leads out"),
        (json!({"source": "./kit", "agents": ["../../private/SKILL.md"]}), "not a plain one"),
        (json!({"source": "./kit", "commands": "./missing"}), "does not exist"),
    ] {
        let refusal = read_in(&root, entry).unwrap_err().0;
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn a_folders_env_file_stays_behind_however_it_is_named() {
    let root = tempfile::tempdir().unwrap();
    write(root.path(), &[("skills/a/SKILL.md", SKILL), ("skills/a/.envrc", "KEY=1"), (".env", "KEY=1")]);
    symlink("../../.env", root.path().join("skills/a/settings")).unwrap();
    let plugin =
        read_in(root.path(), json!({"source": "./", "commands": {"b": {"source": ".env"}}})).unwrap();
    assert_eq!(names(&plugin), ["skill kit-a"]);
    assert!(plugin.parts[0].content.as_ref().unwrap().files.is_empty());
}

#[test]
fn text_that_only_resembles_a_parts_name_or_an_inline_command_stays() {
    let root = tempfile::tempdir().unwrap();
    let kept = "Avoid `panic!`, and run toolkit:tidy, kit:tidy-all or kit:tidy:all.";
    write(root.path(), &[("commands/tidy.md", &format!("See /kit:tidy. {kept}"))]);
    let plugin = read_in(root.path(), json!({"source": "./"})).unwrap();
    assert!(document(&plugin, 0).ends_with(&format!("See /kit-tidy. {kept}\n")), "{}", document(&plugin, 0));
}

#[test]
fn a_folder_that_is_too_large_costs_only_the_parts_that_need_it() {
    let root = tempfile::tempdir().unwrap();
    let half = "x".repeat(4 << 20);
    let commands = [("commands/plain.md", "Go."), ("commands/run.md", "Run $CLAUDE_PLUGIN_ROOT/a")];
    write(root.path(), &commands);
    write(root.path(), &[("a", &half), ("b", &half)]);
    let plugin = read_in(root.path(), json!({"source": "./"})).unwrap();
    assert_eq!(names(&plugin), ["command kit-plain"]);
    assert_eq!(
        plugin.left_out,
        ["its command `kit-run`: it needs the plugin's folder, and its files are over 6 MiB"]
    );
}
