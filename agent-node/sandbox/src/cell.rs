use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use secrecy::SecretString;
use tokio::net::{TcpStream, UnixListener};
use tokio::sync::mpsc;

use crate::control::Control;
use crate::dial::Dialer;
use crate::egress::Egress;
use crate::enclosure::Enclosure;
use crate::helper::{CANNOT_RUN, PANE, TICKET};
use crate::launcher::{Machine, Mechanism};
use crate::layout::{CONTROL, HELPER, Layout, MODEL, SHELL};
use crate::ports::{self, MODEL_PORT, PROXY_PORT, Service};
use crate::process::{self, First, Lifeline};
use crate::tasks::{Tasks, blocking, lock};
use crate::wire::Start;
use crate::{Error, HostRequest, Process, Program, Result, TicketOutput, environment};

pub type Listener = UnixListener;

/// What one session may use.
pub struct Plan {
    /// The node's own folder for this session, kept across resumes. One cell uses it at a time.
    pub dir: PathBuf,
    /// At the same path inside. Writable, unless `read_only` names it too.
    pub workspace: PathBuf,
    pub cwd: PathBuf,
    pub read_only: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Ports of the host's loopback that appear on the sandbox's.
    pub host_ports: Vec<u16>,
    /// Reaches the agent's commands only: never the agent's process, an argument or a file.
    pub command_env: Vec<(String, SecretString)>,
    pub egress: mpsc::Sender<HostRequest>,
}

/// One session's enclosure. Dropping it ends its programs, tickets and forwarded ports.
pub struct Cell {
    enclosure: Arc<Enclosure>,
    control: Arc<Control>,
    network: Network,
    /// Served anew in each program's private network.
    services: Vec<(u16, Service)>,
    egress: Arc<Egress>,
    model_listener: Mutex<Option<Listener>>,
    exposed: Mutex<HashMap<u16, SocketAddr>>,
    shell: PathBuf,
    helper: PathBuf,
    tasks: Tasks,
    _end: tokio_util::sync::DropGuard,
}

type Started = (Tasks, Weak<Lifeline>);

#[derive(Clone)]
pub(crate) enum Network {
    /// Reached through the first process of the newest program that still runs.
    Private(Arc<Mutex<Vec<Started>>>),
    Shared,
}

impl Cell {
    pub(crate) fn new(machine: Arc<Machine>, dialer: Dialer, plan: Plan) -> Result<Self> {
        let tasks = Tasks::default();
        let end = tasks.0.clone().drop_guard();
        let layout = Layout::create(&plan.dir, &machine).map_err(Error::preparing(&plan.dir))?;
        let bind = |name| UnixListener::bind(layout.sockets.join(name)).map_err(Error::preparing(&plan.dir));
        let (control_listener, model_listener) = (bind(CONTROL)?, bind(MODEL)?);

        let model = Service::Model(layout.sockets.join(MODEL));
        let egress = Arc::new(Egress { node: plan.egress.clone(), dialer, visited: Default::default() });
        let proxy = Service::Proxy(egress.clone());
        let (network, services, own_ports) = if let Mechanism::Bubblewrap(_) = machine.mechanism {
            let mut services = vec![(MODEL_PORT, model), (PROXY_PORT, proxy)];
            for &port in plan.host_ports.iter().collect::<std::collections::BTreeSet<_>>() {
                if [MODEL_PORT, PROXY_PORT].contains(&port) {
                    return Err(Error::ReservedPort(port));
                }
                services.push((port, Service::HostPort(port)));
            }
            (Network::Private(Arc::default()), services, [MODEL_PORT, PROXY_PORT])
        } else {
            let serve = |service: Service| {
                let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
                let port = listener.local_addr()?.port();
                service.serve(listener, &tasks).map(|()| port)
            };
            (
                Network::Shared,
                Vec::new(),
                [serve(model).map_err(Error::Listen)?, serve(proxy).map_err(Error::Listen)?],
            )
        };

        let enclosure = Arc::new(Enclosure::new(machine, layout, &plan, own_ports)?);
        let setup = Mutex::new(enclosure.shell_setup());
        let control = Arc::new(Control { setup, secrets: plan.command_env, tickets: Mutex::default() });
        tasks.spawn(control.clone().serve(control_listener, tasks.clone()));
        let tools = &enclosure.layout.inside.tools;
        Ok(Self {
            shell: tools.join(SHELL),
            helper: tools.join(HELPER),
            model_listener: Mutex::new(Some(model_listener)),
            exposed: Mutex::default(),
            enclosure,
            control,
            network,
            services,
            egress,
            tasks,
            _end: end,
        })
    }

    /// Receives the connections made to [`Self::model_url`].
    ///
    /// # Panics
    /// When called a second time.
    pub fn take_model_listener(&self) -> Listener {
        lock(&self.model_listener).take().expect("a cell has one model listener")
    }

    pub fn model_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.enclosure.model_port)
    }

    pub fn proxy_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.enclosure.proxy_port)
    }

    /// From now on, `localhost` means the other cell to this one's proxy. Without a network of the other's own it
    /// would mean the host, so then nothing changes.
    pub fn visit_ports_of(&self, other: &Self) {
        if let Network::Private(_) = other.network {
            _ = self.egress.visited.set((other.network.clone(), [MODEL_PORT, PROXY_PORT]));
        }
    }

    /// The agent program's own HOME, as it sees it. Its commands cannot read it.
    pub fn agent_dir(&self) -> &Path {
        &self.enclosure.layout.inside.agent
    }

    pub fn agent_dir_on_host(&self) -> &Path {
        &self.enclosure.layout.host.agent
    }

    /// The commands' HOME, as they see it.
    pub fn home(&self) -> &Path {
        &self.enclosure.layout.inside.home
    }

    /// The commands' TMPDIR, as they see it.
    pub fn tmp(&self) -> &Path {
        &self.enclosure.layout.inside.tmp
    }

    /// The wrapper that every command must go through. It takes one whole command line, or bash's arguments.
    pub fn shell(&self) -> &Path {
        &self.shell
    }

    /// The `belay` binary, as seen inside.
    pub fn helper(&self) -> &Path {
        &self.helper
    }

    /// The start of a command line that runs `program` on the terminal that it is given, which no command can then
    /// open.
    pub fn alone_on_terminal(&self, program: &Path) -> [String; 3] {
        [self.helper.display().to_string(), PANE.into(), program.display().to_string()]
    }

    /// Pairs of a path inside and its path on the host, deepest first: the first that matches applies.
    /// A host folder that keeps its path below one of them, like a workspace in `/tmp`, is paired with itself.
    pub fn mounts(&self) -> Vec<(PathBuf, PathBuf)> {
        self.enclosure.moved_folders()
    }

    pub async fn spawn(&self, program: Program) -> Result<Process> {
        let process = self.spawn_aside(program).await?;
        if let Network::Private(programs) = &self.network {
            let mut programs = lock(programs);
            programs.retain(|(tasks, _)| !tasks.0.is_cancelled());
            programs.push((process.child.tasks.clone(), Arc::downgrade(&process.child.lifeline)));
        }
        Ok(process)
    }

    /// Starts a program whose ports [`Self::connect`] does not look for, so that the agent's stay reachable.
    pub async fn spawn_aside(&self, program: Program) -> Result<Process> {
        let enclosure = self.enclosure.clone();
        let caches = enclosure.caches().await;
        let control = self.control.clone();
        let (wrapper, mut start) =
            blocking(move || enclosure.prepare(program, &caches, &control.setup)).await?;
        start.listen = self.services.iter().map(|(port, _)| *port).collect();
        let first = wrapper.map_or(First::Bare(&self.enclosure.machine.host.helper), First::Wrapped);
        let (process, listeners) = process::launch(first, start, &self.tasks).await?;
        for ((_, service), listener) in self.services.iter().zip(listeners) {
            service.clone().serve(listener, &process.child.tasks).map_err(Error::Listen)?;
        }
        Ok(process)
    }

    /// Connects to a loopback port inside.
    pub async fn connect(&self, port: u16) -> Result<TcpStream> {
        self.network.connect(port).await.map_err(|cause| Error::Connect { port, cause })
    }

    /// Forwards a port inside to the owner's browser. Not on 127.0.0.1: browsers share cookies between the
    /// ports of one address, and Belay's own cookie is there.
    pub async fn expose(&self, port: u16) -> Result<SocketAddr> {
        if [self.enclosure.model_port, self.enclosure.proxy_port].contains(&port) {
            return Err(Error::ReservedPort(port));
        }
        let mut exposed = lock(&self.exposed);
        if let Some(&address) = exposed.get(&port) {
            return Ok(address);
        }
        // macOS has no 127.0.0.2.
        let choices = [SocketAddr::from(([127, 0, 0, 2], 0)), (Ipv6Addr::LOCALHOST, 0).into()];
        let listener = TcpListener::bind(&choices[..]).map_err(Error::Listen)?;
        let address = listener.local_addr().map_err(Error::Listen)?;
        let network = self.network.clone();
        let forward = move |browser| {
            let network = network.clone();
            async move { ports::splice(browser, network.connect(port).await?).await }
        };
        ports::accept(listener, &self.tasks, forward).map_err(Error::Listen)?;
        exposed.insert(port, address);
        Ok(address)
    }

    /// Returns a shell command that, run once inside, runs `job` in the node, prints its output and exits
    /// with its status. The job is dropped if that command dies.
    pub fn ticket<F>(&self, job: impl FnOnce(TicketOutput) -> F + Send + 'static) -> String
    where
        F: Future<Output = i32> + Send + 'static,
    {
        let id = uuid::Uuid::new_v4().simple().to_string();
        lock(&self.control.tickets).insert(id.clone(), Box::new(|output| Box::pin(job(output))));
        format!(
            "{} {TICKET} {} {id}",
            shell_word(&self.helper),
            shell_word(&self.helper.with_file_name(CONTROL))
        )
    }

    /// The ticket for running exactly this shell line on the host, with no standard input.
    pub fn outside(&self, command: &str, cwd: &Path) -> String {
        let machine = self.enclosure.machine.clone();
        let mut env = environment::outside(&machine.host);
        env.extend(self.control.exposed_secrets().map(|(name, value)| (name.into(), value.into())));
        let args = ["-c", "--", command].map(String::from).into();
        let start =
            Start { program: machine.host.shell(), args, env, cwd: cwd.to_owned(), listen: Vec::new() };
        let tasks = self.tasks.clone();
        self.ticket(|output| async move {
            match process::launch(First::Bare(&machine.host.helper), start, &tasks).await {
                Ok((Process { stdin, stdout, stderr, mut child }, _)) => {
                    drop(stdin);
                    output.relay(stdout, stderr).await;
                    child.wait().await.ok().and_then(|status| status.code()).unwrap_or(CANNOT_RUN)
                }
                Err(error) => {
                    output.stderr(format!("belay: {error}\n")).await;
                    CANNOT_RUN
                }
            }
        })
    }
}

impl Network {
    pub async fn connect(&self, port: u16) -> io::Result<TcpStream> {
        let Self::Private(programs) = self else { return ports::connect(&ports::loopback(port)).await };
        let newest = lock(programs)
            .iter()
            .rfind(|(tasks, _)| !tasks.0.is_cancelled())
            .and_then(|(_, line)| line.upgrade());
        let lifeline = newest.ok_or_else(|| io::Error::other("the agent is not running"))?;
        let stream = blocking(move || lifeline.connect(port)).await?;
        stream.set_nonblocking(true)?;
        stream.set_nodelay(true)?;
        TcpStream::from_std(stream)
    }
}

fn shell_word(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c)) {
        return text.into_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}
