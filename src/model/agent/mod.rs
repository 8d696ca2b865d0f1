//! An agent's settings, as its owner gives them and as they are stored.

mod columns;
pub(crate) mod exposure;
pub(crate) mod guardrails;
pub(crate) mod profile;
pub mod remote;
pub(crate) mod skills;
pub mod spec;
