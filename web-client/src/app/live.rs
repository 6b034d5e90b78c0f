//! The one WebSocket: it keeps the store fresh, and hands transcript events to whoever follows their session.

use std::{cell::RefCell, collections::BTreeMap, pin::pin, time::Duration};

use belay_proto::{ClientFrame, Cursor, Empty, Event, ServerFrame, change, client_frame, server_frame};
use futures::{
    SinkExt, StreamExt,
    channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded},
    future::{Either, select},
};
use gloo_net::websocket::{Message, futures::WebSocket};
use gloo_timers::future::TimeoutFuture;
use js_sys::Date;
use leptos::{prelude::*, task::spawn_local};
use prost::Message as _;

use super::{
    address,
    api::call,
    store::{Link, STORE},
};
use crate::grpc_web::CallError;

/// The server beats every 25 s.
const SILENCE_MS: u32 = 35_000;
const FIRST_RETRY_MS: u32 = 250;
const LAST_RETRY_MS: u32 = 8_000;
const NOT_ANSWERING: &str =
    "The server is not answering. Check that it runs; this page reconnects by itself.";

enum Nudge {
    Send(client_frame::Body),
    /// Time to see whether the beats have stopped.
    Tick,
    /// The tab woke, or the network came back.
    Wake,
}

thread_local! {
    static NUDGES: RefCell<Option<UnboundedSender<Nudge>>> = const { RefCell::new(None) };
    static FOLLOWERS: RefCell<BTreeMap<String, Callback<Vec<Event>>>> = const { RefCell::new(BTreeMap::new()) };
}

fn nudge(nudge: Nudge) {
    NUDGES.with_borrow(|sender| sender.as_ref().map(|sender| sender.unbounded_send(nudge)));
}

/// Lasts as long as the socket: follow again when `STORE.loads` grows.
pub fn follow(cursor: Cursor, on_events: Callback<Vec<Event>>) {
    FOLLOWERS.with_borrow_mut(|followers| followers.insert(cursor.session_id.clone(), on_events));
    nudge(Nudge::Send(client_frame::Body::Follow(cursor)));
}

pub fn unfollow(session_id: String) {
    FOLLOWERS.with_borrow_mut(|followers| followers.remove(&session_id));
    nudge(Nudge::Send(client_frame::Body::Unfollow(session_id)));
}

pub fn retry_now() {
    nudge(Nudge::Wake);
}

pub fn connect() {
    let (sender, mut nudges) = unbounded();
    NUDGES.set(Some(sender));
    for event in ["visibilitychange", "pageshow", "online", "focus"] {
        window_event_listener_untyped(event, |_| retry_now());
    }
    set_interval(|| nudge(Nudge::Tick), Duration::from_secs(5));
    spawn_local(async move {
        let mut retry_ms = FIRST_RETRY_MS;
        loop {
            let link = match attempt(&mut nudges).await {
                // The next attempt finds out why the socket ended.
                Ok(Link::Live) => {
                    retry_ms = FIRST_RETRY_MS;
                    Link::Connecting
                }
                Ok(link) => link,
                Err(CallError::SignedOut) => Link::SignedOut,
                Err(CallError::Refused(why) | CallError::Conflict(why)) => Link::Offline(why),
                Err(CallError::Unreachable) => Link::Offline(NOT_ANSWERING.into()),
            };
            STORE.set_link(link);
            let woken = async { while !matches!(nudges.next().await, Some(Nudge::Wake) | None) {} };
            let jitter = (js_sys::Math::random() * f64::from(retry_ms / 4)) as u32;
            select(pin!(woken), TimeoutFuture::new(retry_ms + jitter)).await;
            retry_ms = (retry_ms * 2).min(LAST_RETRY_MS);
        }
    });
}

/// Runs one connection to its end, and says how far it got.
async fn attempt(nudges: &mut UnboundedReceiver<Nudge>) -> Result<Link, CallError> {
    // A browser does not say why a socket was refused; a call does.
    STORE.set_me(in_time(call("Accounts/WhoAmI", &Empty {})).await?);
    let url = address::url("/live").replacen("http", "ws", 1);
    let mut socket = WebSocket::open(&url).map_err(|_| CallError::Unreachable)?;
    let mut heard_at = Date::now();
    let is_live = || STORE.link.get_untracked() == Link::Live;
    loop {
        match select(nudges.next(), socket.next()).await {
            Either::Left((Some(Nudge::Send(body)), _)) if is_live() => {
                let frame = ClientFrame { body: Some(body) }.encode_to_vec();
                if socket.send(Message::Bytes(frame)).await.is_err() {
                    break;
                }
            }
            Either::Left(_) if Date::now() - heard_at < f64::from(SILENCE_MS) => {}
            Either::Right((Some(Ok(Message::Bytes(frame))), _)) => {
                receive(ServerFrame::decode(&*frame).map_err(|_| CallError::Unreachable)?).await?;
                heard_at = Date::now();
            }
            _ => break,
        }
    }
    if is_live() {
        return Ok(Link::Live);
    }
    in_time(STORE.reload()).await.map(|()| Link::NoSocket)
}

async fn receive(frame: ServerFrame) -> Result<(), CallError> {
    match frame.body {
        Some(server_frame::Body::Change(change)) => match change.body {
            // Later frames wait for this, so a list never overwrites a newer change.
            Some(change::Body::Reload(_)) => {
                in_time(STORE.reload()).await?;
                STORE.set_link(Link::Live);
            }
            Some(change::Body::Task(task)) => STORE.put_tasks([task]),
            Some(change::Body::Approval(approval)) => STORE.put_approval(approval),
            Some(change::Body::VoiceToggle(toggle)) => super::voice::toggled(toggle),
            Some(change::Body::Agents(list)) => STORE.agents.set(list.agents),
            Some(change::Body::Catalog(_)) => STORE.catalog.notify(),
            Some(change::Body::Node(node)) => STORE.put_node(node),
            None => {}
        },
        Some(server_frame::Body::Events(batch)) => {
            if let Some(follower) =
                FOLLOWERS.with_borrow(|followers| followers.get(&batch.session_id).copied())
            {
                follower.try_run(batch.events);
            }
        }
        Some(server_frame::Body::Beat(_)) | None => {}
    }
    Ok(())
}

async fn in_time<T>(call: impl Future<Output = Result<T, CallError>>) -> Result<T, CallError> {
    match select(pin!(call), TimeoutFuture::new(SILENCE_MS)).await {
        Either::Left((result, _)) => result,
        Either::Right(_) => Err(CallError::Unreachable),
    }
}
