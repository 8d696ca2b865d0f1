//! sea-orm entities, one for each table that is read or written row by row. The engine's tables are written in
//! sets, with the SQL in `engine`.

pub(crate) mod account;
pub mod agent;
pub(crate) mod agent_copy;
pub(crate) mod agent_revision;
pub(crate) mod api_key;
pub(crate) mod approval;
pub(crate) mod audit_entry;
pub(crate) mod caller;
pub(crate) mod connector;
pub(crate) mod conversation;
pub(crate) mod document;
pub(crate) mod identity;
pub(crate) mod invitation;
pub(crate) mod key_grant;
pub(crate) mod knowledge_base;
pub(crate) mod ledger_entry;
pub(crate) mod login;
pub(crate) mod membership;
pub(crate) mod oauth_client;
pub(crate) mod oauth_consent;
pub(crate) mod oauth_session;
pub(crate) mod org;
pub(crate) mod provider;
pub(crate) mod service_token;
pub(crate) mod signing_key;
pub(crate) mod sso;
pub(crate) mod top_up;
pub(crate) mod user;
pub(crate) mod webhook_endpoint;
