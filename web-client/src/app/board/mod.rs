//! The board: tasks by status, as columns or as a list. It holds only the tasks that it shows.

mod bulk;
mod card;
mod deleted;
mod drag;
mod filters;
pub mod finder;
mod lane;
mod output_fields;
mod placement;
pub mod planning;
mod run_plan;
mod setup;
pub mod starting_point;
mod task_form;

use belay_proto::{SearchTasks, Snoozed, TaskHit};
pub use card::{due_badge, priority_mark};
pub use deleted::deleted;
use leptos::prelude::*;
pub use task_form::task_form;

use self::{bulk::Selection, drag::Drag, filters::Filters, lane::LANES};
use super::{
    address,
    task_list::LiveList,
    widgets::{Icon, button, empty, loading, page, when},
};

/// What the parts of the screen share.
#[derive(Clone, Copy)]
struct Board {
    filters: Filters,
    selection: Selection,
    drag: Drag,
}

pub fn screen() -> AnyView {
    let (filters, selection) = (Filters::new(), Selection::default());
    let board = Board { filters, selection, drag: Drag::new(selection) };
    let lists = LANES.each_ref().map(|lane| LiveList::new(Memo::new(move |_| lane.request(filters))));
    // Nothing that is out of sight stays selected.
    Effect::new(move || {
        filters.track();
        selection.clear();
    });

    let adding = RwSignal::new(false);
    let new_task = move || button("New task", "primary", move || adding.set(true));
    let is_searching = move || !filters.get("q").trim().is_empty();
    let is_empty = move || lists.iter().all(|list| list.total() == Some(0));
    let nothing = move || match filters.count() {
        0 => {
            let text = "Describe a piece of work and give it to an agent. It works on a branch of its own, and asks before anything risky.";
            let wizard = view! { <a href=address::href("/setup")>"Or begin with a template"</a> };
            empty(Icon::Board, "No tasks yet", text, (new_task(), wizard).into_any())
        }
        _ => empty(Icon::Search, "No task matches", "", button("Clear filters", "", move || filters.clear())),
    };
    let lanes = move || {
        let lanes = LANES.iter().zip(lists).map(|(lane, list)| lane.view(board, list)).collect_view();
        view! { <div class="board" class:as-list=move || filters.is_list()>{lanes}</div> }.into_any()
    };
    let actions = view! { <a class="button quiet" href=address::href("/deleted")>"Deleted"</a> {new_task()} };
    let content = view! {
        {filters.view()}
        <div class="setup">{setup::advice}</div>
        {when(is_searching, move || results(board))}
        {when(move || !is_searching() && is_empty(), move || nothing.into_any())}
        {when(move || !is_searching() && !is_empty(), lanes)}
        <div class="tray">{selection.view()} {board.drag.view()}</div>
        {when(move || adding.get(), move || task_form(None, adding))}
    };
    page("Board", actions.into_any(), content.into_any())
}

const FOUND_TASKS: u32 = 50;

fn results(board: Board) -> AnyView {
    let found = finder::search(move || SearchTasks {
        query: board.filters.get("q"),
        filter: Some(board.filters.filter(Snoozed::Included)),
        skip_transcripts: false,
        limit: FOUND_TASKS,
    });
    let hit = move |hit: TaskHit| {
        let place = if hit.session_id.is_empty() { "" } else { "In the transcript: " };
        let excerpt = (!hit.excerpt.is_empty()).then(|| format!("{place}{}", hit.excerpt));
        card::card(board, hit.task.unwrap_or_default().id, excerpt)
    };
    (move || match found.get() {
        None => loading(),
        Some(Err(error)) => empty(Icon::Alert, "The search failed", &error, ().into_any()),
        Some(Ok(hits)) if hits.is_empty() => empty(Icon::Search, "Nothing found", "Try fewer words, or fewer filters.", ().into_any()),
        Some(Ok(hits)) => {
            let more = (hits.len() == FOUND_TASKS as usize).then(|| view! { <small>"These are the best matches. Add words to find others."</small> });
            let cards = hits.into_iter().map(hit).collect_view();
            view! { <div class="board as-list"><section aria-label="Search results">{cards} {more}</section></div> }.into_any()
        }
    })
    .into_any()
}
