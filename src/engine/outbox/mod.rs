//! Sends what commits have queued, at least once: webhook deliveries, in order and signed, and mail.

pub(crate) mod dispatch;
mod in_flight;
pub(crate) mod mail;
mod notifications;
mod payloads;
mod prune;
mod send;

/// The waits after each failure, in seconds: about a day in all.
const BACKOFF: [u32; 9] = [5, 15, 60, 300, 1800, 2 * 3600, 5 * 3600, 8 * 3600, 8 * 3600];
