//! What each role may do in an organization. A handler names the permission it needs in its signature.

use chrono::{DateTime, Utc};
use sea_orm::{ActiveEnum, ConnectionTrait};

use crate::base::error::{Code, Error, Result};
use crate::model::enums::Role::{self, Admin, Finance, Member, Owner};
use crate::model::ids::OrgId;
use crate::store::entity::user;
use crate::store::{json_rows, sql};

pub(crate) trait Permission: 'static {
    const ROLES: &[Role];
    const PLATFORM_ADMIN: When;
}

/// When a platform admin has a permission that no role of theirs gives.
#[derive(PartialEq, Eq)]
pub(crate) enum When {
    Always,
    WithSupportAccess,
    Never,
}

macro_rules! permissions {
    ($($(#[$doc:meta])* $name:ident: $roles:expr, platform_admin: $when:ident;)*) => {$(
        $(#[$doc])*
        pub(crate) struct $name;

        impl Permission for $name {
            const ROLES: &[Role] = &$roles;
            const PLATFORM_ADMIN: When = When::$when;
        }
    )*};
}

permissions! {
    /// Money, usage, and the names of agents and keys.
    ReadBasics: [Owner, Admin, Member, Finance], platform_admin: Always;
    ReadSettings: [Owner, Admin, Member], platform_admin: Always;
    Manage: [Owner, Admin], platform_admin: WithSupportAccess;
    /// Trust that would outlast support access: roles, issuers, identities, and its own webhooks with their secrets.
    ManageTrust: [Owner, Admin], platform_admin: Never;
    /// Making and removing owners, and granting support access.
    Own: [Owner], platform_admin: Never;
    DeleteOrg: [Owner], platform_admin: Always;
    /// Chatting, and reading what was said.
    Converse: [Owner, Admin, Member], platform_admin: Never;
    ManageConversations: [Owner, Admin], platform_admin: Never;
    /// Taking a copy of everything, conversations too.
    Export: [Owner], platform_admin: Never;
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
}

impl OrgRights {
    /// It is a 404 for an outsider, who must not learn that the organization exists.
    pub(crate) async fn of(db: &impl ConnectionTrait, user: &user::Model, org_id: OrgId) -> Result<Self> {
        const ROLE_AND_SUPPORT: &str = "
            SELECT json_build_array(
                m.role, m.by_support IS TRUE,
                CASE WHEN o.support_access_until > statement_timestamp() THEN o.support_access_until END
            )::text
            FROM org o LEFT JOIN membership m ON m.org_id = o.id AND m.user_id = $2
                AND (NOT m.by_support OR o.support_access_until > statement_timestamp())
            WHERE o.id = $1 AND o.deleted_at IS NULL";
        let found = json_rows::<(Option<Role>, bool, _)>(db, sql(ROLE_AND_SUPPORT, [org_id.into(), user.id.into()]))
            .await?
            .pop();
        let platform_admin = user.platform_admin;
        match found {
            Some((role, role_by_support, until)) if role.is_some() || platform_admin => {
                let support_until = if platform_admin || role_by_support { until } else { None };
                Ok(Self { role, role_by_support, platform_admin, support_until })
            }
            _ => Err(Error::not_found("organization")),
        }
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
