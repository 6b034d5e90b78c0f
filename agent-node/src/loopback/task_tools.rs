//! Takes a session's calls of the task tools over the link. The node names the session, so an agent cannot choose
//! its own scope.

use std::{sync::Arc, time::Duration};

use belay_proto::{Assignment, ToolReply, ToolRequest};
use belay_tools::{Relay, Seat, TaskTools};
use tokio::time::{sleep, timeout};
use tonic::Code;

use crate::machine::Machine;

/// MCP clients commonly give up on a call after 60 s.
const PATIENCE: Duration = Duration::from_secs(57);
/// Lets the link notice that it has broken.
const PAUSE: Duration = Duration::from_millis(200);
const AWAY: &str = "Belay's server is out of reach, so nothing is known of this call: try again later";

pub struct OverLink {
    machine: Arc<Machine>,
    session_id: String,
    task_id: String,
}

pub fn task_tools(machine: &Arc<Machine>, session_id: &str, assignment: &Assignment) -> TaskTools<OverLink> {
    let seat = assignment.errand.map_or(Seat::Worker, |terms| Seat::Errand(terms.purpose()));
    let (session_id, task_id) = (session_id.to_owned(), assignment.task_id.clone());
    TaskTools { seat, relay: OverLink { machine: machine.clone(), session_id, task_id } }
}

impl Relay for OverLink {
    async fn call(&self, name: String, arguments: String) -> Result<String, String> {
        let arguments = self.machine.masker.borrow().mask(&arguments).into_owned();
        let request = ToolRequest { name, arguments, session_id: self.session_id.clone() };
        let reply = timeout(PATIENCE, self.persist(request)).await.unwrap_or_else(|_| Err(AWAY.into()))?;
        let warnings = self.machine.workspaces.gather(&self.task_id, &reply.subtask_ids).await;
        Ok([vec![reply.json], warnings].concat().join("\n"))
    }
}

impl OverLink {
    async fn persist(&self, request: ToolRequest) -> Result<ToolReply, String> {
        let mut links = self.machine.link.subscribe();
        loop {
            let link = links.wait_for(Option::is_some).await.ok().and_then(|link| link.clone());
            let status = match link.ok_or(AWAY)?.call_tool(request.clone()).await {
                Ok(reply) => return Ok(reply.into_inner()),
                Err(status) => status,
            };
            // Only a status made from a transport error has a source.
            if status.code() != Code::Unavailable && std::error::Error::source(&status).is_none() {
                return Err(status.message().into());
            }
            if !belay_tools::can_repeat(&request.name) {
                return Err(
                    "the link to Belay's server broke: list the tasks to see whether this one was made"
                        .into(),
                );
            }
            sleep(PAUSE).await;
        }
    }
}
