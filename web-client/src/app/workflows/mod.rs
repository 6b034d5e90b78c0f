//! The workflow launcher: saved tasks, each started from a form.

mod launch;
pub mod parameters;

use belay_proto::{Empty, ItemKind, TaskKind, Workflow, WorkflowList};
use leptos::prelude::*;

use super::{
    address,
    api::call,
    catalog::elsewhere::Editor,
    store::STORE,
    widgets::{Icon, Tone, badge, button, empty, loading, notice, page, reading::reading},
};

/// What the editor of a new workflow begins with.
pub const EXAMPLE: &str = "description: Add tests to a part of the code.
title: Test {{part}}
parameters:
  - name: part
    label: Part of the code
prompt: |
  Add tests for what {{part}} does that no test covers yet.
";

const PLAYBOOK: &str = "description: Look up a price.
title: Price of {{item}}
parameters:
  - name: item
url: https://shop.example.com
phases:
  - name: Search
    steps:
      - {action: type, target: the search field, value: '{{item}}'}
      - {action: read, target: the first result, expect: a price}
";

pub fn screen() -> AnyView {
    let (editor, launching) = (Editor::default(), RwSignal::new(None::<Workflow>));
    let listed = reading(|| {
        STORE.catalog.track();
        async { call::<WorkflowList>("Workflows/List", &Empty {}).await }
    });
    let list = move || match listed.get() {
        None => loading(),
        Some(Err(error)) => notice(Tone::Error, &error),
        Some(Ok(WorkflowList { workflows })) if workflows.is_empty() => {
            let text = "A workflow is a task that you write once, with blanks to fill in each time.";
            let action =
                view! { <a class="button primary" href=address::href("/setup")>"Install a template"</a> };
            empty(Icon::Play, "No workflows yet", text, action.into_any())
        }
        Some(Ok(WorkflowList { workflows })) => {
            let rows = workflows.into_iter().map(|workflow| row(workflow, editor, launching)).collect_view();
            view! { <ul class="list">{rows}</ul> }.into_any()
        }
    };
    let form = move || launching.get().map(|it| untrack(|| launch::dialog(it, move || launching.set(None))));
    let add = (
        button("New playbook", "quiet", move || editor.add_from(ItemKind::Workflow, PLAYBOOK)),
        button("New workflow", "", move || editor.add(ItemKind::Workflow)),
    )
        .into_any();
    page("Workflows", add, view! { <div class="column">{editor.view()} {list}</div> {form} }.into_any())
}

fn row(workflow: Workflow, editor: Editor, launching: RwSignal<Option<Workflow>>) -> AnyView {
    let (key, description) = (workflow.key.clone().unwrap_or_default(), workflow.description.clone());
    let (name, label, scope) = (key.name.clone(), key.name.clone(), badge(Tone::Plain, key.scope()));
    let is_playbook = workflow.task.as_ref().is_some_and(|task| task.kind() == TaskKind::Web);
    let scope = (scope, is_playbook.then(|| badge(Tone::Plain, "playbook")));
    let edit = button("Edit", "quiet small", move || editor.open(key.clone()));
    let run = button("Run", "small", move || launching.set(Some(workflow.clone())));
    view! {
        <li class="entry" aria-label=label>
            <div class="grow">
                <div class="marks"><strong>{name}</strong>{scope}</div>
                <small class="summary">{description}</small>
            </div>
            <div class="row">{edit} {run}</div>
        </li>
    }
    .into_any()
}
