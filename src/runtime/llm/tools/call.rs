//! One tool call, from the model's request to its result.

use serde::{Deserialize, Serialize};

use crate::features::connectors::arguments::Arguments;
use crate::model::ids::{ConnectorId, ToolCallId};
use crate::protocol::hitl::Question;
use crate::protocol::{Message, steps};
use crate::runtime::Turn;
use crate::runtime::mcp::ToolResult;
use crate::runtime::output::Output;

#[derive(Serialize, Deserialize)]
pub(crate) struct Call {
    /// Portico's own id for the call. Its approval, question or report has the same one.
    pub(crate) key: ToolCallId,
    /// The model's id and name for it.
    pub(crate) id: String,
    pub(crate) name: String,
    /// As they are approved and sent.
    pub(crate) arguments: Arguments,
    pub(crate) target: Target,
    pub(crate) stage: Stage,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Target {
    Mcp { connector_id: ConnectorId, connector: String, tool: String },
    Agent { slug: String },
    AskUser,
    Report,
    Unknown,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    NeedsOwner,
    /// `asked` is set while the task is paused for it.
    NeedsCaller {
        asked: bool,
    },
    NeedsAnswer {
        questions: Vec<Question>,
        asked: bool,
    },
    /// It is ready, unless the guardrails have given the decision to the owner meanwhile.
    CallerApproved,
    /// Allowed or approved.
    Ready,
    /// Committed before the call goes out. A recovered run that finds this cannot know whether the tool ran.
    Started,
    /// A sub-agent is being called. Sending this message again only finds the same child task, so it is safe after a
    /// crash.
    Delegating {
        message: Box<Message>,
    },
    ChildPaused {
        task_id: String,
        request: Box<Message>,
        asked: bool,
    },
    /// It will not run, and the caller has yet to be shown why.
    Refused(ToolResult),
    Done(ToolResult),
}

impl Target {
    /// What guardrails and approvers know the tool by: its connector and its own name.
    pub(super) fn guarded_name(&self) -> (Option<&str>, &str) {
        match self {
            Self::Mcp { connector, tool, .. } => (Some(connector), tool),
            Self::Agent { slug } => (None, slug),
            Self::AskUser => (None, super::builtin::ASK_USER),
            Self::Report => (None, super::builtin::CREATE_REPORT),
            Self::Unknown => (None, ""),
        }
    }

    pub(super) fn is_builtin(&self) -> bool {
        matches!(self, Self::AskUser | Self::Report)
    }
}

impl Call {
    pub(crate) fn result(&self) -> Option<&ToolResult> {
        if let Stage::Done(result) = &self.stage { Some(result) } else { None }
    }

    pub(crate) fn announce(&self, turn: &Turn, output: &Output) {
        if !self.target.is_builtin() {
            let step = steps::call(&self.id, &self.name, self.arguments.to_map().into());
            output.tool_step(step, turn.shows_tool_calls());
        }
    }

    pub(super) fn announce_result(&self, result: &ToolResult, turn: &Turn, output: &Output) {
        if !self.target.is_builtin() {
            let step = steps::response(&self.id, &self.name, result.failed, &result.text);
            output.tool_step(step, turn.shows_tool_calls());
        }
    }
}
