//! What a paused task waits for, as chat and the task pages show it.

use serde::Serialize;
use utoipa::ToSchema;

use crate::base::json::RawJson;
use crate::protocol::{TaskStatus, hitl};
use crate::runtime::pause;

/// What a paused task waits for.
#[derive(Clone, Default, Serialize, ToSchema)]
pub(crate) struct Awaited {
    /// A `tool_approval_request` or an `ask_user_request` of the human-in-the-loop extension.
    #[schema(value_type = Option<Object>)]
    request: Option<RawJson>,
    /// Whether an owner or admin must decide. Afterwards, sending the same text again carries on.
    waits_for_owner: bool,
}

impl Awaited {
    pub(crate) fn of(status: &TaskStatus) -> Self {
        let message = status.message.as_ref();
        Self { request: message.and_then(hitl::raw_payload), waits_for_owner: message.is_some_and(pause::is_for_owner) }
    }
}
