//! Belay's wire types, and the pure rules that every side shares. Nothing here does I/O, and all of it builds
//! for wasm.

mod ai_gateway;
mod attention;
pub mod bus;
pub mod catalog;
mod conversation;
mod errand;
mod figures;
pub mod fold;
pub mod forge;
pub mod mcp;
mod names;
pub mod plugin;
pub mod price;
pub mod review;
mod run;
mod schedule;
pub mod seal;
mod task;
pub mod transition;
pub mod untrusted;
pub mod version;
mod voice;
mod web_task;

pub use generated::*;
pub use names::UnknownName;
pub use run::MAX_RUN_ATTEMPTS;

#[allow(clippy::large_enum_variant)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/belay.v1.rs"));
}

/// The whole protocol, as an encoded `FileDescriptorSet`.
pub const DESCRIPTOR_SET: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The largest gRPC message that any side accepts.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// The largest file that can be attached to a message.
pub const MAX_ATTACHMENT_BYTES: usize = 10 << 20;

/// A list counts no further, which would take time in proportion to the board.
pub const MAX_COUNTED_TASKS: usize = 500;

/// The name of the scripted agent that `belay up --demo` adds.
pub const DEMO_AGENT: &str = "scripted-demo";
