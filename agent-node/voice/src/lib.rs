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

/// A variable for the process that runs a model, unless it has one. Without it, candle counts the cores by reading
/// `/proc/cpuinfo` before every matrix product.
pub fn missing_variable() -> Option<(&'static str, String)> {
    const THREADS: &str = "RAYON_NUM_THREADS";
    // More threads gain nothing on matrices this small.
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8));
    std::env::var_os(THREADS).is_none().then(|| (THREADS, threads.to_string()))
}
