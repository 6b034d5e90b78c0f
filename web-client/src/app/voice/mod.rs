//! Dictation, spoken commands and spoken answers. The person's own node turns the audio into text.

mod commands;
mod microphone;
mod preferences;
mod speaker;
mod turn;
mod view;

use std::sync::LazyLock;

use belay_proto::{Node, VoiceMode, VoiceQuery, VoiceToggle, query, reply, voice_query::Body};
use leptos::{ev, prelude::*, task::spawn_local};
use wasm_bindgen::JsCast;
use web_sys::KeyboardEvent;

pub use self::{
    preferences::settings,
    view::{buttons, reader},
};
use super::{api, store::STORE, widgets::Tone};
use crate::grpc_web::CallError;

pub static VOICE: LazyLock<Voice> = LazyLock::new(|| Voice { page_id: new_id(), ..Voice::default() });

#[derive(Default)]
pub struct Voice {
    page_id: String,
    turn: RwSignal<Option<turn::Turn>>,
    partial: RwSignal<String>,
    note: RwSignal<Option<(Tone, String)>>,
    question: RwSignal<Option<commands::Question>>,
    /// The answer to what was said on this page, which no other page reads out.
    awaited: RwSignal<Option<speaker::Awaited>>,
    /// The id of the answer that is being read out.
    reading: RwSignal<Option<String>>,
    go: RwSignal<Option<Callback<String>>>,
}

fn new_id() -> String {
    ((js_sys::Math::random() * 2f64.powi(53)) as u64).to_string()
}

fn is_desktop() -> bool {
    !window().match_media("(pointer: coarse)").ok().flatten().is_some_and(|query| query.matches())
}

/// The person's node that has a speech model. Voice is off without one.
fn node() -> Option<Node> {
    let (nodes, me) = (STORE.nodes.read(), STORE.me.read());
    nodes
        .iter()
        .filter(|node| node.owner_id == me.id && node.hears())
        .min_by_key(|node| !node.online)
        .cloned()
}

async fn ask(node_id: &str, body: Body) -> Result<Option<reply::Body>, CallError> {
    api::ask(node_id.into(), query::Body::Voice(VoiceQuery { body: Some(body) })).await
}

fn tell(tone: Tone, text: impl Into<String>) {
    VOICE.note.set(Some((tone, text.into())));
}

/// From `belay voice toggle`.
pub fn toggled(toggle: VoiceToggle) {
    if toggle.page_id == VOICE.page_id {
        turn::toggle(toggle.mode());
    }
}

/// Listens for the shortcuts, and returns what voice shows over any screen.
pub fn overlay(go: Callback<String>) -> AnyView {
    VOICE.go.set(Some(go));
    let online = Memo::new(|_| node().filter(|node| node.online && is_desktop()).map(|node| node.id));
    // The node remembers which page was used last, so that a toggle opens one microphone.
    let attend = move || {
        if let Some(node) = online.get_untracked() {
            spawn_local(async move { drop(ask(&node, Body::Attend(VOICE.page_id.clone())).await) });
        }
    };
    Effect::new(move || {
        online.track();
        STORE.loads.track();
        // A page that reconnects out of sight must not take the place of the one in use.
        if !document().hidden() {
            attend();
        }
    });
    Effect::new(speaker::read_when_answered);
    let listeners =
        [window_event_listener(ev::focus, move |_| attend()), window_event_listener(ev::keydown, pressed)];
    on_cleanup(move || {
        listeners.into_iter().for_each(|listener| listener.remove());
        turn::discard();
    });
    (view::bar(), view::question()).into_any()
}

fn pressed(key: KeyboardEvent) {
    if !key.is_instance_of::<KeyboardEvent>() || key.default_prevented() || key.repeat() {
        return;
    }
    if key.key() == "Escape" && (VOICE.turn.read_untracked().is_some() || speaker::is_reading()) {
        key.prevent_default();
        turn::discard();
        speaker::stop();
    } else if let Some(chord) = preferences::chord(&key)
        && untrack(node).is_some()
        && let Some(&mode) = VoiceMode::ALL.iter().find(|&&mode| preferences::shortcut(mode) == chord)
    {
        key.prevent_default();
        turn::toggle(mode);
    }
}
