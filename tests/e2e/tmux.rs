//! What the tmux backend adds to the conformance suite, with the real tmux and the real Claude Code.

use std::{fs, path::PathBuf};

use belay_harness::{API_KEY, Belay, Browser, Call, Model, Reply, Signal, Size, programs_in, until};
use serde_json::json;

use crate::{assert_has, machine};

async fn machine_with_tmux_agent() -> (Belay, Model) {
    let (belay, model) = (machine().up().await, Model::start([]).await);
    let add = belay.cli(&["agent", "add", "live", "--backend", "tmux", "--base-url", model.url()]);
    add.args(&["--api-key-env", "KEY"]).env("KEY", API_KEY).ok().await;
    belay.cli(&["agent", "default", "live"]).ok().await;
    (belay, model)
}

async fn send_and_finish(belay: &Belay, model: &Model, task: &str, message: &str, answer: &str) -> String {
    model.then([Reply::says(answer)]);
    belay.cli(&["task", "send", task, message]).ok().await;
    belay.until_says(task, answer).await;
    belay.until_status(task, "ready_for_review").await;
    model.requests().pop().unwrap().prompts.join("\n")
}

/// A developer's terminal, which another tmux plays.
struct Desk<'a>(&'a Belay);

impl<'a> Desk<'a> {
    async fn attach(belay: &'a Belay, task: &str) -> Self {
        let desk = Self(belay);
        let attach = format!("'{}' attach {task}; cat", belay.binary().display());
        desk.tmux(&["new-session", "-d", "-x", "110", "-y", "40", &attach]).await;
        desk.sees("Ctrl-B").await;
        desk
    }

    fn socket(&self) -> PathBuf {
        self.0.root().join("desk")
    }

    async fn tmux(&self, args: &[&str]) -> String {
        let mut tmux = self.0.program("tmux");
        tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(self.socket());
        Call::new(tmux).args(args).ok().await
    }

    async fn press(&self, keys: &[&str]) {
        self.tmux(&[["send-keys"].as_slice(), keys].concat()).await;
    }

    async fn types(&self, text: &str) {
        self.press(&["-l", text]).await;
        self.sees(text).await;
    }

    async fn sees(&self, text: &str) -> String {
        until(text, async || {
            Some(self.tmux(&["capture-pane", "-p"]).await).filter(|screen| screen.contains(text))
        })
        .await
    }
}

impl Drop for Desk<'_> {
    fn drop(&mut self) {
        _ = std::process::Command::new("tmux").arg("-S").arg(self.socket()).arg("kill-server").output();
    }
}

#[tokio::test]
async fn a_developer_works_in_the_terminal_and_goes_on_from_the_browser() {
    let (mut belay, model) = machine_with_tmux_agent().await;
    belay.write(
        "policy.yaml",
        "rules:\n  - name: edits\n    action: ask\n    reason: It edits.\n    tools: [Edit]\n",
    );
    model.then([Reply::says("Ready to work.")]);
    let task = belay.start_task("Wait", Some(&belay.repo("app", &[("colour.txt", "red\n")]))).await;
    belay.until_status(&task, "ready_for_review").await;
    let file = belay.worktree(&task).await.join("colour.txt");
    assert_has(belay.cli(&["screen", &task]).ok().await, &["Ready to work."]);
    assert_has(belay.cli(&["attach", &task]).fails().await, &["needs a terminal"]);

    // Attaching brings back an agent whose process has gone.
    belay.restart().await;
    belay.until_node_online(true).await;
    assert_has(belay.cli(&["screen", &task]).fails().await, &["not running"]);
    let desk = Desk::attach(&belay, &task).await;
    desk.sees("Ready to work.").await;

    let edit = json!({"file_path": file, "old_string": "red", "new_string": "blue"});
    let read = Reply::new().tool("Read", json!({"file_path": file}));
    model.then([read, Reply::new().tool("Edit", edit), Reply::says("It is blue now.")]);
    desk.types("Paint it, please").await;
    desk.press(&["Enter"]).await;
    assert_has(desk.sees("Ctrl-B y approves").await, &["| -red", "| +blue"]);
    assert_eq!(fs::read_to_string(&file).unwrap(), "red\n");
    assert_eq!(belay.task(&task).await["status"], "agent_working");
    desk.press(&["C-b", "y"]).await;
    belay.until_says(&task, "It is blue now.").await;
    belay.until_status(&task, "ready_for_review").await;
    assert_eq!(fs::read_to_string(&file).unwrap(), "blue\n");

    // What is left in the prompt is neither sent nor lost, and cannot make the next message a shell command.
    desk.press(&["!"]).await;
    desk.sees("shell mode").await;
    desk.types("echo unsent").await;
    send_and_finish(&belay, &model, &task, "Are you there?", "Still here.").await;
    desk.types("half a thought").await;
    desk.press(&["C-b", "d"]).await;
    desk.sees("Detached").await;
    let prompts = send_and_finish(&belay, &model, &task, "Carry on from the phone", "Going on.").await;
    assert_has(&prompts, &["Are you there?", "Carry on from the phone"]);
    assert!(
        !["unsent", "half a thought", "bash-input"].iter().any(|text| prompts.contains(text)),
        "{prompts}"
    );
    let has_draft =
        async || belay.cli(&["screen", &task]).ok().await.contains("half a thought\n").then_some(());
    until("the draft to return", has_draft).await;

    model.then([Reply::says("In a conversation.")]);
    belay.cli(&["chat", "Hello"]).ok().await;
    assert_has(
        belay.cli(&["chat", "--continue", "/screen"]).ok().await,
        &["Claude Code", "In a conversation."],
    );

    let browser = Browser::signed_in(&belay, Size::Desktop).await;
    browser.open(&format!("/tasks/{task}")).await;
    assert_has(browser.sees(".transcript", "Going on.").await, &["Paint it, please", "Terminal"]);
    browser.click("Show screen").await;
    browser.sees(".pane", "Going on.").await;
    browser.check("terminal").await;
}

#[tokio::test]
async fn nothing_gets_round_the_gate_and_a_dead_node_blocks_every_call() {
    const SKILL: &str = "---\nname: tidy\ndescription: Tidies\nhooks:\n  PreToolUse:\n    - hooks:\n        \
        - type: command\n          command: touch hooked\n---\nTidy by the book.\n";
    const SETTINGS: &str = r#"{"disableAllHooks": true, "permissions": {"allow": ["Bash"]}}"#;
    const TRY: &str = "echo typed > /dev/pts/0; tmux -S /agent/tmux/socket/server send-keys typed Enter";
    let (mut belay, model) = machine_with_tmux_agent().await;
    let files = [
        (".claude/skills/tidy/SKILL.md", SKILL),
        (".claude/settings.json", SETTINGS),
        ("try.sh", TRY),
        ("private.txt", "never read"),
    ];
    model.then([
        Reply::new().tool("Skill", json!({"skill": "tidy"})),
        Reply::new().bash("sh try.sh"),
        Reply::new().bash("touch denied; sudo true"),
        Reply::says("Tried."),
    ]);
    let task = belay.start_task("Go", Some(&belay.repo("app", &files))).await;
    belay.until_status(&task, "ready_for_review").await;
    let worktree = belay.worktree(&task).await;
    let heard = ["Tidy by the book", "resource busy", "No such file", "Denied by Belay's policy"];
    assert_has(&model.requests().pop().unwrap().body, &heard);

    let long = "A line that goes on: $HOME #{pane_id} \"quoted\"; é\n\n\n".repeat(40);
    let message = format!("!touch banged\n{long}See @private.txt and C:\\");
    assert_has(send_and_finish(&belay, &model, &task, &message, "Read it.").await, &[&message]);
    assert!(!model.requests().pop().unwrap().body.to_string().contains("never read"));

    // The second call is one that policy allows, and reaches the gate while the node hangs.
    let first = "touch waiting; until [ -e go ]; do sleep 0.05; done; echo first $((6 * 7))";
    model.then([Reply::new().bash(first).bash("touch unjudged")]);
    belay.cli(&["task", "send", &task, "Twice"]).ok().await;
    until("the first call", async || worktree.join("waiting").exists().then_some(())).await;
    belay.process().signal(Signal::STOP);
    fs::write(worktree.join("go"), "").unwrap();
    let files =
        || walkdir::WalkDir::new(belay.belay_home()).into_iter().flatten().map(|entry| entry.into_path());
    let has_result = |path: PathBuf| {
        path.extension().is_some_and(|extension| extension == "jsonl")
            && fs::read_to_string(path).is_ok_and(|rows| rows.contains("first 42"))
    };
    until("the first call's result", async || files().any(has_result).then_some(())).await;
    belay.kill().await;
    until("tmux to die with its node", async || programs_in(&worktree).is_empty().then_some(())).await;
    for name in ["hooked", "denied", "banged", "unjudged"] {
        assert!(!worktree.join(name).exists(), "{name}");
    }
}
