//! Tools, guardrails, approvals and sub-agents.

pub mod fixture;
pub mod mcp;

mod approvals;
mod crashes;
mod credentials;
mod delegation;
mod exact_arguments;
mod extension;
mod fees;
mod guardrails;
mod lost_rules;
mod outputs;
mod pauses;
mod resends;
mod sealed_urls;
mod tool_lists;
mod tool_results;
mod tool_sessions;
mod tools;
