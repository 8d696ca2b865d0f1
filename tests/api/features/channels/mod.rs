//! Callers with JWTs.

mod actors;
pub mod identities;
mod key_sets;
pub mod settings;
mod tenants;
mod tokens;
