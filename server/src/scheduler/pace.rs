//! The Scheduler service: each node's auto-run switch and limits, and the queue as people see it.

use belay_proto::{
    Empty, Pace, PaceChange, QueueOverview, Task, queue_overview::Lane, scheduler_server::Scheduler,
};
use tonic::{Request, Response};

use super::{auto_run, places};
use crate::{
    agents,
    app::App,
    auth::Caller,
    changes::Write,
    db::Store,
    error::{Failure, Result, Rpc},
    nodes, privacy,
};

const HIGHEST_LIMIT: u32 = 1000;

#[tonic::async_trait]
impl Scheduler for App {
    async fn overview(&self, request: Request<Empty>) -> Rpc<QueueOverview> {
        let (caller, _) = Caller::of(request)?;
        let store = &mut self.db.read(&caller.tenant).await?;
        let (mut lanes, errands) = (Vec::new(), places::all(store).await?);
        for node in nodes::list(self, store).await? {
            let count =
                "SELECT (SELECT COUNT(*) FROM tasks WHERE tenant_id = $1 AND node_id = $2 AND working = 1
                    AND status <> 'agent_learning'),
                (SELECT COUNT(*) FROM tasks WHERE tenant_id = $1 AND node_id = $2 AND queued_by <> '')";
            let (working, waiting): (i64, i64) =
                store.sql(count).bind(&node.id).row().await?.unwrap_or_default();
            let pace = Some(of(store, &node.id).await?);
            let mut lane = Lane { node_id: node.id, pace, working: working as u32, waiting: waiting as u32 };
            for errand in &errands {
                let count = if errand.waits() { &mut lane.waiting } else { &mut lane.working };
                *count += u32::from(errand.seat().node == lane.node_id);
            }
            lanes.push(lane);
        }
        let first = "SELECT body FROM tasks WHERE tenant_id = $1 AND queued_by <> ''
            AND (audience = '' OR audience LIKE $2) ORDER BY urgency DESC, position LIMIT 200";
        let mut waiting: Vec<Task> = store.sql(first).bind(privacy::pattern(&caller)).messages().await?;
        waiting.iter_mut().for_each(|task| (task.description, task.queued_message) = Default::default());
        Ok(Response::new(QueueOverview { lanes, waiting }))
    }

    async fn set_pace(&self, request: Request<PaceChange>) -> Rpc<Pace> {
        let (caller, wanted) = Caller::of(request)?;
        let mut write = self.write(&caller.tenant).await?;
        let pace = change(&mut write, &caller, wanted).await?;
        write.commit().await?;
        Ok(Response::new(pace))
    }
}

pub async fn of(store: &mut Store, node: &str) -> Result<Pace> {
    let find = "SELECT body FROM node_paces WHERE tenant_id = $1 AND node_id = $2";
    Ok(store.sql(find).bind(node).message().await?.unwrap_or_default())
}

async fn change(write: &mut Write, caller: &Caller, wanted: PaceChange) -> Result<Pace> {
    let node = nodes::find_or_usual(&write.app.clone(), write, caller, &wanted.node).await?;
    if node.owner_id != caller.id {
        return Err(Failure::forbidden("only a node's owner sets its auto-run and its limits: ask them"));
    }
    let mut pace = of(write, &node.id).await?;
    match wanted.limit {
        Some(limit) if limit > HIGHEST_LIMIT => {
            return Err(Failure::invalid(format!(
                "the limit is {limit}: give up to {HIGHEST_LIMIT}, or 0 for none"
            )));
        }
        Some(limit) if wanted.agent.is_empty() => pace.limit = limit,
        Some(limit) => {
            pace.agent_limits.insert(agents::find(write, &caller.id, &wanted.agent).await?.id, limit);
            pace.agent_limits.retain(|_, limit| *limit > 0);
        }
        None => {}
    }
    pace.auto_run = wanted.auto_run.unwrap_or(pace.auto_run);
    let save = "INSERT INTO node_paces (tenant_id, node_id, body) VALUES ($1, $2, $3)
        ON CONFLICT (tenant_id, node_id) DO UPDATE SET body = $3";
    write.sql(save).bind(&node.id).encoded(&pace).run().await?;

    if wanted.auto_run.is_some() {
        let unstarted = "SELECT * FROM tasks WHERE tenant_id = $1 AND deleted = 0 AND status = 'not_started' AND node_id = $2";
        for record in write.sql(unstarted).bind(&node.id).rows().await? {
            auto_run::refresh(write, record).await?;
        }
    }
    write.agenda.look_at_queue();
    Ok(pace)
}
