//! Nodes as people see them: whose they are, and the queries that pass through to them.

pub mod leases;
mod link;
mod owners;
mod presence;
pub mod queries;
mod voice;

use belay_proto::{
    AskNode, DiffQuery, Empty, Node, NodeList, Query, Ref, Reply, Role, nodes_server::Nodes, query::Body,
};
use tonic::{Request, Response};

pub use self::{
    owners::{Control, enrolled, find, find_or_usual, is_controlled_by, require_control, usual},
    presence::Presence,
};
use crate::{
    app::App,
    auth::Caller,
    db::Store,
    error::{Failure, Result, Rpc},
    privacy,
    tasks::Record,
};

#[tonic::async_trait]
impl Nodes for App {
    async fn list(&self, request: Request<Empty>) -> Rpc<NodeList> {
        let (caller, _) = Caller::of(request)?;
        Ok(Response::new(NodeList { nodes: list(self, &mut self.db.read(&caller.tenant).await?).await? }))
    }

    async fn ask(&self, request: Request<AskNode>) -> Rpc<Reply> {
        let (caller, AskNode { node_id, query }) = Caller::of(request)?;
        let mut query =
            query.and_then(|query| query.body).ok_or_else(|| Failure::invalid("the query is empty"))?;
        let node = authorize(self, &caller, &node_id, &mut query).await?;
        Ok(Response::new(match query {
            Body::Git(action) => crate::review::act(self, &caller.tenant, node, action).await?,
            Body::Voice(query) => voice::ask(self, &caller, &node, query).await?,
            query => queries::ask(self, &caller.tenant, &node, Query { body: Some(query) }).await?,
        }))
    }
}

/// Without the nodes that have never connected.
pub async fn list(app: &App, store: &mut Store) -> Result<Vec<Node>> {
    Ok(owners::enrolled(app, store).await?.into_iter().filter(|node| node.inventory.is_some()).collect())
}

/// Returns the id of the node to ask. Anyone who can see a task may read its work on the node that holds it;
/// all else is for the node's owner.
async fn authorize(app: &App, caller: &Caller, given: &str, query: &mut Body) -> Result<String> {
    let store = &mut app.db.read(&caller.tenant).await?;
    let node = find_or_usual(app, store, caller, given).await?;
    let holder = match query {
        Body::Diff(DiffQuery { task_id, .. }) | Body::WorkStatus(Ref { id: task_id }) => {
            let task = Record::find_for(store, caller, task_id).await?.task;
            *task_id = task.id;
            Some(task.node_id)
        }
        Body::Git(action) => return crate::review::authorize(store, caller, action).await,
        Body::Output(output) => Some(privacy::session(store, caller, &output.session_id).await?.node_id),
        Body::Mcp(mcp) => {
            mcp.catalog_through = crate::catalog::head(store).await?;
            None
        }
        _ => None,
    };
    if holder.as_ref() != Some(&node.id) && (node.owner_id != caller.id || caller.role < Role::Member) {
        return Err(owners::someone_elses());
    }
    Ok(node.id)
}
