//! Turns events into pushes that wait to go out. Whether anyone has a page open plays no part.

use belay_proto::{ApprovalState, BusEvent, Node, Task, TaskChange, bus_event::Body};

use super::Deliver;
use crate::{
    app::App,
    background::jobs,
    db::Store,
    error::Result,
    events::Consumer,
    ids::{TenantId, new_id, now},
    nodes, privacy,
    sessions::Session,
};

/// What a push is about: a request, a task without one, or nothing for a test.
#[derive(Default, sqlx::FromRow)]
pub struct Topic {
    pub task_id: String,
    pub approval_id: String,
}

pub struct Enqueue;

#[tonic::async_trait]
impl Consumer for Enqueue {
    fn name(&self) -> &'static str {
        "push"
    }

    async fn handle(&self, app: &App, tenant: &TenantId, event: &BusEvent) -> Result<()> {
        let (approval_id, mut people) = match &event.body {
            Some(Body::Approval(approval)) if approval.state() == ApprovalState::Pending => {
                (approval.id.clone(), approvers(app, tenant, &approval.session_id).await?)
            }
            Some(Body::Task(moved)) if moved.change() == TaskChange::Moved => {
                // A pause has sent its own.
                let unpaused = moved.task.as_ref().filter(|task| task.budget_reached.is_empty());
                let person = unpaused.and_then(|task| task.waits_for(event.at));
                (String::new(), Vec::from_iter(person.map(String::from)))
            }
            _ => return Ok(()),
        };
        people.retain(|person| privacy::admits(&event.audience, person));
        let topic = Topic { task_id: event.task_id.clone(), approval_id };
        for person in people {
            let devices = devices(&mut app.db.read(tenant).await?, &person, &topic).await?;
            for device in devices {
                let mut store = app.db.begin(tenant).await?;
                add(&mut store, &device, &event.id, &topic).await?;
                store.commit().await?;
            }
        }
        Ok(())
    }
}

/// For news of a task that does not move it.
pub async fn remind(store: &mut Store, task: &Task) -> Result<()> {
    let Some(person) = task.waits_for(now()) else { return Ok(()) };
    let topic = Topic { task_id: task.id.clone(), ..Default::default() };
    for device in devices(store, person, &topic).await? {
        add(store, &device, &new_id(), &topic).await?;
    }
    Ok(())
}

async fn devices(store: &mut Store, person: &str, topic: &Topic) -> Result<Vec<String>> {
    let find = "SELECT id FROM devices JOIN push_subscriptions ON device_id = id
        WHERE tenant_id = $1 AND person_id = $2 AND expires_at > $3 AND target <> '' AND requests_only <= $4";
    store.sql(find).text(person).bind(now()).flag(!topic.approval_id.is_empty()).values().await
}

pub async fn approvers(app: &App, tenant: &TenantId, session: &str) -> Result<Vec<String>> {
    let store = &mut app.db.read(tenant).await?;
    let Some(session) = Session::find(store, session).await? else { return Ok(Vec::new()) };
    let nodes = nodes::enrolled(app, store).await?;
    Ok(nodes.iter().filter(|node| node.id == session.node_id).flat_map(Node::approvers).cloned().collect())
}

/// Adds nothing if the device has had a push with this id.
pub async fn add(store: &mut Store, device: &str, id: &str, topic: &Topic) -> Result<()> {
    let add =
        "INSERT INTO pushes (tenant_id, device_id, id, task_id, approval_id, created_at, attempts, done)
        VALUES ($1, $2, $3, $4, $5, $6, 0, 0) ON CONFLICT DO NOTHING";
    let add = store.sql(add).bind(device).bind(id).bind(&topic.task_id).bind(&topic.approval_id);
    add.bind(now()).run().await?;
    jobs::set(store, &Deliver::default(), device, now()).await
}
