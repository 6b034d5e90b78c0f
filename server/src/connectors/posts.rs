//! Each chat's outbox. A request's card is written as it goes out, so it always shows how the request stands.

use belay_proto::{Answer, Approval, ChatReply};
use prost::Message;
use sqlx::{FromRow, Row as _, any::AnyRow};

use crate::{db::Store, error::Result, ids::now, wakeups::Topic};

const KEPT_MS: i64 = 7 * 24 * 3_600_000;

/// A reply, a notice, or a request's card.
#[derive(Clone, Message)]
pub struct Post {
    #[prost(message, optional, tag = 1)]
    pub reply: Option<ChatReply>,
    #[prost(string, tag = 2)]
    pub approval_id: String,
    /// What a request or a notice is about.
    #[prost(string, tag = 3)]
    pub task_id: String,
    /// Counts the presses that have used its buttons up. On a card of questions, also which one is shown.
    #[prost(uint32, tag = 4)]
    pub round: u32,
    /// What has been picked for each question so far.
    #[prost(message, repeated, tag = 5)]
    pub answers: Vec<Answer>,
    /// It is about a conversation that was not in front.
    #[prost(bool, tag = 6)]
    pub is_background: bool,
}

pub struct Row {
    pub position: i64,
    pub message_id: String,
    due: i64,
    pub post: Post,
}

impl FromRow<'_, AnyRow> for Row {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self {
            position: row.try_get("position")?,
            message_id: row.try_get("message_id")?,
            due: row.try_get("due")?,
            post: Post::decode(row.try_get::<&[u8], _>("body")?).map_err(sqlx::Error::decode)?,
        })
    }
}

/// Adds nothing if the chat has had a post with this id, or is no longer linked.
pub async fn add(store: &mut Store, device: &str, id: &str, post: &Post) -> Result<()> {
    let position = store.next_position().await?;
    let prune = "DELETE FROM chat_posts WHERE tenant_id = $1 AND device_id = $2 AND created_at < $3";
    store.sql(prune).bind(device).bind(now() - KEPT_MS).run().await?;
    let add = "INSERT INTO chat_posts (tenant_id, device_id, id, position, message_id, due, created_at, body)
        SELECT tenant_id, device_id, $3, $4, '', 1, $5, $6 FROM chat_links WHERE tenant_id = $1 AND device_id = $2
        ON CONFLICT DO NOTHING";
    store.sql(add).bind(device).bind(id).bind(position).bind(now()).encoded(post).run().await?;
    store.wake(Topic::Chat, device);
    Ok(())
}

/// Has the post shown anew.
pub async fn refresh(store: &mut Store, device: &str, id: &str) -> Result<()> {
    let refresh = "UPDATE chat_posts SET due = due + 1 WHERE tenant_id = $1 AND device_id = $2 AND id = $3";
    if store.sql(refresh).bind(device).bind(id).run().await? > 0 {
        store.wake(Topic::Chat, device);
    }
    Ok(())
}

pub async fn change(store: &mut Store, device: &str, row: &Row) -> Result<()> {
    let save = "UPDATE chat_posts SET body = $4, due = due + 1 WHERE tenant_id = $1 AND device_id = $2 AND position = $3";
    store.sql(save).bind(device).bind(row.position).encoded(&row.post).run().await?;
    store.wake(Topic::Chat, device);
    Ok(())
}

pub async fn at(store: &mut Store, device: &str, position: i64) -> Result<Option<Row>> {
    let find = "SELECT * FROM chat_posts WHERE tenant_id = $1 AND device_id = $2 AND position = $3";
    store.sql(find).bind(device).bind(position).row().await
}

pub async fn next_due(store: &mut Store, device: &str) -> Result<Option<Row>> {
    let next = "SELECT * FROM chat_posts WHERE tenant_id = $1 AND device_id = $2 AND due > 0 ORDER BY position LIMIT 1";
    store.sql(next).bind(device).row().await
}

/// A change that came while the row was being sent stays due. A file is not kept.
pub async fn mark_sent(store: &mut Store, device: &str, row: &Row) -> Result<()> {
    if row.post.reply.as_ref().is_some_and(|reply| reply.file.is_some()) {
        let remove = "DELETE FROM chat_posts WHERE tenant_id = $1 AND device_id = $2 AND position = $3";
        return store.sql(remove).bind(device).bind(row.position).run().await.map(drop);
    }
    let save = "UPDATE chat_posts SET message_id = $4, due = due - $5
        WHERE tenant_id = $1 AND device_id = $2 AND position = $3";
    store.sql(save).bind(device).bind(row.position).text(&row.message_id).bind(row.due).run().await.map(drop)
}

/// The request whose card the post is.
pub async fn approval(store: &mut Store, post: &Post) -> Result<Option<Approval>> {
    let find = "SELECT body FROM approvals WHERE tenant_id = $1 AND id = $2";
    store.sql(find).bind(&post.approval_id).message().await
}
