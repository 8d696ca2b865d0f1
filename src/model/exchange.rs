//! What one turn adds to its conversation.

use crate::protocol::Part;

/// One turn: what the caller sent, and what came back.
#[derive(Debug, Clone, serde::Deserialize)]
pub struct Exchange {
    pub request: Vec<Part>,
    pub reply: Vec<Part>,
}
