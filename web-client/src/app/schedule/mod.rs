//! What runs by itself: each node's pace, the queue, and recurring tasks.

mod automation;
pub mod recurrence_form;
mod recurring;
mod timetable;

use belay_proto::{Empty, Node, Pace, PaceChange, QueueOverview, Task, TaskStatus, queue_overview::Lane};
use leptos::{prelude::*, task::spawn_local};

pub use self::{automation::automation, timetable::browser_zone};
use super::{
    address,
    api::call,
    settings::{list, section},
    store::STORE,
    widgets::{Tone, badge, check, disclosure, field, notice, page, prose},
};
use crate::format::sentence;

pub fn screen() -> AnyView {
    let (refusal, overview) = (RwSignal::new(None::<String>), RwSignal::new(QueueOverview::default()));
    let (changed, asked) = (Trigger::new(), StoredValue::new(0_u32));
    // The store hears of every task that joins the queue, leaves it, or waits for something else.
    let activity = Memo::new(|_| {
        let mark = |task: &Task| (task.id.clone(), task.queued, task.priority, task.reason.clone());
        STORE.tasks.read().values().filter(|task| task.is_in_hand()).map(mark).collect::<Vec<_>>()
    });
    Effect::new(move || {
        activity.track();
        changed.track();
        STORE.loads.track();
        STORE.nodes.track();
        // It may never have held a task that leaves the queue.
        STORE.moves(TaskStatus::NotStarted).track();
        asked.update_value(|asked| *asked += 1);
        let turn = asked.get_value();
        spawn_local(async move {
            // A lost connection has its own banner, and reloads when it is back.
            if let Ok(loaded) = call("Scheduler/Overview", &Empty {}).await
                && asked.try_get_value() == Some(turn)
            {
                overview.set(loaded);
            }
        });
    });
    let change = Callback::new(move |wanted: PaceChange| {
        // Not a `Job`, which would drop the click on the switch that ends the typing of a limit.
        spawn_local(async move {
            refusal.set(call::<Pace>("Scheduler/SetPace", &wanted).await.err().map(Into::into));
            changed.notify();
        });
    });

    let ids = Memo::new(|_| STORE.nodes.read().iter().map(|node| node.id.clone()).collect::<Vec<_>>());
    let lanes = move || {
        list(
            ids.get().into_iter().map(|id| lane(id, overview, change)).collect(),
            "No node has connected yet.",
        )
    };
    let waiting =
        move || list(overview.get().waiting.into_iter().map(waiting).collect(), "No task is waiting.");
    let sections = vec![
        section(
            "Nodes",
            "Only a node's owner decides what starts on it, and how much at once.",
            ().into_any(),
            (move || refusal.get().map(|why| notice(Tone::Error, &why)), lanes).into_any(),
        ),
        section(
            "Queue",
            "The most urgent first. A task starts as soon as nothing holds it back.",
            ().into_any(),
            waiting.into_any(),
        ),
        recurring::recurring(),
    ];
    page("Schedule", ().into_any(), view! { <div class="column settings">{sections}</div> }.into_any())
}

fn lane(id: String, overview: RwSignal<QueueOverview>, change: Callback<PaceChange>) -> AnyView {
    let node: Node =
        STORE.nodes.read_untracked().iter().find(|node| node.id == id).cloned().unwrap_or_default();
    let id = StoredValue::new(id);
    let lane: Signal<Lane> = Signal::derive(move || {
        overview
            .read()
            .lanes
            .iter()
            .find(|lane| lane.node_id == *id.read_value())
            .cloned()
            .unwrap_or_default()
    });
    let pace = Memo::new(move |_| lane.get().pace.unwrap_or_default());
    let load = move || lane.with(|lane| format!("{} working, {} waiting", lane.working, lane.waiting));
    let controls = match node.owner_id == STORE.me.read_untracked().id {
        true => controls(
            pace,
            Callback::new(move |wanted| change.run(PaceChange { node: id.get_value(), ..wanted })),
        ),
        false => (move || pace.read().auto_run.then(|| badge(Tone::Plain, "auto-run"))).into_any(),
    };
    let name = untrack(|| STORE.node_name(&node));
    view! { <li class="stack"><div class="row"><strong class="grow">{name}</strong><small>{load}</small></div>{controls}</li> }.into_any()
}

fn controls(pace: Memo<Pace>, change: Callback<PaceChange>) -> AnyView {
    let limit = move |agent: String| {
        let key = agent.clone();
        let value = Memo::new(move |_| {
            let pace = pace.read();
            let limit = if key.is_empty() { Some(pace.limit) } else { pace.agent_limits.get(&key).copied() };
            limit.filter(|&limit| limit > 0).map(|limit| limit.to_string()).unwrap_or_default()
        });
        let name = if agent.is_empty() { "limit" } else { "agent-limit" };
        let set = move |event| {
            let typed = event_target_value(&event);
            if let Ok(limit) = if typed.is_empty() { Ok(0) } else { typed.parse() } {
                change.run(PaceChange { agent: agent.clone(), limit: Some(limit), ..Default::default() });
            }
        };
        view! { <input type="number" name=name min="0" max="1000" placeholder="No limit" prop:value=value on:change=set /> }.into_any()
    };
    let agents = Memo::new(|_| {
        STORE.agents.read().iter().map(|agent| (agent.id.clone(), agent.name.clone())).collect::<Vec<_>>()
    });
    let by_agent = move || {
        let one = |(id, name): (String, String)| view! { <label class="field"><span>{name}</span>{limit(id)}</label> };
        view! { <div class="abreast">{agents.get().into_iter().map(one).collect_view()}</div> }.into_any()
    };
    let switch = check(
        None,
        "Auto-run".into(),
        "Your tasks start by themselves. Those that others have written still wait for you.".into(),
        Signal::derive(move || pace.read().auto_run),
        Callback::new(move |on| change.run(PaceChange { auto_run: Some(on), ..Default::default() })),
    );
    let hint = "With no limit, four may start by themselves, and any number that people start.";
    (
        switch,
        field("Tasks at once", hint, limit(String::new())),
        disclosure("", false, "Limits for single agents".into_any(), by_agent),
    )
        .into_any()
}

fn waiting(task: Task) -> AnyView {
    let priority = badge(Tone::Plain, task.priority().name());
    view! {
        <li class="row">
            <div class="grow">
                <a href=address::task_href(&task.id)>{task.title}</a>
                <div><small>{prose(&sentence(&task.reason))}</small></div>
            </div>
            {priority}
        </li>
    }
    .into_any()
}
