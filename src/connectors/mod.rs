//! Connectors: MCP servers whose tools an organization's agents can call.

pub mod arguments;
pub mod headers;
pub mod mcp;
pub mod redact;
pub mod routes;
pub mod schema;

use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter};
use uuid::Uuid;

use crate::entity::connector::{Column, Entity, Model};
use crate::error::Result;

/// The ones that exist, in the order asked for.
pub async fn find_all(db: &impl ConnectionTrait, org_id: Uuid, ids: &[Uuid]) -> Result<Vec<Model>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let mut found =
        Entity::find().filter(Column::OrgId.eq(org_id)).filter(Column::Id.is_in(ids.iter().copied())).all(db).await?;
    found.sort_by_key(|connector| ids.iter().position(|id| *id == connector.id));
    Ok(found)
}

/// Cuts a server's text to a limit of whole KiB, and tells the model that it did.
fn cut(mut text: String, max_bytes: usize, subject: &str) -> String {
    if text.len() > max_bytes {
        text.truncate(text.floor_char_boundary(max_bytes));
        text += &format!("\n[Cut: {subject} is over the limit of {} KiB.]", max_bytes >> 10);
        text.shrink_to_fit();
    }
    text
}
