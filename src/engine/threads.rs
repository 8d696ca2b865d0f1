//! Operations on a whole conversation, for the doors whose callers know a thread or a session and no task ids.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::{Stream, StreamExt};
use sea_orm::ActiveEnum;

use super::{Authorized, Engine, SendRequest};
use crate::base::clock;
use crate::base::error::{Code, Result};
use crate::features::access::Access;
use crate::model::enums::Source;
use crate::model::ids::{AgentId, CallerId, ConversationId, TaskId};
use crate::model::state::State;
use crate::protocol::{Message, StreamResponse};
use crate::store::{json_row, json_rows, sql};

/// A conversation's next task can start on any replica, so a follower has to look for it.
const POLL_EVERY: Duration = Duration::from_millis(200);
/// A task's times come from the clock of whichever replica ran it.
const CLOCK_SLACK: TimeDelta = TimeDelta::seconds(30);

/// Some of a caller's contexts on one agent.
pub(crate) struct Contexts<'a> {
    /// This context, and those whose id starts with it.
    pub(crate) main: &'a str,
    /// If given, also every context whose id does not start with this.
    pub(crate) and_all_outside: Option<&'a str>,
    pub(crate) source: Source,
}

impl Engine {
    /// The request for a thread's next message. If the thread's last task asked a question, the message answers it.
    pub(crate) async fn request_in_thread(&self, access: &Access, mut message: Message) -> Result<SendRequest> {
        // A task with `resend_digests` waits for an owner's decision, and not for the caller's answer.
        const WAITING: &str = "
            SELECT to_json(id)::text FROM open_task
            WHERE root_agent_id = $1 AND quota_id = $2 AND caller_id = $3 AND context_id = $4
              AND parent_id IS NULL AND state = 'input-required' AND resend_digests IS NULL
            ORDER BY status_at DESC LIMIT 1";
        if let Some(context_id) = &message.context_id {
            let values = [access.agent.id.into(), access.quota.id.into(), access.caller_id.into(), context_id.into()];
            message.task_id = json_rows(&self.services.db, sql(WAITING, values)).await?.pop();
        }
        Ok(SendRequest { task_is_inferred: true, ..SendRequest::of(message) })
    }

    /// Cancels each of the caller's open tasks in a conversation.
    pub(crate) async fn cancel_conversation(&self, caller: &Authorized, conversation_id: ConversationId) -> Result<()> {
        // The last in the queue goes first, or cancelling one would start the next.
        const OPEN: &str =
            "SELECT to_json(id)::text FROM open_task WHERE conversation_id = $1 ORDER BY queue_position DESC";
        let task_ids: Vec<String> = json_rows(&self.services.db, sql(OPEN, [conversation_id.into()])).await?;
        for task_id in task_ids {
            match self.cancel(caller, &task_id).await {
                Err(error) if error.code != Code::TaskNotCancelable => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// Whatever a conversation's tasks say from now on, one task after another. It ends when the caller's access
    /// does, when this replica shuts down, or when the database cannot be read.
    pub(crate) async fn follow_conversation(
        self: Arc<Self>,
        caller: Authorized,
        conversation_id: ConversationId,
    ) -> Result<impl Stream<Item = StreamResponse>> {
        let mut since = clock::now();
        let mut last_sent: HashMap<TaskId, i32> =
            self.recent_tasks(conversation_id, since).await?.into_iter().collect();
        Ok(async_stream::stream! {
            while self.gate.still_allowed(&caller).await.is_ok() && self.ensure_running().is_ok() {
                let asked_at = clock::now();
                let Ok(tasks) = self.recent_tasks(conversation_id, since).await else { break };
                since = asked_at;
                last_sent.retain(|task_id, _| tasks.iter().any(|(recent, _)| recent == task_id));
                for (task_id, last_seq) in tasks {
                    let seq = last_sent.entry(task_id).or_insert(0);
                    if *seq >= last_seq {
                        continue;
                    }
                    let Ok(watch) = self.subscribe(&caller, &task_id.to_string(), Some(*seq)).await else { continue };
                    let mut updates = std::pin::pin!(watch.updates(Some(0)));
                    while let Some(Ok(update)) = updates.next().await {
                        *seq = update.seq;
                        yield update.item;
                    }
                }
                tokio::time::sleep(POLL_EVERY).await;
            }
        })
    }

    /// The conversation's tasks that are open or have changed since a time, in order, each with its last event's seq.
    async fn recent_tasks(&self, conversation_id: ConversationId, since: DateTime<Utc>) -> Result<Vec<(TaskId, i32)>> {
        // Ended tasks come first. Only the last turns are read, since a conversation can be long.
        const RECENT: &str = "
            SELECT json_build_array(id, last_seq)::text FROM (
                SELECT task_id AS id, last_seq, false AS open, position FROM (
                    SELECT * FROM turn WHERE conversation_id = $1 ORDER BY position DESC LIMIT 1000
                ) last WHERE closes AND status_at >= $2
                UNION ALL SELECT id, last_seq, true, queue_position FROM open_task WHERE conversation_id = $1
            ) recent ORDER BY open, position";
        json_rows(&self.services.db, sql(RECENT, [conversation_id.into(), (since - CLOCK_SLACK).into()])).await
    }

    /// The state of the caller's latest task in these contexts, if there has been one.
    pub(crate) async fn latest_state(
        &self,
        agent_id: AgentId,
        caller_id: CallerId,
        contexts: Contexts<'_>,
    ) -> Result<Option<State>> {
        // Of the other contexts, only the tasks that have not aged out count, and the counts say since when those are.
        const LATEST: &str = "
            SELECT coalesce(to_json(coalesce(
                (SELECT state FROM (
                    SELECT state, status_at, context_id, parent_id FROM open_task WHERE root_agent_id = $1 AND caller_id = $2
                    UNION ALL
                    SELECT state, status_at, context_id, parent_id FROM turn
                    WHERE closes AND caller_id = $2 AND agent_id = $1 AND source = $5 AND NOT erased
                      AND status_at >= (SELECT min(start) FROM task_count WHERE caller_id = $2 AND agent_id = $1)
                 ) tasks
                 WHERE parent_id IS NULL
                   AND (starts_with(context_id, $3) OR $4 IS NOT NULL AND NOT starts_with(context_id, $4))
                 ORDER BY status_at DESC LIMIT 1),
                (SELECT state FROM conversation c JOIN turn t ON t.conversation_id = c.id
                 WHERE c.agent_id = $1 AND c.caller_id = $2 AND c.context_id = $3 ORDER BY position DESC LIMIT 1)
            ))::text, 'null')";
        let values = [
            agent_id.into(),
            caller_id.into(),
            contexts.main.into(),
            contexts.and_all_outside.into(),
            contexts.source.to_value().into(),
        ];
        json_row(&self.services.db, sql(LATEST, values)).await
    }
}
