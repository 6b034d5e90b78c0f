//! The tools that only read.

use belay_proto::{
    Agent, Item, ItemKind, ListItems, ListTasks, Priority, SimilarTasks, Task, TaskFilter, TaskStatus,
    task_statistics::Count,
};
use belay_tools::{
    Seat,
    args::{Listing, Similar},
};
use serde_json::{Value, json};

use super::{
    Scope, bounds, named,
    shapes::{Shapes, compact},
};
use crate::{agents, catalog, error::Result, limits, tasks};

const USUAL_PAGE: u32 = 20;
const PURPOSE_BYTES: usize = 400;

pub async fn similar(scope: &Scope, Similar { mut text, limit }: Similar) -> Result<Value> {
    let own = scope.own_task();
    if let Some(own) = own.filter(|_| text.trim().is_empty()) {
        text = limits::cut(&own.brief(), limits::TEXT).into();
    }
    // The reader may not see its own task, so that is left out here.
    let limit = if limit == 0 { 10 } else { limit };
    let wanted = SimilarTasks { text, limit: limit.saturating_add(1), ..Default::default() };
    let hits = tasks::similar(&scope.app, &scope.reader(), wanted).await?.hits;
    let others =
        hits.into_iter().filter_map(|hit| hit.task).filter(|task| own.is_none_or(|own| own.id != task.id));
    let shapes = shapes(scope).await?;
    Ok(others.take(limit as usize).map(|task| shapes.summary(&task)).collect())
}

/// Nothing of an agent's address, command or secrets.
pub async fn agents(scope: &Scope) -> Result<Value> {
    let all = agents::list(&mut scope.read().await?).await?.agents;
    let own = scope.own_task().filter(|_| scope.seat() == Seat::Worker);
    let own = own.and_then(|task| all.iter().find(|agent| agent.id == task.agent_id));
    let is_listed = |agent: &&Agent| {
        !agent.personal || Some(*agent) == own || (scope.is_private() && agent.is_for(&scope.actor.person))
    };
    let entry = |agent: &Agent| {
        compact(json!({
            "name": agent.name,
            "backend": agent.backend().name(),
            "model": agent.model,
            "instructions": limits::cut(&agent.system_prompt, PURPOSE_BYTES),
            "state": agent.state().name(),
            "is_default": agent.is_default,
            "you_may_assign": own.map(|own| bounds::excess(own, agent).is_none()),
        }))
    };
    Ok(all.iter().filter(is_listed).map(entry).collect())
}

pub async fn skills(scope: &Scope) -> Result<Value> {
    let (store, mut listed) = (&mut scope.read().await?, Vec::new());
    let is_listed =
        |item: &Item| !item.deleted && !item.is_disabled() && (scope.is_private() || !item.key().personal);
    let entry = |item: Item| json!({ "name": item.key().name, "description": item.description });
    let mut wanted = ListItems { kind: ItemKind::Skill.into(), after: 0 };
    loop {
        let page = catalog::summaries(store, &scope.actor.person, wanted).await?;
        listed.extend(page.items.into_iter().filter(is_listed).map(entry));
        if !page.more {
            return Ok(listed.into());
        }
        wanted.after = page.through;
    }
}

/// Those of the newest tasks. For a session, only those that its node's owner has named or let run there.
pub async fn known_repos(scope: &Scope) -> Result<Vec<String>> {
    let is_vouched_for = |task: &Task| {
        let is_theirs = task.creator_id == task.node_owner_id || !task.session_ids.is_empty();
        scope.own_task().is_none_or(|own| own.node_id == task.node_id && is_theirs)
    };
    let newest = tasks::list(&scope.app, &scope.reader(), ListTasks::default()).await?.tasks;
    let others = newest.iter().filter(|task| is_vouched_for(task));
    let mut repos = Vec::from_iter(others.chain(scope.own_task()).flat_map(|task| task.repos.clone()));
    repos.sort();
    repos.dedup();
    Ok(repos)
}

pub async fn task(scope: &Scope, id: &str) -> Result<Value> {
    let store = &mut scope.read().await?;
    let task = tasks::shown(&scope.app, scope.find(store, id).await?.task);
    let mut whole = Shapes::new(store, &scope.actor.person).await?.result(store, &task).await?;
    // An imported task's text is an outsider's, and its brief says so.
    whole["description"] = if task.issue.is_some() { task.brief() } else { task.description }.into();
    whole["after"] = task.after.into();
    whole["deleted"] = task.deleted.then_some(true).into();
    Ok(compact(whole))
}

pub async fn list(scope: &Scope, wanted: Listing) -> Result<Value> {
    let Listing { statuses, priority, agent, labels, limit, page } = wanted;
    let filter = TaskFilter {
        statuses: statuses.iter().map(|given| named::<TaskStatus>("status", given)).collect::<Result<_>>()?,
        priority: priority.map(|given| named::<Priority>("priority", &given)).transpose()?,
        agent,
        labels,
        ..Default::default()
    };
    let limit = if limit == 0 { USUAL_PAGE } else { limit };
    let wanted = ListTasks { filter: Some(filter), limit, page, ..Default::default() };
    let list = tasks::list(&scope.app, &scope.reader(), wanted).await?;
    let shapes = shapes(scope).await?;
    let tasks: Value = list.tasks.iter().map(|task| shapes.summary(task)).collect();
    Ok(json!({ "tasks": tasks, "next_page": list.next_page }))
}

pub async fn statistics(scope: &Scope) -> Result<Value> {
    let mut all = tasks::statistics(&scope.app, &scope.reader(), TaskFilter::default()).await?;
    let shapes = shapes(scope).await?;
    all.agents.iter_mut().for_each(|count| count.key = shapes.agent(&count.key).to_owned());
    let counts = |counts: Vec<Count>| -> Value {
        let entry = |Count { key, total, working, completed }| json!({ "name": key, "total": total, "working": working, "completed": completed });
        counts.into_iter().map(entry).collect()
    };
    Ok(json!({
        "total": all.total,
        "completed": all.completed,
        "overdue": all.overdue,
        "completion_rate": all.completion_rate,
        "statuses": counts(all.statuses),
        "priorities": counts(all.priorities),
        "types": counts(all.kinds),
        "labels": counts(all.labels),
        "agents": counts(all.agents),
    }))
}

async fn shapes(scope: &Scope) -> Result<Shapes> {
    Shapes::new(&mut scope.read().await?, &scope.actor.person).await
}
