//! Other products that run Claude Code, measured as `calls` and `footprint` measure Belay. Needs Linux.

mod leashd;
mod vibe_kanban;

use std::{
    net::TcpListener,
    time::{Duration, Instant},
};

use belay_harness::{API_KEY, Belay, Call, Model, Process, Reply, Repo, Signal, within};
use reqwest::Client;
use tokio::time::{sleep, timeout};

use crate::{
    alone::{self, Calls},
    calls, footprint,
    report::{self, Samples},
};

trait Peer {
    const NAME: &str;

    /// Writes its settings, and returns the command that serves on the site's port.
    fn server(site: &Site) -> Call;

    /// Runs one turn with one client following, and returns the path from which its own page loads the transcript.
    async fn turn(site: &Site) -> String;
}

pub async fn run() {
    measure::<leashd::Leashd>().await;
    measure::<vibe_kanban::VibeKanban>().await;
}

async fn measure<P: Peer>() {
    start_and_session::<P>().await;
    compare::<P>("an allowed file read", calls::read).await;
    compare::<P>("an allowed command", calls::command).await;
}

async fn start_and_session<P: Peer>() {
    let name = P::NAME;
    let site = Site::new(Model::start([footprint::long_session()]).await);
    let (mut server, mut starts) = (site.start(P::server(&site)).await, Samples::default());
    for _ in 0..footprint::ROUNDS {
        server.signal(Signal::TERM);
        server.finish().await;
        let command = P::server(&site);
        let began = Instant::now();
        server = site.start(command).await;
        starts.push(began.elapsed());
    }
    report::median(&format!("{name} to ready, warm"), &starts, "");
    report::figure(&format!("{name} idle"), footprint::memory(&server), "");

    let before = footprint::processor_seconds(&server);
    let transcript = within("the peer's turn", P::turn(&site)).await;
    let used = footprint::processor_seconds(&server) - before;
    assert_eq!(site.model.tool_results().iter().filter(|result| !result.is_error).count(), 100);
    let measure = format!("{name}: processor time for 10,000 deltas over 100 tool turns");
    report::figure(&measure, format_args!("{used:.2} s"), "");
    report::figure(&format!("{name} after that session"), footprint::memory(&server), "");
    let kilobytes = site.get(&transcript).await.len() as f64 / 1000.0;
    report::figure(&format!("{name}: opening that transcript"), format_args!("{kilobytes:.1} kB"), "");
}

async fn compare<P: Peer>(measure: &str, call: fn(usize) -> Reply) {
    let [mut direct, mut through] = <[Samples; 2]>::default();
    for _ in 0..calls::ROUNDS {
        let site = Site::new(Model::start((0..calls::CALLS).map(call)).await);
        let model = Model::start((0..calls::CALLS).map(call)).await;
        alone::turn(&model, site.repo.path(), Calls::Unasked).await;
        direct.extend(calls::intervals(&model));

        let _server = site.start(P::server(&site)).await;
        within("the peer's turn", P::turn(&site)).await;
        through.extend(calls::intervals(&site.model));
    }
    report::beside(&format!("{}: {measure}", P::NAME), 50, &direct, &through, "");
}

/// Where a peer runs: a home folder, a repository, a model and a port. Belay itself is not started.
struct Site {
    machine: Belay,
    repo: Repo,
    model: Model,
    port: String,
    http: Client,
}

impl Site {
    fn new(model: Model) -> Self {
        let machine = crate::machine();
        let repo = calls::repo(&machine);
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
        let http = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        Self { machine, repo, model, port, http }
    }

    /// The program that `variable` names.
    fn program(&self, variable: &str) -> Call {
        let program = std::env::var(variable).expect("run scripts/bench, which installs the peers");
        let mut command = self.machine.program(program);
        command.envs(alone::environment(&self.model)).env("TMPDIR", self.machine.root());
        // The model refuses to be a proxy, which stops any report or download that has no switch.
        command.envs([("HTTPS_PROXY", self.model.url()), ("NO_PROXY", "127.0.0.1,localhost")]);
        Call::new(command)
    }

    /// Ready means answering: leashd says that it is ready before it listens.
    async fn start(&self, command: Call) -> Process {
        let server = command.spawn();
        let answers = async {
            while self.http.get(self.url("/api/health")).send().await.is_err() {
                sleep(Duration::from_millis(1)).await;
            }
        };
        let ready = timeout(Duration::from_secs(60), answers).await;
        assert!(ready.is_ok(), "the peer did not start: {}{}", server.stdout(), server.stderr());
        server
    }

    fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    async fn get(&self, path: &str) -> String {
        let reply = self.http.get(self.url(path)).header("x-api-key", API_KEY).send().await.unwrap();
        reply.error_for_status().unwrap().text().await.unwrap()
    }
}

impl Drop for Site {
    /// leashd's agents outlive it, in tmux, and Vibe Kanban's worktrees are outside the home folder.
    fn drop(&mut self) {
        belay_harness::kill_programs(belay_harness::programs_in(self.machine.root()));
        let worktrees = self.repo.git(&["worktree", "list", "--porcelain"]);
        for added in worktrees.lines().filter_map(|line| line.strip_prefix("worktree ")).skip(1) {
            self.repo.git(&["worktree", "remove", "--force", added]);
        }
    }
}
