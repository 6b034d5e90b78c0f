//! Which person a chat speaks for. A link is a device, so it is listed, revoked and limited like any other.

use std::time::Duration;

use belay_proto::DeviceKind;

use super::{Incoming, Line};
use crate::{
    accounts,
    auth::Caller,
    db::Store,
    error::Result,
    ids::{after, new_id, now},
    limits,
    wakeups::Topic,
};

const CODE_LIFE: Duration = Duration::from_secs(10 * 60);
/// How many conversations a chat remembers having had in front.
const REMEMBERED: usize = 50;

#[derive(Clone, sqlx::FromRow)]
pub struct Link {
    pub device_id: String,
    pub person_id: String,
    pub connector: String,
    pub chat: String,
    pub name: String,
    pub created_at: i64,
    conversations: String,
}

impl Link {
    /// The id of the conversation in front; empty for none.
    pub fn front(&self) -> &str {
        self.conversations.split(' ').next().unwrap_or_default()
    }

    pub fn has_had(&self, conversation: &str) -> bool {
        self.conversations.split(' ').any(|id| id == conversation)
    }

    pub async fn bring_to_front(&self, store: &mut Store, conversation: &str) -> Result<()> {
        let others = self.conversations.split_whitespace().filter(|id| *id != conversation);
        let ids = Vec::from_iter([conversation].into_iter().chain(others).take(REMEMBERED)).join(" ");
        let save = "UPDATE chat_links SET conversations = $3 WHERE tenant_id = $1 AND device_id = $2";
        store.sql(save).bind(&self.device_id).bind(ids).run().await?;
        store.wake(Topic::Chat, &self.device_id);
        Ok(())
    }
}

macro_rules! select {
    ($condition:literal) => {
        concat!(
            "SELECT device_id, person_id, connector, chat, name, created_at, conversations
            FROM chat_links JOIN devices ON devices.id = device_id WHERE chat_links.tenant_id = $1 ",
            $condition
        )
    };
}

pub async fn all(store: &mut Store) -> Result<Vec<Link>> {
    store.sql(select!("ORDER BY created_at")).rows().await
}

pub async fn find(store: &mut Store, connector: &str, chat: &str) -> Result<Option<Link>> {
    store.sql(select!("AND connector = $2 AND chat = $3")).bind(connector).text(chat).row().await
}

/// Returns the code, and when it expires.
pub async fn create_code(store: &mut Store, caller: &Caller) -> Result<(String, i64)> {
    let (code, expires_at) = (new_id(), after(CODE_LIFE));
    let save = "INSERT INTO chat_codes (tenant_id, person_id, hash, device_id, expires_at) VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT (tenant_id, person_id) DO UPDATE SET hash = $3, device_id = $4, expires_at = $5";
    let save = store.sql(save).bind(&caller.person).bind(accounts::hash(&code));
    save.bind(&caller.device).bind(expires_at).run().await?;
    Ok((code, expires_at))
}

/// Uses the code up, and links the chat to the person who made it. None if the code is no good.
pub async fn redeem(line: &Line, incoming: &Incoming, code: &str) -> Result<Option<Link>> {
    let mut store = line.app.db.begin(&line.tenant).await?;
    let take =
        "DELETE FROM chat_codes WHERE tenant_id = $1 AND hash = $2 AND expires_at > $3 RETURNING person_id";
    let person: Option<String> = store.sql(take).bind(accounts::hash(code)).bind(now()).value().await?;
    let Some(person) = person else { return Ok(None) };
    if accounts::role_of(&mut store, &person).await?.is_none() {
        return Ok(None);
    }
    if let Some(old) = find(&mut store, &line.name, &incoming.chat).await? {
        accounts::remove_device(&mut store, &old.device_id).await?;
    }
    let name = format!("{} {}", line.name, incoming.sender.replace(char::is_control, " "));
    let name = limits::cut(&name, limits::NAME);
    let device =
        accounts::add_device(&mut store, &person, DeviceKind::Chat, name, accounts::NODE_LIFE).await?.device;
    let add = "INSERT INTO chat_links (tenant_id, device_id, connector, chat, conversations, draft)
        VALUES ($1, $2, $3, $4, '', $5)";
    store.sql(add).bind(&device).bind(&line.name).text(&incoming.chat).bind(Vec::<u8>::new()).run().await?;
    store.wake(Topic::ChatLinks, &line.tenant.0);
    let link = find(&mut store, &line.name, &incoming.chat).await?;
    store.commit().await?;
    Ok(link)
}

/// One person's, or else everyone's.
pub async fn end_all(store: &mut Store, connector: &str, person: Option<&str>) -> Result<()> {
    for link in all(store).await? {
        if link.connector == connector && person.is_none_or(|person| person == link.person_id) {
            accounts::remove_device(store, &link.device_id).await?;
        }
    }
    let tenant = store.tenant().0.clone();
    store.wake(Topic::ChatLinks, &tenant);
    Ok(())
}
