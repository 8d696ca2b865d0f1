//! The copies of agents that a key makes at the coordination door.
//!
//! A copy is a name with a conversation of its own on the original. So it always has the original's current
//! guardrails, and shares its grant, limits and budget.

use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder};

use super::access::key::LiveKey;
use crate::base::error::{Error, Result};
use crate::base::limits::keyed_semaphore::KeyedSemaphore;
use crate::model::enums::AgentRole;
use crate::model::ids::{AgentCopyId, AgentId, OrgId};
use crate::store::entity::agent_copy::{Column, Entity, Model};
use crate::store::entity::key_grant;
use crate::store::transaction::Transaction;
use crate::store::{Db, org_lock};

const MAX_COPIES_PER_KEY: usize = 50;

pub(crate) struct NewCopy {
    pub(crate) original_id: AgentId,
    pub(crate) name: String,
    pub(crate) role: AgentRole,
}

/// Oldest first.
pub(crate) async fn of_key(db: &Db, key: &LiveKey) -> Result<Vec<Model>> {
    Ok(Entity::find().filter(Column::KeyId.eq(key.id)).order_by_asc(Column::Id).all(db).await?)
}

/// `changes` is where an organization's changes wait for its lock without holding a connection.
pub(crate) async fn create(db: &Db, changes: &KeyedSemaphore<OrgId>, key: &LiveKey, new: NewCopy) -> Result<Model> {
    let _permit = changes.take(key.org_id).await?;
    let txn = Transaction::begin(db).await?;
    // Under the lock the grant cannot be removed, and no other copy can be added.
    org_lock::lock(&txn, [key.org_id]).await?;
    let grant = key_grant::Entity::find()
        .filter(key_grant::Column::KeyId.eq(key.id))
        .filter(key_grant::Column::AgentId.eq(new.original_id));
    if grant.one(&txn).await?.is_none() {
        return Err(Error::not_found("agent"));
    }
    if Entity::find().filter(Column::KeyId.eq(key.id)).all(&txn).await?.len() >= MAX_COPIES_PER_KEY {
        return Err(Error::invalid("params", format!("a key can have at most {MAX_COPIES_PER_KEY} created agents")));
    }
    let NewCopy { original_id, name, role } = new;
    let copy = Model { id: AgentCopyId::generate(), key_id: key.id, agent_id: original_id, name, role };
    let copy = copy.into_active_model().insert(&txn).await?;
    txn.commit().await?;
    Ok(copy)
}

/// Its tasks and sessions are the key's own on the original, so they stay.
pub(crate) async fn delete(db: &Db, key: &LiveKey, id: AgentCopyId) -> Result<()> {
    Entity::delete_by_id(id).filter(Column::KeyId.eq(key.id)).exec(db).await?;
    Ok(())
}
