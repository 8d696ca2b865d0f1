//! Adding funds through Stripe Checkout. Card details go to Stripe's page, and never reach Portico.
//!
//! Everything that moves a payment's money first locks the payment, and then its organization.

pub(crate) mod checkout;
pub(crate) mod events;
pub(crate) mod pending;
mod reversals;
mod sessions;
pub(crate) mod signature;
pub(crate) mod stripe;

use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter};
use serde_json::{Value, json};

use crate::base::error::{Error, Result};
use crate::features::orgs;
use crate::model::audit::AuditAction;
use crate::model::ids::{OrgId, TopUpId};
use crate::store::change::{Actor, Change};
use crate::store::entity::top_up::{Column, Entity, Model};
use crate::store::{Db, sql};

/// In an audit row: what was unrecovered and no longer is. The admin may have collected it meanwhile.
const FORGIVEN: &str = "forgiven_micros";

pub(crate) async fn find(db: &impl ConnectionTrait, org_id: OrgId, id: TopUpId) -> Result<Model> {
    let found = Entity::find_by_id(id).filter(Column::OrgId.eq(org_id)).one(db).await?;
    found.ok_or_else(|| Error::not_found("top-up"))
}

/// Without the payment's lock, a payment and its refund that arrive together could each miss the other.
async fn begin(db: &Db, payment_intent: Option<&str>) -> Result<Change> {
    const LOCK: &str = "SELECT pg_advisory_xact_lock(hashtext('portico payment'), hashtext($1))";
    let change = Change::platform(db, Actor::stripe()).await?;
    if let Some(payment_intent) = payment_intent {
        change.txn.execute_raw(sql(LOCK, [payment_intent.into()])).await?;
    }
    Ok(change)
}

/// Takes the organization's lock, and reads the top-up as it is under that.
async fn lock(change: &mut Change, top_up: &Model) -> Result<Model> {
    change.enter(top_up.org_id).await?;
    find(&change.txn, top_up.org_id, top_up.id).await
}

/// Writes to the organization's audit log, and to the platform's if its admin has something to settle.
async fn record(change: &Change, top_up: &Model, action: AuditAction, mut detail: Value) -> Result<()> {
    let is_deleted = orgs::find(&change.txn, top_up.org_id).await?.deleted_at.is_some();
    if !is_deleted {
        change.record(action, top_up.id, detail.clone()).await?;
    }
    let is_owed = top_up.unrecovered_micros() > 0 || detail.get(FORGIVEN).is_some();
    if is_deleted || is_owed || action == AuditAction::TopUpNotCredited {
        detail["org"] = json!(top_up.org_id);
        change.record_in(None, action, top_up.id, detail).await?;
    }
    Ok(())
}
