//! The rules of voice that need no browser.

pub mod barge_in;
pub mod command;
pub mod names;
pub mod speakable;
