use std::fs;

use belay_adapters::{Answer, Ending, Output};
use belay_model_script::Reply;
use belay_proto::{Backend, LoginKind};
use serde_json::json;

use crate::rig::{Rig, TOKEN, allow, git};

async fn rig(replies: impl IntoIterator<Item = Reply>) -> Rig {
    Rig::new(Backend::ClaudeCode, replies).await
}

#[tokio::test]
async fn each_kind_of_answer_has_its_effect_and_reaches_the_model() {
    let rig = rig([]).await;
    let write = json!({"file_path": rig.repo.join("performed"), "content": "x"});
    rig.model.then([
        Reply::says("Working.").bash("mkdir sub && cd sub && echo \"key=[$ANTHROPIC_API_KEY]\""),
        Reply::new().bash("touch denied"),
        Reply::new().bash("touch replaced"),
        Reply::new().tool("Write", write),
        Reply::new().tool("Grep", json!({"pattern": "expect", "path": rig.repo})),
        Reply::says(" Done."),
    ]);
    let (mut run, mut folders) = (rig.start().await, Vec::new());
    let mut answers = [
        Answer::Allow,
        Answer::Deny { message: "Leave it.".into() },
        Answer::Replace { command: "echo instead".into() },
        Answer::Performed { output: "Wrote it.".into() },
        Answer::Allow,
    ]
    .into_iter();
    let ending = run.turn("go", |call| {
        folders.push(call.cwd.clone().unwrap());
        answers.next().unwrap()
    });
    assert_eq!(ending.await, Ending::Finished);
    assert_eq!((run.text().as_str(), run.notices()), ("Working. Done.", vec![]));
    assert_eq!(folders[..2], [rig.repo.clone(), rig.repo.join("sub")]);
    let expected = [
        ("key=[]", false),
        ("Leave it.", true),
        ("instead", false),
        ("Wrote it.", false),
        ("check.sh", false),
    ];
    let (shown, told) = (run.results(), rig.model.tool_results());
    for (index, (text, is_error)) in expected.into_iter().enumerate() {
        assert!(shown[index].output.contains(text) && shown[index].is_error == is_error, "{shown:?}");
        assert!(told[index].text.contains(text), "{told:?}");
    }
    assert_eq!(git(&rig.repo, "status --porcelain"), "");
    assert_eq!(rig.model.requests()[0].header("x-api-key"), Some(TOKEN));
    assert!(!run.agent.models().is_empty() && !run.agent.usage().cpu.is_zero());
}

#[tokio::test]
async fn a_sub_agent_passes_the_gate_and_gets_no_worktree_of_its_own() {
    let task = json!({"description": "Help", "prompt": "Sub-task"});
    let isolated = json!({"description": "Help", "prompt": "Sub-task", "isolation": "worktree"});
    let rig = rig([
        Reply::new().tool("Agent", isolated),
        Reply::new().tool("Agent", task),
        Reply::says("Waiting.").forever(),
    ])
    .await;
    rig.model.route("Sub-task", [Reply::new().bash("touch helped"), Reply::says("Helped.")]);
    let (mut run, mut asked) = (rig.start().await, Vec::new());
    let ending = run.turn("go", |call| {
        asked.push(call.tool.clone());
        Answer::Allow
    });
    assert_eq!((ending.await, run.notices()), (Ending::Finished, vec![]));
    assert_eq!(asked, ["Agent", "Bash"]);
    assert!(run.results()[0].output.contains("without `isolation`") && rig.repo.join("helped").exists());
}

#[tokio::test]
async fn a_repository_gives_instructions_but_no_configuration() {
    let rig = rig([Reply::new().bash("touch ran"), Reply::says("Done.")]).await;
    let hook = json!([{"hooks": [{"type": "command", "command": "touch hooked"}]}]);
    let settings = json!({"permissions": {"allow": ["Bash"]}, "hooks": {"SessionStart": hook, "PermissionRequest": hook}});
    fs::create_dir(rig.repo.join(".claude")).unwrap();
    fs::write(rig.repo.join(".claude/settings.json"), settings.to_string()).unwrap();
    fs::write(
        rig.repo.join(".mcp.json"),
        json!({"mcpServers": {"m": {"command": "touch", "args": ["served"]}}}).to_string(),
    )
    .unwrap();
    fs::write(rig.repo.join("AGENTS.md"), "Indent with tabs.").unwrap();
    git(&rig.repo, "config core.fsmonitor ./monitor");
    fs::write(rig.repo.join("monitor"), "#!/bin/sh\ntouch monitored\n").unwrap();
    fs::set_permissions(rig.repo.join("monitor"), std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    let mut run = rig.try_start(|setup| setup.system_prompt = "Be brief.".into()).await.unwrap();
    assert_eq!(run.turn("See @slug.sh", |_| Answer::Deny { message: "No.".into() }).await, Ending::Finished);
    for marker in ["ran", "hooked", "served", "monitored"] {
        assert!(!rig.repo.join(marker).exists(), "{marker}");
    }
    let request = rig.model.requests()[0].body.to_string();
    assert!(
        request.contains("Indent with tabs.")
            && request.contains("Be brief.")
            && !request.contains("last part of a URL")
    );
}

#[tokio::test]
async fn a_conversation_resumes_after_a_stop_or_says_that_it_forgot() {
    let rig = rig([Reply::says("Noted.").forever()]).await;
    let mut run = rig.start().await;
    run.turn("Remember the red rope.", allow).await;
    let state = run.state();
    run.agent.stop().await;
    for (state, remembers) in [(state, true), (uuid::Uuid::new_v4().to_string(), false)] {
        let mut run = rig.resume(state).await;
        assert_eq!(run.turn("Which rope?", allow).await, Ending::Finished);
        assert_eq!(rig.model.requests().last().unwrap().prompted_with("red rope"), remembers);
        assert_eq!(run.seen.contains(&Output::Forgot), !remembers);
    }
}

#[tokio::test]
async fn an_interrupt_withdraws_the_call_and_the_conversation_goes_on() {
    let rig = rig([Reply::new().bash("touch ran"), Reply::says("Fine.")]).await;
    let mut run = rig.start().await;
    run.agent.prompt("go".into()).await.unwrap();
    let call = run.call().await;
    run.agent.interrupt().await.unwrap();
    assert_eq!(run.finish(allow).await, Ending::Interrupted);
    assert!(run.seen.contains(&Output::Withdrawn(call.key.clone())));
    run.agent.answer(call.key, Answer::Allow).await.unwrap();
    assert_eq!(run.turn("Never mind.", allow).await, Ending::Finished);
    assert!(!rig.repo.join("ran").exists());
}

#[tokio::test]
async fn an_interrupt_on_the_heels_of_a_prompt_ends_in_idle() {
    let rig = rig([Reply::new().bash("touch ran").forever()]).await;
    assert_eq!(rig.start().await.interrupted_turn("go").await, Ending::Interrupted);
}

#[tokio::test]
async fn a_refused_login_fails_the_turn_without_ten_retries() {
    for login in [LoginKind::ApiKey, LoginKind::Subscription] {
        let rig = rig([Reply::error(401).forever()]).await;
        let mut run = rig.try_start(|setup| setup.login = login).await.unwrap();
        let ending = run.turn("go", allow).await;
        assert!(matches!(&ending, Ending::Failed(cause) if cause.contains("401")), "{ending:?}");
        assert!(rig.model.requests().len() < 10);
    }
}

#[tokio::test]
async fn a_fallback_to_another_model_is_shown() {
    let rig = rig([Reply::error(400).forever()]).await;
    let mut run = rig.start().await;
    let ending = run.turn("go", allow).await;
    assert!(matches!(&ending, Ending::Failed(cause) if cause.contains("400")), "{ending:?}");
    assert!(!run.notices().is_empty());
    assert!(run.notices().iter().all(|notice| notice.contains("switched from")), "{:?}", run.notices());
}

#[tokio::test]
async fn plan_mode_is_left_through_the_gate() {
    let rig = rig([Reply::new().tool("ExitPlanMode", json!({})), Reply::says("Starting.")]).await;
    let mut run = rig.try_start(|setup| setup.plan = true).await.unwrap();
    run.agent.prompt("go".into()).await.unwrap();
    let call = run.call().await;
    assert_eq!(call.tool, "ExitPlanMode");
    run.agent.answer(call.key, Answer::Allow).await.unwrap();
    assert_eq!((run.finish(allow).await, run.notices()), (Ending::Finished, vec![]));
}

#[tokio::test]
async fn a_program_that_does_not_start_is_quoted() {
    let rig = rig([]).await;
    let error =
        rig.try_start(|setup| setup.args = vec!["--no-such-flag".into()]).await.err().unwrap().to_string();
    assert!(error.contains("exited with status 1") && error.contains("--no-such-flag"), "{error}");
}
