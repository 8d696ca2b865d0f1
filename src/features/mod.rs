//! The rules and queries of each thing that an organization configures. Nothing here is a route or starts a task.

pub mod access;
pub mod agent_copies;
pub mod agents;
pub mod approvals;
pub mod auth;
pub mod billing;
pub mod callers;
pub mod catalog;
pub mod channels;
pub mod connectors;
pub mod conversations;
pub mod dependents;
pub mod keys;
pub mod knowledge;
pub mod orgs;
pub mod providers;
pub mod signing;
pub mod usage;
pub mod webhooks;
