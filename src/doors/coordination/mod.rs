//! The coordination door: one address from which a key reaches every agent that it has been granted, by role.

mod agents;
mod card;
mod coordinator;
mod events;
pub(crate) mod routes;
mod rpc;
mod sessions;
