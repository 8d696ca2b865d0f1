//! The task state machine.

use sea_orm::entity::prelude::*;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::base::error::{Code, Error, Result};
use crate::protocol::TaskState;

#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumIter, DeriveActiveEnum, Serialize, Deserialize, ToSchema)]
#[sea_orm(rs_type = "String", db_type = "Text", rename_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// Waiting for an earlier task of its context.
    Submitted,
    Working,
    InputRequired,
    AuthRequired,
    Completed,
    Failed,
    Canceled,
    Rejected,
}

use State::{AuthRequired, Canceled, Completed, Failed, InputRequired, Rejected, Submitted, Working};

impl State {
    /// Working may follow working: that is a progress update.
    pub fn may_become(self, next: Self) -> bool {
        match self {
            Submitted => matches!(next, Working | Rejected | Canceled | Failed),
            Working => next != Submitted,
            InputRequired | AuthRequired => matches!(next, Working | Canceled | Failed),
            Completed | Failed | Canceled | Rejected => false,
        }
    }

    /// A turn is under way or queued. Only then does the task hold funds and count as in flight.
    pub(crate) fn is_running(self) -> bool {
        matches!(self, Submitted | Working)
    }

    pub fn is_paused(self) -> bool {
        matches!(self, InputRequired | AuthRequired)
    }

    /// Cancelling twice is cancelling once, but a task that ended any other way stays as it ended.
    pub(crate) fn check_cancelable(self) -> Result<()> {
        if self.is_final() && self != Self::Canceled {
            return Err(Error::new(Code::TaskNotCancelable, format!("The task is already {self}.")));
        }
        Ok(())
    }

    /// Nothing can follow it.
    pub fn is_final(self) -> bool {
        !self.is_running() && !self.is_paused()
    }

    pub fn of(state: &TaskState) -> Option<Self> {
        <Self as sea_orm::Iterable>::iter().find(|ours| TaskState::from(*ours) == *state)
    }
}

impl From<State> for TaskState {
    fn from(state: State) -> Self {
        match state {
            Submitted => Self::Submitted,
            Working => Self::Working,
            InputRequired => Self::InputRequired,
            AuthRequired => Self::AuthRequired,
            Completed => Self::Completed,
            Failed => Self::Failed,
            Canceled => Self::Canceled,
            Rejected => Self::Rejected,
        }
    }
}

impl std::fmt::Display for State {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.to_value())
    }
}
