//! The dialog that adds a task or edits one.

use std::cmp::Reverse;

use belay_proto::{Agent, CreateTask, Task, UpdateTask, update_task::Repos};
use leptos::prelude::*;
use leptos_router::hooks::use_navigate;

use crate::{
    app::{
        api::change_task,
        store::STORE,
        task::{
            files::{self, Files},
            history::Base,
        },
        widgets::{Job, button, check, close_dialog, dialog, field, form, select, text_area, text_input},
    },
    format::{self, entries},
};

const RECENT_REPOS: usize = 5;

pub fn task_form(editing: Option<Task>, open: RwSignal<bool>) -> AnyView {
    let is_new = editing.is_none();
    let before = editing.unwrap_or_else(|| {
        let default = STORE.agents.read_untracked().iter().find(|agent| agent.is_default).cloned();
        Task { agent_id: default.unwrap_or_default().id, ..Default::default() }
    });
    let title = RwSignal::new(before.title.clone());
    let description = RwSignal::new(before.description.clone());
    let skills = RwSignal::new(before.skills.clone());
    let repos = RwSignal::new(before.repos.join("\n"));
    let starting_point = super::starting_point::Field::new(&before);
    let agent = RwSignal::new(before.agent_id.clone());
    let placement = super::placement::Fields::new(&before);
    let run_plan = super::run_plan::Fields::new(&before);
    let (planning, base) = (super::planning::Fields::new(&before), Base::new(&before));
    let picked = Files::new();
    let start = RwSignal::new(!STORE.agents.read_untracked().is_empty());
    let (job, navigate) = (Job::default(), use_navigate());

    let save = move || {
        let (before, navigate) = (before.clone(), navigate.clone());
        let new = CreateTask {
            title: title.get(),
            description: description.get(),
            skills: skills.get(),
            repos: entries(&repos.get()),
            base: starting_point.change(),
            agent: agent.get(),
            start: start.get(),
            run: run_plan.changes(),
            placement: Some(placement.changes()),
            ..planning.for_create()
        };
        let edit =
            UpdateTask { base_revision: base.revision(), ..changes(before, new.clone(), planning.changes()) };
        let chosen = picked.chosen();
        job.run(async move {
            let new = CreateTask { attachments: files::read_all(&chosen).await?, ..new };
            let task = match is_new {
                true => change_task("Tasks/Create", &new).await?,
                false => base.save("Tasks/Update", &edit).await?,
            };
            close_dialog();
            if is_new && new.start {
                navigate(&format!("/tasks/{}", task.id), Default::default());
            }
            Ok(())
        });
    };
    let start_now = is_new.then(|| {
        check(None, "Start now".into(), String::new(), start.into(), Callback::new(move |on| start.set(on)))
    });
    let footer = view! {
        <footer>
            <span class="grow">{start_now}</span>
            {is_new.then(|| picked.picker())}
            {button("Cancel", "quiet", close_dialog)}
            {job.submit(if is_new { "Add task" } else { "Save" }, "primary")}
        </footer>
    };
    let repos_hint = "A path on the node or a URL, one a line. Leave it empty to work in a scratch folder.";
    let fields = vec![
        field("Title", "", text_input("text", "title", "What should be done?", title)),
        field(
            "Description",
            "",
            text_area("description", "Context, constraints, how to check the result", description),
        ),
        field("Repositories", repos_hint, text_area("repos", "None", repos)),
        recent_repos(repos),
        crate::app::forge::repository_picker(repos),
        starting_point.view(),
        crate::app::catalog::task_skills(skills),
        field(
            "Agent",
            "",
            select("agent", Signal::derive(move || agent_options(&agent.read_untracked())), agent),
        ),
        run_plan.view(),
        planning.view(),
        placement.view(),
        planning.more(),
        picked.chips(),
        base.view(),
        job.error(),
        footer.into_any(),
    ];
    dialog(
        if is_new { "New task" } else { "Edit task" },
        move || open.set(false),
        form("stack", save, fields),
    )
}

/// Only what this person changed, so that it undoes nobody else's edit.
fn changes(before: Task, after: CreateTask, planning: UpdateTask) -> UpdateTask {
    UpdateTask {
        id: before.id,
        title: Some(after.title).filter(|title| *title != before.title),
        description: Some(after.description).filter(|description| *description != before.description),
        skills: (after.skills != before.skills).then_some(belay_proto::SkillNames { names: after.skills }),
        agent: Some(after.agent).filter(|agent| *agent != before.agent_id),
        repos: (after.repos != before.repos).then_some(Repos { repos: after.repos }),
        base: after.base,
        placement: after.placement,
        run: after.run,
        start_on_assign: true,
        ..planning
    }
}

fn agent_options(chosen: &str) -> Vec<(String, String)> {
    let option = |agent: &Agent| {
        (agent.id.clone(), format!("{} · {}", agent.name, format::agent_state(agent.state())))
    };
    let mut options: Vec<_> = STORE.agents.read().iter().map(option).collect();
    if !options.iter().any(|(id, _)| id == chosen) {
        options.insert(0, (chosen.to_owned(), "Not assigned".into()));
    }
    options
}

fn recent_repos(repos: RwSignal<String>) -> AnyView {
    let tasks = STORE.tasks.read_untracked();
    let mut uses: Vec<_> = tasks
        .values()
        .flat_map(|task| task.repos.iter().map(|repo| (Reverse(task.created_at), repo)))
        .collect();
    uses.sort_unstable();
    let mut recent = Vec::new();
    for (_, repo) in uses {
        if recent.len() < RECENT_REPOS && !recent.contains(repo) {
            recent.push(repo.clone());
        }
    }
    let chip = |repo: String| {
        let (name, path) = (format::repo_name(&repo).to_owned(), StoredValue::new(repo.clone()));
        let is_chosen = move || entries(&repos.read()).contains(&path.read_value());
        let toggle = move |_| {
            let mut chosen = entries(&repos.get());
            match is_chosen() {
                true => chosen.retain(|other| *other != *path.read_value()),
                false => chosen.push(path.get_value()),
            }
            repos.set(chosen.join("\n"));
        };
        view! { <button type="button" class="chip" title=repo aria-pressed=move || is_chosen().to_string() on:click=toggle>{name}</button> }
    };
    (!recent.is_empty())
        .then(|| view! { <div class="recent"><small>"Recent"</small>{recent.into_iter().map(chip).collect_view()}</div> })
        .into_any()
}
