//! The CLI's connection to the server.

use std::{error::Error as _, fmt};

use anyhow::{Context, Result, bail};
use belay_proto::{
    AskNode, Empty, Inventory, ListTasks, MAX_MESSAGE_BYTES, Node, Person, Query, Ref, Task,
    accounts_client::AccountsClient, agents_client::AgentsClient, approvals_client::ApprovalsClient,
    catalog_client::CatalogClient, devices_client::DevicesClient, live_client::LiveClient,
    nodes_client::NodesClient, query, queue_client::QueueClient, recurrences_client::RecurrencesClient,
    reply, review_client::ReviewClient, scheduler_client::SchedulerClient, skills_client::SkillsClient,
    tasks_client::TasksClient, tenants_client::TenantsClient, tools_client::ToolsClient,
    transcripts_client::TranscriptsClient, webhooks_client::WebhooksClient,
};
use belay_proto::{chat_client::ChatClient, telegram_client::TelegramClient};
use belay_proto::{
    dashboard_client::DashboardClient, gateway_client::GatewayClient, templates_client::TemplatesClient,
    terminals_client::TerminalsClient, workflows_client::WorkflowsClient,
};
use belay_proto::{
    heartbeats_client::HeartbeatsClient, pull_requests_client::PullRequestsClient,
    task_sources_client::TaskSourcesClient,
};
use belay_proto::{plugins_client::PluginsClient, web_tasks_client::WebTasksClient};
use tonic::{Code, Status};

use crate::{
    access::Access,
    settings::Settings,
    signer::{Credential, Signer},
};

#[derive(Clone)]
pub struct Client {
    pub url: String,
    channel: Signer,
}

#[derive(Debug)]
struct NoServer(String);

impl fmt::Display for NoServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "no Belay server {}", self.0)
    }
}

/// Whether the error is the connection's, rather than the server's answer.
pub fn is_outage(error: &anyhow::Error) -> bool {
    let lost = |status: &Status| status.code() == Code::Unavailable || is_lost(status);
    error.is::<NoServer>() || error.downcast_ref().is_some_and(lost)
}

/// Only a status made on this side, from a transport error, has a source.
pub fn is_lost(status: &Status) -> bool {
    status.source().is_some()
}

macro_rules! services {
    ($($name:ident: $client:ident),+ $(,)?) => {
        $(pub fn $name(&self) -> $client<Signer> {
            $client::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
        })+
    };
}

impl Client {
    services! {
        accounts: AccountsClient,
        agents: AgentsClient,
        approvals: ApprovalsClient,
        catalog: CatalogClient,
        chat: ChatClient,
        telegram: TelegramClient,
        dashboard: DashboardClient,
        workflows: WorkflowsClient,
        templates: TemplatesClient,
        web_tasks: WebTasksClient,
        plugins: PluginsClient,
        devices: DevicesClient,
        gateway: GatewayClient,
        heartbeats: HeartbeatsClient,
        pull_requests: PullRequestsClient,
        task_sources: TaskSourcesClient,
        live: LiveClient,
        nodes: NodesClient,
        queue: QueueClient,
        recurrences: RecurrencesClient,
        scheduler: SchedulerClient,
        skills: SkillsClient,
        review: ReviewClient,
        tasks: TasksClient,
        tenants: TenantsClient,
        terminals: TerminalsClient,
        tools: ToolsClient,
        transcripts: TranscriptsClient,
        webhooks: WebhooksClient,
    }

    pub async fn connect(settings: &Settings) -> Result<Self> {
        let (url, credential) = Credential::find(settings)?.with_context(|| {
            let home = settings.home.path().display();
            NoServer(format!(
                "is running on {home}; start one with `belay up`, or join one with `belay login URL`"
            ))
        })?;
        Self::at(&url, credential, settings).await
    }

    pub async fn with_access(access: &Access, settings: &Settings) -> Result<Self> {
        Self::at(&access.url, Credential::Fixed(access.user_token.clone()), settings).await
    }

    pub async fn at(url: &str, credential: Credential, settings: &Settings) -> Result<Self> {
        let dialer = settings.dialer(url)?;
        let url = dialer.url().to_owned();
        let silent =
            || NoServer(format!("answers at {url}; check that `belay up` or `belay server` runs there"));
        let connection = match dialer.connect().await {
            Err(away @ belay_dial::Error::Unreachable(_)) => return Err(away).with_context(silent),
            connected => connected?,
        };
        Ok(Self { url: url.clone(), channel: Signer { url, connection, credential } })
    }

    pub async fn me(&self) -> Result<Person> {
        Ok(self.accounts().who_am_i(Empty {}).await?.into_inner())
    }

    pub async fn task(&self, id: &str) -> Result<Task> {
        Ok(self.tasks().get(Ref { id: id.to_owned() }).await?.into_inner())
    }

    /// Every page of the deleted tasks, or of the others.
    pub async fn task_list(&self, deleted: bool) -> Result<Vec<Task>> {
        self.tasks_where(ListTasks { deleted, ..Default::default() }).await
    }

    /// Reads page after page, up to the request's limit if it has one.
    pub async fn tasks_where(&self, mut wanted: ListTasks) -> Result<Vec<Task>> {
        let (mut tasks, limit) = (Vec::new(), wanted.limit);
        loop {
            let list = self.tasks().list(wanted.clone()).await?.into_inner();
            tasks.extend(list.tasks);
            (wanted.page, wanted.limit) = (list.next_page, limit.saturating_sub(tasks.len() as u32));
            if wanted.page.is_empty() || (limit > 0 && wanted.limit == 0) {
                return Ok(tasks);
            }
        }
    }

    pub async fn node_list(&self) -> Result<Vec<Node>> {
        Ok(self.nodes().list(Empty {}).await?.into_inner().nodes)
    }

    /// The node that keeps this person's keys and secrets.
    pub async fn own_node(&self) -> Result<(String, Inventory)> {
        let (me, nodes) = tokio::try_join!(self.me(), self.node_list())?;
        match nodes.into_iter().find(|node| node.online && node.owner_id == me.id) {
            Some(Node { id, inventory: Some(inventory), .. }) => Ok((id, inventory)),
            _ => bail!("no node is online; start one with `belay node`, or run `belay up`"),
        }
    }

    /// An empty `node_id` means the caller's own node.
    pub async fn ask(&self, node_id: &str, body: query::Body) -> Result<Option<reply::Body>> {
        let ask = AskNode { node_id: node_id.to_owned(), query: Some(Query { body: Some(body) }) };
        Ok(self.nodes().ask(ask).await?.into_inner().body)
    }
}

/// Asks a node a query, and takes the kind of reply that the query gives.
macro_rules! ask {
    ($client:expr, $node_id:expr, $query:ident($argument:expr) -> $reply:ident) => {
        match $client.ask($node_id, belay_proto::query::Body::$query($argument)).await? {
            Some(belay_proto::reply::Body::$reply(reply)) => reply,
            _ => anyhow::bail!("the node's reply makes no sense; run the same version of Belay everywhere"),
        }
    };
}
pub(crate) use ask;
