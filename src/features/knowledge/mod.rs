//! Knowledge bases: uploaded documents, cut into chunks and searched with Postgres's full-text index.

pub mod blocks;
mod candidates;
pub mod chunks;
pub mod extract;
pub mod format;
mod read;
pub mod search;
pub mod slots;
pub mod terms;

use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, Select};

use crate::base::error::{Error, Result};
use crate::model::ids::{KnowledgeBaseId, OrgId};
use crate::store::entity::knowledge_base::{Column, Entity, Model};

pub fn of_org(org_id: OrgId, id: KnowledgeBaseId) -> Select<Entity> {
    Entity::find_by_id(id).filter(Column::OrgId.eq(org_id))
}

pub async fn find(db: &impl ConnectionTrait, org_id: OrgId, id: KnowledgeBaseId) -> Result<Model> {
    of_org(org_id, id).one(db).await?.ok_or_else(|| Error::not_found("knowledge base"))
}

/// For a field that names a base.
pub async fn check_choice(db: &impl ConnectionTrait, org_id: OrgId, id: Option<KnowledgeBaseId>) -> Result<()> {
    match id {
        Some(id) if of_org(org_id, id).one(db).await?.is_none() => {
            Err(Error::invalid("knowledge_base", "is not one of this organization's knowledge bases"))
        }
        _ => Ok(()),
    }
}
