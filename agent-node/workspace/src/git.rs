//! Runs the `git` program, on the host or in the sandbox: never prompting, and never for ever.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::{Child, ChildStdin, ChildStdout, Command},
};

use crate::{Error, Result, Task, address::redact};

const HOST_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const SANDBOX_TIMEOUT: Duration = Duration::from_secs(2 * 60);
const MAX_MESSAGE_BYTES: u64 = 16 << 10;
pub const MAX_OUTPUT_BYTES: u64 = 64 << 20;

/// A node started from a git hook or alias inherits these, and they would point git at that repository.
const INHERITED: &[&str] = &[
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_SHALLOW_FILE",
];

const ENVIRONMENT: &[(&str, &str)] = &[
    ("LC_ALL", "C"),
    ("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("GCM_INTERACTIVE", "never"),
    // Sends ssh's questions to a program that declines, and leaves the owner's ssh command as it is.
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
];

/// Garbage collection would drop objects that worktrees borrow.
const SETTINGS: &[&str] =
    &["core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false"];

pub type Config = Vec<(String, String)>;

pub struct Git {
    command: Command,
    /// Completes "cannot …".
    action: String,
    timeout: Duration,
}

pub struct Output {
    pub stdout: String,
    pub stderr: String,
}

impl Git {
    /// Runs on the host with the owner's configuration, in a repository that no agent can write.
    pub fn host(git_dir: &Path, action: impl Into<String>) -> Self {
        Self::discover(Path::new("/"), action).arg("--git-dir").arg(git_dir)
    }

    /// The same, in whichever repository holds `dir`.
    pub fn discover(dir: &Path, action: impl Into<String>) -> Self {
        let mut command = Command::new("git");
        for name in INHERITED {
            command.env_remove(name);
        }
        command.envs(ENVIRONMENT.iter().copied()).arg("-C").arg(dir);
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        Self { command, action: action.into(), timeout: HOST_TIMEOUT }
    }

    /// Runs one of this crate's scripts in the sandbox. Arguments added later are the script's.
    pub fn confined(task: &Task, script: &str, read: &[PathBuf], write: &[PathBuf], action: String) -> Self {
        let script = [include_str!("scripts/prelude.sh"), script].concat();
        let args = ["-c".into(), script.into(), "belay".into()];
        let argv = task.launcher.confined("/bin/sh", &args, read, write);
        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).current_dir("/").env_clear();
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        Self { command, action, timeout: SANDBOX_TIMEOUT }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn within(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Passes settings by environment, where other users cannot read them.
    pub fn config(self, config: &Config) -> Self {
        let git = self.env("GIT_CONFIG_COUNT", config.len().to_string());
        config.iter().enumerate().fold(git, |git, (n, (key, value))| {
            git.env(format!("GIT_CONFIG_KEY_{n}"), key).env(format!("GIT_CONFIG_VALUE_{n}"), value)
        })
    }

    /// Leaves out the owner's configuration, whose filters an agent's `.gitattributes` could call on.
    pub fn isolated(self) -> Self {
        self.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1")
    }

    /// Lets git read another repository's objects.
    pub fn borrowing(self, objects: &Path) -> Self {
        let quoted = objects.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
        self.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", format!("\"{quoted}\""))
    }

    pub async fn run(self) -> Result<Output> {
        self.feed(tokio::io::empty()).await
    }

    pub async fn feed(self, mut input: impl AsyncRead + Unpin) -> Result<Output> {
        let (stdout, stderr) = self
            .talk(|mut stdin, stdout| async move {
                // If git stops reading early, its status and message say why.
                let write = async move { tokio::io::copy(&mut input, &mut stdin).await.ok() };
                Ok(tokio::join!(write, read(stdout, MAX_OUTPUT_BYTES)).1)
            })
            .await?;
        Ok(Output { stdout, stderr })
    }

    pub async fn talk<T, F: Future<Output = Result<T>>>(
        self,
        exchange: impl FnOnce(ChildStdin, ChildStdout) -> F,
    ) -> Result<(T, String)> {
        self.start()?.talk(exchange).await
    }

    pub fn start(mut self) -> Result<Started> {
        let program = self.command.as_std().get_program().to_string_lossy().into_owned();
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let group = Group(self.command.spawn().map_err(|cause| Error::Spawn { program, cause })?);
        Ok(Started { group, action: self.action, timeout: self.timeout })
    }
}

/// Its time runs only while it is talked to.
pub struct Started {
    group: Group,
    action: String,
    timeout: Duration,
}

impl Started {
    pub fn is_running(&mut self) -> bool {
        matches!(self.group.0.try_wait(), Ok(None))
    }

    /// Runs `exchange` on the process's input and output. Returns its result and git's messages.
    pub async fn talk<T, F: Future<Output = Result<T>>>(
        self,
        exchange: impl FnOnce(ChildStdin, ChildStdout) -> F,
    ) -> Result<(T, String)> {
        let Self { mut group, action, timeout } = self;
        let child = &mut group.0;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three are piped");
        };
        let work = async {
            let (result, messages) = tokio::join!(exchange(stdin, stdout), read(stderr, MAX_MESSAGE_BYTES));
            (result, redact(&messages), child.wait().await)
        };
        match tokio::time::timeout(timeout, work).await {
            Err(_) => Err(Error::Timeout { action, seconds: timeout.as_secs() }),
            Ok((result, messages, Ok(status))) if status.success() => Ok((result?, messages)),
            Ok((result, messages, status)) => {
                let cause = match messages.trim() {
                    "" => result.map(|_| status.map_or_else(|e| e.to_string(), |s| s.to_string()))?,
                    messages => messages.to_owned(),
                };
                Err(Error::Git { action, cause })
            }
        }
    }
}

/// Keeps the first `limit` bytes, and drains the rest so that the writer never blocks.
async fn read(mut stream: impl AsyncRead + Unpin, limit: u64) -> String {
    let mut bytes = Vec::new();
    if (&mut stream).take(limit).read_to_end(&mut bytes).await.is_ok() {
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.ok();
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Ends git and its helpers when the wait times out or is cancelled.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(pid) = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            kill_process_group(pid, Signal::KILL).ok();
        }
    }
}
