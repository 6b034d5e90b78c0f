use std::ffi::OsString;
use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::OnceCell;

use crate::bubblewrap::{self, Bubblewrap};
use crate::caches::Cache;
use crate::dial::Dialer;
use crate::host::Host;
use crate::installs::Installs;
use crate::view::View;
use crate::{Cell, Plan, Result, environment, home, seatbelt, self_test};

#[derive(Clone, Debug)]
pub struct Options {
    /// A program whose `main` starts with [`crate::run_helper_if_asked`].
    pub helper: PathBuf,
    pub enabled: bool,
    pub belay_home: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Isolation {
    Bubblewrap,
    Seatbelt,
    /// `why` gives the cause and the fix.
    None {
        why: String,
    },
}

impl fmt::Display for Isolation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bubblewrap => f.write_str("bubblewrap and Landlock"),
            Self::Seatbelt => f.write_str("Seatbelt (untested)"),
            Self::None { why } => write!(f, "no sandbox: {why}"),
        }
    }
}

pub(crate) enum Mechanism {
    Bubblewrap(Bubblewrap),
    Seatbelt,
    None,
}

pub(crate) struct Machine {
    pub host: Host,
    pub mechanism: Mechanism,
    pub git_identity: String,
    /// Looked for at the first session, to keep start-up short.
    pub caches: OnceCell<Vec<Cache>>,
    isolation: Isolation,
}

/// Starts every process that an agent has a hand in.
#[derive(Clone)]
pub struct Launcher {
    machine: Arc<Machine>,
    dialer: Dialer,
}

impl Launcher {
    /// Runs the self-test. A machine that fails it gets the same API without confinement.
    pub async fn detect(options: Options) -> Self {
        Self::detect_with_env(options, std::env::vars_os()).await
    }

    /// As [`Self::detect`], with `env` in place of this process's environment.
    pub async fn detect_with_env(
        options: Options,
        env: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Self {
        let host = Host::new(env.into_iter().collect(), &options.belay_home, &options.helper);
        let test = async {
            if !options.enabled {
                return Err(
                    "it is turned off in the node's settings; turn it on and start Belay again".into()
                );
            }
            self_test::run(&host).await
        };
        let (git_identity, tested) = tokio::join!(home::git_identity(&host), test);
        let (mechanism, isolation) = match tested {
            Ok(Mechanism::Seatbelt) => (Mechanism::Seatbelt, Isolation::Seatbelt),
            Ok(mechanism) => (mechanism, Isolation::Bubblewrap),
            Err(why) => (Mechanism::None, Isolation::None { why }),
        };
        let dialer = Dialer::new(&host);
        Self {
            machine: Arc::new(Machine { host, mechanism, git_identity, caches: OnceCell::new(), isolation }),
            dialer,
        }
    }

    /// For tests: once the node allows `name`, the proxy connects to `address`, even on the loopback.
    pub fn with_pinned_host(mut self, name: &str, address: SocketAddr) -> Self {
        self.dialer.pinned.insert(name.to_owned(), address);
        self
    }

    pub fn isolation(&self) -> &Isolation {
        &self.machine.isolation
    }

    pub fn is_sandboxed(&self) -> bool {
        !matches!(self.isolation(), Isolation::None { .. })
    }

    /// The argv that runs one short command with no network, none of the node's variables but the locale's
    /// and git's, and only these folders beside the system's programs. Those that are missing or are links are
    /// left out. The command can run `git`, wherever that is installed.
    pub fn confined(
        &self,
        program: &str,
        args: &[OsString],
        read: &[PathBuf],
        write: &[PathBuf],
    ) -> Vec<OsString> {
        let host = &self.machine.host;
        let found = host.find(program).unwrap_or_else(|| program.into());
        let view = || {
            let mut view = if cfg!(target_os = "macos") { View::system() } else { View::programs() };
            // An agent can replace a folder of its workspace with a link to anywhere.
            write.iter().filter(|folder| !folder.is_symlink()).for_each(|folder| view.add_write(folder));
            read.iter().filter(|folder| !folder.is_symlink()).for_each(|folder| view.add_read(folder));
            let mut installs = Installs::new(host, &mut view);
            for program in host.find("git").iter().chain([&found]) {
                installs.add_command(program, None);
            }
            view
        };
        let sandbox = match &self.machine.mechanism {
            Mechanism::None => return [program.into()].into_iter().chain(args.iter().cloned()).collect(),
            Mechanism::Bubblewrap(bubblewrap) => {
                bubblewrap.argv(&bubblewrap::mounts(&view(), host), &["--die-with-parent"])
            }
            Mechanism::Seatbelt => {
                vec![seatbelt::PROGRAM.into(), "-p".into(), seatbelt::profile(&view(), host, None).into()]
            }
        };
        // Removed before bubblewrap starts, whose own environment can be read from inside.
        let unset = environment::withheld_from_confined(host).flat_map(|name| ["-u".into(), name.clone()]);
        let command = [found.into()].into_iter().chain(args.iter().cloned());
        ["/usr/bin/env".into()].into_iter().chain(unset).chain(sandbox).chain(command).collect()
    }

    /// Prepares one session's enclosure. Call it within a tokio runtime.
    pub fn cell(&self, plan: Plan) -> Result<Cell> {
        Cell::new(self.machine.clone(), self.dialer.clone(), plan)
    }
}
