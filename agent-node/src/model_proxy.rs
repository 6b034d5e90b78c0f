//! A session's way to its model. The agent holds only a token; the real credential is added here.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::{DefaultBodyLimit, State},
    response::{IntoResponse, Response},
};
use belay_adapters::Provider;
use belay_proto::Agent;
use belay_secrets::Masker;
use futures::StreamExt;
use http::{HeaderMap, Method, StatusCode, Uri, header};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{
    login::{self, SendError},
    machine::Machine,
};

/// Above the 32 MB that the Messages API takes, so that the provider's own refusal is what the agent sees.
const MAX_REQUEST_BYTES: usize = 64 << 20;
const MAX_REFUSAL_BYTES: usize = 1 << 20;
/// The adapters wait out a shorter rate limit themselves.
const LONG_WAIT_MS: i64 = belay_adapters::RATE_LIMIT_PATIENCE.as_millis() as i64;

/// The credential opens nothing else of the provider's, such as its files or account.
const PATHS: &[&str] = &[
    "/v1/messages",
    "/v1/messages/count_tokens",
    "/v1/responses",
    "/v1/responses/compact",
    "/v1/chat/completions",
    "/v1/models",
];

/// Headers that belong to one hop, or carry the session's token.
const NOT_PASSED: &[&str] = &[
    "authorization",
    "chatgpt-account-id",
    "connection",
    "content-length",
    "host",
    "keep-alive",
    "proxy-authorization",
    "te",
    "transfer-encoding",
    "upgrade",
    "x-api-key",
];

pub struct ModelProxy {
    pub machine: Arc<Machine>,
    pub agent: Agent,
    pub provider: Provider,
    /// With this, calls go to the gateway and not to the provider.
    pub pass: Option<crate::gateway::Pass>,
    /// Keeps the secrets that a command prints from the model and its provider.
    pub granted: Masker,
    /// When the provider said to come back, if it refused the latest request for long. Not every program tells.
    pub retry_at: watch::Sender<Option<i64>>,
    /// Set by each piece of a reply.
    pub spoke: Arc<AtomicBool>,
}

impl ModelProxy {
    pub fn routes(self) -> Router {
        Router::new()
            .fallback(forward)
            .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
            .with_state(Arc::new(self))
    }

    fn masked(&self, body: Bytes) -> Bytes {
        match str::from_utf8(&body).map(|text| self.granted.mask(text)) {
            Ok(std::borrow::Cow::Owned(masked)) => masked.into(),
            _ => body,
        }
    }
}

async fn forward(
    State(proxy): State<Arc<ModelProxy>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Refusal> {
    let Some(path) = uri.path_and_query().filter(|path| PATHS.contains(&path.path())) else {
        return Err(Refusal(StatusCode::NOT_FOUND, format!("Belay does not pass on {}", uri.path())));
    };
    proxy.retry_at.send_replace(None);
    let (headers, body) = (passed(headers), proxy.masked(body));
    let fill = |request: reqwest::RequestBuilder| request.headers(headers.clone()).body(body.clone());
    let mut reply = match &proxy.pass {
        Some(pass) => pass.send(&proxy.machine, method, path.as_str(), fill).await?,
        None => {
            login::send(&proxy.machine, &proxy.agent, &proxy.provider, method, path.as_str(), fill).await?
        }
    };
    let (status, mut headers) = (reply.status(), passed(std::mem::take(reply.headers_mut())));
    let spoke = proxy.spoke.clone();
    let body = Body::from_stream(reply.bytes_stream().inspect(move |_| spoke.store(true, Ordering::Relaxed)));
    let forbidden = proxy.pass.as_ref().filter(|_| status == StatusCode::FORBIDDEN);
    if status != StatusCode::TOO_MANY_REQUESTS && forbidden.is_none() {
        return Ok((status, headers, body).into_response());
    }

    let body = axum::body::to_bytes(body, MAX_REFUSAL_BYTES).await.unwrap_or_default();
    if let Some(pass) = forbidden {
        pass.note_refusal(&body);
        return Ok((status, headers, body).into_response());
    }
    let now = crate::now();
    let retry_at = retry_at(&headers, &body, now).filter(|time| time.saturating_sub(now) > LONG_WAIT_MS);
    proxy.retry_at.send_replace(retry_at);
    // OpenCode reads only this header, and without it would retry for hours.
    if let Some(time) = retry_at {
        headers.entry(header::RETRY_AFTER).or_insert(((time - now) / 1000).into());
    }
    Ok((status, headers, body).into_response())
}

/// When a 429 says to come back, in Unix milliseconds: by `Retry-After` in either of its forms, or as ChatGPT does.
fn retry_at(headers: &HeaderMap, body: &[u8], now: i64) -> Option<i64> {
    let Some(value) = headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()) else {
        return serde_json::from_slice::<Value>(body).ok()?["error"]["resets_at"].as_i64()?.checked_mul(1000);
    };
    match value.parse::<u32>() {
        Ok(seconds) => Some(now + i64::from(seconds) * 1000),
        Err(_) => Some(jiff::fmt::rfc2822::parse(value).ok()?.timestamp().as_millisecond()),
    }
}

fn passed(mut headers: HeaderMap) -> HeaderMap {
    for name in NOT_PASSED {
        headers.remove(*name);
    }
    headers
}

/// An error in the shape that the clients of both dialects show.
pub struct Refusal(pub StatusCode, pub String);

impl From<SendError> for Refusal {
    fn from(error: SendError) -> Self {
        let is_login = matches!(error, SendError::Login(_));
        Self(if is_login { StatusCode::UNAUTHORIZED } else { StatusCode::BAD_GATEWAY }, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let kind = match self.0 {
            StatusCode::UNAUTHORIZED => "authentication_error",
            StatusCode::NOT_FOUND => "not_found_error",
            _ => "api_error",
        };
        (self.0, Json(json!({"type": "error", "error": {"type": kind, "message": self.1}}))).into_response()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_names_its_end_in_seconds_as_a_date_or_in_its_body() {
        let after = |value: &str| {
            retry_at(&HeaderMap::from_iter([(header::RETRY_AFTER, value.parse().unwrap())]), b"", 5000)
        };
        assert_eq!(after("60"), Some(65_000));
        assert_eq!(after("Thu, 01 Jan 1970 00:02:00 GMT"), Some(120_000));
        assert_eq!(after("soon"), None);
        assert_eq!(retry_at(&HeaderMap::new(), br#"{"error": {"resets_at": 90}}"#, 5000), Some(90_000));
    }
}
