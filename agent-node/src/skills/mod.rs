//! Skills on this machine: what each session is given, which of those it loads, and what it writes itself.
//!
//! A session's skills are a folder of its own, outside the workspace and read-only, so none is in the task's diff.

mod delivery;
pub mod folder;
mod hooks;
mod ledger;
mod shelf;
mod workspace;

pub(crate) use self::{
    delivery::{Given, deliver},
    shelf::Shelf,
    workspace::written_in,
};
