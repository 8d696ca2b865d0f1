//! The caps that count what a model costs, and what a turn holds against them.

use serde::{Deserialize, Serialize};

use super::ids::TaskId;
use super::tariff::HoldRange;

/// The caps that a turn was accepted under.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Caps {
    /// Its grant's monthly budget for what models cost.
    pub provider_budget_micros: Option<i64>,
    /// Its own task's, and those of the tasks that delegated it.
    pub tasks: Vec<TaskCap>,
}

impl Caps {
    pub fn is_empty(&self) -> bool {
        self.provider_budget_micros.is_none() && self.tasks.is_empty()
    }
}

/// The most that a task may cost with all of its turns and sub-agents, counting Portico's charge and the models' cost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TaskCap {
    pub task_id: TaskId,
    pub max_micros: i64,
}

/// An amount of each of a turn's two costs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Costs {
    /// Portico's, which comes out of the balance.
    pub charge_micros: i64,
    /// The models'. It is held only under a cap.
    pub provider_micros: i64,
}

impl Costs {
    pub fn total_micros(self) -> i64 {
        self.charge_micros.saturating_add(self.provider_micros)
    }
}

/// What a turn must hold of each cost to take its next step.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct WantedHold {
    pub charge: HoldRange,
    pub provider: HoldRange,
}

impl WantedHold {
    pub fn most(self) -> Costs {
        Costs { charge_micros: self.charge.max_micros, provider_micros: self.provider.max_micros }
    }

    /// The most of each that fits in one sum, or `None` if their minimums do not. Both grow with the step's output, so
    /// each gets the same fraction of its range, and then covers as many tokens as the other.
    pub fn within(self, total_micros: i64) -> Option<Costs> {
        let span = |range: HoldRange| i128::from(range.max_micros - range.min_micros);
        let spare =
            i128::from(total_micros) - i128::from(self.charge.min_micros) - i128::from(self.provider.min_micros);
        let spans = span(self.charge) + span(self.provider);
        if spare < 0 {
            return None;
        }
        if spare >= spans {
            return Some(self.most());
        }
        let share = |range: HoldRange| range.min_micros + (span(range) * spare / spans) as i64;
        Some(Costs { charge_micros: share(self.charge), provider_micros: share(self.provider) })
    }
}
