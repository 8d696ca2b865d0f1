//! Each feature's rules, through its routes. Knowledge bases are tested in tests/interop/features.

mod agents;
mod approvals;
mod auth;
mod billing;
pub mod channels;
mod keys;
mod mail;
mod oauth;
mod orgs;
mod providers;
mod signing;
mod sso;
mod stats;
mod usage;
