use belay_proto::{link_client::LinkClient, proposal::Edit, receipt::Outcome, *};
use tonic::{Code, Streaming};

use crate::{
    fake_node::FakeNode,
    rig::{Place, Rig, User, by_id, ok, refused},
};

on_both_databases!(
    a_stale_proposal_is_kept_until_a_person_resolves_it,
    a_repeat_applies_once_even_after_a_restart,
    personal_items_and_their_conflicts_are_their_owners_alone,
    only_an_admin_sets_the_teams_policy,
    bad_content_is_refused_and_changes_nothing,
    a_refused_edit_in_an_outbox_is_kept_and_blocks_nothing,
    a_node_follows_from_its_cursor_or_starts_over,
    agents_are_items_and_a_stale_save_is_a_conflict,
    a_personal_agent_is_hidden_from_colleagues,
    a_prompt_names_the_catalog_that_it_needs,
    a_node_notices_a_restore_even_once_the_server_is_ahead_again,
    an_edit_names_the_last_revision_that_another_person_made,
    a_task_names_only_skills_that_exist,
);

pub fn key(name: &str) -> ItemKey {
    ItemKey::new(ItemKind::Skill, name, false)
}

fn content(description: &str) -> Content {
    format!("---\ndescription: {description}\n---\n").into()
}

pub fn proposal(key: &ItemKey, base_revision: u64, edit: Edit) -> Proposal {
    let (id, key) = (uuid::Uuid::new_v4().simple().to_string(), Some(key.clone()));
    Proposal { id, key, base_revision, edit: Some(edit), ..Default::default() }
}

pub fn put(key: &ItemKey, base_revision: u64, description: &str) -> Proposals {
    batch([proposal(key, base_revision, Edit::Put(content(description)))])
}

pub fn batch(proposals: impl Into<Vec<Proposal>>) -> Proposals {
    Proposals { proposals: proposals.into() }
}

async fn outcome(user: &User, proposals: Proposals) -> Outcome {
    ok(user.catalog().propose(proposals).await).receipts.remove(0).outcome.unwrap()
}

pub async fn applied(user: &User, proposals: Proposals) -> u64 {
    let Outcome::Applied(revision) = outcome(user, proposals).await else { panic!("a conflict") };
    revision
}

pub async fn conflicts(user: &User) -> Vec<Conflict> {
    ok(user.catalog().conflicts(Empty {}).await).conflicts
}

pub async fn get(user: &User, key: &ItemKey) -> Item {
    ok(user.catalog().get(key.clone()).await)
}

pub async fn follow(user: &User, cursor: CatalogCursor) -> Streaming<CatalogUpdate> {
    ok(LinkClient::new(user.wire(&user.access.node_token)).follow_catalog(cursor).await)
}

pub async fn next(updates: &mut Streaming<CatalogUpdate>) -> CatalogUpdate {
    updates.message().await.unwrap().unwrap()
}

pub fn titles(items: &[Item]) -> Vec<&str> {
    items.iter().map(|item| item.title.as_str()).collect()
}

async fn a_stale_proposal_is_kept_until_a_person_resolves_it(rig: &mut Rig) {
    let key = key("review");
    let first = applied(rig, put(&key, 0, "first")).await;
    let second = applied(rig, put(&key, first, "second")).await;
    let Outcome::Conflict(id) = outcome(rig, put(&key, first, "stale")).await else { panic!("applied") };
    let kept = ok(rig.catalog().get_conflict(by_id(&id[..8])).await);
    assert_eq!((kept.proposed(), kept.current()), (Some(&content("stale")), Some(&content("second"))));

    let third = applied(rig, put(&key, second, "third")).await;
    let over = |over_revision| Resolution { id: id.clone(), keep_mine: true, over_revision };
    refused(rig.catalog().resolve(over(second)).await, Code::Aborted, "changed again");
    assert_eq!(conflicts(rig).await[0].theirs.as_ref().unwrap().revision, third);
    ok(rig.catalog().resolve(over(third)).await);
    assert_eq!((get(rig, &key).await.description.as_str(), conflicts(rig).await), ("stale", Vec::new()));
}

async fn a_repeat_applies_once_even_after_a_restart(rig: &mut Rig) {
    let key = key("review");
    let count = proposal(&key, 0, Edit::Count(Count { counter: "uses".into(), delta: 3, load: None }));
    let sent = batch([put(&key, 0, "a").proposals, put(&key, 0, "b").proposals, vec![count]].concat());
    let receipts = ok(rig.catalog().propose(sent.clone()).await);
    let revision = get(rig, &key).await.revision;
    applied(rig, batch([proposal(&key, revision, Edit::Delete(Empty {}))])).await;

    rig.restart().await;
    assert_eq!(ok(rig.catalog().propose(sent).await), receipts);
    let item = get(rig, &key).await;
    assert_eq!((item.deleted, item.counters["uses"], conflicts(rig).await.len()), (true, 3, 1));
}

async fn personal_items_and_their_conflicts_are_their_owners_alone(rig: &mut Rig) {
    let own = ItemKey { personal: true, ..key("notes") };
    applied(rig, put(&own, 0, "private")).await;
    applied(rig, put(&key("shared"), 0, "public")).await;
    let Outcome::Conflict(id) = outcome(rig, put(&own, 0, "stale")).await else { panic!("applied") };

    for (other, sees) in [(rig.colleague().await, &["shared"][..]), (rig.other_tenant().await, &[])] {
        assert_eq!(titles(&ok(other.catalog().list(ListItems::default()).await).items), sees);
        assert_eq!(titles(&next(&mut follow(&other, CatalogCursor::default()).await).await.items), sees);
        assert_eq!((get(&other, &own).await.revision, conflicts(&other).await), (0, Vec::new()));
        let drop_it = Resolution { id: id.clone(), ..Default::default() };
        refused(other.catalog().resolve(drop_it).await, Code::NotFound, "no conflict");
        applied(&other, put(&own, 0, "another's")).await;
    }
    assert_eq!(get(rig, &own).await.description, "private");
}

async fn only_an_admin_sets_the_teams_policy(rig: &mut Rig) {
    let policy = |key: &ItemKey| batch([proposal(key, 0, Edit::Put("preset: strict".to_owned().into()))]);
    let (team, member) = (ItemKey::team_policy(), rig.colleague().await);
    refused(member.catalog().propose(policy(&team)).await, Code::PermissionDenied, "only an admin");
    ok(LinkClient::new(member.wire(&member.access.node_token)).propose_edits(policy(&team)).await);
    let keep = Resolution { id: conflicts(&member).await.remove(0).id, keep_mine: true, over_revision: 0 };
    refused(member.catalog().resolve(keep.clone()).await, Code::PermissionDenied, "only an admin");
    assert!(get(rig, &team).await.deleted);

    ok(rig.catalog().resolve(keep).await);
    assert_eq!(get(rig, &team).await.document(), "preset: strict");
    let own = ItemKey { personal: true, ..team };
    refused(rig.catalog().propose(policy(&own)).await, Code::InvalidArgument, "policy.yaml");
}

async fn bad_content_is_refused_and_changes_nothing(rig: &mut Rig) {
    let with = |path: &str, size| {
        let files = vec![AttachedFile { path: path.into(), data: vec![0; size], executable: false }];
        Content { files, ..content("a") }
    };
    for (key, content, words) in [
        (key("../up"), content("a"), "is not a name"),
        (key("a"), content(""), "SKILL.md, line 1"),
        (key("a"), content("a\nname: b"), "names the skill `b`"),
        (key("a"), with("../../.bashrc", 1), "inside the skill's folder"),
        (key("a"), with("/etc/passwd", 1), "inside the skill's folder"),
        (key("a"), with("skill.md", 1), "twice"),
        (key("a"), with("big", 7 << 20), "larger than 6 MiB"),
        (ItemKey::new(ItemKind::McpServer, "a", false), "{\n\"url\": 1}".to_owned().into(), "line 2"),
        (ItemKey::new(ItemKind::Unspecified, "a", false), content("a"), "kind is unknown"),
    ] {
        let sent = [put(&self::key("fine"), 0, "a").proposals, vec![proposal(&key, 0, Edit::Put(content))]];
        refused(rig.catalog().propose(batch(sent.concat())).await, Code::InvalidArgument, words);
    }
    assert_eq!(ok(rig.catalog().list(ListItems::default()).await).items, []);
}

async fn a_refused_edit_in_an_outbox_is_kept_and_blocks_nothing(rig: &mut Rig) {
    let sent =
        batch([put(&key("bad\0name"), 0, "kept").proposals, put(&key("good"), 0, "a").proposals].concat());
    ok(LinkClient::new(rig.wire(&rig.access.node_token)).propose_edits(sent).await);
    let kept = ok(rig.catalog().get_conflict(by_id(&conflicts(rig).await[0].id)).await);
    assert!(kept.reason.contains("is not a name") && kept.proposed() == Some(&content("kept")), "{kept:?}");
    assert!(!get(rig, &key("good")).await.deleted);
}

async fn a_node_follows_from_its_cursor_or_starts_over(rig: &mut Rig) {
    let revision = applied(rig, put(&key("a"), 0, "a")).await;
    let mut updates = follow(rig, CatalogCursor::default()).await;
    let cursor = next(&mut updates).await.cursor.unwrap();
    applied(rig, put(&key("b"), 0, "b")).await;
    assert_eq!(titles(&next(&mut updates).await.items), ["b"]);

    applied(rig, batch([proposal(&key("a"), revision, Edit::Delete(Empty {}))])).await;
    let resumed = next(&mut follow(rig, cursor.clone()).await).await;
    assert_eq!(
        (resumed.start_over, titles(&resumed.items), resumed.items[1].deleted),
        (false, vec!["b", "a"], true)
    );
    for foreign in [
        CatalogCursor { through: 1 << 40, ..cursor.clone() },
        CatalogCursor { tenant_id: "x".into(), ..cursor },
    ] {
        let update = next(&mut follow(rig, foreign).await).await;
        assert_eq!((update.start_over, update.items.len()), (true, 2));
    }
}

async fn agents_are_items_and_a_stale_save_is_a_conflict(rig: &mut Rig) {
    let new = Agent { name: "helper".into(), backend: Backend::Codex.into(), ..Default::default() };
    let seen = ok(rig.agents().save(new).await);
    let models = async || -> Vec<String> {
        ok(rig.agents().list(Empty {}).await).agents.into_iter().map(|agent| agent.model).collect()
    };
    let key = ItemKey::new(ItemKind::Agent, &seen.id, false);
    let document = get(rig, &key).await.document().replace(r#""model": """#, r#""model": "theirs""#);
    applied(rig, batch([proposal(&key, seen.revision, Edit::Put(document.into()))])).await;
    let mine = Agent { model: "mine".into(), ..seen };
    refused(rig.agents().save(mine.clone()).await, Code::Aborted, "kept as a conflict");
    assert_eq!(models().await, ["theirs"]);

    ok(rig.agents().delete(by_id("helper")).await);
    refused(rig.agents().save(mine).await, Code::Aborted, "kept as a conflict");
    assert_eq!(models().await, [""; 0]);
    let Conflict { id, theirs, .. } = conflicts(rig).await.remove(1);
    ok(rig
        .catalog()
        .resolve(Resolution { id, keep_mine: true, over_revision: theirs.unwrap().revision })
        .await);
    assert_eq!(models().await, ["mine"]);
}

async fn a_personal_agent_is_hidden_from_colleagues(rig: &mut Rig) {
    let other = rig.colleague().await;
    let mut watcher = other.watch().await;
    let new =
        Agent { name: "mine".into(), backend: Backend::Codex.into(), personal: true, ..Default::default() };
    let own = ok(rig.agents().save(new.clone()).await);
    assert!(!own.is_default);
    refused(rig.agents().make_default(by_id("mine")).await, Code::InvalidArgument, "whole team");

    let agents = |change| if let change::Body::Agents(list) = change { Some(list.agents) } else { None };
    assert_eq!(watcher.until(agents).await, []);
    assert_eq!(ok(other.agents().list(Empty {}).await).agents, []);
    refused(other.agents().delete(by_id(&own.id)).await, Code::NotFound, "no agent");
    let content = get(rig, &ItemKey::new(ItemKind::Agent, &own.id, true)).await.content.unwrap();
    for personal in [true, false] {
        let same_id =
            proposal(&ItemKey::new(ItemKind::Agent, &own.id, personal), 0, Edit::Put(content.clone()));
        refused(other.catalog().propose(batch([same_id])).await, Code::AlreadyExists, "that id");
    }
    ok(other.agents().save(new).await);
    assert_eq!(ok(rig.agents().list(Empty {}).await).agents, [own]);
}

async fn a_prompt_names_the_catalog_that_it_needs(rig: &mut Rig) {
    let mut node = FakeNode::connect(rig).await;
    let revision = applied(rig, put(&key("fresh"), 0, "a")).await;
    rig.add_task("Use it", true).await;
    let Some(command::Body::Prompt(prompt)) = node.take_command().await.body else { panic!("not a prompt") };
    assert_eq!(prompt.catalog_through, revision);
}

async fn a_node_notices_a_restore_even_once_the_server_is_ahead_again(rig: &mut Rig) {
    applied(rig, put(&key("kept"), 0, "a")).await;
    let before_backup = next(&mut follow(rig, CatalogCursor::default()).await).await.cursor.unwrap();
    let (backup, place) = (rig.place.home.join("backup"), &rig.place);
    belay_server::export(&place.home, place.config().database.as_deref(), &backup).await.unwrap();
    applied(rig, put(&key("lost"), 0, "a")).await;
    let after_backup = next(&mut follow(rig, before_backup.clone()).await).await.cursor.unwrap();

    let place = Place::fresh(place.database, place.home.join("restored")).await;
    belay_server::import(
        &place.home,
        place.config().database.as_deref(),
        &backup,
        belay_server::ProviderKeys::Required,
    )
    .await
    .unwrap();
    let mut restored = Rig::start(place.clone()).await;
    applied(&restored, put(&key("new"), 0, "a")).await;
    assert!(applied(&restored, put(&key("newer"), 0, "a")).await > after_backup.through);
    let update = next(&mut follow(&restored, after_backup).await).await;
    assert_eq!((update.start_over, titles(&update.items)), (true, vec!["kept", "new", "newer"]));
    assert!(!next(&mut follow(&restored, before_backup).await).await.start_over);
    restored.stop().await;
    place.drop_database().await;
}

async fn an_edit_names_the_last_revision_that_another_person_made(rig: &mut Rig) {
    let (key, member) = (key("review"), rig.colleague().await);
    let first = applied(rig, put(&key, 0, "a")).await;
    assert_eq!(get(rig, &key).await.others_revision, 0);
    let theirs = applied(&member, put(&key, first, "b")).await;
    let mine = applied(rig, put(&key, theirs, "c")).await;
    applied(rig, put(&key, mine, "d")).await;
    assert_eq!(get(rig, &key).await.others_revision, theirs);
}

async fn a_task_names_only_skills_that_exist(rig: &mut Rig) {
    let mut node = FakeNode::connect(rig).await;
    applied(rig, put(&key("pdf-tools"), 0, "a")).await;
    let with = |skills: &[&str]| CreateTask {
        title: "Fill the form".into(),
        skills: skills.iter().map(|&name| name.into()).collect(),
        start: true,
        ..Default::default()
    };
    refused(rig.tasks().create(with(&["pdf"])).await, Code::NotFound, "no skill `pdf`");
    ok(rig.tasks().create(with(&["PDF Tools", "pdf-tools"])).await);
    let Some(command::Body::Prompt(prompt)) = node.take_command().await.body else { panic!("not a prompt") };
    assert_eq!(prompt.assignment.unwrap().skills, ["pdf-tools"]);
}
