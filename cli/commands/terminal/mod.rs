//! `belay attach` and `belay screen`. No tmux runs on this side: the node sends pictures of the pane, and takes keys.

mod keys;
mod picture;
mod tty;

use std::time::Duration;

use anyhow::{Context, Result};
use belay_node::terminal::{self, Wire};
use belay_proto::{
    ApprovalState, Decision, Empty, Ref, Request, TerminalInput, TerminalPoint, TerminalView,
    request::Detail, terminal_input::Kind,
};
use clap::Args;
use futures::{SinkExt, StreamExt, stream};
use prost::Message;
use serde_json::json;
use tokio::{
    io::AsyncReadExt,
    signal::unix::{SignalKind, signal},
};

use self::{
    keys::{Action, Keys},
    tty::Tty,
};
use super::approval;
use crate::{
    client::Client,
    output::{Format, explain, note, one_line, short},
    settings::Settings,
};

const APPROVAL_POLL: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Target {
    /// The id of a task or conversation, or a unique prefix of it
    id: String,
}

impl Target {
    pub async fn screen(self, client: &Client, format: Format) -> Result<()> {
        let text = client.terminals().screen(Ref { id: self.id }).await?.into_inner().text;
        format.show(json!({ "text": text }), &text)
    }

    pub async fn attach(self) -> Result<()> {
        let size = tty::size()?;
        let settings = Settings::load()?;
        let client = Client::connect(&settings).await?;
        let task_id = client.task(&self.id).await?.id;
        let ticket = client.terminals().open(Ref { id: task_id.clone() }).await?.into_inner();
        let wire = terminal::connect(settings.home.path(), &ticket.name).await.context(
            "cannot reach the terminal; run this on the node's own machine, as over ssh, with the node's BELAY_HOME",
        )?;
        let (view, asked, problem) = Default::default();
        let attached = Attached { client: &client, tty: Tty::take()?, wire, size, view, asked, problem };
        let farewell = attached.run(&task_id).await?;
        note(format_args!("{farewell} `belay attach {}` returns to it.", short(&task_id)));
        Ok(())
    }
}

struct Attached<'a> {
    client: &'a Client,
    tty: Tty,
    wire: Wire,
    size: TerminalPoint,
    view: TerminalView,
    /// The task's oldest request that waits for a person.
    asked: Option<Request>,
    /// Why the last answer to it failed.
    problem: Option<String>,
}

impl Attached<'_> {
    /// Returns what to tell the person.
    async fn run(mut self, task_id: &str) -> Result<&'static str> {
        const DETACHED: &str = "Detached; the agent goes on.";
        let (mut resized, mut ended) =
            (signal(SignalKind::window_change())?, signal(SignalKind::terminate())?);
        let (mut stdin, mut typed, mut keys) = (tokio::io::stdin(), [0; 4096], Keys::default());
        let client = self.client;
        let mut requests = Box::pin(stream::unfold(Duration::ZERO, |pause| async move {
            tokio::time::sleep(pause).await;
            Some((oldest_request(client, task_id).await, APPROVAL_POLL))
        }));
        self.resize().await?;
        loop {
            tokio::select! {
                frame = self.wire.next() => match frame {
                    Some(Ok(frame)) => self.view = TerminalView::decode(frame)?,
                    _ => return Ok("The agent's program has ended."),
                },
                read = stdin.read(&mut typed) => {
                    let Ok(read @ 1..) = read else { return Ok(DETACHED) };
                    for action in keys.read(&typed[..read]) {
                        match action {
                            Action::Type(bytes) => self.send(Kind::Keys(bytes)).await,
                            Action::Answer { allow } => self.answer(allow).await,
                            Action::Detach => return Ok(DETACHED),
                        }
                    }
                }
                Some(asked) = requests.next() => {
                    if asked == self.asked {
                        continue;
                    }
                    (self.asked, self.problem) = (asked, None);
                }
                _ = resized.recv() => self.resize().await?,
                _ = ended.recv() => return Ok(DETACHED),
            }
            self.draw()?;
        }
    }

    /// A connection that has ended is noticed when it is read.
    async fn send(&mut self, kind: Kind) {
        _ = self.wire.send(TerminalInput { kind: Some(kind) }.encode_to_vec().as_slice()).await;
    }

    async fn resize(&mut self) -> Result<()> {
        self.size = tty::size()?;
        // The last row is Belay's.
        self.send(Kind::Size(TerminalPoint { y: self.size.y - 1, ..self.size })).await;
        Ok(())
    }

    /// The waiting request in full, or if it does not fit, nothing.
    fn card(&self) -> Vec<String> {
        let card = self.asked.as_ref().map(approval::card).unwrap_or_default();
        let lines = picture::wrapped(&card, self.size.x as usize);
        if lines.len() < self.size.y as usize { lines } else { Vec::new() }
    }

    /// Nobody approves what they cannot see whole.
    fn can_approve(&self) -> bool {
        let has_questions = |request: &Request| matches!(request.detail, Some(Detail::Questions(_)));
        !self.card().is_empty() && !self.asked.as_ref().is_some_and(has_questions)
    }

    async fn answer(&mut self, allow: bool) {
        let Some(request) = self.asked.as_ref().filter(|_| !allow || self.can_approve()) else { return };
        let decision = Decision { approval_id: request.id.clone(), allow, ..Decision::default() };
        match self.client.approvals().decide(decision).await {
            Ok(_) => self.asked = None,
            Err(status) => self.problem = Some(explain(&status.into())),
        }
    }

    fn draw(&self) -> Result<()> {
        let status = match (&self.problem, &self.asked) {
            (Some(problem), _) => one_line(problem),
            (None, None) => "Ctrl-B d detaches".into(),
            (None, Some(_)) if self.can_approve() => "Ctrl-B y approves, Ctrl-B n denies".into(),
            (None, Some(_)) => {
                "Ctrl-B n denies the request; answer it in the browser, or see `belay approvals`".into()
            }
        };
        let picture = picture::draw(&self.view, &self.card(), &format!(" Belay: {status}"), self.size);
        Ok(self.tty.write(&picture)?)
    }
}

/// None also while the server is away, when none could be answered.
async fn oldest_request(client: &Client, task_id: &str) -> Option<Request> {
    let approvals = client.approvals().list(Empty {}).await.ok()?.into_inner().approvals;
    approvals
        .into_iter()
        .find(|each| each.task_id == task_id && each.state() == ApprovalState::Pending)?
        .request
}
