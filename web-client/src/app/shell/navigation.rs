//! The pages, and the bar that leads to them.

use leptos::prelude::*;
use leptos_router::hooks::use_location;

use super::Overlay;
use crate::app::{
    address, inbox,
    store::{Link, STORE},
    widgets::{Icon, when},
};

pub struct Page {
    pub path: &'static str,
    pub label: &'static str,
    pub icon: Icon,
    /// What follows `g` to go there.
    pub key: char,
    /// A phone's bar has room for few. It reaches the others through the palette.
    on_phone: bool,
}

const fn page(path: &'static str, label: &'static str, icon: Icon, key: char) -> Page {
    Page { path, label, icon, key, on_phone: false }
}

/// A line here puts a page in the navigation, the palette and the shortcuts.
pub const PAGES: &[Page] = &[
    Page { on_phone: true, ..page("/", "Board", Icon::Board, 'b') },
    Page { on_phone: true, ..page("/inbox", "Inbox", Icon::Inbox, 'i') },
    Page { on_phone: true, ..page("/agents", "Agents", Icon::Agent, 'a') },
    page("/chat", "Chat", Icon::Chat, 't'),
    page("/workflows", "Workflows", Icon::Play, 'w'),
    page("/dashboard", "Dashboard", Icon::Chart, 'd'),
    page("/schedule", "Schedule", Icon::Clock, 'q'),
    page("/catalog", "Catalog", Icon::Catalog, 'c'),
    page("/plugins", "Plugins", Icon::Plug, 'm'),
    page("/audit", "Audit", Icon::Shield, 'u'),
    page("/setup", "Set up", Icon::CircleCheck, 'e'),
    Page { on_phone: true, ..page("/settings", "Settings", Icon::Settings, 's') },
];

pub fn navigation(overlay: RwSignal<Option<Overlay>>) -> AnyView {
    let (path, waiting) = (use_location().pathname, Memo::new(|_| inbox::count()));
    Effect::new(move || match waiting.get() {
        0 => document().set_title("Belay"),
        count => document().set_title(&format!("({count}) Belay")),
    });
    let link = move |page: &'static Page| {
        let count = when(
            move || page.path == "/inbox" && waiting.get() > 0,
            move || view! { <span class="count">{waiting}</span> }.into_any(),
        );
        let current = move || (path.get() == address::href(page.path)).then_some("page");
        view! {
            <a href=address::href(page.path) aria-current=current data-wide=!page.on_phone>
                {page.icon.view()} <span>{page.label}</span> {count}
            </a>
        }
    };
    view! {
        <nav aria-label="Main">
            <div class="brand"><img src=address::logo() alt="" width="22" height="22" />"Belay"</div>
            <button class="finder" on:click=move |_| overlay.set(Some(Overlay::Palette))>
                {Icon::Search.view()} <span data-wide>"Find or do…"</span> <kbd data-wide>{super::keys::palette_chord()}</kbd>
                <span data-narrow>"More"</span>
            </button>
            {PAGES.iter().map(link).collect_view()}
            {crate::app::voice::buttons()}
            <footer>
                <div class="clip">{who}</div>
                <div class="row muted">{own_node}</div>
            </footer>
        </nav>
    }
    .into_any()
}

fn who() -> String {
    let me = STORE.me.get();
    let tenant = me.tenant.filter(|_| me.tenants.len() > 1);
    me.name + &tenant.map(|tenant| format!(" · {}", tenant.name)).unwrap_or_default()
}

fn own_node() -> Option<AnyView> {
    let node = STORE.own_node()?;
    let online = node.online && !matches!(STORE.link.get(), Link::Offline(_));
    let state = view! {
        <span class="dot" class:ok=online></span>
        <span class="clip">{node.inventory.unwrap_or_default().name}</span>
        <span>{if online { "online" } else { "offline" }}</span>
    };
    Some(state.into_any())
}
