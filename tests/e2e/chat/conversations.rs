//! The command set, through `belay chat`.

use std::fs;

use belay_harness::{Api, Belay};
use belay_proto::{ChatMessage, Empty, Ref};
use serde_json::{Value, json};
use tonic::Code;

use super::{question, script};
use crate::{assert_has, machine, team::join};

async fn say(belay: &Belay, text: &str) -> String {
    belay.cli(&["chat", "--continue", text]).ok().await
}

async fn refused(belay: &Belay, text: &str) -> String {
    belay.cli(&["chat", "--continue", text]).fails().await
}

async fn newest(belay: &Belay) -> belay_proto::Task {
    belay.api().chat().list(Empty {}).await.unwrap().into_inner().tasks.remove(0)
}

#[tokio::test]
async fn a_conversation_works_in_a_worktree_out_of_everyones_sight_until_it_becomes_a_task() {
    let belay = machine().up().await;
    belay.add_scripted().await;
    let policy = "rules:\n  - name: people\n    action: deny\n    reason: It names people.\n    paths: [data/people]\n";
    let repo = belay.repo("app", &[(".belay/policy.yaml", policy), ("data/people/all.csv", "a name")]);
    let remote = belay.home().join("remote.git");
    repo.git(&["clone", "--bare", ".", remote.to_str().unwrap()]);
    repo.git(&["remote", "add", "origin", remote.to_str().unwrap()]);
    repo.git(&["config", "user.name", "Test"]);
    repo.git(&["config", "user.email", "test@example.invalid"]);

    let steps = script(json!([{"write": {"path": "note.txt", "content": "walrus\n"}}, {"say": "Noted."}]));
    let first = belay.cli(&["chat", &format!("Take a note\n{steps}")]).in_folder(repo.path()).ok().await;
    assert_has(first, &["Conversation 1 works in a worktree of", "Wrote", "Noted."]);
    let id = newest(&belay).await.id;

    assert_eq!(belay.cli(&["task", "list"]).json().await, json!([]));
    assert_eq!(belay.cli(&["task", "search", "walrus"]).json().await, json!([]));
    assert_eq!(belay.cli(&["task", "stats"]).json().await["total"], 0);
    assert!(!belay.cli(&["dashboard"]).ok().await.contains("scripted"));
    assert_has(belay.cli(&["task", "complete", &id]).fails().await, &["make it a task first"]);
    let admin = Api::new(&belay.url(), &join(&belay, "other", "admin").await);
    assert_eq!(admin.chat().list(Empty {}).await.unwrap().into_inner().tasks, []);
    assert_eq!(admin.tasks().get(Ref { id: id.clone() }).await.unwrap_err().code(), Code::NotFound);
    let theirs = ChatMessage { id: id.clone(), text: "/file note.txt".into(), ..Default::default() };
    assert_eq!(admin.chat().say(theirs).await.unwrap_err().code(), Code::NotFound);

    let later = say(&belay, "And now?").await;
    assert!(later.contains("You wrote") && !later.contains("Noted."), "{later}");
    assert_has(say(&belay, "/status").await, &["1 · Take a note", "idle", "scripted"]);
    assert_has(say(&belay, "/git").await, &["uncommitted: note.txt"]);
    assert_has(say(&belay, "/git diff").await, &["+walrus"]);
    say(&belay, "/file note.txt").await;
    assert_eq!(fs::read_to_string(belay.home().join("note.txt")).unwrap(), "walrus\n");
    assert_has(refused(&belay, "/file note.txt").await, &["cannot save note.txt"]);
    assert_has(refused(&belay, "/file data/people/all.csv").await, &["stays on the node", "It names people"]);
    say(&belay, "/git commit Add a note").await;
    let offered = belay.cli(&["chat", "-c", "/git push"]).json().await;
    assert_has(refused(&belay, "/git push 0123456789ab").await, &["not at the commit"]);
    say(&belay, offered["offers"][0]["command"].as_str().unwrap()).await;
    assert_has(
        repo.git(&["--git-dir", remote.to_str().unwrap(), "log", "--all", "--oneline"]),
        &["Add a note"],
    );
    assert_has(refused(&belay, "/comit").await, &["no command /comit", "/help"]);

    say(&belay, "/clear").await;
    assert_has(say(&belay, &script(json!([{"run": "cat note.txt"}]))).await, &["| walrus"]);
    assert_eq!(newest(&belay).await.session_ids.len(), 2);

    say(&belay, &format!("/task Elsewhere\n{}", script(json!([{"say": "Hi."}])))).await;
    assert_has(say(&belay, "/tasks").await, &["Elsewhere"]);
    say(&belay, "/task").await;
    let task = belay.task(&id).await;
    assert_eq!((&task["status"], &task["private"]), (&json!("ready_for_review"), &json!(true)));
    assert_eq!(belay.cli(&["task", "search", "walrus"]).json().await[0]["id"], json!(id));
    assert_has(refused(&belay, "/status").await, &["no conversation is open"]);
}

#[tokio::test]
async fn a_conversation_works_directly_in_an_approved_directory_and_in_no_other() {
    let belay = machine();
    let notes = belay.repo("notes", &[("todo.txt", "milk\n"), (".env", "KEY=made-up-value\n")]);
    let other = belay.repo("other", &[("private.txt", "no")]);
    std::os::unix::fs::symlink(other.path(), notes.path().join("way-out")).unwrap();
    belay.write("policy.yaml", "approved_directories: [~/notes]\n");
    let belay = belay.up().await;
    belay.add_scripted().await;

    for outside in ["other", "notes/way-out", "notes/..", "notes/todo.txt"] {
        assert_has(belay.cli(&["chat", "--dir", outside, "Hello"]).fails().await, &["approved_directories"]);
    }
    assert_has(belay.cli(&["chat", "/dir"]).ok().await, &[notes.arg()]);
    let steps = script(json!([{"run": "echo eggs >> todo.txt"}]));
    let lines = format!("\u{feff}/dir notes\r\n\r\n{steps}\r\n/git diff\r\n");
    assert_has(belay.cli(&["chat"]).stdin(lines).ok().await, &["Conversation 1 works directly in", "+eggs"]);
    assert_eq!(fs::read_to_string(notes.path().join("todo.txt")).unwrap(), "milk\neggs\n");

    for path in [".env", "way-out/private.txt", "../other/private.txt"] {
        assert_has(refused(&belay, &format!("/file {path}")).await, &["stays on the node"]);
    }
    say(&belay, "/file todo.txt").await;
    let audit = belay.cli(&["audit"]).json_lines().await;
    let sent =
        audit.iter().filter(|record| record["tool"] == "SendFile").map(|record| record["verdict"].clone());
    assert_eq!(sent.collect::<Value>(), json!(["deny", "deny", "deny", "allow"]));

    belay.write("policy.yaml", "preset: default\n");
    say(&belay, "/clear").await;
    assert_has(refused(&belay, &steps).await, &["approved_directories"]);
}

#[tokio::test]
async fn modes_hold_at_the_gate_and_a_turn_is_answered_stopped_and_resumed_by_text() {
    let belay = machine().up().await;
    belay.add_scripted().await;
    let repo = belay.repo("app", &[("a/x", ""), ("b/x", "")]);
    let write = script(json!([{"write": {"path": "new.txt", "content": "x"}}]));
    belay.cli(&["chat", "--repo", repo.arg(), &format!("/plan {write}")]).ok().await;
    let worktree = belay.worktree(&newest(&belay).await.id).await;
    assert!(!worktree.join("new.txt").exists());
    say(&belay, &format!("/auto {}", script(json!([{"run": "rm -rf a"}])))).await;
    assert!(!worktree.join("a").exists());

    let steps =
        script(json!([{"run": "rm -rf b"}, question("Which colour?"), {"say": "Waiting."}, {"hang": true}]));
    let mut turn = belay.cli(&["chat", "-c", &format!("/edit {steps}")]).spawn();
    turn.until_prints("belay approve").await;
    let pending = async || {
        belay_harness::until("a request", async || {
            belay.cli(&["approvals"]).json().await[0]["id"].as_str().map(String::from)
        })
        .await
    };
    let id = newest(&belay).await.id;
    let tell = async |text: String| {
        belay.api().chat().say(ChatMessage { id: id.clone(), text, ..Default::default() }).await
    };
    assert_has(tell("/auto".into()).await.unwrap_err().message(), &["/stop it first"]);
    tell(format!("/deny {} keep it", pending().await)).await.unwrap();
    turn.until_prints("- Green").await;
    pending().await;
    tell("Mauve".into()).await.unwrap();
    assert_has(turn.until_prints("\nWaiting.").await, &["Answers: [[\"Mauve\"]]"]);
    assert!(worktree.join("b").exists());

    say(&belay, "/stop").await;
    assert!(turn.finish().await.status.success());
    assert_has(say(&belay, "/status").await, &["stopped", "Mode: edit"]);
    tell("/resume".into()).await.unwrap();
    belay_harness::until("the resumption", async || {
        belay.said(&id, "user").await.contains("Carry on").then_some(())
    })
    .await;
    assert_eq!(newest(&belay).await.session_ids.len(), 1);
}

#[tokio::test]
async fn a_node_that_does_not_take_the_servers_word_refuses_auto() {
    let belay = machine().env("BELAY_ACCEPT_OWN_EDITS", "false").up().await;
    belay.add_scripted().await;
    crate::team::accept_agent(&belay).await;
    let steps = script(json!([{"say": "Here."}]));
    assert_has(belay.cli(&["chat", &format!("/auto {steps}")]).fails().await, &["auto_conversations"]);
    assert_has(say(&belay, &format!("/plan {steps}")).await, &["\nHere."]);
}
