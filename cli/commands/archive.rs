//! `belay server export` and `belay server import`.

use std::path::{self, PathBuf};

use anyhow::Result;
use belay_server::ProviderKeys;
use clap::{Args, Subcommand};
use serde_json::json;

use crate::{home::Home, output::Format, settings::Settings};

#[derive(Subcommand)]
pub enum Command {
    /// Write everything that the server holds to a new file; the server may keep running
    Export(Transfer),
    /// Fill an empty database, SQLite or Postgres, from an export
    Import {
        #[command(flatten)]
        transfer: Transfer,
        /// Go on though this home lacks the gateway.key that opens the providers' keys and the bots' tokens
        #[arg(long)]
        without_provider_keys: bool,
    },
}

#[derive(Args)]
pub struct Transfer {
    file: PathBuf,
    /// A postgres:// URL [default: a SQLite file in Belay's home]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
}

impl Command {
    pub async fn run(self, format: Format) -> Result<()> {
        let (Self::Export(transfer) | Self::Import { transfer, .. }) = &self;
        let settings = Settings::with_flags(Home::create()?, &[("database", &transfer.database)])?;
        let (home, database, file) =
            (settings.server_home(), settings.database(), path::absolute(&transfer.file)?);
        let (rows, text) = match self {
            Self::Export(_) => {
                let rows = belay_server::export(&home, database, &file).await?;
                let care = "Whoever reads it can sign in as anyone, so keep it private.";
                let (mut text, secret) =
                    (format!("Exported {rows} rows to {}. {care}", file.display()), home.join("gateway.key"));
                if secret.exists() {
                    text = format!(
                        "{text} Provider keys and bot tokens open only with {}: move that too.",
                        secret.display()
                    );
                }
                (rows, text)
            }
            Self::Import { without_provider_keys, .. } => {
                let keys =
                    if without_provider_keys { ProviderKeys::Optional } else { ProviderKeys::Required };
                let _lock = settings.home.lock("server")?;
                let rows = belay_server::import(&home, database, &file, keys).await?;
                (rows, format!("Imported {rows} rows. Start the server on this database."))
            }
        };
        format.show(json!({ "file": file.to_string_lossy(), "rows": rows }), text)
    }
}
