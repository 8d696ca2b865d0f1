//! Suspends an organization, caps its limits, or closes it.

use sea_orm::{ActiveModelTrait, ConnectionTrait, IntoActiveModel};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::TaskScope;
use crate::base::clock;
use crate::base::error::Result;
use crate::base::http::present;
use crate::features::orgs;
use crate::model::audit::AuditAction;
use crate::model::failure::{Failure, Reason};
use crate::model::ids::OrgId;
use crate::store::change::{Change, saved_with_changes};
use crate::store::entity::org;
use crate::store::{json_rows, sql};

/// A field that is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct OrgControls {
    /// Its running tasks are cancelled, its callers get 403, and it can change nothing but to delete or revoke.
    suspended: Option<bool>,
    /// The most requests a minute that one caller gets on one agent. Null or 0 is no cap.
    #[serde(default, deserialize_with = "present")]
    max_rate_limit: Option<Option<u32>>,
    /// The most tasks that one caller has in flight on one agent. Null or 0 is no cap.
    #[serde(default, deserialize_with = "present")]
    max_tasks: Option<Option<u32>>,
}

pub(crate) fn controls_of(org: &org::Model) -> Value {
    json!({"suspended": org.suspended_at.is_some(), "max_rate_limit": org.max_rate_limit, "max_tasks": org.max_tasks})
}

pub(crate) async fn set_controls(change: &Change, org_id: OrgId, controls: OrgControls) -> Result<org::Model> {
    const OUTDATE: &str = "UPDATE agent SET version = version + 1 WHERE org_id = $1 AND deleted_at IS NULL";
    let before = orgs::find(&change.txn, org_id).await?;
    let cap =
        |given: Option<Option<u32>>, stored| given.map_or(stored, |cap| cap.filter(|cap| *cap > 0).map(i64::from));
    let suspended_at = match controls.suspended {
        Some(true) => before.suspended_at.or_else(|| Some(clock::now())),
        Some(false) => None,
        None => before.suspended_at,
    };
    let after = org::Model {
        suspended_at,
        max_rate_limit: cap(controls.max_rate_limit, before.max_rate_limit),
        max_tasks: cap(controls.max_tasks, before.max_tasks),
        ..before.clone()
    };
    let action = match (before.suspended_at, suspended_at) {
        (None, Some(_)) => AuditAction::OrgSuspended,
        (Some(_), None) => AuditAction::OrgResumed,
        _ => AuditAction::OrgLimitsSet,
    };
    change.txn.execute_raw(sql(OUTDATE, [org_id.into()])).await?;
    if action == AuditAction::OrgSuspended {
        cancel_running(change, org_id).await?;
    }
    let detail = saved_with_changes(&controls_of(&before), &controls_of(&after));
    change.record(action, org_id, detail.clone()).await?;
    change.record_in(None, action, org_id, detail).await?;
    Ok(after.into_active_model().reset_all().update(&change.txn).await?)
}

/// Paused tasks use nothing, and can go on once the suspension has been lifted.
async fn cancel_running(change: &Change, org_id: OrgId) -> Result<()> {
    const RUNNING: &str = "
        SELECT to_json(t.id)::text FROM agent a JOIN open_task t ON t.root_agent_id = a.id
        WHERE a.org_id = $1 AND t.state IN ('submitted', 'working')";
    let why = Failure::new(Reason::Suspended, "The agent's organization has been suspended.");
    super::cancel(&change.txn, org_id, json_rows(&change.txn, sql(RUNNING, [org_id.into()])).await?, why).await
}

/// Ends all access at once. What the organization stored is erased in the background.
pub(crate) async fn delete(change: &Change, org_id: OrgId) -> Result<()> {
    const CLOSE: &str = "
        WITH members AS (DELETE FROM membership WHERE org_id = $1),
             tokens AS (DELETE FROM service_token WHERE org_id = $1),
             sign_on AS (DELETE FROM sso WHERE id = $1),
             clients AS (DELETE FROM oauth_client WHERE org_id = $1),
             logins AS (DELETE FROM login WHERE sso_org_id = $1),
             invitations AS (DELETE FROM invitation WHERE org_id = $1),
             channels AS (DELETE FROM channel WHERE org_id = $1),
             webhooks AS (DELETE FROM webhook_endpoint WHERE org_id = $1),
             connectors AS (DELETE FROM connector WHERE org_id = $1),
             grants AS (DELETE FROM key_grant WHERE org_id = $1),
             secrets AS (UPDATE provider SET sealed_api_key = NULL WHERE org_id = $1),
             keys AS (UPDATE api_key SET revoked_at = now() WHERE org_id = $1 AND revoked_at IS NULL),
             agents AS (UPDATE agent SET deleted_at = now(), version = version + 1 WHERE org_id = $1 AND deleted_at IS NULL)
        UPDATE org SET deleted_at = now(), support_access_until = NULL WHERE id = $1";
    change.txn.execute_raw(sql(CLOSE, [org_id.into()])).await?;
    super::cancel_tasks(&change.txn, org_id, TaskScope::default()).await?;
    // Nobody can read the organization's own log from here on.
    change.record_in(None, AuditAction::OrgDeleted, org_id, json!({})).await
}
