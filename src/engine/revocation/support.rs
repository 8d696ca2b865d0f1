//! Support access: an owner's permission, for a time, for the platform admin to change the organization's settings.
//!
//! The keys, invitations and memberships that are made under it are marked `by_support`, and end with it.

use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter};
use serde_json::json;

use super::members;
use crate::base::error::Result;
use crate::base::{clock, validate};
use crate::features::keys;
use crate::model::audit::AuditAction;
use crate::model::ids::OrgId;
use crate::store::change::{Actor, Change};
use crate::store::entity::{api_key, membership};
use crate::store::queues::Queues;
use crate::store::{Db, json_rows, sql};

/// Grants support access until a time. `None`, or a time that has passed, ends it.
pub(crate) async fn set(change: &Change, org_id: OrgId, until: Option<DateTime<Utc>>) -> Result<()> {
    const GRANT: &str = "
        WITH keys AS (UPDATE api_key SET expires_at = $2 WHERE org_id = $1 AND by_support AND expires_at > $2),
             invitations AS (UPDATE invitation SET expires_at = $2 WHERE org_id = $1 AND by_support AND expires_at > $2)
        UPDATE org SET support_access_until = $2 WHERE id = $1";
    // Without this, a new grant would bring back the members of one that has just run out.
    end_if_expired(change, org_id).await?;
    let Some(until) = until.filter(|until| *until > clock::now()) else {
        return end(change, org_id, "true", AuditAction::SupportAccessRevoked).await;
    };
    let until = validate::time("support_access_until", until)?;
    change.txn.execute_raw(sql(GRANT, [org_id.into(), until.into()])).await?;
    change.record(AuditAction::SupportAccessGranted, org_id, json!({"until": until})).await
}

/// Access stops at its time even without this job, which only deletes what is left and writes the audit row.
pub(crate) fn watch(queues: &Queues, db: Db) {
    const EXPIRED: &str = "SELECT to_json(id)::text FROM org WHERE support_access_until <= now()";
    queues.serve("expire_support_access", EXPIRED, db, async |db: Db| {
        for org_id in json_rows(&db, sql(EXPIRED, [])).await? {
            expire(&db, org_id).await.ok();
        }
        Ok(())
    });
}

async fn expire(db: &Db, org_id: OrgId) -> Result<()> {
    let mut change = Change::platform(db, Actor::operator()).await?;
    change.enter(org_id).await?;
    end_if_expired(&change, org_id).await?;
    change.commit().await
}

async fn end_if_expired(change: &Change, org_id: OrgId) -> Result<()> {
    end(change, org_id, "support_access_until <= statement_timestamp()", AuditAction::SupportAccessExpired).await
}

async fn end(change: &Change, org_id: OrgId, condition: &str, action: AuditAction) -> Result<()> {
    let clear = format!(
        "UPDATE org SET support_access_until = NULL WHERE id = $1 AND support_access_until IS NOT NULL AND {condition}"
    );
    if change.txn.execute_raw(sql(&clear, [org_id.into()])).await?.rows_affected() == 0 {
        return Ok(());
    }
    change.txn.execute_raw(sql("DELETE FROM invitation WHERE org_id = $1 AND by_support", [org_id.into()])).await?;
    for key in keys::of_org(org_id).filter(api_key::Column::BySupport.eq(true)).all(&change.txn).await? {
        super::keys::revoke(change, key).await?;
    }
    let everyone = membership::Entity::find().filter(membership::Column::OrgId.eq(org_id));
    for member in everyone.filter(membership::Column::BySupport.eq(true)).all(&change.txn).await? {
        members::remove(change, member).await?;
    }
    change.record(action, org_id, json!({})).await
}
