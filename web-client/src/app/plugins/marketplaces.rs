//! The marketplaces, and the dialog that adds one.

use belay_proto::{Empty, Marketplace, MarketplaceList, NewMarketplace, ScopedName};
use leptos::prelude::*;

use super::{Screen, entry, rows, scope};
use crate::{
    app::{
        api::call,
        catalog::{scope_field, section},
        store::STORE,
        widgets::{Job, button, close_dialog, dialog, field, form, reading::reading, text_input},
    },
    format::plural,
};

pub fn marketplaces(screen: Screen) -> AnyView {
    let adding = RwSignal::new(false);
    let listed = reading(|| {
        STORE.catalog.track();
        async { call::<MarketplaceList>("Plugins/Marketplaces", &Empty {}).await }
    });
    let list = move || {
        let none = "No marketplaces yet. Anthropic keeps one at `anthropics/claude-plugins-official`.";
        let rows =
            rows(listed.get().map(|read| read.map(|list| list.marketplaces)), none, |one| row(one, screen));
        let add = button("Add marketplace", "", move || adding.set(true));
        section("Marketplaces", "Your node fetches them, with your git credentials.", Some(add), rows)
    };
    (list, move || adding.get().then(|| untrack(|| add(adding, screen)))).into_any()
}

fn fetched(Marketplace { name, offers, problems, .. }: Marketplace) -> String {
    let left_out = String::from_iter(problems.iter().map(|problem| format!(" Left out {problem}.")));
    format!("`{name}` offers {}.{left_out}", plural(offers as usize, "plugin"))
}

fn row(marketplace: Marketplace, screen: Screen) -> AnyView {
    let Marketplace { name, personal, source, commit, description, offers, .. } = marketplace;
    let named = StoredValue::new(ScopedName { name: name.clone(), personal: Some(personal) });
    let refresh = move || {
        let wanted = named.get_value();
        screen.act(async move { Ok(fetched(call("Plugins/RefreshMarketplace", &wanted).await?)) });
    };
    let remove = move || {
        let wanted = named.get_value();
        screen.act(async move {
            call::<Empty>("Plugins/RemoveMarketplace", &wanted).await?;
            Ok(format!("`{}` is removed. Its installed plugins stay.", wanted.name))
        });
    };
    let detail = format!("{} · {source} {commit:.8}", plural(offers as usize, "plugin"));
    let actions = vec![button("Remove", "quiet small", remove), button("Refresh", "small", refresh)];
    entry(name, vec![scope(personal)], description, detail, actions)
}

fn add(open: RwSignal<bool>, screen: Screen) -> AnyView {
    let (job, source, scope) =
        (Job::default(), RwSignal::new(String::new()), RwSignal::new("personal".to_owned()));
    let submit = move || {
        let wanted = NewMarketplace { source: source.get(), personal: *scope.read() == "personal" };
        job.run(async move {
            screen.done.try_set(fetched(call("Plugins/AddMarketplace", &wanted).await?));
            close_dialog();
            Ok(())
        });
    };
    let hint = "OWNER/REPO on GitHub or a git URL, the URL of a marketplace.json, or a folder on your node.";
    let fields = vec![
        field("Source", hint, text_input("text", "source", "anthropics/claude-plugins-official", source)),
        scope_field(scope),
        job.error(),
        view! { <footer>{button("Cancel", "quiet", close_dialog)} {job.submit("Add", "primary")}</footer> }
            .into_any(),
    ];
    dialog("Add a marketplace", move || open.set(false), form("stack", submit, fields))
}
