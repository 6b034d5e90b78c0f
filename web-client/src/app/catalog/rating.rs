//! What a task's page offers for skills: a rating once it is completed, and the skills in its workspace.

use belay_proto::{RateTask, Rating, Ref, Role, SkillReport, Task, TaskStatus, catalog::usage::MAX_STARS};
use leptos::prelude::*;

use super::transfer;
use crate::app::{
    address,
    api::{call, change_task},
    store::STORE,
    widgets::{Job, button, check, form, prose, text_input, when},
};

/// For the end of the transcript.
pub fn rating(task: Memo<Task>) -> AnyView {
    let is_over = move || {
        let has_ended = [TaskStatus::Completed, TaskStatus::AgentLearning, TaskStatus::ReadyForReview];
        task.with(|task| !task.deleted && !task.session_ids.is_empty() && has_ended.contains(&task.status()))
    };
    when(
        move || is_over() && STORE.role() >= Role::Member,
        move || {
            let (editing, given) = (RwSignal::new(false), Memo::new(move |_| task.read().rating.clone()));
            let asks = move || {
                task.read().status() == TaskStatus::Completed && (editing.get() || given.read().is_none())
            };
            let shown = move || given.get().filter(|_| !editing.get()).map(|given| summary(given, editing));
            (when(asks, move || stars_form(task, editing)), shown, sync_back(task)).into_any()
        },
    )
}

fn stars_form(task: Memo<Task>, editing: RwSignal<bool>) -> AnyView {
    let before = task.read_untracked().rating.clone().unwrap_or_default();
    let (stars, comment, learn) =
        (RwSignal::new(before.stars), RwSignal::new(before.comment), RwSignal::new(true));
    let job = Job::default();
    let send = move || {
        let id = task.read().id.clone();
        let rating = RateTask { id, stars: stars.get(), comment: comment.get(), learn: learn.get() };
        job.run(async move {
            change_task("Skills/Rate", &rating).await?;
            editing.try_set(false);
            Ok(())
        });
    };
    let star = |number: u32| {
        view! {
            <button
                type="button"
                class="quiet square"
                class:lit={move || stars.get() >= number}
                aria-label=format!("{number} of {MAX_STARS} stars")
                aria-pressed=move || (stars.get() == number).to_string()
                on:click=move |_| stars.set(number)
            >
                "★"
            </button>
        }
    };
    let rest = move || {
        let (label, changed) =
            ("Let the agent review its session".into(), Callback::new(move |on| learn.set(on)));
        view! {
            <label class="field"><span>"Comment"</span>{text_input("text", "comment", "What was good or bad", comment)}</label>
            {check(None, label, "It may improve its skills. This takes one more turn.".into(), learn.into(), changed)}
            {job.error()}
            <div>{job.submit("Send rating", "primary")}</div>
        }
        .into_any()
    };
    let row = view! {
        <div class="marks"><strong>"How did the agent do?"</strong><span class="stars">{Vec::from_iter((1..=MAX_STARS).map(star))}</span></div>
    };
    form("stack rating", send, vec![row.into_any(), when(move || stars.get() > 0, rest)])
}

fn summary(Rating { stars, comment, learned, .. }: Rating, editing: RwSignal<bool>) -> AnyView {
    let link =
        learned.contains('`').then(|| view! { " " <a href=address::href("/catalog")>"Open the catalog"</a> });
    view! {
        <div class="stack rating">
            <div class="row">
                <span class="stars lit" role="img" aria-label=format!("{stars} of {MAX_STARS} stars")>
                    {"★".repeat(stars.min(MAX_STARS) as usize)}
                </span>
                <span class="grow">{comment}</span>
                {button("Change", "quiet small", move || editing.set(true))}
            </div>
            {(!learned.is_empty()).then(|| view! { <small>{prose(&learned)}{link}</small> })}
        </div>
    }
    .into_any()
}

fn sync_back(task: Memo<Task>) -> AnyView {
    let (job, outcome) = (Job::default(), RwSignal::new(None));
    let sync = move || {
        let task = Ref { id: task.read().id.clone() };
        job.run(async move {
            outcome.try_set(Some(call::<SkillReport>("Skills/SyncBack", &task).await.map_err(String::from)));
            Ok(())
        });
    };
    view! { <div>{button("Sync skills from the workspace", "small aside", sync)}</div> {move || outcome.get().map(transfer::report)} }
        .into_any()
}
