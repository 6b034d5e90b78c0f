//! `belay up`, `belay server` and `belay node`.

use std::{
    env,
    io::{self, IsTerminal},
};

use anyhow::{Context, Result};
use belay_node::Node;
use belay_server::{LocalAccess, Server};
use clap::Args;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use serde_json::json;
use tokio::{
    net::lookup_host,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;
use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

use super::{archive, demo};
use crate::{
    access::{Access, Published},
    client::Client,
    home::Home,
    output::Format,
    settings::{LogFormat, LogLevel, Settings},
};

#[derive(Args)]
pub struct Up {
    #[command(flatten)]
    server: ServerFlags,
    /// Add a scratch repository, a scripted agent and a task, to try Belay without a model
    #[arg(long)]
    demo: bool,
}

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct ServerCommand {
    #[command(flatten)]
    flags: ServerFlags,
    #[command(subcommand)]
    archive: Option<archive::Command>,
}

#[derive(Args)]
pub struct ServerFlags {
    /// The address to serve on [default: 127.0.0.1:7420]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// A postgres:// URL [default: a SQLite file in Belay's home]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// The address that people use, such as https://example.com/agents [default: the one served on]
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<String>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE")]
    tls_key: Option<String>,
}

impl ServerFlags {
    pub fn flags(&self) -> [(&'static str, &Option<String>); 5] {
        [
            ("listen", &self.listen),
            ("database", &self.database),
            ("public_url", &self.public_url),
            ("tls_cert", &self.tls_cert),
            ("tls_key", &self.tls_key),
        ]
    }
}

pub async fn up(up: Up, format: Format) -> Result<()> {
    let (settings, shutdown) = begin(&up.server.flags())?;
    let _locks = (settings.home.lock("server")?, settings.home.lock("node")?);
    let opening = async { tokio::try_join!(open_server(&settings), open_node(&settings)) };
    let Some(opened) = shutdown.run_until_cancelled(opening).await else { return Ok(()) };
    let ((server, access, link, _), node) = opened?;

    // The node stops first, so that the server still takes its last events.
    let node_stopped = CancellationToken::new();
    let serving = tokio::spawn(server.serve(node_stopped.clone()));
    node.shares_home_with_server();
    let mut online = node.online();
    let mut working =
        tokio::spawn(node.run(settings.dialer(&access.url)?, access.node_token.clone(), shutdown.clone()));
    let ready = async {
        if online.wait_for(|&online| online).await.is_err() {
            // The node has ended, and says why below.
            std::future::pending::<()>().await;
        }
        if up.demo {
            demo::seed(&Client::with_access(&access, &settings).await?, &settings.home)
                .await
                .context("cannot add the demo")?;
        }
        announce(&access, Some(&link), &settings.home, format)
    };
    let outcome = tokio::select! {
        biased;
        ended = &mut working => ended?.map_err(Into::into),
        published = ready => {
            if published.is_err() {
                shutdown.cancel();
            }
            let ended = working.await?;
            published.and(ended.map_err(Into::into))
        }
    };
    node_stopped.cancel();
    serving.await?;
    outcome
}

pub async fn server(ServerCommand { flags, archive }: ServerCommand, format: Format) -> Result<()> {
    if let Some(command) = archive {
        return command.run(format).await;
    }
    let (settings, shutdown) = begin(&flags.flags())?;
    let _lock = settings.home.lock("server")?;
    // Each viewer takes a descriptor, and shells allow 1,024. `up` leaves the limit, which its agents would inherit.
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).ok();
    let Some(opened) = shutdown.run_until_cancelled(open_server(&settings)).await else { return Ok(()) };
    let (server, access, link, claimed) = opened?;
    // A shared server's output ends up in logs, so it holds a way in only until the first admin has their own.
    let _published = announce(&access, (!claimed).then_some(&link), &settings.home, format)?;
    Ok(tokio::spawn(server.serve(shutdown)).await?)
}

/// Returns the settings, and a token that SIGINT or SIGTERM cancels.
pub fn begin(flags: &[(&str, &Option<String>)]) -> Result<(Settings, CancellationToken)> {
    let settings = Settings::with_flags(Home::create()?, flags)?;
    let level = match settings.cli.log {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    // Libraries stay at warnings, since their debug lines can hold headers.
    let targets = Targets::new().with_default(level.min(Level::WARN)).with_target("belay", level);
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let lines = match settings.hosting.log_format {
        LogFormat::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(targets).init();

    // A write past a file-size limit then fails like one to a full disk, instead of ending the process.
    drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
    let shutdown = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signals, shutdown) = (signal(kind)?, shutdown.clone());
        tokio::spawn(async move {
            signals.recv().await;
            shutdown.cancel();
            // Someone who asks twice will not wait.
            signals.recv().await;
            std::process::exit(1);
        });
    }
    Ok((settings, shutdown))
}

/// Also gives a sign-in link, and whether the first admin can do without one.
async fn open_server(settings: &Settings) -> Result<(Server, Access, String, bool)> {
    Access::remove_stale(&settings.home)?;
    let written = &settings.cli.listen;
    let addresses = lookup_host(written).await.into_iter().flatten();
    let listen = addresses.min_by_key(|address| address.is_ipv6()).with_context(|| {
        format!(
            "{}: `listen` is `{written}`; write an address such as 127.0.0.1:7420",
            settings.origin("listen")
        )
    })?;
    let config = settings.server_config(listen)?;
    let behind_tls = config.public_url.as_ref().is_some_and(|url| url.as_str().starts_with("https:"));
    if !listen.ip().is_loopback() && config.tls.is_none() && !behind_tls {
        tracing::warn!(
            "{listen} is open to other machines, in plain HTTP; pass --tls-cert, or put a TLS proxy or a VPN in front"
        );
    }
    let server = Server::open(config).await?;
    let LocalAccess { user_token, node_token, sign_in_link, claimed } = server.local_access().await?;
    let access = Access { url: server.url(), user_token, node_token };
    Ok((server, access, sign_in_link, claimed))
}

pub async fn open_node(settings: &Settings) -> Result<Node> {
    let (home, helper) = (settings.home.path().to_owned(), env::current_exe()?);
    Ok(Node::open(belay_node::Config { home, helper, settings: settings.node.clone() }).await?)
}

/// From here on, the CLI finds the server.
fn announce(access: &Access, link: Option<&str>, home: &Home, format: Format) -> Result<Published> {
    let published = access.publish(home)?;
    let text = match link {
        Some(link) => format!(
            "Belay is running. This link signs one browser in (`belay sign-in` makes more):\n\n  {link}"
        ),
        None => format!("Belay is running at {}.", access.url),
    };
    // Belay goes on serving when nobody reads its output.
    format.show(json!({ "url": access.url, "sign_in_link": link }), text).ok();
    Ok(published)
}
