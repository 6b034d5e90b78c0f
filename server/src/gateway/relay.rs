//! Tries each provider in turn, passes the reply on as it comes, and bills for it.

use axum::{
    BoxError,
    body::{Body, Bytes},
    response::{IntoResponse, Response},
};
use belay_proto::{GatewayKind, price::Price};
use futures::stream;
use http::{HeaderMap, Method, StatusCode, header};
use tokio::sync::watch;

use super::{
    budgets::money,
    ledger::Reservation,
    meter::{Framing, Meter, Reading},
    providers::Route,
    refusal::Refusal,
    usage::{Entry, count},
};
use crate::{
    ids::{new_id, now},
    outbound::root_cause,
};

const CUT_OFF: &str = "the server is shutting down: try again";
const MOST_ERROR_BYTES: usize = 1 << 20;
/// A shorter key is a placeholder, for a provider that needs none.
const SHORTEST_SECRET: usize = 12;

/// Headers that belong to one hop, or to the account on one side of it.
const NOT_PASSED: &[&str] = &[
    "alt-svc",
    "authorization",
    "connection",
    "content-length",
    "cookie",
    "expect",
    "forwarded",
    "host",
    "keep-alive",
    "openai-organization",
    "openai-project",
    "proxy-authorization",
    "set-cookie",
    "strict-transport-security",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "x-api-key",
    "x-forwarded-for",
    "x-forwarded-host",
    "x-forwarded-proto",
    "x-real-ip",
];

/// What is sent to each provider.
pub struct Call {
    pub method: Method,
    /// Below `/v1`, with the query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// Moves on after a 429, a 5xx or no answer. The client gets the last reply that there was.
pub async fn forward(routes: &[&Route], call: &Call, mut bill: Option<Bill>) -> Result<Response, Refusal> {
    let (mut last, mut fault) =
        (None, "the model's providers were removed: add it to the catalog again".to_owned());
    for route in routes {
        let sent = match &mut bill {
            Some(bill) => {
                bill.entry.provider.clone_from(&route.provider.name);
                bill.unless_cut_off(send(route, call)).await
            }
            None => Some(send(route, call).await),
        };
        match sent.ok_or_else(|| Refusal(StatusCode::SERVICE_UNAVAILABLE, CUT_OFF.into()))? {
            Ok(reply) => {
                let status = reply.status();
                last = Some((*route, reply));
                if status != StatusCode::TOO_MANY_REQUESTS && !status.is_server_error() {
                    break;
                }
            }
            Err(error) => {
                fault = format!("cannot reach provider {}: {}", route.provider.name, root_cause(&error))
            }
        }
    }
    let Some((route, mut reply)) = last else {
        bill.iter_mut().for_each(|bill| bill.is_owed = false);
        return Err(Refusal(StatusCode::BAD_GATEWAY, fault));
    };
    let (status, headers) = (reply.status(), passed(std::mem::take(reply.headers_mut())));
    if let Some(bill) = &mut bill {
        bill.answered(route, status, &headers);
    }
    let body = match bill {
        _ if !status.is_success() => without_key(reply, &route.key).await,
        Some(bill) => metered(reply, bill),
        None => Body::from_stream(reply.bytes_stream()),
    };
    Ok((status, headers, body).into_response())
}

async fn send(route: &Route, call: &Call) -> reqwest::Result<reqwest::Response> {
    let url = format!("{}/v1{}", route.provider.base_url, call.path);
    let request = route.client.request(call.method.clone(), url).headers(call.headers.clone());
    let request = match route.provider.kind() {
        GatewayKind::Anthropic => request.header("x-api-key", &route.key),
        GatewayKind::Openai => request.bearer_auth(&route.key),
    };
    request.body(call.body.clone()).send().await
}

/// An error may quote the key that it refuses.
async fn without_key(reply: reqwest::Response, key: &str) -> Body {
    let body = axum::body::to_bytes(Body::from_stream(reply.bytes_stream()), MOST_ERROR_BYTES).await;
    let body = body.unwrap_or_default();
    match str::from_utf8(&body) {
        Ok(text) if key.len() >= SHORTEST_SECRET && text.contains(key) => {
            text.replace(key, "[provider key]").into()
        }
        _ => body.into(),
    }
}

/// A client that hangs up drops this, which ends the provider's request and settles the bill.
fn metered(reply: reqwest::Response, bill: Bill) -> Body {
    Body::from_stream(stream::unfold(Some((reply, bill)), |state| async move {
        let (mut reply, mut bill) = state?;
        let Some(next) = bill.unless_cut_off(reply.chunk()).await else {
            return Some((Err(BoxError::from(CUT_OFF)), None));
        };
        Some(match next {
            Ok(Some(chunk)) => (Ok(bill.meter.pass(chunk)), Some((reply, bill))),
            Ok(None) => (Ok(Some(bill.meter.held_back()).filter(|rest| !rest.is_empty())?), None),
            Err(error) => {
                // An error closes the connection, so what came before it must be sent first.
                tokio::task::yield_now().await;
                (Err(error.without_url().into()), None)
            }
        })
    }))
}

pub fn passed(mut headers: HeaderMap) -> HeaderMap {
    for name in NOT_PASSED {
        headers.remove(*name);
    }
    headers
}

/// Records the request when dropped, however that ends.
pub struct Bill {
    reservation: Option<Reservation>,
    closing: watch::Receiver<bool>,
    entry: Entry,
    meter: Meter,
    /// What the reply has if it turns out to be a stream.
    framing: Framing,
    price: Option<Price>,
    request_bytes: usize,
    /// False once the request is known to have failed, which providers do not charge for.
    is_owed: bool,
}

impl Bill {
    pub fn new(
        reservation: Reservation,
        entry: Entry,
        framing: Framing,
        price: Option<Price>,
        request_bytes: usize,
    ) -> Self {
        Self {
            closing: reservation.closing(),
            reservation: Some(reservation),
            entry,
            meter: Meter::default(),
            framing,
            price,
            request_bytes,
            is_owed: true,
        }
    }

    /// None if a shutdown has run out of patience, and wants the bill while it can still store it.
    async fn unless_cut_off<T>(&mut self, step: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = step => Some(done),
            _ = self.closing.wait_for(|&is_closing| is_closing) => None,
        }
    }

    fn answered(&mut self, route: &Route, status: StatusCode, headers: &HeaderMap) {
        self.entry.provider.clone_from(&route.provider.name);
        (self.entry.status, self.is_owed) = (status.as_u16().into(), status.is_success());
        if headers
            .get(header::CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
        {
            self.meter.framing = self.framing;
        }
    }
}

impl Drop for Bill {
    fn drop(&mut self) {
        let Some(reservation) = self.reservation.take() else { return };
        let reading = if self.is_owed { self.meter.finish(self.request_bytes) } else { Reading::NOTHING };
        reservation.settle(Entry {
            at: now(),
            id: new_id(),
            basis: reading.basis.name().into(),
            input: count(reading.tokens.input),
            output: count(reading.tokens.output),
            cache_read: count(reading.tokens.cache_read),
            cache_write: count(reading.tokens.cache_write),
            cost: self.price.map_or(0, |price| money(reading.cost(price))),
            ..std::mem::take(&mut self.entry)
        });
    }
}
