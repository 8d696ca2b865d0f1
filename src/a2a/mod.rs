//! The A2A wire: cards, JSON-RPC in 1.0 and 0.3, REST and gRPC. It only translates to and from the engine.

pub mod card;
pub mod channel;
mod clients;
pub mod directory;
pub mod envelope;
pub mod files;
pub mod grpc;
pub mod headers;
pub mod incoming;
pub mod jsonrpc;
pub mod notifications;
pub mod operations;
pub mod params;
pub mod push;
pub mod rest;
pub mod results;
pub mod routes;
pub mod simple;
pub mod status;
pub mod v03;
