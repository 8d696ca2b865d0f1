//! A2A over JSON-RPC and HTTP+JSON, at an agent's endpoint and at the JWT channel.

mod bad_input;
mod card;
mod channel;
mod directory;
mod files;
mod listing;
mod methods;
mod parts;
mod push_configs;
mod refusals;
mod rest;
mod stream_shapes;
mod streams;
mod versions;
