//! Fills an empty database from an export, in one transaction.

use std::{
    fs::File,
    io::{self, BufReader},
    path::Path,
};

use prost::Message;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor};

use super::{
    ArchiveError,
    file::{Reader, Record, Row, damaged},
    heading,
};
use crate::db::{
    Dialect, Location, migrate,
    tables::{self, Kind, Table},
};

/// One INSERT takes rows up to either of these.
const BATCH_ROWS: usize = 100;
const BATCH_BYTES: usize = 1 << 20;

/// Whether the gateway's providers and the chat bots must be usable afterwards. No export holds the secret that opens their keys.
#[derive(Clone, Copy, PartialEq)]
pub enum ProviderKeys {
    Required,
    Optional,
}

/// Returns the number of rows. An export from an older Belay is upgraded when a server next starts.
pub async fn import(
    home: &Path,
    database: Option<&str>,
    path: &Path,
    keys: ProviderKeys,
) -> Result<u64, ArchiveError> {
    let unreadable = |cause| ArchiveError::Read { path: path.to_owned(), cause };
    let open = || Reader::new(BufReader::new(File::open(path)?));
    // A first pass, so that a bad file leaves no trace and its error is not mistaken for the database's.
    let version = open().and_then(check).map_err(unreadable)?;
    if version > migrate::newest() {
        return Err(ArchiveError::Version { file: version, here: migrate::newest() });
    }

    let location = Location::new(home, database)?;
    location.create()?;
    let mut db = location.connect().await?;
    let here = migrate::create_if_new(&mut db, version).await?;
    let mut transaction = db.begin_with(location.dialect.begin_writing()).await?;
    let tables = tables::list(&mut transaction, location.dialect).await?;
    // A key alone has signed nothing.
    for table in tables.iter().filter(|table| table.name != "signing_key") {
        let any = format!("SELECT 1 FROM {} LIMIT 1", table.quoted());
        if transaction.fetch_optional(AssertSqlSafe(any)).await?.is_some() {
            return Err(ArchiveError::NotEmpty { url: location.to_string(), table: table.name.clone() });
        }
    }
    if here != version {
        return Err(ArchiveError::Version { file: version, here });
    }
    transaction.execute("DELETE FROM signing_key").await?;
    let restore_keys = tables::put_off_foreign_keys(&mut transaction, location.dialect).await?;

    let (mut reader, mut batch, mut count) = (open().map_err(unreadable)?, None::<Batch>, 0);
    while let Some(record) = reader.next().map_err(unreadable)? {
        match (record, &mut batch) {
            (Record::Schema(_), None) => {}
            (Record::Table(named), _) => {
                // Only the database's own names reach a statement.
                let table = tables.iter().find(|table| heading(table) == named);
                let unknown = format!(
                    "its table {:?} differs from this Belay's; use the one that exported",
                    named.name
                );
                let table = table.ok_or_else(|| unreadable(io::Error::other(unknown)))?;
                if let Some(mut full) = batch.replace(Batch { table, rows: Vec::new(), bytes: 0 }) {
                    full.insert(&mut transaction).await?;
                }
            }
            (Record::Row(row), Some(batch)) if row.cells.len() == batch.table.columns.len() => {
                batch.add(row, &mut transaction).await?;
                count += 1;
            }
            _ => return Err(unreadable(damaged())),
        }
    }
    if let Some(mut last) = batch {
        last.insert(&mut transaction).await?;
    }
    if keys == ProviderKeys::Required {
        let count = count_locked(home, &mut transaction, &tables).await?;
        if count > 0 {
            transaction.rollback().await?;
            db.close().await?;
            return Err(ArchiveError::Locked { count, home: home.to_owned() });
        }
    }
    transaction.execute(AssertSqlSafe(restore_keys)).await?;
    transaction.commit().await?;
    if location.dialect == Dialect::Postgres {
        // Until its own first pass, Postgres would plan as if the tables were empty.
        let names: Vec<_> = tables.iter().map(Table::quoted).collect();
        db.execute(AssertSqlSafe(format!("VACUUM ANALYZE {}", names.join(", ")))).await?;
    }
    db.close().await?;
    Ok(count)
}

/// The providers' keys and bots' tokens that the secret in `home` does not open. An older schema lacks their tables.
async fn count_locked(home: &Path, db: &mut AnyConnection, tables: &[Table]) -> sqlx::Result<usize> {
    let has = |name: &str| tables.iter().any(|table| table.name == name);
    let mut count = 0;
    if has("gateway_providers") {
        let keys = sqlx::query_as::<_, (Vec<u8>, Vec<u8>)>("SELECT body, sealed_key FROM gateway_providers");
        count += crate::gateway::count_locked(home, &keys.fetch_all(&mut *db).await?);
    }
    if has("bots") {
        let tokens = sqlx::query_as::<_, (String, String, Vec<u8>)>(
            "SELECT tenant_id, connector, sealed_token FROM bots",
        );
        count += crate::connectors::count_locked(home, &tokens.fetch_all(&mut *db).await?);
    }
    Ok(count)
}

/// Reads to the end, and returns the schema version.
fn check(mut reader: Reader<impl io::Read>) -> io::Result<i64> {
    let Some(Record::Schema(version)) = reader.next()? else { return Err(damaged()) };
    while reader.next()?.is_some() {}
    Ok(version)
}

struct Batch<'a> {
    table: &'a Table,
    rows: Vec<Row>,
    bytes: usize,
}

impl Batch<'_> {
    async fn add(&mut self, row: Row, db: &mut AnyConnection) -> sqlx::Result<()> {
        self.bytes += row.encoded_len();
        self.rows.push(row);
        if self.rows.len() == BATCH_ROWS || self.bytes > BATCH_BYTES {
            self.insert(db).await?;
        }
        Ok(())
    }

    async fn insert(&mut self, db: &mut AnyConnection) -> sqlx::Result<()> {
        let Self { table, rows, bytes } = self;
        if rows.is_empty() {
            return Ok(());
        }
        let slots: Vec<_> =
            (1..=rows.len() * table.columns.len()).map(|number| format!("${number}")).collect();
        let values: Vec<_> = slots.chunks(table.columns.len()).map(|row| row.join(", ")).collect();
        let insert = format!(
            "INSERT INTO {} ({}) VALUES ({})",
            table.quoted(),
            table.column_list(),
            values.join("), (")
        );
        let mut insert = sqlx::query(AssertSqlSafe(insert));
        for (cell, (_, kind)) in rows.drain(..).flat_map(|row| row.cells.into_iter().zip(&table.columns)) {
            insert = match kind {
                Kind::Text => insert.bind(cell.text),
                Kind::Integer => insert.bind(cell.integer),
                Kind::Bytes => insert.bind(cell.bytes),
                Kind::Real => insert.bind(cell.real),
            };
        }
        *bytes = 0;
        insert.execute(db).await.map(drop)
    }
}
