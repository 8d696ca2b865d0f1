//! The id under which a backend knows one of our conversations: a remote agent's context, or a coding agent's session.

use std::time::Duration;

use sea_orm::ConnectionTrait;
use uuid::Uuid;

use crate::base::error::Result;
use crate::base::json;
use crate::model::ids::{ConversationId, OrgId};
use crate::store::{Db, json_rows, sql};

pub(crate) async fn get(db: &Db, conversation_id: ConversationId, backend: Uuid) -> Result<Option<String>> {
    let alias = "SELECT alias FROM conversation_alias WHERE conversation_id = $1 AND backend = $2";
    Ok(json_rows(db, sql(alias, [conversation_id.into(), backend.into()])).await?.pop())
}

/// It is stored as JSON, since a backend can send any character.
pub(crate) async fn set(
    db: &Db,
    org_id: OrgId,
    conversation_id: ConversationId,
    backend: Uuid,
    alias: &str,
) -> Result<()> {
    let set = "INSERT INTO conversation_alias VALUES ($1, $2, $3, $4) ON CONFLICT (conversation_id, backend) DO UPDATE SET alias = $4";
    db.execute_raw(sql(set, [org_id.into(), conversation_id.into(), backend.into(), json::text(&alias).into()]))
        .await?;
    Ok(())
}

/// Of these conversations, those whose aliases have been erased, each with when that last happened.
pub(crate) async fn erasures(db: &Db, ids: Vec<ConversationId>) -> Result<Vec<(ConversationId, String)>> {
    const ERASED: &str = "
        SELECT json_build_array(conversation_id, extract(epoch FROM erased_at)::text)::text
        FROM erased_workspace WHERE conversation_id = ANY($1)";
    json_rows(db, sql(ERASED, [ids.into()])).await
}

pub(crate) async fn forget_erasures(db: &Db, older_than: Duration) -> Result<()> {
    const OLD: &str = "DELETE FROM erased_workspace WHERE erased_at < now() - make_interval(secs => $1)";
    db.execute_raw(sql(OLD, [older_than.as_secs_f64().into()])).await?;
    Ok(())
}
