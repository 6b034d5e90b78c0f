//! A `TaskFilter` as a condition in SQL, for lists, searches and statistics alike.

use belay_proto::{Snoozed, TaskFilter, TaskStatus};

use super::{Record, fields};
use crate::{
    accounts, agents,
    auth::Caller,
    db::{Statement, Store},
    error::{Failure, Result},
    ids::now,
    privacy,
};

/// All but the statuses, as `$2` to `$12`. `Filter::bind` fills them in.
pub const CONDITION: &str = r"deleted = $2 AND kind >= 0 AND (audience = '' OR audience LIKE $3)
    AND ($4 < 0 OR urgency = $4) AND ($5 < 0 OR kind = $5) AND ($6 = '%' OR labels LIKE $6 ESCAPE '\')
    AND ($7 = '*' OR assignee_id = $7) AND ($8 = '*' OR agent_id = $8) AND ($9 = '*' OR parent_id = $9)
    AND ($10 = 0 OR due_rank >= $10) AND ($11 = 0 OR snoozed_until <= $11) AND ($12 = 0 OR snoozed_until > $12)";

/// Goes with `Filter::bind_with_statuses`.
pub const ANY_STATUS: &str = "$13 LIKE '% ' || status || ' %'";

pub struct Filter {
    pub statuses: Vec<TaskStatus>,
    pub deleted: bool,
    audience: String,
    urgency: Option<i64>,
    kind: Option<i64>,
    labels: String,
    assignee: Option<String>,
    agent: Option<String>,
    parent: Option<String>,
    due_rank: Option<i64>,
    snoozed: Snoozed,
}

impl Filter {
    pub async fn new(store: &mut Store, caller: &Caller, wanted: TaskFilter) -> Result<Self> {
        let is_wanted =
            |status: &TaskStatus| wanted.statuses.is_empty() || wanted.statuses().any(|of| of == *status);
        let escape = |label: &String| {
            format!("\n{}\n%", label.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_"))
        };
        let due = fields::due(&wanted.due_by)?;
        Ok(Self {
            statuses: TaskStatus::ALL.iter().copied().filter(is_wanted).collect(),
            deleted: false,
            audience: privacy::pattern(caller),
            urgency: wanted.priority.map(fields::priority).transpose()?.map(|priority| priority.urgency()),
            kind: wanted.kind.map(fields::kind).transpose()?.map(|kind| kind as i64),
            labels: format!("%{}", fields::labels(&wanted.labels)?.iter().map(escape).collect::<String>()),
            due_rank: (!due.is_empty()).then(|| due_rank(&due)),
            snoozed: wanted
                .snoozed
                .try_into()
                .map_err(|_| Failure::invalid("`snoozed` has an unknown value: choose another"))?,
            assignee: match wanted.assignee.as_deref() {
                Some("me") => Some(caller.person.clone()),
                Some(given) if !given.is_empty() => Some(accounts::find_member(store, given).await?.id),
                _ => wanted.assignee,
            },
            agent: match wanted.agent.as_deref() {
                Some(given) if !given.is_empty() => Some(agents::find(store, &caller.id, given).await?.id),
                _ => wanted.agent,
            },
            parent: match wanted.parent.as_deref() {
                Some(given) if !given.is_empty() => {
                    Some(Record::find_for(store, caller, given).await?.task.id)
                }
                _ => wanted.parent,
            },
        })
    }

    pub fn has_parent(&self) -> bool {
        self.parent.as_ref().is_some_and(|id| !id.is_empty())
    }

    pub fn bind<'a>(&self, statement: Statement<'a>) -> Statement<'a> {
        let or_any = |id: &Option<String>| id.clone().unwrap_or_else(|| "*".into());
        let now_if = |snoozed| if self.snoozed == snoozed { now() } else { 0 };
        statement
            .flag(self.deleted)
            .bind(&self.audience)
            .bind(self.urgency.unwrap_or(-1))
            .bind(self.kind.unwrap_or(-1))
            .bind(&self.labels)
            .bind(or_any(&self.assignee))
            .bind(or_any(&self.agent))
            .bind(or_any(&self.parent))
            .bind(self.due_rank.unwrap_or(0))
            .bind(now_if(Snoozed::Hidden))
            .bind(now_if(Snoozed::Only))
    }

    pub fn bind_with_statuses<'a>(&self, statement: Statement<'a>) -> Statement<'a> {
        let names: Vec<_> = self.statuses.iter().map(|status| status.name()).collect();
        self.bind(statement).bind(format!(" {} ", names.join(" ")))
    }
}

/// Each label between line breaks of its own. Since they are sorted, one LIKE can ask for several.
pub fn labels_column(labels: &[String]) -> String {
    labels.iter().flat_map(|label| ["\n", label, "\n"]).collect()
}

/// Higher is sooner, as every order of a list is highest first. No date is lowest of all.
pub fn due_rank(due: &str) -> i64 {
    -due.replace('-', "").parse().unwrap_or(99_999_999_i64)
}
