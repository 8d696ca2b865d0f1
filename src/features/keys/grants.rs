//! Grants: a key reaches only the agents that it has been granted.

use std::collections::HashMap;

use chrono::{DateTime, TimeDelta, Utc};
use sea_orm::sea_query::OnConflict;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::rotation::OldSecret;
use crate::base::error::Result;
use crate::base::http::present;
use crate::base::validate::{MAX_AMOUNT_MICROS, Micros};
use crate::base::{clock, validate};
use crate::model::audit::AuditAction;
use crate::model::caps::Costs;
use crate::model::enums::Streaming;
use crate::model::ids::{AgentId, GrantId, KeyId};
use crate::store::change::{Change, saved_with_changes};
use crate::store::entity::key_grant::{Column, Entity, Model};
use crate::store::entity::{agent, api_key};
use crate::store::{Db, json_rows, sql};

/// Last use is not written on every call, which would make a busy grant's row a bottleneck.
const LAST_USE_PRECISION: TimeDelta = TimeDelta::seconds(5);

/// A field that is left out stays as it is, and null brings back its default. An empty body removes `monthly_budget_micros`.
#[derive(Default, PartialEq, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct GrantTerms {
    /// The most that the key may spend on this agent in a UTC month. Null is no budget.
    #[serde(deserialize_with = "present")]
    #[schema(value_type = Option<Micros>)]
    pub(crate) monthly_budget_micros: Option<Option<i64>>,
    /// The same for what its calls cost at the model providers.
    #[serde(deserialize_with = "present")]
    #[schema(value_type = Option<Micros>)]
    monthly_provider_budget_micros: Option<Option<i64>>,
    #[serde(deserialize_with = "present")]
    streaming: Option<Option<Streaming>>,
    /// Requests a minute. Null is the agent's limit, and 0 is none.
    #[serde(deserialize_with = "present")]
    rate_limit: Option<Option<u32>>,
    /// Tasks in flight. Null is the agent's limit, and 0 is none.
    #[serde(deserialize_with = "present")]
    max_tasks: Option<Option<u32>>,
}

impl GrantTerms {
    pub(crate) fn check(&self) -> Result<()> {
        for (field, budget_micros) in [
            ("monthly_budget_micros", self.monthly_budget_micros),
            ("monthly_provider_budget_micros", self.monthly_provider_budget_micros),
        ] {
            validate::range(field, budget_micros.flatten().unwrap_or(0), 0, MAX_AMOUNT_MICROS)?;
        }
        Ok(())
    }

    pub(crate) fn apply_to(self, grant: &mut Model) {
        // An empty body.
        if self == Self::default() {
            grant.monthly_budget_micros = None;
        }
        if let Some(budget) = self.monthly_budget_micros {
            grant.monthly_budget_micros = budget;
        }
        if let Some(budget) = self.monthly_provider_budget_micros {
            grant.monthly_provider_budget_micros = budget;
        }
        if let Some(streaming) = self.streaming {
            grant.streaming = streaming.unwrap_or(Streaming::Auto);
        }
        if let Some(limit) = self.rate_limit {
            grant.rate_limit = limit.map(i64::from);
        }
        if let Some(limit) = self.max_tasks {
            grant.max_tasks = limit.map(i64::from);
        }
    }
}

pub(crate) async fn find(db: &impl ConnectionTrait, agent_id: AgentId, key_id: KeyId) -> Result<Option<Model>> {
    Ok(Entity::find().filter(Column::AgentId.eq(agent_id)).filter(Column::KeyId.eq(key_id)).one(db).await?)
}

/// Grants the key, or changes its grant. The new version makes every cached copy of it stale.
pub(crate) async fn set(
    change: &Change,
    agent: &agent::Model,
    key: &api_key::Model,
    terms: GrantTerms,
) -> Result<Model> {
    let stored = find(&change.txn, agent.id, key.id).await?;
    let before = stored.as_ref().map(audit_detail);
    let mut grant = stored.unwrap_or_else(|| with_default_terms(agent, key));
    terms.apply_to(&mut grant);
    grant.version += 1;
    let detail = match before {
        Some(before) => saved_with_changes(&before, &audit_detail(&grant)),
        None => audit_detail(&grant),
    };
    change.record(AuditAction::GrantSet, &agent.slug, detail).await?;
    let changed = [
        Column::MonthlyBudgetMicros,
        Column::MonthlyProviderBudgetMicros,
        Column::Streaming,
        Column::RateLimit,
        Column::MaxTasks,
        Column::Version,
    ];
    let update = OnConflict::columns([Column::KeyId, Column::AgentId]).update_columns(changed).to_owned();
    Ok(Entity::insert(grant.into_active_model()).on_conflict(update).exec_with_returning(&change.txn).await?)
}

pub(crate) fn with_default_terms(agent: &agent::Model, key: &api_key::Model) -> Model {
    Model {
        id: GrantId::generate(),
        org_id: agent.org_id,
        agent_id: agent.id,
        key_id: key.id,
        monthly_budget_micros: None,
        monthly_provider_budget_micros: None,
        streaming: Streaming::Auto,
        rate_limit: None,
        max_tasks: None,
        version: 0,
        created_at: clock::now(),
        last_used_at: None,
    }
}

fn audit_detail(grant: &Model) -> Value {
    let mut detail = terms_of(grant);
    detail["key_id"] = json!(grant.key_id);
    detail
}

/// Every field of [`GrantTerms`].
pub(crate) fn terms_of(grant: &Model) -> Value {
    json!({
        "monthly_budget_micros": grant.monthly_budget_micros,
        "monthly_provider_budget_micros": grant.monthly_provider_budget_micros,
        "streaming": grant.streaming,
        "rate_limit": grant.rate_limit,
        "max_tasks": grant.max_tasks,
    })
}

/// The key has a time of its own, which outlasts the grant.
pub(crate) async fn note_use(db: &Db, key_id: KeyId, grant_id: GrantId, noted_at: Option<DateTime<Utc>>) -> Result<()> {
    // A row that is being changed is passed over, so that a call never waits for it.
    const NOTE: &str = "
        WITH key AS (
            UPDATE api_key SET last_used_at = $3 WHERE id = (SELECT id FROM api_key WHERE id = $1 FOR NO KEY UPDATE SKIP LOCKED)
        )
        UPDATE key_grant SET last_used_at = $3
        WHERE id = (SELECT id FROM key_grant WHERE key_id = $1 AND id = $2 FOR NO KEY UPDATE SKIP LOCKED)";
    let now = clock::now();
    if noted_at.is_none_or(|noted_at| now - noted_at > LAST_USE_PRECISION) {
        db.execute_raw(sql(NOTE, [key_id.into(), grant_id.into(), now.into()])).await?;
    }
    Ok(())
}

#[derive(Default, Deserialize)]
pub(crate) struct KeyUse {
    /// The slugs of its grants.
    pub(crate) agents: Vec<String>,
    pub(crate) last_used_at: Option<DateTime<Utc>>,
    pub(crate) old_secret: Option<OldSecret>,
}

pub(crate) async fn use_of(db: &impl ConnectionTrait, key_ids: Vec<KeyId>) -> Result<HashMap<KeyId, KeyUse>> {
    const USE: &str = "
        SELECT json_build_array(id, json_build_object('last_used_at', last_used_at, 'old_secret', (
            SELECT to_jsonb(o) - 'hash' FROM old_secret o WHERE key_id = k.id
        ), 'agents', ARRAY(
            SELECT slug FROM key_grant g JOIN agent a ON a.id = g.agent_id WHERE g.key_id = k.id ORDER BY slug
        )))::text FROM api_key k WHERE id = ANY($1)";
    Ok(json_rows::<(KeyId, KeyUse)>(db, sql(USE, [key_ids.into()])).await?.into_iter().collect())
}

/// What each key has spent on the agent in this UTC month. One that has spent nothing may be missing.
pub(crate) async fn spent_by(db: &Db, agent_id: AgentId, key_ids: Vec<KeyId>) -> Result<HashMap<KeyId, Costs>> {
    const SPENT: &str = "
        SELECT json_build_array(key_id, spent_micros, provider_spent_micros)::text FROM grant_spend
        WHERE agent_id = $1 AND key_id = ANY($2)";
    let rows: Vec<(KeyId, i64, i64)> = json_rows(db, sql(SPENT, [agent_id.into(), key_ids.into()])).await?;
    let by_key = |(key_id, charge_micros, provider_micros)| (key_id, Costs { charge_micros, provider_micros });
    Ok(rows.into_iter().map(by_key).collect())
}
