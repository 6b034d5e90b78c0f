//! Hands an agent's HTTP hooks to its adapter. Any status but 200 blocks the call that the hook is about.

use axum::{
    Json,
    body::Bytes,
    extract::DefaultBodyLimit,
    routing::{MethodRouter, post},
};
use belay_adapters::Hook;
use http::StatusCode;
use tokio::sync::{mpsc, oneshot};

const MAX_BYTES: usize = 16 << 20;

pub fn route(adapter: mpsc::Sender<Hook>) -> MethodRouter {
    let answer = move |body: Bytes| async move {
        let (reply, replied) = oneshot::channel();
        _ = adapter.send(Hook { body: body.into(), reply }).await;
        replied.await.map(Json).map_err(|_| StatusCode::SERVICE_UNAVAILABLE)
    };
    post(answer).layer(DefaultBodyLimit::max(MAX_BYTES))
}
