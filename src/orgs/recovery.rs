//! Gives an organization a new owner when its own is lost. It takes the database, so no login can do it.

use anyhow::Context;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde_json::json;
use uuid::Uuid;

use super::members;
use crate::audit::Change;
use crate::auth::{password, users};
use crate::db::Db;
use crate::entity::{Role, membership, org};
use crate::secrets::Secret;
use crate::validate;

pub struct Recovered {
    pub org_name: String,
    pub email: String,
    /// Set if the email had no account.
    pub made_password: Option<Secret>,
}

/// The earlier owners stay, for the new one to remove.
pub async fn recover(db: &Db, org_id: Uuid, email: &str) -> anyhow::Result<Recovered> {
    let email = validate::email("EMAIL", email)?;
    let mut change = Change::platform(db, None).await?;
    change.enter(org_id).await?;
    let live = org::Entity::find_by_id(org_id).filter(org::Column::DeletedAt.is_null());
    let org = live.one(&change.txn).await?.with_context(|| format!("no organization has the id {org_id}"))?;
    let (user, made_password) = match users::by_email(&change.txn, &email).await? {
        Some(user) => (user, None),
        None => {
            let made = users::generate_password();
            let hash = password::hash("password", &made).await?;
            (users::create(&change.txn, email, hash, false).await?, Some(made))
        }
    };
    match membership::Entity::find_by_id((org_id, user.id)).one(&change.txn).await? {
        Some(member) => {
            members::set_role(&change, member, Role::Owner).await?;
        }
        None => members::add(&change, org_id, &user, Role::Owner, false).await?,
    }
    change.record("org.recovered", user.id, json!({"email": user.email})).await?;
    change.commit().await?;
    Ok(Recovered { org_name: org.name, email: user.email, made_password })
}
