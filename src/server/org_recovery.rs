//! Gives an organization a new owner when its own is lost. It takes the database, so no login can do it.

use anyhow::Context;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde_json::json;

use crate::base::secrets::Secret;
use crate::base::validate;
use crate::engine::revocation::members;
use crate::features::auth::{password, users};
use crate::features::{orgs, sso};
use crate::model::audit::AuditAction;
use crate::model::enums::Role;
use crate::model::ids::OrgId;
use crate::store::Db;
use crate::store::change::{Actor, Change};
use crate::store::entity::{membership, org};

pub(crate) struct Recovered {
    pub(crate) org_name: String,
    pub(crate) email: String,
    /// Set if the email had no account.
    pub(crate) made_password: Option<Secret>,
}

/// The earlier owners stay, for the new one to remove.
pub(super) async fn recover(db: &Db, org_id: OrgId, email: &str) -> anyhow::Result<Recovered> {
    let email = validate::email("EMAIL", email)?;
    let mut change = Change::platform(db, Actor::operator()).await?;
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
        None => orgs::members::add(&change, org_id, &user, Role::Owner, false).await?,
    }
    sso::stop_requiring(&change, org_id).await?;
    change.record(AuditAction::OrgRecovered, user.id, json!({"email": user.email})).await?;
    change.commit().await?;
    Ok(Recovered { org_name: org.name, email: user.email, made_password })
}
