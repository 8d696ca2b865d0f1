//! Holds funds for each step of a run, before it is taken.

use std::sync::Arc;

use super::{CommitOptions, Journal, RunStopped};
use crate::model::failure::Failure;
use crate::model::provider_cost::PricedModel;
use crate::model::tariff::Usage;
use crate::runtime::output::OutputCap;

impl Journal<'_> {
    /// Holds funds for tool calls, or for one request to a model. Gives how many output tokens they cover.
    pub(super) async fn reserve(
        &mut self,
        worst: Usage,
        model: Option<Arc<PricedModel>>,
    ) -> Result<Result<OutputCap, Failure>, RunStopped> {
        let caps = self.config.caps(self.snapshot.id);
        if model.is_some() {
            // Portico charges for a step's last request only.
            self.meter.current = Usage::default();
        }
        let wanted = match self.config.wanted_hold(&caps, &self.meter, worst, model.as_deref()) {
            Ok(wanted) => wanted,
            Err(refusal) => return Ok(Err(refusal.into())),
        };
        if let Some(model) = &model {
            self.meter.provider.begin_request(model);
        }
        let must_raise = wanted.charge.max_micros > self.held.costs.charge_micros;
        // Before tool calls, what the model step did not use is released: a sub-agent may need it.
        let must_lower = worst.tool_calls > 0 && wanted.charge.max_micros < self.held.costs.charge_micros;
        // Under a cap, a request is on record before it goes out, so that a crash cannot hide it.
        if (must_raise || must_lower || !caps.is_empty())
            && let Err(refusal) = self.commit(CommitOptions { hold: Some(wanted), ..CommitOptions::default() }).await?
        {
            return Ok(Err(refusal.into()));
        }
        let mut output_cap = self.config.tariff.output_cap(self.meter.turn(), worst, self.held.costs.charge_micros);
        if !caps.is_empty()
            && let Some(tiers) = model.as_ref().and_then(|model| model.tiers.as_ref())
        {
            output_cap = output_cap.min(self.meter.provider.output_cap(tiers, worst, self.held.costs.provider_micros));
        }
        self.model = model;
        Ok(Ok(OutputCap { tokens: output_cap, lowered_by_task_cap: self.held.lowered_by_task_cap }))
    }
}
