//! Belay's web client. `app` is all that touches the browser and builds for wasm only; the other modules are
//! pure, and are tested natively.

#[cfg(target_arch = "wasm32")]
mod app;
pub mod colour;
pub mod comments;
pub mod diff;
pub mod format;
pub mod grpc_web;
pub mod markdown;
pub mod plain;
pub mod transcript;
pub mod visible;
pub mod voice;

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}
