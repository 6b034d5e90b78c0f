//! The dialog that shows what a plugin brings, and installs exactly that.

use belay_proto::{Plugin, PluginPart, PluginPartKind, WantedPlugin};
use leptos::prelude::*;

use super::{ACCEPT, Screen, installed};
use crate::app::{
    api::call,
    catalog::scope_field,
    widgets::{Job, Tone, badge, button, close_dialog, dialog, disclosure, form, loading, notice, revealed},
};

pub fn preview(name: String, screen: Screen) -> AnyView {
    let (job, fetched) = (Job::default(), RwSignal::new(None::<Plugin>));
    let wanted = WantedPlugin { name: name.clone(), ..Default::default() };
    job.run(async move {
        fetched.try_set(Some(call("Plugins/Preview", &wanted).await?));
        Ok(())
    });
    let content = move || match fetched.get() {
        Some(plugin) => untrack(|| contents(name.clone(), plugin, screen)),
        None => (job.is_running().then(loading), job.error()).into_any(),
    };
    dialog("Plugin", move || screen.previewing.set(None), content.into_any())
}

fn contents(name: String, plugin: Plugin, screen: Screen) -> AnyView {
    let (job, scope, digest) = (Job::default(), RwSignal::new("personal".to_owned()), plugin.digest.clone());
    let install = move || {
        let wanted = WantedPlugin {
            name: name.clone(),
            personal: *scope.read() == "personal",
            digest: digest.clone(),
        };
        job.run(async move {
            screen.done.try_set(installed("is installed", &call("Plugins/Install", &wanted).await?));
            close_dialog();
            Ok(())
        });
    };
    let origin = format!("{} · {}", plugin.pin(), plugin.source);
    let accept = plugin.executes().then(|| notice(Tone::Plain, ACCEPT));
    let left_out = (!plugin.left_out.is_empty())
        .then(|| notice(Tone::Warning, &format!("Left out: {}", plugin.left_out.join("; "))));
    let submit = (!plugin.parts.is_empty()).then(|| job.submit("Install", "primary"));
    let Plugin { name: title, description, parts, .. } = plugin;
    let fields = vec![
        view! { <div><p><strong>{title}</strong>" "{description}</p><small class="address">{origin}</small></div> }.into_any(),
        Vec::from_iter(parts.into_iter().map(part)).into_any(),
        (accept, left_out).into_any(),
        scope_field(scope),
        job.error(),
        view! { <footer>{button("Cancel", "quiet", close_dialog)} {submit}</footer> }.into_any(),
    ];
    form("stack", install, fields)
}

/// What would run is shown unasked.
fn part(part: PluginPart) -> AnyView {
    let (kind, PluginPart { name, description, content, .. }) = (part.kind(), part);
    let text = content.map(|content| content.document).filter(|text| !text.is_empty()).unwrap_or(description);
    let text = move || view! { <div class="framed"><pre>{revealed(&text)}</pre></div> }.into_any();
    let heading = (badge(Tone::Plain, kind.noun()), name).into_any();
    disclosure("told", kind == PluginPartKind::McpServer, heading, text)
}
