//! Conversations, and Telegram's settings.

use belay_harness::{Browser, Size, Telegram};
use serde_json::json;

use super::script;
use crate::machine;

#[tokio::test]
async fn a_conversation_is_begun_commanded_and_made_a_task_and_a_chat_is_linked() {
    let telegram = Telegram::start().await;
    let belay = telegram.serve(machine()).up().await;
    belay.add_scripted().await;
    let repo = belay.repo("shop", &[("README.md", "hi")]);
    let browser = Browser::signed_in(&belay, Size::Desktop).await;

    browser.open("/chat").await;
    let steps = script(json!([{"write": {"path": "note.txt", "content": "x"}}, {"say": "Noted."}]));
    browser.fill("message", &format!("Take a note\n{steps}")).await;
    browser.fill("place", repo.arg()).await;
    browser.check("chat-new").await;
    browser.click("Begin").await;
    browser.sees(".details .list", "idle").await;
    browser.fill("message", "/git").await;
    browser.click("Send").await;
    browser.sees(".reply", "uncommitted: note.txt").await;
    browser.click_in(".reply", "Diff").await;
    browser.sees(".reply", "+x").await;
    browser.check("chat").await;
    browser.resize(Size::Phone).await;
    browser.click("Details").await;
    browser.click("Commands").await;
    browser.sees(".reply", "/resume").await;
    browser.resize(Size::Desktop).await;
    browser.click("Make it a task").await;
    browser.sees(".bar", "Complete").await;
    assert_eq!(belay.cli(&["task", "list"]).json().await[0]["title"], "Take a note");

    browser.open("/settings").await;
    browser.sees("#Telegram", "no bot yet").await;
    browser.fill("bot-token", Telegram::TOKEN).await;
    browser.click("Save the token").await;
    browser.click("Link a chat").await;
    let address = browser.find("#Telegram a.button").await.attr("href").await.unwrap().unwrap();
    telegram.phone(7).link(address.split_once("?start=").unwrap().1).await;
    browser.check("telegram").await;
    browser.click("I have sent it").await;
    browser.sees("#Telegram", "@user7").await;
}
