//! The browser side: `api` and `live` talk to the server, `store` holds what they learn, and each screen is a
//! module that draws it.

mod address;
mod agents;
mod api;
mod approval;
mod audit;
mod board;
mod catalog;
mod chat;
mod dashboard;
mod door;
mod drafts;
mod forge;
mod inbox;
mod lasting;
mod later;
mod live;
mod plugins;
mod push;
mod schedule;
mod settings;
mod setup;
mod shell;
mod store;
mod task;
mod task_list;
mod voice;
mod widgets;
mod workflows;

use std::sync::LazyLock;

use wasm_bindgen::prelude::wasm_bindgen;

#[wasm_bindgen(start)]
fn start() {
    console_error_panic_hook::set_once();
    address::enter_base();
    // Made outside any component, so that none disposes of their signals.
    LazyLock::force(&store::STORE);
    LazyLock::force(&voice::VOICE);
    leptos::mount::mount_to_body(shell::app);
    widgets::ime::guard_forms();
    store::keep_time();
    live::connect();
}
