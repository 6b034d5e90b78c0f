//! Claude plugins: those that are installed, the marketplaces, and what they offer.

mod marketplaces;
mod offers;
mod preview;

use belay_proto::{Empty, Plugin, PluginList, ScopedName, SwitchPlugin};
use leptos::prelude::*;

use super::{
    api::call,
    catalog::section,
    store::STORE,
    widgets::{Job, Tone, badge, button, loading, notice, page, prose, reading::reading},
};

const NAMED_PARTS: usize = 8;
const ACCEPT: &str = "Its MCP servers run on a node only once the node's owner has run `belay accept` there.";

#[derive(Clone, Copy, Default)]
struct Screen {
    job: Job,
    /// What the last action came to.
    done: RwSignal<String>,
    /// An offer's id.
    previewing: RwSignal<Option<String>>,
}

impl Screen {
    fn act(self, work: impl Future<Output = Result<String, String>> + 'static) {
        self.done.set(String::new());
        self.job.run(async move { work.await.map(|done| _ = self.done.try_set(done)) });
    }

    fn progress(self) -> AnyView {
        let state = move || match self.done.get() {
            _ if self.job.is_running() => Some(loading()),
            done => (!done.is_empty()).then(|| notice(Tone::Good, &done)),
        };
        (state, self.job.error()).into_any()
    }
}

pub fn screen() -> AnyView {
    let screen = Screen::default();
    let installed = reading(|| {
        STORE.catalog.track();
        async { call::<PluginList>("Plugins/List", &Empty {}).await }
    });
    let installed = move || {
        let about = "Their skills, commands, agents and MCP servers work on every backend.";
        let none = "No plugins yet. Add a marketplace, and pick one of its plugins.";
        let rows = rows(installed.get().map(|read| read.map(|list| list.plugins)), none, |plugin| {
            row(plugin, screen)
        });
        section("Installed", about, None, rows)
    };
    let preview = move || screen.previewing.get().map(|id| untrack(|| preview::preview(id, screen)));
    let content = view! {
        <div class="column settings">
            {screen.progress()} {installed} {marketplaces::marketplaces(screen)} {offers::offers(screen)}
        </div>
        {preview}
    };
    page("Plugins", ().into_any(), content.into_any())
}

/// The rows of a list that is being read.
fn rows<T>(read: Option<Result<Vec<T>, String>>, if_none: &str, row: impl Fn(T) -> AnyView) -> Vec<AnyView> {
    let only = match read {
        None => loading(),
        Some(Err(error)) => notice(Tone::Error, &error),
        Some(Ok(all)) if all.is_empty() => prose(if_none),
        Some(Ok(all)) => return all.into_iter().map(row).collect(),
    };
    vec![view! { <li class="muted">{only}</li> }.into_any()]
}

fn entry(name: String, marks: Vec<AnyView>, about: String, detail: String, actions: Vec<AnyView>) -> AnyView {
    view! {
        <li class="entry" aria-label=name.clone()>
            <div class="grow">
                <div class="marks"><strong>{name.clone()}</strong>{marks}</div>
                <small class="summary">{about}</small>
                <small class="address">{detail}</small>
            </div>
            <div class="row">{actions}</div>
        </li>
    }
    .into_any()
}

fn scope(personal: bool) -> AnyView {
    badge(Tone::Plain, if personal { "personal" } else { "team" })
}

fn row(plugin: Plugin, screen: Screen) -> AnyView {
    let named = StoredValue::new(ScopedName { name: plugin.name.clone(), personal: Some(plugin.personal) });
    let disabled = plugin.disabled;
    let update = move || {
        let wanted = named.get_value();
        screen.act(async move { Ok(installed("is up to date", &call("Plugins/Update", &wanted).await?)) });
    };
    let switch = move || {
        let wanted = SwitchPlugin { plugin: Some(named.get_value()), disabled: !disabled };
        screen.act(async move { Ok(call("Plugins/Switch", &wanted).await.map(|_: Plugin| String::new())?) });
    };
    let uninstall = move || {
        let wanted = named.get_value();
        if window().confirm_with_message(&format!("Uninstall {}, with its skills and servers?", wanted.name))
            == Ok(true)
        {
            screen.act(async move {
                Ok(call("Plugins/Uninstall", &wanted).await.map(|_: Plugin| String::new())?)
            });
        }
    };
    let actions = vec![
        button("Uninstall", "quiet small", uninstall),
        button(if disabled { "Enable" } else { "Disable" }, "quiet small", switch),
        button("Update", "small", update),
    ];
    let marks =
        [scope(plugin.personal)].into_iter().chain(disabled.then(|| badge(Tone::Warning, "disabled")));
    let named_parts = plugin.parts.iter().take(NAMED_PARTS).map(|part| part.name.as_str());
    let more = (plugin.parts.len() > NAMED_PARTS).then_some("and more in Catalog");
    let parts = Vec::from_iter(named_parts.chain(more)).join(", ");
    let detail = format!("{} · {} · {parts}", plugin.marketplace, plugin.pin());
    entry(plugin.name, marks.collect(), plugin.description, detail, actions)
}

fn installed(state: &str, plugin: &Plugin) -> String {
    let mut text = format!("`{}` {state}: {}.", plugin.name, plugin.pin());
    text.extend(
        plugin
            .displaced
            .iter()
            .map(|part| format!(" Your edit of `{part}` is kept as a conflict in Catalog.")),
    );
    if plugin.executes() { format!("{text} {ACCEPT}") } else { text }
}
