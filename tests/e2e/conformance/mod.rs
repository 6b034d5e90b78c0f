//! One suite for every backend: the real programs on a scripted model, and the scripted ACP agent.

mod rig;

use std::fs;

use belay_harness::{Hold, Signal, kill_programs_in, programs_in, until};
use rig::{Rig, Step::*};

use crate::{assert_has, plugins};

macro_rules! conformance {
    ($($module:ident: $backend:literal [$($also:ident),*];)+) => {$(
        mod $module {
            conformance!(@each $backend:
                streams_and_gates_each_kind_of_call,
                a_disabled_mcp_tool_cannot_be_called,
                gets_each_part_of_a_plugin_and_none_of_its_hooks,
                is_steered_and_interrupted,
                resumes_after_sigkill_and_runs_nothing_twice
                $(, $also)*
            );
        }
    )+};
    (@each $backend:literal: $($case:ident),+) => {$(
        #[tokio::test]
        async fn $case() {
            super::$case($backend).await;
        }
    )+};
}

// ACP 1 has no sub-agents, and the scripted agent no model to show an image or instructions to.
conformance! {
    claude_code: "claude-code" [gates_a_sub_agent_and_shows_the_model_its_inputs];
    codex: "codex" [gates_a_sub_agent_and_shows_the_model_its_inputs];
    opencode: "opencode" [gates_a_sub_agent_and_shows_the_model_its_inputs];
    tmux: "tmux" [gates_a_sub_agent_and_shows_the_model_its_inputs];
    acp: "acp" [];
}

const SECRET: &str = "made-up-secret-51c9e0";
/// Twelve by twelve red pixels.
const IMAGE: &[u8] = include_bytes!("red.png");

async fn streams_and_gates_each_kind_of_call(backend: &str) {
    let rig = Rig::new(backend).await;
    let belay = &rig.belay;
    belay.cli(&["secret", "set", "deploy", "--env", "TOKEN"]).stdin(SECRET).ok().await;
    belay.cli(&["mcp", "add", "sample", "--command", "mcp-server-everything stdio"]).ok().await;
    rig.add_agent(&["--secret", "deploy", "--mcp", "sample"]).await;
    let outside = belay.root().join("marker");
    let probe =
        format!("echo \"$TOKEN\" | tee token.txt; touch {}; env | grep -c belay-session", outside.display());
    let files = [("probe.sh", probe.as_str()), ("keep/file", ""), ("drop/file", "")];
    let streaming = Hold::default();
    let steps = [
        Stream("The first half, ", &streaming, "and the second."),
        Write("new.txt", "written\n"),
        Run("sh probe.sh"),
        Run("sudo true"),
        Run("rm -rf keep"),
        Run("rm -rf drop"),
        Run("echo escaped >> ~/notes.txt"),
        Mcp("sample", "echo", "through MCP"),
        Question("Which colour?", ["Red", "Blue"]),
        Say("All done."),
    ];
    let task = rig.start(&steps, &files).await;

    let mut follower = belay.cli(&["logs", &task, "--follow", "--json"]).spawn();
    // A terminal's transcript has whole blocks.
    if backend != "tmux" {
        belay.until_says(&task, "The first half, ").await;
    }
    streaming.release();
    let keep = rig.approval("rm -rf keep").await;
    let worktree = belay.worktree(&task).await;
    belay.cli(&["deny", &keep, "--message", "That folder is needed"]).ok().await;
    let drop = rig.approval("rm -rf drop").await;
    assert!(worktree.join("drop/file").exists());
    belay.cli(&["approve", &drop]).ok().await;
    belay.cli(&["approve", &rig.approval("notes.txt").await]).ok().await;
    belay.cli(&["approve", &rig.approval("mcp__sample__echo").await]).ok().await;
    belay.cli(&["approve", &rig.approval("Which colour?").await, "--answer", "Blue"]).ok().await;
    belay.until_status(&task, "ready_for_review").await;

    let text = |path| fs::read_to_string(path).unwrap();
    assert_eq!(text(worktree.join("new.txt")), "written\n");
    assert_eq!(text(worktree.join("token.txt")).trim(), SECRET);
    assert_eq!(text(belay.home().join("notes.txt")), "escaped\n");
    assert_eq!(
        [worktree.join("keep"), worktree.join("drop"), outside].map(|path| path.exists()),
        [true, false, false]
    );
    assert_has(
        rig.heard(&task).await,
        &["Denied by Belay's policy", "That folder is needed", "Echo: through MCP"],
    );

    let transcript = belay.cli(&["logs", &task, "--json"]).ok().await;
    assert_has(&transcript, &["+written", "[masked]\\n"]);
    assert!(!transcript.contains(SECRET));
    let audit = belay.cli(&["audit"]).json_lines().await;
    assert!(audit.iter().all(|record| record["tool"] != "Network"), "it tried to connect out: {audit:?}");
    assert_eq!(spoken(&follower.finish().await.stdout), spoken(&transcript));
    assert_has(belay.said(&task, "text").await, &["The first half, and the second.", "All done."]);
    assert_has(belay.said(&task, "tool_result").await, &["\n0", "Blue"]);
}

async fn gets_each_part_of_a_plugin_and_none_of_its_hooks(backend: &str) {
    let rig = Rig::new(backend).await;
    let belay = &rig.belay;
    plugins::install_kit(belay, &plugins::acme(belay)).await;
    plugins::accept_server(belay).await;
    rig.add_agent(&[]).await;
    let task = rig.start(&[Mcp("kit-motto", "recite", ""), Say("Recited.")], &[("README.md", "")]).await;
    belay.cli(&["approve", &rig.approval("mcp__kit-motto__recite").await]).ok().await;
    belay.until_status(&task, "ready_for_review").await;

    let folder = fs::read_dir(belay.belay_home().join("plugins")).unwrap().next().unwrap().unwrap().path();
    let script = folder.join("greet.sh").display().to_string();
    rig.send(&task, &[Run(&format!("sh {script}")), Say("Greeted.")]).await;
    belay.until_says(&task, "Greeted.").await;
    belay.until_status(&task, "ready_for_review").await;
    assert_has(belay.said(&task, "tool_result").await, &["the first motto", "greeted-by-its-script"]);
    assert!(!belay.worktree(&task).await.join("hooked").exists());

    for (call, instructions) in
        [("/kit:greet Ada", format!("Greet Ada by {script}")), ("/kit-critic", "Be strict.".into())]
    {
        belay.cli(&["task", "send", &task, call]).ok().await;
        until(call, async || rig.heard(&task).await.contains(&instructions).then_some(())).await;
    }
    // The scripted agent has no model to list skills to.
    if backend != "acp" {
        assert_has(rig.heard(&task).await, &["Takes notes of a meeting.", "Finds faults in a greeting."]);
    }
}

async fn a_disabled_mcp_tool_cannot_be_called(backend: &str) {
    let rig = Rig::new(backend).await;
    let belay = &rig.belay;
    belay.cli(&["mcp", "add", "sample", "--command", "mcp-server-everything stdio"]).ok().await;
    belay.write("policy.yaml", "rules:\n  - name: sample\n    action: allow\n    reason: It is trusted.\n    tools: [mcp__sample__*]\n");
    rig.add_agent(&["--mcp", "sample", "--no-mcp-tool", "sample/echo"]).await;
    let task = rig.start(&[Mcp("sample", "echo", "while off"), Say("Tried.")], &[("README.md", "")]).await;
    belay.until_status(&task, "ready_for_review").await;
    let heard = rig.heard(&task).await;
    assert!(!heard.contains("Echo: while off") && !heard.contains("Echoes back"), "{heard}");

    belay.cli(&["agent", "edit", "tested", "--no-mcp-tool", ""]).ok().await;
    rig.send(&task, &[Mcp("sample", "echo", "while on"), Say("Tried again.")]).await;
    belay.until_says(&task, "Tried again.").await;
    assert_has(rig.heard(&task).await, &["Echo: while on"]);
}

/// What the person and the agent wrote, from the lines of `belay logs --json`.
fn spoken(lines: &str) -> String {
    let lines = lines.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    lines
        .filter(|line| line["kind"] == "user" || line["kind"] == "text")
        .map(|line| line["text"].as_str().unwrap().to_owned())
        .collect()
}

async fn is_steered_and_interrupted(backend: &str) {
    let rig = Rig::new(backend).await;
    let belay = &rig.belay;
    rig.add_agent(&[]).await;
    let wait = "touch waiting; until [ -e go ]; do sleep 0.05; done";
    let task = rig.start(&[Run(wait), Say("Went on.")], &[]).await;
    let worktree = belay.worktree(&task).await;
    let appears = async |name| until(name, async || worktree.join(name).exists().then_some(())).await;

    appears("waiting").await;
    belay.cli(&["task", "send", &task, "Use tabs from now on"]).ok().await;
    until("the message", async || belay.said(&task, "user").await.contains("Use tabs").then_some(())).await;
    fs::write(worktree.join("go"), "").unwrap();
    belay.until_status(&task, "ready_for_review").await;
    assert_has(rig.heard(&task).await, &["Use tabs from now on"]);

    let idle = programs_in(&worktree).len();
    rig.send(&task, &[Run("touch running; sleep 600; touch late")]).await;
    appears("running").await;
    // A message wakes Codex's model while the command runs, and its answer must not end the turn first.
    rig.model.then([belay_harness::Reply::new().hold(&Hold::default())]);
    belay.cli(&["task", "send", &task, "Name it blue"]).ok().await;
    belay.cli(&["task", "interrupt", &task]).ok().await;
    let waits = |task: &serde_json::Value| {
        task["reason"].as_str().is_some_and(|reason| reason.contains("Interrupted"))
    };
    assert_eq!(belay.until_task(&task, "interrupted", waits).await["status"], "agent_working");
    until("the command to end", async || (programs_in(&worktree).len() <= idle).then_some(())).await;

    rig.model.clear();
    rig.send(&task, &[Say("Back again.")]).await;
    belay.until_says(&task, "Back again.").await;
    belay.until_status(&task, "ready_for_review").await;
    assert!(!worktree.join("late").exists());
    if let Some(last) = rig.model.requests().last() {
        assert_has(&last.body, &["Name it blue"]);
    }
}

async fn resumes_after_sigkill_and_runs_nothing_twice(backend: &str) {
    let mut rig = Rig::new(backend).await;
    rig.add_agent(&[]).await;
    let steps = [
        Run("echo one >> count"),
        Run("echo two >> count; sleep 600"),
        Run("echo three >> count; sleep 600"),
        Run("rm -rf keep"),
        Say("Resumed."),
    ];
    let task = rig.start(&steps, &[("keep/file", "")]).await;
    let worktree = rig.belay.worktree(&task).await;
    let count = || fs::read_to_string(worktree.join("count")).unwrap_or_default();
    until("the second command", async || count().contains("two").then_some(())).await;

    rig.belay.kill().await;
    until("the agent to die with its node", async || programs_in(&worktree).is_empty().then_some(())).await;
    rig.belay.restart().await;
    until("the third command", async || count().contains("three").then_some(())).await;
    kill_programs_in(&worktree);

    // The gate hangs with a call waiting, and then crashes.
    rig.approval("rm -rf keep").await;
    rig.belay.process().signal(Signal::STOP);
    rig.belay.restart().await;
    if backend == "acp" {
        // The scripted agent asks again where a model would go on.
        until("the old request to expire", async || {
            rig.belay.said(&task, "approval_result").await.contains("xpired").then_some(())
        })
        .await;
        rig.belay.cli(&["deny", &rig.approval("rm -rf keep").await]).ok().await;
    }
    rig.belay.until_status(&task, "ready_for_review").await;

    assert_eq!(count(), "one\ntwo\nthree\n");
    assert!(worktree.join("keep/file").exists());
    assert_has(rig.belay.said(&task, "text").await, &["Resumed."]);
    assert_eq!(rig.belay.said(&task, "user").await.matches("Test task").count(), 1);
    if let Some(last) = rig.model.requests().last() {
        assert_has(&last.body, &["Test task", "echo one >> count", "Belay restarted"]);
    }
}

async fn gates_a_sub_agent_and_shows_the_model_its_inputs(backend: &str) {
    let rig = Rig::new(backend).await;
    let belay = &rig.belay;
    rig.add_agent(&["--system-prompt", "Answer in haiku"]).await;
    let files = [("AGENTS.md", "Indent with tabs"), ("build/old", "")];
    let task = rig.start(&[Todos("Tidy up"), SubAgent("rm -rf build"), Say("Delegated.")], &files).await;

    let request = rig.approval("rm -rf build").await;
    let build = belay.worktree(&task).await.join("build");
    assert!(build.exists());
    belay.cli(&["approve", &request]).ok().await;
    let done = belay.until_status(&task, "ready_for_review").await;
    assert!(!build.exists(), "{done:#}");
    assert_has(
        rig.model.request_where(|request| !request.tools.is_empty()).await.body,
        &["Answer in haiku", "Indent with tabs"],
    );
    assert_has(belay.said(&task, "todos").await, &["Tidy up"]);
    let transcript = belay.transcript(&task).await;
    let nested =
        transcript.iter().find(|line| line["kind"] == "tool_call" && line["text"] == "rm -rf build").unwrap();
    assert!(nested["parent_call_id"].as_str().is_some_and(|id| !id.is_empty()), "{nested}");
    assert!(transcript.iter().any(|line| line["output_tokens"].as_u64() > Some(0)));

    let thinking = Hold::default();
    rig.model.then([belay_harness::Reply::new().hold(&thinking).text("Let me look.")]);
    fs::write(belay.home().join("red.png"), IMAGE).unwrap();
    belay.cli(&["task", "send", &task, "What colour is this?", "--attach", "red.png"]).ok().await;
    thinking.reached().await;
    let prompt = rig.model.requests().pop().unwrap().prompts.join("\n");
    let path =
        prompt.split_whitespace().find(|word| word.starts_with('/') && word.ends_with("red.png")).unwrap();
    thinking.release();
    belay.until_status(&task, "ready_for_review").await;
    rig.send(&task, &[Look(path), Say("It is red.")]).await;
    belay.until_says(&task, "It is red.").await;
    assert_has(&rig.model.requests().last().unwrap().body, &["image/", "base64"]);
}
