//! Has the database add recorded activity up, so that a long period takes no more memory than a short one.

use std::{cmp::Reverse, ops::Range};

use belay_proto::{AskingRule, WorkFigures, WorkSlice};

use crate::{
    db::{Statement, Store},
    error::Result,
};

const RULES: usize = 10;

/// The activity that the reader asked for and may see, each row with the key of its slice.
macro_rules! seen {
    () => {
        "SELECT activity.task_id, activity.kind, amount,
            CASE $7 WHEN 'agent' THEN activity.agent_id WHEN 'person' THEN person_id WHEN 'rule' THEN rule ELSE '' END
                AS slice
        FROM task_activity AS activity JOIN tasks ON tasks.tenant_id = $1 AND tasks.id = activity.task_id
        WHERE activity.tenant_id = $1 AND activity.at >= $2 AND activity.at < $3
            AND $4 IN ('', activity.agent_id) AND $5 IN ('', person_id) AND (audience = '' OR audience LIKE $6)
            AND tasks.kind >= 0"
    };
}

const SUMS: &str = concat!(
    "SELECT slice,
        COUNT(DISTINCT task_id) FILTER (WHERE kind IN ('started', 'asked', 'succeeded', 'failed')) AS worked,
        COUNT(*) FILTER (WHERE kind = 'succeeded') AS succeeded,
        COUNT(*) FILTER (WHERE kind = 'failed') AS failed,
        COUNT(*) FILTER (WHERE kind = 'asked') AS asked,
        COUNT(*) FILTER (WHERE kind = 'completed_by_hand') AS by_hand,
        COUNT(*) FILTER (WHERE kind = 'completed_with_help') AS with_help,
        COUNT(*) FILTER (WHERE kind = 'completed_unaided') AS unaided,
        SUM(CASE kind WHEN 'spent' THEN amount ELSE 0.0 END) AS spent
    FROM (",
    seen!(),
    ") AS seen GROUP BY slice"
);

/// The median and the 90th percentile, by nearest rank.
const REVIEWS: &str = concat!(
    "SELECT slice, MIN(amount) FILTER (WHERE place * 2 >= peers), MIN(amount) FILTER (WHERE place * 10 >= peers * 9)
    FROM (SELECT slice, amount, ROW_NUMBER() OVER (PARTITION BY slice ORDER BY amount) AS place,
            COUNT(*) OVER (PARTITION BY slice) AS peers
        FROM (",
    seen!(),
    " AND activity.kind = 'first_review') AS seen) AS ranked GROUP BY slice"
);

const ASKING: &str = concat!(
    "SELECT slice, COUNT(*) FILTER (WHERE kind = 'asked'), COUNT(*) FILTER (WHERE kind = 'allowed') FROM (",
    seen!(),
    " AND activity.kind IN ('asked', 'allowed')) AS seen GROUP BY slice"
);

/// What to add up. An empty id stands for all.
pub struct Scope {
    pub time: Range<i64>,
    pub agent_id: String,
    pub person_id: String,
    /// The reader's `privacy::pattern`.
    pub audience: String,
}

#[derive(Clone, Copy)]
pub enum By {
    Nothing,
    Agent,
    Person,
    Rule,
}

#[derive(sqlx::FromRow)]
struct Sums {
    slice: String,
    worked: i64,
    succeeded: i64,
    failed: i64,
    asked: i64,
    by_hand: i64,
    with_help: i64,
    unaided: i64,
    spent: f64,
}

impl Scope {
    fn read<'a>(&self, store: &'a mut Store, sql: &'static str, by: By) -> Statement<'a> {
        let key = match by {
            By::Nothing => "",
            By::Agent => "agent",
            By::Person => "person",
            By::Rule => "rule",
        };
        let read = store.sql(sql).bind(self.time.start).bind(self.time.end);
        read.bind(&self.agent_id).bind(&self.person_id).bind(&self.audience).bind(key)
    }

    async fn figures(&self, store: &mut Store, by: By) -> Result<Vec<(String, WorkFigures)>> {
        let sums: Vec<Sums> = self.read(store, SUMS, by).rows().await?;
        if sums.is_empty() {
            return Ok(Vec::new());
        }
        let reviews: Vec<(String, f64, f64)> = self.read(store, REVIEWS, by).rows().await?;
        let slice = |sums: Sums| {
            let review = reviews.iter().find(|(slice, ..)| *slice == sums.slice);
            let figures = WorkFigures {
                tasks_worked: sums.worked as u32,
                runs_succeeded: sums.succeeded as u32,
                runs_failed: sums.failed as u32,
                prompts: sums.asked as u32,
                completed: (sums.by_hand + sums.with_help + sums.unaided) as u32,
                completed_by_agents: (sums.with_help + sums.unaided) as u32,
                completed_unaided: sums.unaided as u32,
                cost_usd: sums.spent,
                median_review_ms: review.map(|&(_, median, _)| median as u64),
                p90_review_ms: review.map(|&(.., p90)| p90 as u64),
            };
            (sums.slice, figures)
        };
        Ok(sums.into_iter().map(slice).collect())
    }

    pub async fn total(&self, store: &mut Store) -> Result<WorkFigures> {
        Ok(self.figures(store, By::Nothing).await?.pop().unwrap_or_default().1)
    }

    /// With the most completions first.
    pub async fn slices(
        &self,
        store: &mut Store,
        by: By,
        label: impl Fn(&str) -> String,
    ) -> Result<Vec<WorkSlice>> {
        let figures = self.figures(store, by).await?.into_iter();
        let mut slices = Vec::from_iter(
            figures.map(|(key, figures)| WorkSlice { label: label(&key), figures: Some(figures) }),
        );
        slices
            .sort_by_key(|slice| (Reverse(slice.figures.unwrap_or_default().completed), slice.label.clone()));
        Ok(slices)
    }

    pub async fn rules(&self, store: &mut Store) -> Result<Vec<AskingRule>> {
        let mut counts: Vec<(String, i64, i64)> = self.read(store, ASKING, By::Rule).rows().await?;
        counts.sort_by_key(|(rule, asked, _)| (Reverse(*asked), rule.clone()));
        // An answer may be to a request from before the period.
        let rule = |(rule, asked, allowed): (String, i64, i64)| {
            (asked > 0).then(|| AskingRule {
                rule,
                prompts: asked as u32,
                allowed: allowed.min(asked) as u32,
            })
        };
        Ok(counts.into_iter().filter_map(rule).take(RULES).collect())
    }
}
