//! The command palette: this screen's buttons, the pages, and every task by its title.

use std::cmp::Reverse;

use belay_proto::{SearchTasks, Task, TaskStatus};
use leptos::prelude::*;
use web_sys::KeyboardEvent;

use super::{Overlay, keys, navigation::PAGES};
use crate::{
    app::{
        board::finder,
        store::STORE,
        widgets::{Icon, close_dialog, dialog, ime, status_icon},
    },
    format,
};

const TASKS_SHOWN: usize = 20;
/// What the screen behind the palette offers as a whole.
const SCREEN_BUTTONS: &str = "main > .bar button";
const SETTINGS: [&str; 14] = [
    "Notifications",
    "Telegram",
    "Voice",
    "Secrets",
    "Policy",
    "Grants",
    "Forges",
    "Task sources",
    "Workspaces",
    "Nodes",
    "Devices",
    "Members",
    "Webhooks",
    "Account",
];

#[derive(Clone, PartialEq)]
enum Action {
    Go(String),
    Open(Overlay),
    /// The screen's button with this label.
    Press(String),
}

#[derive(Clone, PartialEq)]
enum Mark {
    Icon(Icon),
    Status(TaskStatus),
}

#[derive(Clone, PartialEq)]
struct Choice {
    mark: Mark,
    label: String,
    hint: String,
    action: Action,
}

fn choices(query: &str) -> Vec<Choice> {
    let query = query.to_lowercase();
    let fits = |text: &str| {
        let text = text.to_lowercase();
        query.split_whitespace().all(|word| text.contains(word))
    };
    let choice = |icon, label: &str, hint: &str, action| Choice {
        mark: Mark::Icon(icon),
        label: label.into(),
        hint: hint.into(),
        action,
    };
    let mut choices = vec![choice(Icon::Add, "New task", "c", Action::Open(Overlay::NewTask))];
    choices.extend(
        PAGES.iter().map(|page| {
            choice(page.icon, page.label, &format!("g {}", page.key), Action::Go(page.path.into()))
        }),
    );
    let buttons = keys::visible(SCREEN_BUTTONS).map(|button| button.inner_text());
    let buttons = buttons.filter(|label| !label.is_empty() && label != "New task");
    choices.extend(
        buttons.map(|label| choice(Icon::Chevron, &label, "This screen", Action::Press(label.clone()))),
    );
    choices.push(choice(Icon::Info, "Keyboard shortcuts", "?", Action::Open(Overlay::Shortcuts)));
    if !query.trim().is_empty() {
        let section =
            |title| choice(Icon::Settings, title, "Settings", Action::Go(format!("/settings#{title}")));
        choices.extend(SETTINGS.map(section));
        choices.push(choice(Icon::Board, "Deleted tasks", "Board", Action::Go("/deleted".into())));
    }
    choices.retain(|choice| fits(&choice.label));

    let tasks = STORE.tasks.read_untracked();
    let is_meant = |task: &&Task| !task.deleted && (fits(&task.title) || task.id.starts_with(query.trim()));
    let mut found: Vec<_> = tasks.values().filter(|task| !task.is_conversation()).filter(is_meant).collect();
    found.sort_by_key(|task| Reverse(task.updated_at));
    choices.extend(found.into_iter().take(TASKS_SHOWN).map(|task| Choice {
        mark: Mark::Status(task.status()),
        label: task.title.clone(),
        hint: format::status(task.status()).into(),
        action: Action::Go(format!("/tasks/{}", task.id)),
    }));
    choices
}

pub fn palette(overlay: RwSignal<Option<Overlay>>, go: Callback<String>) -> AnyView {
    let (query, at, chosen) = (RwSignal::new(String::new()), RwSignal::new(0), StoredValue::new(None));
    // The store lacks most tasks, and a search adds those that may match.
    let found = finder::search(move || SearchTasks {
        query: query.get(),
        skip_transcripts: true,
        ..Default::default()
    });
    let choices = Memo::new(move |_| {
        found.track();
        choices(&query.read())
    });
    let choose = move |index: usize| {
        if let Some(choice) = choices.read().get(index) {
            chosen.set_value(Some(choice.action.clone()));
            close_dialog();
        }
    };
    // Only now is the page behind it usable again.
    let closed = move || {
        let action = chosen.get_value();
        overlay.set(None);
        match action {
            Some(Action::Go(path)) => go.run(path),
            Some(Action::Open(next)) => overlay.set(Some(next)),
            Some(Action::Press(label)) => {
                keys::visible(SCREEN_BUTTONS)
                    .find(|button| button.inner_text() == label)
                    .inspect(|button| button.click());
            }
            None => {}
        }
    };
    let pressed = move |key: KeyboardEvent| {
        let count = choices.read().len().max(1);
        match key.key().as_str() {
            _ if key.is_composing() => return,
            "ArrowDown" => at.set((at.get() + 1) % count),
            "ArrowUp" => at.set((at.get() + count - 1) % count),
            _ if ime::is_enter(&key) => choose(at.get()),
            _ => return,
        }
        key.prevent_default();
        document().get_element_by_id(&id(at.get())).inspect(|row| row.scroll_into_view_with_bool(false));
    };
    let row = move |(index, Choice { mark, label, hint, .. })| {
        let mark = match mark {
            Mark::Icon(icon) => icon.view(),
            Mark::Status(status) => status_icon(status),
        };
        view! {
            <li id=id(index) class="row" role="option" aria-selected=move || (at.get() == index).to_string() on:click=move |_| choose(index)>
                {mark} <span class="clip grow">{label}</span> <small>{hint}</small>
            </li>
        }
    };
    let content = view! {
        <div class="palette">
            <input
                name="command"
                role="combobox"
                aria-label="A task, a page or an action"
                aria-controls="choices"
                aria-expanded="true"
                aria-activedescendant=move || (!choices.read().is_empty()).then(|| id(at.get()))
                placeholder="A task, a page or an action…"
                autocomplete="off"
                on:input=move |event| { query.set(event_target_value(&event)); at.set(0) }
                on:keydown=pressed
            />
            <ul id="choices" role="listbox" aria-label="Choices">{move || choices.get().into_iter().enumerate().map(row).collect_view()}</ul>
            {move || choices.read().is_empty().then(|| view! { <p class="muted" role="status">"Nothing has that name."</p> })}
        </div>
    };
    dialog("Find or do", closed, content.into_any())
}

fn id(index: usize) -> String {
    format!("choice-{index}")
}
