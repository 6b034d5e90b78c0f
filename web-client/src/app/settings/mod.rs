//! Secrets, grants, nodes, devices, members and the account.

mod account;
pub mod devices;
pub mod forges;
pub mod gateway;
mod grants;
mod members;
mod nodes;
mod notifications;
mod policy;
mod secrets;
mod sources;
mod telegram;
mod webhooks;
mod workspaces;

use belay_proto::Role;
use leptos::prelude::*;

use super::{
    store::STORE,
    widgets::{page, when},
};

pub fn screen() -> AnyView {
    let has_node = || STORE.own_node().is_some() && STORE.role() != Role::Viewer;
    let sections = vec![
        notifications::notifications(),
        when(|| STORE.role() != Role::Viewer, telegram::telegram),
        when(has_node, super::voice::settings),
        when(has_node, || (secrets::secrets(), policy::policy(), grants::grants()).into_any()),
        when(has_node, || (forges::forges(), sources::sources(), workspaces::workspaces()).into_any()),
        nodes::nodes(),
        devices::devices(),
        members::members(),
        gateway::gateway(),
        when(|| STORE.role() == Role::Admin, webhooks::webhooks),
        account::tenants(),
        account::account(),
    ];
    page(
        "Settings",
        ().into_any(),
        view! { {contents(has_node)} <div class="column settings">{sections}</div> }.into_any(),
    )
}

/// Links to the sections, as the page has them once it is drawn.
fn contents(has_node: fn() -> bool) -> AnyView {
    let (titles, has_node) = (RwSignal::new(Vec::new()), Memo::new(move |_| has_node()));
    Effect::new(move || {
        has_node.track();
        request_animation_frame(move || {
            // The router looks for the section too early when this screen has to be fetched first.
            if titles.try_with_untracked(Vec::is_empty) == Some(true) {
                show_linked_section();
            }
            titles.try_set(
                super::shell::visible(".settings > section[id]").map(|section| section.id()).collect(),
            );
        });
    });
    let link = |title: String| {
        let href = super::address::href(&format!("/settings#{title}"));
        view! { <a class="button quiet small" href=href>{title}</a> }
    };
    view! { <div class="contents">{move || titles.get().into_iter().map(link).collect_view()}</div> }
        .into_any()
}

fn show_linked_section() -> Option<()> {
    let title = js_sys::decode_uri_component(location().hash().ok()?.strip_prefix('#')?).ok()?;
    document().get_element_by_id(&String::from(title))?.scroll_into_view();
    Some(())
}

pub fn section(title: &'static str, about: &'static str, action: AnyView, content: AnyView) -> AnyView {
    view! {
        <section class="stack" id=title aria-label=title>
            <header class="row"><div class="grow"><h2>{title}</h2><p class="muted">{about}</p></div>{action}</header>
            {content}
        </section>
    }
    .into_any()
}

pub fn list(rows: Vec<AnyView>, if_none: &'static str) -> AnyView {
    let none = rows.is_empty().then(|| view! { <li class="muted">{if_none}</li> });
    view! { <ul class="list">{rows} {none}</ul> }.into_any()
}

/// Runs `load` now, and again whenever the node comes back.
fn load_from_node(load: impl Fn() + 'static) {
    let online = Memo::new(|_| STORE.own_node().is_some_and(|node| node.online));
    Effect::new(move || {
        online.track();
        load();
    });
}

pub fn sure(question: &str) -> bool {
    window().confirm_with_message(question) == Ok(true)
}
