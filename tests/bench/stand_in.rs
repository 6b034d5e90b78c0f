//! Takes a node's place on the link, and runs no agent.

use belay_harness::{Api, Belay};
use belay_proto::{
    Agent, Backend, CreateTask, Inventory, NewNode, NodeMessage, Placement, Prompt, ServerMessage, Task,
    command, node_message, server_message,
};
use futures::{StreamExt, stream};
use tonic::Streaming;

const AGENT: &str = "bench";

/// It is online until it is dropped.
pub struct StandIn {
    /// Signed in as the node, on its one connection.
    pub api: Api,
    inbox: Streaming<ServerMessage>,
}

impl StandIn {
    pub async fn connect(belay: &Belay, name: &str) -> Self {
        let node = NewNode { name: name.into(), ..Default::default() };
        let enrolled = belay.api().devices().enrol(node).await.unwrap().into_inner();
        let api = Api::new(&belay.url(), &enrolled.token);
        let inventory = node_message::Body::Inventory(Inventory { name: name.into(), ..Default::default() });
        let hello = stream::iter([NodeMessage { body: Some(inventory) }]).chain(stream::pending());
        let mut inbox = api.link().control(hello).await.unwrap().into_inner();
        inbox.message().await.unwrap();
        Self { api, inbox }
    }

    pub async fn prompt(&mut self) -> Prompt {
        loop {
            if let Some(server_message::Body::Command(command)) =
                self.inbox.message().await.unwrap().unwrap().body
                && let Some(command::Body::Prompt(prompt)) = command.body
            {
                return prompt;
            }
        }
    }
}

pub async fn add_agent(api: &Api) {
    let agent = Agent { name: AGENT.into(), backend: Backend::Codex.into(), ..Default::default() };
    api.agents().save(agent).await.unwrap();
}

pub async fn start_task(api: &Api, node: &str) -> Task {
    let placement = Some(Placement { node: Some(node.into()), ..Default::default() });
    let task =
        CreateTask { title: "Go".into(), agent: AGENT.into(), start: true, placement, ..Default::default() };
    api.tasks().create(task).await.unwrap().into_inner()
}
