//! What a credential opens. It is read once and kept until something changes, so a request waits for no database.

use std::{
    collections::HashMap,
    sync::{Arc, PoisonError, RwLock},
    time::{Duration, Instant},
};

use belay_proto::{
    GatewayKind, GatewayModel, GatewayPass, GatewayPassRequest, GatewayProvider, GatewayScope, Role,
};
use serde::{Deserialize, Serialize};

use super::{
    budgets::Account,
    catalog,
    keys::{self, KEY_PREFIX},
    ledger::Ledger,
    providers::{self, Route},
};
use crate::{
    accounts::{self, Standing},
    app::App,
    auth::{Caller, Token},
    error::{Failure, Result},
    ids::{TenantId, is_id},
    sessions::Session,
    wakeups::{Topic, Wakeup},
};

const PASS_LIFE: Duration = Duration::from_secs(3600);
/// For what no wake-up announces: a pass's expiry, and a new month.
const KEPT: Duration = Duration::from_secs(60);

/// A node's credential for one session. It is good while the node is enrolled.
#[derive(Serialize, Deserialize)]
pub struct SessionPass {
    device: String,
    pub session: String,
    pub task: String,
    pub agent: String,
}

struct Identity {
    tenant: TenantId,
    person: String,
    key_name: String,
    pass: Option<SessionPass>,
}

pub struct Holder {
    pub tenant: TenantId,
    pub person: String,
    pub role: Role,
    /// Empty for a node.
    pub key_name: String,
    pub pass: Option<SessionPass>,
    pub models: Vec<GatewayModel>,
    pub accounts: Vec<Account>,
    pub ledger: Arc<Ledger>,
    has_plan: bool,
    routes: Vec<Route>,
    /// The providers that cannot be called, each with the cause.
    faults: Vec<(GatewayProvider, String)>,
    changes: [Wakeup; 2],
    read_at: Instant,
}

/// By the credential's hash.
#[derive(Default)]
pub struct Holders(RwLock<HashMap<String, Arc<Holder>>>);

impl Holder {
    /// None for a credential that is unknown, revoked or expired.
    pub async fn of(app: &App, credential: &str) -> Result<Option<Arc<Self>>> {
        let (known, hash) = (&app.gateway.holders.0, keys::hash(credential));
        let kept = known.read().unwrap_or_else(PoisonError::into_inner).get(&hash).cloned();
        if let Some(holder) = kept.filter(|holder| holder.is_current()) {
            return Ok(Some(holder));
        }
        let Some(Identity { tenant, person, .. }) = identify(app, credential).await? else { return Ok(None) };
        let wakeups = app.db.wakeups();
        let changes =
            [wakeups.subscribe(Topic::Gateway, &tenant.0), wakeups.subscribe(Topic::Access, &person)];
        // Asking again, now subscribed, leaves no moment in which a revocation is missed.
        let Some(identity) = identify(app, credential).await? else { return Ok(None) };
        let holder = Arc::new(Self::read(app, identity, changes).await?);
        let mut known = known.write().unwrap_or_else(PoisonError::into_inner);
        known.retain(|_, holder| holder.is_current());
        known.insert(hash, holder.clone());
        Ok(Some(holder))
    }

    async fn read(app: &App, identity: Identity, changes: [Wakeup; 2]) -> Result<Self> {
        let Identity { tenant, person, key_name, pass } = identity;
        let store = &mut app.db.read(&tenant).await?;
        let task = pass.as_ref().map(|pass| pass.task.as_str()).filter(|task| !task.is_empty());
        let mut spenders = Vec::new();
        if let Some(task) = task {
            spenders.push(Account::of(store, GatewayScope::Task, task).await?);
        }
        spenders.push(Account::of(store, GatewayScope::Person, &person).await?);
        spenders.push(Account::of(store, GatewayScope::Tenant, "").await?);

        // One provider that cannot be opened must not take the others with it.
        let (mut routes, mut faults) = (Vec::new(), Vec::new());
        for stored in providers::open_to(store, &person).await? {
            let provider = stored.shown.clone();
            match stored.open(app) {
                Ok(route) => routes.push(route),
                Err(failure) => {
                    tracing::warn!("{failure}");
                    faults.push((provider, failure.to_string()));
                }
            }
        }
        if let Some((_, why)) = faults.first().filter(|_| routes.is_empty()) {
            return Err(Failure::not_now(why));
        }
        Ok(Self {
            role: accounts::role_of(store, &person).await?.ok_or_else(Failure::signed_out)?,
            has_plan: keys::plans_of(store, &person).await?.iter().any(|plan| plan.active),
            models: catalog::all(store).await?,
            accounts: spenders,
            ledger: app.gateway.ledgers.of(app, &tenant),
            read_at: Instant::now(),
            tenant,
            person,
            key_name,
            pass,
            routes,
            faults,
            changes,
        })
    }

    fn is_current(&self) -> bool {
        self.read_at.elapsed() < KEPT && !self.changes.iter().any(Wakeup::is_due)
    }

    /// The person's own providers of the kind, or else the team's. Never empty, and never a mixture.
    pub fn routes(&self, kind: GatewayKind) -> Result<Vec<&Route>> {
        let of_kind = self.routes.iter().filter(|route| route.provider.kind() == kind);
        let (own, team): (Vec<_>, Vec<_>) = of_kind.partition(|route| route.provider.personal);
        // The team does not pay in place of a person's own provider that is at fault.
        let is_missed = |provider: &GatewayProvider| {
            provider.kind() == kind && own.is_empty() && (provider.personal || team.is_empty())
        };
        if let Some((_, why)) = self.faults.iter().find(|(provider, _)| is_missed(provider)) {
            return Err(Failure::not_now(why));
        }
        match (own.is_empty(), team.is_empty(), self.has_plan) {
            (false, ..) => Ok(own),
            (true, false, true) => Ok(team),
            (true, false, false) => Err(Failure::forbidden(
                "your plan is not active: ask an admin to run `belay gateway plan activate NAME`",
            )),
            (true, true, _) => Err(Failure::not_found(format!(
                "the gateway has no {kind} provider: add one with `belay gateway provider add`"
            ))),
        }
    }
}

async fn identify(app: &App, credential: &str) -> Result<Option<Identity>> {
    if credential.starts_with(KEY_PREFIX) {
        let find = "SELECT tenant_id, person_id, name FROM gateway_keys WHERE hash = $1";
        let mut store = app.db.read(&TenantId::NONE).await?;
        let row: Option<(String, String, String)> =
            store.across(find).bind(keys::hash(credential)).row().await?;
        return Ok(row.map(|(tenant, person, key_name)| Identity {
            tenant: TenantId(tenant),
            person,
            key_name,
            pass: None,
        }));
    }
    let Some(Token::Gateway(pass)) = app.tokens.verify(credential) else { return Ok(None) };
    let node = Standing::of(app, &pass.device).await?.map(|standing| standing.caller);
    Ok(node.filter(|node| node.role >= Role::Member).map(|node| Identity {
        tenant: node.tenant,
        person: node.person,
        key_name: String::new(),
        pass: Some(pass),
    }))
}

/// Refused unless the gateway would serve the node's owner.
pub async fn pass_for(app: &App, node: &Caller, wanted: GatewayPassRequest) -> Result<GatewayPass> {
    let (kind, GatewayPassRequest { session_id: session, agent_id, .. }) = (wanted.kind(), wanted);
    let mut task = String::new();
    if !session.is_empty() {
        let found = Session::find(&mut app.db.read(&node.tenant).await?, &session).await?;
        task = found.filter(|found| found.node_id == node.id).ok_or_else(Session::unknown)?.task_id;
    }
    let agent = Some(agent_id).filter(|id| is_id(id)).unwrap_or_default();
    let pass = SessionPass { device: node.device.clone(), session, task, agent };
    let token = app.tokens.issue(Token::Gateway(pass), PASS_LIFE)?;
    Holder::of(app, &token).await?.ok_or_else(Failure::signed_out)?.routes(kind)?;
    Ok(GatewayPass { token })
}
