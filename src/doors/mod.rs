//! The ways in for a call. A door only translates its wire format to and from the engine's operations.

pub mod a2a;
pub(crate) mod chat;
pub(crate) mod coordination;
pub(crate) mod mcp;
pub(crate) mod openai;
