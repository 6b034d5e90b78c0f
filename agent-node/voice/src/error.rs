use std::{io, path::PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {path}: {cause}")]
    File { path: PathBuf, cause: io::Error },
    #[error("no speech model is installed; run `belay voice model install` on the node")]
    NoModel,
    #[error("the speech model {name} is corrupt ({how}); install it again with `belay voice model install`")]
    Corrupt { name: String, how: String },
    #[error("{0} is not a Whisper model in the Transformers layout, as openai/whisper-base is: {1}")]
    NotWhisper(String, String),
    #[error("cannot read {0} as a WAV file ({1}); convert it, for example with `ffmpeg -i FILE speech.wav`")]
    NotWav(PathBuf, String),
    #[error("the download from {0} failed; run this again, and it goes on from where it stopped")]
    Download(String, #[source] reqwest::Error),
    #[error("the speech model failed: {0}")]
    Network(#[from] candle_core::Error),
    #[error("the speech model's vocabulary failed: {0}")]
    Vocabulary(#[from] tokenizers::Error),
    #[error("the transcription was given up")]
    Abandoned,
    /// The text says why, and what to do.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    pub(crate) fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::File { path: path.into(), cause }
    }
}
