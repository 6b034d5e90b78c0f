//! What surrounds every screen: routes, navigation, banners, the palette and shortcuts.

mod banners;
mod keys;
mod navigation;
mod palette;

use leptos::prelude::*;
use leptos_router::{
    components::{FlatRoutes, Route, Router},
    hooks::use_navigate,
    path,
};

pub use self::keys::visible;
pub use self::navigation::PAGES;
use super::{
    address, board, door, inbox,
    later::Later,
    live,
    store::{Link, STORE},
    task,
    widgets::{Icon, button, empty, loading},
};

/// The dialogs that open over any screen.
#[derive(Clone, Copy, PartialEq)]
enum Overlay {
    Palette,
    Shortcuts,
    NewTask,
}

#[derive(Clone, PartialEq)]
enum Stage {
    Loading,
    Unreachable(String),
    SignedOut,
    Ready,
}

pub fn app() -> AnyView {
    let stage = Memo::new(|_| match (STORE.link.get(), STORE.loads.get()) {
        (Link::SignedOut, _) => Stage::SignedOut,
        (Link::Offline(why), 0) => Stage::Unreachable(why),
        (_, 0) => Stage::Loading,
        _ => Stage::Ready,
    });
    let alone = |content: AnyView| view! { <main class="alone">{content}</main> }.into_any();
    let page = move || match stage.get() {
        Stage::Loading => alone(loading()),
        Stage::Unreachable(why) => alone(empty(
            Icon::Alert,
            "Cannot connect to Belay",
            &why,
            button("Try again", "", live::retry_now),
        )),
        Stage::SignedOut => alone(door::sign_in()),
        Stage::Ready => untrack(screens),
    };
    view! { <Router base=address::BASE.as_str()>{page}</Router> }.into_any()
}

fn screens() -> AnyView {
    let (overlay, navigate) = (RwSignal::new(None), StoredValue::new_local(use_navigate()));
    let go = Callback::new(move |path: String| navigate.get_value()(&path, Default::default()));
    keys::listen(overlay, go);
    super::push::attend(go);
    let missing = || {
        let back = view! { <a class="button" href=address::href("/")>"Go to the board"</a> };
        empty(Icon::Search, "No such page", "Check the address.", back.into_any())
    };
    view! {
        <div class="app">
            {navigation::navigation(overlay)}
            <main>
                {banners::banners()}
                <FlatRoutes fallback=missing>
                    <Route path=path!("/") view=board::screen />
                    <Route path=path!("/deleted") view=|| Later::Deleted.view() />
                    <Route path=path!("/tasks/:id") view=task::screen />
                    <Route path=path!("/inbox") view=inbox::screen />
                    <Route path=path!("/chat") view=super::chat::screen />
                    <Route path=path!("/workflows") view=|| Later::Workflows.view() />
                    <Route path=path!("/dashboard") view=|| Later::Dashboard.view() />
                    <Route path=path!("/setup") view=|| Later::Setup.view() />
                    <Route path=path!("/schedule") view=|| Later::Schedule.view() />
                    <Route path=path!("/agents") view=|| Later::Agents.view() />
                    <Route path=path!("/catalog") view=|| Later::Catalog.view() />
                    <Route path=path!("/plugins") view=|| Later::Plugins.view() />
                    <Route path=path!("/audit") view=|| Later::Audit.view() />
                    <Route path=path!("/settings") view=|| Later::Settings.view() />
                    <Route path=path!("/join") view=door::join />
                    <Route path=path!("/login") view=door::login />
                </FlatRoutes>
            </main>
        </div>
        {super::voice::overlay(go)}
        {move || overlay.get().map(|shown| untrack(|| dialog(shown, overlay, go)))}
    }
    .into_any()
}

fn dialog(shown: Overlay, overlay: RwSignal<Option<Overlay>>, go: Callback<String>) -> AnyView {
    match shown {
        Overlay::Palette => palette::palette(overlay, go),
        Overlay::Shortcuts => keys::help(move || overlay.set(None)),
        Overlay::NewTask => {
            let is_open = RwSignal::new(true);
            Effect::new(move || {
                if !is_open.get() {
                    overlay.set(None);
                }
            });
            board::task_form(None, is_open)
        }
    }
}
