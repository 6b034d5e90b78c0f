//! The gate, tested through its public interface.

mod bash;
mod browser;
mod cases;
mod fixture;
mod grants;
mod limits;
mod modes;
mod paths;
mod properties;
mod rules;
mod sites;
