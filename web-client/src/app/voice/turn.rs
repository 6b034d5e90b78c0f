//! A turn: from opening the microphone to the last of its text.

use std::cell::RefCell;

use belay_proto::{Heard, VoiceAudio, VoiceMode, VoiceStep, VoiceTurnState, reply, voice_query::Body};
use futures::StreamExt;
use leptos::{prelude::*, task::spawn_local};
use wasm_bindgen::JsCast;
use web_sys::{Event, HtmlTextAreaElement};

use super::{VOICE, ask, commands, microphone::Microphone, preferences, speaker, tell};
use crate::{
    app::widgets::Tone,
    format::sentence,
    voice::barge_in::{BargeIn, Sound},
};

/// 10 s, which is well within what a node takes at once.
const MOST_CHUNKS: usize = 100;
const TEXT_BOX: &str = ":is(textarea, input:is(:not([type]), [type=text], [type=search])):read-write";

#[derive(Clone, PartialEq)]
pub struct Turn {
    id: String,
    pub mode: VoiceMode,
    pub phase: Phase,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Opening,
    Listening,
    /// The microphone is closed, and the last text is on its way.
    Finishing,
}

thread_local! {
    static MICROPHONE: RefCell<Option<Microphone>> = const { RefCell::new(None) };
}

/// Finishes the turn that is under way, whatever its mode, or else begins one.
pub fn toggle(mode: VoiceMode) {
    match VOICE.turn.get_untracked().map(|turn| turn.phase) {
        None => begin(mode),
        Some(Phase::Opening) => discard(),
        Some(Phase::Listening | Phase::Finishing) => {
            MICROPHONE.set(None);
            set_phase(Phase::Finishing);
        }
    }
}

/// Whatever still comes of the turn is dropped.
pub fn discard() {
    MICROPHONE.set(None);
    VOICE.turn.set(None);
    VOICE.partial.set(String::new());
}

fn set_phase(phase: Phase) {
    VOICE.turn.update(|turn| turn.iter_mut().for_each(|turn| turn.phase = phase));
}

fn is_current(id: &str) -> bool {
    VOICE.turn.read_untracked().as_ref().is_some_and(|turn| turn.id == id)
}

fn begin(mode: VoiceMode) {
    let id = super::new_id();
    speaker::stop();
    VOICE.note.set(None);
    VOICE.turn.set(Some(Turn { id: id.clone(), mode, phase: Phase::Opening }));
    spawn_local(async move {
        let ended = run(&id, mode).await;
        if is_current(&id) {
            let partial = VOICE.partial.get_untracked();
            discard();
            match ended {
                Ok(()) => {}
                Err(why) if partial.is_empty() => tell(Tone::Error, why),
                // It may be minutes of speech, and nothing else holds it.
                Err(why) => tell(Tone::Error, format!("{why} (heard so far: “{partial}”)")),
            }
        }
    });
}

async fn run(id: &str, mode: VoiceMode) -> Result<(), String> {
    let node =
        untrack(super::node).ok_or("No speech model is installed. Run `belay voice model install`.")?;
    if !node.online {
        return Err("Your node is offline, and it is what turns speech into text. Start Belay on it.".into());
    }
    // A conversation stays with its task, wherever the person goes meanwhile.
    let task = commands::open_task().map(|task| task.id);
    let task = match mode {
        VoiceMode::Conversation => Some(task.ok_or("Open the task whose agent you want to talk to.")?),
        VoiceMode::Dictation if text_box().is_none() => {
            return Err("Click in a text box, then dictate.".into());
        }
        _ => None,
    };
    let (microphone, chunks) = Microphone::open().await?;
    if !is_current(id) {
        return Ok(());
    }
    MICROPHONE.set(Some(microphone));
    set_phase(Phase::Listening);

    let (mut batches, mut barge_in, mut said_any) =
        (chunks.ready_chunks(MOST_CHUNKS), BargeIn::default(), false);
    let mut piece = VoiceAudio {
        turn_id: id.into(),
        mode: mode.into(),
        pause_ms: preferences::pause_ms(),
        ..Default::default()
    };
    loop {
        match batches.next().await {
            _ if !is_current(id) && piece.number == 0 => return Ok(()),
            _ if !is_current(id) => piece.set_step(VoiceStep::Discard),
            Some(batch) => {
                piece.pcm = batch.into_iter().flat_map(|chunk| without_echo(&mut barge_in, chunk)).collect()
            }
            None => piece.set_step(VoiceStep::Finish),
        }
        let sent = VoiceAudio { pcm: std::mem::take(&mut piece.pcm), ..piece.clone() };
        let Some(reply::Body::Heard(heard)) = ask(&node.id, Body::Audio(sent)).await? else {
            return Err("The node's reply makes no sense. Run the same version of Belay everywhere.".into());
        };
        piece.number += 1;
        let state = heard.state();
        if is_current(&heard.turn_id) && state != VoiceTurnState::Stale {
            said_any |= !heard.said.is_empty();
            take(heard, mode, task.as_deref()).await?;
        }
        match state {
            VoiceTurnState::Open => {}
            VoiceTurnState::Ended if said_any => return Ok(()),
            ended => return Err(why_it_ended(ended, mode).into()),
        }
    }
}

fn without_echo(barge_in: &mut BargeIn, chunk: Vec<u8>) -> Vec<u8> {
    match barge_in.pass(chunk, speaker::is_reading()) {
        Sound::Plain(pcm) => pcm,
        Sound::Interruption(pcm) => {
            speaker::stop();
            pcm
        }
    }
}

/// `task` is that of a conversation.
async fn take(heard: Heard, mode: VoiceMode, task: Option<&str>) -> Result<(), String> {
    let is_whole = heard.state() != VoiceTurnState::TooLong;
    VOICE.partial.set(heard.partial);
    // A slow node gives several utterances at once. As one text, a failure's message has them all.
    let text = heard.said.join(" ");
    if !text.is_empty() {
        match task {
            _ if mode == VoiceMode::Command => {
                MICROPHONE.set(None);
                commands::obey(&text).await.map_err(|why| format!("I heard “{text}” {}", sentence(&why)))?;
            }
            Some(task) if is_whole => {
                commands::send(task, &text).await.map_err(|why| format!("“{text}” was not sent: {why}"))?;
            }
            _ => insert(&text).ok_or_else(|| format!("No text box has the focus. You said: {text}"))?,
        }
    }
    Ok(())
}

fn why_it_ended(state: VoiceTurnState, mode: VoiceMode) -> &'static str {
    match (state, mode) {
        (VoiceTurnState::TooLong, VoiceMode::Command) => {
            "A command may take 30 seconds. Nothing was done; say it again."
        }
        (VoiceTurnState::TooLong, _) => "The microphone closes after 10 minutes. Open it again to go on.",
        (VoiceTurnState::Stale, _) => {
            "The node restarted, or another page began to listen. Open the microphone again."
        }
        _ => "No speech was heard. Check the microphone, then try again.",
    }
}

/// The one that has the focus, or else the one for messages to the agent. It may be an `input`, which has all the
/// methods that are used here.
fn text_box() -> Option<web_sys::Element> {
    let focused = document().active_element().filter(|element| element.matches(TEXT_BOX) == Ok(true));
    focused.or_else(|| crate::app::shell::visible(".composer textarea").next().map(Into::into))
}

/// At the caret, as typing would.
fn insert(text: &str) -> Option<()> {
    let field: HtmlTextAreaElement = text_box()?.unchecked_into();
    let (start, end) = (field.selection_start().ok()??, field.selection_end().ok()??);
    let before = start.checked_sub(1).and_then(|at| field.value().encode_utf16().nth(at as usize));
    let space = if before.is_some_and(|unit| unit > u16::from(b' ')) { " " } else { "" };
    let text = format!("{space}{text}");
    field.set_range_text_with_start_and_end_and_mode(&text, start, end, "end").ok()?;
    field.dispatch_event(&Event::new("input").ok()?).ok().map(drop)
}
