//! Export and import.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use belay_proto::{tasks_client::TasksClient, *};
use belay_server::{ArchiveError, ProviderKeys};

use crate::{
    fake_node::{asked, notice, text},
    rig::{Database, Place, Rig, by_id, ok},
    task_search::search,
};

on_both_databases!(
    everything_moves_to_either_database_and_work_goes_on,
    a_database_with_data_or_a_bad_file_is_refused_and_nothing_changes,
    export_overwrites_nothing_and_invents_nothing,
);

async fn export(place: &Place, file: &Path) -> Result<u64, ArchiveError> {
    belay_server::export(&place.home, place.config().database.as_deref(), file).await
}

async fn import(place: &Place, file: &Path) -> Result<u64, ArchiveError> {
    belay_server::import(&place.home, place.config().database.as_deref(), file, ProviderKeys::Required).await
}

async fn exported(rig: &Rig, name: &str) -> (PathBuf, u64) {
    let file = rig.place.home.join(name);
    let rows = export(&rig.place, &file).await.unwrap();
    (file, rows)
}

async fn everything_moves_to_either_database_and_work_goes_on(rig: &mut Rig) {
    let (mut node, task, session) = rig.working().await;
    let notices = (0..250).map(|number| notice(&format!("{number} \0 ' \" ünï")));
    node.emit(&session, notices.chain([text(&"large ".repeat(300_000)), asked("a1")])).await;
    let waiting = rig.add_task("Its prompt is not acknowledged", true).await;
    let (file, rows) = exported(rig, "all").await;
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    for database in [Database::Sqlite, Database::Postgres] {
        let place = Place::fresh(database, rig.place.home.join(format!("new {}", database as u8))).await;
        assert_eq!(import(&place, &file).await.unwrap(), rows);
        assert_eq!(
            export(&place, &rig.place.home.join(format!("again {}", database as u8))).await.unwrap(),
            rows
        );

        let mut moved = Rig::start(place.clone()).await;
        let with_old_token =
            ok(TasksClient::new(moved.wire(&rig.access.user_token)).get(by_id(&task.id)).await);
        assert_eq!((with_old_token.title, with_old_token.pending_approvals), (task.title.clone(), 1));
        assert!(moved.transcript(&session).await == rig.transcript(&session).await);
        let mut node = crate::fake_node::FakeNode::connect(&moved).await;
        while node.take_command().await.session_id != moved.task(&waiting.id).await.session_ids[0] {}
        moved.add_task("New", false).await;
        assert_eq!(search(&moved, "build").await, [&*task.title]);
        assert_eq!(search(&moved, "new").await, ["New"]);
        assert_eq!(ok(moved.tasks().list(ListTasks::default()).await).tasks[0].title, "New");

        let orphan =
            "INSERT INTO parts (tenant_id, session_id, part, seq, body) SELECT 'no', 'no', 1, 1, secret
            FROM signing_key";
        assert!(
            sqlx::query(orphan).execute(&mut place.connect().await).await.is_err(),
            "foreign keys are back"
        );
        moved.stop().await;
        place.drop_database().await;
    }
}

async fn a_database_with_data_or_a_bad_file_is_refused_and_nothing_changes(rig: &mut Rig) {
    let kept = rig.add_task("Kept", false).await;
    let (file, rows) = exported(rig, "all").await;
    assert!(import(&rig.place, &file).await.unwrap_err().to_string().contains("is not empty"));
    assert_eq!(rig.task(&kept.id).await, kept);

    let (whole, bad) = (fs::read(&file).unwrap(), rig.place.home.join("bad"));
    let empty = Place::fresh(rig.place.database, rig.place.home.join("empty")).await;
    for (content, why) in [
        (&whole[..whole.len() / 2], "cut short"),
        (&whole[..whole.len() - 38], "cut short"),
        (b"SQLite format 3\0", "not made by"),
        (b"", "not made by"),
    ] {
        fs::write(&bad, content).unwrap();
        let refusal = import(&empty, &bad).await.unwrap_err().to_string();
        assert!(refusal.contains(why) && refusal.contains("bad"), "{refusal}");
    }
    assert_eq!(import(&empty, &file).await.unwrap(), rows);
    empty.drop_database().await;
}

async fn export_overwrites_nothing_and_invents_nothing(rig: &mut Rig) {
    let (file, _) = exported(rig, "all").await;
    assert!(matches!(export(&rig.place, &file).await, Err(ArchiveError::Exists(_))));

    let unused = Place::fresh(rig.place.database, rig.place.home.join("unused")).await;
    let file = rig.place.home.join("nothing");
    assert!(matches!(export(&unused, &file).await, Err(ArchiveError::NothingToExport(_))));
    assert!(!file.exists() && !unused.home.exists());
    unused.drop_database().await;
}
