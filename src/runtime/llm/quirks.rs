//! What has been learned about a model's server from its refusals. It is kept in the database, so that every replica
//! knows.

use std::collections::BTreeSet;

use sea_orm::ConnectionTrait;
use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::base::json;
use crate::model::ids::ProviderId;
use crate::runtime::Services;
use crate::store::entity::provider;
use crate::store::{json_rows, sql};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Quirk {
    /// It wants the other of OpenAI's two APIs than the one that Portico starts with.
    OtherApi,
    /// The same for `max_tokens` and `max_completion_tokens`.
    OtherCapField,
    NoTools,
    /// It has a limit on tools, which only the agent's own stay under.
    OwnToolsOnly,
    NoJsonSchema,
    NoJsonMode,
    NoFormatBesideTools,
    NoImages,
    NoSystemRole,
    NoUserAfterTool,
    NoStreamOptions,
    NoCacheControl,
    NoEncryptedReasoning,
    /// It refuses the reasoning that it sent.
    NoReasoningBack,
    /// It wants `reasoning_content` even on a step that had none, such as another model's.
    WantsReasoningContent,
    /// The same for Gemini's thought signature.
    WantsThoughtSignature,
    /// Its text starts as reasoning, with no opening tag.
    TemplateOpensThinking,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Quirks {
    pub(crate) flags: BTreeSet<Quirk>,
    pub(crate) max_output_tokens: Option<i64>,
    /// The most that the prompt and the output cap may add up to.
    pub(super) context_tokens: Option<i64>,
}

/// A provider's id and version, and a model's name. An edit to the provider raises the version, and so forgets all.
pub(crate) type Key = (ProviderId, i32, String);

fn key(provider: &provider::Model, model: &str) -> Key {
    (provider.id, provider.version, model.to_owned())
}

/// Servers change, so what was learned holds for a day.
pub(crate) async fn load(services: &Services, provider: &provider::Model, model: &str) -> Result<Quirks> {
    const FIND: &str = "
        SELECT quirks::text FROM model_quirks
        WHERE provider_id = $1 AND provider_version = $2 AND model = $3 AND learned_at > now() - interval '1 day'";
    let find = async {
        let values = [provider.id.into(), provider.version.into(), model.into()];
        let stored: Option<serde_json::Value> = json_rows(&services.db, sql(FIND, values)).await?.pop();
        // A newer replica may have stored a quirk that this one does not know.
        Ok(stored.and_then(|stored| serde_json::from_value(stored).ok()).unwrap_or_default())
    };
    services.quirks.try_get_with(key(provider, model), find).await.map_err(std::sync::Arc::unwrap_or_clone)
}

/// A failure only means learning it again, so it does not fail the step.
pub(crate) async fn save(services: &Services, provider: &provider::Model, model: &str, quirks: &Quirks) {
    const SAVE: &str = "
        INSERT INTO model_quirks SELECT id, $3, version, $4::jsonb, now() FROM provider WHERE id = $1 AND version = $2
        ON CONFLICT (provider_id, model) DO UPDATE
        SET provider_version = excluded.provider_version, quirks = excluded.quirks, learned_at = excluded.learned_at";
    services.quirks.insert(key(provider, model), quirks.clone()).await;
    let values = [provider.id.into(), provider.version.into(), model.into(), json::text(quirks).into()];
    if let Err(error) = services.db.execute_raw(sql(SAVE, values)).await {
        tracing::warn!(%error, provider_id = %provider.id, "cannot store what was learned about a model");
    }
}
