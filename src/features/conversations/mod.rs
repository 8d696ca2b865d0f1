//! Conversations: what was said in each context.
//!
//! The engine adds their rows in the commits that admit and end a turn. Everything else about them is here.

pub(crate) mod aliases;
pub(crate) mod own;
pub(crate) mod privacy;
pub(crate) mod turns;

use std::time::Duration;

use crate::base::error::Result;
use crate::base::memory::Held;
use crate::model::door::DoorPolicy;
use crate::model::exchange::Exchange;
use crate::model::ids::{ConversationId, TaskId};
use crate::protocol::Part;
use crate::store::{Db, budgeted, json_rows, sql};

const REMEMBERED_EXCHANGES: i64 = 40;
const REMEMBERED_BYTES: i64 = 16 << 20;
const TITLE_CHARS: usize = 60;

/// The earlier turns that an agent sees, oldest first. Failed and cancelled ones are left out, so that a message
/// which a model refuses does not spoil the rest of its conversation.
pub(crate) async fn recent_exchanges(
    db: &Db,
    conversation_id: ConversationId,
    current_task: Option<TaskId>,
) -> Result<Vec<Exchange>> {
    const RECENT: &str = r#"
        SELECT position, '{"request":' || request || ',"reply":' || reply || '}' AS body FROM (
            SELECT position, request, reply,
                sum(octet_length(request) + octet_length(reply)) OVER (ORDER BY position DESC) AS bytes
            FROM turn
            WHERE conversation_id = $1 AND task_id IS DISTINCT FROM $2 AND (state = 'completed' OR paused) AND NOT erased
            ORDER BY position DESC LIMIT $3
        ) recent WHERE bytes <= $4"#;
    let values = [conversation_id.into(), current_task.into(), REMEMBERED_EXCHANGES.into(), REMEMBERED_BYTES.into()];
    let mut held = Held::default();
    let rows = budgeted::rows(db, RECENT, &values, &mut held).await?;
    held.keep();
    rows.into_iter().map(|(_, body)| Ok(serde_json::from_str(&body)?)).collect()
}

/// Whether the latest turn ended within `span`, and was neither cancelled nor failed.
pub(crate) async fn answered_within(db: &Db, conversation_id: ConversationId, span: Duration) -> Result<bool> {
    const LATEST: &str = "
        SELECT (ended_at > now() - make_interval(secs => $2) AND state NOT IN ('canceled', 'failed') AND NOT erased)::text
        FROM turn WHERE conversation_id = $1 ORDER BY position DESC LIMIT 1";
    Ok(json_rows(db, sql(LATEST, [conversation_id.into(), span.as_secs_f64().into()])).await?.pop().unwrap_or(false))
}

/// The start of the first message.
pub(crate) fn title(policy: DoorPolicy, parts: &[Part]) -> String {
    let title = first_line(parts.iter().filter_map(Part::as_text), TITLE_CHARS);
    format!("{}{}", policy.title_prefix, title.as_deref().unwrap_or("Untitled"))
}

/// The start of the texts on one line, unless they are blank.
pub(crate) fn first_line<'a>(texts: impl IntoIterator<Item = &'a str>, max_chars: usize) -> Option<String> {
    let is_gap = |character: char| character.is_whitespace() || character.is_control();
    let words = texts.into_iter().flat_map(|text| text.split(is_gap)).filter(|word| !word.is_empty());
    // The words with one space between them, made lazily, since a message can be megabytes long.
    let mut characters = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = characters.by_ref().take(max_chars).collect();
    if characters.next().is_some() {
        line.push('…');
    }
    if line.is_empty() { None } else { Some(line) }
}
