//! The server's AI gateway, for an agent that has no login here. The node holds only a pass for each session.

use std::{sync::OnceLock, time::Duration};

use belay_adapters::{Dialect, Provider};
use belay_dial::Dialer;
use belay_proto::{Agent, GatewayKind, GatewayPassRequest};
use http::{Method, StatusCode};
use reqwest::{Certificate, Client, RequestBuilder, Response, redirect::Policy};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::{
    sync::{OnceCell, watch},
    time::timeout,
};
use tonic::Code;

use crate::{
    Error,
    login::{SendError, Upstream},
    machine::{Machine, blocking, causes},
};

/// A session that resumes with its node may be ahead of the link.
const LINK_WAIT: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Gateway {
    pub server: OnceLock<Dialer>,
    http: OnceCell<Client>,
}

pub struct Pass {
    server: Dialer,
    wanted: GatewayPassRequest,
    token: watch::Sender<SecretString>,
    refusal: watch::Sender<Option<String>>,
}

impl Pass {
    /// None if the agent has a login or a provider of its own, or the gateway has no provider for it.
    pub async fn get(
        machine: &Machine,
        agent: &Agent,
        provider: &Provider,
        session_id: &str,
    ) -> Result<Option<Self>, Error> {
        let has_login =
            machine.vault.login(&agent.id).is_some() || Upstream::of(agent, provider, &machine.vault).is_ok();
        if has_login || !agent.base_url.is_empty() {
            return Ok(None);
        }
        let kind = match provider.dialect {
            Dialect::Anthropic => GatewayKind::Anthropic,
            Dialect::OpenAi => GatewayKind::Openai,
        };
        let wanted = GatewayPassRequest {
            session_id: session_id.into(),
            agent_id: agent.id.clone(),
            kind: kind.into(),
        };
        let token = fetch(machine, &wanted).await.map_err(|why| {
            let name = &agent.name;
            Error::Refused(format!(
                "{why}; or give the agent a login of its own with `belay agent login {name}`"
            ))
        })?;
        let pass = |(token, server): (_, &Dialer)| Self {
            server: server.clone(),
            wanted,
            token: watch::Sender::new(token),
            refusal: watch::Sender::new(None),
        };
        Ok(token.zip(machine.gateway.server.get()).map(pass))
    }

    pub fn refusals(&self) -> watch::Receiver<Option<String>> {
        self.refusal.subscribe()
    }

    /// Takes the body of a 403.
    pub fn note_refusal(&self, body: &[u8]) {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        self.refusal.send_replace(body["error"]["message"].as_str().map(refused));
    }

    pub fn origin(&self) -> String {
        format!("{}/gateway", self.server.url())
    }

    /// As `login::send`. A pass that has expired is replaced on the way.
    pub async fn send(
        &self,
        machine: &Machine,
        method: Method,
        path: &str,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, SendError> {
        let (origin, server) = (self.origin(), self.server.clone());
        let http = machine.gateway.http.get_or_try_init(|| blocking(move || client(&server))).await?;
        let mut may_renew = true;
        loop {
            let request = fill(http.request(method.clone(), format!("{origin}{path}")));
            let request = request.bearer_auth(self.token.borrow().expose_secret());
            let reply = request.send().await;
            machine.limits.note_contact(&origin, reply.is_ok());
            let reply = reply.map_err(|error| SendError::unreachable(&origin, error))?;
            if reply.status() != StatusCode::FORBIDDEN {
                self.refusal.send_replace(None);
            }
            if !std::mem::take(&mut may_renew) || reply.status() != StatusCode::UNAUTHORIZED {
                return Ok(reply);
            }
            let renewed = fetch(machine, &self.wanted).await;
            self.refusal.send_replace(renewed.as_ref().err().cloned());
            let Ok(Some(token)) = renewed else { return Ok(reply) };
            self.token.send_replace(token);
        }
    }
}

/// None if the gateway has no provider of the kind.
async fn fetch(machine: &Machine, wanted: &GatewayPassRequest) -> Result<Option<SecretString>, String> {
    let mut links = machine.link.subscribe();
    let link =
        timeout(LINK_WAIT, links.wait_for(Option::is_some)).await.ok().and_then(|link| link.ok()?.clone());
    let mut link =
        link.ok_or("the server and its gateway are out of reach: try again once the node is online")?;
    match link.open_gateway(wanted.clone()).await {
        Ok(pass) => Ok(Some(pass.into_inner().token.into())),
        Err(status) if status.code() == Code::NotFound => Ok(None),
        Err(status) => Err(refused(status.message())),
    }
}

fn refused(why: &str) -> String {
    format!("the gateway refused the agent: {why}")
}

/// Reaches the server as the link does: directly, and trusting the same authorities.
fn client(server: &Dialer) -> Result<Client, Error> {
    let build = || {
        let builder = Client::builder().no_proxy().redirect(Policy::none()).connect_timeout(LINK_WAIT);
        match server.authorities() {
            Some(pem) => builder.tls_certs_only(Certificate::from_pem_bundle(pem.as_bytes())?).build(),
            None if server.url().starts_with("http:") => builder.tls_certs_only([]).build(),
            None => builder.build(),
        }
    };
    build().map_err(|error| Error::Refused(format!("cannot set up HTTPS: {}", causes(&error))))
}
