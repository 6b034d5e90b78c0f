//! A session's one port to the node. Its token opens `/mcp/NAME` for each MCP server that the node serves it, `/hook`, and
//! the model's API below `/v1`.

pub mod bridge;
mod hooks;
mod task_tools;

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
    serve::Listener,
};
use belay_adapters::{HOOK_PATH, Hook};
use http::{StatusCode, header};
use rmcp::{
    ServerHandler,
    transport::{
        StreamableHttpServerConfig, StreamableHttpService,
        streamable_http_server::session::never::NeverSessionManager,
    },
};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

pub use self::task_tools::task_tools;
use crate::model_proxy::{ModelProxy, Refusal};

#[derive(Default)]
pub struct Loopback {
    routes: Router,
    mcp_servers: Vec<String>,
}

impl Loopback {
    pub fn add_model(&mut self, proxy: ModelProxy) {
        self.routes = std::mem::take(&mut self.routes).merge(proxy.routes());
    }

    pub fn add_hooks(&mut self) -> mpsc::Receiver<Hook> {
        let (adapter, hooks) = mpsc::channel(16);
        self.routes = std::mem::take(&mut self.routes).route(HOOK_PATH, hooks::route(adapter));
        hooks
    }

    /// Keeps no state between requests, so an agent has nothing to lose or renew.
    pub fn add_mcp(&mut self, name: &str, server: impl ServerHandler) {
        let server = Arc::new(server);
        let config =
            StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
        let sessions = Arc::new(NeverSessionManager::default());
        let service = StreamableHttpService::new(move || Ok(server.clone()), sessions, config);
        self.routes = std::mem::take(&mut self.routes).route_service(&format!("/mcp/{name}"), service);
        self.mcp_servers.push(name.to_owned());
    }

    pub fn mcp_servers(&self) -> Vec<String> {
        self.mcp_servers.clone()
    }

    /// Serves until the handle is dropped.
    pub fn serve<L: Listener<Addr: std::fmt::Debug>>(
        self,
        listener: L,
        token: SecretString,
    ) -> AbortOnDropHandle<()> {
        let routes = self.routes.layer(from_fn_with_state(Arc::new(token), admit));
        AbortOnDropHandle::new(tokio::spawn(async {
            if let Err(error) = axum::serve(listener, routes).await {
                tracing::error!("a session's port stopped: {error}");
            }
        }))
    }
}

async fn admit(State(token): State<Arc<SecretString>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let bearer =
        headers.get(header::AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    let key = headers.get("x-api-key").map(|value| value.as_bytes());
    // Comparing digests tells a guesser nothing by its timing.
    let expected = Sha256::digest(token.expose_secret());
    if !bearer.into_iter().chain(key).any(|given| Sha256::digest(given) == expected) {
        return Refusal(StatusCode::UNAUTHORIZED, "this is not the session's token".into()).into_response();
    }
    next.run(request).await
}
