//! The skills of the catalog: search, tags, and how each has fared.

use std::collections::BTreeSet;

use belay_proto::{
    Item, ItemKey, ItemKind,
    catalog::usage::{RATINGS, USES},
};
use leptos::prelude::*;

use super::{Screen, open, transfer};
use crate::{
    app::widgets::{Tone, ago, badge, button, prose, text_input},
    format::plural,
};

const MAX_ROWS: usize = 100;
const MAX_TAGS: usize = 24;

pub fn section(skills: Memo<Vec<Item>>, screen: Screen) -> AnyView {
    let (query, imported) = (RwSignal::new(String::new()), RwSignal::new(None));
    let rows = move || {
        let (skills, query) = (skills.read(), query.read());
        let found = Vec::from_iter(skills.iter().filter(|skill| skill.matches(&query)));
        let remark = match found.len() {
            0 if skills.is_empty() => Some("No skills yet. Add one, or import a folder of them.".into()),
            0 => Some("No skill matches.".into()),
            count => {
                (count > MAX_ROWS).then(|| format!("And {} more. Search to find them.", count - MAX_ROWS))
            }
        };
        let rows = Vec::from_iter(found.into_iter().take(MAX_ROWS).map(|skill| row(skill.clone(), screen)));
        (rows, remark.map(|remark: String| view! { <li class="muted">{prose(&remark)}</li> }))
    };
    let tags = move || {
        let tags = BTreeSet::from_iter(skills.read().iter().flat_map(|skill| skill.tags.clone()));
        Vec::from_iter(tags.into_iter().take(MAX_TAGS).map(|tag| chip(tag, query)))
    };
    let new = move || screen.editing.set(Some(Item::unused(ItemKey::new(ItemKind::Skill, "", true))));
    let about = "An agent gets its task's list, else its own, else all of them.";
    view! {
        <section class="stack" aria-label="Skills">
            <header class="entry">
                <div class="grow"><h2>"Skills"</h2><p class="muted">{about}</p></div>
                <div class="row">{transfer::import(imported)} {button("Add skill", "", new)}</div>
            </header>
            {move || imported.get().map(transfer::report)}
            <label class="field" class:hidden=move || skills.read().is_empty() && query.read().is_empty()>
                <span>"Search"</span>{text_input("search", "skill_search", "Name, description or tag", query)}
            </label>
            <div class="marks tags">{tags}</div>
            <ul class="list">{rows}</ul>
        </section>
    }
    .into_any()
}

/// Puts the tag into the query, or takes it out.
fn chip(tag: String, query: RwSignal<String>) -> AnyView {
    let word = StoredValue::new(format!("tag:{}", tag.replace(' ', "-")));
    let is_on = move || query.read().split_whitespace().any(|other| *word.read_value() == other);
    let toggle = move |_| {
        let (text, word, was_on) = (query.get(), word.get_value(), is_on());
        let others = text.split_whitespace().filter(|other| *other != word);
        query.set(Vec::from_iter(others.chain((!was_on).then_some(&*word))).join(" "));
    };
    view! { <button type="button" class="chip" aria-pressed=move || is_on().to_string() on:click=toggle>{tag}</button> }
        .into_any()
}

fn row(skill: Item, screen: Screen) -> AnyView {
    let [uses, ratings] = [USES, RATINGS].map(|counter| skill.count(counter) as usize);
    let mut record = format!("Version {} · {}", skill.version, plural(uses, "use"));
    if ratings > 0 {
        record +=
            &format!(" · {:.0}% confidence from {}", skill.confidence() * 100.0, plural(ratings, "rating"));
    }
    let used = (skill.used_at != 0).then(|| (" · last used ", ago(skill.used_at)));
    let marks = Vec::from_iter(
        [skill.standing().as_str()]
            .into_iter()
            .chain(skill.tags.iter().map(String::as_str))
            .map(|mark| badge(Tone::Plain, mark)),
    );
    let (title, description, skill) =
        (skill.title.clone(), skill.description.clone(), StoredValue::new(skill));
    let key = move || skill.read_value().key();
    view! {
        <li class="entry" aria-label=title.clone()>
            <div class="grow">
                <div class="marks"><strong>{title.clone()}</strong>{marks}</div>
                <small class="summary">{description}</small>
                <small>{record}{used}</small>
            </div>
            <div class="row">
                {button("Export", "quiet small", move || screen.job.run(transfer::export(key())))}
                {button("History", "quiet small", move || screen.tracing.set(Some(skill.get_value())))}
                {button("Edit", "small", move || open(key(), screen))}
            </div>
        </li>
    }
    .into_any()
}
