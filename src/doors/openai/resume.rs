//! The id by which a paused task is carried on. One key can serve many people, and a task's own id can be guessed, so
//! this one is sealed. It opens only for the caller and the agent that it was made for.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::error::ApiError;
use crate::base::error::{Code, Error};
use crate::base::secrets::{MasterKey, fingerprint};
use crate::features::access::Access;
use crate::model::ids::TaskId;

const FIELD: &str = "portico_resume";

#[derive(Serialize, Deserialize)]
pub(super) struct Paused {
    pub(super) task_id: TaskId,
    pub(super) turn: usize,
    /// It waits for an owner's decision, and not for the caller's answer.
    pub(super) for_owner: bool,
}

impl Paused {
    pub(super) fn seal(&self, key: &MasterKey, access: &Access) -> String {
        key.seal_as_text(holder(access), self)
    }

    pub(super) fn open(id: &str, key: &MasterKey, access: &Access) -> Result<Self, ApiError> {
        key.open_text(holder(access), id).ok_or_else(|| {
            let problem = "is not an id that Portico gave to this caller for this model";
            ApiError::named("invalid_resume_id", Error::invalid(FIELD, problem))
        })
    }
}

pub(super) fn pause_is_over() -> ApiError {
    let problem = "its pause has been answered, or its task has ended. Leave it out to start a new task.";
    ApiError::named("pause_is_over", Error::invalid(FIELD, problem).with_code(Code::Conflict))
}

fn holder(access: &Access) -> Uuid {
    fingerprint(&[b"openai resume", access.agent.id.as_bytes(), access.caller_id.as_bytes()])
}
