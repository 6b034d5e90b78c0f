//! A task's issue, pull requests and heartbeat, and the picker of repositories.

mod heartbeat;
mod issue;
mod pull_request;

use belay_proto::{Empty, ForgeReply, ForgeRepository, Node, Role, Task, forge_query::Body, reply};
use leptos::{prelude::*, task::spawn_local};

use super::{
    api::ask_own,
    store::STORE,
    widgets::{field, text_input, when},
};
use crate::{format::entries, markdown::is_web_url};

const MATCHES: usize = 8;

/// The sections of a task's details.
pub fn sections(task: Memo<Task>) -> AnyView {
    let has_run = move || task.with(|task| !task.deleted && !task.session_ids.is_empty());
    let sections = move || (pull_request::section(task), heartbeat::section(task)).into_any();
    (issue::section(task), when(has_run, sections)).into_any()
}

pub fn forge_reply(reply: Option<reply::Body>) -> ForgeReply {
    match reply {
        Some(reply::Body::Forge(reply)) => reply,
        _ => ForgeReply::default(),
    }
}

fn is_owner(task: &Task) -> bool {
    STORE.role() != Role::Viewer && STORE.me.read().id == task.node_owner_id
}

fn may_act(task: &Task) -> bool {
    let is_delegate = |node: &Node| {
        node.id == task.node_id
            && node.inventory.iter().any(|about| about.delegates.contains(&STORE.me.read().id))
    };
    is_owner(task) || STORE.nodes.read().iter().any(is_delegate)
}

/// For an address that came from elsewhere, and may be anything.
pub fn outside_link(url: String, text: String) -> AnyView {
    match is_web_url(&url) {
        true => {
            view! { <a href=url target="_blank" rel="external noopener noreferrer">{text}</a> }.into_any()
        }
        false => view! { <span>{text}</span> }.into_any(),
    }
}

/// Adds the person's repositories on their forges to `repos`, a line each. With no forge, it shows nothing.
pub fn repository_picker(repos: RwSignal<String>) -> AnyView {
    let (all, filter) = (RwSignal::new(Vec::new()), RwSignal::new(String::new()));
    spawn_local(async move {
        let reply = ask_own(Body::ListRepositories(Empty {}).by("")).await;
        all.try_set(forge_reply(reply.unwrap_or_default()).repositories);
    });
    let chip = move |repo: ForgeRepository| {
        let url = StoredValue::new(repo.https_url);
        let is_chosen = move || entries(&repos.read()).contains(&url.read_value());
        let toggle = move |_| {
            let mut chosen = entries(&repos.get());
            chosen.retain(|other| *other != *url.read_value());
            chosen.extend((!is_chosen()).then(|| url.get_value()));
            repos.set(chosen.join("\n"));
        };
        view! { <button type="button" class="chip" title=repo.web_url aria-pressed=move || is_chosen().to_string() on:click=toggle>{repo.name}</button> }
    };
    let chips = move || {
        let wanted = filter.read().trim().to_lowercase();
        let matching = all.get().into_iter().filter(|repo| repo.name.to_lowercase().contains(&wanted));
        matching.take(MATCHES).map(chip).collect_view()
    };
    let search = move || {
        let input = text_input("search", "forge-repo", "Name", filter);
        field("Find a repository on your forges", "", input)
    };
    when(
        move || !all.read().is_empty(),
        move || {
            let search = when(move || all.read().len() > MATCHES, search);
            view! { {search} <div class="recent"><small>"On your forges"</small>{chips}</div> }.into_any()
        },
    )
}
