use belay_proto::*;
use tonic::Code;

use crate::{
    fake_node::{FakeNode, inventory, status},
    rig::{Rig, Watcher, by_id, ok, refused},
};

on_both_databases!(
    agents_are_seeded_once_with_claude_code_as_the_default,
    adding_an_agent_takes_over_an_untouched_seeded_one,
    settings_are_checked_and_tidied,
    there_is_always_one_default,
    a_renamed_team_agent_captures_no_personal_one,
    an_agent_that_cannot_run_says_why,
    an_agents_state_follows_its_runs,
);

fn named(name: &str) -> Agent {
    Agent { name: name.into(), backend: Backend::ClaudeCode.into(), ..Default::default() }
}

async fn names(rig: &Rig) -> Vec<String> {
    let agents = ok(rig.agents().list(Empty {}).await).agents;
    agents.into_iter().map(|agent| agent.name + if agent.is_default { "*" } else { "" }).collect()
}

/// On Postgres an announcement trails its commit, so older states may come first.
async fn announced(watcher: &mut Watcher, state: AgentState, problem: &str) {
    let matches = |agent: &Agent| {
        agent.state() == state
            && agent.problem.contains(problem)
            && agent.problem.is_empty() == problem.is_empty()
    };
    let wanted =
        |change| matches!(change, change::Body::Agents(list) if matches(&list.agents[0])).then_some(());
    watcher.until(wanted).await
}

async fn agents_are_seeded_once_with_claude_code_as_the_default(rig: &mut Rig) {
    drop(FakeNode::with(rig, inventory(&[])).await);
    let demo = ok(rig.agents().save(named(belay_proto::DEMO_AGENT)).await);
    let both = inventory(&[Backend::Codex, Backend::ClaudeCode]);
    drop(FakeNode::with(rig, both.clone()).await);
    ok(rig.agents().delete(by_id(&demo.id)).await);
    assert_eq!(names(rig).await, ["claude-code*", "codex"]);

    ok(rig.agents().delete(by_id("claude-code")).await);
    ok(rig.agents().delete(by_id("codex")).await);
    drop(FakeNode::with(rig, both).await);
    assert_eq!(names(rig).await, [""; 0]);
}

async fn adding_an_agent_takes_over_an_untouched_seeded_one(rig: &mut Rig) {
    let _node = FakeNode::connect(rig).await;
    let added = ok(rig.agents().save(Agent { model: "opus".into(), ..named("claude-code") }).await);
    assert_eq!((added.model.as_str(), names(rig).await), ("opus", vec!["claude-code*".to_owned()]));
    refused(rig.agents().save(named("Claude-Code")).await, Code::AlreadyExists, "choose another name");
}

async fn settings_are_checked_and_tidied(rig: &mut Rig) {
    let at = |url: &str| Agent { base_url: url.into(), ..named("a") };
    for (agent, words) in [
        (named(" "), "name is empty"),
        (named("a\nb"), "line break"),
        (Agent { backend: 0, ..named("a") }, "no backend"),
        (Agent { backend: Backend::Acp.into(), ..named("a") }, "needs a command"),
        (Agent { command: vec!["sh".into()], ..named("a") }, "only an acp agent"),
        (Agent { permission_mode: 9, ..named("a") }, "permission mode"),
        (at("api.example.com"), "not an http(s) URL"),
        (at("https://me:word@api.example.com"), "credentials"),
        (at("https://api.example.com/?key=1"), "query"),
    ] {
        refused(rig.agents().save(agent).await, Code::InvalidArgument, words);
    }
    let saved = ok(rig.agents().save(at(" https://API.example.com:8443/v1/ ")).await);
    assert_eq!(saved.base_url, "https://api.example.com:8443");
    let edited = ok(rig.agents().save(Agent { id: saved.id.clone(), ..at("http://example.com/llm/") }).await);
    assert_eq!(
        (edited.id, edited.base_url.as_str(), edited.is_default),
        (saved.id, "http://example.com/llm", true)
    );
}

async fn a_renamed_team_agent_captures_no_personal_one(rig: &mut Rig) {
    let member = rig.colleague().await;
    let team = ok(member.agents().save(named("team")).await);
    let own = ok(rig.agents().save(Agent { personal: true, ..named("mine") }).await);
    for name in ["mine", &own.id] {
        ok(member.agents().save(Agent { id: team.id.clone(), ..named(name) }).await);
        let task = CreateTask { title: "Work".into(), agent: name.into(), ..Default::default() };
        assert_eq!(ok(rig.tasks().create(task).await).agent_id, own.id);
    }
}

async fn there_is_always_one_default(rig: &mut Rig) {
    for name in ["a", "b", "c"] {
        ok(rig.agents().save(Agent { is_default: true, ..named(name) }).await);
    }
    assert_eq!(names(rig).await, ["a*", "b", "c"]);
    assert!(ok(rig.agents().make_default(by_id("C")).await).is_default);
    assert_eq!(names(rig).await, ["a", "b", "c*"]);
    ok(rig.agents().delete(by_id("c")).await);
    assert_eq!(names(rig).await, ["a*", "b"]);
}

async fn an_agent_that_cannot_run_says_why(rig: &mut Rig) {
    let agent =
        ok(rig.agents().save(Agent { base_url: "https://example.com".into(), ..named("my agent") }).await);
    let mut watcher = rig.watch().await;
    let node = FakeNode::with(rig, inventory(&[])).await;
    announced(&mut watcher, AgentState::Error, "not on the node's PATH").await;

    // The environment's key is for the backend's own provider only.
    node.report(inventory(&[Backend::ClaudeCode]));
    announced(&mut watcher, AgentState::Error, "`belay agent login 'my agent'`").await;
    node.report(Inventory { logins: vec![agent.id], ..inventory(&[Backend::ClaudeCode]) });
    announced(&mut watcher, AgentState::Idle, "").await;

    let acp = Agent { backend: Backend::Acp.into(), command: vec!["agent".into()], ..named("acp") };
    assert_eq!(ok(rig.agents().save(acp).await).state(), AgentState::Idle);
}

async fn an_agents_state_follows_its_runs(rig: &mut Rig) {
    let (mut node, task, session) = rig.working().await;
    refused(rig.agents().delete(by_id("claude-code")).await, Code::FailedPrecondition, "stop its tasks");

    let mut watcher = rig.watch().await;
    node.emit(&session, [status(SessionState::Failed, 1, "429")]).await;
    announced(&mut watcher, AgentState::Error, "its latest run failed: 429").await;
    ok(rig.tasks().start(by_id(&task.id)).await);
    announced(&mut watcher, AgentState::Working, "").await;
    node.emit(&session, [status(SessionState::Finished, 2, "")]).await;
    announced(&mut watcher, AgentState::Idle, "").await;
}
