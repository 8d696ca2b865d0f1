//! An organization's monthly budgets, its grants' and its JWT partners', each with the month's spend.

pub(crate) mod alerts;
pub(crate) mod refusals;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::base::error::Result;
use crate::features::channels;
use crate::model::ids::{AgentId, KeyId, OrgId, QuotaId};
use crate::store::{Db, json_param, json_rows, sql};

/// `charge` limits what Portico charges, and `provider_cost` what the models cost at their providers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BudgetKind {
    Charge,
    ProviderCost,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Budget {
    /// It stays the same from month to month, and when the limit changes.
    pub(crate) id: String,
    pub(crate) kind: BudgetKind,
    /// A grant's key. Null for a partner.
    #[schema(value_type = Option<Uuid>)]
    key_id: Option<KeyId>,
    pub(crate) key_name: Option<String>,
    /// A grant's agent, by slug. Null for a partner, whose budget covers all of them.
    agent: Option<String>,
    pub(crate) agent_name: Option<String>,
    /// Null for a grant.
    pub(crate) partner: Option<Partner>,
    /// The first day of the UTC month.
    month: NaiveDate,
    pub(crate) limit_micros: i64,
    /// By the turns that have ended.
    pub(crate) spent_micros: i64,
    /// By running tasks.
    held_micros: i64,
    /// Which of 80 and 100 percent have been announced this month, at this limit or a higher one.
    alerts_sent: Vec<i32>,
    #[serde(default, skip_serializing)]
    #[schema(ignore)]
    quota_id: QuotaId,
    #[serde(default, skip_serializing)]
    #[schema(ignore)]
    agent_id: Option<AgentId>,
}

/// One of a JWT channel's `allowed_agents`.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = BudgetPartner)]
pub(crate) struct Partner {
    pub(crate) name: String,
    actor_sub: String,
    /// Its issuer's `iss`.
    issuer: String,
    /// It is on the platform's channel, so a platform admin sets its budget.
    on_platform_channel: bool,
}

/// Up to `limit` budgets whose ids come after `after`, in that order.
pub(crate) async fn list(db: &Db, org_id: OrgId, after: &str, limit: u64) -> Result<Vec<Budget>> {
    // Spend and holds come from the views that a call is checked against, and are added up for this page only.
    const PAGE: &str = r#"
        WITH every AS (
            SELECT key_id AS quota_id, agent_id, NULL::json AS partner, kind, limit_micros FROM key_grant, LATERAL (
                VALUES ('charge', monthly_budget_micros), ('provider_cost', monthly_provider_budget_micros)
            ) b (kind, limit_micros)
            WHERE agent_id IN (SELECT id FROM agent WHERE org_id = $1) AND limit_micros IS NOT NULL
            UNION ALL
            SELECT quota_id, NULL, partner, 'charge', limit_micros
            FROM json_to_recordset($2::json) p (quota_id uuid, partner json, limit_micros bigint)
        ),
        page AS MATERIALIZED (
            SELECT * FROM every, LATERAL (SELECT concat_ws(':', quota_id, agent_id, kind) COLLATE "C" AS id) named
            WHERE id > $3 ORDER BY id LIMIT $4
        )
        SELECT to_json(budget)::text FROM (
            SELECT p.*, k.id AS key_id, k.name AS key_name, a.slug AS agent, a.name AS agent_name,
                utc_month(now()) AS month, spent_micros, taken_micros - spent_micros AS held_micros, ARRAY(
                    SELECT percent FROM budget_alert s
                    WHERE (s.org_id, s.budget_id, s.month) = ($1, p.id COLLATE "default", utc_month(now()))
                        AND s.limit_micros >= p.limit_micros
                    ORDER BY percent
                ) AS alerts_sent
            FROM page p LEFT JOIN api_key k ON k.id = p.quota_id LEFT JOIN agent a ON a.id = p.agent_id, LATERAL (
                SELECT spent_micros, p.limit_micros - left_micros FROM grant_spend JOIN grant_budget USING (key_id, agent_id)
                WHERE p.kind = 'charge' AND key_id = p.quota_id AND agent_id = p.agent_id
                UNION ALL
                SELECT provider_spent_micros, provider_taken_micros
                FROM grant_spend JOIN grant_provider_spend USING (key_id, agent_id)
                WHERE p.kind = 'provider_cost' AND key_id = p.quota_id AND agent_id = p.agent_id
                UNION ALL
                SELECT (
                    SELECT total(cost_micros) FROM shared_spend s
                    WHERE (s.quota_id, s.month, s.org_id) = (p.quota_id, utc_month(now()), $1)
                ), partner_spend($1, p.quota_id) WHERE p.agent_id IS NULL
                OFFSET 0
            ) spend (spent_micros, taken_micros)
        ) budget ORDER BY id"#;
    let partners = partners(db, org_id).await?;
    json_rows(db, sql(PAGE, [org_id.into(), json_param(&partners), after.into(), (limit as i64).into()])).await
}

async fn partners(db: &Db, org_id: OrgId) -> Result<Vec<serde_json::Value>> {
    let mut partners = Vec::new();
    for stored in channels::serving(db, org_id).await? {
        for (allowed, iss, quota_id) in channels::partners::of(&stored) {
            let Some(limit_micros) = allowed.monthly_budget_micros else { continue };
            let partner = Partner {
                name: allowed.name.clone(),
                actor_sub: allowed.actor_sub.clone(),
                issuer: iss.to_owned(),
                on_platform_channel: stored.id.org_id().is_none(),
            };
            partners.push(json!({"quota_id": quota_id, "partner": partner, "limit_micros": limit_micros}));
        }
    }
    Ok(partners)
}
