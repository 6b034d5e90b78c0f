//! Lists and searches among 100,000 tasks, on each kind of database.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    time::Instant,
};

use belay_harness::{Belay, Postgres};
use belay_proto::{
    CreateTask, ListTasks, Ref, SearchTasks, SimilarTasks, Snoozed, TaskFilter, TaskOrder, TaskStatus,
};
use futures::{StreamExt, future::join_all, stream};

use crate::report::{self, Samples};

const TASKS: usize = 100_000;
const ROUNDS: usize = 60;
const GOAL: &str = "≤ 50 ms";
const VOCABULARY: f64 = 20_000.0;

pub async fn run() {
    let tasks = std::env::var("BELAY_BENCH_TASKS").map_or(TASKS, |count| count.parse().unwrap());
    let unlimited = || crate::machine().env("BELAY_RATE_LIMIT", "0");
    let belay = unlimited().up().await;
    fill(&belay, tasks).await;
    measure(&format!("{tasks} tasks on SQLite"), tasks, &belay).await;

    let exported = belay.cli(&["server", "export", "all.belay"]).json().await;
    let postgres = Postgres::start().await;
    let moved = unlimited().env("BELAY_DATABASE", postgres.url());
    moved.cli(&["server", "import", exported["file"].as_str().unwrap()]).ok().await;
    measure(&format!("{tasks} tasks on Postgres"), tasks, &moved.up().await).await;
}

/// Made-up words, each about as frequent as one over its rank, like real ones without the fillers. The commonest is
/// in a third of all tasks.
fn words(seed: usize, count: usize) -> String {
    let word = |at: usize| {
        let mut hasher = DefaultHasher::new();
        (seed, count, at).hash(&mut hasher);
        let chance = hasher.finish() as f64 / u64::MAX as f64;
        let rank = (10.0 * (VOCABULARY / 10.0).powf(chance)) as usize;
        let syllable = |digit: char| {
            ["ba", "do", "ki", "lu", "mo", "na", "pi", "ro", "tu", "va"][digit as usize - '0' as usize]
        };
        rank.to_string().chars().rev().map(syllable).collect::<String>()
    };
    (0..count).map(word).collect::<Vec<_>>().join(" ")
}

async fn fill(belay: &Belay, count: usize) {
    let api = belay.api();
    let add = async |number: usize| {
        let wanted = CreateTask {
            title: words(number, 6),
            description: words(number, 25),
            priority: Some(number as i32 % 4),
            labels: vec![format!("team-{}", number % 23)],
            ..Default::default()
        };
        let id = api.tasks().create(wanted).await.unwrap().into_inner().id;
        if !number.is_multiple_of(5) {
            api.tasks().complete(Ref { id }).await.unwrap();
        }
    };
    stream::iter(0..count).for_each_concurrent(4, &add).await;
}

async fn measure(setting: &str, count: usize, belay: &Belay) {
    let api = belay.api();
    let board = async |labels: &[String]| {
        use TaskStatus::*;
        let lanes: [(&[TaskStatus], _); 5] = [
            (&[NotStarted], TaskOrder::Priority),
            (&[AgentWorking, Triaging, AgentLearning], TaskOrder::Priority),
            (&[ReadyForReview], TaskOrder::Priority),
            (&[Completed], TaskOrder::Updated),
            (&[Cancelled, Failed], TaskOrder::Updated),
        ];
        let lane = async |(statuses, order): (&[TaskStatus], TaskOrder)| {
            let statuses = statuses.iter().map(|&status| status.into()).collect();
            let filter = TaskFilter {
                statuses,
                labels: labels.into(),
                snoozed: Snoozed::Hidden.into(),
                ..Default::default()
            };
            let wanted = ListTasks {
                filter: Some(filter),
                order: order.into(),
                limit: 50,
                count: true,
                ..Default::default()
            };
            api.tasks().list(wanted).await.unwrap().into_inner().tasks.len()
        };
        join_all(lanes.map(&lane)).await.into_iter().sum::<usize>()
    };
    time(&format!("A board page (five columns, counted), {setting}"), async |_| board(&[]).await).await;
    time(&format!("The same for one label, {setting}"), async |round| {
        board(&[format!("team-{}", round % 23)]).await
    })
    .await;
    time(&format!("A search for one to three words, {setting}"), async |round| {
        let title = words(round, 6);
        let query = title.split(' ').take(round % 3 + 1).collect::<Vec<_>>().join(" ");
        api.tasks().search(SearchTasks { query, ..Default::default() }).await.unwrap().into_inner().hits.len()
    })
    .await;
    time(&format!("Tasks similar to eight words, {setting}"), async |round| {
        let wanted = SimilarTasks { text: words(count + round, 8), ..Default::default() };
        api.tasks().similar(wanted).await.unwrap().into_inner().hits.len()
    })
    .await;
    dashboard(setting, belay).await;
}

async fn dashboard(setting: &str, belay: &Belay) {
    let mut samples = Samples::default();
    for _ in 0..5 {
        let began = Instant::now();
        belay.cli(&["dashboard", "--days", "90"]).ok().await;
        samples.push(began.elapsed());
    }
    report::median(&format!("`belay dashboard` over 90 days, {setting}"), &samples, "");
}

/// `call` returns how many tasks it found.
async fn time(measure: &str, call: impl AsyncFn(usize) -> usize) {
    let mut samples = Samples::default();
    for round in 0..ROUNDS {
        let began = Instant::now();
        assert!(call(round).await > 0, "{measure} found nothing");
        samples.push(began.elapsed());
    }
    let figures = format!("{:.1} ms / {:.1} ms", samples.percentile(50), samples.percentile(95));
    report::figure(&format!("{measure}, p50 / p95"), figures, GOAL);
}
