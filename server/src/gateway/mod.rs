//! The AI gateway: a proxy to model providers that holds their keys, meters each request and keeps budgets.

mod budgets;
mod catalog;
mod compaction;
mod holder;
mod keys;
mod ledger;
mod meter;
mod pause;
mod providers;
mod proxy;
mod refusal;
mod relay;
mod report;
mod request;
mod seal;
mod usage;

use std::path::PathBuf;

use belay_proto::{
    Empty, GatewayBudget, GatewayCsv, GatewayKey, GatewayModel, GatewayOverview, GatewayPlan,
    GatewayProvider, GatewayUsage, GatewayUsageQuery, Name, Ref, gateway_server::Gateway,
};
use tonic::{Request, Response};

pub use self::{
    budgets::{TASK_IS_SPENT, is_spent},
    holder::{SessionPass, pass_for},
    pause::{NewMonth, pause_if_spent},
    providers::{count_locked, kinds, report_locked},
    proxy::serve,
    seal::Sealer,
    usage::record_turn,
};
use crate::{app::App, auth::Caller, error::Rpc, wakeups::Topic};

/// What one replica keeps in memory. Each part is filled on first use.
pub struct State {
    pub sealer: Sealer,
    holders: holder::Holders,
    pub ledgers: ledger::Ledgers,
}

impl State {
    pub fn new(home: PathBuf) -> Self {
        Self { sealer: Sealer::new(home), holders: Default::default(), ledgers: Default::default() }
    }
}

fn base_url(app: &App) -> String {
    format!("{}/gateway", app.public_url())
}

/// Makes one edit, and has every replica read the tenant's set-up anew.
macro_rules! edit {
    ($app:expr, $request:expr, $step:path) => {{
        let (caller, message) = Caller::of($request)?;
        let mut write = $app.write(&caller.tenant).await?;
        let reply = $step(&mut write, &caller, message).await?;
        write.wake(Topic::Gateway, &caller.tenant.0);
        write.recheck_agents();
        write.commit().await?;
        Ok(Response::new(reply))
    }};
}

#[tonic::async_trait]
impl Gateway for App {
    async fn overview(&self, request: Request<Empty>) -> Rpc<GatewayOverview> {
        let (caller, _) = Caller::of(request)?;
        self.gateway.ledgers.flush(&caller.tenant).await;
        let store = &mut self.db.read(&caller.tenant).await?;
        Ok(Response::new(GatewayOverview {
            base_url: base_url(self),
            providers: providers::open_to(store, &caller.person)
                .await?
                .into_iter()
                .map(|row| row.shown)
                .collect(),
            keys: keys::list(store, &caller).await?,
            plans: keys::plans(store, &caller).await?,
            models: catalog::all(store).await?,
            budgets: budgets::list(store, &caller).await?,
        }))
    }

    async fn save_provider(&self, request: Request<GatewayProvider>) -> Rpc<GatewayProvider> {
        edit!(self, request, providers::save)
    }

    async fn remove_provider(&self, request: Request<Ref>) -> Rpc<Empty> {
        edit!(self, request, providers::remove)
    }

    async fn create_key(&self, request: Request<Name>) -> Rpc<GatewayKey> {
        edit!(self, request, keys::create)
    }

    async fn revoke_key(&self, request: Request<Ref>) -> Rpc<Empty> {
        edit!(self, request, keys::revoke)
    }

    async fn set_plan(&self, request: Request<GatewayPlan>) -> Rpc<Empty> {
        edit!(self, request, keys::set_plan)
    }

    async fn save_model(&self, request: Request<GatewayModel>) -> Rpc<Empty> {
        edit!(self, request, catalog::save)
    }

    async fn remove_model(&self, request: Request<Ref>) -> Rpc<Empty> {
        edit!(self, request, catalog::remove)
    }

    async fn set_budget(&self, request: Request<GatewayBudget>) -> Rpc<Empty> {
        edit!(self, request, budgets::set)
    }

    async fn usage(&self, request: Request<GatewayUsageQuery>) -> Rpc<GatewayUsage> {
        let (caller, query) = Caller::of(request)?;
        self.gateway.ledgers.flush(&caller.tenant).await;
        Ok(Response::new(report::totals(&mut self.db.read(&caller.tenant).await?, &caller, query).await?))
    }

    async fn export_usage(&self, request: Request<GatewayUsageQuery>) -> Rpc<GatewayCsv> {
        let (caller, query) = Caller::of(request)?;
        self.gateway.ledgers.flush(&caller.tenant).await;
        Ok(Response::new(report::csv(&mut self.db.read(&caller.tenant).await?, &caller, query).await?))
    }
}
