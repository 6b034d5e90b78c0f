//! Follow-up messages, which steer the running turn or wait for its end.

use belay_proto::{ChatMessage, QueuedMessage, QueuedRef, SendMessage};
use leptos::prelude::*;
use web_sys::{ClipboardEvent, DragEvent, KeyboardEvent};

use super::{
    Open,
    files::{self, Files},
};
use crate::app::{
    api::change_task,
    drafts,
    widgets::{Icon, Job, button, form, ime, when},
};

/// The width, in pixels, up to which the style sheets lay the page out for a phone.
const PHONE_WIDTH: f64 = 860.0;
const STEER: &str = "Tasks/Send";
const QUEUE: &str = "Queue/Add";

pub fn composer(open: Open) -> AnyView {
    let (job, files, draft) = (Job::default(), Files::new(), drafts::kept(&open.task.read_untracked().id));
    let send = move |method: &'static str| {
        let (task, typed, chosen) = (open.task.get(), draft.get(), files.chosen());
        if typed.trim().is_empty() && chosen.is_empty() {
            return;
        }
        open.scroll.stick();
        job.run(async move {
            if let Some(talk) = open.talk.filter(|_| method == STEER) {
                let files = files::read_all(&chosen).await?;
                talk.say(ChatMessage { text: typed.clone(), files, ..Default::default() }).await?;
            } else {
                let text = files::attach(&task, &chosen, &typed).await?;
                change_task(method, &SendMessage { id: task.id.clone(), text }).await?;
            }
            files.remove(&chosen);
            drafts::forget(&task.id);
            // What was typed while this was on its way stays.
            draft.try_update(|draft| *draft = draft.strip_prefix(&typed).unwrap_or(draft).to_owned());
            Ok(())
        });
    };
    let pressed = move |key: KeyboardEvent| {
        // A phone's keyboard has no Shift+Enter, so there Enter makes a new line.
        let is_wide = window().inner_width().ok().and_then(|width| width.as_f64()) > Some(PHONE_WIDTH);
        if ime::is_enter(&key) && !key.shift_key() && (is_wide || key.ctrl_key() || key.meta_key()) {
            key.prevent_default();
            send(if key.alt_key() { QUEUE } else { STEER });
        }
    };
    let pasted = move |paste: ClipboardEvent| {
        // Cells and rich text come with a picture of themselves, and are meant as text.
        let data = paste.clipboard_data().filter(|data| !data.types().includes(&"text/rtf".into(), 0));
        if files.add(data.and_then(|data| data.files())) {
            paste.prevent_default();
        }
    };
    let dropped = move |drop: DragEvent| {
        if files.add(drop.data_transfer().and_then(|data| data.files())) {
            drop.prevent_default();
        }
    };
    let is_working = move || open.task.read().status().is_working();
    let input = view! {
        <textarea
            name="message"
            rows="1"
            aria-label="Message to the agent"
            placeholder=move || if is_working() { "Steer the agent now, or queue for later…" } else { "Message the agent…" }
            data-key="r"
            prop:value=draft
            on:input=move |event| draft.set(event_target_value(&event))
            on:keydown=pressed
            on:paste=pasted
            on:drop=dropped
        ></textarea>
    };
    let controls = view! {
        <div class="row">
            <span class="row grow">{files.picker()}</span>
            {open.action("Interrupt", "quiet", "Tasks/Interrupt", |task| task.status().is_working())}
            {when(is_working, move || button("Queue", "", move || send(QUEUE)))}
            {job.submit("Send", "primary")}
        </div>
    };
    let fields = vec![files.chips(), input.into_any(), controls.into_any()];
    vec![queue(open, job), job.error(), form("composer", move || send(STEER), fields)].into_any()
}

fn queue(open: Open, job: Job) -> AnyView {
    let messages = Memo::new(move |_| open.task.read().queued_messages.clone());
    let row = move |QueuedMessage { id, text, problem, .. }| {
        let act = |label, method: &'static str| {
            let message = QueuedRef { task_id: open.task.read_untracked().id.clone(), id: id.clone() };
            button(label, "quiet small", move || {
                let message = message.clone();
                job.run(async move { Ok(change_task(method, &message).await.map(drop)?) });
            })
        };
        view! {
            <li class="row">
                {Icon::Clock.view()} <span class="clip grow" title=text.clone()>{text.clone()}</span>
                {act("Send now", "Queue/SendNow")} {act("Remove", "Queue/Remove")}
                {(!problem.is_empty()).then(|| view! { <small>"Not sent: "{problem}</small> })}
            </li>
        }
    };
    view! { <ul class="queued" aria-label="Queued messages">{move || messages.get().into_iter().map(row).collect_view()}</ul> }
        .into_any()
}
