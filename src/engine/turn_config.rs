//! What a task's row remembers about its current turn.

use sea_orm::FromJsonQueryResult;
use serde::{Deserialize, Serialize};

use crate::base::duration::TimeLimit;
use crate::base::telemetry::traces::Carrier;
use crate::features::access::Lineage;
use crate::model::door::{DoorPolicy, Entry};
use crate::model::enums::Source;
use crate::model::ids::{KnowledgeBaseId, TaskId};
use crate::model::tariff::{Tariff, Usage};

/// Fixed when a turn is accepted, so that any replica ends it the same way. It is stored in the column `terms`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, FromJsonQueryResult)]
pub struct TurnConfig {
    pub source: Source,
    pub model: Option<String>,
    pub tariff: Tariff,
    pub(crate) run_timeout: TimeLimit,
    pub pause_timeout: TimeLimit,
    pub task_ttl: TimeLimit,
    /// The caller's limit on tasks in flight, or a child's share of it. It bounds the tasks that this one delegates to.
    #[serde(default)]
    pub max_tasks: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) partner_budget_micros: Option<i64>,
    /// The JWT channel's callers read the answer from the final status message.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub answer_in_status: bool,
    /// The caller asked for the human-in-the-loop extension.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) takes_hitl: bool,
    /// The work goes on outside this process, and must be told to stop if the task is cut short.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) works_elsewhere: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) knowledge_base: Option<KnowledgeBaseId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lineage: Option<Lineage>,
    /// The `new_task_id` of the request that resumed the task and got its lease. If the reply to that commit is lost,
    /// recovery finds the task by it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resumed_by: Option<TaskId>,
    #[serde(default, skip_serializing_if = "Carrier::is_empty")]
    pub(crate) trace: Carrier,
}

impl TurnConfig {
    /// The policy that the turn was accepted under, on whichever replica runs it.
    pub fn policy(&self) -> DoorPolicy {
        let entry = if self.lineage.is_some() {
            Entry::Delegation
        } else if self.answer_in_status {
            Entry::JwtChannel
        } else {
            Entry::Direct
        };
        DoorPolicy::of(self.source, entry)
    }

    pub fn root_task_id(&self, task_id: TaskId) -> TaskId {
        self.lineage.as_ref().map_or(task_id, |lineage| lineage.root_task_id)
    }
}

/// What a task has used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, FromJsonQueryResult)]
#[serde(default)]
pub struct Meter {
    /// Turns that have been settled.
    #[serde(skip_serializing_if = "is_zero")]
    pub(crate) settled: Usage,
    /// This turn, up to its last checkpoint.
    #[serde(skip_serializing_if = "is_zero")]
    pub(super) recorded: Usage,
    /// The step under way. It is dropped when the task is recovered, because a lost step is free.
    #[serde(skip_serializing_if = "is_zero")]
    pub(crate) current: Usage,
    /// The run has failed with no request having reached its model or agent. It is set only in the turn's last commit.
    #[serde(skip)]
    pub(super) sent_nothing: bool,
}

impl Meter {
    /// All that the current turn has used.
    pub fn turn(&self) -> Usage {
        self.recorded + self.current
    }
}

fn is_zero(usage: &Usage) -> bool {
    *usage == Usage::default()
}
