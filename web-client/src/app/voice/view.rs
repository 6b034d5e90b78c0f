//! The microphone's buttons, the bar that shows what is heard, and the questions that only a click answers.

use belay_proto::{ApprovalState, VoiceMode};
use gloo_timers::callback::Timeout;
use leptos::{prelude::*, task::spawn_local};
use web_sys::MouseEvent;

use super::{
    VOICE,
    commands::{Action, Question, act},
    preferences, speaker, tell,
    turn::{self, Phase, Turn},
};
use crate::app::{
    approval,
    store::STORE,
    widgets::{Icon, Tone, button, dialog, notice, revealed, when},
};

const GOOD_NEWS_MS: u32 = 5000;

pub fn label(mode: VoiceMode) -> &'static str {
    match mode {
        VoiceMode::Dictation => "Dictate",
        VoiceMode::Conversation => "Talk to the agent",
        VoiceMode::Command => "Say a command",
    }
}

/// Dictation goes to the box that has the focus.
fn keep_focus(press: MouseEvent) {
    press.prevent_default();
}

pub fn buttons() -> AnyView {
    let one = |(mode, icon): (VoiceMode, Icon)| {
        let is_on = move || VOICE.turn.read().as_ref().is_some_and(|turn| turn.mode == mode).to_string();
        let title = format!("{} {}", label(mode), preferences::shortcut(mode));
        view! {
            <button class="quiet square" aria-label=label(mode) title=title aria-pressed=is_on on:click=move |_| turn::toggle(mode)>
                {icon.view()}
            </button>
        }
    };
    let modes = [
        (VoiceMode::Dictation, Icon::Microphone),
        (VoiceMode::Conversation, Icon::Speech),
        (VoiceMode::Command, Icon::Prompt),
    ];
    when(
        || super::node().is_some(),
        move || {
            let buttons = modes.into_iter().map(one).collect_view();
            view! { <div class="voice-buttons" role="group" aria-label="Voice" on:mousedown=keep_focus>{buttons}</div> }
                .into_any()
        },
    )
}

/// A button that reads an answer out. It needs no model.
pub fn reader(answer: String) -> AnyView {
    view! {
        <button class="quiet small square reader" aria-label="Read the answer aloud" title="Read the answer aloud" on:click=move |_| speaker::read(&answer)>
            {Icon::Speaker.view()}
        </button>
    }
    .into_any()
}

pub fn bar() -> AnyView {
    let row = |content: Vec<AnyView>| view! { <div class="row">{content}</div> }.into_any();
    let turn = move || {
        let Turn { mode, phase, .. } = VOICE.turn.get()?;
        let state = match phase {
            Phase::Opening => "Opening the microphone…",
            Phase::Listening => "Listening",
            Phase::Finishing => "Transcribing…",
        };
        Some(row(vec![
            Icon::Microphone.view(),
            view! { <strong role="status">{state}</strong> <span class="grow muted">{VOICE.partial}</span> }
                .into_any(),
            button("Done", "small", move || turn::toggle(mode)),
            button("Discard", "quiet small", turn::discard),
        ]))
    };
    let reading = move || {
        let state = view! { <strong class="grow">"Reading aloud"</strong> };
        row(vec![Icon::Speaker.view(), state.into_any(), button("Stop reading", "small", speaker::stop)])
    };
    let note = move || {
        let (tone, text) = VOICE.note.get()?;
        Some(row(vec![notice(tone, &text), button("Dismiss", "quiet small", || VOICE.note.set(None))]))
    };
    // Dropping the last run's timer cancels it.
    Effect::new(|_| {
        let is_good = matches!(*VOICE.note.read(), Some((Tone::Good, _)));
        is_good.then(|| Timeout::new(GOOD_NEWS_MS, || VOICE.note.set(None)))
    });
    view! {
        <aside class="voice" aria-label="Voice" on:mousedown=keep_focus>
            {turn} {when(|| VOICE.reading.read().is_some(), reading)} {note}
        </aside>
    }
    .into_any()
}

pub fn question() -> AnyView {
    let shown = |question| {
        let (title, content) = match question {
            Question::Which(offers) => ("Which do you mean?", choices(offers)),
            Question::Confirm { approval_id, title } => (title, confirmation(approval_id)),
        };
        dialog(
            title,
            || VOICE.question.set(None),
            view! { <div class="voice-question">{content}</div> }.into_any(),
        )
    };
    (move || VOICE.question.get().map(|question| untrack(|| shown(question)))).into_any()
}

fn choices(offers: Vec<(String, Action)>) -> AnyView {
    let choice = |(label, action): (String, Action)| {
        let text = revealed(&label);
        let choose = move |_| {
            let acted = act(label.clone(), action.clone());
            VOICE.question.set(None);
            spawn_local(async { acted.await.unwrap_or_else(|why| tell(Tone::Error, why)) });
        };
        view! { <button on:click=choose><span class="clip">{text}</span></button> }
    };
    view! { <div class="stack voice-choices">{offers.into_iter().map(choice).collect_view()}</div> }
        .into_any()
}

/// The request's own card, for as long as it is pending.
fn confirmation(id: String) -> AnyView {
    let pending = Memo::new(move |_| {
        STORE
            .approvals
            .read()
            .iter()
            .find(|open| open.id == id && open.state() == ApprovalState::Pending)
            .cloned()
    });
    Effect::new(move || {
        if pending.read().is_none() {
            VOICE.question.set(None);
        }
    });
    let card = move || pending.get().map(|open| untrack(|| approval::card(open, true)));
    view! { <div class="approvals" class:settling=approval::settling(|| ())>{card}</div> }.into_any()
}
