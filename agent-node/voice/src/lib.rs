//! Speech to text with Whisper: the models on disk, the network, and the two kinds of input, a microphone's stream
//! and a file. Audio is only ever held in memory.

mod error;
mod hub;
mod listener;
mod loudness;
mod mel;
mod model;
mod network;
mod search;
mod shelf;
mod wav;

pub use error::{Error, Result};
pub use hub::{Hub, Progress};
pub use listener::Listener;
pub use model::{Model, Purpose};
pub use shelf::{DEFAULT_MODEL, Installed, Shelf};
pub use wav::Recording;

/// Samples a second, of all the audio that Whisper hears.
pub const RATE: usize = 16_000;

/// Variables for the process that runs a model, except those that are set. Without the first, candle reads
/// `/proc/cpuinfo` before every matrix product. Without the second, it starts more threads, which spin beside rayon's.
pub fn missing_variables() -> Vec<(&'static str, String)> {
    // More threads gain little on matrices this small.
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8));
    let wanted = [("RAYON_NUM_THREADS", threads.to_string()), ("CANDLE_NUM_THREADS", "1".into())];
    wanted.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()).collect()
}
