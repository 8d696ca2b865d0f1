//! Service tokens, with which programs use the management API.

use chrono::{DateTime, TimeDelta, Utc};
use sea_orm::sea_query::IntoCondition;
use sea_orm::{ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, Select};
use serde_json::{Value, json};

use super::principal::Principal;
use crate::base::error::{Code, Error, Result};
use crate::base::secrets::{Secret, TokenHash};
use crate::base::{clock, validate};
use crate::model::audit::AuditAction;
use crate::model::enums::Role;
use crate::model::ids::{OrgId, ServiceTokenId};
use crate::store::change::Change;
use crate::store::entity::service_token::{Column, Entity, Model};
use crate::store::entity::user;
use crate::store::{Db, json_rows, sql};

pub(super) const TOKEN_PREFIX: &str = "pts_";
const LAST_USE_PRECISION: TimeDelta = TimeDelta::seconds(5);

#[derive(Clone)]
pub(crate) struct ServiceToken {
    pub(crate) row: Model,
    pub(super) maker: user::Model,
}

pub(super) async fn find_live(db: &Db, hash: TokenHash) -> Result<ServiceToken> {
    // A row that is being changed is passed over, so that a request never waits for it.
    const NOTE_USE: &str = "
        UPDATE service_token SET last_used_at = $2
        WHERE id = (SELECT id FROM service_token WHERE id = $1 FOR NO KEY UPDATE SKIP LOCKED)";
    let unknown = || Error::new(Code::Unauthenticated, "The service token is unknown, expired or revoked.");
    let now = clock::now();
    let row = Entity::find().filter(Column::TokenHash.eq(hash.to_vec())).one(db).await?;
    let row = row.filter(|row| row.expires_at.is_none_or(|expiry| expiry > now)).ok_or_else(unknown)?;
    let maker = user::Entity::find_by_id(row.made_by).one(db).await?;
    let maker = maker.filter(user::Model::is_active).ok_or_else(unknown)?;
    if row.last_used_at.is_none_or(|noted_at| now - noted_at > LAST_USE_PRECISION) {
        db.execute_raw(sql(NOTE_USE, [row.id.into(), now.into()])).await?;
    }
    Ok(ServiceToken { row, maker })
}

/// An organization's or, for `None`, the platform's.
pub(crate) fn of(org_id: Option<OrgId>) -> Select<Entity> {
    Entity::find().filter(org_id.map_or(Column::OrgId.is_null(), |org_id| Column::OrgId.eq(org_id)))
}

/// The caller checks that `maker` may give the role. The secret cannot be had again.
pub(crate) async fn create(
    change: &Change,
    maker: &Principal,
    name: &str,
    membership: Option<(OrgId, Role)>,
    expires_at: Option<DateTime<Utc>>,
) -> Result<(Model, Secret)> {
    let parent = if let Principal::Token(token) = maker { Some(&token.row) } else { None };
    let latest = parent.and_then(|parent| parent.expires_at);
    let expires_at = validate::expiry("expires_at", expires_at)?.or(latest);
    if latest.is_some() && expires_at > latest {
        return Err(Error::invalid("expires_at", "cannot be later than that of the token which makes this one"));
    }
    let secret = Secret::token(TOKEN_PREFIX);
    let (org_id, role) = membership.unzip();
    let token = Model {
        id: ServiceTokenId::generate(),
        org_id,
        role,
        name: validate::name("name", name)?,
        token_hash: secret.hash().to_vec(),
        hint: secret.hint(),
        made_by: maker.user().id,
        parent_id: parent.map(|parent| parent.id),
        created_at: clock::now(),
        expires_at,
        last_used_at: None,
    };
    let token = token.into_active_model().insert(&change.txn).await?;
    let detail = json!({"name": token.name, "role": role, "expires_at": expires_at});
    change.record(AuditAction::TokenCreated, token.id, detail).await?;
    Ok((token, secret))
}

/// Revokes the tokens that meet the condition, with the tokens and the open invitations that they made.
pub(crate) async fn revoke_all(change: &Change, condition: impl IntoCondition) -> Result<()> {
    const WITHDRAW: &str = "
        DELETE FROM invitation WHERE service_token_id = $1 AND status = 'pending'
        RETURNING json_build_array(id, json_build_object('email', email, 'role', role))::text";
    let mut revoked = Entity::find().filter(condition).all(&change.txn).await?;
    let mut parent_ids: Vec<ServiceTokenId> = revoked.iter().map(|token| token.id).collect();
    while !parent_ids.is_empty() {
        let mut children = Entity::find().filter(Column::ParentId.is_in(parent_ids)).all(&change.txn).await?;
        children.retain(|child| revoked.iter().all(|known| known.id != child.id));
        parent_ids = children.iter().map(|child| child.id).collect();
        revoked.extend(children);
    }
    for Model { id, org_id, name, role, .. } in revoked {
        for (invitation, detail) in json_rows::<(String, Value)>(&change.txn, sql(WITHDRAW, [id.into()])).await? {
            change.record_in(org_id, AuditAction::InvitationWithdrawn, invitation, detail).await?;
        }
        Entity::delete_by_id(id).exec(&change.txn).await?;
        change.record_in(org_id, AuditAction::TokenRevoked, id, json!({"name": name, "role": role})).await?;
    }
    Ok(())
}
