//! The management API's handlers and extractors.

pub(crate) mod agents;
pub(crate) mod app;
pub(crate) mod approvals;
pub(crate) mod audit;
pub(crate) mod auth;
pub(crate) mod billing;
pub(crate) mod callers;
pub(crate) mod channels;
pub(crate) mod configuration;
pub(crate) mod connectors;
pub(crate) mod conversations;
pub(crate) mod extract;
pub(crate) mod idempotency;
pub(crate) mod keys;
pub(crate) mod knowledge;
pub(crate) mod orgs;
pub(crate) mod password_reset;
pub(crate) mod providers;
pub(crate) mod signing;
pub(crate) mod sso;
pub(crate) mod stats;
pub(crate) mod tokens;
pub(crate) mod usage;
pub(crate) mod users;
pub(crate) mod webhooks;
