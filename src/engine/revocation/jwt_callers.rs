//! Cancels the tasks and webhooks of JWT callers whom a change has shut out.

use std::collections::HashMap;

use sea_orm::ConnectionTrait;
use serde::Deserialize;

use super::TaskScope;
use crate::base::error::Result;
use crate::features::agents;
use crate::features::channels::config::ChannelSettings;
use crate::features::channels::load;
use crate::model::ids::{AgentId, CallerId, ChannelId, OrgId};
use crate::store::transaction::Transaction;
use crate::store::{json_rows, org_lock, sql, wait_briefly_for_locks};

/// A JWT caller with an open task on an agent, or a webhook from it that is not yet sent.
#[derive(Deserialize)]
struct ActiveCaller {
    org_id: OrgId,
    id: CallerId,
    agent_id: AgentId,
    slug: String,
    channel_id: ChannelId,
    issuer: String,
    actor: Option<String>,
    /// It is provisioned as an identity in the organization.
    linked: bool,
}

impl ActiveCaller {
    fn is_allowed_by(&self, config: &ChannelSettings) -> bool {
        let actor_allowed = |issuer| match &self.actor {
            Some(actor) => config.allowed_agent(issuer, actor).is_some_and(|allowed| allowed.may_call(&self.slug)),
            None => config.why_actor_is_required(issuer).is_none(),
        };
        config.issuers_of(&self.issuer).any(actor_allowed) && (self.linked || !config.require_linked_user)
    }
}

/// Keeps calls from being accepted under the platform's old settings while they are replaced. An organization's
/// change has its lock already.
pub(super) async fn lock_callers(txn: &Transaction, channel_id: ChannelId) -> Result<()> {
    if channel_id == ChannelId::PLATFORM
        && let Some(slug) = load(txn, ChannelId::PLATFORM).await?.channel.config.agent
    {
        org_lock::lock(txn, agents::by_slug(txn, &slug).await?.map(|agent| agent.org_id)).await?;
    }
    Ok(())
}

/// Call it after removing identity links. It raises the version of each channel that requires a link, so that admission
/// finds a cached access stale.
pub(crate) async fn links_removed(txn: &Transaction, org_id: OrgId) -> Result<()> {
    const OUTDATE: &str = "
        UPDATE channel SET version = nextval('channel_version')
        WHERE id IN ($1, $2) AND coalesce(from_file, saved) #> '{config,require_linked_user}' = 'true'";
    txn.execute_raw(sql(OUTDATE, [ChannelId::of_org(org_id).into(), ChannelId::PLATFORM.into()])).await?;
    cancel_lapsed(txn, Some(org_id)).await
}

/// Cancels the work of each caller whom its channel no longer allows. It looks at one organization's JWT callers, or with
/// `None`, at the platform channel's.
pub(super) async fn cancel_lapsed(txn: &Transaction, org_id: Option<OrgId>) -> Result<()> {
    // `ORDER BY org_id` is the order in which organizations are locked everywhere.
    const ACTIVE: &str = "
        SELECT json_build_object(
            'org_id', org_id, 'id', id, 'channel_id', channel_id, 'issuer', issuer, 'actor', actor,
            'agent_id', agent_id, 'slug', (SELECT slug FROM agent WHERE id = agent_id),
            'linked', EXISTS (SELECT FROM identity i WHERE (i.org_id, i.issuer, i.subject) = (c.org_id, c.issuer, c.subject))
        )::text
        FROM caller c JOIN (
            SELECT caller_id, root_agent_id AS agent_id FROM open_task
            UNION SELECT e.caller_id, e.agent_id FROM webhook_delivery d JOIN webhook_endpoint e ON e.id = d.endpoint_id
                  WHERE d.status = 'pending'
        ) active ON active.caller_id = c.id
        WHERE kind = 'jwt' AND (org_id = $1 OR $1 IS NULL AND channel_id = $2)
        ORDER BY org_id";
    // The platform's change locks many organizations, and must not keep the first ones waiting while it waits for another.
    if org_id.is_none() {
        wait_briefly_for_locks(txn).await?;
    }
    let mut configs: HashMap<ChannelId, ChannelSettings> = HashMap::new();
    for id in org_id.map(ChannelId::of_org).into_iter().chain([ChannelId::PLATFORM]) {
        configs.insert(id, load(txn, id).await?.channel.config);
    }
    for caller in json_rows::<ActiveCaller>(txn, sql(ACTIVE, [org_id.into(), ChannelId::PLATFORM.into()])).await? {
        if !configs.get(&caller.channel_id).is_some_and(|config| caller.is_allowed_by(config)) {
            org_lock::lock(txn, [caller.org_id]).await?;
            let scope = TaskScope { agent_id: Some(caller.agent_id), ..TaskScope::caller(caller.id) };
            super::cancel_tasks(txn, caller.org_id, scope).await?;
        }
    }
    Ok(())
}
