use belay_proto::*;
use tonic::Code::{FailedPrecondition, NotFound, PermissionDenied};

use crate::{
    fake_node::{FakeNode, asked, inventory, status, text},
    rig::{Rig, User, by_id, ok, refused},
};

on_both_databases!(
    a_task_runs_on_its_assignees_node_unless_one_is_named,
    only_the_node_itself_names_its_delegates,
    only_its_own_people_edit_a_task,
    a_queued_task_does_not_start_for_someone_who_lost_the_node,
    a_private_task_is_in_nobody_elses_changes,
    a_task_that_turns_private_is_followed_no_further,
);

fn placed(placement: Placement) -> CreateTask {
    CreateTask { title: "Placed".into(), placement: Some(placement), ..Default::default() }
}

fn assignee(who: &str) -> Placement {
    Placement { assignee: Some(who.into()), ..Default::default() }
}

fn private() -> Placement {
    Placement { private: Some(true), ..Default::default() }
}

async fn place(by: &User, task: &Task, placement: Placement) -> Result<Task, tonic::Status> {
    let update = UpdateTask { id: task.id.clone(), placement: Some(placement), ..Default::default() };
    Ok(by.tasks().update(update).await?.into_inner())
}

async fn a_task_runs_on_its_assignees_node_unless_one_is_named(rig: &mut Rig) {
    // Their first node never connects.
    let member = rig.colleague().await.with_node().await;
    let task = ok(rig.tasks().create(placed(assignee("MEMBER@example.invalid"))).await);
    let mut theirs = FakeNode::connect(&member).await;
    let mut ours = FakeNode::with(rig, Inventory { name: "desk".into(), ..inventory(&[]) }).await;
    refused(rig.tasks().start(by_id(&task.id)).await, PermissionDenied, "its owner");
    ok(member.tasks().start(by_id(&task.id)).await);
    let first = theirs.take_prompt().await.0.session_id;

    let desk = || Placement { node: Some("Desk".into()), ..Default::default() };
    refused(place(&member, &task, desk()).await, FailedPrecondition, "stop it before moving");
    ok(member.tasks().stop(by_id(&task.id)).await);
    place(&member, &task, desk()).await.unwrap();
    refused(member.tasks().start(by_id(&task.id)).await, PermissionDenied, "its owner");
    ok(rig.tasks().start(by_id(&task.id)).await);
    assert_ne!(ours.take_prompt().await.0.session_id, first);

    let nodeless = rig.joined("nodeless@example.invalid", Role::Member).await;
    let task = nodeless.add_task("Later", false).await;
    refused(nodeless.tasks().start(by_id(&task.id)).await, FailedPrecondition, "you have no node");
    refused(place(&nodeless, &task, assignee("nobody")).await, NotFound, "belay member list");
    assert_eq!(
        place(&nodeless, &task, assignee("member")).await.unwrap().node_owner_id,
        member.me().await.id
    );
}

async fn only_the_node_itself_names_its_delegates(rig: &mut Rig) {
    let member = rig.colleague().await;
    let (mut node, task, session) = member.working().await;
    let request = Request { id: "a1".into(), grants: vec![Default::default()], ..Default::default() };
    node.emit(&session, [event::Body::Asked(request)]).await;
    let message = SendMessage { id: task.id.clone(), text: "More".into() };
    let allow = |scope: GrantScope| Decision {
        approval_id: "a1".into(),
        allow: true,
        scope: scope.into(),
        ..Default::default()
    };
    refused(rig.tasks().send(message.clone()).await, PermissionDenied, "its owner");
    refused(rig.approvals().decide(allow(GrantScope::Once)).await, PermissionDenied, "its owner");
    let the_task = || Ref { id: task.id.clone() };
    refused(rig.terminals().screen(the_task()).await, PermissionDenied, "its owner");

    let mut watcher = rig.watch().await;
    node.report(Inventory { delegates: vec![rig.me().await.id], ..inventory(&[]) });
    let delegated = |node: Node| node.inventory.filter(|inventory| !inventory.delegates.is_empty());
    watcher.until(|change| if let change::Body::Node(node) = change { delegated(node) } else { None }).await;
    ok(rig.tasks().send(message).await);
    assert_eq!(node.take_prompt().await.1, "More");
    refused(rig.terminals().open(the_task()).await, PermissionDenied, "only the node's owner");
    let pane = query_result::Body::Reply(Reply { body: Some(reply::Body::Text("pane".into())) });
    let (seen, _) = tokio::join!(async { rig.terminals().screen(the_task()).await }, node.answer(pane));
    assert_eq!(ok(seen).text, "pane");
    refused(rig.approvals().decide(allow(GrantScope::Node)).await, PermissionDenied, "for good");
    ok(rig.approvals().decide(allow(GrantScope::Session)).await);
    let secrets = Query { body: Some(query::Body::ListSecrets(Empty {})) };
    refused(
        rig.nodes().ask(AskNode { node_id: task.node_id, query: Some(secrets) }).await,
        PermissionDenied,
        "its owner",
    );
}

async fn only_its_own_people_edit_a_task(rig: &mut Rig) {
    let member = rig.colleague().await;
    let mut node = FakeNode::connect(&member).await;
    let retitle = |task: &Task, title: &str| UpdateTask {
        id: task.id.clone(),
        title: Some(title.into()),
        ..Default::default()
    };
    let theirs = member.add_task("Theirs", false).await;
    refused(rig.tasks().update(retitle(&theirs, "Mine")).await, PermissionDenied, "creator or assignee");
    refused(place(rig, &theirs, assignee(&rig.me().await.id)).await, PermissionDenied, "creator or assignee");

    let given = ok(rig.tasks().create(placed(assignee("member"))).await);
    ok(rig.tasks().update(retitle(&given, "Before")).await);
    ok(member.tasks().start(by_id(&given.id)).await);
    node.take_prompt().await;
    refused(rig.tasks().update(retitle(&given, "After")).await, PermissionDenied, "its owner");
    ok(rig.tasks().update(retitle(&given, "Before")).await);
    assert_eq!(ok(member.tasks().update(retitle(&given, "After")).await).title, "After");
}

async fn a_queued_task_does_not_start_for_someone_who_lost_the_node(rig: &mut Rig) {
    let removed = rig.joined("removed@example.invalid", Role::Member).await;
    let dismissed = rig.joined("dismissed@example.invalid", Role::Member).await;
    let delegates = vec![removed.me().await.id, dismissed.me().await.id];
    let desk = |delegates: &[String]| Inventory {
        name: "desk".into(),
        delegates: delegates.to_vec(),
        ..inventory(&[Backend::ClaudeCode])
    };
    let node = FakeNode::with(rig, desk(&delegates)).await;
    let first = rig.add_task("First", false).await;
    let on_desk = placed(Placement { node: Some("desk".into()), ..Default::default() });
    let queued = CreateTask { after: vec![first.id.clone()], start: true, ..on_desk };
    let tasks =
        [ok(removed.tasks().create(queued.clone()).await), ok(dismissed.tasks().create(queued).await)];

    ok(rig.tenants().remove_member(by_id("removed")).await);
    let mut watcher = rig.watch().await;
    node.report(desk(&delegates[..1]));
    let reported = |node: Node| node.inventory.filter(|inventory| inventory.delegates.len() == 1);
    watcher.until(|change| if let change::Body::Node(node) = change { reported(node) } else { None }).await;
    ok(rig.tasks().complete(by_id(&first.id)).await);
    for task in tasks {
        let task = rig.task(&task.id).await;
        assert_eq!((task.status(), task.session_ids.len()), (TaskStatus::NotStarted, 0));
        assert!(task.reason.contains("may no longer work"), "{}", task.reason);
    }
}

async fn a_private_task_is_in_nobody_elses_changes(rig: &mut Rig) {
    let member = rig.colleague().await;
    let mut node = FakeNode::connect(&member).await;
    let (mut admins, mut own) = (rig.watch().await, member.watch().await);
    let task = ok(member.tasks().create(CreateTask { start: true, ..placed(private()) }).await);
    let session = node.take_command().await.session_id;
    node.emit(&session, [asked("a1"), status(SessionState::Failed, 1, "Placed")]).await;
    own.until(|change| matches!(change, change::Body::Approval(_)).then_some(())).await;

    let after = CreateTask { title: "Open".into(), after: vec![task.id], start: true, ..Default::default() };
    let open = ok(member.tasks().create(after).await);
    loop {
        let change = admins.next().await;
        assert!(!format!("{change:?}").contains("Placed"), "{change:?}");
        if matches!(change, change::Body::Task(task) if task.id == open.id) {
            break;
        }
    }
}

async fn a_task_that_turns_private_is_followed_no_further(rig: &mut Rig) {
    let member = rig.colleague().await;
    let (mut node, task, session) = member.working().await;
    let mut follow = ok(rig.transcripts().follow(Cursor { session_id: session.clone(), after: 0 }).await);
    let mut watcher = rig.watch().await;
    refused(place(rig, &task, private()).await, PermissionDenied, "creator or assignee");
    let takeover = Placement { private: Some(true), ..assignee(&rig.me().await.id) };
    refused(place(rig, &task, takeover).await, PermissionDenied, "creator or assignee");

    place(&member, &task, private()).await.unwrap();
    watcher.until(|change| matches!(change, change::Body::Reload(_)).then_some(())).await;
    refused(follow.message().await, NotFound, "no such session");
    node.emit(&session, [text("a")]).await;
    assert_eq!(member.transcript(&session).await.len(), 1);
    assert_eq!(ok(rig.tasks().list(ListTasks::default()).await).tasks, []);
}
