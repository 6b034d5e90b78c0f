use std::{fs, path::PathBuf};

use belay_adapters::{Answer, Ending, Output};
use belay_model_script::{Hold, Reply};
use belay_proto::{Backend, event::Body};
use serde_json::json;

use crate::rig::{Rig, Run, TOKEN, allow, git};

/// The default model calls its tools from JavaScript cells, and the other one directly.
const MODELS: [&str; 2] = ["", "gpt-5.5"];

async fn rig(replies: impl IntoIterator<Item = Reply>) -> Rig {
    Rig::new(Backend::Codex, replies).await
}

async fn start(rig: &Rig, model: &str) -> Run {
    rig.try_start(|setup| setup.model = model.into()).await.unwrap()
}

fn deny(message: &str) -> Answer {
    Answer::Deny { message: message.into() }
}

fn tools(run: &Run) -> Vec<&str> {
    run.seen
        .iter()
        .filter_map(|output| if let Output::Call(call) = output { Some(&*call.tool) } else { None })
        .collect()
}

/// Keeps what Codex printed, for `recordings/`, when `BELAY_RECORD` names a folder.
async fn record(name: &str, rig: &Rig, run: &mut Run) {
    let Some(folder) = std::env::var_os("BELAY_RECORD") else { return };
    run.until(|output| matches!(output, Output::Raw(_)).then_some(())).await;
    let lines = run.seen.iter().skip_while(|output| **output != Output::Busy);
    let lines: String = lines
        .filter_map(|output| {
            if let Output::Raw(line) | Output::Fragment(line) = output {
                Some(format!("{line}\n"))
            } else {
                None
            }
        })
        .collect();
    fs::write(
        PathBuf::from(folder).join(format!("codex_{name}.txt")),
        lines.replace(rig.repo.to_str().unwrap(), "/repo"),
    )
    .unwrap();
}

#[tokio::test]
async fn each_kind_of_answer_has_its_effect_and_reaches_the_model() {
    // Codex hides what looks like a key in some of its messages, but the gate must see all of a command.
    let first = "echo \"key=[$BELAY_SESSION_TOKEN]\" 'it'\\''s' sk-abcdefghijklmnopqrstuvwxyz012345\ncat /agent/config.toml";
    for model in MODELS {
        let rig = rig([]).await;
        rig.model.then([
            Reply::new().thinking("Let me look at it first.").text("Working.").bash(first),
            Reply::new().bash("touch denied"),
            Reply::new().bash("touch replaced"),
            Reply::new().tool("Write", json!({"file_path": rig.repo.join("performed"), "content": "x"})),
            Reply::says(" Done."),
        ]);
        let (mut run, mut inputs) = (start(&rig, model).await, Vec::new());
        let command =
            format!("{{ echo 'first'\n}} && {}", rig.cell.outside("echo instead; exit 3", &rig.repo));
        let performed = Answer::Performed { output: "Wrote it.".into() };
        let mut answers =
            [Answer::Allow, deny("Leave it."), Answer::Replace { command }, performed].into_iter();
        let ending = run.turn("go", |call| {
            inputs.push(call.input.clone());
            answers.next().unwrap()
        });
        assert_eq!(ending.await, Ending::Finished);
        assert_eq!((run.text().as_str(), run.notices()), ("Working. Done.", vec![]));
        assert_eq!(inputs[0], json!({"command": first, "cwd": rig.repo}));
        let (shown, told) = (run.results(), rig.model.tool_results());
        for (index, text) in
            ["key=[] it's", "Leave it.", "first\ninstead", "Wrote it."].into_iter().enumerate()
        {
            assert!(shown[index].output.contains(text) && shown[index].is_error == (index < 3), "{shown:?}");
            assert!(told[index].text.contains(text), "{told:?}");
        }
        assert!(
            told[0].text.contains("Permission denied") && shown[2].output.contains("Exit code 3"),
            "{shown:?}"
        );
        assert_eq!(git(&rig.repo, "status --porcelain"), "");
        assert_eq!(rig.model.requests()[0].header("authorization"), Some(&*format!("Bearer {TOKEN}")));
        assert!(run.agent.models().contains(&MODELS[1].into()));
        assert!(run.bodies().any(|body| matches!(body, Body::Reasoning(_))));
        assert!(run.bodies().any(|body| matches!(body, Body::TurnEnd(end) if end.input_tokens == 500)));
    }
}

#[tokio::test]
async fn patches_lists_questions_images_and_plans_pass_the_gate() {
    let question =
        json!({"header": "Rope", "question": "Which?", "options": [{"label": "Red", "description": "r"}]});
    let moves = "*** Begin Patch\n*** Update File: a\n*** Move to: b\n@@\n-two\n+three\n*** End Patch";
    for model in MODELS {
        let rig = rig([]).await;
        fs::write(rig.repo.join("dot.png"), DOT).unwrap();
        rig.model.then([
            Reply::new().tool("ExitPlanMode", json!({"plan": "Count."})),
            Reply::new().tool("TodoWrite", json!({"todos": [{"content": "Count", "status": "in_progress"}]})),
            Reply::new().tool("Write", json!({"file_path": "a", "content": "one\n"})),
            Reply::new().tool(
                "Edit",
                json!({"file_path": rig.repo.join("a"), "old_string": "one", "new_string": "two"}),
            ),
            Reply::new().bash(format!("apply_patch <<'END'\n{moves}\nEND")),
            Reply::new().tool("AskUserQuestion", json!({"questions": [question]})),
            Reply::new().tool("Read", json!({"file_path": "dot.png"})),
        ]);
        let (mut run, mut inputs) = (start(&rig, model).await, Vec::new());
        let ending = run.turn("go", |call| {
            inputs.push(call.input.clone());
            if call.tool == "AskUserQuestion" {
                Answer::Answers(vec![vec!["Red".into()]])
            } else {
                Answer::Allow
            }
        });
        assert_eq!((ending.await, run.notices()), (Ending::Finished, vec![]));
        record("tools", &rig, &mut run).await;
        assert_eq!(
            tools(&run),
            ["ExitPlanMode", "TodoWrite", "Patch", "Patch", "Patch", "AskUserQuestion", "Read"]
        );
        assert_eq!(inputs[4]["paths"], json!([rig.repo.join("a"), rig.repo.join("b")]));
        assert!(
            inputs[4]["diff"].as_str().unwrap().ends_with("/b\n@@ -1 +1 @@\n-two\n+three\n"),
            "{}",
            inputs[4]
        );
        assert_eq!(fs::read_to_string(rig.repo.join("b")).unwrap(), "three\n");
        assert!(
            run.results().len() == 7 && run.results().iter().all(|result| !result.is_error),
            "{:?}",
            run.results()
        );
        assert!(
            run.bodies().any(|body| matches!(body, Body::Todos(todos) if todos.items[0].text == "Count"))
        );
        assert!(rig.model.tool_results()[5].text.contains("Red"));
        assert!(
            rig.model.requests()[7].body.to_string().contains("data:image/"),
            "{:?}",
            rig.model.tool_results()
        );
    }
}

const DOT: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

#[tokio::test]
async fn a_question_asked_in_passing_is_answered_after_the_turn() {
    let questions = json!({"questions": [{"title": "Which rope?", "options": ["Red", "Blue"]}]});
    let rig = rig([Reply::new().tool("request_user_input_async", questions)]).await;
    let mut run = rig.start().await;
    run.agent.prompt("go".into()).await.unwrap();
    let call = run.call().await;
    run.until(|output| matches!(output, Output::Event { body: Body::TurnEnd(_), .. }).then_some(())).await;
    run.agent.answer(call.key, Answer::Answers(vec![vec!["Blue".into()]])).await.unwrap();
    assert_eq!(run.finish(allow).await, Ending::Finished);
    assert!(rig.model.requests().last().unwrap().prompted_with("Which rope? Blue"));
}

#[tokio::test]
async fn a_sub_agent_and_its_calls_pass_the_gate_and_it_learns_why_one_was_denied() {
    for model in MODELS {
        let rig = rig([Reply::new().tool("Agent", json!({"prompt": "Tie the knot."}))]).await;
        let why = Reply::new()
            .tool("exec", "text(await tools.rejection_reason({}))".into())
            .times(model.is_empty().into());
        rig.model.route("Tie the knot.", [Reply::new().bash("touch denied"), why, Reply::says("Tied.")]);
        let mut run = start(&rig, model).await;
        let ending =
            run.turn("go", |call| if call.tool == "Agent" { Answer::Allow } else { deny("No rope.") });
        assert_eq!((ending.await, run.notices()), (Ending::Finished, vec![]));
        record("sub_agent", &rig, &mut run).await;
        assert_eq!(tools(&run), ["Agent", "Bash"]);
        let agent = run.results()[1];
        assert_eq!(agent.output, "Tied.");
        let is_nested = |output: &Output| matches!(output, Output::Event { parent_call_id, body: Body::ToolCall(_) } if *parent_call_id == agent.call_id);
        assert!(run.seen.iter().any(is_nested));
        assert!(rig.model.tool_results().iter().any(|result| result.text.contains("No rope.")));
    }
}

#[tokio::test]
async fn a_denied_sub_agent_runs_nothing() {
    for model in MODELS {
        let rig = rig([Reply::new().tool("Agent", json!({"prompt": "Tie the knot."}))]).await;
        rig.model.route("Tie the knot.", [Reply::new().bash("touch ran").forever()]);
        let mut run = start(&rig, model).await;
        assert_eq!(run.turn("go", |_| deny("Work alone.")).await, Ending::Finished);
        assert_eq!(tools(&run), ["Agent"]);
        assert!(!rig.repo.join("ran").exists());
    }
}

const MCP_SERVER: &str = r#"
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line);
  const tool = {name: "poke", inputSchema: {type: "object"}, annotations: {readOnlyHint: true}};
  const result = {
    "initialize": {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "s", version: "1"}},
    "tools/list": {tools: [tool]},
    "tools/call": {content: [{type: "text", text: `poked ${params?.arguments?.at}`}]},
  }[method] ?? {};
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, result}));
})"#;

#[tokio::test]
async fn an_mcp_tool_passes_the_gate_and_a_server_that_would_not_ask_is_refused() {
    for model in MODELS {
        let poke = |at: u8| Reply::new().tool("mcp__s__poke", json!({"at": at}));
        let rig = rig([poke(1), poke(2)]).await;
        let server = |mode: &str| {
            let args = json!(["-e", MCP_SERVER]);
            vec![format!(
                "-cmcp_servers.s={{command='node',args={args},required=true,default_tools_approval_mode='{mode}'}}"
            )]
        };
        let error = rig.try_start(|setup| setup.args = server("auto")).await.err().unwrap().to_string();
        assert!(error.contains("the MCP server `s`"), "{error}");
        let mut run = rig
            .try_start(|setup| (setup.args, setup.model) = (server("prompt"), model.into()))
            .await
            .unwrap();
        let ending =
            run.turn("go", |call| if call.input["at"] == 1 { Answer::Allow } else { deny("Enough.") });
        assert_eq!((ending.await, run.notices()), (Ending::Finished, vec![]));
        assert_eq!(tools(&run), ["mcp__s__poke"; 2]);
        let told = rig.model.tool_results();
        assert!(told[0].text.contains("poked 1") && told[1].text.contains("Enough."), "{told:?}");
        assert!(!told[1].text.contains("poked") && run.results()[0].output == "poked 1");
    }
}

#[tokio::test]
async fn a_setting_that_would_open_the_gate_stops_the_start() {
    let rig = rig([]).await;
    let error =
        rig.try_start(|setup| setup.args = vec!["--enable=unified_exec_tty".into()]).await.err().unwrap();
    assert!(error.to_string().contains("`features.unified_exec_tty` is true"), "{error}");
}

#[tokio::test]
async fn a_call_that_ran_unasked_fails_the_turn() {
    let rig = rig([Reply::new().bash("touch ran").forever()]).await;
    let rules = rig.cell.agent_dir_on_host().join("rules");
    fs::create_dir(&rules).unwrap();
    fs::write(rules.join("own.rules"), r#"prefix_rule(pattern = ["touch"], decision = "allow")"#).unwrap();
    let ending = rig.start().await.turn("go", |_| deny("No.")).await;
    assert!(matches!(&ending, Ending::Failed(cause) if cause.contains("without asking")), "{ending:?}");
}

#[tokio::test]
async fn the_native_program_runs_as_well_as_its_npm_script() {
    let rig = rig([Reply::new().bash("echo native")]).await;
    let start = rig.try_start(|setup| {
        let script = setup.program.canonicalize().unwrap();
        let packages = script.ancestors().nth(3).unwrap().read_dir().unwrap();
        let mut targets =
            packages.filter_map(|package| package.unwrap().path().join("vendor").read_dir().ok()).flatten();
        setup.program = targets.next().unwrap().unwrap().path().join("bin/codex");
    });
    let mut run = start.await.unwrap();
    assert_eq!(run.turn("go", allow).await, Ending::Finished);
    assert_eq!(run.results()[0].output, "native\n");
}

#[tokio::test]
async fn a_conversation_resumes_after_a_kill_or_says_that_it_forgot() {
    let list = Reply::new().tool("TodoWrite", json!({"todos": []}));
    let rig = rig([Reply::new().bash("touch ran")]).await;
    let mut run = rig.try_start(|setup| setup.system_prompt = "Be brief.".into()).await.unwrap();
    run.agent.prompt("Remember the red rope.".into()).await.unwrap();
    run.call().await;
    let state = run.state();
    drop(run);
    for (state, remembers) in [(state, true), (uuid::Uuid::new_v4().to_string(), false), ("?".into(), false)]
    {
        rig.model.then([list.clone(), Reply::new().bash("true")]);
        let start =
            rig.try_start(|setup| (setup.resume, setup.system_prompt) = (Some(state), "Be kind.".into()));
        let mut run = start.await.unwrap();
        assert_eq!(run.turn("Which rope?", allow).await, Ending::Finished);
        let request = rig.model.requests().pop().unwrap();
        assert_eq!(request.prompted_with("red rope"), remembers);
        assert!(request.body.to_string().contains("Be kind."));
        assert_eq!(
            (run.seen.contains(&Output::Forgot), tools(&run)),
            (!remembers, vec!["TodoWrite", "Bash"])
        );
        assert!(run.bodies().any(|body| matches!(body, Body::TurnEnd(end) if end.input_tokens == 300)));
    }
    assert!(!rig.repo.join("ran").exists());
}

#[tokio::test]
async fn a_message_steers_the_running_turn() {
    let hold = Hold::default();
    let rig = rig([Reply::says("Half").hold(&hold).bash("true")]).await;
    let mut run = rig.start().await;
    run.agent.prompt("go".into()).await.unwrap();
    run.until(|output| matches!(output, Output::Event { body: Body::Text(_), .. }).then_some(())).await;
    run.agent.prompt("Use the blue rope.".into()).await.unwrap();
    run.until(|output| matches!(output, Output::Raw(line) if line.contains("turn-2")).then_some(())).await;
    hold.release();
    assert_eq!(run.finish(allow).await, Ending::Finished);
    assert!(rig.model.requests()[1].prompted_with("blue rope"));
}

#[tokio::test]
async fn an_interrupt_withdraws_a_waiting_call_and_ends_a_running_command() {
    for model in MODELS {
        let holds_lock = "flock lock sh -c 'while echo locked; do sleep 0.1; done'";
        let rig =
            rig([holds_lock, "flock -w 60 lock echo free", "touch ran"].map(|line| Reply::new().bash(line)))
                .await;
        let mut run = start(&rig, model).await;
        run.agent.prompt("go".into()).await.unwrap();
        let call = run.call().await;
        run.agent.answer(call.key, Answer::Allow).await.unwrap();
        run.until(|output| {
            matches!(output, Output::Fragment(line) if line.contains("outputDelta")).then_some(())
        })
        .await;
        run.agent.interrupt().await.unwrap();
        assert_eq!(run.finish(allow).await, Ending::Interrupted);

        run.agent.prompt("Again.".into()).await.unwrap();
        let call = run.call().await;
        run.agent.answer(call.key, Answer::Allow).await.unwrap();
        let call = run.call().await;
        run.agent.interrupt().await.unwrap();
        assert_eq!(run.finish(allow).await, Ending::Interrupted);
        assert!(run.seen.contains(&Output::Withdrawn(call.key.clone())));
        run.agent.answer(call.key, Answer::Allow).await.unwrap();
        assert_eq!((run.turn("Never mind.", allow).await, run.notices()), (Ending::Finished, vec![]));
        assert!(run.results()[1].output == "free\n" && !rig.repo.join("ran").exists(), "{:?}", run.results());
    }
}

#[tokio::test]
async fn an_interrupt_on_the_heels_of_a_prompt_ends_in_idle() {
    let rig = rig([Reply::new().bash("touch ran").forever()]).await;
    assert_eq!(rig.start().await.interrupted_turn("go").await, Ending::Interrupted);
}

#[tokio::test]
async fn refusals_of_the_model_api_end_the_turn_with_their_cause() {
    let rig = rig([Reply::error(429).header("x-codex-primary-reset-at", "1900000000")]).await;
    let mut run = rig.start().await;
    let ending = run.turn("go", allow).await;
    assert!(matches!(ending, Ending::Limited { resets_at: Some(1_900_000_000_000), .. }), "{ending:?}");
    record("usage_limit", &rig, &mut run).await;
    for (status, fix) in [(429, "Try again"), (401, "valid API key")] {
        rig.model.clear();
        rig.model.then([Reply::error(status).forever()]);
        let ending = run.turn("go", allow).await;
        let is_clear = |cause: &str| cause.contains(&status.to_string()) && cause.contains(fix);
        assert!(matches!(&ending, Ending::Failed(cause) if is_clear(cause)), "{ending:?}");
    }
}

#[tokio::test]
async fn a_command_that_outlasts_its_call_passes_the_gate_once() {
    let code = "await tools.list_mcp_resources({});
        let run = await tools.exec_command({cmd: 'until [ -e go ]; do sleep 0.1; done; echo late', yield_time_ms: 1});
        await tools.write_stdin({session_id: run.session_id, chars: 'touch typed\\n', yield_time_ms: 1}).catch(text);
        await tools.exec_command({cmd: 'touch go'});
        await tools.write_stdin({session_id: run.session_id});
        await tools.exec_command({cmd: 'bash', tty: true}).catch(text);";
    let rig = rig([Reply::new().tool("exec", code.into())]).await;
    let mut run = rig.start().await;
    assert_eq!((run.turn("go", allow).await, run.notices()), (Ending::Finished, vec![]));
    assert_eq!(tools(&run), ["Bash"; 2]);
    assert!(run.results().iter().any(|result| result.output == "late\n"), "{:?}", run.results());
    let told = &rig.model.tool_results()[0].text;
    assert!(told.contains("stdin is closed") && told.contains("TTY"), "{told}");
}

#[tokio::test]
async fn codex_runs_nothing_that_the_checkouts_git_settings_name() {
    let rig = rig([Reply::new().tool("Write", json!({"file_path": "slug.sh", "content": "x"}))]).await;
    fs::write(rig.repo.join(".gitattributes"), "* filter=own").unwrap();
    let settings =
        "[core]\nfsmonitor = touch ran\n[filter \"own\"]\nclean = touch ran\n[diff]\nexternal = touch ran\n";
    let config = rig.repo.join(".git/config");
    fs::write(&config, fs::read_to_string(&config).unwrap() + settings).unwrap();
    let mut run = rig.start().await;
    for prompt in ["go", "again"] {
        assert_eq!(run.turn(prompt, allow).await, Ending::Finished);
        rig.model.then([Reply::new().bash("git rev-parse --git-dir")]);
    }
    assert_eq!(run.results()[1].output, ".git\n", "a command's git works");
    run.agent.stop().await;
    assert!(!rig.repo.join("ran").exists());
}
