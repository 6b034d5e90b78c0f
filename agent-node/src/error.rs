use std::{io, path::PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {path}: {cause}")]
    File { path: PathBuf, cause: io::Error },
    #[error("the node's database failed: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("the node's database holds something unreadable: {0}")]
    Stored(#[from] serde_json::Error),
    #[error("the node's database holds something unreadable: {0}")]
    StoredMessage(#[from] prost::DecodeError),
    #[error("{0} was written by a newer Belay; upgrade this one")]
    NewerDatabase(PathBuf),
    #[error("the node is shutting down")]
    ShuttingDown,
    #[error("the audit chain is broken at record {seq}: {how}")]
    BrokenChain { seq: u64, how: &'static str },
    #[error(transparent)]
    Dial(#[from] belay_dial::Error),
    #[error(transparent)]
    Forge(#[from] belay_forge::Error),
    #[error(transparent)]
    Policy(#[from] belay_gate::PolicyError),
    #[error(transparent)]
    Vault(#[from] belay_secrets::Error),
    #[error(transparent)]
    Voice(#[from] belay_voice::Error),
    #[error(transparent)]
    Workspace(#[from] belay_workspace::Error),
    #[error(transparent)]
    Sandbox(#[from] belay_sandbox::Error),
    #[error(transparent)]
    Agent(#[from] belay_adapters::Error),
    #[error(transparent)]
    Invalid(#[from] belay_import::Invalid),
    /// Something that a person asked for cannot be done. The text says why, and what to do.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    pub(crate) fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::File { path: path.into(), cause }
    }
}
