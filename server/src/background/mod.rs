//! Work that no call asks for: the event bus's consumers, and jobs on timers. One replica, the leader, runs it all.

pub mod jobs;

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};

use self::jobs::Job;
use crate::{
    app::App,
    db::Lead,
    error::{Failure, Result},
    events::{self, Consumer},
};

/// How long consumers get to stop.
const WIND_DOWN: Duration = Duration::from_millis(500);

fn consumers() -> Vec<Arc<dyn Consumer>> {
    let all: [Arc<dyn Consumer>; _] = [
        // A line each.
        Arc::new(crate::push::Enqueue),
        Arc::new(crate::connectors::Bridge),
        Arc::new(crate::heartbeat::FollowTasks),
        Arc::new(crate::sources::WriteBack),
        Arc::new(crate::tools::TellParents),
        Arc::new(crate::webhooks::Announce),
    ];
    all.into()
}

fn jobs() -> Vec<Arc<dyn Job>> {
    let all: [Arc<dyn Job>; _] = [
        // A line each.
        Arc::new(crate::push::Deliver::default()),
        Arc::new(crate::recurrences::MakeDue),
        Arc::new(crate::scheduler::EndSnooze),
        Arc::new(crate::gateway::NewMonth),
        Arc::new(crate::heartbeat::Beat),
        Arc::new(crate::heartbeat::Glance),
        Arc::new(crate::sources::SyncIssues),
        Arc::new(crate::review::CleanUp),
        Arc::new(crate::webhooks::Deliver),
    ];
    all.into()
}

/// Returns once the server stops, and the consumers have.
pub async fn run(app: App) {
    while let Some(mut lead) = app.stopping.run_until_cancelled(Lead::take(&app.db)).await {
        let (ending, mut work) = (app.stopping.child_token(), JoinSet::new());
        for consumer in consumers() {
            work.spawn(events::consume(app.clone(), consumer, ending.clone()));
        }
        for job in jobs() {
            work.spawn(ending.clone().run_until_cancelled_owned(jobs::work(app.clone(), job)).map(drop));
        }
        if ending.run_until_cancelled(lead.lost()).await.is_some() {
            tracing::warn!("lost the lead among replicas, and stopped background work");
        }
        ending.cancel();
        timeout(WIND_DOWN, async { while work.join_next().await.is_some() {} }).await.ok();
    }
}

/// Tries until the step succeeds.
pub async fn persist<T, F: Future<Output = Result<T>>>(name: &str, step: impl Fn() -> F) -> T {
    let mut failures = 0;
    loop {
        match contained(step()).await {
            Ok(value) => return value,
            Err(failure) => tracing::warn!("{name} failed, and will try again: {failure}"),
        }
        failures += 1;
        sleep(pause_after(failures.min(8))).await;
    }
}

/// Turns a panic into a failure, so that it stops nothing else.
pub async fn contained<T>(step: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(step).catch_unwind().await.unwrap_or_else(|_| Err(Failure::not_now("it panicked")))
}

/// 200 ms after the first failure, and twice as long after each further one, up to 7 minutes.
pub fn pause_after(failures: u32) -> Duration {
    Duration::from_millis(100 << failures.min(12))
}
