//! People, how they sign in, and the Accounts service, which is what they do with their own account.

mod account;
mod devices;
mod invitations;
mod links;
mod local;
mod logins;
mod oidc;
mod passwords;
mod provider;
mod settings;
mod sign_in;
mod standing;
mod tenants;

use belay_proto::{
    Code, Credentials, Destination, Empty, LoginAnswer, Name, Pairing, Person, ProviderRequest, Ref,
    SignInLink, accounts_server::Accounts,
};
use sha2::{Digest, Sha256};
use tonic::{Request, Response};

pub use self::{
    account::{person, role_of},
    devices::{NODE_LIFE, add as add_device, remove as remove_device},
    links::redeem,
    local::{LocalAccess, local_access},
    provider::{Callback, finish as finish_at_provider},
    settings::AccessSettings,
    standing::{IDLE_LIFE, Standing, refresh, token_pair},
    tenants::{find_member, members},
};
use crate::{
    app::App,
    auth::{Caller, Cookies, Visitor},
    error::{Result, Rpc},
    limits,
};

#[tonic::async_trait]
impl Accounts for App {
    async fn who_am_i(&self, request: Request<Empty>) -> Rpc<Person> {
        let (caller, _) = Caller::of(request)?;
        Ok(Response::new(person(&mut self.db.read(&caller.tenant).await?, &caller.id).await?))
    }

    async fn create_sign_in_link(&self, request: Request<Empty>) -> Rpc<SignInLink> {
        let (caller, _) = Caller::of(request)?;
        let mut store = self.db.begin(&caller.tenant).await?;
        let link = links::create(self, &mut store, &caller.device, links::LINK_LIFE).await?;
        store.commit().await?;
        Ok(Response::new(link))
    }

    async fn pair_phone(&self, request: Request<Empty>) -> Rpc<Pairing> {
        let (caller, _) = Caller::of(request)?;
        Ok(Response::new(links::pairing(self, &caller).await?))
    }

    async fn set_password(&self, request: Request<Credentials>) -> Rpc<Person> {
        let (caller, given) = Caller::of(request)?;
        Ok(Response::new(passwords::set(self, &caller, given).await?))
    }

    async fn connect_provider(&self, request: Request<ProviderRequest>) -> Rpc<Destination> {
        let visitor = Visitor::of(&request)?;
        let (caller, wanted) = Caller::of(request)?;
        provider::require_connectable(&mut self.db.read(&caller.tenant).await?, &caller).await?;
        Ok(provider::begin(self, &visitor, wanted, Some(caller.device)).await?)
    }

    async fn describe_login(&self, request: Request<Code>) -> Rpc<Name> {
        let (caller, Code { code }) = Caller::of(request)?;
        Ok(Response::new(Name { name: logins::describe(self, &caller, &code).await? }))
    }

    async fn answer_login(&self, request: Request<LoginAnswer>) -> Rpc<Empty> {
        let (caller, answer) = Caller::of(request)?;
        logins::answer(self, &caller, answer).await?;
        Ok(Response::new(Empty {}))
    }

    async fn switch_tenant(&self, request: Request<Ref>) -> Rpc<Person> {
        let (caller, wanted) = Caller::of(request)?;
        let mut store = self.db.begin(&caller.tenant).await?;
        let tenant = account::own_tenant(&mut store, &caller.id, &wanted.id).await?;
        store.enter(tenant);
        Ok(Response::new(devices::move_here(store, &caller).await?))
    }

    async fn accept_invitation(&self, request: Request<Code>) -> Rpc<Person> {
        let (caller, Code { code }) = Caller::of(request)?;
        let mut store = self.db.begin(&caller.tenant).await?;
        let email = person(&mut store, &caller.id).await?.email;
        invitations::accept(&mut store, &code, &caller.id, &email).await?;
        Ok(Response::new(devices::move_here(store, &caller).await?))
    }

    async fn sign_out(&self, request: Request<Empty>) -> Rpc<Empty> {
        let visitor = Visitor::of(&request)?;
        let (caller, _) = Caller::of(request)?;
        let mut store = self.db.begin(&caller.tenant).await?;
        devices::remove(&mut store, &caller.device).await?;
        store.commit().await?;
        Ok(Cookies::signed_out(self, &visitor).with(Empty {}))
    }
}

/// Secrets here are long and random, so a fast hash is enough.
pub fn hash(secret: &str) -> String {
    hex::encode(Sha256::digest(secret.trim()))
}

/// A name that others will read, on one line.
fn checked_name(what: &str, given: &str) -> Result<String> {
    limits::required(what, given, limits::NAME)?;
    limits::line(what, given.trim(), limits::NAME)?;
    Ok(given.trim().to_owned())
}
