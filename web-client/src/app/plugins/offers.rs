//! What the marketplaces offer, searched as the person types.

use belay_proto::{PluginOffer, PluginOffers, SearchPlugins};
use leptos::prelude::*;

use super::{Screen, entry, rows};
use crate::app::{
    api::call,
    store::STORE,
    widgets::{Tone, badge, button, field, reading::reading, text_input, when},
};

const PAGE: u32 = 50;

pub fn offers(screen: Screen) -> AnyView {
    let (query, limit) = (RwSignal::new(String::new()), RwSignal::new(PAGE));
    let found = reading(move || {
        STORE.catalog.track();
        let wanted = SearchPlugins { query: query.get(), limit: limit.get(), ..Default::default() };
        async move { call::<PluginOffers>("Plugins/Search", &wanted).await }
    });
    let list = move || {
        let none =
            if query.read_untracked().is_empty() { "Nothing is on offer yet." } else { "No plugin matches." };
        rows(found.get().map(|read| read.map(|found| found.offers)), none, |offer| row(offer, screen))
    };
    let has_more =
        move || matches!(&*found.read(), Some(Ok(found)) if found.total as usize > found.offers.len());
    let more =
        when(has_more, move || button("Show more", "quiet", move || limit.update(|limit| *limit *= 2)));
    view! {
        <section class="stack" aria-label="On offer">
            <h2>"On offer"</h2>
            {field("Search", "", text_input("search", "plugin_search", "Name, description, category, tag or author", query))}
            <ul class="list">{list}</ul>
            {more}
        </section>
    }
    .into_any()
}

fn row(offer: PluginOffer, screen: Screen) -> AnyView {
    let id = offer.id();
    let PluginOffer {
        name, marketplace, description, version, category, author, obstacle, installed, ..
    } = offer;
    let marks = [
        (!category.is_empty()).then(|| badge(Tone::Plain, &category)),
        installed.then(|| badge(Tone::Good, "installed")),
        (!obstacle.is_empty()).then(|| badge(Tone::Warning, "unsupported")),
    ];
    let preview = obstacle
        .is_empty()
        .then(|| button("Preview", "small", move || screen.previewing.set(Some(id.clone()))));
    let facts = [marketplace, author, version, obstacle].into_iter().filter(|fact| !fact.is_empty());
    let detail = Vec::from_iter(facts).join(" · ");
    entry(name, marks.into_iter().flatten().collect(), description, detail, preview.into_iter().collect())
}
