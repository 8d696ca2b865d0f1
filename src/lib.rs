//! Portico: the front door for an organization's AI agents. See docs/architecture.md for the layout.

#![warn(unreachable_pub)]

mod api;
pub mod base;
pub mod doors;
pub mod engine;
pub mod features;
pub mod model;
pub mod protocol;
pub mod runtime;
pub mod server;
pub mod store;
