//! Disables or deletes a user, and ends all that rested on their account.

use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder};
use serde_json::json;

use super::{jwt_callers, members};
use crate::base::clock;
use crate::base::error::{Code, Error, Result};
use crate::features::auth::{service_tokens, users};
use crate::features::orgs::{self, invitations};
use crate::model::audit::AuditAction;
use crate::store::change::Change;
use crate::store::entity::{identity, invitation, membership, service_token, user};
use crate::store::sql;

/// They keep their roles, so enabling them again gives those back. Their service tokens and identity links do not come back.
pub(crate) async fn set_disabled(change: &mut Change, user: &user::Model, disabled: bool) -> Result<()> {
    if disabled {
        check_another_admin_remains(change, user).await?;
    }
    let action = if disabled { AuditAction::UserDisabled } else { AuditAction::UserEnabled };
    let detail = json!({"email": user.email});
    for member in memberships(change, user).await? {
        change.enter(member.org_id).await?;
        if disabled {
            members::end_what_rests_on_role(change, &member, None).await?;
            unlink_identities(change, &member).await?;
        }
        change.record(action, user.id, detail.clone()).await?;
    }
    change.leave();
    let update = "UPDATE user_account SET disabled_at = $2 WHERE id = $1";
    change.txn.execute_raw(sql(update, [user.id.into(), disabled.then(clock::now).into()])).await?;
    if disabled {
        end_credentials(change, user).await?;
    }
    change.record(action, user.id, detail).await
}

/// Refuses the last owner of an organization. The row stays, with no email or password, since audit rows refer to it.
/// So do its identities at providers, or deleting an account would undo a removal.
pub(crate) async fn delete(change: &mut Change, user: &user::Model) -> Result<()> {
    const BLANK: &str = "
        WITH mail AS (DELETE FROM mail WHERE recipient = $2 AND kind <> 'invitation')
        UPDATE user_account SET email = '', password_hash = '', platform_admin = false, deleted_at = now() WHERE id = $1";
    check_another_admin_remains(change, user).await?;
    for member in memberships(change, user).await? {
        let org_id = member.org_id;
        change.enter(org_id).await?;
        // Read again under the lock, since the role may have changed.
        let Some(member) = membership::Entity::find_by_id((org_id, user.id)).one(&change.txn).await? else { continue };
        if let Err(error) = members::remove(change, member).await {
            if error.code != Code::LastOwner {
                return Err(error);
            }
            let name = orgs::find(&change.txn, org_id).await?.name;
            let message =
                format!("You are the last owner of “{name}”. Make someone else an owner, or delete it, first.");
            return Err(Error { message, ..error });
        }
    }
    change.leave();
    // An account that single sign-on made may share its email with somebody else's.
    let own_email = if user.sso_org_id.is_none() { Some(user.email.as_str()) } else { None };
    change.txn.execute_raw(sql(BLANK, [user.id.into(), own_email.into()])).await?;
    if !memberships(change, user).await?.is_empty() {
        return Err(Error::changed_meanwhile("account"));
    }
    end_credentials(change, user).await?;
    change.record(AuditAction::UserDeleted, user.id, json!({})).await
}

/// In the order in which their organizations must be locked.
async fn memberships(change: &Change, user: &user::Model) -> Result<Vec<membership::Model>> {
    let own = membership::Entity::find().filter(membership::Column::UserId.eq(user.id));
    Ok(own.order_by_asc(membership::Column::OrgId).all(&change.txn).await?)
}

async fn unlink_identities(change: &Change, member: &membership::Model) -> Result<()> {
    let in_org = identity::Entity::delete_many().filter(identity::Column::OrgId.eq(member.org_id));
    in_org.filter(identity::Column::UserId.eq(member.user_id)).exec(&change.txn).await?;
    jwt_callers::links_removed(&change.txn, member.org_id).await
}

async fn end_credentials(change: &Change, user: &user::Model) -> Result<()> {
    users::end_logins_and_resets(change, user, None).await?;
    service_tokens::revoke_all(change, service_token::Column::MadeBy.eq(user.id)).await?;
    invitations::withdraw_all(change, None, invitation::Column::InvitedBy.eq(user.id)).await.map(drop)
}

async fn check_another_admin_remains(change: &Change, user: &user::Model) -> Result<()> {
    if !user.platform_admin {
        return Ok(());
    }
    users::lock_platform_admins(change).await?;
    let admins = user::Entity::find().filter(user::Column::PlatformAdmin.eq(true)).all(&change.txn).await?;
    if admins.iter().any(|other| other.id != user.id && other.is_active()) {
        return Ok(());
    }
    Err(Error::new(Code::Conflict, "This is the last platform admin."))
}
