//! Budgets, and the accounts that they limit.

use belay_proto::{Empty, GatewayBudget, GatewayScope, Role};

use super::{keys, pause};
use crate::{
    accounts,
    auth::Caller,
    changes::Write,
    db::Store,
    error::{Failure, Result},
    tasks::{self, Record},
};

/// Billionths of a US dollar.
pub type Money = i64;

const MOST_DOLLARS: f64 = 1e8;
pub const TASK_IS_SPENT: &str =
    "the task's budget is spent: raise it with `belay gateway budget set USD --task ID`";

/// Capped, so that no sum of absurd figures overflows.
pub fn money(dollars: f64) -> Money {
    (dollars.clamp(0.0, MOST_DOLLARS) * 1e9).round() as Money
}

pub fn dollars(money: Money) -> f64 {
    money as f64 / 1e9
}

/// Something that spends: a task, or a person or the tenant in one month.
#[derive(Clone)]
pub struct Account {
    pub scope: GatewayScope,
    pub subject: String,
    pub name: String,
    pub limit: Option<Money>,
}

impl Account {
    pub async fn of(store: &mut Store, scope: GatewayScope, subject: &str) -> Result<Self> {
        let find =
            "SELECT amount FROM gateway_budgets WHERE tenant_id = $1 AND scope = $2 AND subject IN ($3, '')
            ORDER BY subject DESC";
        let limit = store.sql(find).bind(scope as i64).bind(subject).value().await?;
        Ok(Self { scope, subject: subject.into(), name: account_name(scope, subject), limit })
    }

    pub async fn is_spent(&self, store: &mut Store) -> Result<bool> {
        let Some(limit) = self.limit else { return Ok(false) };
        Ok(spent(store, &self.name).await? >= limit)
    }

    pub fn refusal(&self) -> String {
        let (whose, flag) = match self.scope {
            GatewayScope::Tenant => ("the team's monthly", ""),
            GatewayScope::Person => ("the person's monthly", " --person NAME"),
            GatewayScope::Task => ("the task's", " --task ID"),
        };
        let limit = dollars(self.limit.unwrap_or_default());
        format!(
            "{whose} budget of ${limit} is spent: raise it in Settings, or with `belay gateway budget set USD{flag}`"
        )
    }
}

pub fn account_name(scope: GatewayScope, subject: &str) -> String {
    match scope {
        GatewayScope::Task => format!("task {subject}"),
        _ => format!("{scope} {subject} {:.7}", jiff::Timestamp::now().to_string()),
    }
}

pub async fn spent(store: &mut Store, account: &str) -> Result<Money> {
    let find = "SELECT amount FROM gateway_spend WHERE tenant_id = $1 AND account = $2";
    Ok(store.sql(find).bind(account).value().await?.unwrap_or_default())
}

pub async fn spend(store: &mut Store, account: &str, amount: Money) -> Result<()> {
    let add = "INSERT INTO gateway_spend (tenant_id, account, amount) VALUES ($1, $2, $3)
        ON CONFLICT (tenant_id, account) DO UPDATE SET amount = gateway_spend.amount + $3";
    store.sql(add).bind(account).bind(amount).run().await.map(drop)
}

/// Whether the task's own budget allows no further turn.
pub async fn is_spent(store: &mut Store, task: &str) -> Result<bool> {
    Account::of(store, GatewayScope::Task, task).await?.is_spent(store).await
}

pub async fn list(store: &mut Store, caller: &Caller) -> Result<Vec<GatewayBudget>> {
    let all =
        "SELECT scope, subject, amount FROM gateway_budgets WHERE tenant_id = $1 ORDER BY scope, subject";
    let (people, mut budgets) = (keys::plans(store, caller).await?, Vec::new());
    for (scope, subject, amount) in store.sql(all).rows::<(i64, String, Money)>().await? {
        let Ok(scope) = GatewayScope::try_from(scope as i32) else { continue };
        let name = match scope {
            GatewayScope::Tenant => Some("the team".into()),
            _ if subject.is_empty() => Some(format!("each {scope}")),
            GatewayScope::Person => {
                people.iter().find(|plan| plan.person_id == subject).map(|plan| plan.name.clone())
            }
            GatewayScope::Task => crate::error::refusal(Record::find_for(store, caller, &subject).await)?
                .ok()
                .map(|found| found.task.title),
        };
        let Some(name) = name else { continue };
        let spent_usd = dollars(spent(store, &account_name(scope, &subject)).await?);
        budgets.push(GatewayBudget {
            scope: scope.into(),
            subject,
            limit_usd: Some(dollars(amount)),
            spent_usd,
            name,
        });
    }
    Ok(budgets)
}

pub async fn set(write: &mut Write, caller: &Caller, wanted: GatewayBudget) -> Result<Empty> {
    let (scope, subject) = (wanted.scope(), subject(write, caller, &wanted).await?);
    let change = match wanted.limit_usd {
        None => write
            .sql("DELETE FROM gateway_budgets WHERE tenant_id = $1 AND scope = $2 AND subject = $3")
            .bind(scope as i64)
            .bind(&subject),
        Some(limit) if (0.0..=MOST_DOLLARS).contains(&limit) => {
            let set =
                "INSERT INTO gateway_budgets (tenant_id, scope, subject, amount) VALUES ($1, $2, $3, $4)
                ON CONFLICT (tenant_id, scope, subject) DO UPDATE SET amount = $4";
            write.sql(set).bind(scope as i64).bind(&subject).bind(money(limit))
        }
        Some(limit) => {
            return Err(Failure::invalid(format!(
                "the budget is {limit}: give dollars from 0 to {MOST_DOLLARS}"
            )));
        }
    };
    change.run().await?;
    pause::resume(write, scope, &subject).await?;
    Ok(Empty {})
}

/// The id of whom the budget is for, if the caller may set it.
async fn subject(store: &mut Store, caller: &Caller, wanted: &GatewayBudget) -> Result<String> {
    let given = wanted.subject.trim();
    match wanted.scope() {
        GatewayScope::Task if !given.is_empty() => {
            let task = Record::find_for(store, caller, given).await?.task;
            tasks::access::require_keeper(store, caller, &task, "budget").await?;
            Ok(task.id)
        }
        _ if caller.role != Role::Admin => Err(Failure::forbidden("only an admin sets this budget: ask one")),
        GatewayScope::Person if !given.is_empty() => Ok(accounts::find_member(store, given).await?.id),
        _ => Ok(String::new()),
    }
}
