//! A stand-in for a self-hosted GitHub or GitLab on loopback. It has one project, `acme/app`, which was once
//! `acme/old`, and a fork of it, `me/app`. It serves their repositories with `git http-backend`.

mod git;
mod github;
mod gitlab;
mod rest;
mod world;

use std::sync::{Arc, Mutex, MutexGuard};

use axum::{Router, body::to_bytes, extract::Request};
pub use belay_proto::ForgeKind;
use tokio::{net::TcpListener, task::JoinSet};

pub use crate::world::{Comment, FORK, Fault, Issue, Job, Pull, Seen, World};

/// The only token that it takes.
pub const TOKEN: &str = "made-up-forge-token-0123456789";

pub struct MockForge {
    world: Arc<Mutex<World>>,
    _servers: JoinSet<std::io::Result<()>>,
}

impl MockForge {
    pub async fn start(kind: ForgeKind) -> Self {
        let bind = async || TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (site, storage) = (bind().await, bind().await);
        let url = |listener: &TcpListener| format!("http://{}", listener.local_addr().unwrap());
        let world = Arc::new(Mutex::new(World::new(kind, url(&site), url(&storage))));
        let shared = world.clone();
        let routes = Router::new().fallback(async move |request: Request| {
            let (head, body) = request.into_parts();
            let body = to_bytes(body, usize::MAX).await.unwrap();
            rest::answer(&mut shared.lock().unwrap(), &head, &body)
        });
        let servers = [site, storage].map(|listener| axum::serve(listener, routes.clone()).into_future());
        Self { world, _servers: servers.into_iter().collect() }
    }

    pub fn url(&self) -> String {
        self.world().url.clone()
    }

    /// The project's web address, at which git also finds it.
    pub fn project(&self) -> String {
        self.world().project()
    }

    /// To set things up and look at them, as people do on the forge's own pages.
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }
}
