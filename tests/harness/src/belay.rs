//! One user's machine in a temporary folder, and the Belay processes that run on it.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

use crate::{Api, Call, Link, Output, Process, Repo, Signal, until};

/// A new node asks each agent program for its version, which takes seconds. One test's answers serve the rest.
static VERSIONS: OnceLock<String> = OnceLock::new();
const VERSIONS_FILE: &str = "node/versions.json";

pub struct Belay {
    binary: PathBuf,
    env: BTreeMap<String, OsString>,
    /// The subcommand and flags of the process that holds the server.
    server_args: Vec<String>,
    /// `belay up` or `belay server`.
    server: Option<Process>,
    node: Option<Process>,
    link: Option<Link>,
    ended: Vec<Process>,
    /// Kept across restarts once the first start has chosen a port.
    listen: String,
    sign_in_link: String,
    root: PathBuf,
    _folder: TempDir,
}

impl Belay {
    /// Starts nothing. Pass `env!("CARGO_BIN_EXE_belay")`; `BELAY_TEST_BINARY` overrides it.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let folder = tempfile::Builder::new().prefix("belay-").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::create_dir(root.join("home")).unwrap();
        let agents = env::var_os("BELAY_TEST_AGENTS").map(PathBuf::from);
        let agents =
            agents.unwrap_or_else(|| env::home_dir().unwrap().join(".cache/belay/agents/node_modules/.bin"));
        let path =
            env::join_paths([agents].into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap())));
        let belay = Self {
            binary: env::var_os("BELAY_TEST_BINARY").map_or(binary.into(), PathBuf::from),
            env: BTreeMap::new(),
            server_args: Vec::new(),
            server: None,
            node: None,
            link: None,
            ended: Vec::new(),
            listen: "127.0.0.1:0".into(),
            sign_in_link: String::new(),
            root,
            _folder: folder,
        };
        let (home, belay_home) = (belay.home(), belay.belay_home());
        belay
            .env("PATH", path.unwrap())
            .env("HOME", home)
            .env("BELAY_HOME", belay_home)
            .env("BELAY_KEYRING", "false")
    }

    /// A variable for every process from now on, such as the setting `BELAY_SANDBOX`.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.into(), value.as_ref().into());
        self
    }

    /// Leaves only these programs on PATH.
    pub fn with_only(self, programs: &[&str]) -> Self {
        let bin = self.root.join("bin");
        fs::create_dir_all(&bin).unwrap();
        for program in programs {
            let found = which::which_in(program, Some(&self.env["PATH"]), &self.root).expect(program);
            std::os::unix::fs::symlink(found, bin.join(program)).unwrap();
        }
        self.env("PATH", bin)
    }

    /// Runs `belay up`, and returns when it is ready.
    pub async fn up(self) -> Self {
        self.start(&["up"]).await
    }

    /// Runs `up` or `server` with these flags, and returns when it is ready.
    pub async fn start(mut self, args: &[&str]) -> Self {
        VERSIONS.get().into_iter().for_each(|versions| self.write(VERSIONS_FILE, versions));
        self.server_args = args.iter().map(|&arg| arg.into()).collect();
        self.restart().await;
        self
    }

    /// Runs `belay server` and `belay node`, joined by [`Self::link`].
    pub async fn halves(self) -> Self {
        let mut belay = self.start(&["server"]).await;
        belay.link = Some(Link::to(&belay.listen).await);
        belay.start_node().await;
        belay
    }

    /// Starts `belay up` or `belay server` again on the same port, after SIGKILL if it still runs.
    pub async fn restart(&mut self) {
        if self.server.is_some() {
            self.kill().await;
        }
        let args: Vec<_> = self.server_args.iter().map(String::as_str).collect();
        let server = self.cli(&args).args(&["--listen", &self.listen, "--json"]).spawn();
        let ready: Value = serde_json::from_str(&server.until_prints("\n").await).unwrap();
        self.listen = ready["url"].as_str().unwrap().trim_start_matches("http://").into();
        self.sign_in_link = ready["sign_in_link"].as_str().unwrap_or_default().into();
        self.server = Some(server);
    }

    /// SIGKILL to `belay up` or `belay server`.
    pub async fn kill(&mut self) {
        self.stop(Signal::KILL).await;
    }

    /// Signals `belay up` or `belay server`, and waits for its end.
    pub async fn stop(&mut self, signal: Signal) -> Output {
        let server = self.server.take().expect("the server runs");
        self.end(server, signal).await
    }

    /// Runs `belay node`, and returns when it is online.
    pub async fn start_node(&mut self) {
        self.until_node_online(false).await;
        self.spawn_node().await;
        self.until_node_online(true).await;
    }

    /// Runs `belay node`, and returns when it has opened its state, whether or not the server answers.
    pub async fn spawn_node(&mut self) {
        let server = self.link.as_ref().map_or("", Link::url);
        self.node = Some(self.cli(&["node"]).env("BELAY_SERVER", server).spawn());
        self.node().until_notes("This node works for").await;
    }

    pub fn node(&self) -> &Process {
        self.node.as_ref().expect("a node runs by itself")
    }

    /// Signals `belay node`, and waits for its end.
    pub async fn stop_node(&mut self, signal: Signal) -> Output {
        let node = self.node.take().expect("a node runs by itself");
        self.end(node, signal).await
    }

    pub async fn until_node_online(&self, online: bool) {
        until(&format!("the node to be online: {online}"), async || {
            let status = self.cli(&["status"]).json().await;
            (status["nodes"][0]["online"].as_bool().unwrap_or(false) == online).then_some(())
        })
        .await;
    }

    pub fn link(&self) -> &Link {
        self.link.as_ref().expect("only `halves` has a link")
    }

    /// A call of the CLI, from the user's home folder.
    pub fn cli(&self, args: &[&str]) -> Call {
        Call::new(self.program(&self.binary)).args(args)
    }

    /// Any program, as this machine's user would start it.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(self.home());
        command
    }

    pub fn api(&self) -> Api {
        Api::new(&self.url(), &self.token())
    }

    /// The owner's bearer token.
    pub fn token(&self) -> String {
        let access = fs::read(self.belay_home().join("access.json")).expect("the server runs");
        serde_json::from_slice::<Value>(&access).unwrap()["user_token"].as_str().unwrap().into()
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.listen)
    }

    /// The one-time link of the latest start. `belay sign-in` makes more.
    pub fn sign_in_link(&self) -> &str {
        &self.sign_in_link
    }

    /// `belay up` or `belay server`.
    pub fn process(&self) -> &Process {
        self.server.as_ref().expect("the server runs")
    }

    pub fn binary(&self) -> &Path {
        &self.binary
    }

    /// Holds everything of this machine, and goes with it.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    pub fn belay_home(&self) -> PathBuf {
        self.root.join("belay")
    }

    /// Writes a file such as `config.yaml` or `policy.yaml` in Belay's home.
    pub fn write(&self, name: &str, content: &str) {
        let path = self.belay_home().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// A repository in the user's home folder.
    pub fn repo(&self, name: &str, files: &[(&str, &str)]) -> Repo {
        Repo::create(self.home().join(name), files)
    }

    /// All that the halves have printed, earlier runs included.
    pub fn logs(&self) -> String {
        self.ended
            .iter()
            .chain(&self.server)
            .chain(&self.node)
            .map(Process::log)
            .collect::<Vec<_>>()
            .join("\n")
    }

    async fn end(&mut self, mut process: Process, signal: Signal) -> Output {
        process.signal(signal);
        let output = process.finish().await;
        self.ended.push(process);
        output
    }
}

impl Drop for Belay {
    fn drop(&mut self) {
        let versions = fs::read_to_string(self.belay_home().join(VERSIONS_FILE)).unwrap_or_default();
        if versions.contains(".bin/opencode") && !versions.contains(":\"\"") {
            VERSIONS.get_or_init(|| versions);
        }
        if std::thread::panicking() {
            eprintln!("{}", self.logs());
        }
    }
}
