//! The wizard's step that asks a template's questions and installs it.

use belay_proto::{
    Empty, InstallTemplate, Installation, ItemKind, Role, Template, TemplateList, installation::Part,
};
use leptos::prelude::*;

use crate::{
    app::{
        api::call,
        store::STORE,
        widgets::{Job, Tone, badge, check, field, form, loading, notice, reading::reading, select},
        workflows::parameters::Fields,
    },
    format::{entries, sentence},
};

pub fn step(repos: RwSignal<String>) -> AnyView {
    let listed = reading(|| async { call::<TemplateList>("Templates/List", &Empty {}).await });
    // A reconnection reads the same list again, which must not clear the answers.
    let listed = Memo::new(move |_| listed.get());
    let shown = move || match listed.get() {
        None => loading(),
        Some(Err(error)) => notice(Tone::Error, &error),
        Some(Ok(list)) => untrack(|| chooser(list.templates, repos)),
    };
    shown.into_any()
}

fn chooser(templates: Vec<Template>, repos: RwSignal<String>) -> AnyView {
    let chosen = RwSignal::new(templates.first().cloned().unwrap_or_default());
    let option = |template: Template| {
        let (name, title, about) =
            (template.name.clone(), template.title.clone(), template.description.clone());
        let is_chosen = Signal::derive(move || chosen.read().name == name);
        check(
            Some("template".into()),
            title,
            about,
            is_chosen,
            Callback::new(move |_| chosen.set(template.clone())),
        )
    };
    let options = templates.into_iter().map(option).collect_view();
    let asked = move || {
        let template = chosen.get();
        untrack(|| questions(template, repos))
    };
    view! { <fieldset class="question" aria-label="Template">{options}</fieldset> {asked} }.into_any()
}

fn questions(template: Template, repos: RwSignal<String>) -> AnyView {
    let (fields, job, done) =
        (Fields::new(&template.questions), Job::default(), RwSignal::new(None::<Installation>));
    let held = STORE.agents.get();
    let usual = held.iter().min_by_key(|agent| (!agent.problem.is_empty(), !agent.is_default));
    let agent = RwSignal::new(usual.map(|agent| agent.id.clone()).unwrap_or_default());
    let agents = Signal::stored(Vec::from_iter(held.into_iter().map(|agent| (agent.id, agent.name))));
    let is_alone = STORE.role() == Role::Admin && STORE.members.read().len() == 1;
    let scope = RwSignal::new(if is_alone { "team" } else { "personal" }.to_owned());
    let scopes =
        vec![("personal".into(), "Only you, with no policy".into()), ("team".into(), "The team".into())];
    let target = view! {
        <div class="pair">
            {field("Program, model and login as in", "", select("agent", agents, agent))}
            {field("For", "", select("scope", Signal::stored(scopes), scope))}
        </div>
    };
    let content = vec![
        fields.view(),
        target.into_any(),
        job.error(),
        view! { <div>{job.submit("Install", "primary")}</div> }.into_any(),
        (move || done.get().map(outcome)).into_any(),
    ];
    let install = move || {
        let wanted = InstallTemplate {
            name: template.name.clone(),
            answers: fields.values(),
            agent: agent.get(),
            repos: entries(&repos.get()),
            personal: *scope.read() == "personal",
        };
        job.run(async move {
            done.set(Some(call("Templates/Install", &wanted).await?));
            Ok(())
        });
    };
    form("stack", install, content)
}

fn outcome(Installation { parts }: Installation) -> AnyView {
    let row = |part: Part| {
        let (kind, name) = (part.kind(), part.name.clone());
        let mark = match part.why_skipped.as_str() {
            "" => badge(Tone::Good, "added"),
            why => view! { <small>{sentence(why)}</small> }.into_any(),
        };
        // A copy gets no login while the node is away, or if the original has none.
        let problem = move || {
            let held = STORE.agents.read();
            let agent = held.iter().find(|agent| kind == ItemKind::Agent && agent.name == name)?;
            (!agent.problem.is_empty()).then(|| notice(Tone::Warning, &agent.problem))
        };
        view! {
            <li class="stack">
                <div class="row"><span class="grow"><span class="muted">{kind.noun()}</span>" "{part.name}</span>{mark}</div>
                {problem}
            </li>
        }
    };
    view! { <div role="status"><ul class="list installed">{parts.into_iter().map(row).collect_view()}</ul></div> }.into_any()
}
