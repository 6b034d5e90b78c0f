//! Queries in flight to nodes. The asker, the node's link and the node's reply can each reach another replica.
//! They pass between replicas as notices, so a sealed secret is never written to a table.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use belay_proto::{PendingQuery, Query, QueryResult, Reply, query_result, server_message};
use tokio::{sync::oneshot, time::timeout};
use tonic::Code;

use crate::{
    app::App,
    error::{Failure, Result},
    ids::{TenantId, new_id},
    replicas::{Answered, Asked, Notice},
};

/// `belay up` answers its first call before its own node has connected.
const CONNECT_WAIT: Duration = Duration::from_secs(3);
/// Testing an agent starts its program and calls its provider.
const REPLY_WAIT: Duration = Duration::from_secs(60);

/// A commit runs hooks, and a push may be large.
const GIT_WAIT: Duration = Duration::from_secs(16 * 60);

/// By node id and query id, so that only the node that was asked can reply.
type Askers = HashMap<(String, String), oneshot::Sender<QueryResult>>;

#[derive(Default)]
pub struct Queries(Mutex<Askers>);

impl Queries {
    fn askers(&self) -> MutexGuard<'_, Askers> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn await_reply(&self, node: &str, id: &str) -> oneshot::Receiver<QueryResult> {
        let (reply, replied) = oneshot::channel();
        let mut askers = self.askers();
        askers.retain(|_, asker| !asker.is_closed());
        askers.insert((node.to_owned(), id.to_owned()), reply);
        replied
    }

    /// Gives the answer back if nobody waits for it on this replica.
    pub fn settle(&self, answer: Answered) -> Option<Answered> {
        let key = (answer.node_id.clone(), answer.result.id.clone());
        let Some(asker) = self.askers().remove(&key) else { return Some(answer) };
        asker.send(answer.result).ok();
        None
    }
}

pub async fn ask(app: &App, tenant: &TenantId, node: &str, query: Query) -> Result<Reply> {
    let unavailable = |why: &str| Failure::Refused(Code::Unavailable, why.to_owned());
    let link = timeout(CONNECT_WAIT, app.presence.link_other_than(node, None)).await.ok().flatten();
    let link = link.ok_or_else(|| unavailable("the node is offline: start Belay on it"))?;

    let wait = match &query.body {
        Some(belay_proto::query::Body::Git(_)) => GIT_WAIT,
        Some(belay_proto::query::Body::Forge(forge)) if forge.pushes() => GIT_WAIT,
        Some(belay_proto::query::Body::ReadMarketplace(_) | belay_proto::query::Body::FetchPlugin(_)) => {
            GIT_WAIT
        }
        _ => REPLY_WAIT,
    };
    let query = PendingQuery { id: new_id(), query: Some(query) };
    let replied = app.queries.await_reply(node, &query.id);
    if let Some(elsewhere) = forward(app, Asked { node_id: node.to_owned(), link_id: link.clone(), query }) {
        relay(app, tenant, Notice::Asked(elsewhere.into())).await?;
    }
    tokio::select! {
        biased;
        Ok(result) = replied => match result.body {
            Some(query_result::Body::Reply(reply)) => Ok(reply),
            Some(query_result::Body::Error(why)) => Err(Failure::not_now(why)),
            None => Ok(Reply::default()),
        },
        _ = app.presence.link_other_than(node, Some(&link)) => {
            Err(unavailable("the node disconnected before it replied: try again"))
        }
        () = tokio::time::sleep(wait) => {
            let why = format!("the node did not reply within {} s: see its log", wait.as_secs());
            Err(Failure::Refused(Code::DeadlineExceeded, why))
        }
    }
}

/// Gives the query back if its link does not end on this replica.
pub fn forward(app: &App, asked: Asked) -> Option<Asked> {
    let Some(connection) = app.presence.connection(&asked.node_id).filter(|held| held.id == asked.link_id)
    else {
        return Some(asked);
    };
    let query = server_message::Body::Query(asked.query);
    // A node that has stopped reading must hold up nobody, and must not get a query that was given up.
    tokio::spawn(async move { timeout(REPLY_WAIT, connection.send(query)).await });
    None
}

/// A result that nobody waits for any more is dropped.
pub async fn respond(app: &App, tenant: &TenantId, node: &str, result: QueryResult) -> Result<()> {
    match app.queries.settle(Answered { node_id: node.to_owned(), result }) {
        Some(elsewhere) => relay(app, tenant, Notice::Answered(elsewhere.into())).await,
        None => Ok(()),
    }
}

async fn relay(app: &App, tenant: &TenantId, notice: Notice) -> Result<()> {
    if !app.db.has_replicas() {
        return Ok(());
    }
    let mut store = app.db.begin(tenant).await?;
    store.tell_replicas(|| notice);
    store.commit().await
}
