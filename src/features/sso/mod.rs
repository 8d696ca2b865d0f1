//! Single sign-on by OpenID Connect: an organization's settings. [`flow`] talks to its provider, and [`accounts`] decides
//! whose login that gives.

pub(crate) mod accounts;
pub(crate) mod flow;

use sea_orm::sea_query::OnConflict;
use sea_orm::{ConnectionTrait, EntityTrait, IntoActiveModel, Iterable};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::base::error::{Code, Error, Result};
use crate::base::outbound::policy::Purpose;
use crate::base::outbound::{HttpUrl, Outbound, UrlTrust};
use crate::base::schema::field_type;
use crate::base::secrets::{MasterKey, Secret};
use crate::base::validate::{self, HeaderSecret, Name};
use crate::features::auth::oauth_sessions;
use crate::model::audit::AuditAction;
use crate::model::enums::Role;
use crate::model::ids::{OrgId, UserId};
use crate::store::change::{Change, saved_with_changes};
use crate::store::entity::sso::{Column, Entity, Model};
use crate::store::{json_row, sql};

const MAX_DOMAINS: usize = 50;

field_type!(Domains = [Name; MAX_DOMAINS]);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SsoSettings {
    /// As in its discovery document.
    #[schema(value_type = HttpUrl)]
    issuer: String,
    #[schema(value_type = Name)]
    client_id: String,
    /// Sealed, and never shown. Leave it out to keep the stored one, unless the issuer or the client changes.
    #[schema(value_type = Option<HeaderSecret>)]
    client_secret: Option<Secret>,
    /// For someone who signs in for the first time. It cannot be `owner`.
    #[schema(default = json!(Role::Member))]
    default_role: Option<Role>,
    /// If there are any, only a verified email at one of them can join.
    #[schema(value_type = Option<Domains>)]
    allowed_domains: Option<Vec<String>>,
    /// A login by password then does not open the organization. The owner who sets it must have signed in once.
    #[schema(default = false)]
    required: Option<bool>,
}

pub(crate) async fn find(db: &impl ConnectionTrait, org_id: OrgId) -> Result<Option<Model>> {
    Ok(Entity::find_by_id(org_id).one(db).await?)
}

fn trust(sso: &Model) -> UrlTrust {
    UrlTrust::of(sso.set_by_operator, Purpose::Jwks)
}

pub(crate) fn audit_detail(sso: &Model) -> Value {
    let Model { issuer, client_id, default_role, allowed_domains, required, .. } = sso;
    json!({
        "issuer": issuer, "client_id": client_id, "default_role": default_role, "allowed_domains": allowed_domains,
        "required": required,
    })
}

impl SsoSettings {
    /// Builds the row. It looks the issuer's host up, so it runs before the organization is locked.
    pub(crate) async fn prepare(
        self,
        org_id: OrgId,
        stored: Option<&Model>,
        by_operator: bool,
        outbound: &Outbound,
        key: &MasterKey,
    ) -> Result<Model> {
        let default_role = self.default_role.unwrap_or(Role::Member);
        if default_role == Role::Owner {
            return Err(Error::invalid("default_role", "cannot be `owner`"));
        }
        let domains = self.allowed_domains.unwrap_or_default();
        validate::count("allowed_domains", domains.len(), MAX_DOMAINS)?;
        let domain =
            |text: &String| Ok(validate::name("allowed_domains", text)?.trim_start_matches('@').to_lowercase());
        let allowed_domains = domains.iter().map(domain).collect::<Result<_>>()?;
        let issuer = self.issuer.trim().trim_end_matches(flow::DISCOVERY_PATH).to_owned();
        let client_id = validate::name("client_id", &self.client_id)?;
        let same = stored.filter(|stored| (&stored.issuer, &stored.client_id) == (&issuer, &client_id));
        let set_by_operator = same.map_or(by_operator, |stored| stored.set_by_operator);
        let url = outbound.check("issuer", &issuer, UrlTrust::of(set_by_operator, Purpose::Jwks)).await?;
        if url.query().is_some() || url.fragment().is_some() {
            return Err(Error::invalid("issuer", "must have no query or fragment"));
        }
        let secret =
            self.client_secret.map(|given| validate::header_secret("client_secret", given.expose())).transpose()?;
        let sealed_secret = match (secret.filter(|secret| !secret.is_empty()), same) {
            (Some(secret), _) => key.seal(org_id, &Secret::new(secret)),
            (None, Some(stored)) => stored.sealed_secret.clone(),
            (None, None) => return Err(Error::invalid("client_secret", "is required for a new issuer or client")),
        };
        Ok(Model {
            id: org_id,
            registration: same.map_or_else(Uuid::new_v4, |stored| stored.registration),
            issuer,
            client_id,
            sealed_secret,
            default_role,
            allowed_domains,
            required: self.required.unwrap_or(false),
            set_by_operator,
        })
    }
}

/// Whether the user has signed in through this very issuer and client.
pub(crate) async fn has_signed_in(db: &impl ConnectionTrait, sso: &Model, user_id: UserId) -> Result<bool> {
    const SIGNED_IN: &str = "SELECT EXISTS (SELECT FROM sso_identity WHERE user_id = $1 AND registration = $2)::text";
    json_row(db, sql(SIGNED_IN, [user_id.into(), sso.registration.into()])).await
}

/// `stored` must have been read in `change`.
pub(crate) async fn save(change: &Change, stored: Option<&Model>, sso: Model, owner_id: UserId) -> Result<()> {
    let same = stored.filter(|stored| stored.registration == sso.registration);
    if sso.required
        && !same.is_some_and(|stored| stored.required)
        && !has_signed_in(&change.txn, &sso, owner_id).await?
    {
        let problem = "can be set once you have signed in through this provider yourself, so that nobody is locked out";
        return Err(Error::invalid("required", problem).with_code(Code::Conflict));
    }
    if stored.is_some() && same.is_none() {
        end_logins(change, sso.id).await?;
    }
    if sso.required {
        oauth_sessions::end_in_org(change, sso.id, false).await?;
    }
    let before = stored.map_or_else(|| json!({}), audit_detail);
    change.record(AuditAction::SsoSaved, "sso", saved_with_changes(&before, &audit_detail(&sso))).await?;
    let replace = OnConflict::column(Column::Id).update_columns(Column::iter()).to_owned();
    Entity::insert(sso.into_active_model()).on_conflict(replace).exec_without_returning(&change.txn).await?;
    Ok(())
}

pub(crate) async fn remove(change: &Change, sso: Model) -> Result<()> {
    end_logins(change, sso.id).await?;
    Entity::delete_by_id(sso.id).exec(&change.txn).await?;
    change.record(AuditAction::SsoRemoved, "sso", audit_detail(&sso)).await
}

/// For an organization that is being recovered, whose provider may be what was lost.
pub(crate) async fn stop_requiring(change: &Change, org_id: OrgId) -> Result<()> {
    change.txn.execute_raw(sql("UPDATE sso SET required = false WHERE id = $1", [org_id.into()])).await?;
    Ok(())
}

/// Refuses if no owner would be left with a way in.
async fn end_logins(change: &Change, org_id: OrgId) -> Result<()> {
    const OWNER_HAS_PASSWORD: &str = "
        SELECT EXISTS (
            SELECT FROM membership JOIN user_account u ON u.id = user_id
            WHERE org_id = $1 AND role = 'owner' AND sso_org_id IS NULL AND disabled_at IS NULL
        )::text";
    if !json_row::<bool>(&change.txn, sql(OWNER_HAS_PASSWORD, [org_id.into()])).await? {
        let message = "Every owner depends on this provider. First make someone who has a password an owner.";
        return Err(Error::new(Code::LastOwner, message));
    }
    change.txn.execute_raw(sql("DELETE FROM login WHERE sso_org_id = $1", [org_id.into()])).await?;
    oauth_sessions::end_in_org(change, org_id, true).await
}
