//! The quota that a partner's users share, and what they have spent under it.

use std::collections::HashMap;

use sea_orm::ConnectionTrait;
use serde::Serialize;
use utoipa::ToSchema;

use super::StoredChannel;
use super::config::AllowedAgent;
use crate::base::error::Result;
use crate::base::secrets::fingerprint;
use crate::model::ids::{ChannelId, OrgId, QuotaId};
use crate::store::{json_rows, sql};

#[derive(Serialize, ToSchema)]
pub(crate) struct PartnerSpend {
    /// The allowed agent's.
    name: String,
    monthly_budget_micros: Option<i64>,
    /// What all of its users have spent in this UTC month.
    spent_micros: i64,
}

/// `actor` is empty for users who call by themselves.
pub(crate) fn quota_id(channel_id: ChannelId, iss: &str, actor: &str) -> QuotaId {
    QuotaId::from_uuid(fingerprint(&[channel_id.as_bytes(), iss.as_bytes(), actor.as_bytes()]))
}

/// Each allowed agent, with its issuer's `iss` and its quota.
pub(crate) fn of(stored: &StoredChannel) -> impl Iterator<Item = (&AllowedAgent, &str, QuotaId)> {
    let config = &stored.channel.config;
    config.allowed_agents.iter().filter_map(|allowed| {
        let iss = config.trusted_issuers.iter().find(|issuer| issuer.name == allowed.issuer)?.issuer.as_str();
        Some((allowed, iss, quota_id(stored.id, iss, &allowed.actor_sub)))
    })
}

/// One for each allowed agent, in order. `org_id` is whose agents the channel opens, if it opens any.
pub(crate) async fn spend(
    db: &impl ConnectionTrait,
    stored: &StoredChannel,
    org_id: Option<OrgId>,
) -> Result<Vec<PartnerSpend>> {
    const SPENT: &str = "
        SELECT json_build_array(quota_id, total(cost_micros))::text FROM shared_spend
        WHERE quota_id = ANY($1) AND month = utc_month(now()) AND org_id = $2 GROUP BY quota_id";
    let partners = Vec::from_iter(of(stored));
    let quota_ids: Vec<QuotaId> = partners.iter().map(|(.., quota_id)| *quota_id).collect();
    let spent = json_rows::<(QuotaId, i64)>(db, sql(SPENT, [quota_ids.into(), org_id.into()])).await?;
    let spent = HashMap::<_, _>::from_iter(spent);
    let rows = partners.into_iter().map(|(allowed, _, quota_id)| PartnerSpend {
        name: allowed.name.clone(),
        monthly_budget_micros: allowed.monthly_budget_micros,
        spent_micros: spent.get(&quota_id).copied().unwrap_or(0),
    });
    Ok(rows.collect())
}
