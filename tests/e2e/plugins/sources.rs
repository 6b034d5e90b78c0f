use std::{fs, os::unix::fs::symlink};

use axum::{Router, response::Redirect, routing::get};
use serde_json::json;
use tokio::net::TcpListener;

use super::{LISTING, commit, listing, names, skill};
use crate::{assert_has, machine, team::join};

#[tokio::test]
async fn marketplaces_come_from_urls_github_and_folders_and_reach_nothing_outside_themselves() {
    let belay = machine().up().await;
    let tools = belay.repo("tools.git", &[("pens/ink/skills/write/SKILL.md", &skill("In blue."))]);
    // Git takes this repository for the one on GitHub.
    let alias = format!("[url \"{}\"]\ninsteadOf = https://github.com/acme/tools.git\n", tools.arg());
    fs::write(belay.home().join(".gitconfig"), alias).unwrap();
    fs::write(belay.home().join("private.txt"), "withheld").unwrap();
    symlink(belay.home().join("private.txt"), tools.path().join("pens/ink/skills/write/out")).unwrap();
    let pinned = commit(&tools, &[]);
    let own_listing = listing("tools", json!([{"name": "ink", "source": "./pens/ink"}]));
    let latest =
        commit(&tools, &[("pens/ink/skills/write/SKILL.md", &skill("In red.")), (LISTING, &own_listing)]);

    let subdir = json!({"source": "git-subdir", "url": "acme/tools", "path": "pens/ink", "ref": "gone", "sha": pinned});
    let plugins = json!([
        {"name": "ink", "source": subdir},
        {"name": "local", "source": {"source": "url", "url": format!("file://{}", tools.arg())}},
        {"name": "lost", "source": {"source": "github", "repo": "acme/tools", "ref": "gone"}},
    ]);
    let served = listing("served", plugins);
    let routes = Router::new()
        .route("/moved", get(async || Redirect::permanent("/marketplace.json")))
        .route("/marketplace.json", get(served))
        .route("/huge", get(" ".repeat(5 << 20)));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = listener.local_addr().unwrap();
    tokio::spawn(async { axum::serve(listener, routes).await });

    for (source, words) in [
        (format!("http://{host}/huge"), "larger than 4 MiB"),
        (format!("http://{host}/missing"), "404"),
        (format!("http://me:hush@{host}/moved"), "has a login in it"),
        (".".into(), "has no .claude-plugin/marketplace.json"),
    ] {
        assert_has(belay.cli(&["marketplace", "add", &source]).fails().await, &[words]);
    }
    belay.cli(&["marketplace", "add", &format!("http://{host}/moved"), "--team"]).ok().await;
    assert_eq!(belay.cli(&["marketplace", "add", "acme/tools#main"]).json().await["commit"], latest);
    for (plugin, words) in
        [("ink", "ink@served or ink@tools"), ("local", "on your machine"), ("lost", "gone")]
    {
        assert_has(belay.cli(&["plugin", "install", plugin]).fails().await, &[words]);
    }
    let installed = belay.cli(&["plugin", "install", "ink@served", "--team"]).json().await;
    assert_eq!(installed["commit"], pinned);
    assert_has(&installed["left_out"], &["write/out leads out"]);
    belay.cli(&["skill", "export", "ink-write"]).ok().await;
    assert_eq!(fs::read_dir(belay.home().join("ink-write")).unwrap().count(), 1);
    assert_has(belay.cli(&["skill", "show", "ink-write"]).ok().await, &["In blue."]);

    let folder =
        belay.repo("folder", &[(LISTING, &listing("mine", json!([{"name": "draft", "source": "./"}])))]);
    folder.write("commands/try.md", "Not committed yet.");
    belay.cli(&["marketplace", "add", "."]).in_folder(folder.path()).ok().await;
    belay.cli(&["plugin", "install", "draft"]).ok().await;
    assert_eq!(names(&belay, &["skill", "list"]).await, ["draft-try", "ink-write"]);

    let (teammate, token) = (machine(), join(&belay, "teammate", "member").await);
    let teammate = teammate.env("BELAY_SERVER", belay.url()).env("BELAY_TOKEN", token);
    assert_eq!(names(&teammate, &["marketplace", "list"]).await, ["served"]);
    assert_eq!(names(&teammate, &["plugin", "list"]).await, ["ink"]);
    assert_has(teammate.cli(&["plugin", "uninstall", "draft"]).fails().await, &["no plugin `draft`"]);
}
