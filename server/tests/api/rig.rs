//! A server on a fresh database, and the clients of one person.

use std::{fmt::Debug, ops::Deref, path::PathBuf, time::Duration};

use belay_proto::{
    accounts_client::AccountsClient, agents_client::AgentsClient, approvals_client::ApprovalsClient,
    audit_client::AuditClient, catalog_client::CatalogClient, devices_client::DevicesClient,
    live_client::LiveClient, nodes_client::NodesClient, queue_client::QueueClient,
    recurrences_client::RecurrencesClient, review_client::ReviewClient, scheduler_client::SchedulerClient,
    skills_client::SkillsClient, tasks_client::TasksClient, tenants_client::TenantsClient,
    terminals_client::TerminalsClient, transcripts_client::TranscriptsClient, *,
};
use belay_server::{Config, LocalAccess, Server};
use secrecy::{ExposeSecret, SecretString};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor};
use tokio::{
    runtime::{Builder, Runtime},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;
use tonic::{
    Code, Response, Status, Streaming,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, Endpoint},
};

use crate::fake_node::FakeNode;

#[derive(Clone, Copy, PartialEq)]
pub enum Database {
    Sqlite,
    Postgres,
}

pub async fn run(database: Database, test: impl AsyncFnOnce(&mut Rig)) {
    let folder = tempfile::tempdir().unwrap();
    let place = Place::fresh(database, folder.path().join("a 100% #1 home")).await;
    let mut rig = Rig::start(place.clone()).await;
    tokio::time::timeout(Duration::from_secs(120), test(&mut rig)).await.expect("the test hung");
    rig.stop().await;
    place.drop_database().await;
}

/// Where a server keeps its state.
#[derive(Clone)]
pub struct Place {
    pub home: PathBuf,
    pub database: Database,
    name: String,
}

impl Place {
    pub async fn fresh(database: Database, home: PathBuf) -> Self {
        sqlx::any::install_default_drivers();
        let place = Self { home, database, name: format!("belay_test_{}", uuid::Uuid::new_v4().simple()) };
        place.as_admin(format!("CREATE DATABASE {}", place.name)).await;
        place
    }

    pub async fn drop_database(&self) {
        self.as_admin(format!("DROP DATABASE {} WITH (FORCE)", self.name)).await;
    }

    pub async fn allow_connections(&self, allow: bool) {
        self.as_admin(format!("ALTER DATABASE {} ALLOW_CONNECTIONS {allow}", self.name)).await;
    }

    async fn as_admin(&self, sql: String) {
        if self.database == Database::Postgres {
            let mut admin = AnyConnection::connect(admin_url().as_str()).await.unwrap();
            admin.execute(AssertSqlSafe(sql)).await.unwrap();
        }
    }

    pub fn config(&self) -> Config {
        let url = || {
            let mut url = admin_url();
            url.set_path(&self.name);
            url.to_string()
        };
        let database = (self.database == Database::Postgres).then(url);
        Config { database, ..Config::new(self.home.clone(), "127.0.0.1:0".parse().unwrap()) }
    }

    pub async fn connect(&self) -> AnyConnection {
        let url = self.config().database.unwrap_or_else(|| sqlite_url(self.home.join("belay.db")));
        AnyConnection::connect(&url).await.unwrap()
    }

    pub async fn execute(&self, sql: &'static str) {
        self.connect().await.execute(sql).await.unwrap();
    }
}

pub fn sqlite_url(file: PathBuf) -> String {
    format!("sqlite://{}?mode=rwc", url::Url::from_file_path(file).unwrap().path())
}

fn admin_url() -> url::Url {
    let missing =
        "set BELAY_TEST_POSTGRES to the URL of a Postgres user who may create databases, or run scripts/test";
    std::env::var("BELAY_TEST_POSTGRES").expect(missing).parse().expect(missing)
}

pub struct Rig {
    pub place: Place,
    owner: User,
    pub shutdown: CancellationToken,
    serving: Option<JoinHandle<()>>,
    runtime: Option<Runtime>,
}

impl Rig {
    pub async fn start(place: Place) -> Self {
        Self::start_with(place.config(), place).await
    }

    pub async fn start_with(config: Config, place: Place) -> Self {
        let server = Server::open(config).await.unwrap();
        let owner = User::new(server.url(), server.local_access().await.unwrap());
        let shutdown = CancellationToken::new();
        Self {
            place,
            owner,
            runtime: None,
            serving: Some(tokio::spawn(server.serve(shutdown.clone()))),
            shutdown,
        }
    }

    pub async fn stop(&mut self) {
        self.shutdown.cancel();
        if let Some(serving) = self.serving.take() {
            serving.await.unwrap();
        }
        self.drop_runtime().await;
    }

    pub async fn restart(&mut self) {
        self.stop().await;
        *self = Self::start(self.place.clone()).await;
    }

    /// Starts the server anew on a runtime of its own. The next call drops that, with every task where it stands.
    pub async fn crash(&mut self) {
        self.drop_runtime().await;
        self.stop().await;
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (place, handle) = (self.place.clone(), runtime.handle().clone());
        let mut config = place.config();
        config.access.rate_limit = 100_000;
        *self = tokio::task::spawn_blocking(move || handle.block_on(Self::start_with(config, place)))
            .await
            .unwrap();
        self.runtime = Some(runtime);
    }

    async fn drop_runtime(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            self.serving = None;
            tokio::task::spawn_blocking(|| drop(runtime)).await.unwrap();
        }
    }

    pub async fn restart_with(&mut self, adjust: impl FnOnce(&mut Config)) {
        self.stop().await;
        let mut config = self.place.config();
        adjust(&mut config);
        *self = Self::start_with(config, self.place.clone()).await;
    }
}

impl Deref for Rig {
    type Target = User;

    fn deref(&self) -> &User {
        &self.owner
    }
}

#[derive(Clone)]
pub struct Bearer(String);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: tonic::Request<()>) -> Result<tonic::Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.0.parse().unwrap());
        Ok(request)
    }
}

pub type Wire = InterceptedService<Channel, Bearer>;

pub struct User {
    pub url: String,
    pub access: LocalAccess,
    channel: Channel,
}

macro_rules! clients {
    ($($name:ident: $client:ident),+) => {$(
        pub fn $name(&self) -> $client<Wire> {
            $client::new(self.wire(&self.access.user_token)).max_decoding_message_size(MAX_MESSAGE_BYTES)
        }
    )+};
}

impl User {
    pub fn new(url: String, access: LocalAccess) -> Self {
        Self { channel: Endpoint::new(url.clone()).unwrap().connect_lazy(), url, access }
    }

    pub fn wire(&self, token: &SecretString) -> Wire {
        InterceptedService::new(self.channel.clone(), Bearer(format!("Bearer {}", token.expose_secret())))
    }

    clients!(accounts: AccountsClient, agents: AgentsClient, approvals: ApprovalsClient, audit: AuditClient);
    clients!(review: ReviewClient, skills: SkillsClient, terminals: TerminalsClient);
    clients!(catalog: CatalogClient, devices: DevicesClient, tenants: TenantsClient);
    clients!(recurrences: RecurrencesClient, scheduler: SchedulerClient);
    clients!(live: LiveClient, nodes: NodesClient, queue: QueueClient, tasks: TasksClient, transcripts: TranscriptsClient);

    pub async fn add_task(&self, title: &str, start: bool) -> Task {
        ok(self.tasks().create(CreateTask { title: title.into(), start, ..Default::default() }).await)
    }

    pub async fn task(&self, id: &str) -> Task {
        ok(self.tasks().get(by_id(id)).await)
    }

    /// A connected node, and a task whose first prompt it has taken.
    pub async fn working(&self) -> (FakeNode, Task, String) {
        let mut node = FakeNode::connect(self).await;
        let task = self.add_task("Fix the build", true).await;
        let session = node.take_command().await.session_id;
        (node, task, session)
    }

    pub async fn watch(&self) -> Watcher {
        let mut watcher = Watcher(ok(self.live().watch(Empty {}).await));
        assert_eq!(watcher.next().await, change::Body::Reload(Empty {}));
        watcher
    }

    /// The whole transcript, page by page.
    pub async fn transcript(&self, session: &str) -> Vec<Event> {
        let mut parts: Vec<Event> = Vec::new();
        loop {
            let before_part = parts.first().map_or(0, |part| part.part);
            let page =
                ok(self.transcripts().page(PageRequest { session_id: session.into(), before_part }).await);
            parts.splice(..0, page.parts);
            if !page.has_older {
                return parts;
            }
        }
    }
}

pub struct Watcher(pub Streaming<Change>);

impl Watcher {
    pub async fn next(&mut self) -> change::Body {
        self.0.message().await.unwrap().unwrap().body.unwrap()
    }

    pub async fn until<T>(&mut self, wanted: impl Fn(change::Body) -> Option<T>) -> T {
        loop {
            if let Some(found) = wanted(self.next().await) {
                return found;
            }
        }
    }

    pub async fn task(&mut self, wanted: impl Fn(&Task) -> bool) -> Task {
        self.until(|change| match change {
            change::Body::Task(task) if wanted(&task) => Some(task),
            _ => None,
        })
        .await
    }
}

/// For state that no stream announces.
pub async fn eventually<T>(mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let mut tick = tokio::time::interval(Duration::from_millis(50));
    tick.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        tick.tick().await;
        if let Some(found) = look().await {
            return found;
        }
    }
}

pub fn by_id(id: &str) -> Ref {
    Ref { id: id.into() }
}

#[track_caller]
pub fn ok<T>(reply: Result<Response<T>, Status>) -> T {
    reply.unwrap().into_inner()
}

#[track_caller]
pub fn refused<T: Debug>(reply: Result<T, Status>, code: Code, words: &str) {
    let status = reply.unwrap_err();
    assert!(
        status.code() == code && status.message().contains(words),
        "wanted {code:?} {words:?}, got {status:?}"
    );
}
