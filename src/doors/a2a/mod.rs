//! The A2A wire: cards, JSON-RPC in 1.0 and 0.3, REST and gRPC. It only translates to and from the engine.

pub(super) mod card;
pub(crate) mod channel;
mod clients;
pub(crate) mod directory;
pub(crate) mod files;
pub(crate) mod grpc;
pub(super) mod headers;
pub(super) mod jsonrpc;
pub(super) mod operations;
pub mod params;
mod push;
pub(crate) mod rest;
pub(crate) mod routes;
pub(crate) mod simple;
