//! A task's push configs: the webhooks that its caller has registered for it.

use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QueryTrait};
use uuid::Uuid;

use super::{Authorized, Engine, queries, task_not_found};
use crate::base::error::{Error, Result};
use crate::base::outbound::UrlTrust;
use crate::base::outbound::policy::Purpose;
use crate::base::secrets::{Secret, fingerprint};
use crate::base::{clock, validate};
use crate::features::access::Access;
use crate::features::webhooks;
use crate::features::webhooks::credentials::Credentials;
use crate::model::ids::{TaskId, WebhookEndpointId};
use crate::model::state::State;
use crate::protocol::version::Version;
use crate::store::entity::webhook_endpoint::{Column, Entity, Model};
use crate::store::transaction::Transaction;
use crate::store::{json_rows, sql};

const MAX_PER_TASK: usize = 10;
/// A change can wait for its task's lock, and keeps a connection meanwhile.
pub(super) const CHANGES_AT_ONCE_PER_ORG: usize = 2;

/// A push config as a caller gives it.
pub(crate) struct NewPush {
    pub(crate) name: Option<String>,
    pub(crate) url: String,
    pub(crate) version: Version,
    pub(crate) token: Option<Secret>,
    pub(crate) scheme: Option<String>,
    pub(crate) credentials: Option<Secret>,
}

/// A push config that has been checked and sealed.
pub struct PushTarget {
    pub name: String,
    pub url: String,
    pub version: Version,
    pub scheme: Option<String>,
    pub sealed_credentials: Option<Vec<u8>>,
    /// The random id that the sealed credentials are bound to.
    pub sealed_for: Uuid,
}

impl PushTarget {
    pub(super) fn endpoint(&self, access: &Access, task_id: TaskId) -> Model {
        Model {
            id: WebhookEndpointId::from_uuid(fingerprint(&[task_id.as_bytes(), self.name.as_bytes()])),
            org_id: access.org_id(),
            task_id: Some(task_id),
            agent_id: Some(access.agent.id),
            caller_id: Some(access.caller_id),
            name: self.name.clone(),
            url: self.url.clone(),
            set_by_operator: false,
            version: Some(self.version),
            audience: webhooks::audience_of(access),
            scheme: self.scheme.clone(),
            sealed_credentials: self.sealed_credentials.clone(),
            sealed_for: self.sealed_for,
            created_at: clock::now(),
        }
    }
}

/// Replacing a config of the same name needs no room.
pub(super) fn check_room(names: &[String], name: &String) -> Result<()> {
    if names.len() >= MAX_PER_TASK && !names.contains(name) {
        return Err(Error::invalid(
            "pushNotificationConfig",
            format!("a task can have at most {MAX_PER_TASK} push configs"),
        ));
    }
    Ok(())
}

impl Engine {
    pub(crate) async fn check_push(&self, new: NewPush) -> Result<PushTarget> {
        let url = self.services.outbound.check("url", &new.url, UrlTrust::Tenant(Purpose::Webhook)).await?;
        // Named after its URL, so that registering the same receiver twice does not post to it twice.
        let name = new.name.unwrap_or_else(|| fingerprint(&[url.as_str().as_bytes()]).to_string());
        validate::length("id", &name, 200)?;
        validate::storable("id", &name)?;
        let credentials = Credentials::checked(new.token, new.scheme.as_deref(), new.credentials)?;
        let sealed_for = Uuid::new_v4();
        let sealed_credentials = credentials.seal(&self.services.master_key, sealed_for);
        Ok(PushTarget {
            name,
            url: url.into(),
            version: new.version,
            scheme: new.scheme,
            sealed_credentials,
            sealed_for,
        })
    }

    pub(crate) async fn set_push(&self, caller: &Authorized, task_id: &str, new: NewPush) -> Result<Model> {
        queries::find(&self.db, caller, task_id).await?;
        self.register_push(caller, task_id, &self.check_push(new).await?).await
    }

    /// A task can finish before its webhook is registered, so one that has finished or paused is posted at once.
    pub(super) async fn register_push(&self, access: &Access, task_id: &str, target: &PushTarget) -> Result<Model> {
        // A config with a new URL gets the current state again. Its finished delivery of that state is deleted first,
        // so that changing the URL many times cannot pile up rows.
        const FORGET_SENT: &str =
            "DELETE FROM webhook_delivery WHERE endpoint_id = $1 AND seq = $2 AND status <> 'pending'";
        const POST_ONCE: &str = "
            INSERT INTO webhook_delivery (org_id, endpoint_id, task_id, seq, event)
            SELECT $1, $2, $3, $4, (SELECT 'task.' || state FROM task WHERE id = $3)
            WHERE NOT EXISTS (SELECT FROM webhook_delivery WHERE endpoint_id = $2 AND seq = $4)";
        let task_id = queries::find(&self.db, access, task_id).await?.id;
        let _permit = self.push_changes.take(access.org_id()).await?;
        let txn = Transaction::begin(&self.services.db).await?;
        // With the task locked, no event is missed: it was either committed before this, or will see the new config.
        let (state, last_seq) = lock_task(&txn, task_id).await?;
        let others = configs_of(&txn, task_id).await?;
        let endpoint = target.endpoint(access, task_id);
        check_room(&others.iter().map(|other| other.name.clone()).collect::<Vec<_>>(), &target.name)?;
        webhooks::save_endpoints(&txn, vec![endpoint.clone()]).await?;
        if !state.is_running() {
            let same_receiver = others.iter().any(|other| (other.id, &other.url) == (endpoint.id, &endpoint.url));
            if !same_receiver {
                txn.execute_raw(sql(FORGET_SENT, [endpoint.id.into(), last_seq.into()])).await?;
            }
            let values = [endpoint.org_id.into(), endpoint.id.into(), task_id.into(), last_seq.into()];
            txn.execute_raw(sql(POST_ONCE, values)).await?;
        }
        txn.commit().await?;
        self.outbox.notify_one();
        Ok(endpoint)
    }

    pub(crate) async fn push_configs(&self, caller: &Authorized, task_id: &str) -> Result<Vec<Model>> {
        configs_of(&self.db, queries::find(&self.db, caller, task_id).await?.id).await
    }

    /// Deletes one config, or all, with whatever has not been sent to them. Deleting twice is deleting once.
    pub(crate) async fn delete_push(&self, caller: &Authorized, task_id: &str, name: Option<&str>) -> Result<()> {
        validate::storable("id", name.unwrap_or_default())?;
        let all = Entity::delete_many().filter(Column::TaskId.eq(queries::find(&self.db, caller, task_id).await?.id));
        let _permit = self.push_changes.take(caller.org_id()).await?;
        all.apply_if(name, |all, name| all.filter(Column::Name.eq(name))).exec(&self.db).await?;
        Ok(())
    }
}

/// Gives its state and its last event. A task that ends during the wait for the first lock is found by the second.
async fn lock_task(txn: &Transaction, task_id: TaskId) -> Result<(State, i32)> {
    for row in ["open_task WHERE id = $1", "turn WHERE task_id = $1 AND closes AND NOT erased"] {
        let lock = format!("SELECT json_build_array(state, last_seq)::text FROM {row} FOR NO KEY UPDATE");
        if let Some(found) = json_rows(txn, sql(&lock, [task_id.into()])).await?.pop() {
            return Ok(found);
        }
    }
    Err(task_not_found())
}

async fn configs_of(db: &impl ConnectionTrait, task_id: TaskId) -> Result<Vec<Model>> {
    Ok(Entity::find().filter(Column::TaskId.eq(task_id)).order_by_asc(Column::CreatedAt).all(db).await?)
}
