//! Moves every row of every table through a file, between databases of either kind.

mod file;
mod import;

use std::{
    io::{self, BufWriter},
    path::{Path, PathBuf},
};

use futures::TryStreamExt;
use sqlx::{AssertSqlSafe, Connection, Row as _, any::AnyRow};
use tempfile::NamedTempFile;

use self::file::{Cell, Heading, Record, Row, Writer};
pub use self::import::{ProviderKeys, import};
use crate::{
    db::{
        Dialect, Location, migrate,
        tables::{self, Kind, Table},
    },
    error::Error,
};

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("{} already exists: name a new file", .0.display())]
    Exists(PathBuf),
    #[error("there is no Belay database at {0}: set BELAY_HOME or --database as the server has them")]
    NothingToExport(String),
    #[error("cannot import {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error(
        "the database {url} is not empty (`{table}` has rows), so nothing was imported: import into a new \
         database, before a server first starts on it"
    )]
    NotEmpty { url: String, table: String },
    #[error(
        "the file has schema version {file}, and this Belay or its database has {here}: import into a new \
         database, with a Belay at least as new as the one that exported"
    )]
    Version { file: i64, here: i64 },
    #[error(
        "the file has {count} provider key(s) or bot token(s), which {} does not open, so nothing was imported: \
         copy gateway.key there from the server that exported, or pass --without-provider-keys and set them \
         again",
        home.join("gateway.key").display()
    )]
    Locked { count: usize, home: PathBuf },
    #[error("the database failed, and nothing was changed: {0}")]
    Database(#[from] sqlx::Error),
    #[error(transparent)]
    Open(#[from] Error),
}

/// Writes one consistent snapshot, even while servers run, and returns the number of rows. The file appears whole
/// or not at all, with mode 0600.
pub async fn export(home: &Path, database: Option<&str>, path: &Path) -> Result<u64, ArchiveError> {
    let unwritable = |cause| ArchiveError::Write { path: path.to_owned(), cause };
    if path.exists() {
        return Err(ArchiveError::Exists(path.to_owned()));
    }
    let location = Location::new(home, database)?;
    let nothing = || ArchiveError::NothingToExport(location.to_string());
    if location.file().is_some_and(|file| !file.exists()) {
        return Err(nothing());
    }
    let mut db = location.connect().await?;
    let begin = match location.dialect {
        Dialect::Sqlite => "BEGIN",
        Dialect::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    };
    let mut snapshot = db.begin_with(begin).await?;
    let tables = tables::list(&mut snapshot, location.dialect).await?;
    if tables.is_empty() {
        return Err(nothing());
    }
    let version = migrate::version(&mut snapshot).await?.ok_or_else(nothing)?;

    let draft = NamedTempFile::new_in(path.parent().unwrap_or(path)).map_err(unwritable)?;
    let mut writer = Writer::new(BufWriter::new(draft.as_file())).map_err(unwritable)?;
    writer.write(Record::Schema(version)).map_err(unwritable)?;
    let mut count = 0;
    for table in &tables {
        writer.write(Record::Table(heading(table))).map_err(unwritable)?;
        let all = format!("SELECT {} FROM {}", table.column_list(), table.quoted());
        let mut rows = sqlx::query(AssertSqlSafe(all)).fetch(&mut *snapshot);
        while let Some(row) = rows.try_next().await? {
            writer.write(Record::Row(cells(table, &row)?)).map_err(unwritable)?;
            count += 1;
        }
    }
    writer.finish().and_then(|()| draft.as_file().sync_all()).map_err(unwritable)?;
    draft.persist_noclobber(path).map_err(|refused| unwritable(refused.error))?;
    snapshot.rollback().await?;
    db.close().await?;
    Ok(count)
}

fn heading(table: &Table) -> Heading {
    Heading {
        name: table.name.clone(),
        columns: table.columns.iter().map(|(name, _)| name.clone()).collect(),
    }
}

fn cells(table: &Table, row: &AnyRow) -> sqlx::Result<Row> {
    let cells = table.columns.iter().enumerate().map(|(at, (_, kind))| {
        let mut cell = Cell::default();
        match kind {
            Kind::Text => cell.text = row.try_get(at)?,
            Kind::Integer => cell.integer = row.try_get(at)?,
            Kind::Bytes => cell.bytes = row.try_get(at)?,
            Kind::Real => cell.real = row.try_get(at)?,
        }
        Ok(cell)
    });
    Ok(Row { cells: cells.collect::<sqlx::Result<_>>()? })
}
