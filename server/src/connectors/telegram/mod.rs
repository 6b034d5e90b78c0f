//! Telegram: the service that sets it up, and the connector.

mod api;
mod wire;

use belay_proto::{BotToken, ChatLinkCode, Empty, TelegramStatus, telegram_server::Telegram};
use secrecy::SecretString;
use tonic::{Request, Response};

pub(super) use self::api::BotApi;
use super::{bots, links};
use crate::{
    app::App,
    auth::Caller,
    db::Store,
    error::{Failure, Result, Rpc},
    limits,
};

pub const NAME: &str = "telegram";

#[tonic::async_trait]
impl Telegram for App {
    async fn status(&self, request: Request<Empty>) -> Rpc<TelegramStatus> {
        let (caller, _) = Caller::of(request)?;
        Ok(finish(self.db.read(&caller.tenant).await?, &caller).await?)
    }

    async fn set_bot(&self, request: Request<BotToken>) -> Rpc<TelegramStatus> {
        let (caller, BotToken { token }) = Caller::of(request)?;
        let token = checked(&token)?;
        let (account, name) = BotApi::new(self, token.clone())?.identify().await?;
        let mut store = self.db.begin(&caller.tenant).await?;
        bots::set(self, &mut store, NAME, (&account, &name), &token).await?;
        Ok(finish(store, &caller).await?)
    }

    async fn remove_bot(&self, request: Request<Empty>) -> Rpc<TelegramStatus> {
        let (caller, _) = Caller::of(request)?;
        let mut store = self.db.begin(&caller.tenant).await?;
        bots::remove(&mut store, NAME).await?;
        Ok(finish(store, &caller).await?)
    }

    async fn create_link(&self, request: Request<Empty>) -> Rpc<ChatLinkCode> {
        let (caller, _) = Caller::of(request)?;
        let mut store = self.db.begin(&caller.tenant).await?;
        let none =
            || Failure::not_now("there is no Telegram bot: an admin adds one with `belay telegram setup`");
        let bot = bots::find(&mut store, NAME).await?.ok_or_else(none)?;
        let (code, expires_at) = links::create_code(&mut store, &caller).await?;
        store.commit().await?;
        Ok(Response::new(ChatLinkCode {
            url: format!("https://t.me/{}?start={code}", bot.name),
            code,
            expires_at,
        }))
    }

    async fn unlink(&self, request: Request<Empty>) -> Rpc<TelegramStatus> {
        let (caller, _) = Caller::of(request)?;
        let mut store = self.db.begin(&caller.tenant).await?;
        links::end_all(&mut store, NAME, Some(&caller.person)).await?;
        Ok(finish(store, &caller).await?)
    }
}

/// Commits, and replies with how things stand.
async fn finish(mut store: Store, caller: &Caller) -> Result<Response<TelegramStatus>> {
    let (bot, problem) =
        bots::find(&mut store, NAME).await?.map(|bot| (bot.name, bot.problem)).unwrap_or_default();
    let linked = links::all(&mut store).await?.into_iter();
    let own = linked.filter(|link| link.connector == NAME && link.person_id == caller.person);
    let chats = own.map(|link| link.name).collect();
    store.commit().await?;
    Ok(Response::new(TelegramStatus { bot, problem, chats }))
}

/// It becomes part of a URL's path. The refusal does not repeat it.
fn checked(given: &str) -> Result<SecretString> {
    let token = given.trim();
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    let is_shaped = token.split_once(':').is_some_and(|(id, secret)| {
        id.parse::<u64>().is_ok() && !secret.is_empty() && secret.bytes().all(is_plain)
    });
    if !is_shaped || token.len() > limits::NAME {
        return Err(Failure::invalid(
            "that is not a bot's token: copy it from @BotFather, as 123456:ABC-DEF…",
        ));
    }
    Ok(token.into())
}
