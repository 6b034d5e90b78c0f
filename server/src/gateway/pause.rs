//! The pause of a task that reaches a budget, and its end.

use belay_proto::{ErrandPurpose, GatewayScope, TaskStatus, command::Body};
use jiff::{Timestamp, tz::TimeZone};

use super::{
    budgets::{Account, is_spent},
    holder::Holder,
};
use crate::{
    app::App,
    background::jobs::{self, Job},
    changes::Write,
    db::Store,
    errands,
    error::Result,
    ids::TenantId,
    push, runs,
    tasks::{self, Record},
};

/// Holds the task whose agent or reviewer the gateway has just refused. Any other errand only fails.
pub async fn after_refusal(app: &App, holder: &Holder, account: &Account) -> Result<()> {
    let Some(pass) = holder.pass.as_ref().filter(|pass| !pass.task.is_empty()) else { return Ok(()) };
    let mut write = app.write(&holder.tenant).await?;
    let mut record = Record::find(&mut write, &pass.task).await?;
    let is_running =
        record.task.status() == TaskStatus::AgentWorking && record.task.budget_reached.is_empty();
    // The budget may have been raised since the refusal.
    let account = Account::of(&mut write, account.scope, &account.subject).await?;
    if !is_running || !account.is_spent(&mut write).await? {
        return Ok(());
    }
    let reviewer = record.task.running_errand(ErrandPurpose::Review);
    if reviewer.is_some_and(|errand| errand.session_id == pass.session) {
        errands::cancel(&mut write, &mut record, ErrandPurpose::Review).await?;
    } else if let Some(mut own) = record.session(&mut write).await?.filter(|own| own.id == pass.session) {
        own.command(&mut write, Body::Interrupt(Default::default())).await?;
    } else {
        return Ok(());
    }
    pause(&mut write, &mut record, &account).await?;
    record.save(&mut write).await?;
    write.commit().await
}

/// For a working task that is about to get a turn or a review. Returns whether its own budget has paused it instead.
pub async fn pause_if_spent(store: &mut Store, record: &mut Record) -> Result<bool> {
    let account = Account::of(store, GatewayScope::Task, &record.task.id).await?;
    let is_spent = account.is_spent(store).await?;
    if is_spent {
        pause(store, record, &account).await?;
    }
    Ok(is_spent)
}

async fn pause(store: &mut Store, record: &mut Record, account: &Account) -> Result<()> {
    record.task.budget_reached = format!("paused, since {}", account.refusal());
    if account.scope != GatewayScope::Task
        && let Some(due_at) = next_month(Timestamp::now())
    {
        // A timer for each month, so that a pause just after midnight does not put off the one that is due.
        jobs::set(store, &NewMonth, &due_at.to_string(), due_at.as_millisecond()).await?;
    }
    push::remind(store, &record.task).await
}

fn next_month(now: Timestamp) -> Option<Timestamp> {
    let first = now.to_zoned_datetime(TimeZone::UTC).date().last_of_month().tomorrow().ok()?;
    Some(first.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp())
}

/// Resumes the tasks that last month's budgets paused.
pub struct NewMonth;

#[tonic::async_trait]
impl Job for NewMonth {
    fn name(&self) -> &'static str {
        "new month"
    }

    async fn run(&self, app: &App, tenant: &TenantId, _: &str) -> Result<Option<i64>> {
        let mut write = app.write(tenant).await?;
        resume(&mut write, GatewayScope::Person, "").await?;
        write.commit().await.map(|()| None)
    }
}

/// Wakes the paused tasks that the changed budget covers, if it has room. Another budget may pause them again.
pub async fn resume(write: &mut Write, scope: GatewayScope, changed: &str) -> Result<()> {
    let working = "SELECT * FROM tasks WHERE tenant_id = $1 AND working = 1";
    for mut record in write.sql(working).rows::<Record>().await? {
        let task = &record.task;
        let subject = match scope {
            GatewayScope::Tenant => "",
            GatewayScope::Person => &task.node_owner_id,
            GatewayScope::Task => &task.id,
        };
        if task.budget_reached.is_empty() || !(changed.is_empty() || changed == subject) {
            continue;
        }
        if Account::of(write, scope, subject).await?.is_spent(write).await?
            || is_spent(write, &task.id).await?
        {
            continue;
        }
        record.task.budget_reached.clear();
        if !runs::resume_review(write, &mut record).await? {
            let text =
                "Your work was paused at a spending limit, which has been raised or renewed. Continue.";
            tasks::tell_agent(write, &mut record, text.into()).await?;
        }
        record.save(write).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn budgets_are_renewed_at_the_next_first_of_a_month() {
        for (now, next) in [
            ("2027-12-31T23:59:59Z", "2028-01-01T00:00:00Z"),
            ("2028-02-01T00:00:00Z", "2028-03-01T00:00:00Z"),
        ] {
            assert_eq!(next_month(now.parse().unwrap()).unwrap().to_string(), next);
        }
    }
}
