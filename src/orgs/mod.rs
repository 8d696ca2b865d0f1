//! Organizations, their members and invitations.

pub mod erasure;
pub mod export;
pub mod invitations;
pub mod members;
pub mod recovery;
pub mod routes;
pub mod support;

use sea_orm::sea_query::Expr;
use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter};
use serde_json::json;
use uuid::Uuid;

use crate::audit::Change;
use crate::billing::accounts;
use crate::clock;
use crate::entity::{LedgerKind, Role, org, user};
use crate::error::Result;
use crate::validate;

/// Makes an organization owned by `founder`, and moves the change into it.
pub async fn create(change: &mut Change, founder: &user::Model, name: &str, starter_micros: i64) -> Result<org::Model> {
    let org = org::Model {
        id: Uuid::now_v7(),
        name: validate::name("name", name)?,
        created_at: clock::now(),
        deleted_at: None,
        support_access_until: None,
    };
    let org = org.into_active_model().insert(&change.txn).await?;
    accounts::open(&change.txn, org.id).await?;
    change.enter(org.id).await?;
    change.record("org.created", org.id, json!({"name": org.name})).await?;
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
