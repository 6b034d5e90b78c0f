use belay_proto::{SessionState::Finished, TaskStatus::*, *};
use tonic::Code;

use crate::{
    fake_node::{FakeNode, one_worktree, status},
    rig::{Rig, User, by_id, eventually, ok, refused},
};

on_both_databases!(
    every_kind_of_start_keeps_to_the_limit_and_the_most_urgent_goes_next,
    auto_run_starts_only_what_the_nodes_own_people_wrote,
    an_automatic_start_waits_for_its_node_and_its_snooze,
    subtasks_run_in_order_and_then_their_parent,
    subtasks_wait_for_what_their_parent_waits_for_and_share_its_base,
    auto_complete_waits_for_required_outputs_and_releases_dependents,
    a_parent_in_review_hears_how_its_subtasks_ended,
    a_successor_branches_from_verified_work_only_if_it_is_set_to,
    a_pass_holds_only_for_the_work_that_was_checked,
    a_queued_message_goes_out_before_the_task_counts_as_done,
    a_parent_stops_and_starts_again_with_the_subtasks_that_were_under_way,
    errands_wait_for_a_place_and_take_one,
);

fn assigned(title: &str) -> CreateTask {
    CreateTask { title: title.into(), agent: "claude-code".into(), ..Default::default() }
}

async fn add(user: &User, wanted: CreateTask) -> Task {
    ok(user.tasks().create(wanted).await)
}

async fn pace(user: &User, auto_run: bool, limit: u32) {
    let change = PaceChange { auto_run: Some(auto_run), limit: Some(limit), ..Default::default() };
    ok(user.scheduler().set_pace(change).await);
}

/// Has the node take its next prompt and finish that turn. Returns the prompt's text.
async fn work(node: &mut FakeNode) -> String {
    loop {
        let command = node.take_command().await;
        if let Some(command::Body::Prompt(prompt)) = command.body {
            node.emit(&command.session_id, [status(Finished, command.run, "")]).await;
            return prompt.message.unwrap().text;
        }
    }
}

async fn pass(node: &mut FakeNode, verify: Command) {
    assert_eq!(verify.body, Some(command::Body::Verify(Empty {})));
    let results = vec![CheckResult { outcome: check_result::Outcome::Passed.into(), ..Default::default() }];
    let checks = Some(CheckReport { results, ..Default::default() });
    let passed = SessionStatus { state: Finished.into(), run: verify.run, checks, ..Default::default() };
    node.emit(&verify.session_id, [event::Body::Status(passed)]).await;
}

#[track_caller]
fn waits(task: &Task, words: &str) {
    assert!(task.status() == NotStarted && task.reason.contains(words), "{task:?}");
}

async fn every_kind_of_start_keeps_to_the_limit_and_the_most_urgent_goes_next(rig: &mut Rig) {
    let mut node = FakeNode::connect(rig).await;
    let reviewed = rig.add_task("Reviewed", true).await;
    work(&mut node).await;
    pace(rig, true, 1).await;
    assert_eq!(add(rig, assigned("Automatic")).await.status(), AgentWorking);
    waits(&rig.add_task("Asked", true).await, "runs 1 at once");
    waits(&ok(rig.tasks().send(SendMessage { id: reviewed.id, text: "More".into() }).await), "a place");
    let unsorted =
        add(rig, CreateTask { kind: TaskKind::Manual.into(), title: "Sort".into(), ..Default::default() })
            .await;
    refused(rig.tasks().triage(by_id(&unsorted.id)).await, Code::FailedPrecondition, "runs 1 at once");
    let stopped = add(rig, assigned("Stopped")).await;
    ok(rig.tasks().stop(by_id(&stopped.id)).await);
    add(rig, CreateTask { priority: Some(Priority::Critical.into()), ..assigned("Urgent") }).await;
    let queue = ok(rig.scheduler().overview(Empty {}).await);
    assert_eq!((queue.lanes[0].working, queue.lanes[0].waiting, &*queue.waiting[0].title), (1, 3, "Urgent"));

    for expected in ["Automatic", "Urgent", "More", "Asked"] {
        assert_eq!(work(&mut node).await, expected);
    }
    assert_eq!(rig.task(&stopped.id).await.status(), Cancelled);

    pace(rig, false, 0).await;
    let one_agent = PaceChange { agent: "claude-code".into(), limit: Some(1), ..Default::default() };
    ok(rig.scheduler().set_pace(one_agent).await);
    rig.add_task("First", true).await;
    waits(&rig.add_task("Second", true).await, "its agent");
}

async fn auto_run_starts_only_what_the_nodes_own_people_wrote(rig: &mut Rig) {
    let member = rig.colleague().await;
    let mut node = FakeNode::connect(&member).await;
    let own = add(&member, assigned("Own")).await;
    assert_eq!((own.status(), own.queued()), (NotStarted, Queued::No));
    let switch = PaceChange { node: own.node_id.clone(), auto_run: Some(true), ..Default::default() };
    refused(rig.scheduler().set_pace(switch).await, Code::PermissionDenied, "owner");

    let placement = Some(Placement { assignee: Some("member".into()), ..Default::default() });
    let automation = Some(Automation { auto_start: Some(true), ..Default::default() });
    let given =
        add(rig, CreateTask { placement, automation, title: "Given".into(), ..Default::default() }).await;
    pace(&member, true, 0).await;
    assert_eq!(work(&mut node).await, "Own");
    waits(&rig.task(&given.id).await, "its node's owner");

    let assign = |agent: &str| UpdateTask {
        id: given.id.clone(),
        agent: Some(agent.into()),
        start_on_assign: true,
        ..Default::default()
    };
    waits(&ok(rig.tasks().update(assign("claude-code")).await), "its node's owner");
    waits(&ok(member.tasks().update(assign("")).await), "its node's owner");
    assert_eq!(ok(member.tasks().update(assign("claude-code")).await).status(), AgentWorking);
}

async fn an_automatic_start_waits_for_its_node_and_its_snooze(rig: &mut Rig) {
    drop(FakeNode::connect(rig).await);
    eventually(async || (!ok(rig.nodes().list(Empty {}).await).nodes[0].online).then_some(())).await;
    rig.restart().await;
    pace(rig, true, 0).await;
    let now = jiff::Timestamp::now().as_millisecond();
    let later = add(rig, CreateTask { snoozed_until: now + 3_600_000, ..assigned("Later") }).await;
    waits(&later, "snooze");
    waits(&add(rig, assigned("Now")).await, "offline");
    rig.restart().await;

    let mut node = FakeNode::connect(rig).await;
    assert_eq!(work(&mut node).await, "Now");
    let soon = jiff::Timestamp::now().as_millisecond() + 500;
    ok(rig
        .tasks()
        .update(UpdateTask { id: later.id, snoozed_until: Some(soon), ..Default::default() })
        .await);
    assert_eq!(work(&mut node).await, "Later");
    assert!(jiff::Timestamp::now().as_millisecond() >= soon);
}

async fn subtasks_run_in_order_and_then_their_parent(rig: &mut Rig) {
    let mut node = FakeNode::connect(rig).await;
    let parent = rig.add_task("Parent", false).await;
    let below = |title| CreateTask { parent: parent.id.clone(), ..assigned(title) };
    let (second, first) = (add(rig, below("Second")).await, add(rig, below("First")).await);
    ok(rig.tasks().order_subtasks(SubtaskOrder { id: parent.id.clone(), subtasks: vec![first.id] }).await);

    waits(&ok(rig.tasks().start(by_id(&parent.id)).await), "its subtask \"First\"");
    waits(&rig.task(&second.id).await, "its turn");
    assert!(work(&mut node).await.starts_with("First"));
    assert!(work(&mut node).await.starts_with("Second"));
    let told = work(&mut node).await;
    assert!(
        told.starts_with("Parent") && told.contains("- Second") && told.contains("ready_for_review"),
        "{told}"
    );
}

async fn subtasks_wait_for_what_their_parent_waits_for_and_share_its_base(rig: &mut Rig) {
    let mut node = FakeNode::connect(rig).await;
    let (design, base) = (
        rig.add_task("Design", false).await,
        StartingPoint { revision: "v1".into(), task_id: String::new() },
    );
    let wanted =
        CreateTask { after: vec![design.id.clone()], base: Some(base.clone()), ..assigned("Parent") };
    let parent = add(rig, wanted).await;
    let below = |title| CreateTask { parent: parent.id.clone(), ..assigned(title) };
    let (build, study) = (add(rig, below("Build")).await, add(rig, below("Study")).await);
    assert_eq!(build.base, Some(base));
    let after = Some(update_task::Strings { values: vec![study.id] });
    ok(rig.tasks().update(UpdateTask { id: design.id.clone(), after, ..Default::default() }).await);

    ok(rig.tasks().start(by_id(&parent.id)).await);
    assert_eq!(work(&mut node).await, "Study", "the parent's dependency waits for this one");
    waits(&rig.task(&build.id).await, "\"Design\"");
    ok(rig.tasks().complete(by_id(&design.id)).await);
    assert_eq!(work(&mut node).await, "Build");
}

async fn auto_complete_waits_for_required_outputs_and_releases_dependents(rig: &mut Rig) {
    let mut node = FakeNode::connect(rig).await;
    let automation =
        Some(Automation { auto_start: Some(true), auto_complete: Some(true), ..Default::default() });
    let outputs = vec![OutputField { name: "answer".into(), required: true, ..Default::default() }];
    let first = add(rig, CreateTask { automation, outputs, ..assigned("First") }).await;
    let next = add(rig, CreateTask { automation, after: vec![first.id.clone()], ..assigned("Next") }).await;
    work(&mut node).await;
    assert_eq!(rig.task(&first.id).await.status(), ReadyForReview);
    waits(&rig.task(&next.id).await, "\"First\"");

    let outputs = vec![task_outputs::Output { name: "answer".into(), values: vec!["42".into()] }];
    let done =
        ok(rig.tasks().submit_outputs(TaskOutputs { id: first.id, outputs, ..Default::default() }).await);
    assert_eq!((done.status(), work(&mut node).await), (Completed, "Next".into()));
    assert_eq!(rig.task(&next.id).await.status(), Completed);
}

async fn a_parent_in_review_hears_how_its_subtasks_ended(rig: &mut Rig) {
    let mut node = FakeNode::connect(rig).await;
    pace(rig, true, 1).await;
    let automation = Some(Automation { auto_complete: Some(true), ..Default::default() });
    let parent = add(rig, CreateTask { automation, ..assigned("Parent") }).await;
    let part = add(rig, CreateTask { parent: parent.id.clone(), ..assigned("Part") }).await;
    assert_eq!(part.status(), AgentWorking, "it runs in its parent's place");

    assert_eq!(work(&mut node).await, "Parent");
    assert_eq!(rig.task(&parent.id).await.status(), ReadyForReview);
    work(&mut node).await;
    assert!(work(&mut node).await.contains("- Part"));
    assert_eq!([rig.task(&parent.id).await.status(), rig.task(&part.id).await.status()], [Completed; 2]);
}

async fn a_successor_branches_from_verified_work_only_if_it_is_set_to(rig: &mut Rig) {
    let mut node = FakeNode::connect(rig).await;
    let in_app = |title| CreateTask { repos: vec!["/src/app".into()], start: true, ..assigned(title) };
    let run = Some(RunPlan { verify: true, ..Default::default() });
    let first = add(rig, CreateTask { run, ..in_app("First") }).await;
    let patient = add(rig, CreateTask { after: vec![first.id.clone()], ..in_app("Patient") }).await;
    let automation = Some(Automation { after_verified: Some(true), ..Default::default() });
    let eager = add(rig, CreateTask { after: vec![first.id.clone()], automation, ..in_app("Eager") }).await;

    let session = node.take_command().await.session_id;
    node.emit(&session, [one_worktree(), status(Finished, 1, "")]).await;
    waits(&rig.task(&eager.id).await, "to be verified");
    let verify = node.take_command().await;
    pass(&mut node, verify).await;

    let Some(command::Body::Prompt(prompt)) = node.take_command().await.body else { panic!("no prompt") };
    let assignment = prompt.assignment.unwrap();
    assert_eq!((assignment.task_id, assignment.base.unwrap().task_id), (eager.id, first.id));
    waits(&rig.task(&patient.id).await, "to be completed");
}

fn verified(title: &str) -> CreateTask {
    CreateTask { run: Some(RunPlan { verify: true, ..Default::default() }), start: true, ..assigned(title) }
}

async fn a_pass_holds_only_for_the_work_that_was_checked(rig: &mut Rig) {
    let mut node = FakeNode::connect(rig).await;
    let passed = async |node: &mut FakeNode| {
        let id = add(rig, verified("Work")).await.id;
        work(node).await;
        let verify = node.take_command().await;
        pass(node, verify).await;
        assert!(rig.task(&id).await.is_verified());
        id
    };

    let id = passed(&mut node).await;
    let done = query_result::Body::Reply(Reply::default());
    for (kind, answer, holds) in [
        (git_action::Kind::Push(Empty {}), done.clone(), true),
        (git_action::Kind::Rewind(9), query_result::Body::Error("no such checkpoint".into()), true),
        (git_action::Kind::Rewind(0), done, false),
    ] {
        let action = GitAction { task_id: id.clone(), kind: Some(kind), ..Default::default() };
        let query = Some(Query { body: Some(query::Body::Git(action)) });
        let asking = async { rig.nodes().ask(AskNode { query, ..Default::default() }).await.ok() };
        tokio::join!(asking, node.answer(answer));
        assert_eq!(rig.task(&id).await.is_verified(), holds);
    }
    let automation = Some(Automation { auto_complete: Some(true), ..Default::default() });
    let rewound = ok(rig.tasks().update(UpdateTask { id, automation, ..Default::default() }).await);
    assert_eq!(rewound.status(), ReadyForReview);

    let (id, run) = (passed(&mut node).await, Some(RunPlan { review: true, ..Default::default() }));
    assert!(!ok(rig.tasks().update(UpdateTask { id, run, ..Default::default() }).await).is_verified());

    let id = passed(&mut node).await;
    ok(rig.tasks().send(SendMessage { id: id.clone(), text: "More".into() }).await);
    ok(rig.tasks().stop(by_id(&id)).await);
    assert!(!ok(rig.tasks().complete(by_id(&id)).await).is_verified());
}

async fn a_queued_message_goes_out_before_the_task_counts_as_done(rig: &mut Rig) {
    let mut node = FakeNode::connect(rig).await;
    let id = add(rig, verified("First")).await.id;
    let automation = Some(Automation { after_verified: Some(true), ..Default::default() });
    let next =
        add(rig, CreateTask { after: vec![id.clone()], automation, start: true, ..assigned("Next") }).await;
    let queue =
        async |text: &str| ok(rig.queue().add(SendMessage { id: id.clone(), text: text.into() }).await);

    queue("During the turn").await;
    assert_eq!([work(&mut node).await, work(&mut node).await], ["First", "During the turn"]);
    let verify = node.take_command().await;
    queue("During the checks").await;
    pass(&mut node, verify).await;
    waits(&rig.task(&next.id).await, "to be verified");
    assert_eq!(work(&mut node).await, "During the checks");

    let verify = node.take_command().await;
    pass(&mut node, verify).await;
    assert_eq!(work(&mut node).await, "Next");
}

async fn a_parent_stops_and_starts_again_with_the_subtasks_that_were_under_way(rig: &mut Rig) {
    let (_node, parent, _) = rig.working().await;
    let below = |parent: &Task, start| CreateTask { parent: parent.id.clone(), start, ..assigned("Part") };
    let working = add(rig, below(&parent, true)).await;
    let deeper = add(rig, below(&working, true)).await;
    let (queued, unasked) = (add(rig, below(&parent, true)).await, add(rig, below(&parent, false)).await);
    waits(&queued, "its turn");

    let unwanted = add(rig, below(&parent, true)).await;
    ok(rig.tasks().stop(by_id(&unwanted.id)).await);
    let standing = async || {
        let tasks = [&working, &deeper, &queued, &unasked, &unwanted].map(|task| rig.task(&task.id));
        Vec::from_iter(futures::future::join_all(tasks).await.iter().map(Task::status))
    };

    ok(rig.tasks().stop(by_id(&parent.id)).await);
    assert_eq!(standing().await, [Cancelled, Cancelled, Cancelled, NotStarted, Cancelled]);
    ok(rig.tasks().start(by_id(&parent.id)).await);
    assert_eq!(standing().await, [AgentWorking, AgentWorking, NotStarted, NotStarted, Cancelled]);
    waits(&rig.task(&queued.id).await, "its turn");
}

async fn errands_wait_for_a_place_and_take_one(rig: &mut Rig) {
    let (mut node, done, session) = rig.working().await;
    node.emit(&session, [one_worktree(), status(Finished, 1, "")]).await;
    pace(rig, false, 1).await;
    rig.add_task("Busy", true).await;
    let next = rig.add_task("Next", true).await;
    let site = || Worksite { task_id: done.id.clone(), repo: String::new() };
    ok(rig.review().draft_commit_message(site()).await);
    ok(rig.review().resolve_conflicts(site()).await);
    let held = ok(rig.tasks().send(SendMessage { id: done.id.clone(), text: "More".into() }).await);
    waits(&held, "resolves its conflicts");
    assert!(held.errands.iter().all(|errand| errand.reason.contains("runs 1 at once")), "{held:?}");

    assert_eq!(work(&mut node).await, "Busy");
    waits(&rig.task(&next.id).await, "a place");
    let lane = ok(rig.scheduler().overview(Empty {}).await).lanes.remove(0);
    assert_eq!((lane.working, lane.waiting), (1, 3));
    for expected in ["commit message", "conflicts", "More", "Next"] {
        assert!(work(&mut node).await.contains(expected), "{expected}");
    }

    // Neither the task that learns nor its working parent keeps the one place from the errand.
    let parent = rig.add_task("Parent", true).await;
    node.take_prompt().await;
    let part = add(rig, CreateTask { parent: parent.id, start: true, ..assigned("Part") }).await;
    work(&mut node).await;
    let rating = RateTask { id: part.id.clone(), stars: 3, learn: true, ..Default::default() };
    assert_eq!(ok(rig.skills().rate(rating).await).status(), AgentLearning);
    work(&mut node).await;
    assert_eq!(rig.task(&part.id).await.status(), Completed);
}
