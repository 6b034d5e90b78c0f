//! A person's way to the terminal of an agent that runs in one.

use std::sync::Arc;

use belay_proto::{TerminalInput, TerminalPoint, TerminalView};
use tokio::sync::{mpsc, oneshot, watch};

use crate::Error;

#[derive(Clone)]
pub struct Terminal {
    pub(crate) requests: mpsc::Sender<Request>,
    pub(crate) drawn: Arc<watch::Sender<()>>,
}

pub(crate) enum Request {
    Input(TerminalInput),
    Look(Style, oneshot::Sender<TerminalView>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    Coloured,
}

impl Terminal {
    /// While nobody is attached. A whole screen of this size fits a chat message.
    pub const SIZE: TerminalPoint = TerminalPoint { x: 100, y: 36 };

    pub async fn send(&self, input: TerminalInput) -> Result<(), Error> {
        self.requests.send(Request::Input(input)).await.map_err(|_| Error::Gone)
    }

    /// What the pane shows now. It is the agent's text, and is not masked.
    pub async fn look(&self, style: Style) -> Result<TerminalView, Error> {
        let (reply, view) = oneshot::channel();
        self.requests.send(Request::Look(style, reply)).await.map_err(|_| Error::Gone)?;
        view.await.map_err(|_| Error::Gone)
    }

    /// Changes whenever the program draws. Someone is attached for as long as they hold this.
    pub fn attach(&self) -> watch::Receiver<()> {
        self.drawn.subscribe()
    }

    pub fn is_attached(&self) -> bool {
        self.drawn.receiver_count() > 0
    }

    pub async fn ended(&self) {
        self.requests.closed().await;
    }
}
