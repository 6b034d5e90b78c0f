//! A task's facts, and the actions that are not in its header.

use belay_proto::{Backend, ExposePort, Task, TaskKind, TaskStatus, UpdateTask, Worktree, query, reply};
use leptos::prelude::*;

use super::{Open, attachments::attachments, history, outputs::outputs, rows, subtasks::subtasks};
use crate::{
    app::{
        agents::PARTLY_GATED,
        api::{ask, change_task},
        board::{due_badge, finder, planning, priority_mark, task_form},
        schedule::automation,
        store::STORE,
        widgets::{
            Icon, Job, Tone, ago, badge, button, copy_field, disclosure, field, form, markdown, prose,
            status_icon, text_input, when,
        },
    },
    format,
    markdown::is_web_url,
};

pub fn details(open: Open) -> AnyView {
    let (task, editing) = (open.task, RwSignal::new(false));
    let description = Memo::new(move |_| task.read().description.clone());
    let worktrees = Memo::new(move |_| task.read().worktrees.clone());
    let todos = move || {
        let (_, todos) = open.todos.get();
        (!todos.items.is_empty())
            .then(|| view! { <section><h3>"To-dos" <span>{rows::progress(&todos)}</span></h3> {rows::todo_list(&todos)}</section> })
    };
    let can_complete = |task: &Task| {
        !task.deleted
            && matches!(task.status(), TaskStatus::NotStarted | TaskStatus::Failed | TaskStatus::Cancelled)
    };
    view! {
        <aside class="details" aria-label="Details">
            <section>
                <h2>{move || task.read().title.clone()}</h2>
                {markdown(description.into())}
            </section>
            <dl>{move || facts(&task.read())}</dl>
            {super::run::steps(open)}
            {crate::app::forge::sections(task)}
            {outputs(task)}
            {todos}
            {subtasks(task)}
            {attachments(task)}
            {automation(task)}
            {super::terminal::section(task)}
            {move || worktrees.get().into_iter().map(worktree).collect_view()}
            {when(move || task.with(|task| task.status().is_working() || task.status() == TaskStatus::ReadyForReview), move || dev_server(task))}
            <section class="folds">{history::similar(task)} {history::history(task)}</section>
            <footer>
                {when(move || !task.read().deleted, move || button("Edit", "", move || editing.set(true)))}
                {open.action("Complete", "", "Tasks/Complete", can_complete)}
                {when(move || task.with(|task| !task.deleted && !task.status().is_closed()), move || snooze(open))}
                {open.action("Reopen", "", "Tasks/Reopen", |task| !task.deleted && task.status() == TaskStatus::Completed)}
                {open.action("Delete", "quiet", "Tasks/Delete", |task| !task.deleted)}
                {super::raw::raw_output(task)}
            </footer>
        </aside>
        {when(move || editing.get(), move || task_form(Some(task.get()), editing))}
    }
    .into_any()
}

fn snooze(Open { task, action, .. }: Open) -> AnyView {
    planning::snooze_menu(move |until| {
        let update =
            UpdateTask { id: task.read().id.clone(), snoozed_until: Some(until), ..Default::default() };
        action.run(async move { Ok(change_task("Tasks/Update", &update).await.map(drop)?) });
    })
}

fn facts(task: &Task) -> Vec<AnyView> {
    let fact = |name: &'static str, value: AnyView| view! { <dt>{name}</dt><dd>{value}</dd> }.into_any();
    let agent = match STORE.agents.read().iter().find(|agent| agent.id == task.agent_id) {
        Some(agent) => {
            (agent.name.clone(), (agent.backend() == Backend::Acp).then(|| badge(Tone::Plain, PARTLY_GATED)))
        }
        None => ("Not assigned".into(), None),
    };
    let repo = |repo: &String| view! { <span title=repo.clone()>{format::repo_name(repo).to_owned()}</span> };
    let repos = match task.repos.as_slice() {
        [] => "None".into_any(),
        repos => repos.iter().map(repo).collect_view().into_any(),
    };
    let label = |label: &String| view! { <span class="badge tag">{label.clone()}</span> };
    let nodes = STORE.nodes.read();
    let node = nodes.iter().find(|node| node.id == task.node_id && nodes.len() > 1);
    let facts = [
        Some(fact("Status", (status_icon(task.status()), format::status(task.status())).into_any())),
        (!task.reason.is_empty())
            .then(|| fact("Reason", view! { <p>{prose(&format::sentence(&task.reason))}</p> }.into_any())),
        Some(fact(
            "Priority",
            (priority_mark(task.priority()), format::capital(task.priority().name())).into_any(),
        )),
        (task.kind() != TaskKind::General)
            .then(|| fact("Type", format::capital(task.kind().name()).into_any())),
        (!task.labels.is_empty())
            .then(|| fact("Labels", task.labels.iter().map(label).collect_view().into_any())),
        due_badge(task).map(|due| fact("Due", due)),
        task.is_snoozed(STORE.now()).then(|| {
            fact(
                "Snoozed until",
                format::day(&planning::day(task.snoozed_until, 0), &planning::day(STORE.now(), 0)).into_any(),
            )
        }),
        (!task.parent_id.is_empty()).then(|| fact("Subtask of", finder::link(&task.parent_id))),
        Some(fact("Agent", agent.into_any())),
        STORE.member_name(&task.assignee_id).map(|name| fact("Assignee", name.into_any())),
        node.map(|node| fact("Node", STORE.node_name(node).into_any())),
        task.private.then(|| fact("Visibility", "Private".into_any())),
        Some(fact("Repositories", repos)),
        (!task.after.is_empty())
            .then(|| fact("After", task.after.iter().map(|id| finder::link(id)).collect_view().into_any())),
        (task.cost_usd > 0.0).then(|| fact("Cost", format::cost(task.cost_usd).into_any())),
        (task.duration_ms > 0).then(|| fact("Agent time", format::duration(task.duration_ms).into_any())),
        Some(fact("Created", ago(task.created_at))),
    ];
    facts.into_iter().flatten().collect()
}

fn worktree(Worktree { repo, path, branch }: Worktree) -> AnyView {
    let name = if repo.is_empty() { "Workspace" } else { format::repo_name(&repo) }.to_owned();
    let path = disclosure("path", false, "Worktree path".into_any(), move || {
        copy_field("Worktree path", path.clone())
    });
    view! {
        <section>
            <h3>{Icon::Branch.view()} {name}</h3>
            {(!branch.is_empty()).then(|| copy_field("Branch", branch))}
            {path}
        </section>
    }
    .into_any()
}

fn dev_server(task: Memo<Task>) -> AnyView {
    let (job, port, url) = (Job::default(), RwSignal::new(String::new()), RwSignal::new(None::<String>));
    let expose = move || {
        let (Task { id: task_id, node_id, .. }, port) = (task.get(), port.get());
        job.run(async move {
            let port: u16 =
                port.trim().parse().map_err(|_| "A port is a number up to 65535, such as 3000.")?;
            let query = query::Body::ExposePort(ExposePort { task_id, port: port.into() });
            if let Some(reply::Body::Text(exposed)) = ask(node_id, query).await? {
                url.set(Some(exposed).filter(|url| is_web_url(url)));
            }
            Ok(())
        });
    };
    let link = move || {
        let url = url.get()?;
        Some(
            view! { <p><a href=url.clone() target="_blank" rel="external noopener noreferrer">{url.clone()}</a><small>" on the node's machine"</small></p> },
        )
    };
    let controls =
        vec![field("Dev server port", "", text_input("text", "port", "3000", port)), job.submit("Open", "")];
    view! { <section>{form("inline", expose, controls)} {link} {job.error()}</section> }.into_any()
}
