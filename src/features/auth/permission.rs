//! What each role may do in an organization. A handler names the permission it needs in its signature.

use chrono::{DateTime, Utc};
use sea_orm::{ActiveEnum, ConnectionTrait};
use serde::Deserialize;
use uuid::Uuid;

use super::principal::Principal;
use crate::base::error::{Code, Error, Result};
use crate::model::enums::Role::{self, Admin, Finance, Member, Owner};
use crate::model::ids::OrgId;
use crate::store::{json_rows, sql};

pub(crate) trait Permission: 'static {
    const ROLES: &[Role];
    const PLATFORM_ADMIN: When;
    /// Whether it changes settings, which a suspended organization cannot, except to delete.
    const CHANGES_SETTINGS: bool;
}

/// When a platform admin has a permission that no role of theirs gives.
#[derive(PartialEq, Eq)]
pub(crate) enum When {
    Always,
    WithSupportAccess,
    Never,
}

macro_rules! permissions {
    ($($(#[$doc:meta])* $name:ident: $roles:expr, platform_admin: $when:ident, changes_settings: $changes:literal;)*) => {$(
        $(#[$doc])*
        pub(crate) struct $name;

        impl Permission for $name {
            const ROLES: &[Role] = &$roles;
            const PLATFORM_ADMIN: When = When::$when;
            const CHANGES_SETTINGS: bool = $changes;
        }
    )*};
}

permissions! {
    /// Money, usage, and the names of agents and keys.
    ReadBasics: [Owner, Admin, Member, Finance], platform_admin: Always, changes_settings: false;
    /// Paying may be what ends a suspension, so that does not stop it.
    AddFunds: [Owner, Admin, Finance], platform_admin: Never, changes_settings: false;
    ReadSettings: [Owner, Admin, Member], platform_admin: Always, changes_settings: false;
    Manage: [Owner, Admin], platform_admin: WithSupportAccess, changes_settings: true;
    /// Trust that would outlast support access: roles, issuers, identities, and its own webhooks with their secrets.
    ManageTrust: [Owner, Admin], platform_admin: Never, changes_settings: true;
    /// Making and removing owners, and granting support access.
    Own: [Owner], platform_admin: Never, changes_settings: true;
    DeleteOrg: [Owner], platform_admin: Always, changes_settings: false;
    /// Chatting, and reading what was said.
    Converse: [Owner, Admin, Member], platform_admin: Never, changes_settings: false;
    /// Letting an OAuth client call agents as oneself.
    Consent: [Owner, Admin, Member], platform_admin: Never, changes_settings: true;
    ManageConversations: [Owner, Admin], platform_admin: Never, changes_settings: false;
    /// Taking a copy of everything, conversations too.
    Export: [Owner], platform_admin: Never, changes_settings: false;
}

/// What one user may do in one organization.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct OrgRights {
    pub(crate) role: Option<Role>,
    /// The role came from an invitation made under support access, so it gives no more than that does.
    pub(crate) role_by_support: bool,
    platform_admin: bool,
    /// When support access ends, if it is on and this user has it.
    support_until: Option<DateTime<Utc>>,
    /// The organization is suspended. That does not bind a platform admin.
    pub(crate) suspended: bool,
}

#[derive(Deserialize)]
struct StoredRights {
    role: Option<Role>,
    by_support: bool,
    support_until: Option<DateTime<Utc>>,
    suspended: bool,
    sso_required: bool,
}

/// Whether a member with the role `own` can make a service token with the role `given`.
pub(crate) fn can_give(own: Role, given: Role) -> bool {
    own == Owner || own == Admin && given != Owner
}

impl OrgRights {
    /// It is a 404 for an outsider, who must not learn that the organization exists.
    pub(crate) async fn of(db: &impl ConnectionTrait, principal: &Principal, org_id: OrgId) -> Result<Self> {
        const RIGHTS: &str = "
            SELECT json_build_object(
                'role', m.role, 'by_support', m.by_support IS TRUE, 'suspended', o.suspended_at IS NOT NULL,
                'support_until', CASE WHEN o.support_access_until > statement_timestamp() THEN o.support_access_until END,
                'sso_required', EXISTS (SELECT FROM sso WHERE id = o.id AND required)
            )::text
            FROM org o LEFT JOIN membership m ON m.org_id = o.id AND m.user_id = $2
                AND (NOT m.by_support OR o.support_access_until > statement_timestamp())
            WHERE o.id = $1 AND o.deleted_at IS NULL
              AND (EXISTS (SELECT FROM login WHERE id = $3) OR EXISTS (SELECT FROM service_token WHERE id = $3))";
        let credential_id: Uuid = match principal {
            Principal::Person(login) => login.id.into(),
            Principal::Token(token) => token.row.id.into(),
        };
        let rights = sql(RIGHTS, [org_id.into(), principal.user().id.into(), credential_id.into()]);
        let stored: Option<StoredRights> = json_rows(db, rights).await?.pop();
        let is_in_reach = principal.only_org().is_none_or(|only| only == org_id);
        let stored = stored.filter(|_| is_in_reach).ok_or_else(|| Error::not_found("organization"))?;
        let platform_admin = principal.is_platform_admin();
        let needs_sso = stored.sso_required && principal.only_org().is_none();
        let role = match principal {
            Principal::Token(token) => {
                token.row.role.filter(|given| stored.role.is_some_and(|own| can_give(own, *given)))
            }
            Principal::Person(_) if needs_sso && platform_admin => None,
            Principal::Person(_) if needs_sso && stored.role.is_some() => {
                return Err(Error::new(Code::SsoRequired, "This organization requires its single sign-on."));
            }
            Principal::Person(_) => stored.role,
        };
        if role.is_none() && !platform_admin {
            return Err(Error::not_found("organization"));
        }
        let role_by_support = role.is_some() && stored.by_support;
        let support_until = if platform_admin || role_by_support { stored.support_until } else { None };
        Ok(Self {
            role,
            role_by_support,
            platform_admin,
            support_until,
            suspended: stored.suspended && !platform_admin,
        })
    }

    pub(crate) fn has<P: Permission>(self) -> bool {
        let by_role = self.role.is_some_and(|role| P::ROLES.contains(&role));
        match P::PLATFORM_ADMIN {
            When::Always => by_role || self.platform_admin,
            When::WithSupportAccess => by_role || self.platform_admin && self.support_until.is_some(),
            When::Never => by_role && !self.role_by_support,
        }
    }

    /// For someone who manages the organization only through support access, the time when that ends.
    pub(crate) fn support_until(self) -> Option<DateTime<Utc>> {
        if self.has::<ManageTrust>() { None } else { self.support_until }
    }

    pub(crate) fn require<P: Permission>(self) -> Result<()> {
        if self.has::<P>() {
            return Ok(());
        }
        let roles: Vec<String> = P::ROLES.iter().map(Role::to_value).collect();
        let hint = match P::PLATFORM_ADMIN {
            When::WithSupportAccess if self.platform_admin => {
                " A platform admin needs support access, which an owner grants with `support_access_until`."
            }
            When::Never if self.support_until.is_some() => " Support access does not cover it.",
            _ => "",
        };
        Err(Error::new(Code::Forbidden, format!("This needs one of these roles: {}.{hint}", roles.join(", "))))
    }
}
