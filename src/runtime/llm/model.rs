//! One model at one provider, and how this run's requests are adjusted to suit it.

use std::collections::BTreeSet;
use std::sync::Arc;

use uuid::Uuid;

use super::api::Api;
use super::prices;
use super::quirks::{self, Quirk, Quirks};
use crate::base::error::{Error, Result};
use crate::base::secrets::fingerprint;
use crate::features::providers;
use crate::features::providers::endpoint::Endpoint;
use crate::model::enums::{ProviderApi, ProviderKind};
use crate::model::ids::ProviderId;
use crate::model::provider_cost::PricedModel;
use crate::runtime::Services;
use crate::store::entity::agent;

pub(crate) struct Model {
    pub(crate) name: String,
    pub(crate) endpoint: Endpoint,
    /// `None` in a connection test, which holds and records nothing.
    pub(super) priced: Option<Arc<PricedModel>>,
    /// What holds for every request to this model. It is stored once a request has gone through with it.
    pub(crate) quirks: Quirks,
    stored_quirks: Option<Quirks>,
    pub(super) for_run: RunAdjustments,
}

/// What was refused because of this run's prompt, and says nothing about other runs.
#[derive(Default)]
pub(crate) struct RunAdjustments {
    pub(crate) flags: BTreeSet<Quirk>,
    pub(crate) output_cap: Option<i64>,
    /// How many of the prompt's oldest messages are left out, to make it fit.
    pub(super) dropped_messages: usize,
    /// How many of the prompt's first messages go without their reasoning.
    pub(super) stale_reasoning: usize,
}

impl Model {
    /// A model of which nothing is known yet.
    pub(crate) fn new(endpoint: Endpoint, name: &str) -> Self {
        let name = name.to_owned();
        Self {
            name,
            endpoint,
            priced: None,
            quirks: Quirks::default(),
            stored_quirks: None,
            for_run: RunAdjustments::default(),
        }
    }

    pub(crate) async fn load(
        services: &Services,
        agent: &agent::Model,
        provider_id: ProviderId,
        name: &str,
    ) -> Result<Self> {
        let find = async {
            let provider = providers::find(&services.db, agent.org_id, provider_id).await?;
            provider.map(Arc::new).ok_or_else(|| Error::not_found("model provider"))
        };
        let key = (agent.id, agent.version, provider_id);
        let provider = services.providers.try_get_with(key, find).await.map_err(Arc::unwrap_or_clone)?;
        let quirks = quirks::load(services, &provider, name).await?;
        let endpoint = Endpoint::open(provider, &services.master_key, &services.outbound)?;
        let priced = Some(prices::load(services, &endpoint, name).await?);
        Ok(Self { priced, stored_quirks: Some(quirks.clone()), quirks, ..Self::new(endpoint, name) })
    }

    /// Marks this model's steps in a transcript, because its reasoning and its call ids cannot be sent to another
    /// model.
    pub(crate) fn id(&self) -> Uuid {
        fingerprint(&[self.endpoint.provider.id.as_bytes(), self.name.as_bytes()])
    }

    pub(super) fn has_price(&self) -> bool {
        self.priced.as_ref().is_some_and(|priced| priced.tiers.is_some())
    }

    pub(crate) fn has(&self, quirk: Quirk) -> bool {
        self.quirks.flags.contains(&quirk) || self.for_run.flags.contains(&quirk)
    }

    pub(super) fn may_switch_api(&self) -> bool {
        let provider = &self.endpoint.provider;
        provider.kind == ProviderKind::OpenAi && provider.api == ProviderApi::Auto
    }

    pub(crate) fn api(&self) -> Api {
        let provider = &self.endpoint.provider;
        match (provider.kind, provider.api) {
            (ProviderKind::Anthropic, _) => Api::Messages,
            (_, ProviderApi::Chat) => Api::Chat,
            (_, ProviderApi::Responses) => Api::Responses,
            (_, ProviderApi::Auto) if self.endpoint.is_openai() != self.has(Quirk::OtherApi) => Api::Responses,
            (_, ProviderApi::Auto) => Api::Chat,
        }
    }

    /// OpenAI's reasoning models refuse `max_tokens`, and some other servers silently ignore the newer name.
    pub(super) fn cap_field(&self) -> &'static str {
        if self.endpoint.is_openai() != self.has(Quirk::OtherCapField) { "max_completion_tokens" } else { "max_tokens" }
    }

    pub(super) async fn store_quirks(&mut self, services: &Services) {
        if self.stored_quirks.as_ref() != Some(&self.quirks) {
            Box::pin(quirks::save(services, &self.endpoint.provider, &self.name, &self.quirks)).await;
            self.stored_quirks = Some(self.quirks.clone());
        }
    }
}
