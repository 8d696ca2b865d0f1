//! The coordination door: one address from which a key reaches every agent that it has been granted, by role.

mod agents;
mod card;
mod coordinator;
mod events;
pub mod routes;
mod rpc;
mod sessions;
