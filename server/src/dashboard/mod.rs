//! The dashboard: what agents got done, by period, agent and person.

pub mod activity;
mod periods;
mod tally;

use belay_proto::{ReportRequest, WorkReport, WorkSlice, dashboard_server::Dashboard};
use jiff::Timestamp;
use tonic::{Request, Response};

use self::tally::{By, Scope};
use crate::{
    accounts, agents,
    app::App,
    auth::Caller,
    db::Store,
    error::{Result, Rpc},
    privacy,
};

#[tonic::async_trait]
impl Dashboard for App {
    async fn report(&self, request: Request<ReportRequest>) -> Rpc<WorkReport> {
        let (caller, wanted) = Caller::of(request)?;
        Ok(Response::new(report(&mut self.db.read(&caller.tenant).await?, &caller, wanted).await?))
    }
}

async fn report(store: &mut Store, caller: &Caller, wanted: ReportRequest) -> Result<WorkReport> {
    let periods = periods::ending(Timestamp::now(), wanted.days, &wanted.zone)?;
    let agent_id = match wanted.agent.as_str() {
        "" => String::new(),
        given => agents::find(store, &caller.person, given).await?.id,
    };
    let person_id = match wanted.person.as_str() {
        "" => String::new(),
        given => accounts::find_member(store, given).await?.id,
    };
    let time = periods.first().map_or(0, |period| period.starts_at)..i64::MAX;
    let mut scope = Scope { time, agent_id, person_id, audience: privacy::pattern(caller) };
    let (agents, members) = (agents::stored(store).await?, accounts::members(store).await?);

    let agent_name = |id: &str| match agents.iter().find(|agent| agent.id == id) {
        Some(agent) if agent.is_for(&caller.person) => agent.name.clone(),
        Some(_) => "A personal agent".into(),
        None if id.is_empty() => "No agent".into(),
        None => "A deleted agent".into(),
    };
    let person_name = |id: &str| {
        let member = members.iter().find(|member| member.id == id);
        member.map_or("A former member".into(), |member| member.name.clone())
    };
    let mut report = WorkReport {
        total: Some(scope.total(store).await?),
        agents: scope.slices(store, By::Agent, agent_name).await?,
        people: scope.slices(store, By::Person, person_name).await?,
        rules: scope.rules(store).await?,
        periods: Vec::new(),
    };
    for (index, period) in periods.iter().enumerate() {
        scope.time = period.starts_at..periods.get(index + 1).map_or(i64::MAX, |next| next.starts_at);
        report
            .periods
            .push(WorkSlice { label: period.label.clone(), figures: Some(scope.total(store).await?) });
    }
    Ok(report)
}
