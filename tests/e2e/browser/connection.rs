//! When the socket drops, or never opens.

use belay_harness::{Browser, Hold, Model, Reply, Size};
use serde_json::json;

use super::scripted;
use crate::machine;

/// Lets a test reach the page's socket, and send the next one to a path of Belay's that does not upgrade.
const TAP: &str = "window.WebSocket = class extends WebSocket {
    constructor(url) { super(window.blocked ? url.replace('/live', '/healthz') : url); window.socket = this }
}";

async fn tapped(browser: &Browser, path: &str) {
    browser.devtools("Page.addScriptToEvaluateOnNewDocument", json!({"source": TAP})).await;
    browser.open(path).await;
}

#[tokio::test]
async fn a_tab_that_was_frozen_and_cut_off_mid_reply_catches_up() {
    let away = Hold::default();
    let model = Model::start([Reply::says("Before, ").hold(&away).text("and after.")]).await;
    let belay = machine().up().await;
    belay.add_claude(&model).await;
    let task = belay.start_task("Speak", None).await;
    let phone = Browser::signed_in(&belay, Size::Phone).await;
    tapped(&phone, &format!("/tasks/{task}")).await;
    phone.sees(".session", "Before,").await;

    phone.run("window.blocked = true; socket.close()", &[]).await;
    phone.devtools("Page.setWebLifecycleState", json!({"state": "frozen"})).await;
    away.release();
    belay.until_status(&task, "ready_for_review").await;
    phone.devtools("Page.setWebLifecycleState", json!({"state": "active"})).await;
    phone.run("window.blocked = false", &[]).await;
    let caught_up = phone.sees(".session", "Finished").await;
    assert_eq!(phone.text(".session > .markdown").await, "Before, and after.");
    phone.reload().await;
    assert_eq!(phone.sees(".session", "Finished").await, caught_up);
}

#[tokio::test]
async fn a_screen_outside_the_first_load_is_fetched_when_opened_and_again_after_a_failure() {
    let mut belay = scripted().await;
    let browser = Browser::signed_in(&belay, Size::Desktop).await;
    let fetched = "return performance.getEntriesByType('resource').some(({name}) => name.includes('later'))";
    assert_eq!(browser.run(fetched, &[]).await, false);
    belay.kill().await;
    browser.click("Agents").await;
    browser.sees("main", "This screen did not load").await;
    belay.restart().await;
    browser.sees(".list", "scripted").await;
}

#[tokio::test]
async fn a_blocked_socket_is_named_and_the_board_still_follows() {
    let belay = scripted().await;
    let browser = Browser::signed_in(&belay, Size::Desktop).await;
    tapped(&browser, "/").await;
    browser.find("nav").await;

    browser.run("window.blocked = true; socket.close()", &[]).await;
    browser.sees(".banner", "Live updates are blocked").await;
    belay.cli(&["task", "add", "Added meanwhile"]).ok().await;
    browser.sees(".card", "Added meanwhile").await;
    browser.run("window.blocked = false", &[]).await;
    browser.until_gone(".banner").await;
}
