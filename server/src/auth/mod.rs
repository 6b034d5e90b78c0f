//! Who is calling. These layers stand before every route that reads or changes anything.

mod admit;
mod cookies;
mod derived_key;
mod lapse;
mod rate;
mod rules;
mod tokens;
mod visitor;

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use belay_proto::{DeviceKind, Role};
use http::{HeaderMap, StatusCode, header};

pub use self::{
    admit::{admit, admit_device, bearer},
    cookies::{Cookie, Cookies},
    derived_key::DerivedKey,
    lapse::Lapse,
    rate::Rates,
    tokens::{Flow, Pass, Token, Tokens},
    visitor::Visitor,
};
use crate::{
    accounts,
    app::App,
    db::Store,
    error::{Failure, Result},
    ids::TenantId,
};

/// The person or node behind a verified token, as the database knows them now.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Caller {
    pub tenant: TenantId,
    /// The person's id, or the node's.
    pub id: String,
    /// The same as `id`, or the node's owner.
    pub person: String,
    pub role: Role,
    pub device: String,
    pub kind: DeviceKind,
}

impl Caller {
    /// A member for whom the server acts while they are away, with the role that they have now.
    pub async fn absent(store: &mut Store, person: &str) -> Result<Self> {
        let role = accounts::role_of(store, person).await?.filter(|&role| role >= Role::Member);
        Ok(Self {
            role: role.ok_or_else(|| {
                Failure::forbidden("whoever set this up may no longer work in the tenant: set it up anew")
            })?,
            tenant: store.tenant().clone(),
            id: person.to_owned(),
            person: person.to_owned(),
            device: String::new(),
            kind: DeviceKind::Token,
        })
    }

    /// Splits a call into its caller and its message.
    pub fn of<T>(request: tonic::Request<T>) -> Result<(Self, T)> {
        let (_, mut extensions, message) = request.into_parts();
        Ok((extensions.remove().ok_or_else(Failure::signed_out)?, message))
    }
}

/// Refuses calls from other origins' pages. SameSite is not enough: another port of this host is the same site.
pub async fn same_origin(State(app): State<App>, request: Request, next: Next) -> Response {
    if let Some(origin) =
        request.headers().get(header::ORIGIN).filter(|&origin| origin != app.address.origin())
    {
        let authority = request.uri().authority().map(|authority| authority.as_str());
        let host = header_text(request.headers(), header::HOST).or(authority);
        let from = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
        if !from.zip(host).is_some_and(|((_, from), host)| from.eq_ignore_ascii_case(host)) {
            let why = "Belay takes calls only from its own pages. Behind a proxy, set its `public_url`.";
            return (StatusCode::FORBIDDEN, why).into_response();
        }
    }
    next.run(request).await
}

fn header_text(headers: &HeaderMap, name: header::HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
