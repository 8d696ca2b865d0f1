//! Sends the webhook deliveries that commits have queued: at least once, in order, and signed.

pub mod dispatch;
pub mod in_flight;
pub mod notifications;
pub mod payloads;
mod prune;
pub mod send;
