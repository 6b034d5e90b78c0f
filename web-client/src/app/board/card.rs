//! One task on the board. The list and the search results lay the same card out as a row.

use belay_proto::{ErrandState, Priority, Task, TaskStatus::*};
use leptos::prelude::*;

use super::{Board, planning};
use crate::{
    app::{
        address,
        store::STORE,
        widgets::{Icon, Tone, ago, badge, prose, status_icon},
    },
    format,
};

const LABELS_SHOWN: usize = 3;

pub(super) fn card(Board { selection, drag, .. }: Board, id: String, excerpt: Option<String>) -> AnyView {
    let (href, task, id) = (address::task_href(&id), STORE.task(id.clone()), StoredValue::new(id));
    let chosen = Memo::new(move |_| selection.has(&id.read_value()));
    let named = move |verb: &str| format!("{verb} {}", task.read().title);
    // Enter would follow the link, so the keys that a board adds are others.
    let key = move |key: web_sys::KeyboardEvent| {
        match key.key().as_str() {
            _ if key.ctrl_key() || key.meta_key() || key.alt_key() => return,
            "x" => selection.choose([id.get_value()], !chosen.get()),
            " " | "m" => drag.pick_up(id.get_value()),
            _ => return,
        }
        key.prevent_default();
    };
    view! {
        <article
            class="card"
            class:needs-you={move || task.read().pending_approvals > 0}
            class:chosen=chosen
            class:held=move || drag.holds(&id.read_value())
            on:pointerdown=move |event| drag.press(id.get_value(), &event)
        >
            <h3>
                {move || status_icon(task.read().status())}
                <a href=href draggable="false" data-item on:keydown=key>{move || task.read().title.clone()}</a>
            </h3>
            {excerpt.map(|excerpt| view! { <p class="excerpt">{excerpt}</p> })}
            {move || facts(&task.read())}
            <div class="controls">
                <input
                    type="checkbox"
                    aria-label=move || named("Select")
                    prop:checked=chosen
                    on:change=move |event| selection.choose([id.get_value()], event_target_checked(&event))
                />
                <button class="quiet grip" aria-label=move || named("Move") on:click=move |_| drag.pick_up(id.get_value())>
                    {Icon::Grip.view()}
                </button>
            </div>
        </article>
    }
    .into_any()
}

fn facts(task: &Task) -> AnyView {
    let status = task.status();
    let mark = match status {
        _ if task.pending_approvals > 0 => Some(badge(Tone::Warning, "Needs you")),
        Failed => Some(badge(Tone::Error, format::status(status))),
        Cancelled | Triaging | AgentLearning => Some(badge(Tone::Plain, format::status(status))),
        _ => None,
    };
    let plain = |is_so: bool, text: &str| is_so.then(|| badge(Tone::Plain, text));
    let labels = task
        .labels
        .iter()
        .take(LABELS_SHOWN)
        .map(|label| view! { <span class="badge tag">{label.clone()}</span> });
    let more_labels = task.labels.len().saturating_sub(LABELS_SHOWN);
    let repos = task.repos.iter().map(|repo| badge(Tone::Plain, format::repo_name(repo)));
    let marks: Vec<_> = [mark, due_badge(task), plain(task.is_snoozed(STORE.now()), "Snoozed")]
        .into_iter()
        .chain([plain(task.private, "Private"), plain(!task.parent_id.is_empty(), "Subtask")])
        .flatten()
        .chain(labels.map(IntoAny::into_any))
        .chain(plain(more_labels > 0, &format!("+{more_labels}")))
        .chain(repos)
        .collect();
    let agent = STORE.agent_name(&task.agent_id).unwrap_or_else(|| "No agent".into());
    let assignee = STORE.member_name(&task.assignee_id).map(|name| {
        let initial: String = name.chars().take(1).flat_map(char::to_uppercase).collect();
        view! { <span class="avatar" role="img" title=name.clone() aria-label=name>{initial}</span> }
    });
    view! {
        {activity(task)}
        <div class="marks">{marks}</div>
        <footer>
            {priority_mark(task.priority())}
            <span class="clip grow">{agent}</span>
            {(task.cost_usd > 0.0).then(|| view! { <span>{format::cost(task.cost_usd)}</span> })}
            {assignee}
            {ago(task.updated_at)}
        </footer>
    }
    .into_any()
}

/// What the agent is at, or what the task waits for.
fn activity(task: &Task) -> Option<AnyView> {
    let errand = task.errands.iter().find(|errand| errand.state() == ErrandState::Running);
    let (icon, text) = match errand {
        _ if !task.reason.is_empty() => (None, format::sentence(&task.reason)),
        Some(errand) if !errand.reason.is_empty() => {
            (None, format!("Its {} session is {}", errand.purpose(), errand.reason))
        }
        Some(errand) => (Some(Icon::Spinner), format!("Running: {}", errand.purpose())),
        None if task.status().is_working() => (Some(Icon::Spinner), "Working…".into()),
        None => return None,
    };
    Some(view! { <p class="reason">{icon.map(Icon::view)} {prose(&text)}</p> }.into_any())
}

pub fn due_badge(task: &Task) -> Option<AnyView> {
    let today = planning::day(STORE.now(), 0);
    let (tone, text) = match task.due.as_str() {
        "" => return None,
        due if task.is_overdue(&today) => (Tone::Error, format!("Was due {}", format::day(due, &today))),
        due if due == today && !task.status().is_closed() => (Tone::Warning, "Due today".into()),
        due => (Tone::Plain, format!("Due {}", format::day(due, &today))),
    };
    Some(badge(tone, &text))
}

/// Up to three bars, or a warning sign.
pub fn priority_mark(priority: Priority) -> AnyView {
    let (label, shape) = match priority {
        Priority::Critical => ("Critical priority", Icon::Alert),
        Priority::High => ("High priority", Icon::ThreeBars),
        Priority::Medium => ("Medium priority", Icon::TwoBars),
        Priority::Low => ("Low priority", Icon::OneBar),
    };
    view! { <span class="priority" data-priority=priority.name() role="img" title=label aria-label=label>{shape.view()}</span> }
        .into_any()
}
