//! The dialog with a skill's versions: what each changed, and the way back to one.

use belay_proto::{Content, Item, ItemKey, ItemPage, VersionRef, catalog, proposal::Edit};
use leptos::prelude::*;

use super::{Screen, editor::propose};
use crate::app::{
    api::call,
    store::STORE,
    widgets::{Job, ago, button, dialog, diff_view, disclosure, prose},
};

pub fn history(skill: Item, screen: Screen) -> AnyView {
    let (job, versions, key, title) =
        (Job::default(), RwSignal::new(Vec::new()), skill.key(), skill.to_string());
    job.run(async move {
        versions.try_set(call::<ItemPage>("Skills/Versions", &key).await?.items);
        Ok(())
    });
    let skill = StoredValue::new(skill);
    let row = move |version: Item| {
        let (number, by) = (version.version, STORE.member_name(&version.edited_by).unwrap_or_default());
        let summary = view! { <strong>"Version "{number}</strong> <span class="grow muted">{by}</span> {ago(version.edited_at)} };
        disclosure("record", number == skill.read_value().version, summary.into_any(), move || {
            change(skill.get_value(), number, screen)
        })
    };
    let content = view! {
        <div class="stack padded">
            <p class="muted why">{prose(&title)}</p>
            {job.error()}
            <div class="records">{move || Vec::from_iter(versions.get().into_iter().map(row))}</div>
        </div>
    };
    dialog("History", move || screen.tracing.set(None), content.into_any())
}

/// How the version differs from the one before it.
fn change(skill: Item, number: u32, screen: Screen) -> AnyView {
    let (job, diff, key) = (Job::default(), RwSignal::new(None), skill.key());
    job.run(async move {
        let before = if number > 1 { Some(content(&key, number - 1).await?) } else { None };
        diff.try_set(Some(catalog::diff(before.as_ref(), Some(&content(&key, number).await?))));
        Ok(())
    });
    let is_current = number == skill.version;
    let revert = move || {
        let skill = skill.clone();
        job.run(async move {
            let content = content(&skill.key(), number).await?;
            propose(skill, Edit::Put(content), screen).await
        });
    };
    let shown = move || {
        let diff: String = diff.get()?;
        let revert = (!is_current).then(|| button("Revert to this version", "small", revert.clone()));
        Some(view! { <div class="framed">{diff_view(&diff)}</div> <div>{revert}</div> })
    };
    view! { <div class="stack">{shown} {job.error()}</div> }.into_any()
}

async fn content(key: &ItemKey, version: u32) -> Result<Content, String> {
    let item: Item = call("Skills/GetVersion", &VersionRef { key: Some(key.clone()), version }).await?;
    Ok(item.content.unwrap_or_default())
}
