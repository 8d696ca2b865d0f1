//! Logs, metrics and traces. They hold ids and words from fixed sets, never a message's text or a secret.

mod json_lines;
pub(crate) mod logs;
pub mod metrics;
pub(crate) mod request_trace;
pub(crate) mod traces;
