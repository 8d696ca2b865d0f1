//! What a task's earlier turns and runs have shown, so that it is not shown again.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Tokens;
use crate::base::json;
use crate::base::secrets::fingerprint;
use crate::protocol::{Artifact, Part};

/// Which of the remote agent's artifacts holds the end of the answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AnswerArtifact {
    pub id: String,
    pub name: Option<String>,
}

/// What a task's earlier turns and runs have left.
pub struct Earlier<'a> {
    pub answer: Option<AnswerArtifact>,
    /// The [`digest`] of each artifact, as of the last pause.
    pub artifacts: HashSet<Uuid>,
    /// Whether the artifact with this id has been shown beside the answer.
    pub(crate) stands_beside: Box<dyn Fn(&str) -> bool + Send + Sync + 'a>,
    pub tokens: Tokens,
}

impl Default for Earlier<'_> {
    fn default() -> Self {
        Self { answer: None, artifacts: HashSet::new(), stands_beside: Box::new(|_| false), tokens: Tokens::default() }
    }
}

pub fn digest(artifact: &Artifact) -> Uuid {
    let content =
        |part: &Part| part.as_text().map_or_else(|| json::text(&Part { metadata: None, ..part.clone() }), String::from);
    fingerprint(&[artifact.artifact_id.as_bytes(), artifact.parts.iter().map(content).collect::<String>().as_bytes()])
}
