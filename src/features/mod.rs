//! The rules and queries of each thing that an organization configures. Nothing here is a route or starts a task.

pub mod access;
pub(crate) mod agent_copies;
pub(crate) mod agents;
pub(crate) mod approvals;
pub(crate) mod audit_names;
pub(crate) mod auth;
pub mod billing;
pub(crate) mod caller_tokens;
mod callers;
pub(crate) mod catalog;
pub(crate) mod channels;
pub(crate) mod configuration;
pub(crate) mod connectors;
pub(crate) mod conversations;
pub(crate) mod dependents;
pub(crate) mod keys;
pub mod knowledge;
pub(crate) mod mail;
pub(crate) mod oauth;
pub(crate) mod orgs;
pub mod providers;
pub(crate) mod signing;
pub(crate) mod sso;
pub mod stats;
pub(crate) mod upstream_oauth;
pub(crate) mod usage;
pub(crate) mod webhooks;
