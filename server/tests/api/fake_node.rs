//! A node that does only what a test tells it to.

use std::collections::HashMap;

use belay_proto::{event::Body, fold::Numbering, link_client::LinkClient, *};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;

use crate::rig::{User, Wire, ok};

pub struct FakeNode {
    pub link: LinkClient<Wire>,
    pub inbox: Streaming<ServerMessage>,
    pub publisher: Publisher,
    outbox: mpsc::UnboundedSender<NodeMessage>,
    numbering: HashMap<String, Numbering>,
}

pub fn inventory(backends: &[Backend]) -> Inventory {
    let program = |&backend: &Backend| Program {
        backend: backend.into(),
        login_from_environment: true,
        ..Default::default()
    };
    Inventory {
        name: "laptop".into(),
        programs: backends.iter().map(program).collect(),
        ..Default::default()
    }
}

impl FakeNode {
    pub async fn connect(owner: &User) -> Self {
        Self::with(owner, inventory(&[Backend::ClaudeCode])).await
    }

    pub async fn with(owner: &User, inventory: Inventory) -> Self {
        let mut link = LinkClient::new(owner.wire(&owner.access.node_token));
        let (outbox, sent) = mpsc::unbounded_channel();
        let inbox = ok(link.control(UnboundedReceiverStream::new(sent)).await);
        let publisher = Publisher::open(&mut link).await;
        let mut node = Self { link, inbox, publisher, outbox, numbering: HashMap::new() };
        node.report(inventory);
        assert_eq!(node.next().await, server_message::Body::Welcome(Empty {}));
        node
    }

    pub async fn reconnect(self, owner: &User) -> Self {
        Self { numbering: self.numbering, ..Self::connect(owner).await }
    }

    pub fn report(&self, inventory: Inventory) {
        self.outbox.send(NodeMessage { body: Some(node_message::Body::Inventory(inventory)) }).unwrap();
    }

    async fn next(&mut self) -> server_message::Body {
        loop {
            match self.inbox.message().await.unwrap().unwrap().body.unwrap() {
                // The server looks for pull requests after a turn, in its own time.
                server_message::Body::Query(belay_proto::PendingQuery {
                    query: Some(belay_proto::Query { body: Some(query::Body::Forge(_)) }),
                    ..
                }) => {}
                body => return body,
            }
        }
    }

    pub async fn command(&mut self) -> Command {
        match self.next().await {
            server_message::Body::Command(command) => command,
            other => panic!("expected a command, got {other:?}"),
        }
    }

    /// Receives a command, and acknowledges it.
    pub async fn take_command(&mut self) -> Command {
        let command = self.command().await;
        self.outbox.send(NodeMessage { body: Some(node_message::Body::Ack(command.id.clone())) }).unwrap();
        command
    }

    pub async fn take_prompt(&mut self) -> (Command, String) {
        let command = self.take_command().await;
        let Some(command::Body::Prompt(prompt)) = command.body.clone() else {
            panic!("not a prompt: {command:?}")
        };
        (command, prompt.message.unwrap().text)
    }

    /// Returns once the server has dealt with all that was sent on the Control stream, which it does in order.
    pub async fn settle(&self, owner: &User) {
        let mut watcher = owner.watch().await;
        self.report(Inventory { name: "settled".into(), ..inventory(&[Backend::ClaudeCode]) });
        let settled = |node: Node| node.inventory.filter(|inventory| inventory.name == "settled");
        watcher
            .until(|change| if let change::Body::Node(node) = change { settled(node) } else { None })
            .await;
    }

    pub async fn answer(&mut self, body: query_result::Body) -> query::Body {
        let server_message::Body::Query(pending) = self.next().await else { panic!("expected a query") };
        ok(self.link.respond(QueryResult { id: pending.id, body: Some(body) }).await);
        pending.query.unwrap().body.unwrap()
    }

    pub fn number(&mut self, session: &str, bodies: impl IntoIterator<Item = Body>) -> Vec<Event> {
        let numbering = self.numbering.entry(session.into()).or_insert(Numbering::after(0));
        bodies.into_iter().map(|body| numbering.next(1, String::new(), body)).collect()
    }

    /// Publishes new events, and waits until they are acknowledged.
    pub async fn emit(&mut self, session: &str, bodies: impl IntoIterator<Item = Body>) -> Vec<Event> {
        let events = self.number(session, bodies);
        self.publisher.deliver(session, &events).await;
        events
    }
}

pub struct Publisher {
    events: mpsc::UnboundedSender<Events>,
    pub acks: Streaming<Cursor>,
}

impl Publisher {
    pub async fn open(link: &mut LinkClient<Wire>) -> Self {
        let (events, sent) = mpsc::unbounded_channel();
        Self { events, acks: ok(link.publish(UnboundedReceiverStream::new(sent)).await) }
    }

    pub fn send(&self, session: &str, events: &[Event]) {
        self.events.send(Events { session_id: session.into(), events: events.to_vec() }).unwrap();
    }

    pub async fn acknowledged(&mut self, session: &str, seq: u64) {
        loop {
            let cursor = self.acks.message().await.unwrap().unwrap();
            if cursor.session_id == session && cursor.after >= seq {
                return;
            }
        }
    }

    pub async fn deliver(&mut self, session: &str, events: &[Event]) {
        self.send(session, events);
        self.acknowledged(session, events.last().unwrap().seq).await;
    }
}

pub fn text(text: &str) -> Body {
    Body::Text(Delta { text: text.into(), ..Default::default() })
}

pub fn notice(text: &str) -> Body {
    Body::Notice(Notice { text: text.into(), ..Default::default() })
}

pub fn status(state: SessionState, run: u64, reason: &str) -> Body {
    Body::Status(SessionStatus { state: state.into(), run, reason: reason.into(), ..Default::default() })
}

pub fn asked(id: &str) -> Body {
    Body::Asked(Request { id: id.into(), ..Default::default() })
}

pub fn one_worktree() -> Body {
    Body::Workspace(Workspace { worktrees: vec![Worktree::default()] })
}
