//! Agents, and their settings, skills and guardrails.

mod guardrails;
mod lost_rules;
mod revisions;
mod settings;
mod skills;
