//! Runs the belay binary and a browser for tests and benchmarks. Whatever goes wrong here panics, with the logs.
//!
//! ```ignore
//! let model = Model::start([Reply::new().bash("rm -rf build"), Reply::says("Done.")]).await;
//! let belay = Belay::new(env!("CARGO_BIN_EXE_belay")).up().await;
//! belay.add_claude(&model).await;
//! let task = belay.start_task("Clean up", Some(&belay.repo("app", &[("README.md", "hi")]))).await;
//! belay.cli(&["approve", &belay.approval().await.id]).ok().await;
//! belay.until_status(&task, "ready_for_review").await;
//! ```

mod api;
mod belay;
mod browser;
mod call;
mod certificate;
mod chromium;
mod clock;
#[cfg(target_os = "linux")]
mod disk;
mod inspect;
mod link;
mod nginx;
mod postgres;
mod process;
mod programs;
mod push;
mod repo;
mod speech;
mod steps;
mod telegram;
mod viewer;
mod wait;

pub use api::{Api, Signed};
pub use belay::Belay;
pub use belay_model_script::{Hold, Model, Reply};
pub use browser::{Browser, Size};
pub use call::Call;
pub use certificate::Certificate;
pub use clock::Clock;
#[cfg(target_os = "linux")]
pub use disk::FullDisk;
pub use link::Link;
pub use nginx::Nginx;
pub use postgres::Postgres;
pub use process::{Output, Process, Signal};
pub use programs::{kill_programs, kill_programs_in, programs_in};
pub use push::{PushService, Pushed};
pub use repo::Repo;
pub use speech::{Sound, whisper_tiny};
pub use steps::{API_KEY, Pending};
pub use telegram::{Phone, Shown, Telegram};
pub use viewer::Viewer;
pub use wait::{until, within};
