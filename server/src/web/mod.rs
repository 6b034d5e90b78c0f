//! Everything that the port answers, and the layers in front of it.

mod assets;
mod metrics;
mod reflection;
mod sign_in;
mod socket;
mod sub_path;

use axum::{
    Router,
    extract::State,
    middleware::{from_fn_with_state, map_response},
    response::Response,
    routing::get,
};
use belay_proto::{
    MAX_MESSAGE_BYTES, accounts_server::AccountsServer, agents_server::AgentsServer,
    approvals_server::ApprovalsServer, audit_server::AuditServer, catalog_server::CatalogServer,
    devices_server::DevicesServer, link_server::LinkServer, live_server::LiveServer,
    nodes_server::NodesServer, push_server::PushServer, queue_server::QueueServer,
    recurrences_server::RecurrencesServer, review_server::ReviewServer, scheduler_server::SchedulerServer,
    sign_in_server::SignInServer, skills_server::SkillsServer, tasks_server::TasksServer,
    tenants_server::TenantsServer, tools_server::ToolsServer, transcripts_server::TranscriptsServer,
    webhooks_server::WebhooksServer,
};
use belay_proto::{chat_server::ChatServer, telegram_server::TelegramServer};
use belay_proto::{
    dashboard_server::DashboardServer, gateway_server::GatewayServer, templates_server::TemplatesServer,
    terminals_server::TerminalsServer, workflows_server::WorkflowsServer,
};
use belay_proto::{
    heartbeats_server::HeartbeatsServer, pull_requests_server::PullRequestsServer,
    task_sources_server::TaskSourcesServer,
};
use belay_proto::{plugins_server::PluginsServer, web_tasks_server::WebTasksServer};
use http::{HeaderValue, StatusCode, header};
use tonic::service::Routes;
use tonic_web::GrpcWebLayer;

pub use self::metrics::Metrics;
use crate::{app::App, auth};

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; \
    style-src 'self'; img-src 'self' data:; connect-src 'self'; manifest-src 'self'; worker-src 'self'; \
    base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

/// The largest message that is read without a token.
const SIGN_IN_BYTES: usize = 16 << 10;

pub fn router(app: &App) -> Router {
    let admit = || from_fn_with_state(app.clone(), auth::admit);
    macro_rules! services {
        ($($server:ident),+) => {
            Routes::from(Router::new())
                .add_service(SignInServer::new(app.clone()).max_decoding_message_size(SIGN_IN_BYTES))
                $(.add_service($server::new(app.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)))+
                .into_axum_router()
        };
    }
    let grpc = services!(
        AccountsServer,
        AgentsServer,
        ApprovalsServer,
        AuditServer,
        CatalogServer,
        ChatServer,
        TelegramServer,
        DashboardServer,
        WorkflowsServer,
        TemplatesServer,
        WebTasksServer,
        PluginsServer,
        DevicesServer,
        GatewayServer,
        HeartbeatsServer,
        PullRequestsServer,
        TaskSourcesServer,
        LinkServer,
        LiveServer,
        NodesServer,
        PushServer,
        QueueServer,
        RecurrencesServer,
        SchedulerServer,
        SkillsServer,
        ReviewServer,
        TasksServer,
        TenantsServer,
        TerminalsServer,
        ToolsServer,
        TranscriptsServer,
        WebhooksServer
    )
    .route_layer(admit())
    .route_layer(GrpcWebLayer::new());
    // Over HTTP/2, a browser opens a WebSocket with CONNECT.
    let live = get(socket::upgrade).connect(socket::upgrade).route_layer(admit()).with_state(app.clone());
    let api = grpc.route("/live", live).route_layer(from_fn_with_state(app.clone(), auth::same_origin));

    let routes = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/gateway/{*path}", axum::routing::any(crate::gateway::serve))
        .route("/readyz", get(ready))
        .route("/.well-known/jwks.json", get(crate::team_tokens::jwks))
        .route("/metrics", get(metrics::serve))
        .route("/sign-in", get(sign_in::redeem).route_layer(admit()))
        .route("/oidc/callback", get(sign_in::callback).route_layer(admit()))
        .with_state(app.clone())
        .merge(api)
        .merge(reflection::routes())
        .fallback_service(get(assets::serve).with_state(app.clone()))
        .layer(map_response(harden));
    let routes = match app.metrics {
        Some(_) => routes.layer(from_fn_with_state(app.clone(), metrics::measure)),
        None => routes,
    };
    sub_path::mount(routes, app.base_path())
}

async fn ready(State(app): State<App>) -> (StatusCode, &'static str) {
    if app.draining.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n")
    } else if app.db.answers().await {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "the database does not answer\n")
    }
}

async fn harden(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(CONTENT_SECURITY_POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("no-referrer"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}
