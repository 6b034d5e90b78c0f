//! The dashboard: what agents got done, by period, agent and person.

pub mod activity;
mod periods;
mod tally;

use belay_proto::{ReportRequest, WorkReport, WorkSlice, dashboard_server::Dashboard};
use jiff::Timestamp;
use tonic::{Request, Response};

use self::tally::Row;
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
    let agent = match wanted.agent.as_str() {
        "" => String::new(),
        given => agents::find(store, &caller.person, given).await?.id,
    };
    let person = match wanted.person.as_str() {
        "" => String::new(),
        given => accounts::find_member(store, given).await?.id,
    };
    let read = "SELECT activity.at, activity.task_id, activity.kind, activity.agent_id, person_id, amount, rule
        FROM task_activity AS activity JOIN tasks ON tasks.tenant_id = $1 AND tasks.id = activity.task_id
        WHERE activity.tenant_id = $1 AND activity.at >= $2 AND $3 IN ('', activity.agent_id) AND $4 IN ('', person_id)
            AND (audience = '' OR audience LIKE $5) AND tasks.kind >= 0
        ORDER BY activity.at";
    let read = store.sql(read).bind(periods.first().map_or(0, |period| period.starts_at));
    let rows: Vec<Row> = read.bind(agent).bind(person).bind(privacy::pattern(caller)).rows().await?;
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
    let cut = |index: usize| {
        periods.get(index).map_or(rows.len(), |period| rows.partition_point(|row| row.at < period.starts_at))
    };
    let slices = periods.iter().enumerate().map(|(index, period)| WorkSlice {
        label: period.label.clone(),
        figures: Some(tally::figures(&rows[cut(index)..cut(index + 1)])),
    });
    Ok(WorkReport {
        total: Some(tally::figures(&rows)),
        periods: slices.collect(),
        agents: tally::by(&rows, |row| &row.agent_id, agent_name),
        people: tally::by(&rows, |row| &row.person_id, person_name),
        rules: tally::rules(&rows),
    })
}
