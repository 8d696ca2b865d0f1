//! Administrative changes, each committed together with its audit rows.

use sea_orm::{ActiveModelTrait, IntoActiveModel};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::entity::{audit_entry, service_token, user};
use super::transaction::Transaction;
use super::{Db, org_lock};
use crate::base::clock;
use crate::base::error::Result;
use crate::model::audit::AuditAction;
use crate::model::ids::{AuditEntryId, OrgId, ServiceTokenId, UserId};

/// Who makes a change, as the audit log names them.
pub(crate) struct Actor {
    user_id: Option<UserId>,
    token_id: Option<ServiceTokenId>,
    name: String,
}

impl Actor {
    /// At the command line, or a background job.
    pub(crate) fn operator() -> Self {
        Self { user_id: None, token_id: None, name: "operator".into() }
    }

    /// The prefix keeps a token's name from passing for a person's.
    pub(crate) fn token(token: &service_token::Model) -> Self {
        Self { user_id: None, token_id: Some(token.id), name: format!("token:{}", token.name) }
    }

    /// A signed event of Stripe's, or its answer.
    pub(crate) fn stripe() -> Self {
        Self { user_id: None, token_id: None, name: "stripe".into() }
    }

    /// Whoever holds one of the organization's API keys or JWTs.
    pub(crate) fn caller() -> Self {
        Self { user_id: None, token_id: None, name: "caller".into() }
    }
}

impl From<&user::Model> for Actor {
    fn from(user: &user::Model) -> Self {
        Self { user_id: Some(user.id), token_id: None, name: user.email.clone() }
    }
}

/// A transaction, and who is making it.
pub(crate) struct Change {
    pub(crate) txn: Transaction,
    actor: Actor,
    org_id: Option<OrgId>,
}

impl Change {
    /// A change that belongs to no organization, or not yet.
    pub(crate) async fn platform(db: &Db, actor: impl Into<Actor>) -> Result<Self> {
        Ok(Self { actor: actor.into(), txn: Transaction::begin(db).await?, org_id: None })
    }

    pub(crate) async fn in_org(db: &Db, actor: impl Into<Actor>, org_id: OrgId) -> Result<Self> {
        let mut change = Self::platform(db, actor.into()).await?;
        change.enter(org_id).await?;
        Ok(change)
    }

    /// A change that does not take the organization's lock, so calls go on meanwhile. It is for slow work that no
    /// call's admission depends on.
    pub(crate) async fn unlocked(db: &Db, actor: impl Into<Actor>, org_id: OrgId) -> Result<Self> {
        Ok(Self { org_id: Some(org_id), ..Self::platform(db, actor.into()).await? })
    }

    /// Moves the change into an organization and takes its lock. Admission takes the same lock, so every call is
    /// accepted wholly before this change or wholly after.
    pub(crate) async fn enter(&mut self, org_id: OrgId) -> Result<()> {
        org_lock::lock(&self.txn, [org_id]).await?;
        self.org_id = Some(org_id);
        Ok(())
    }

    /// Later rows go to the platform's log. The locks stay.
    pub(crate) fn leave(&mut self) {
        self.org_id = None;
    }

    pub(crate) fn act_as(&mut self, user: &user::Model) {
        self.actor = user.into();
    }

    pub(crate) fn actor_token_id(&self) -> Option<ServiceTokenId> {
        self.actor.token_id
    }

    pub(crate) fn actor_name(&self) -> &str {
        &self.actor.name
    }

    /// Writes an audit row. `detail` must hold no secret.
    pub(crate) async fn record(&self, action: AuditAction, target: impl ToString, detail: Value) -> Result<()> {
        self.record_in(self.org_id, action, target, detail).await
    }

    /// Writes to an organization's audit log from a change of the platform's that affects it.
    pub(crate) async fn record_in(
        &self,
        org_id: Option<OrgId>,
        action: AuditAction,
        target: impl ToString,
        detail: Value,
    ) -> Result<()> {
        let entry = audit_entry::Model {
            id: AuditEntryId::generate(),
            org_id,
            actor_id: self.actor.user_id,
            actor_token_id: self.actor.token_id,
            actor: self.actor.name.clone(),
            action: action.name().to_owned(),
            target: target.to_string(),
            detail,
            created_at: clock::now(),
        };
        entry.into_active_model().insert(&self.txn).await?;
        Ok(())
    }

    pub(crate) async fn commit(self) -> Result<()> {
        Ok(self.txn.commit().await?)
    }
}

/// An audit row's `detail`, with `changes`: each field that differs, and its value before and after. Neither side may
/// hold a secret.
pub(crate) fn with_changes<T: Serialize>(mut detail: Value, before: &T, after: &T) -> Value {
    let before = json!(before);
    let after = json!(after);
    let fields = [&before, &after].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
    let changed = fields.filter(|field| before[field] != after[field]);
    detail["changes"] = changed.map(|field| (field, json!({"from": before[field], "to": after[field]}))).collect();
    detail
}

/// The same, for a row whose `detail` is what was saved.
pub(crate) fn saved_with_changes<T: Serialize>(before: &T, after: &T) -> Value {
    with_changes(json!(after), before, after)
}
