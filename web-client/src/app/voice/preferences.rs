//! This browser's voice settings, and their section of the settings page.

use belay_proto::VoiceMode;
use leptos::prelude::*;
use web_sys::KeyboardEvent;

use super::view::label;
use crate::app::{
    address::BASE,
    settings::section,
    widgets::{field, prose, select, when},
};

/// A name, and the value that it has until it is changed.
#[derive(Clone, Copy)]
struct Preference(&'static str, &'static str);

const PAUSE: Preference = Preference("pause", "1200");
const ANSWERS: Preference = Preference("answers", "read");

impl Preference {
    fn of(mode: VoiceMode) -> Self {
        let default = match mode {
            VoiceMode::Dictation => "Ctrl+Shift+Space",
            VoiceMode::Conversation => "Ctrl+Shift+Comma",
            VoiceMode::Command => "Ctrl+Shift+Period",
        };
        Self(mode.name(), default)
    }

    fn key(self) -> String {
        format!("belay{} voice {}", *BASE, self.0)
    }

    fn get(self) -> String {
        let kept =
            window().local_storage().ok().flatten().and_then(|storage| storage.get_item(&self.key()).ok()?);
        kept.unwrap_or_else(|| self.1.into())
    }

    fn signal(self) -> RwSignal<String> {
        let value = RwSignal::new(self.get());
        Effect::new(move |_| {
            let value = value.get();
            window().local_storage().ok()??.set_item(&self.key(), &value).ok()
        });
        value
    }

    fn select(self, options: &[(&str, &str)]) -> AnyView {
        let options: Vec<_> =
            options.iter().map(|&(value, label)| (value.to_owned(), label.to_owned())).collect();
        select(self.0, Signal::stored(options), self.signal())
    }
}

pub fn pause_ms() -> u32 {
    PAUSE.get().parse().unwrap_or_default()
}

pub fn reads_answers() -> bool {
    ANSWERS.get() == ANSWERS.1
}

pub fn shortcut(mode: VoiceMode) -> String {
    Preference::of(mode).get()
}

/// None for a key that types, or is only a modifier.
pub fn chord(key: &KeyboardEvent) -> Option<String> {
    let held = [
        (key.ctrl_key(), "Ctrl+"),
        (key.alt_key(), "Alt+"),
        (key.meta_key(), "Meta+"),
        (key.shift_key(), "Shift+"),
    ];
    let code = key.code();
    let is_function_key = code.strip_prefix('F').is_some_and(|number| number.parse::<u8>().is_ok());
    let is_modifier = ["Control", "Alt", "Meta", "Shift"].iter().any(|name| code.starts_with(name));
    let held: String = held.into_iter().filter_map(|(is_held, name)| is_held.then_some(name)).collect();
    let is_chord = is_function_key || !(is_modifier || held.is_empty() || held == "Shift+");
    is_chord.then(|| held + code.trim_start_matches("Key").trim_start_matches("Digit"))
}

fn shortcut_field(mode: VoiceMode) -> AnyView {
    let keys = Preference::of(mode).signal();
    let pressed = move |key: KeyboardEvent| {
        if let Some(chord) = chord(&key).or_else(|| (key.key() == "Backspace").then(String::new)) {
            key.prevent_default();
            keys.set(chord);
        }
    };
    let input =
        view! { <input name=mode.name() readonly placeholder="None" prop:value=keys on:keydown=pressed /> };
    field(label(mode), "Click here, then press the keys. Backspace clears them.", input.into_any())
}

pub fn settings() -> AnyView {
    let state = || match super::node().and_then(|node| node.inventory) {
        Some(about) => prose(&format!("`{}` runs on {}.", about.voice_model, about.name)),
        None => prose("Off. To turn it on, run `belay voice model install` on your node."),
    };
    let fields = || {
        let mut fields: Vec<_> = VoiceMode::ALL.iter().map(|&mode| shortcut_field(mode)).collect();
        let pauses = [("800", "0.8 seconds"), ("1200", "1.2 seconds"), ("2000", "2 seconds")];
        fields.push(field("Pause that ends a sentence", "", PAUSE.select(&pauses)));
        let answers = [("read", "Read aloud"), ("silent", "Only shown")];
        fields.push(field("Answers to what you say", "", ANSWERS.select(&answers)));
        fields.into_any()
    };
    let content = view! { <p>{state}</p> {when(|| super::node().is_some() && super::is_desktop(), fields)} };
    section(
        "Voice",
        "Your own node turns speech into text. Audio is never stored.",
        ().into_any(),
        content.into_any(),
    )
}
