//! One tenant's view of the database. Every statement gets the tenant as `$1`.

use std::sync::Arc;

use futures::TryStreamExt;
use prost::Message;
use sqlx::{
    Any, AnyConnection, Encode, FromRow, Row, Transaction, Type,
    any::{AnyArguments, AnyRow},
    pool::PoolConnection,
    query::Query,
};

use super::{Audience, Dialect};
use crate::{
    error::{Failure, Result},
    ids::TenantId,
    replicas::{Entry, Notice, Notices},
    wakeups::{Subject, Topic},
};

/// A page ends before the row that would take it past this, well below the largest gRPC message.
pub const PAGE_BYTES: usize = 2 << 20;

pub struct Store {
    tenant: TenantId,
    handle: Handle,
    audience: Arc<Audience>,
    to_wake: Vec<Subject>,
    to_tell: Vec<Entry>,
}

enum Handle {
    Reading(PoolConnection<Any>),
    Writing(Transaction<'static, Any>),
}

impl Store {
    pub(super) fn reading(
        tenant: &TenantId,
        audience: &Arc<Audience>,
        connection: PoolConnection<Any>,
    ) -> Self {
        Self::new(tenant, audience, Handle::Reading(connection))
    }

    pub(super) fn writing(
        tenant: &TenantId,
        audience: &Arc<Audience>,
        transaction: Transaction<'static, Any>,
    ) -> Self {
        Self::new(tenant, audience, Handle::Writing(transaction))
    }

    fn new(tenant: &TenantId, audience: &Arc<Audience>, handle: Handle) -> Self {
        Self {
            tenant: tenant.clone(),
            handle,
            audience: audience.clone(),
            to_wake: Vec::new(),
            to_tell: Vec::new(),
        }
    }

    pub fn tenant(&self) -> &TenantId {
        &self.tenant
    }

    pub fn dialect(&self) -> Dialect {
        if self.audience.replicas.is_some() { Dialect::Postgres } else { Dialect::Sqlite }
    }

    pub fn sql(&mut self, sql: &'static str) -> Statement<'_> {
        debug_assert!(sql.contains("$1"), "a statement without its tenant: {sql}");
        let tenant = self.tenant.0.clone();
        self.across(sql).bind(tenant)
    }

    /// For accounts and their credentials, which span tenants. The statement gets no `$1` from here.
    pub fn across(&mut self, sql: &'static str) -> Statement<'_> {
        let connection = match &mut self.handle {
            Handle::Reading(connection) => &mut **connection,
            Handle::Writing(transaction) => &mut **transaction,
        };
        Statement { connection, query: sqlx::query(sql) }
    }

    /// Goes on in the tenant that a credential has turned out to open.
    pub fn enter(&mut self, tenant: TenantId) {
        self.tenant = tenant;
    }

    /// A number above all that the tenant has used. It locks the tenant's row until the transaction ends, so
    /// positions are committed in order, on either database.
    pub async fn next_position(&mut self) -> Result<i64> {
        let advance = self.sql("UPDATE tenants SET counter = counter + 1 WHERE id = $1 RETURNING counter");
        advance.value().await?.ok_or_else(Failure::signed_out)
    }

    /// Keeps other replicas from writing to the session until this transaction ends. SQLite has one writer anyway.
    pub async fn lock_session(&mut self, session: &str) -> Result<()> {
        if self.audience.replicas.is_some() {
            let lock = "SELECT 1 FROM sessions WHERE tenant_id = $1 AND id = $2 FOR NO KEY UPDATE";
            self.sql(lock).bind(session).run().await?;
        }
        Ok(())
    }

    /// Locks those that no other transaction holds, and returns their ids. Waiting for one while holding another
    /// could deadlock.
    pub async fn try_lock_sessions(&mut self, sessions: &[&str]) -> Result<Vec<String>> {
        if self.audience.replicas.is_none() {
            return Ok(sessions.iter().map(|&id| id.to_owned()).collect());
        }
        let lock = "SELECT id FROM sessions WHERE tenant_id = $1 AND id = ANY(string_to_array($2, ' '))
            FOR NO KEY UPDATE SKIP LOCKED";
        self.sql(lock).bind(sessions.join(" ")).values().await
    }

    /// Wakes the subscribers, on every replica, once this commits.
    pub fn wake(&mut self, topic: Topic, key: &str) {
        self.tell_replicas(|| Notice::Wake(Subject::new(topic, key)));
        self.to_wake.push(Subject::new(topic, key));
    }

    /// Every replica, this one too, hears the notice once this commits. Does nothing on SQLite.
    pub fn tell_replicas(&mut self, notice: impl FnOnce() -> Notice) {
        if self.audience.replicas.is_some() {
            self.to_tell.push(Entry { notice: Some(notice()) });
        }
    }

    pub async fn commit(self) -> Result<()> {
        if self.to_wake.is_empty() {
            return self.commit_and_wake().await;
        }
        // A task of its own, so that a caller who hangs up cannot come between the two.
        tokio::spawn(self.commit_and_wake()).await?
    }

    async fn commit_and_wake(self) -> Result<()> {
        let Self { tenant, handle: Handle::Writing(mut transaction), audience, to_wake, to_tell } = self
        else {
            return Ok(());
        };
        if let Some(channel) = audience.replicas.as_ref().filter(|_| !to_tell.is_empty()) {
            let notices = Notices { tenant: tenant.0, entries: to_tell };
            channel.send(&mut transaction, &notices.encode_to_vec()).await?;
        }
        transaction.commit().await?;
        to_wake.iter().for_each(|subject| audience.here.wake(subject));
        Ok(())
    }
}

pub struct Statement<'a> {
    connection: &'a mut AnyConnection,
    query: Query<'a, Any, AnyArguments>,
}

/// Some rows of a longer result.
pub struct Page<T> {
    pub items: Vec<T>,
    /// The key of the last item; 0 when there is none.
    pub last_key: i64,
    pub more: bool,
}

impl<'a> Statement<'a> {
    pub fn bind<'v>(self, value: impl Encode<'v, Any> + Type<Any>) -> Self {
        Self { query: self.query.bind(value), ..self }
    }

    /// Binds text from outside. Postgres refuses NUL in a TEXT value.
    pub fn text(self, value: &str) -> Self {
        self.bind(value.replace('\0', "\u{fffd}"))
    }

    pub fn flag(self, value: bool) -> Self {
        self.bind(i64::from(value))
    }

    pub fn encoded(self, message: &impl Message) -> Self {
        self.bind(message.encode_to_vec())
    }

    /// Returns the number of rows changed.
    pub async fn run(self) -> Result<u64> {
        Ok(self.query.execute(self.connection).await?.rows_affected())
    }

    pub async fn rows<T: for<'r> FromRow<'r, AnyRow>>(self) -> Result<Vec<T>> {
        let rows = self.query.fetch_all(self.connection).await?;
        Ok(rows.iter().map(T::from_row).collect::<sqlx::Result<_>>()?)
    }

    pub async fn row<T: for<'r> FromRow<'r, AnyRow>>(self) -> Result<Option<T>> {
        Ok(self.rows().await?.into_iter().next())
    }

    /// The first column of each row.
    pub async fn values<T: for<'r> sqlx::Decode<'r, Any> + Type<Any>>(self) -> Result<Vec<T>> {
        Ok(self.rows().await?.into_iter().map(|(value,)| value).collect())
    }

    pub async fn value<T: for<'r> sqlx::Decode<'r, Any> + Type<Any>>(self) -> Result<Option<T>> {
        Ok(self.values().await?.into_iter().next())
    }

    /// Decodes the first column of each row.
    pub async fn messages<M: Message + Default>(self) -> Result<Vec<M>> {
        self.values::<Vec<u8>>().await?.iter().map(|body| Ok(M::decode(body.as_slice())?)).collect()
    }

    pub async fn message<M: Message + Default>(self) -> Result<Option<M>> {
        Ok(self.messages().await?.into_iter().next())
    }

    /// Decodes up to `size` rows of a body and a key. The statement's last parameter is its LIMIT.
    pub async fn page<M: Message + Default>(self, size: usize) -> Result<Page<M>> {
        let mut rows = self.query.bind(size as i64 + 1).fetch(self.connection);
        let (mut items, mut bytes, mut last_key) = (Vec::new(), 0, 0);
        while let Some(row) = rows.try_next().await? {
            let body: &[u8] = row.try_get(0)?;
            bytes += body.len();
            if items.len() == size || (bytes > PAGE_BYTES && !items.is_empty()) {
                return Ok(Page { items, last_key, more: true });
            }
            items.push(M::decode(body)?);
            last_key = row.try_get(1)?;
        }
        Ok(Page { items, last_key, more: false })
    }
}
