//! Callers with JWTs, webhooks and signed cards.

pub mod fixture;
pub mod issuer;
pub mod receiver;

mod actors;
mod addresses;
mod cards;
mod config_api;
mod config_file;
mod deliveries;
mod files;
mod key_sets;
mod links;
mod push_configs;
mod requests;
mod revocation;
mod signatures;
mod tenants;
mod tokens;
