//! Knowledge bases: uploaded documents, cut into chunks and searched with Postgres's full-text index.

pub mod blocks;
mod candidates;
pub mod chunks;
pub(crate) mod documents;
pub(crate) mod extract;
pub(crate) mod format;
mod read;
pub(crate) mod search;
pub(crate) mod slots;
mod terms;

use sea_orm::sea_query::{LockBehavior, LockType};
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, ModelTrait, QueryFilter, QuerySelect,
    Select, Set,
};
use serde_json::json;

use crate::base::clock;
use crate::base::error::{Code, Error, Result};
use crate::features::dependents;
use crate::model::audit::AuditAction;
use crate::model::ids::{KnowledgeBaseId, OrgId};
use crate::store::change::{Change, saved_with_changes};
use crate::store::entity::knowledge_base::{Column, Entity, Model};

pub(crate) fn of_org(org_id: OrgId, id: KnowledgeBaseId) -> Select<Entity> {
    Entity::find_by_id(id).filter(Column::OrgId.eq(org_id))
}

pub(crate) async fn find(db: &impl ConnectionTrait, org_id: OrgId, id: KnowledgeBaseId) -> Result<Model> {
    of_org(org_id, id).one(db).await?.ok_or_else(|| Error::not_found("knowledge base"))
}

/// For a field that names a base.
pub(crate) async fn check_choice(db: &impl ConnectionTrait, org_id: OrgId, id: Option<KnowledgeBaseId>) -> Result<()> {
    match id {
        Some(id) if of_org(org_id, id).one(db).await?.is_none() => {
            Err(Error::invalid("knowledge_base", "is not one of this organization's knowledge bases"))
        }
        _ => Ok(()),
    }
}

/// Waits for the base's other changes, which may be indexing a large file.
pub(crate) async fn lock(change: &Change, org_id: OrgId, id: KnowledgeBaseId) -> Result<Model> {
    change.txn.execute_unprepared("SET LOCAL lock_timeout = '60s'").await?;
    of_org(org_id, id).lock_exclusive().one(&change.txn).await?.ok_or_else(|| Error::not_found("knowledge base"))
}

/// For a change that holds the organization's lock, and so must not wait for an upload.
pub(crate) async fn lock_if_idle(change: &Change, base: &Model) -> Result<Model> {
    let idle = of_org(base.org_id, base.id).lock_with_behavior(LockType::Update, LockBehavior::SkipLocked);
    let busy = || Error::new(Code::Conflict, "The knowledge base is busy with another change. Try again.");
    idle.one(&change.txn).await?.ok_or_else(busy)
}

/// `name` must have been through `validate::name`.
pub(crate) async fn create(change: &Change, org_id: OrgId, id: KnowledgeBaseId, name: String) -> Result<Model> {
    let base = Model { id, org_id, name, chunks: 0, created_at: clock::now() };
    let base = base.into_active_model().insert(&change.txn).await?;
    change.record(AuditAction::KnowledgeBaseCreated, base.id, json!({"name": base.name})).await?;
    Ok(base)
}

/// `name` must have been through `validate::name`.
pub(crate) async fn rename(change: &Change, base: Model, name: String) -> Result<Model> {
    let detail = saved_with_changes(&json!({"name": base.name}), &json!({"name": name}));
    let mut base = base.into_active_model();
    base.name = Set(name);
    let base = base.update(&change.txn).await?;
    change.record(AuditAction::KnowledgeBaseRenamed, base.id, detail).await?;
    Ok(base)
}

pub(crate) async fn check_unused(change: &Change, base: &Model) -> Result<()> {
    dependents::refuse_if_any(
        &change.txn,
        base.org_id,
        |agent| agent.exposure.knowledge_base == Some(base.id),
        "uses this base",
    )
    .await
}

/// Refuses while an agent answers from the base.
pub(crate) async fn delete(change: &Change, base: Model) -> Result<()> {
    check_unused(change, &base).await?;
    change.record(AuditAction::KnowledgeBaseDeleted, base.id, json!({"name": base.name})).await?;
    base.delete(&change.txn).await?;
    Ok(())
}
