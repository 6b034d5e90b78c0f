//! Voice, from espeak-ng through Chromium's fake microphone to the real whisper-tiny.

use belay_harness::{Belay, Browser, Signal, Size, until};
use serde_json::json;

use super::{on_task, script, scripted};
use crate::{assert_has, machine};

/// A headless browser has no voices, so these stand in for the system's, and keep what they are given.
const VOICES: &str = "window.spoken = [];
    window.SpeechSynthesisUtterance = class { constructor(text) { this.text = text } };
    const voices = [false, true].map(localService => ({localService, lang: 'en-US', default: !localService}));
    Object.defineProperty(window, 'speechSynthesis', {value: {
        getVoices: () => voices,
        speak({text, voice}) { this.speaking = true; spoken.push(voice.localService ? text : 'sent away') },
        cancel() { this.speaking = false },
    }})";

async fn press(browser: &Browser, code: &str) {
    let press = "dispatchEvent(new KeyboardEvent('keydown', {code: arguments[0], key: arguments[0], ctrlKey: true, shiftKey: true}))";
    browser.run(press, &[code.into()]).await;
}

/// Says a command until `selector` shows `outcome`. A busy machine drops bits of the sound, and a person would
/// then say it again too.
async fn command(browser: &Browser, words: &str, selector: &str, outcome: &str) {
    browser.will_say(words);
    for _ in 0..5 {
        browser.find("[aria-label='Say a command']").await.click().await.unwrap();
        browser.until_gone(".voice-buttons [aria-pressed=true]").await;
        if browser.text(selector).await.to_lowercase().contains(outcome) {
            return;
        }
        eprintln!("misheard: {}", browser.text(".voice").await);
    }
    panic!("{words:?} never led to {outcome:?}");
}

async fn titles(belay: &Belay) -> String {
    belay.cli(&["task", "list"]).ok().await.to_lowercase()
}

#[tokio::test]
async fn a_spoken_command_creates_a_task_and_the_same_words_dictated_are_only_text() {
    let mut belay = machine().halves().await;
    let browser = Browser::signed_in(&belay, Size::Desktop).await;
    browser.until_gone(".voice-buttons").await;
    belay.install_whisper().await;
    browser.find(".voice-buttons").await;
    browser.set_microphone("denied").await;
    press(&browser, "Period").await;
    browser.sees(".voice", "The microphone is blocked").await;

    browser.set_microphone("granted").await;
    command(&browser, "Create a task to fix the login page.", ".voice", "created “fix the login page").await;
    let before = titles(&belay).await;
    assert_has(&before, &["fix the login page"]);

    browser.find(".composer textarea").await.click().await.unwrap();
    belay.cli(&["voice", "toggle"]).ok().await;
    let typed = async || Some(browser.value(".composer textarea").await).filter(|text| !text.is_empty());
    until("dictated text", typed).await;
    browser.check("voice-dictation").await;
    belay.cli(&["voice", "toggle"]).ok().await;
    browser.until_gone(".voice strong").await;
    assert_eq!(titles(&belay).await, before);

    browser.open("/settings#Voice").await;
    let field = browser.find("[name=command]").await;
    field.send_keys(&format!("{}{}m", '\u{e009}', '\u{e008}')).await.unwrap();
    assert_eq!(browser.value("[name=command]").await, "Ctrl+Shift+M");
    browser.check("voice-settings").await;
    belay.stop_node(Signal::TERM).await;
    browser.sees("nav footer", "offline").await;
    press(&browser, "KeyM").await;
    browser.sees(".voice", "Your node is offline").await;
}

#[tokio::test]
async fn a_spoken_approve_alone_approves_nothing_and_only_the_page_that_spoke_reads_the_answer() {
    let belay = scripted().await;
    let answer = "It is gone.\n\n```sh\nrm -rf old\n```\n\nSee https://example.test/log for more.";
    let task = belay.start_task(&script(json!([{"run": "rm -rf old"}, {"say": answer}])), None).await;
    let (browser, request, ()) =
        tokio::join!(on_task(&belay, &task, Size::Desktop), belay.approval(), belay.install_whisper());
    browser.find(".approval").await;
    browser.run(VOICES, &[]).await;
    browser.set_microphone("granted").await;

    command(&browser, "Approve the request.", "dialog", "confirm on screen to approve").await;
    browser.sees("dialog .command", "rm -rf old").await;
    browser.check("voice-confirm").await;
    assert_eq!(belay.approval().await.id, request.id);
    browser.click("Approve").await;
    browser.until_gone("dialog").await;
    belay.until_status(&task, "ready_for_review").await;

    let reader = browser.find(".reader").await;
    assert_eq!(browser.run("return spoken", &[]).await, json!([]), "nothing was said to the agent here");
    reader.click().await.unwrap();
    browser.sees(".voice", "Reading aloud").await;
    assert_eq!(browser.run("return spoken.splice(0)", &[]).await, json!(["It is gone.", "See for more."]));

    browser.will_say("Please add a test for the new search feature.");
    press(&browser, "Comma").await;
    assert_eq!(browser.run("return speechSynthesis.speaking", &[]).await, false);
    until("the answer to be read", async || {
        (browser.run("return spoken.length", &[]).await != 0).then_some(())
    })
    .await;
    assert_eq!(browser.run("return spoken[0]", &[]).await, "You wrote:");
}
