//! What answers a turn. A runtime only emits output: the engine stores it, bills for it and tells the caller.

pub(crate) mod acp;
mod credentials;
mod echo;
pub(crate) mod handover;
pub(crate) mod inventory;
pub(crate) mod llm;
mod masking;
pub mod mcp;
pub(crate) mod output;
pub(crate) mod pace;
pub(crate) mod pause;
pub mod remote;
pub(crate) mod rule_check;
mod services;
mod turn;
pub(crate) mod vetting;

use async_trait::async_trait;

use self::handover::Handover;
use self::output::Output;
use self::remote::breaker::ProbePermit;
pub(crate) use self::services::{LocalProcesses, Services};
pub(crate) use self::turn::{AbandonedTask, Ending, Turn};
use crate::base::error::Result;
use crate::model::agent::spec::RuntimeSpec;
use crate::model::failure::Failure;
use crate::model::prior::PriorMessages;
use crate::model::provider_cost::PricedModel;
use crate::model::tariff::Usage;
use crate::protocol::{Message, Task};
use crate::store::entity::agent;
use std::sync::Arc;
/// One kind of agent. It is implemented on the kind's settings, and [`of`] finds it.
#[async_trait]
pub(crate) trait Runtime: Send + Sync {
    /// Media types, which may end in `/*`.
    fn input_modes(&self) -> &'static [&'static str];

    fn output_modes(&self) -> &'static [&'static str];

    /// The most that the turn's first step can use, as far as the message shows. It is held at admission, where an
    /// error refuses the call.
    fn first_step(&self, _message: &Message, _prior: Option<&PriorMessages>) -> Result<Usage> {
        Ok(Usage::default())
    }

    /// The model of that step with its price, which admission needs under a cap. `name` is the turn's `model`.
    async fn first_model(
        &self,
        _agent: &agent::Model,
        _name: Option<&str>,
        _services: &Services,
    ) -> Result<Option<Arc<PricedModel>>> {
        Ok(None)
    }

    /// Called at admission. An error refuses the call, and nothing is charged.
    fn check_available(&self, _agent: &agent::Model, _services: &Services) -> Result<Option<ProbePermit>> {
        Ok(None)
    }

    /// Called after a run has been stopped at the agent's time limit.
    fn note_timeout(&self, _agent: &agent::Model, _services: &Services) {}

    /// Whether the work outlives [`Self::run`]'s future, so that [`Self::abandon`] must be called.
    fn works_elsewhere(&self) -> bool {
        false
    }

    /// Stops the work of a task that was cancelled or has failed. It is called again later until it gives true.
    async fn abandon(&self, _task: &AbandonedTask, _services: &Services) -> bool {
        true
    }

    /// Dropping the future stops the work. After a crash it is called again, with the last checkpoint.
    async fn run(&self, turn: &Turn, host: &Host<'_>) -> Result<Ending, Failure>;
}

pub(crate) fn of(spec: &RuntimeSpec) -> &dyn Runtime {
    match spec {
        RuntimeSpec::Echo {} => &echo::Echo,
        RuntimeSpec::Llm(llm) => llm,
        RuntimeSpec::Remote(remote) => remote,
        RuntimeSpec::Acp(acp) => acp,
    }
}

/// What a run can use.
pub(crate) struct Host<'a> {
    pub(crate) services: &'a Services,
    pub(crate) output: &'a Output,
    pub(crate) handover: &'a Handover<'a>,
    pub(crate) delegator: &'a dyn Delegator,
}

/// How a run calls a sub-agent. The engine implements it.
#[async_trait]
pub(crate) trait Delegator: Send + Sync {
    /// How many tasks may run at once below this one, at any depth. It is at least 1.
    fn max_children(&self) -> u32;

    /// Sends a message to one of the organization's agents, and gives its task once that has finished or paused.
    /// `max_children` is the part of this task's own that the child gets.
    async fn delegate(&self, slug: &str, message: Message, max_children: u32) -> Result<Task>;
}
