//! Logs, metrics and traces. They hold ids and words from fixed sets, never a message's text or a secret.

pub mod logs;
pub mod metrics;
pub mod request_trace;
pub mod traces;
