//! What a task's row remembers about its current turn.

use sea_orm::FromJsonQueryResult;
use serde::{Deserialize, Serialize};

use crate::base::duration::TimeLimit;
use crate::base::error::{Code, Error, Result};
use crate::base::telemetry::traces::Carrier;
use crate::features::access::Lineage;
use crate::model::caps::{Caps, TaskCap, WantedHold};
use crate::model::door::{DoorPolicy, Entry};
use crate::model::enums::Source;
use crate::model::ids::{KnowledgeBaseId, TaskId};
use crate::model::labels::Labels;
use crate::model::provider_cost::{PricedModel, ProviderUse};
use crate::model::tariff::{HoldRange, Tariff, Usage, is_default};

/// Fixed when a turn is accepted, so that any replica ends it the same way. It is stored in the column `terms`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, FromJsonQueryResult)]
pub struct TurnConfig {
    pub source: Source,
    pub model: Option<String>,
    pub tariff: Tariff,
    /// The platform's, if the organization has its own price list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub list_tariff: Option<Tariff>,
    /// The key's, over those of each agent from the one that was called down to this one.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub(crate) labels: Labels,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) end_user: Option<String>,
    pub(crate) run_timeout: TimeLimit,
    pub pause_timeout: TimeLimit,
    pub task_ttl: TimeLimit,
    /// The caller's limit on tasks in flight, or a child's share of it. It bounds the tasks that this one delegates to.
    #[serde(default)]
    pub max_tasks: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) partner_budget_micros: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) provider_budget_micros: Option<i64>,
    /// Its own agent's. Those of its ancestors are in `lineage`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) max_task_cost_micros: Option<i64>,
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

    pub fn caps(&self, task_id: TaskId) -> Caps {
        let mut tasks = self.lineage.as_ref().map(|lineage| lineage.task_caps.clone()).unwrap_or_default();
        if let Some(max_micros) = self.max_task_cost_micros {
            tasks.push(TaskCap { task_id, max_micros });
        }
        Caps { provider_budget_micros: self.provider_budget_micros, tasks }
    }

    /// What a turn must hold for a step that uses `worst` at most. `model` is `None` for a step that calls none.
    pub(crate) fn wanted_hold(
        &self,
        caps: &Caps,
        meter: &Meter,
        worst: Usage,
        model: Option<&PricedModel>,
    ) -> Result<WantedHold> {
        let provider = match model {
            _ if caps.is_empty() => HoldRange::default(),
            None => HoldRange::exactly(meter.provider.cost_micros()),
            Some(PricedModel { tiers: Some(tiers), .. }) => meter.provider.hold_range(tiers, worst),
            Some(PricedModel { name, .. }) => {
                let message = format!(
                    "This call has a cap on its cost, and no price is known for the model {name}. \
                     The agent's owner can give one in its provider's `prices`."
                );
                return Err(Error::new(Code::UnpricedModel, message));
            }
        };
        Ok(WantedHold { charge: self.tariff.hold_range(meter.turn(), worst), provider })
    }

    pub fn root_task_id(&self, task_id: TaskId) -> TaskId {
        self.lineage.as_ref().map_or(task_id, |lineage| lineage.root_task_id)
    }
}

/// What a task has used.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, FromJsonQueryResult)]
#[serde(default)]
pub struct Meter {
    /// Turns that have been settled.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) settled: Usage,
    /// This turn, up to its last checkpoint.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) recorded: Usage,
    /// The step under way. It is dropped when the task is recovered, because a lost step is free.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) current: Usage,
    /// This turn's, with the steps that are free.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) provider: ProviderUse,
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
