//! Plumbing that knows nothing of agents or tasks.

pub mod cache;
pub mod clock;
pub mod config;
pub mod duration;
pub mod error;
pub mod http;
pub mod jobs;
pub mod json;
pub mod limits;
pub mod memory;
pub mod outbound;
pub mod redact;
pub mod schema;
pub mod secrets;
pub mod subprocess;
pub mod telemetry;
pub mod validate;
