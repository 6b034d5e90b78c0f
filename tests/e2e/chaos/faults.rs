//! What can go wrong, and the machine that it happens to.

use std::{any::Any, collections::VecDeque, iter, time::Duration};

use belay_harness::{Belay, Clock, FullDisk, Postgres, Signal, Viewer, kill_programs, programs_in, until};
use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{Config, RngSeed, TestRunner},
};
use tokio::time::sleep;

use super::node_log::NodeLog;

/// Older ones hang up.
const DEAF_VIEWERS: usize = 8;

#[derive(Debug, Clone, Copy)]
enum Fault {
    KillServer,
    KillNode,
    KillAgents,
    CutLink,
    StallLink,
    /// What was on its way is lost.
    StallThenCutLink,
    /// Postgres crashes and restarts. With SQLite, the server's disk is full.
    LoseDatabase,
    FillNodesDisk,
    SetClock {
        hours_ahead: i32,
    },
    AddDeafViewer,
}

#[derive(Debug)]
pub struct Blow {
    fault: Fault,
    after: Duration,
    lasts: Duration,
    /// Otherwise the next one strikes while Belay is still recovering from this.
    lets_recover: bool,
}

/// Each ten in a row have every kind of fault.
pub fn plan(seed: u64, count: usize) -> Vec<Blow> {
    use Fault::*;
    let faults = (-48..48).prop_map(|hours_ahead| {
        let kills = [KillServer, KillNode, KillAgents];
        let outages = [CutLink, StallLink, StallThenCutLink, LoseDatabase, FillNodesDisk];
        [&kills[..], &outages, &[SetClock { hours_ahead }, AddDeafViewer]].concat()
    });
    let millis = |range: std::ops::Range<u64>| range.prop_map(Duration::from_millis);
    let timings = prop::collection::vec((millis(0..300), millis(20..300), any::<bool>()), 10);
    let round = (faults.prop_shuffle(), timings);
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() });
    iter::repeat_with(|| round.new_tree(&mut runner).unwrap().current())
        .flat_map(|(faults, timings)| iter::zip(faults, timings))
        .map(|(fault, (after, lasts, lets_recover))| Blow { fault, after, lasts, lets_recover })
        .take(count)
        .collect()
}

pub struct Victim {
    pub belay: Belay,
    pub log: NodeLog,
    postgres: Option<Postgres>,
    clock: Clock,
    deaf_viewers: VecDeque<Box<dyn Any>>,
}

impl Victim {
    pub async fn start(postgres: Option<Postgres>) -> Self {
        let mut belay = crate::machine().with_only(&["git", "bwrap", "bash", "sh", "rm"]);
        if let Some(postgres) = &postgres {
            belay = belay.env("BELAY_DATABASE", postgres.url());
        }
        let (belay, clock) = Clock::install(belay);
        let belay = belay.halves().await;
        belay.add_scripted().await;
        Self { log: NodeLog::keep(&belay), belay, postgres, clock, deaf_viewers: VecDeque::new() }
    }

    pub fn halves(&self) -> [u32; 2] {
        [self.belay.process().pid(), self.belay.node().pid()]
    }

    pub async fn suffer(&mut self, blow: &Blow) {
        sleep(blow.after).await;
        let [server, node] = self.halves();
        let (belay, outage) = (&mut self.belay, || sleep(blow.lasts));
        match (blow.fault, &self.postgres) {
            (Fault::KillServer, _) => {
                belay.restart().await;
                Clock::clean_up_after(server);
            }
            (Fault::KillNode, _) => {
                belay.stop_node(Signal::KILL).await;
                Clock::clean_up_after(node);
                belay.spawn_node().await;
            }
            (Fault::KillAgents, _) => {
                let workspaces = belay.belay_home().join("workspaces");
                let running = async || Some(programs_in(&workspaces)).filter(|pids| !pids.is_empty());
                kill_programs(until("an agent to kill", running).await);
            }
            (Fault::CutLink | Fault::StallLink | Fault::StallThenCutLink, _) => {
                if !matches!(blow.fault, Fault::CutLink) {
                    belay.link().stall();
                    outage().await;
                }
                if !matches!(blow.fault, Fault::StallLink) {
                    belay.link().cut();
                    outage().await;
                }
                belay.link().restore();
            }
            (Fault::LoseDatabase, Some(postgres)) => {
                postgres.crash().await;
                postgres.resume().await;
            }
            (Fault::LoseDatabase, None) => {
                let _full = FullDisk::new(belay.process(), belay.root());
                outage().await;
            }
            (Fault::FillNodesDisk, _) => {
                let _full = FullDisk::new(belay.node(), belay.root());
                outage().await;
            }
            (Fault::SetClock { hours_ahead }, _) => {
                self.clock.set_ahead(hours_ahead);
                self.log.until_stamped(hours_ahead).await;
            }
            (Fault::AddDeafViewer, _) => {
                let open = async || {
                    Viewer::of(belay).with_small_buffer().open(self.log.newest_sessions()).await.ok()
                };
                self.deaf_viewers.push_front(Box::new(until("a viewer's socket", open).await));
                self.deaf_viewers.truncate(DEAF_VIEWERS);
            }
        }
        if blow.lets_recover {
            self.log.until_the_server_has_more().await;
        }
    }
}

impl Drop for Victim {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.halves().into_iter().for_each(Clock::clean_up_after);
        }
    }
}
