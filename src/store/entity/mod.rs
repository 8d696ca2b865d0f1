//! sea-orm entities, one for each table that is read or written row by row. The engine's tables are written in
//! sets, with the SQL in `engine`.

pub mod account;
pub mod agent;
pub mod agent_copy;
pub mod api_key;
pub mod approval;
pub mod audit_entry;
pub mod caller;
pub mod connector;
pub mod conversation;
pub mod document;
pub mod identity;
pub mod invitation;
pub mod key_grant;
pub mod knowledge_base;
pub mod ledger_entry;
pub mod login;
pub mod membership;
pub mod org;
pub mod provider;
pub mod signing_key;
pub mod user;
pub mod webhook_endpoint;
