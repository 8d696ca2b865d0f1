//! The MCP door: each agent is a tool, on streamable HTTP. It keeps nothing, so any replica serves any request.

mod agents;
mod call;
mod client;
mod elicitation;
mod origin;
mod result;
pub(crate) mod routes;
mod rpc;
mod stream;
mod tasks;
mod tools;
