//! What the tests share: the server, its clients, and stand-ins for what it calls.

pub mod assertions;
pub mod caller;
pub mod channel;
pub mod client;
pub mod identity_provider;
pub mod issuer;
pub mod loopback;
pub mod mail;
pub mod mcp;
pub mod metrics;
pub mod model;
mod model_events;
pub mod oauth;
pub mod outbox;
pub mod process;
pub mod receiver;
pub mod rig;
pub mod server;
pub mod shop;
pub mod stripe;
pub mod tenant;
pub mod upload;
pub mod users;

use std::time::{Duration, Instant};

/// Only ever spent by a test that is failing.
pub const PATIENCE: Duration = Duration::from_secs(45);

/// Waits until `check` gives something.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = check().await {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

pub fn unique() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
