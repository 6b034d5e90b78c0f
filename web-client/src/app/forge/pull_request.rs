//! A task's pull requests, with their checks and reviews.

use belay_proto::{
    ForgeKind, MergeMethod, MergePullRequest, Mergeability, OpenPullRequest, PullCheck, PullCheckState,
    PullRequest, PullReview, PullState, Ref, Shown, Task, TaskStatus, query, reply,
};
use leptos::{prelude::*, task::spawn_local};

use super::{is_owner, may_act, outside_link};
use crate::{
    app::{
        api::{ask, change_task},
        store::STORE,
        widgets::{
            Icon, Job, Tone, ago, badge, button, check, close_dialog, dialog, field, form, notice, select,
            text_area, text_input, when,
        },
    },
    format,
};

/// On opening a task, an older look is taken again.
const FRESH_MS: i64 = 60_000;

fn is_open(pull: &PullRequest) -> bool {
    pull.state() == PullState::Open
}

/// The folder names of the worktrees that have no open request.
fn unproposed(task: &Task) -> Vec<String> {
    let folders = task
        .worktrees
        .iter()
        .filter(|tree| !tree.repo.is_empty())
        .filter_map(|tree| tree.path.rsplit('/').next());
    let is_free =
        |folder: &&str| !task.pull_requests.iter().any(|pull| is_open(pull) && pull.repo == *folder);
    folders.filter(is_free).map(String::from).collect()
}

pub fn section(task: Memo<Task>) -> AnyView {
    let (job, opening, merging) = (Job::default(), RwSignal::new(None), RwSignal::new(None));
    let pulls = Memo::new(move |_| task.read().pull_requests.clone());
    let this = move || Ref { id: task.read_untracked().id.clone() };
    let is_stale = |pull: &PullRequest| is_open(pull) && STORE.now() - pull.checked_at > FRESH_MS;
    if untrack(|| task.with(|task| may_act(task) && task.pull_requests.iter().any(is_stale))) {
        let this = this();
        spawn_local(async move { drop(change_task("PullRequests/Refresh", &this).await) });
    }
    let refresh = move || {
        let this = this();
        job.run(async move { Ok(change_task("PullRequests/Refresh", &this).await.map(drop)?) });
    };
    let propose = move || {
        let Task { id, node_id, .. } = task.get_untracked();
        job.run(async move {
            if let Some(reply::Body::WorkStatus(status)) =
                ask(node_id, query::Body::WorkStatus(Ref { id })).await?
            {
                let shown: Vec<Shown> = status.repos.into_iter().filter_map(|repo| repo.shown).collect();
                opening.try_set(Some(shown));
            }
            Ok(())
        });
    };
    let card = move |pull: PullRequest| {
        let (merge, shown) = (pull.clone(), task.read_untracked());
        let actions = is_open(&pull).then(|| {
            view! {
                <div class="row">
                    <small class="grow">"Checked " {ago(pull.checked_at)}</small>
                    {may_act(&shown).then(|| button("Refresh", "quiet small", refresh))}
                    {is_owner(&shown).then(|| button("Merge", "small", move || merging.set(Some(merge.clone()))))}
                </div>
            }
        });
        view! { <section aria-label=pull.label()>{state(pull.clone())} {actions}</section> }
    };
    let can_open = move || {
        task.with(|task| {
            may_act(task) && task.status() != TaskStatus::Completed && !unproposed(task).is_empty()
        })
    };
    view! {
        {move || pulls.get().into_iter().map(card).collect_view()}
        {job.error()}
        {when(can_open, move || button("Open pull request", "", propose))}
        {move || opening.get().map(|shown| open_form(task.get_untracked(), shown, opening))}
        {move || merging.get().map(|pull| merge_form(this().id, pull, merging))}
    }
    .into_any()
}

fn state(pull: PullRequest) -> AnyView {
    let (tone, word) = match (pull.state(), pull.mergeability()) {
        (PullState::Merged, _) => (Tone::Good, "Merged"),
        (PullState::Closed, _) => (Tone::Plain, "Closed"),
        (_, Mergeability::Conflicts) => (Tone::Error, "Conflicts"),
        _ => (Tone::Plain, if pull.draft { "Draft" } else { "Open" }),
    };
    let line = |state: PullCheckState, name: AnyView, word: &'static str| {
        let icon = match state {
            PullCheckState::Passed => Icon::CircleCheck,
            PullCheckState::Failed => Icon::CircleCross,
            PullCheckState::Pending => Icon::Clock,
            PullCheckState::Skipped => Icon::Circle,
            PullCheckState::Unknown => Icon::Alert,
        };
        view! { <li data-state=state.name()>{icon.view()} <span class="grow">{name}</span> <small>{word}</small></li> }
    };
    let mut checks = pull.checks.clone();
    checks.sort_by_key(|check| !matches!(check.state(), PullCheckState::Failed | PullCheckState::Unknown));
    let of_check = |check: PullCheck| {
        line(check.state(), outside_link(check.url.clone(), check.name.clone()), check.state().name())
    };
    let of_review = |review: &PullReview| {
        let state = if review.approved { PullCheckState::Passed } else { PullCheckState::Failed };
        line(state, review.author.clone().into_any(), review.verdict())
    };
    let lines: Vec<_> = pull.reviews.iter().map(of_review).chain(checks.into_iter().map(of_check)).collect();
    view! {
        <div class="row"><strong class="grow">{outside_link(pull.url.clone(), pull.label())}</strong> {badge(tone, word)}</div>
        {(!pull.problem.is_empty()).then(|| notice(Tone::Error, &pull.problem))}
        {(is_open(&pull) && pull.ci().is_none()).then(|| view! { <small>"No checks have reported."</small> })}
        {(!lines.is_empty()).then(|| view! { <ul class="checks">{lines}</ul> })}
    }
    .into_any()
}

/// It pushes the commit that it shows, or nothing.
fn open_form(task: Task, shown: Vec<Shown>, open: RwSignal<Option<Vec<Shown>>>) -> AnyView {
    let folders = unproposed(&task);
    let first = folders.first().cloned().unwrap_or_default();
    let [repo, title, body, base] = [first, task.title, String::new(), String::new()].map(RwSignal::new);
    let (job, draft, committed_only) = (Job::default(), RwSignal::new(false), RwSignal::new(false));
    let upstream = RwSignal::new(false);
    let head = Memo::new(move |_| {
        let chosen = repo.get();
        shown.iter().find(|shown| shown.repo == chosen).map(|shown| shown.head.clone()).unwrap_or_default()
    });
    let about = move || format!("Pushes commit {:.7}.", head.get());
    let save = move || {
        let wanted = OpenPullRequest {
            task_id: task.id.clone(),
            repo: repo.get(),
            head: head.get(),
            title: title.get(),
            body: body.get(),
            base: base.read().trim().into(),
            draft: draft.get(),
            committed_only: committed_only.get(),
            upstream: upstream.get(),
        };
        job.run(async move { Ok(change_task("PullRequests/Open", &wanted).await.map(|_| close_dialog())?) });
    };
    let flag = |label: &str, on: RwSignal<bool>| {
        check(None, label.into(), String::new(), on.into(), Callback::new(move |to| on.set(to)))
    };
    let options: Vec<_> = folders.into_iter().map(|folder| (folder.clone(), folder)).collect();
    let fields = vec![
        (options.len() > 1).then(|| field("Repository", "", select("repo", options.into(), repo))).into_any(),
        view! { <p>{about}</p> }.into_any(),
        field("Title", "", text_input("text", "title", "", title)),
        field("Description", "", text_area("description", "What changed, and why", body)),
        field("Merge into", "", text_input("text", "base", "The branch that the task was cut from", base)),
        flag("Ask the project that this is a fork of", upstream),
        flag("Draft", draft),
        flag("Leave out uncommitted changes", committed_only),
        job.error(),
        view! { <footer>{button("Cancel", "quiet", close_dialog)} {job.submit("Push and open", "primary")}</footer> }.into_any(),
    ];
    dialog("Open pull request", move || open.set(None), form("stack", save, fields))
}

/// It merges the commit that it shows, whatever arrives while it is open.
fn merge_form(task_id: String, pull: PullRequest, open: RwSignal<Option<PullRequest>>) -> AnyView {
    let (job, method) = (Job::default(), RwSignal::new(MergeMethod::Default.to_string()));
    let PullRequest { project, number, head, .. } = pull.clone();
    let wanted = MergePullRequest { task_id, project, number, head, method: 0 };
    let merge = move || {
        let method = method.read().parse::<MergeMethod>().unwrap_or_default().into();
        let wanted = MergePullRequest { method, ..wanted.clone() };
        job.run(async move { Ok(change_task("PullRequests/Merge", &wanted).await.map(|_| close_dialog())?) });
    };
    let methods = MergeMethod::ALL
        .iter()
        .filter(|&&method| method != MergeMethod::Rebase || pull.kind() == ForgeKind::Github);
    let label = |method: &MergeMethod| match method {
        MergeMethod::Default => "As the project prefers",
        MergeMethod::Merge => "Merge commit",
        MergeMethod::Squash => "Squash",
        MergeMethod::Rebase => "Rebase",
    };
    let options: Vec<_> = methods.map(|method| (method.to_string(), label(method).to_owned())).collect();
    let about = format::sentence(&format!("merges commit {:.7} into {}", pull.head, pull.base));
    let fields = vec![
        state(pull),
        view! { <p>{about}</p> }.into_any(),
        field("Method", "", select("method", options.into(), method)),
        job.error(),
        view! { <footer>{button("Cancel", "quiet", close_dialog)} {job.submit("Merge and complete", "primary")}</footer> }.into_any(),
    ];
    dialog("Merge", move || open.set(None), form("stack", merge, fields))
}
