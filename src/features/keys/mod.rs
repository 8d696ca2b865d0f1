//! API keys, and the grants that let them call agents.

pub(crate) mod grants;
pub(crate) mod rotation;

use chrono::{DateTime, Utc};
use sea_orm::{ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, Select};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::agents;
use super::callers::name_caller;
use crate::base::error::{Error, Result};
use crate::base::http::present;
use crate::base::schema::{self, field_type};
use crate::base::secrets::Secret;
use crate::base::validate::Name;
use crate::base::{clock, validate};
use crate::model::agent::profile::Slug;
use crate::model::audit::AuditAction;
use crate::model::enums::CallerKind;
use crate::model::ids::{CallerId, KeyId, OrgId};
use crate::model::labels::{LabelMap, Labels};
use crate::store::change::{Change, saved_with_changes};
use crate::store::entity::api_key::{Column, Entity, Model};
use crate::store::entity::caller;

const SCOPES: [&str; 1] = ["coordinate"];
const MAX_AGENTS_AT_CREATION: usize = 100;

field_type!(Scope = schema::string().pattern(Some(format!("^({})$", SCOPES.join("|")))));
field_type!(GrantedAgents = [Slug; MAX_AGENTS_AT_CREATION]);

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewKey {
    #[schema(value_type = Name)]
    pub(crate) name: String,
    pub(crate) expires_at: Option<DateTime<Utc>>,
    /// The only scope is `coordinate`. Calling a granted agent needs none.
    #[schema(value_type = Option<Vec<Scope>>)]
    pub(crate) scopes: Option<Vec<String>>,
    /// Slugs of agents to grant the key to at once.
    #[schema(value_type = Option<GrantedAgents>)]
    pub(crate) agents: Option<Vec<String>>,
    /// Groups and filters in usage reports. Callers never see them.
    #[schema(value_type = Option<LabelMap>)]
    pub(crate) labels: Option<Labels>,
    /// Set for a key that is made under support access.
    #[serde(skip)]
    pub(crate) support_until: Option<DateTime<Utc>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct KeyPatch {
    #[schema(value_type = Option<Name>)]
    name: Option<String>,
    /// Replaces them all.
    #[schema(value_type = Option<LabelMap>)]
    labels: Option<Labels>,
    /// An inactive key is refused, but keeps its grants and tasks.
    active: Option<bool>,
    /// Null is never.
    #[serde(default, deserialize_with = "present")]
    expires_at: Option<Option<DateTime<Utc>>>,
}

#[derive(Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum KeyStatus {
    Active,
    Expired,
    Inactive,
}

impl KeyStatus {
    pub(crate) fn of(key: &Model) -> Self {
        match key.expires_at {
            Some(expiry) if expiry <= clock::now() => Self::Expired,
            _ if key.active => Self::Active,
            _ => Self::Inactive,
        }
    }
}

pub(crate) fn of_org(org_id: OrgId) -> Select<Entity> {
    Entity::find().filter(Column::OrgId.eq(org_id)).filter(Column::RevokedAt.is_null())
}

pub(crate) async fn find(db: &impl ConnectionTrait, org_id: OrgId, id: KeyId) -> Result<Model> {
    of_org(org_id).filter(Column::Id.eq(id)).one(db).await?.ok_or_else(|| Error::not_found("key"))
}

pub(crate) async fn create(change: &Change, org_id: OrgId, new: NewKey, secret: &Secret) -> Result<Model> {
    let scopes = new.scopes.unwrap_or_default();
    let slugs = new.agents.unwrap_or_default();
    if let Some(unknown) = scopes.iter().find(|scope| !SCOPES.contains(&scope.as_str())) {
        return Err(Error::invalid("scopes", format!("{unknown:?} is not one of: {}", SCOPES.join(", "))));
    }
    validate::count("agents", slugs.len(), MAX_AGENTS_AT_CREATION)?;
    let key = Model {
        id: KeyId::generate(),
        org_id,
        name: validate::name("name", &new.name)?,
        key_hash: secret.hash().to_vec(),
        hint: secret.hint(),
        scopes: SCOPES.into_iter().map(String::from).filter(|scope| scopes.contains(scope)).collect(),
        labels: new.labels.unwrap_or_default().checked()?,
        active: true,
        by_support: new.support_until.is_some(),
        created_at: clock::now(),
        expires_at: [validate::expiry("expires_at", new.expires_at)?, new.support_until].into_iter().flatten().min(),
        revoked_at: None,
    };
    let key = key.into_active_model().insert(&change.txn).await?;
    name_in_reports(change, &key).await?;
    let mut detail = json!({"name": key.name, "expires_at": key.expires_at});
    if !key.labels.is_empty() {
        detail["labels"] = json!(key.labels);
    }
    change.record(AuditAction::KeyCreated, key.id, detail).await?;
    for slug in slugs {
        let agent = agents::try_find(&change.txn, org_id, &slug).await?;
        let agent = agent.ok_or_else(|| Error::invalid("agents", format!("there is no agent {slug:?}")))?;
        grants::set(change, &agent, &key, grants::GrantTerms::default()).await?;
    }
    Ok(key)
}

/// What an update can change.
pub(crate) fn settings(key: &Model) -> Value {
    json!({"name": key.name, "active": key.active, "expires_at": key.expires_at, "labels": key.labels})
}

pub(crate) async fn update(change: &Change, mut key: Model, patch: KeyPatch) -> Result<Model> {
    let before = settings(&key);
    key.active = patch.active.unwrap_or(key.active);
    if let Some(expires_at) = patch.expires_at.filter(|expires_at| *expires_at != key.expires_at) {
        if key.by_support {
            return Err(Error::invalid(
                "expires_at",
                "cannot be moved: the key was made under support access, and ends with it",
            ));
        }
        key.expires_at = validate::expiry("expires_at", expires_at)?;
    }
    if let Some(labels) = patch.labels {
        key.labels = labels.checked()?;
    }
    if let Some(name) = patch.name {
        key.name = validate::name("name", &name)?;
        name_in_reports(change, &key).await?;
    }
    let key = key.into_active_model().reset_all().update(&change.txn).await?;
    change.record(AuditAction::KeyUpdated, key.id, saved_with_changes(&before, &settings(&key))).await?;
    Ok(key)
}

/// Usage from now on is reported under this name.
async fn name_in_reports(change: &Change, key: &Model) -> Result<()> {
    name_caller(&change.txn, caller::Model::named(key.org_id, CallerId::of_key(key.id), CallerKind::Key, &key.name))
        .await
}
