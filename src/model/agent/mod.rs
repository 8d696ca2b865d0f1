//! An agent's settings, as its owner gives them and as they are stored.

mod columns;
pub mod exposure;
pub mod guardrails;
pub mod profile;
pub mod remote;
pub mod skills;
pub mod spec;
