//! The catalog: its items by kind, and the edits that are in conflict.

mod conflict;
mod editor;
pub mod elsewhere;
mod history;
mod mcp;
mod mcp_import;
mod picker;
mod rating;
mod skills;
mod transfer;

use belay_proto::{Conflict, ConflictList, Empty, Item, ItemKey, ItemKind, ItemPage, ListItems};
use leptos::prelude::*;

pub use self::{
    editor::scope_field,
    picker::{choice, picker, task_skills},
    rating::rating,
};
use super::{
    api::call,
    store::STORE,
    widgets::{Job, Tone, ago, badge, button, loading, notice, page, prose, reading::reading},
};
use crate::grpc_web::CallError;

#[derive(Clone, Default, PartialEq)]
struct Listing {
    items: Vec<Item>,
    conflicts: Vec<Conflict>,
}

#[derive(Clone, Copy, Default)]
struct Screen {
    job: Job,
    /// An MCP server's name.
    testing: RwSignal<Option<String>>,
    importing: RwSignal<bool>,
    editing: RwSignal<Option<Item>>,
    reviewing: RwSignal<Option<Conflict>>,
    /// The skill whose versions are shown.
    tracing: RwSignal<Option<Item>>,
}

pub fn screen() -> AnyView {
    let screen = Screen::default();
    let listing = reading(|| {
        STORE.catalog.track();
        read()
    });
    let stage =
        Memo::new(move |_| listing.with(|listing| listing.as_ref().map(|read| read.as_ref().err().cloned())));
    let read = move |part: fn(&Listing) -> Vec<Item>| {
        Memo::new(move |_| {
            listing.with(|listing| listing.iter().flatten().flat_map(part).collect::<Vec<_>>())
        })
    };
    let skills = read(|listing| listing.items.iter().filter(|item| is_skill(item)).cloned().collect());
    let others = read(|listing| listing.items.iter().filter(|item| !is_skill(item)).cloned().collect());
    let conflicts = move || {
        let conflicts = listing.with(|listing| Some(listing.as_ref()?.as_ref().ok()?.conflicts.clone()));
        conflict::sections(conflicts.unwrap_or_default(), screen)
    };
    // Built once, so that a change to the catalog leaves the search field as it is.
    let sections = move || match stage.get() {
        None => loading(),
        Some(Some(error)) => notice(Tone::Error, &error),
        Some(None) => {
            let kinds = [ItemKind::McpServer, ItemKind::Policy, ItemKind::Agent];
            let others = move || others.with(|items| kinds.map(|kind| kind_section(kind, items, screen)));
            (conflicts, untrack(|| skills::section(skills, screen)), others).into_any()
        }
    };
    let history = move || screen.tracing.get().map(|item| untrack(|| history::history(item, screen)));
    let editor = move || screen.editing.get().map(|item| untrack(|| editor::editor(item, screen)));
    let trial = move || {
        screen.testing.get().map(|name| untrack(|| mcp::trial(name, move || screen.testing.set(None))))
    };
    let import = move || screen.importing.get().then(|| untrack(|| mcp_import::import(screen.importing)));
    let review = move || screen.reviewing.get().map(|kept| untrack(|| conflict::review(kept, screen)));
    let content = view! { <div class="column settings">{screen.job.error()} {sections}</div> {editor} {trial} {import} {review} {history} };
    page("Catalog", ().into_any(), content.into_any())
}

fn is_skill(item: &Item) -> bool {
    item.key().kind() == ItemKind::Skill
}

async fn read() -> Result<Listing, CallError> {
    let conflicts = call::<ConflictList>("Catalog/Conflicts", &Empty {}).await?.conflicts;
    Ok(Listing { items: items(ItemKind::Unspecified).await?, conflicts })
}

/// Without tombstones, by title.
pub async fn items(kind: ItemKind) -> Result<Vec<Item>, CallError> {
    let (mut items, mut after) = (Vec::<Item>::new(), 0);
    loop {
        let page: ItemPage = call("Catalog/List", &ListItems { kind: kind.into(), after }).await?;
        after = page.through;
        if !page.add_to(&mut items) {
            items.retain(|item| !item.deleted);
            items.sort_by(|a, b| a.title.cmp(&b.title));
            return Ok(items);
        }
    }
}

pub fn section(
    title: &'static str,
    about: &'static str,
    action: Option<AnyView>,
    rows: Vec<AnyView>,
) -> AnyView {
    view! {
        <section class="stack" aria-label=title>
            <header class="row"><div class="grow"><h2>{title}</h2><p class="muted">{about}</p></div>{action}</header>
            <ul class="list">{rows}</ul>
        </section>
    }
    .into_any()
}

fn kind_section(kind: ItemKind, items: &[Item], screen: Screen) -> AnyView {
    let (title, about, if_none) = match kind {
        ItemKind::McpServer => (
            "MCP servers",
            "Programs and URLs that agents reach through your node, which keeps their credentials.",
            "No MCP servers yet.",
        ),
        ItemKind::Policy => (
            "Team policy",
            "Rules for every node, set by an admin. Looser ones wait for each node's owner.",
            "The team has no policy, so each node follows its own.",
        ),
        _ => ("Agents", "The documents behind the Agents screen.", "No agents yet."),
    };
    let of_kind = items.iter().filter(|item| item.key().kind() == kind);
    let mut rows: Vec<_> = of_kind.map(|item| row(item.clone(), screen)).collect();
    let new = move || screen.editing.set(Some(Item::unused(ItemKey::new(kind, "", true))));
    let action = match kind {
        ItemKind::McpServer => {
            let import = button("Import", "", move || screen.importing.set(true));
            Some((import, button("Add server", "", new)).into_any())
        }
        ItemKind::Policy if rows.is_empty() => {
            Some(button("Add policy", "", move || open(ItemKey::team_policy(), screen)))
        }
        _ => None,
    };
    if rows.is_empty() {
        rows.push(view! { <li class="muted">{prose(if_none)}</li> }.into_any());
    }
    section(title, about, action, rows)
}

fn open(key: ItemKey, screen: Screen) {
    screen
        .job
        .run(async move { Ok(call("Catalog/Get", &key).await.map(|item| screen.editing.set(Some(item)))?) });
}

fn row(item: Item, screen: Screen) -> AnyView {
    let key = item.key();
    let title = if key.kind() == ItemKind::Policy { "policy.yaml".into() } else { item.title.clone() };
    let (scope, name) = (badge(Tone::Plain, &item.standing()), key.name.clone());
    let test = (key.kind() == ItemKind::McpServer)
        .then(|| button("Test", "small", move || screen.testing.set(Some(name.clone()))));
    view! {
        <li class="entry" aria-label=title.clone()>
            <div class="grow">
                <div class="marks"><strong>{title.clone()}</strong>{scope}</div>
                <small class="summary">{item.description}</small>
            </div>
            <div class="row">{ago(item.edited_at)} {test} {button("Edit", "small", move || open(key.clone(), screen))}</div>
        </li>
    }
    .into_any()
}
