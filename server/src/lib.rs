//! The Belay server. One port carries gRPC, gRPC-Web, the live WebSocket and the embedded web client.

mod accounts;
mod agents;
mod app;
mod approvals;
mod archive;
mod audit;
mod auth;
mod background;
mod catalog;
mod changes;
mod chat;
mod connectors;
mod dashboard;
mod db;
mod errands;
mod error;
mod events;
mod gateway;
mod heartbeat;
mod ids;
mod limits;
mod nodes;
mod outbound;
mod plugins;
mod port;
mod prefix;
mod privacy;
mod public_url;
mod pull_requests;
mod push;
mod recurrences;
mod replicas;
mod review;
mod runs;
mod scheduler;
mod sessions;
mod skills;
mod sources;
mod tasks;
mod team_tokens;
mod templates;
mod terminals;
mod tools;
mod transcripts;
mod triage;
mod wakeups;
mod web;
mod web_tasks;
mod webhooks;
mod workflows;

use std::{fs::DirBuilder, net::SocketAddr, os::unix::fs::DirBuilderExt, path::PathBuf, time::Duration};

use axum::serve::ListenerExt;
use secrecy::SecretString;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

pub use crate::{
    accounts::{AccessSettings, LocalAccess},
    archive::{ArchiveError, ProviderKeys, export, import},
    catalog::PolicyCheck,
    error::Error,
    port::TlsFiles,
    public_url::PublicUrl,
};
use crate::{
    app::App,
    auth::Tokens,
    db::{Db, Listener},
    nodes::leases,
    outbound::Outbound,
    port::Port,
    transcripts::retention,
    web::Metrics,
};

/// The least that a shutdown waits for calls in flight, and then for the database.
const GRACE: Duration = Duration::from_millis(500);
/// The most that it waits for the gateway's usage to be stored.
const USAGE_GRACE: Duration = Duration::from_secs(5);

pub struct Config {
    /// The server's own folder: its backups and the default database.
    pub home: PathBuf,
    pub listen: SocketAddr,
    /// A `postgres://` or `sqlite://` URL. Without one, a SQLite file in `home`.
    pub database: Option<String>,
    /// The address that people use. Without one, the address listened on.
    pub public_url: Option<PublicUrl>,
    pub tls: Option<TlsFiles>,
    /// What a scraper of `/metrics` must send. Without one, there are no metrics.
    pub metrics_token: Option<SecretString>,
    /// For how many days after its last activity a transcript is kept. With 0, for ever.
    pub transcript_days: u32,
    /// How long a shutdown goes on serving with readiness off, and then waits for calls in flight.
    pub drain: Duration,
    /// The hosts that a webhook may reach though they are not on the public internet, or not over HTTPS.
    pub private_hosts: Vec<String>,
    pub access: AccessSettings,
    /// The server knows nothing of policy. Without this, only nodes refuse a bad one.
    pub policy_check: Option<PolicyCheck>,
}

impl Config {
    pub fn new(home: PathBuf, listen: SocketAddr) -> Self {
        Self {
            home,
            listen,
            database: None,
            public_url: None,
            tls: None,
            metrics_token: None,
            transcript_days: 0,
            drain: Duration::ZERO,
            private_hosts: Vec::new(),
            access: AccessSettings::default(),
            policy_check: None,
        }
    }
}

pub struct Server {
    app: App,
    port: Port,
    replicas: Option<Listener>,
    transcript_days: u32,
    drain: Duration,
}

impl Server {
    /// Binds the port, then backs up and migrates the database.
    pub async fn open(config: Config) -> Result<Self, Error> {
        let Config {
            home,
            listen,
            database,
            public_url,
            tls,
            metrics_token,
            transcript_days,
            drain,
            private_hosts,
            access,
            policy_check,
        } = config;
        access.check()?;
        let port = Port::bind(listen, tls).await?;

        let made = DirBuilder::new().recursive(true).mode(0o700).create(&home);
        let home = made.and_then(|()| home.canonicalize()).map_err(Error::file(&home))?;
        let db = Db::open(&home, database.as_deref()).await?;
        let tokens = Tokens::new(db.signing_key())?;
        let app = App::new(
            db,
            tokens,
            access,
            public_url.unwrap_or_else(|| port.url.clone()),
            metrics_token.as_ref().map(Metrics::new),
            policy_check,
            Outbound::new(&private_hosts),
            home,
        );
        let replicas = replicas::join(&app).await?;
        Ok(Self { app, port, replicas, transcript_days, drain })
    }

    /// Where this machine reaches the server, on loopback and in plain HTTP, with no trailing slash.
    pub fn url(&self) -> String {
        self.port.local_url.as_str().to_owned()
    }

    /// Credentials for the local owner and their node. The first call creates both, and their tenant.
    pub async fn local_access(&self) -> Result<LocalAccess, Error> {
        Ok(accounts::local_access(&self.app).await?)
    }

    /// Serves until `shutdown` is cancelled, which also ends every open stream.
    pub async fn serve(self, shutdown: CancellationToken) {
        let Self { app, port, replicas, transcript_days, drain } = self;
        let _also_when_dropped = app.stopping.clone().drop_guard();
        if let Some(listener) = replicas {
            app.spawn(replicas::follow(app.clone(), listener));
            app.spawn(leases::keep_sweeping(app.clone()));
        }
        if transcript_days > 0 {
            app.spawn(retention::keep_sweeping(app.clone(), transcript_days));
        }
        app.spawn(gateway::report_locked(app.clone()));
        let background = tokio::spawn(background::run(app.clone()));
        // Only a tapped listener tells handlers their peer's address.
        let routes = web::router(&app).into_make_service_with_connect_info::<SocketAddr>();
        let serving = axum::serve(port.tap_io(|_| ()), routes)
            .with_graceful_shutdown(app.stopping.clone().cancelled_owned());
        let deadline = async {
            shutdown.cancelled().await;
            app.draining.cancel();
            if !drain.is_zero() {
                tracing::info!("no longer ready; stopping in {} s", drain.as_secs());
                sleep(drain).await;
            }
            app.stopping.cancel();
            sleep(drain.max(GRACE)).await;
        };
        tokio::select! {
            _ = serving => {}
            () = deadline => {}
        }
        timeout(GRACE, background).await.ok();
        timeout(USAGE_GRACE, app.gateway.ledgers.close_all()).await.ok();
        timeout(GRACE, leases::abandon(&app)).await.ok();
        timeout(GRACE, app.db.close()).await.ok();
    }
}
