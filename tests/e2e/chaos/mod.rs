//! Scripted agents work and people answer them while faults strike in a seeded order. Afterwards nothing may be
//! lost, repeated or left behind. docs/testing.md lists the faults.

mod faults;
mod invariants;
mod node_log;
mod team;

use std::{env, time::Instant};

use belay_harness::{Postgres, until};
use faults::Victim;
use team::Team;
use tokio_util::sync::CancellationToken;

#[tokio::test]
async fn faults_lose_nothing_on_sqlite() {
    weather_a_storm(None).await;
}

#[tokio::test]
async fn faults_lose_nothing_on_postgres() {
    weather_a_storm(Some(Postgres::start().await)).await;
}

async fn weather_a_storm(postgres: Option<Postgres>) {
    let setting = |name: &str, default: u64| env::var(name).map_or(default, |given| given.parse().unwrap());
    // Each database gets half of the faults, in an order of its own.
    let seed = setting("BELAY_TEST_SEED", 1) * 2 + u64::from(postgres.is_some());
    let plan = faults::plan(seed, setting("BELAY_TEST_FAULTS", 20).div_ceil(2) as usize);
    let (database, began) = (if postgres.is_some() { "Postgres" } else { "SQLite" }, Instant::now());

    let mut victim = Victim::start(postgres).await;
    let mut team = Team::new(&victim.belay);
    let calm = CancellationToken::new();
    let storm = async {
        victim.log.until_the_server_has_more().await;
        for (number, blow) in plan.iter().enumerate() {
            println!("{database}, fault {number} at {:.1?}: {blow:?}", began.elapsed());
            victim.suffer(blow).await;
        }
        calm.cancel();
    };
    tokio::join!(storm, team.keep_busy(&calm));
    until("every task to be completed", async || team.wind_down().await).await;

    let checked = invariants::check(&victim, &mut team).await;
    println!("{database}: {} faults in {:.0?}, and nothing lost of {checked:?}", plan.len(), began.elapsed());
}
