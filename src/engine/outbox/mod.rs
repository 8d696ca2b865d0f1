//! Sends the webhook deliveries that commits have queued: at least once, in order, and signed.

pub(crate) mod dispatch;
mod in_flight;
mod notifications;
mod payloads;
mod prune;
mod send;
