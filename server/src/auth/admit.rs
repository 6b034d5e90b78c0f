//! The layer that holds every call against its rule.

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use belay_proto::{DeviceKind, version};
use http::{HeaderMap, StatusCode, header};
use tonic::{Code, Status};

use super::{
    Caller, Cookie, Cookies, Lapse, Pass, Token, Visitor, header_text,
    rules::{self, Rule},
};
use crate::{
    accounts::{self, Standing},
    app::App,
    error::{Failure, Result},
    wakeups::Topic,
};

pub async fn admit(State(app): State<App>, mut request: Request, next: Next) -> Response {
    let grpc = header_text(request.headers(), header::CONTENT_TYPE)
        .is_some_and(|kind| kind.starts_with("application/grpc"));
    let mut renewed = Cookies::default();
    let mut response = match check(&app, &mut request, &mut renewed).await {
        Ok(Some(lapse)) if grpc && may_stream(request.uri().path()) => {
            let response = next.run(request.map(|body| lapse.cut_request(body))).await;
            response.map(|body| lapse.cut_response(body))
        }
        Ok(_) => next.run(request).await,
        Err(failure) if grpc => Status::from(failure).into_http(),
        Err(failure) => plain_refusal(failure.into()),
    };
    // A handler that signs the browser in or out has the last word.
    if !response.headers().contains_key(header::SET_COOKIE) {
        renewed.add_to(response.headers_mut());
    }
    response
}

/// The account services have no streams. Their calls can end the caller's own access, and must still reply.
fn may_stream(path: &str) -> bool {
    !["/belay.v1.Accounts/", "/belay.v1.Devices/", "/belay.v1.Tenants/"]
        .iter()
        .any(|service| path.starts_with(service))
}

/// Gives the request its `Visitor` and, if its rule needs one, its `Caller` and `Lapse`.
async fn check(app: &App, request: &mut Request, renewed: &mut Cookies) -> Result<Option<Lapse>> {
    if let Some(theirs) = request.headers().get(version::HEADER) {
        version::check(theirs.to_str().unwrap_or_default()).map_err(Failure::not_now)?;
    }
    let unknown = "the server has no such call: run the same version of Belay everywhere";
    let rule = rules::of(request.uri().path())
        .ok_or_else(|| Failure::Refused(Code::Unimplemented, unknown.into()))?;
    let visitor = Visitor::new(app, request);
    request.extensions_mut().insert(visitor.clone());
    match rule {
        Rule::Anyone => return app.rates.call(&visitor.address).map(|()| None),
        Rule::Attempt => return app.rates.attempt(&visitor.address).map(|()| None),
        Rule::Person(_) | Rule::InPerson(_) | Rule::Node => {}
    }

    let (pass, held) = presented(app, request.headers(), &visitor, renewed).await?;
    app.rates.call(&pass.person)?;
    // Subscribing first leaves no moment in which a revocation is missed.
    let wakeup = app.db.wakeups().subscribe(Topic::Access, &pass.person);
    let standing = Standing::of(app, &pass.device).await?.ok_or_else(|| revoked(rule))?;
    if held {
        standing.note_use(app, &pass).await;
    }
    rule.check(&standing.caller)?;
    request.extensions_mut().insert(standing.caller.clone());
    let lapse = Lapse::watch(app, standing, wakeup);
    request.extensions_mut().insert(lapse.clone());
    Ok(Some(lapse))
}

/// Holds a device that a connector vouches for against the same limit and rule as a call of `path`.
pub async fn admit_device(app: &App, device: &str, path: &str) -> Result<Caller> {
    let standing = Standing::of(app, device).await?.ok_or_else(|| Failure::revoked(DeviceKind::Chat))?;
    let pass = Pass { person: standing.caller.person.clone(), device: device.to_owned(), generation: 0 };
    app.rates.call(&pass.person)?;
    standing.note_use(app, &pass).await;
    rules::of(path).unwrap_or(Rule::Node).check(&standing.caller)?;
    Ok(standing.caller)
}

/// The access token's content, and whether the client holds it yet. A browser's is renewed on the way, so that
/// no page ever handles a token.
async fn presented(
    app: &App,
    headers: &HeaderMap,
    visitor: &Visitor,
    renewed: &mut Cookies,
) -> Result<(Pass, bool)> {
    let bearer = bearer(headers);
    let token = bearer.or_else(|| Cookie::Access.read(app, headers));
    if let Some(Token::Access(pass)) = token.and_then(|token| app.tokens.verify(token)) {
        return Ok((pass, true));
    }
    let refresh = Cookie::Refresh.read(app, headers).filter(|_| bearer.is_none());
    let pass = accounts::refresh(app, refresh.ok_or_else(Failure::signed_out)?).await?;
    *renewed = Cookies::signed_in(app, visitor, &pass)?;
    Ok((pass, false))
}

fn revoked(rule: Rule) -> Failure {
    Failure::revoked(if rule == Rule::Node { DeviceKind::Node } else { DeviceKind::Browser })
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = header_text(headers, header::AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

fn plain_refusal(status: Status) -> Response {
    let code = match status.code() {
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
        Code::Unimplemented => StatusCode::NOT_FOUND,
        Code::FailedPrecondition => StatusCode::BAD_REQUEST,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    (code, status.message().to_owned()).into_response()
}
