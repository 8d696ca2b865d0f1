//! Replaces a channel's settings, and ends the tasks of the callers whom the new ones shut out.

use std::collections::BTreeSet;

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QuerySelect};
use serde_json::json;

use super::jwt_callers;
use crate::base::error::{Error, Result};
use crate::base::json;
use crate::features::agents;
use crate::features::channels::config::Channel;
use crate::features::channels::load;
use crate::model::audit::AuditAction;
use crate::model::ids::{ChannelId, OrgId};
use crate::store::change::{Actor, Change, saved_with_changes};
use crate::store::entity::agent;
use crate::store::{Db, json_param, sql};

pub(crate) async fn save(
    change: &Change,
    id: ChannelId,
    mut channel: Channel,
    set_by_operator: bool,
) -> Result<Channel> {
    const SAVE: &str = "
        INSERT INTO channel (id, org_id, saved, set_by_operator) VALUES ($1, $2, $3::jsonb, $4)
        ON CONFLICT (id) DO UPDATE
            SET saved = excluded.saved, set_by_operator = excluded.set_by_operator, version = excluded.version";
    let org_id = id.org_id();
    let before = load(&change.txn, id).await?.channel;
    match (org_id, &channel.config.agent) {
        // The agent may have been deleted since, which must not keep a channel from being switched off.
        (None, Some(_)) if !channel.enabled && channel.config.agent == before.config.agent => {}
        // An organization's own channel makes no use of it.
        (Some(_), Some(_)) if channel.config.agent == before.config.agent => {}
        (None, _) => pin_agent(&change.txn, &mut channel, "config.agent").await?,
        (Some(org_id), Some(slug)) => {
            let own = agents::try_find(&change.txn, org_id, slug).await?;
            own.ok_or_else(|| Error::invalid("config.agent", format!("there is no agent {slug:?}")))?;
        }
        (Some(_), None) => {}
    }
    check_partners_agents(&change.txn, org_id, &channel, &before).await?;
    jwt_callers::lock_callers(&change.txn, id).await?;
    change.txn.execute_raw(sql(SAVE, [id.into(), org_id.into(), json_param(&channel), set_by_operator.into()])).await?;
    jwt_callers::cancel_lapsed(&change.txn, org_id).await?;
    if id == ChannelId::PLATFORM {
        tell_organizations(change, &before).await?;
    }
    change.record(AuditAction::ChannelSaved, "a2a", saved_with_changes(&before, &channel)).await?;
    Ok(channel)
}

/// A slug that was listed before may be of an agent that has been deleted since, which must not keep the rest from being saved.
async fn check_partners_agents(
    db: &impl ConnectionTrait,
    org_id: Option<OrgId>,
    channel: &Channel,
    before: &Channel,
) -> Result<()> {
    let mut known: BTreeSet<&String> =
        before.config.allowed_agents.iter().flat_map(|allowed| allowed.agents.iter().flatten()).collect();
    for (index, allowed) in channel.config.allowed_agents.iter().enumerate() {
        for slug in allowed.agents.iter().flatten().filter(|slug| known.insert(slug)) {
            if agents::by_slug(db, slug).await?.is_none_or(|agent| org_id.is_some_and(|own| own != agent.org_id)) {
                return Err(Error::invalid(
                    format!("config.allowed_agents[{index}].agents"),
                    format!("there is no agent {slug:.100}"),
                ));
            }
        }
    }
    Ok(())
}

/// Puts a file's section in force on every replica.
pub(crate) async fn save_from_file(db: &Db, path: &str, mut channel: Channel) -> Result<()> {
    let change = Change::platform(db, Actor::operator()).await?;
    let stored = load(&change.txn, ChannelId::PLATFORM).await?;
    if stored.from_file {
        // An agent that was pinned stays pinned, or a restart could hand the channel to another tenant.
        channel.config.agent = channel.config.agent.or(stored.channel.config.agent.clone());
    }
    if !stored.from_file || channel != stored.channel {
        pin_agent(&change.txn, &mut channel, "channels.a2a.agent").await?;
        replace_from_file(&change, Some(&channel), &stored.channel).await?;
    }
    let note_path = sql("UPDATE channel SET file_path = $2 WHERE id = $1", [ChannelId::PLATFORM.into(), path.into()]);
    change.txn.execute_raw(note_path).await?;
    change.commit().await
}

/// Goes back to what the API saved. Gives whether a file's section was in force.
pub(crate) async fn forget_file(db: &Db) -> Result<bool> {
    let change = Change::platform(db, Actor::operator()).await?;
    let stored = load(&change.txn, ChannelId::PLATFORM).await?;
    if stored.from_file {
        replace_from_file(&change, None, &stored.channel).await?;
        change.commit().await?;
    }
    Ok(stored.from_file)
}

async fn replace_from_file(change: &Change, channel: Option<&Channel>, before: &Channel) -> Result<()> {
    const SAVE: &str = "
        INSERT INTO channel (id, saved, from_file, set_by_operator) VALUES ($1, '{}', $2::jsonb, true)
        ON CONFLICT (id) DO UPDATE SET from_file = excluded.from_file, version = excluded.version";
    jwt_callers::lock_callers(&change.txn, ChannelId::PLATFORM).await?;
    change.txn.execute_raw(sql(SAVE, [ChannelId::PLATFORM.into(), channel.map(json::text).into()])).await?;
    jwt_callers::cancel_lapsed(&change.txn, None).await?;
    tell_organizations(change, before).await?;
    change.record(AuditAction::ChannelReadFromFile, "a2a", json!(channel)).await
}

/// The platform's issuers decide who calls its agent, so that agent's organization sees each change to them.
async fn tell_organizations(change: &Change, before: &Channel) -> Result<()> {
    let after = load(&change.txn, ChannelId::PLATFORM).await?.channel;
    if after == *before {
        return Ok(());
    }
    let slugs: BTreeSet<&String> = before.config.agent.iter().chain(&after.config.agent).collect();
    for slug in slugs {
        let Some(agent) = agents::by_slug(&change.txn, slug).await? else { continue };
        let detail = if after.config.agent.as_ref() == Some(slug) {
            json!({"enabled": after.enabled, "trusted_issuers": after.config.trusted_issuers})
        } else {
            json!({"enabled": false})
        };
        change.record_in(Some(agent.org_id), AuditAction::PlatformChannelChanged, slug, detail).await?;
    }
    Ok(())
}

/// Checks the agent that the platform's channel names. If it names none, it gets the only one that has `allow_jwt`, so
/// that setting that on another agent later cannot take the channel over.
async fn pin_agent(db: &impl ConnectionTrait, channel: &mut Channel, field: &str) -> Result<()> {
    if let Some(slug) = &channel.config.agent {
        let unknown =
            || Error::invalid(field, format!("there is no agent {slug:?}. Set `agent` to the slug that answers"));
        return agents::by_slug(db, slug).await?.map(drop).ok_or_else(unknown);
    }
    let live = agent::Entity::find().filter(agent::Column::DeletedAt.is_null());
    let candidates = live.filter(Expr::cust("exposure @> '{\"allow_jwt\": true}'")).limit(2).all(db).await?;
    match candidates.as_slice() {
        [only] => channel.config.agent = Some(only.slug.clone()),
        _ if !channel.enabled => {}
        [] => {
            return Err(Error::invalid(
                field,
                "no agent has `allow_jwt`. Set it on one and save again, or add `agent` with its slug",
            ));
        }
        _ => {
            return Err(Error::invalid(
                field,
                "several agents have `allow_jwt`. Add `agent`, with the slug that answers",
            ));
        }
    }
    Ok(())
}
