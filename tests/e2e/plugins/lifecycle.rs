use std::fs;

use belay_harness::Belay;
use serde_json::json;

use super::{NOTES, accept_server, acme, commit, install_kit, names, skill};
use crate::{assert_has, machine};

/// What a new task's agent gets from the plugin's server, and what its transcript says besides.
async fn recite(belay: &Belay) -> String {
    let steps = json!({"steps": [{"mcp": {"server": "kit-motto", "tool": "recite", "arguments": {}}}]});
    let task = belay.start_task(&steps.to_string(), None).await;
    belay.until_status(&task, "ready_for_review").await;
    belay.said(&task, "notice").await + &belay.said(&task, "tool_result").await
}

/// What a new task's agent is told for a command. It repeats a message that has no script.
async fn greet(belay: &Belay) -> String {
    let task = belay.start_task(r#"{"steps": []}"#, None).await;
    belay.until_status(&task, "ready_for_review").await;
    belay.cli(&["task", "send", &task, "/kit:greet Ada"]).ok().await;
    belay.until_says(&task, "I only follow a script").await;
    belay.said(&task, "text").await
}

#[tokio::test]
async fn only_the_accepted_code_of_an_enabled_plugin_runs() {
    let belay = machine().up().await;
    belay.add_scripted().await;
    belay.write(
        "policy.yaml",
        "rules: [{name: kit, action: allow, reason: Trusted., tools: [mcp__kit-motto__*]}]",
    );
    let repo = acme(&belay);
    install_kit(&belay, &repo).await;
    let unaccepted = recite(&belay).await;
    assert!(unaccepted.contains("`belay accept`") && !unaccepted.contains("first motto"), "{unaccepted}");
    assert_has(accept_server(&belay).await, &["every agent", "server.js"]);
    assert_has(recite(&belay).await, &["the first motto"]);

    // The server's own settings stay the same.
    commit(&repo, &[("kit/motto.txt", "the second motto")]);
    belay.cli(&["plugin", "update", "kit"]).ok().await;
    assert_has(belay.cli(&["mcp", "test", "kit-motto"]).fails().await, &["`belay accept`"]);
    accept_server(&belay).await;
    assert_has(
        belay.cli(&["mcp", "test", "kit-motto", "--call", "recite"]).ok().await,
        &["the second motto"],
    );

    belay.cli(&["agent", "edit", "scripted", "--mcp", "kit-motto"]).ok().await;
    belay.cli(&["plugin", "disable", "kit"]).ok().await;
    assert_has(recite(&belay).await, &["no MCP server named kit-motto"]);
    assert!(!greet(&belay).await.contains("Greet Ada"));
    belay.cli(&["plugin", "enable", "kit"]).ok().await;
    assert_has(recite(&belay).await, &["the second motto"]);
    assert_has(greet(&belay).await, &["Greet Ada by /"]);
}

#[tokio::test]
async fn a_plugin_stays_at_its_commit_and_changes_whole_or_not_at_all() {
    let belay = machine().up().await;
    let repo = acme(&belay);
    let first = commit(&repo, &[]);
    let added = belay.cli(&["marketplace", "add", &format!("file://{}", repo.arg())]).json().await;
    assert_has(&added["problems"], &["../outside", "not a name"]);
    assert_eq!(names(&belay, &["plugin", "search", "KIT"]).await, ["kit", "packed"]);
    assert_eq!(names(&belay, &["plugin", "search", "social", "greet"]).await, ["kit"]);
    assert_has(belay.cli(&["plugin", "install", "packed"]).fails().await, &["`npm`"]);
    let preview = belay.cli(&["plugin", "preview", "kit", "--full"]).ok().await;
    assert_has(preview, &["kit-greet", "Be strict.", "Left out: its hooks", "belay accept"]);
    assert_has(
        belay.cli(&["plugin", "install", "kit", "--digest", "0"]).fails().await,
        &["since its preview"],
    );

    // Its last skill is in the way, and those before it must not stay.
    let own = belay.home().join("kit-critic");
    fs::create_dir(&own).unwrap();
    fs::write(own.join("SKILL.md"), skill("My own.")).unwrap();
    belay.cli(&["skill", "import", "kit-critic"]).ok().await;
    assert_has(belay.cli(&["plugin", "install", "kit"]).fails().await, &["`kit-critic` exists"]);
    assert_eq!(names(&belay, &["skill", "list"]).await, ["kit-critic"]);
    belay.cli(&["skill", "remove", "kit-critic"]).ok().await;

    fs::remove_file(repo.path().join("kit/agents/critic.md")).unwrap();
    let second = commit(&repo, &[(NOTES, &skill("Write it in ink."))]);
    fs::remove_dir_all(belay.belay_home().join("node/marketplaces")).unwrap();
    assert_eq!(belay.cli(&["plugin", "install", "kit"]).json().await["commit"], first);
    assert_eq!(names(&belay, &["skill", "list"]).await, ["kit-critic", "kit-greet", "kit-notes"]);

    belay.cli(&["skill", "edit", "kit-notes"]).env("EDITOR", "sed -i s/down/up/").ok().await;
    let updated = belay.cli(&["plugin", "update", "kit"]).json().await;
    assert_eq!((&updated["commit"], &updated["displaced"]), (&json!(second), &json!(["kit-notes"])));
    assert_eq!(names(&belay, &["skill", "list"]).await, ["kit-greet", "kit-notes"]);
    assert_has(belay.cli(&["catalog", "conflicts"]).ok().await, &["kit-notes"]);

    commit(&repo, &[(NOTES, &skill("Write it in chalk.")), ("kit/.claude-plugin/plugin.json", "{\n,")]);
    assert_has(belay.cli(&["plugin", "update", "kit"]).fails().await, &["plugin.json", "line 2"]);
    assert_has(belay.cli(&["skill", "show", "kit-notes"]).ok().await, &["in ink"]);

    belay.cli(&["marketplace", "remove", "acme"]).ok().await;
    belay.cli(&["plugin", "uninstall", "kit@acme"]).ok().await;
    for listed in ["skill", "mcp", "plugin", "marketplace"] {
        assert_eq!(belay.cli(&[listed, "list"]).json().await, json!([]), "{listed}");
    }
}
