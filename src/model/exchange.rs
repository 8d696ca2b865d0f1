//! What one turn adds to its conversation.

use crate::protocol::Part;

/// One turn: what the caller sent, and what came back.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Exchange {
    pub(crate) request: Vec<Part>,
    pub(crate) reply: Vec<Part>,
}

/// An [`Exchange`] as it is stored.
#[derive(Clone)]
pub(crate) struct ExchangeJson {
    pub(crate) request: String,
    pub(crate) reply: String,
}
