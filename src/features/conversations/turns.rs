//! Lists a conversation's turns for the management API. The engine adds a row as each turn ends.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::base::error::Result;
use crate::base::http::listing::{Page, Paging};
use crate::base::json::RawJson;
use crate::base::memory::Held;
use crate::model::ids::{ConversationId, TaskId};
use crate::model::state::State;
use crate::store::{Db, budgeted};

/// A page ends early once it passes this.
const MAX_PAGE_BYTES: i64 = 16 << 20;

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Turn {
    position: i64,
    #[schema(value_type = Uuid)]
    task_id: TaskId,
    /// Of a turn that paused and was never answered, how its task ended.
    state: State,
    reason: Option<String>,
    /// Its request and reply are then empty.
    erased: bool,
    /// A2A 1.0 parts.
    #[schema(value_type = Vec<serde_json::Value>)]
    request: RawJson,
    /// The answer's parts, then any question or reason for ending.
    #[schema(value_type = Vec<serde_json::Value>)]
    reply: RawJson,
    created_at: DateTime<Utc>,
}

/// Oldest first.
pub(crate) async fn page(db: &Db, conversation_id: ConversationId, paging: &Paging) -> Result<Page<Turn>> {
    // `more` says whether another turn follows this one, on the page or not.
    const TURNS: &str = "
        SELECT position, json_build_array(more, json_build_object(
            'position', position, 'task_id', task_id, 'state', state,
            'request', request::json, 'reply', reply::json, 'created_at', ended_at, 'reason', reason, 'erased', erased
        ))::text AS body FROM (
            SELECT position, task_id, state, reason, erased, request, reply, ended_at,
                lead(true, 1, false) OVER (ORDER BY position) AS more,
                sum(octet_length(request) + octet_length(reply))
                    OVER (ORDER BY position ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW) AS bytes_before
            FROM turn WHERE conversation_id = $1 AND position > $2 ORDER BY position LIMIT $3
        ) turns WHERE coalesce(bytes_before, 0) < $4";
    let after = paging.cursor::<i64>()?.unwrap_or(0);
    let values = [conversation_id.into(), after.into(), (paging.limit() as i64).into(), MAX_PAGE_BYTES.into()];
    let mut held = Held::default();
    let rows = budgeted::rows(db, TURNS, &values, &mut held).await?;
    held.keep();

    let mut page = Page { items: Vec::new(), next_cursor: None };
    for (_, body) in rows {
        let (has_more, turn): (bool, Turn) = serde_json::from_str(&body)?;
        page.next_cursor = has_more.then(|| turn.position.to_string());
        page.items.push(turn);
    }
    Ok(page)
}
