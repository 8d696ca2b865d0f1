//! Connectors: MCP servers whose tools an organization's agents can call.

pub(crate) mod arguments;
pub(crate) mod changes;
pub(crate) mod oauth;

use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder};

use crate::base::error::Result;
use crate::model::ids::{ConnectorId, OrgId};
use crate::store::entity::connector::{Column, Entity, Model};

pub(crate) async fn of_org(db: &impl ConnectionTrait, org_id: OrgId) -> Result<Vec<Model>> {
    Ok(Entity::find().filter(Column::OrgId.eq(org_id)).order_by_asc(Column::Id).all(db).await?)
}

/// The ones that exist, in the order asked for.
pub(crate) async fn find_all(db: &impl ConnectionTrait, org_id: OrgId, ids: &[ConnectorId]) -> Result<Vec<Model>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let mut found =
        Entity::find().filter(Column::OrgId.eq(org_id)).filter(Column::Id.is_in(ids.iter().copied())).all(db).await?;
    found.sort_by_key(|connector| ids.iter().position(|id| *id == connector.id));
    Ok(found)
}
