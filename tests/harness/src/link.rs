//! A TCP relay between a node and its server, which a test can cut or stall.

use std::pin::pin;

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinHandle,
};

pub struct Link {
    url: String,
    state: watch::Sender<State>,
    relay: JoinHandle<()>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Whole,
    Stalled,
    Cut,
}

impl Link {
    /// Relays to `address`, a `host:port`.
    pub async fn to(address: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (state, heard) = watch::channel(State::Whole);
        let address = address.to_owned();
        let relay = tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                tokio::spawn(relay(near, address.clone(), heard.clone()));
            }
        });
        Self { url, state, relay }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Closes every connection, and each new one, until `restore`.
    pub fn cut(&self) {
        self.state.send_replace(State::Cut);
    }

    /// Keeps connections open, but passes nothing on, until `restore`.
    pub fn stall(&self) {
        self.state.send_replace(State::Stalled);
    }

    pub fn restore(&self) {
        self.state.send_replace(State::Whole);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.relay.abort();
    }
}

async fn relay(mut near: TcpStream, address: String, mut state: watch::Receiver<State>) {
    let mut copy = pin!(async {
        let mut far = TcpStream::connect(address).await?;
        near.set_nodelay(true)?;
        far.set_nodelay(true)?;
        copy_bidirectional(&mut near, &mut far).await
    });
    loop {
        let now = *state.borrow_and_update();
        if now == State::Cut {
            return;
        }
        tokio::select! {
            biased;
            changed = state.changed() => if changed.is_err() {
                return;
            },
            _ = &mut copy, if now == State::Whole => return,
        }
    }
}
