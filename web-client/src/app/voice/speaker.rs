//! Reads answers out, with a voice of this computer.

use belay_proto::{Page, PageRequest, Task};
use gloo_timers::future::TimeoutFuture;
use js_sys::Date;
use leptos::{prelude::*, task::spawn_local};
use wasm_bindgen::JsCast;
use web_sys::{SpeechSynthesis, SpeechSynthesisUtterance, SpeechSynthesisVoice};

use super::{VOICE, preferences, tell};
use crate::{
    app::{api::call, store::STORE, widgets::Tone},
    transcript::{ROOT, Row, Transcript},
    voice::speakable::sentences,
};

/// An answer that comes later would startle.
const PATIENCE_MS: f64 = 10.0 * 60_000.0;
const NO_VOICE: &str =
    "This browser offers no voice that runs on this computer. Install one in the system's settings.";

#[derive(Clone)]
pub struct Awaited {
    task_id: String,
    /// The task's, once it had the message.
    revision: u64,
    since: f64,
}

pub fn await_answer(task: &Task) {
    if preferences::reads_answers() {
        VOICE.awaited.set(Some(Awaited {
            task_id: task.id.clone(),
            revision: task.revision,
            since: Date::now(),
        }));
    }
}

/// An effect.
pub fn read_when_answered() {
    let Some(Awaited { task_id, revision, since }) = VOICE.awaited.get() else { return };
    let task = STORE
        .tasks
        .read()
        .get(&task_id)
        .filter(|task| task.revision > revision && !task.is_in_hand())
        .cloned();
    let Some(task) = task else { return };
    spawn_local(async move {
        // Reading would drown what the person has begun to say.
        let is_welcome = VOICE.partial.read_untracked().is_empty() && Date::now() - since < PATIENCE_MS;
        if VOICE.awaited.try_update(Option::take).flatten().is_some() && is_welcome {
            // A turn can end without an answer, which needs no word.
            read_last_answer(&task).await.ok();
        }
    });
}

pub async fn read_last_answer(task: &Task) -> Result<(), String> {
    const NONE: &str = "The agent has not answered yet.";
    let session_id = task.session_ids.last().ok_or(NONE)?.clone();
    let page: Page = call("Transcripts/Page", &PageRequest { session_id, before_part: 0 }).await?;
    let transcript = Transcript::of(page.parts);
    let end =
        transcript.children(ROOT).iter().rfind(|key| matches!(transcript.row(**key), Some(Row::TurnEnd(_))));
    read(end.and_then(|end| transcript.answer_before(*end)).ok_or(NONE)?);
    Ok(())
}

pub fn read(markdown: &str) {
    stop();
    let (id, sentences) = (super::new_id(), sentences(markdown));
    VOICE.reading.set(Some(id.clone()));
    spawn_local(async move {
        let is_current = || VOICE.reading.read_untracked().as_ref() == Some(&id);
        if speak(&sentences, is_current).await.is_none() {
            tell(Tone::Error, NO_VOICE);
        }
        if is_current() {
            VOICE.reading.set(None);
        }
    });
}

pub fn is_reading() -> bool {
    VOICE.reading.read_untracked().is_some()
}

pub fn stop() {
    if is_reading() {
        VOICE.reading.set(None);
        window().speech_synthesis().iter().for_each(SpeechSynthesis::cancel);
    }
}

async fn speak(sentences: &[String], is_current: impl Fn() -> bool) -> Option<()> {
    let synthesis = window().speech_synthesis().ok()?;
    let voice = local_voice(&synthesis).await?;
    for sentence in sentences.iter().filter(|_| is_current()) {
        let utterance = SpeechSynthesisUtterance::new_with_text(sentence).ok()?;
        utterance.set_voice(Some(&voice));
        synthesis.speak(&utterance);
    }
    while is_current() && (synthesis.speaking() || synthesis.pending()) {
        TimeoutFuture::new(100).await;
    }
    Some(())
}

/// A browser's other voices send the text to its maker. The list fills a moment after it is first read.
async fn local_voice(synthesis: &SpeechSynthesis) -> Option<SpeechSynthesisVoice> {
    let language = window().navigator().language().unwrap_or_default();
    for _ in 0..20 {
        let voices = synthesis.get_voices().into_iter().map(JsCast::unchecked_into::<SpeechSynthesisVoice>);
        let best = voices.filter(SpeechSynthesisVoice::local_service).min_by_key(|voice| {
            (voice.lang().get(..2) != language.get(..2), !voice.default(), voice.lang() != language)
        });
        if best.is_some() {
            return best;
        }
        TimeoutFuture::new(100).await;
    }
    None
}
