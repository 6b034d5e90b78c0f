//! The Telegram connector, against a Bot API that keeps the documented limits.

use belay_harness::{Api, Belay, Postgres, Telegram};
use belay_proto::{BotToken, Empty};
use serde_json::json;
use tonic::Code;

use super::{question, script};
use crate::{assert_has, machine, team::join};

const SPENT: &str = "That button has been used, or has expired.";

async fn scripted(telegram: &Telegram) -> Belay {
    let belay = telegram.serve(machine()).up().await;
    belay.add_scripted().await;
    belay
}

#[tokio::test]
async fn a_chat_is_linked_by_a_code_that_works_once_and_has_only_its_persons_rights() {
    let telegram = Telegram::start().await;
    let belay = scripted(&telegram).await;
    assert_has(belay.cli(&["telegram", "link"]).fails().await, &["no Telegram bot"]);
    assert_has(belay.cli(&["telegram", "setup"]).stdin("1:x/../y").fails().await, &["not a bot's token"]);
    assert_has(belay.cli(&["telegram", "setup"]).stdin("1:wrong").fails().await, &["does not know"]);
    let member = Api::new(&belay.url(), &join(&belay, "member", "member").await);
    let refusal = member.telegram().set_bot(BotToken { token: Telegram::TOKEN.into() }).await.unwrap_err();
    assert_eq!(refusal.code(), Code::PermissionDenied);
    belay.cli(&["telegram", "setup"]).stdin(format!("{}\r\n", Telegram::TOKEN)).ok().await;

    let (owner, colleague, stranger) = (telegram.phone(1), telegram.phone(2), telegram.phone(3));
    let code = belay.cli(&["telegram", "link"]).json().await["code"].as_str().unwrap().to_owned();
    stranger.send(json!({"text": format!("/start {code}"), "chat": {"id": -5, "type": "group"}}));
    owner.link(&code).await;
    colleague.link(&member.telegram().create_link(Empty {}).await.unwrap().into_inner().code).await;

    let task = belay.start_task(&script(json!([{"run": "rm -rf build"}])), None).await;
    let (card, request) = (owner.sees("Run this?").await, belay.approval().await);
    for text in
        [format!("/start {code}"), "/start".into(), "/tasks".into(), format!("/approve {}", request.id)]
    {
        stranger.say(&text);
    }
    let strangers_press = stranger.tap(&card, "Allow");
    assert_eq!(colleague.press(&card, "Allow").await, SPENT);
    colleague.say(&format!("/approve {}", request.id));
    colleague.sees("someone else's machine").await;
    belay.cli(&["member", "role", "member", "viewer"]).ok().await;
    colleague.say("/tasks");
    colleague.sees("needs the member role").await;
    assert!(!colleague.screen().contains("Run this?"));

    belay.cli(&["deny", &request.id]).ok().await;
    assert_eq!(owner.sees("Denied by").await.id, card.id);
    assert_eq!(owner.press(&card, "Allow").await, SPENT);
    assert_has(owner.sees("ready for review").await.text, &[&task]);

    let before = colleague.messages().len();
    belay.cli(&["device", "revoke", "telegram @user2"]).ok().await;
    colleague.say("/help");
    owner.send(json!({"text": "/task Too late", "date": 1}));
    owner.sees("has not acted on it").await;
    assert_eq!((colleague.messages().len(), stranger.messages().len()), (before, 0));
    assert!(!stranger.was_answered(&strangers_press));

    let secret = Telegram::TOKEN.split_once(':').unwrap().1;
    let exported = belay.cli(&["server", "export", "all.belay"]).json().await;
    let stored = std::fs::read(belay.home().join(exported["file"].as_str().unwrap())).unwrap();
    let status = belay.cli(&["telegram", "status"]).ok().await;
    assert_has(&status, &["@mock_bot", "@user1"]);
    for text in [&*String::from_utf8_lossy(&stored), &status, &belay.logs()] {
        assert!(!text.contains(secret));
    }
    let (moved, file) = (machine(), belay.home().join("all.belay"));
    let import = ["server", "import", file.to_str().unwrap()];
    assert_has(moved.cli(&import).fails().await, &["bot token", "gateway.key"]);
    let key = std::fs::read_to_string(belay.belay_home().join("server/gateway.key")).unwrap();
    moved.write("server/gateway.key", &key);
    moved.cli(&import).ok().await;
    assert_eq!(telegram.faults(), [""; 0]);
}

#[tokio::test]
async fn a_reply_streams_as_plain_text_within_the_limits_and_files_go_both_ways() {
    let telegram = Telegram::start().await;
    let belay = scripted(&telegram).await;
    let phone = telegram.linked_to(&belay).await;

    // The agent holds its turn open until a file appears, so the first words must go out before the rest exist.
    let words: String = (0..600).map(|at| format!("<b>{at}</i>&😀 ")).collect();
    let steps = json!([{"say": "First words."}, {"run": "until [ -e go ]; do sleep 0.05; done"}, {"say": words, "chunk": 900}]);
    phone.say(&script(steps));
    let early = phone.sees("First words.").await;
    telegram.throttle_next_message();
    let id = belay.api().chat().list(Empty {}).await.unwrap().into_inner().tasks.remove(0).id;
    std::fs::write(belay.belay_home().join("workspaces").join(&id).join("go"), "").unwrap();
    phone.sees("✓ Done").await;
    let reply = Vec::from_iter(phone.messages().into_iter().filter(|shown| shown.id >= early.id));
    assert!(
        reply.len() >= 3 && reply[0].edits > 0 && reply.iter().all(|shown| shown.tags.is_empty()),
        "{reply:#?}"
    );
    let joined = Vec::from_iter(reply.iter().map(|shown| shown.text.as_str())).join(" ");
    assert_has(joined, &[words.trim_end()]);

    let (mut small, mut large) = (phone.upload(b"thumbnail"), phone.upload(b"whole picture"));
    (small["width"], large["width"]) = (json!(90), json!(1280));
    phone.send(json!({"photo": [small, large], "caption": script(json!([{"say": "A picture."}]))}));
    phone.sees("A picture.").await;
    let mut document = phone.upload(b"a log");
    document["file_name"] = json!("../build.log");
    phone.send(json!({"document": document, "caption": script(json!([{"run": "echo sent > out.txt"}, {"say": "A log."}]))}));
    phone.sees("A log.").await;
    let told = belay.said(&id, "user").await;
    let paths = told.split("Attached file: ").skip(1).map(|rest| rest.split('{').next().unwrap().trim());
    assert_eq!(
        Vec::from_iter(paths.map(|path| std::fs::read_to_string(path).unwrap())),
        ["whole picture", "a log"]
    );
    phone.send(json!({"document": {"file_id": "0", "file_name": "huge.iso", "file_size": 30 << 20}}));
    phone.sees("huge.iso is over the limit").await;
    phone.say("/file out.txt");
    let sent = belay_harness::until("the file", async || {
        phone.messages().into_iter().find_map(|shown| shown.document)
    })
    .await;
    assert_eq!(sent, "sent\n");
    assert_eq!(telegram.faults(), [""; 0]);
}

#[tokio::test]
async fn buttons_answer_once_and_outlast_a_restart_that_repeats_nothing() {
    let telegram = Telegram::start().await;
    let mut belay = telegram.serve(machine()).halves().await;
    belay.add_scripted().await;
    let phone = telegram.linked_to(&belay).await;
    let long_plan = "A step of the plan. ".repeat(300);
    let command = "rm -rf build && echo '<ran>' >> count";
    phone.say(&script(json!([{"say": "Before."}, {"run": command}, {"plan": long_plan}, question("Which?"), {"run": "cat count"}])));
    let card = phone.sees("Run this?").await;
    assert_has(&card.text, &[command]);
    phone.sees("Before.\n").await;
    // A later reply shows that the sending of both has been stored.
    phone.say("/status");
    phone.sees("waiting for you").await;

    belay.kill().await;
    phone.tap(&card, "Allow");
    belay.restart().await;
    assert_eq!(phone.sees("Allowed by").await.id, card.id);
    assert_eq!(phone.press(&card, "Allow").await, SPENT);

    let plan = phone.sees("Accept this plan?").await;
    assert!(
        phone
            .messages()
            .iter()
            .any(|shown| shown.document.as_ref().is_some_and(|text| text.contains(long_plan.trim_end())))
    );
    assert_eq!(phone.press(&plan, "Allow").await, "");
    let asked = phone.sees("1. Which?").await;
    assert_eq!(phone.press(&asked, "Green").await, "");
    assert_eq!(phone.press(&asked, "Red").await, SPENT);
    phone.sees("Answered \"Green\"").await;
    phone.sees("✓ Done").await;

    let id = belay.api().chat().list(Empty {}).await.unwrap().into_inner().tasks.remove(0).id;
    let results = belay.said(&id, "tool_result").await;
    assert!(results.contains("Green") && results.matches("<ran>").count() == 1, "{results}");
    let count = |start: &str| phone.messages().iter().filter(|shown| shown.text.starts_with(start)).count();
    assert_eq!(["Before.", "Run this?", "Conversation 1"].map(count), [1; 3], "{}", phone.screen());
    assert!(phone.messages().iter().find(|shown| shown.id == card.id).unwrap().buttons.is_empty());
    assert_eq!(telegram.faults(), [""; 0]);
}

#[tokio::test]
async fn a_conversation_in_the_background_posts_notices_and_typed_text_never_answers_it() {
    let telegram = Telegram::start().await;
    let belay = scripted(&telegram).await;
    let phone = telegram.linked_to(&belay).await;
    phone.say(&format!(
        "First\n{}",
        script(json!([question("One?"), question("Two?"), {"say": "Of the first."}]))
    ));
    phone.sees("1. One?").await;
    phone.say("Typed in front");
    phone.sees("Answered \"Typed in front\"").await;
    let card = phone.sees("1. Two?").await;

    phone.say("/session new");
    phone.say(&format!("Second\n{}", script(json!([{"say": "Of the second."}]))));
    phone.sees("Of the second.").await;
    assert_eq!(belay.cli(&["approvals"]).json().await.as_array().unwrap().len(), 1);

    phone.press(&card, "Red").await;
    let notice = phone.sees("In the background, \"1 · First\" has replied").await;
    assert!(!phone.screen().contains("Of the first."));
    assert_eq!(phone.press(&notice, "Open").await, "");
    phone.sees("Of the first.").await;
    assert_eq!(phone.press(&notice, "Open").await, SPENT);
    phone.say("/session");
    assert_has(phone.sees("▸ 1 · First").await.text, &["2 · Second"]);
    assert_eq!(telegram.faults(), [""; 0]);
}

#[tokio::test]
async fn one_replica_polls_and_another_takes_over_with_the_webs_rate_limit() {
    let (telegram, postgres) = tokio::join!(Telegram::start(), Postgres::start());
    let flags = ["server", "--database", &postgres.url()];
    let replica = || {
        let belay = telegram.serve(machine()).env("BELAY_RATE_LIMIT", "1");
        belay.write("server/gateway.key", "made-up, and the same on each replica");
        belay
    };
    let mut first = replica().start(&flags).await;
    let phone = telegram.linked_to(&first).await;
    let _second = replica().start(&flags).await;
    phone.say("/tasks");
    phone.sees("No task is under way").await;
    phone.say("/session");
    phone.sees("No conversation is open").await;
    assert_eq!(telegram.faults(), [""; 0]);

    first.kill().await;
    phone.say("/help");
    phone.sees("Anything else goes to the agent").await;
    assert_eq!(phone.screen().matches("No task is under way").count(), 1);
    let notice = phone.sees("No conversation is open").await;
    let is_limited = async || phone.press(&notice, "New").await.contains("too many calls").then_some(());
    belay_harness::until("the rate limit", is_limited).await;
}
