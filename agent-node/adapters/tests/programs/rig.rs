//! Plays the node's part: a repository, a cell, a model behind it, and a reader of outputs.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
    time::Duration,
};

use belay_adapters::{Answer, Call, Conversation, Ending, Error, Output, Setup, adapter};
use belay_model_script::{Model, Reply};
use belay_proto::{Backend, LoginKind, ToolResult, event::Body};
use belay_sandbox::{Cell, Launcher, Options, Plan};
use tempfile::TempDir;
use tokio::{io::copy_bidirectional, net::TcpStream, sync::mpsc, time::timeout};

pub const TOKEN: &str = "session-token";
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Rig {
    pub model: Model,
    pub cell: Arc<Cell>,
    pub repo: PathBuf,
    backend: Backend,
    _folder: TempDir,
}

pub struct Run {
    pub agent: Box<dyn Conversation>,
    pub seen: Vec<Output>,
    out: mpsc::Receiver<Output>,
}

fn own_program() -> PathBuf {
    let program = env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples/sandboxed_demo");
    assert!(program.exists(), "build it with `cargo test -p belay-adapters`, naming no target");
    program
}

impl Rig {
    pub async fn new(backend: Backend, replies: impl IntoIterator<Item = Reply>) -> Self {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let repo = folder.path().join("repo");
        fs::create_dir(&repo).unwrap();
        belay_demo::FILES.iter().for_each(|(name, text)| fs::write(repo.join(name), text).unwrap());
        for args in [
            "init",
            "config user.name Test",
            "config user.email test@example.com",
            "add .",
            "commit -m start",
        ] {
            git(&repo, args);
        }
        let options =
            Options { helper: own_program(), enabled: true, belay_home: folder.path().join("belay") };
        let environment =
            [("PATH".into(), "/usr/bin:/bin".into()), ("HOME".into(), folder.path().join("home").into())];
        let plan = Plan {
            dir: folder.path().join("cell"),
            workspace: repo.clone(),
            cwd: repo.clone(),
            read_only: Vec::new(),
            writable: Vec::new(),
            host_ports: Vec::new(),
            command_env: Vec::new(),
            egress: mpsc::channel(1).0,
        };
        let cell = Arc::new(Launcher::detect_with_env(options, environment).await.cell(plan).unwrap());
        let model = Model::start(replies).await;
        let (listener, address) = (cell.take_model_listener(), model.url().replace("http://", ""));
        tokio::spawn(async move {
            while let Ok((mut inside, _)) = listener.accept().await {
                let mut model = TcpStream::connect(&address).await.unwrap();
                tokio::spawn(async move { copy_bidirectional(&mut inside, &mut model).await });
            }
        });
        Self { model, cell, repo, backend, _folder: folder }
    }

    pub async fn try_start(&self, adjust: impl FnOnce(&mut Setup)) -> Result<Run, Error> {
        let program = match self.backend {
            Backend::Acp => own_program(),
            _ => Path::new(&env::var_os("BELAY_TEST_AGENTS").expect("run the tests with scripts/test"))
                .join(adapter(self.backend).unwrap().profile().program.unwrap()),
        };
        let mut setup = Setup {
            secrets: Vec::new(),
            served_mcp: Vec::new(),
            cell: self.cell.clone(),
            program,
            args: Vec::new(),
            cwd: self.repo.clone(),
            worktrees: vec![self.repo.clone()],
            model: String::new(),
            system_prompt: String::new(),
            skills: None,
            plan: false,
            token: TOKEN.into(),
            login: LoginKind::ApiKey,
            resume: None,
            hooks: mpsc::channel(1).1,
        };
        adjust(&mut setup);
        // With room for one output, any method that waited for the reader would hang.
        let (sender, out) = mpsc::channel(1);
        let agent = adapter(self.backend).unwrap().start(setup, sender).await?;
        Ok(Run { agent, seen: Vec::new(), out })
    }

    pub async fn start(&self) -> Run {
        self.try_start(|_| {}).await.unwrap()
    }

    pub async fn resume(&self, state: String) -> Run {
        self.try_start(|setup| setup.resume = Some(state)).await.unwrap()
    }
}

impl Run {
    pub async fn until<T>(&mut self, find: impl Fn(&Output) -> Option<T>) -> T {
        loop {
            let output = timeout(PATIENCE, self.out.recv()).await.ok().flatten();
            let output = output.unwrap_or_else(|| panic!("nothing more came after {:#?}", self.seen));
            let found = find(&output);
            self.seen.push(output);
            if let Some(found) = found {
                return found;
            }
        }
    }

    pub async fn call(&mut self) -> Call {
        self.until(|output| if let Output::Call(call) = output { Some(call.clone()) } else { None }).await
    }

    pub async fn finish(&mut self, mut decide: impl FnMut(&Call) -> Answer) -> Ending {
        loop {
            match self
                .until(|output| matches!(output, Output::Call(_) | Output::Idle(_)).then(|| output.clone()))
                .await
            {
                Output::Call(call) => self.agent.answer(call.key.clone(), decide(&call)).await.unwrap(),
                Output::Idle(ending) => return ending,
                _ => unreachable!(),
            }
        }
    }

    pub async fn turn(&mut self, prompt: impl ToString, decide: impl FnMut(&Call) -> Answer) -> Ending {
        self.agent.prompt(prompt.to_string()).await.unwrap();
        self.finish(decide).await
    }

    /// Interrupts right after the prompt, and answers no call.
    pub async fn interrupted_turn(&mut self, prompt: &str) -> Ending {
        self.agent.prompt(prompt.into()).await.unwrap();
        self.agent.interrupt().await.unwrap();
        self.until(|output| if let Output::Idle(ending) = output { Some(ending.clone()) } else { None }).await
    }

    pub fn bodies(&self) -> impl Iterator<Item = &Body> {
        self.seen
            .iter()
            .filter_map(|output| if let Output::Event { body, .. } = output { Some(body) } else { None })
    }

    pub fn text(&self) -> String {
        self.bodies()
            .filter_map(|body| if let Body::Text(delta) = body { Some(&*delta.text) } else { None })
            .collect()
    }

    pub fn results(&self) -> Vec<&ToolResult> {
        self.bodies()
            .filter_map(|body| if let Body::ToolResult(result) = body { Some(result) } else { None })
            .collect()
    }

    pub fn notices(&self) -> Vec<&str> {
        self.bodies()
            .filter_map(|body| if let Body::Notice(notice) = body { Some(&*notice.text) } else { None })
            .collect()
    }

    pub fn state(&self) -> String {
        let state =
            |output: &Output| if let Output::Resumable(state) = output { Some(state.clone()) } else { None };
        self.seen.iter().rev().find_map(state).unwrap()
    }
}

pub fn allow(_: &Call) -> Answer {
    Answer::Allow
}

pub fn git(repo: &Path, args: &str) -> String {
    let mut command = Command::new("git");
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(repo).args(args.split(' '));
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}
