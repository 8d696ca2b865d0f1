//! Organizations, their members and invitations.

pub(crate) mod invitations;
pub(crate) mod members;

use sea_orm::sea_query::Expr;
use sea_orm::{ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, Set};
use serde_json::json;

use super::billing::accounts;
use crate::base::error::{Error, Result};
use crate::base::{clock, validate};
use crate::model::audit::AuditAction;
use crate::model::enums::{LedgerKind, Role};
use crate::model::ids::OrgId;
use crate::store::change::{Change, saved_with_changes};
use crate::store::entity::{org, user};

/// Makes an organization owned by `founder`, and moves the change into it.
pub(crate) async fn create(
    change: &mut Change,
    founder: &user::Model,
    name: &str,
    starter_micros: i64,
) -> Result<org::Model> {
    let org = org::Model {
        id: OrgId::generate(),
        name: validate::name("name", name)?,
        created_at: clock::now(),
        deleted_at: None,
        support_access_until: None,
        content_retention_seconds: None,
        suspended_at: None,
        max_rate_limit: None,
        max_tasks: None,
    };
    let org = org.into_active_model().insert(&change.txn).await?;
    accounts::open(&change.txn, org.id).await?;
    change.enter(org.id).await?;
    change.record(AuditAction::OrgCreated, org.id, json!({"name": org.name})).await?;
    members::add(change, org.id, founder, Role::Owner, false).await?;

    let first = user::Entity::update_many()
        .col_expr(user::Column::StarterCredited, Expr::value(true))
        .filter(user::Column::Id.eq(founder.id))
        .filter(user::Column::StarterCredited.eq(false));
    if first.exec(&change.txn).await?.rows_affected == 1 && starter_micros > 0 {
        accounts::credit(&change.txn, org.id, LedgerKind::Starter, starter_micros, None).await?;
    }
    Ok(org)
}

pub(crate) async fn find(db: &impl ConnectionTrait, org_id: OrgId) -> Result<org::Model> {
    org::Entity::find_by_id(org_id).one(db).await?.ok_or_else(|| Error::not_found("organization"))
}

pub(crate) async fn rename(change: &Change, org_id: OrgId, name: &str) -> Result<()> {
    let name = validate::name("name", name)?;
    let before = json!({"name": find(&change.txn, org_id).await?.name});
    change.record(AuditAction::OrgRenamed, org_id, saved_with_changes(&before, &json!({"name": name}))).await?;
    org::ActiveModel { id: Set(org_id), name: Set(name), ..Default::default() }.update(&change.txn).await?;
    Ok(())
}
