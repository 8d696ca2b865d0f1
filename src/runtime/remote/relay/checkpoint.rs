//! What a remote agent's turn stores, so that a later run or turn can carry on.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::pauses::Awaited;
use crate::base::error::Result;
use crate::protocol::hitl::Request;
use crate::runtime::remote::reducer::{AnswerArtifact, Tokens};

/// Which remote task this is, and what its last pause left for the next turn.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub(crate) task_id: Option<String>,
    pub(crate) context_id: Option<String>,
    pub(crate) backend_id: Option<Uuid>,
    /// The remote task has ended, so there is nothing to cancel.
    pub(crate) over: bool,
    /// What the last pause asked by the extension, and the digests of its message and artifacts.
    pub(super) request: Option<Request>,
    pub(super) pause_digest: Option<Uuid>,
    pub(super) earlier_artifacts: HashSet<Uuid>,
    /// The answer as of that pause, until another artifact takes over.
    pub(super) earlier_answer: Option<AnswerArtifact>,
    #[serde(default)]
    pub(super) awaited: Awaited,
    #[serde(default)]
    pub(super) earlier_tokens: Tokens,
}

impl Checkpoint {
    pub(crate) fn read(checkpoint: Option<&str>) -> Result<Self> {
        Ok(checkpoint.map(serde_json::from_str).transpose()?.unwrap_or_default())
    }
}
