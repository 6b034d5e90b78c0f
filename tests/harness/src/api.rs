//! gRPC clients that are signed in as the owner.

use belay_proto::{
    MAX_MESSAGE_BYTES, accounts_client::AccountsClient, agents_client::AgentsClient,
    approvals_client::ApprovalsClient, audit_client::AuditClient, catalog_client::CatalogClient,
    devices_client::DevicesClient, link_client::LinkClient, live_client::LiveClient,
    nodes_client::NodesClient, pull_requests_client::PullRequestsClient, push_client::PushClient,
    scheduler_client::SchedulerClient, sign_in_client::SignInClient, tasks_client::TasksClient,
    tenants_client::TenantsClient, transcripts_client::TranscriptsClient,
};
use belay_proto::{chat_client::ChatClient, telegram_client::TelegramClient};
use tonic::{
    Request, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, Endpoint},
};

pub type Signed = InterceptedService<Channel, Bearer>;

#[derive(Clone)]
pub struct Api(Signed);

#[derive(Clone)]
pub struct Bearer(AsciiMetadataValue);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.0.clone());
        Ok(request)
    }
}

macro_rules! services {
    ($($name:ident: $client:ident),+ $(,)?) => {
        $(pub fn $name(&self) -> $client<Signed> {
            $client::new(self.0.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
        })+
    };
}

impl Api {
    /// Connects on first use, and again after a restart of the server.
    pub fn new(url: &str, token: &str) -> Self {
        let channel = Endpoint::from_shared(url.to_owned()).unwrap().connect_lazy();
        Self(InterceptedService::new(channel, Bearer(format!("Bearer {token}").parse().unwrap())))
    }

    services! {
        accounts: AccountsClient,
        agents: AgentsClient,
        approvals: ApprovalsClient,
        audit: AuditClient,
        catalog: CatalogClient,
        chat: ChatClient,
        telegram: TelegramClient,
        link: LinkClient,
        devices: DevicesClient,
        live: LiveClient,
        nodes: NodesClient,
        pull_requests: PullRequestsClient,
        push: PushClient,
        scheduler: SchedulerClient,
        sign_in: SignInClient,
        tasks: TasksClient,
        tenants: TenantsClient,
        transcripts: TranscriptsClient,
    }
}
