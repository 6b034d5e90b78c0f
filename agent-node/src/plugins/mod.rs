//! Plugins on this machine: fetching them for its owner, and what sessions get of those that are installed.

mod call;
mod fetch;
mod folders;

pub use self::{
    call::Call,
    fetch::{listing, plugin},
    folders::{folder, locate, stock},
};
