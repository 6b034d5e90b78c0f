//! Start-up, memory, processor time and the CLI. The figures from /proc need Linux.

use std::{fs, time::Instant};

use belay_harness::{Belay, Model, Process, Reply, Signal};
use belay_proto::{CreateTask, PageRequest};
use prost::Message;

use crate::report::{self, Samples};

pub const ROUNDS: usize = 15;

pub async fn run() {
    let halves = crate::machine().halves().await;
    crate::until_quiet(&halves).await;
    report::figure("`belay node` idle", memory(halves.node()), "≤ 12 MiB");
    report::figure("`belay server` idle", memory(halves.process()), "");
    drop(halves);

    let model = Model::start([]).await;
    let mut belay = crate::with_claude(&model).await;
    let mut starts = Samples::default();
    for _ in 0..ROUNDS {
        belay.stop(Signal::TERM).await;
        let began = Instant::now();
        belay.restart().await;
        starts.push(began.elapsed());
    }
    report::median("`belay up` to ready, warm", &starts, "≤ 20 ms");
    crate::until_quiet(&belay).await;
    report::figure("`belay up` idle", memory(belay.process()), "≤ 20 MiB");

    model.then([long_session()]);
    let before = processor_seconds(belay.process());
    let task = belay.start_task("Go", None).await;
    crate::until_finished(&mut crate::follow(&belay, &task).await).await;
    let used = processor_seconds(belay.process()) - before;
    report::figure(
        "Processor time for 10,000 deltas over 100 tool turns",
        format_args!("{used:.2} s"),
        "≤ 0.37 s",
    );
    report::figure("`belay up` after that session", memory(belay.process()), "");
    let newest = PageRequest { session_id: crate::start_of(&belay, &task).await.session_id, before_part: 0 };
    let page = belay.api().transcripts().page(newest).await.unwrap().into_inner();
    report::kilobytes("The page that opens that transcript", page.encoded_len() as f64, "≤ 40 kB");

    time_cli(&belay, "`belay status`", &["status"]).await;
    time_cli(&belay, "`belay logs` of that session", &["logs", &task]).await;
    time_cli(&belay, "`belay audit verify` of that session", &["audit", "verify"]).await;
    let mut tasks = belay.api().tasks();
    for number in 0..2000 {
        tasks.create(CreateTask { title: format!("Task {number}"), ..Default::default() }).await.unwrap();
    }
    time_cli(&belay, "`belay task list` of 2,000 tasks", &["task", "list"]).await;
}

/// 10,000 deltas over 100 tool turns.
pub fn long_session() -> Reply {
    Reply::new().text("word ".repeat(100)).chunk(5).bash("true").times(100)
}

async fn time_cli(belay: &Belay, measure: &str, args: &[&str]) {
    let mut samples = Samples::default();
    for _ in 0..ROUNDS {
        let began = Instant::now();
        belay.cli(args).ok().await;
        samples.push(began.elapsed());
    }
    report::median(measure, &samples, "");
}

pub fn about(process: &Process, file: &str) -> String {
    fs::read_to_string(format!("/proc/{}/{file}", process.pid())).unwrap()
}

pub fn memory(process: &Process) -> String {
    let status = about(process, "status");
    let mebibytes = |field| mebibytes(&status, field);
    format!("{:.1} MiB resident, {:.1} MiB of it private", mebibytes("VmRSS:"), mebibytes("RssAnon:"))
}

/// A field of a process's `status` file.
pub fn mebibytes(status: &str, field: &str) -> f64 {
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
}

/// User and system time, which proc_pid_stat(5) counts in hundredths of a second.
pub fn processor_seconds(process: &Process) -> f64 {
    let stat = about(process, "stat");
    let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
    fields.skip(11).take(2).map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
}
