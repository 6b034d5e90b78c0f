//! Finds the agent programs on the node's PATH.

use std::{
    collections::BTreeMap,
    env,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use belay_adapters::{Adapter, adapter};
use belay_proto::{Agent, Backend, Program};
use tokio::{fs, process::Command, time::timeout};

use crate::{Error, Result, login};

/// Looks only at the file system; see [`with_version`].
pub fn find() -> Vec<Program> {
    let found = |&backend: &Backend| {
        let profile = adapter(backend)?.profile();
        if backend == Backend::Tmux {
            which::which("tmux").ok()?;
        }
        Some(Program {
            backend: backend.into(),
            path: which::which(profile.program?).ok()?.to_string_lossy().into_owned(),
            login_from_environment: profile.provider.and_then(|p| login::in_environment(&p)).is_some(),
            ..Program::default()
        })
    };
    Backend::ALL.iter().filter_map(found).collect()
}

/// Adds what `--version` says. The program gets an empty home, so that it cannot touch the user's own settings.
pub async fn with_version(program: Program) -> Program {
    let version = version(&program.path).await.unwrap_or_default();
    of_version(program, version)
}

/// As [`find`] and [`with_version`]. Asking can take seconds, so a program is asked again only once its file changes.
pub(crate) async fn with_remembered_versions(notes: &Path) -> Vec<Program> {
    let noted = fs::read(notes).await.ok().and_then(|json| serde_json::from_slice(&json).ok());
    let noted: BTreeMap<String, String> = noted.unwrap_or_default();
    let (mut programs, mut known) = (Vec::new(), BTreeMap::<String, String>::new());
    for program in find() {
        // Not the time of modification, which npm gives every release alike.
        let file = fs::metadata(&program.path).await.ok().map(|file| (file.ino(), file.ctime()));
        let key = format!("{} {file:?}", program.path);
        let program = match known.get(&key).or(noted.get(&key).filter(|version| !version.is_empty())) {
            Some(version) => of_version(program, version.clone()),
            None => with_version(program).await,
        };
        known.insert(key, program.version.clone());
        programs.push(program);
    }
    if known != noted
        && let Err(error) = fs::write(notes, serde_json::json!(known).to_string()).await
    {
        tracing::debug!("cannot note the agents' versions in {}: {error}", notes.display());
    }
    programs
}

fn of_version(mut program: Program, version: String) -> Program {
    program.version = version;
    let tested = adapter(program.backend()).map(|adapter| adapter.profile().tested_version);
    program.untested_version = tested != Some(&program.version);
    program
}

async fn version(path: &str) -> Option<String> {
    let home = tempfile::tempdir().ok()?;
    let mut command = Command::new(path);
    command.arg("--version").env_clear().env("HOME", home.path()).env("PATH", env::var_os("PATH")?);
    command.current_dir(home.path()).stdin(Stdio::null()).kill_on_drop(true);
    let output = timeout(Duration::from_secs(20), command.output()).await.ok()?.ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    text.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit())).map(str::to_owned)
}

pub(crate) fn adapter_of(agent: &Agent) -> Result<&'static dyn Adapter> {
    adapter(agent.backend()).ok_or_else(|| {
        Error::Refused(format!(
            "this node cannot run the backend of agent `{}`; upgrade Belay here",
            agent.name
        ))
    })
}

/// The agent's program and its arguments.
pub(crate) fn command_of(agent: &Agent) -> Result<(PathBuf, Vec<String>)> {
    let profile = adapter_of(agent)?.profile();
    let (name, args) = match (profile.program, agent.command.as_slice()) {
        (Some(name), _) => (name, &[][..]),
        (None, [name, args @ ..]) => (name.as_str(), args),
        (None, []) => {
            return Err(Error::Refused(format!("agent `{}` has no command; give it one", agent.name)));
        }
    };
    let path = which::which(name).map_err(|_| {
        Error::Refused(format!(
            "the program `{name}` was not found on the node's PATH. To fix it: {}",
            profile.install_hint
        ))
    })?;
    Ok((path, args.to_vec()))
}
