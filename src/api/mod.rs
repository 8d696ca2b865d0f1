//! The management API's handlers and extractors.

pub mod agents;
pub mod app;
pub mod approvals;
pub mod audit;
pub mod auth;
pub mod billing;
pub mod channels;
pub mod connectors;
pub mod conversations;
pub mod extract;
pub mod keys;
pub mod knowledge;
pub mod orgs;
pub mod providers;
pub mod signing;
pub mod usage;
pub mod webhooks;
