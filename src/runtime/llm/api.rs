//! A provider's model, and what the two APIs have in common.

use std::sync::Arc;

use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use url::Url;
use uuid::Uuid;

use super::prompt::Prompt;
use super::{anthropic, openai};
use crate::entity::{ProviderKind, agent};
use crate::error::{Error, Result};
use crate::outbound::policy::Purpose;
use crate::outbound::{Fault, Outbound, Reach};
use crate::providers;
use crate::runtime::Services;
use crate::secrets::Secret;

pub struct Model {
    pub name: String,
    pub url: Url,
    pub api_key: Option<Secret>,
    kind: ProviderKind,
    reach: Reach,
    outbound: Outbound,
}

/// What one event of a model's stream says.
#[derive(Debug, Default)]
pub struct Delta {
    pub text: String,
    pub input_tokens: Option<i64>,
    /// The total for the step.
    pub output_tokens: Option<i64>,
    pub calls: Vec<CallDelta>,
    /// The model has stopped, though usage may follow.
    pub finished: bool,
    /// The provider cut the answer off for its content.
    pub filtered: bool,
    /// Nothing follows.
    pub last: bool,
    /// The provider's error object.
    pub error: Option<Value>,
}

/// A piece of a tool call. Pieces with one `index` belong together.
#[derive(Debug)]
pub struct CallDelta {
    pub index: i64,
    pub id: String,
    pub name: String,
    pub arguments: String,
}

/// A string field, or nothing.
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

impl Model {
    pub async fn load(services: &Services, agent: &agent::Model, provider_id: Uuid, name: &str) -> Result<Self> {
        let find = async {
            let provider = providers::find(&services.db, agent.org_id, provider_id).await?;
            provider.map(Arc::new).ok_or_else(|| Error::not_found("model provider"))
        };
        let provider =
            services.providers.try_get_with((agent.id, agent.version), find).await.map_err(Arc::unwrap_or_clone)?;
        let url = match provider.kind {
            ProviderKind::OpenAi => openai::url(&provider.base_url),
            ProviderKind::Anthropic => anthropic::url(&provider.base_url),
        };
        Ok(Self {
            name: name.to_owned(),
            url: url.parse().map_err(Error::internal)?,
            api_key: provider
                .sealed_api_key
                .as_ref()
                .map(|sealed| services.master_key.open(provider.id, sealed))
                .transpose()?,
            kind: provider.kind,
            reach: Reach::of(provider.set_by_operator, Purpose::Provider),
            outbound: services.outbound.clone(),
        })
    }

    pub fn request(&self, prompt: &Prompt, output_cap: i64) -> Result<RequestBuilder, Fault> {
        let request = self.outbound.request(self.reach, Method::POST, &self.url)?.header("accept", "text/event-stream");
        Ok(match self.kind {
            ProviderKind::OpenAi => openai::request(request, self, prompt, output_cap),
            ProviderKind::Anthropic => anthropic::request(request, self, prompt, output_cap),
        })
    }

    pub fn read(&self, event: &Value) -> Delta {
        let delta = match self.kind {
            ProviderKind::OpenAi => openai::read(event),
            ProviderKind::Anthropic => anthropic::read(event),
        };
        Delta { error: event.get("error").filter(|error| !error.is_null()).cloned(), ..delta }
    }
}
