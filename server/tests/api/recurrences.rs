use belay_proto::{TaskStatus::*, *};
use prost::Message;
use tonic::Code;

use crate::{
    fake_node::{FakeNode, status},
    rig::{Database, Place, Rig, by_id, eventually, ok, refused},
};

on_both_databases!(
    missed_times_are_caught_up_once_each_even_by_two_replicas,
    a_time_is_skipped_while_the_last_task_works_or_its_agent_is_gone,
    only_its_creator_changes_a_recurrence,
    a_copy_keeps_its_tree_of_subtasks_and_their_dependencies,
    recurrences_and_sources_end_when_their_person_leaves,
);

const DAY: i64 = 86_400_000;

/// Due half a day from now, so that no due time falls within a test.
fn daily(title: &str) -> Recurrence {
    let time = (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(12)).strftime("%R").to_string();
    Recurrence {
        template: Some(CreateTask { title: title.into(), ..Default::default() }),
        timetable: Some(Timetable {
            zone: "UTC".into(),
            time,
            starts: "2020-01-01".into(),
            ..Default::default()
        }),
        auto_start: true,
        ..Default::default()
    }
}

/// Leaves the database as if no server had run for that many due times.
async fn miss(place: &Place, days: i64) {
    let mut db = place.connect().await;
    let rows: Vec<(String, Vec<u8>)> =
        sqlx::query_as("SELECT id, body FROM recurrences").fetch_all(&mut db).await.unwrap();
    for (id, body) in rows {
        let mut recurrence = Recurrence::decode(&*body).unwrap();
        recurrence.next_at -= days * DAY;
        let update = sqlx::query("UPDATE recurrences SET body = $1 WHERE id = $2");
        update.bind(recurrence.encode_to_vec()).bind(id).execute(&mut db).await.unwrap();
    }
    place.execute("UPDATE timers SET due_at = 1").await;
}

async fn once_each_has(rig: &Rig, occurrences: usize) -> Vec<Recurrence> {
    eventually(async || {
        let all = ok(rig.recurrences().list(Empty {}).await).recurrences;
        all.iter().all(|recurrence| recurrence.occurrences.len() >= occurrences).then_some(all)
    })
    .await
}

async fn missed_times_are_caught_up_once_each_even_by_two_replicas(rig: &mut Rig) {
    drop(FakeNode::connect(rig).await);
    let attachments = vec![FileContent { name: "notes.txt".into(), content: b"notes".into() }];
    let model = ok(rig
        .tasks()
        .create(CreateTask { title: "Copied".into(), attachments, ..Default::default() })
        .await);
    ok(rig
        .tasks()
        .create(CreateTask { title: "Step".into(), parent: model.id.clone(), ..Default::default() })
        .await);
    for wanted in [
        Recurrence { catch_up: CatchUp::All.into(), overlap: Overlap::Wait.into(), ..daily("All") },
        Recurrence { catch_up: CatchUp::None.into(), ..daily("None") },
        Recurrence { task_id: model.id.clone(), auto_start: false, ..daily("") },
    ] {
        let saved = ok(rig.recurrences().save(wanted).await);
        assert_eq!(saved.preview.unwrap().next[4].at, saved.next_at + 4 * DAY);
    }
    ok(rig.tasks().delete(by_id(&model.id)).await);
    rig.stop().await;
    miss(&rig.place, 3).await;
    let other = match rig.place.database {
        Database::Postgres => Some(Rig::start(rig.place.clone()).await),
        Database::Sqlite => None,
    };
    rig.restart().await;
    let [all, none, copied] = once_each_has(rig, 1).await.try_into().unwrap();
    if let Some(mut other) = other {
        other.stop().await;
    }
    // As if the server had died before it could set its timers forward.
    miss(&rig.place, 0).await;
    rig.restart().await;

    let mut node = FakeNode::connect(rig).await;
    for occurrence in all.occurrences.iter().rev() {
        let command = node.take_command().await;
        let tasks = ok(rig.tasks().list(ListTasks::default()).await).tasks;
        let working: Vec<_> =
            tasks.iter().filter(|task| task.status() == AgentWorking).map(|task| &task.id).collect();
        assert_eq!((working, tasks.len()), (vec![&occurrence.task_id], 5));
        node.emit(&command.session_id, [status(SessionState::Finished, 1, "")]).await;
    }
    assert_eq!((all.occurrences.len(), &*none.occurrences[0].task_id), (3, ""));
    assert_eq!(copied.occurrences[0].due_at, copied.next_at - DAY);
    let file = TaskFileRef { id: copied.occurrences[0].task_id.clone(), file: "notes.txt".into() };
    ok(rig.recurrences().delete(by_id(&copied.id)).await);
    assert_eq!(ok(rig.tasks().download(file).await).content, b"notes");
}

async fn a_time_is_skipped_while_the_last_task_works_or_its_agent_is_gone(rig: &mut Rig) {
    drop(FakeNode::connect(rig).await);
    let mut wanted = daily("Nightly");
    wanted.template.as_mut().unwrap().agent = "claude-code".into();
    ok(rig.recurrences().save(wanted).await);
    for (count, note) in [(1, ""), (2, "still queued"), (3, "agent")] {
        rig.stop().await;
        miss(&rig.place, 1).await;
        rig.restart().await;
        let past = once_each_has(rig, count).await.remove(0).occurrences;
        assert!(past[0].note.contains(note) && past[0].task_id.is_empty() == (count > 1), "{past:?}");
        if count == 2 {
            ok(rig.tasks().stop(by_id(&past[1].task_id)).await);
            ok(rig.agents().delete(by_id("claude-code")).await);
        }
    }
}

async fn only_its_creator_changes_a_recurrence(rig: &mut Rig) {
    let member = rig.colleague().await;
    refused(member.recurrences().save(daily(" ")).await, Code::InvalidArgument, "the title");
    let mut hidden = daily("Hidden");
    hidden.template.as_mut().unwrap().placement =
        Some(Placement { private: Some(true), ..Default::default() });
    ok(member.recurrences().save(hidden).await);
    let theirs = ok(member.recurrences().save(daily("Theirs")).await);
    assert_eq!(ok(rig.recurrences().list(Empty {}).await).recurrences.len(), 1);

    refused(rig.recurrences().save(theirs.clone()).await, Code::PermissionDenied, "its creator");
    assert_eq!(ok(rig.recurrences().pause(by_id(&theirs.id)).await).next_at, 0);
    refused(rig.recurrences().resume(by_id(&theirs.id)).await, Code::PermissionDenied, "its creator");
    assert_eq!(ok(member.recurrences().resume(by_id(&theirs.id)).await).next_at, theirs.next_at);
    assert_eq!(ok(member.tasks().list(ListTasks::default()).await).tasks, []);
}

async fn a_copy_keeps_its_tree_of_subtasks_and_their_dependencies(rig: &mut Rig) {
    let (outsider, model) = (rig.add_task("Outsider", false).await, rig.add_task("Release", false).await);
    let add = async |title: &str, parent: &Task| {
        let wanted = CreateTask { title: title.into(), parent: parent.id.clone(), ..Default::default() };
        ok(rig.tasks().create(wanted).await)
    };
    let (publish, build) = (add("Publish", &model).await, add("Build", &model).await);
    add("Sign", &build).await;
    let after = Some(update_task::Strings { values: vec![build.id, outsider.id] });
    let automation = Some(Automation { after_verified: Some(true), ..Default::default() });
    ok(rig.tasks().update(UpdateTask { id: publish.id, after, automation, ..Default::default() }).await);
    ok(rig.recurrences().save(Recurrence { task_id: model.id, auto_start: false, ..daily("") }).await);
    rig.stop().await;
    miss(&rig.place, 1).await;
    rig.restart().await;

    let made = once_each_has(rig, 1).await.remove(0).occurrences.remove(0).task_id;
    let tasks = ok(rig.tasks().list(ListTasks::default()).await).tasks;
    let below = |parent: &str, title: &str| {
        tasks.iter().find(|task| task.parent_id == parent && task.title == title).expect(title).clone()
    };
    let (publish, build) = (below(&made, "Publish"), below(&made, "Build"));
    below(&build.id, "Sign");
    assert!(publish.after_verified && publish.subtask_order < build.subtask_order);
    assert_eq!(publish.after, [build.id]);
}

async fn recurrences_and_sources_end_when_their_person_leaves(rig: &mut Rig) {
    let member = rig.colleague().await;
    let mut hidden = daily("Hidden");
    hidden.template.as_mut().unwrap().placement =
        Some(Placement { private: Some(true), ..Default::default() });
    ok(member.recurrences().save(hidden).await);
    ok(member.recurrences().save(daily("Theirs")).await);
    ok(rig.recurrences().save(daily("Mine")).await);
    // Saving a source takes a forge.
    let (mut db, id) = (rig.place.connect().await, member.me().await.id);
    let source = "INSERT INTO task_sources (tenant_id, id, position, owner_id, body)
        SELECT tenant_id, 's', 1, id, $1 FROM people WHERE id = $2";
    let body = TaskSource { id: "s".into(), ..Default::default() }.encode_to_vec();
    assert_eq!(
        sqlx::query(source).bind(body).bind(id.clone()).execute(&mut db).await.unwrap().rows_affected(),
        1
    );

    ok(rig.tenants().remove_member(by_id(&id)).await);
    let [theirs, mine] = ok(rig.recurrences().list(Empty {}).await).recurrences.try_into().unwrap();
    assert!(theirs.paused && !mine.paused);
    ok(rig.recurrences().delete(by_id(&theirs.id)).await);
    let left = "SELECT id FROM recurrences UNION ALL SELECT id FROM task_sources
        UNION ALL SELECT subject FROM timers WHERE job = 'recurrences'";
    let left: Vec<String> = sqlx::query_scalar(left).fetch_all(&mut db).await.unwrap();
    assert_eq!(left, [mine.id.clone(), mine.id]);
}
