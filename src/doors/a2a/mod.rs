//! The A2A wire: cards, JSON-RPC in 1.0 and 0.3, REST and gRPC. It only translates to and from the engine.

pub mod card;
pub mod channel;
mod clients;
pub mod directory;
pub mod files;
pub mod grpc;
pub mod headers;
pub mod jsonrpc;
pub mod operations;
pub mod params;
pub mod push;
pub mod rest;
pub mod routes;
pub mod simple;
