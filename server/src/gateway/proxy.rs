//! The way of one request: credential, model, budget, then the relay.

use std::sync::Arc;

use axum::{
    Json,
    body::Bytes,
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use belay_proto::{GatewayKind, GatewayScope, price::Price};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};

use super::{
    catalog,
    holder::Holder,
    ledger::Denied,
    meter::Framing,
    pause,
    providers::Route,
    refusal::Refusal,
    relay::{Bill, Call, forward, passed},
    request::{Asked, Endpoint},
    usage::Entry,
};
use crate::{app::App, auth::bearer, error::Failure};

/// Above the 32 MB that the Messages API takes, so that the provider's own refusal is what the client sees.
const MOST_REQUEST_BYTES: usize = 64 << 20;

pub async fn serve(State(app): State<App>, request: Request) -> Response {
    answer(app, request).await.into_response()
}

async fn answer(app: App, request: Request) -> Result<Response, Refusal> {
    let (parts, body) = request.into_parts();
    let holder = admit(&app, &parts.headers).await?;
    let path = parts.uri.path().trim_start_matches("/gateway").trim_start_matches("/v1");
    let query = parts.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    let mut headers = passed(parts.headers);
    // The meter reads the reply.
    headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    let call = Call { method: parts.method, path: format!("{path}{query}"), headers, body: Bytes::new() };
    match Endpoint::at(path) {
        Some(endpoint) if call.method == Method::POST => {
            let body = axum::body::to_bytes(body, MOST_REQUEST_BYTES).await.map_err(|_| {
                Refusal(StatusCode::PAYLOAD_TOO_LARGE, "the request is over 64 MiB, or was cut off".into())
            })?;
            generate(&app, &holder, endpoint, Call { body, ..call }).await
        }
        None if path == "/models" && call.method == Method::GET => list_models(&holder, &call).await,
        _ => Err(Failure::not_found(format!(
            "the gateway does not serve {} {path:.100}: use /v1/messages, /v1/responses or /v1/chat/completions",
            call.method
        ))
        .into()),
    }
}

async fn admit(app: &App, headers: &HeaderMap) -> Result<Arc<Holder>, Refusal> {
    let in_own_header = headers.get("x-api-key").and_then(|key| key.to_str().ok());
    // A client may send its own provider key beside the gateway's.
    for credential in [bearer(headers), in_own_header] {
        if let Some(credential) = credential
            && let Some(holder) = Holder::of(app, credential).await?
        {
            return Ok(holder);
        }
    }
    let why = "the gateway key is missing, unknown or revoked: make one with `belay gateway key create NAME`";
    Err(Refusal(StatusCode::UNAUTHORIZED, why.into()))
}

/// The catalog's models, or the provider's own list while the catalog has none of the kind.
async fn list_models(holder: &Holder, call: &Call) -> Result<Response, Refusal> {
    let is_anthropic = call.headers.contains_key("anthropic-version");
    let kind = if is_anthropic { GatewayKind::Anthropic } else { GatewayKind::Openai };
    let routes = holder.routes(kind)?;
    let listed: Vec<_> = holder.models.iter().filter(|model| model.kind() == kind).collect();
    if listed.is_empty() || routes.iter().any(|route| route.provider.personal) {
        return forward(&routes, call, None).await;
    }
    let names: Vec<_> =
        listed.iter().filter(|model| model.allows(holder.role)).map(|model| &*model.name).collect();
    Ok(Json(catalog::listing(&names)).into_response())
}

async fn generate(
    app: &App,
    holder: &Holder,
    endpoint: Endpoint,
    mut call: Call,
) -> Result<Response, Refusal> {
    let body = call.body.clone();
    let asked = Asked::read(&body)?;
    let (routes, price) = choose(holder, endpoint.kind(), &asked.model)?;
    if endpoint == Endpoint::CountTokens {
        return forward(&routes, &call, None).await;
    }

    // A person's own key costs the team nothing.
    let is_own = routes.iter().any(|route| route.provider.personal);
    let mut accounts = holder.accounts.clone();
    accounts.retain(|account| !is_own || account.scope == GatewayScope::Task);
    if price.is_none() && accounts.iter().any(|account| account.limit.is_some()) {
        return Err(Failure::forbidden(format!(
            "{} has no price, so a budget cannot hold: give it one with `belay gateway model add`",
            asked.model
        ))
        .into());
    }
    let ceiling = price.map_or(0, |price| asked.ceiling(endpoint, body.len(), price));
    let reservation = match holder.ledger.reserve(accounts, ceiling).await {
        Ok(reservation) => reservation,
        Err(Denied::Spent(account)) => {
            pause::after_refusal(app, holder, &account).await?;
            return Err(Refusal(StatusCode::PAYMENT_REQUIRED, account.refusal()));
        }
        Err(Denied::Busy) => {
            let why = "requests in flight hold the rest of the budget, or the database is away: try again";
            return Err(Refusal(StatusCode::TOO_MANY_REQUESTS, why.into()));
        }
    };

    let mut framing = Framing::Events;
    if endpoint == Endpoint::Chat
        && let Some(asking) = asked.asking_for_usage(&body)
    {
        (call.body, framing) = (asking, Framing::EventsWithoutUsage);
    }
    let (task_id, agent_id) =
        holder.pass.as_ref().map(|pass| (pass.task.clone(), pass.agent.clone())).unwrap_or_default();
    let entry = Entry {
        person_id: holder.person.clone(),
        task_id,
        agent_id,
        key_name: holder.key_name.clone(),
        model: asked.model.to_string(),
        ..Entry::default()
    };
    forward(&routes, &call, Some(Bill::new(reservation, entry, framing, price, body.len()))).await
}

/// The providers that may serve the model, and its price. The catalog binds only the team's providers.
fn choose<'a>(
    holder: &'a Holder,
    kind: GatewayKind,
    model: &str,
) -> Result<(Vec<&'a Route>, Option<Price>), Failure> {
    let mut routes = holder.routes(kind)?;
    let mut listed = holder.models.iter().filter(|listed| listed.kind() == kind);
    let is_bound = listed.clone().next().is_some() && !routes.iter().any(|route| route.provider.personal);
    let entry = listed.find(|listed| listed.name == model);
    if is_bound {
        let entry = entry.filter(|entry| entry.allows(holder.role)).ok_or_else(|| {
            Failure::forbidden(format!(
                "the {} role may not use {model}: choose from `belay gateway model list`, or ask an admin",
                holder.role
            ))
        })?;
        routes.retain(|route| entry.providers.is_empty() || entry.providers.contains(&route.provider.name));
    }
    Ok((routes, entry.map_or_else(|| Price::listed(model), |entry| entry.cost())))
}
