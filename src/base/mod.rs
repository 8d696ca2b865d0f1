//! Plumbing that knows nothing of agents or tasks.

pub(crate) mod cache;
pub(crate) mod clock;
pub(crate) mod config;
pub mod duration;
pub mod error;
pub(crate) mod http;
pub mod jobs;
pub mod json;
pub mod limits;
pub mod memory;
pub(crate) mod money;
pub mod outbound;
pub mod redact;
pub(crate) mod schema;
pub mod secrets;
pub(crate) mod sockets;
pub(crate) mod subprocess;
pub mod telemetry;
pub mod validate;
pub(crate) mod yaml;
