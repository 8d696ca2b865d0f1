//! Operations on a whole conversation, for the doors whose callers know a thread or a session and no task ids.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::{Stream, StreamExt};

use super::{Authorized, Engine, SendRequest};
use crate::base::clock;
use crate::base::error::{Code, Result};
use crate::features::access::Access;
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
}

impl Engine {
    /// The request for a thread's next message. If the thread's last task asked a question, the message answers it.
    pub(crate) async fn request_in_thread(&self, access: &Access, mut message: Message) -> Result<SendRequest> {
        // A task with `resend_digests` waits for an owner's decision, and not for the caller's answer.
        const WAITING: &str = "
            SELECT to_json(id)::text FROM task
            WHERE open AND root_agent_id = $1 AND quota_id = $2 AND caller_id = $3 AND context_id = $4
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
        const OPEN: &str = "
            SELECT to_json(id)::text FROM task
            WHERE open AND root_agent_id = $1 AND quota_id = $2 AND conversation_id = $3
            ORDER BY queue_position DESC";
        let values = [caller.agent.id.into(), caller.quota.id.into(), conversation_id.into()];
        let task_ids: Vec<String> = json_rows(&self.services.db, sql(OPEN, values)).await?;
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
            self.recent_tasks(&caller, conversation_id, since).await?.into_iter().collect();
        Ok(async_stream::stream! {
            while self.gate.still_allowed(&caller).await.is_ok() && self.ensure_running().is_ok() {
                let asked_at = clock::now();
                let Ok(tasks) = self.recent_tasks(&caller, conversation_id, since).await else { break };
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
    async fn recent_tasks(
        &self,
        access: &Access,
        conversation_id: ConversationId,
        since: DateTime<Utc>,
    ) -> Result<Vec<(TaskId, i32)>> {
        // A union and not an OR, so that each half can use its own index.
        const RECENT: &str = "
            SELECT json_build_array(id, last_seq)::text FROM (
                SELECT id, last_seq, queue_position FROM task
                WHERE agent_id = $1 AND caller_id = $2 AND conversation_id = $4 AND status_at >= $5
                UNION
                SELECT id, last_seq, queue_position FROM task
                WHERE open AND root_agent_id = $1 AND quota_id = $3 AND conversation_id = $4
            ) recent ORDER BY queue_position";
        let values = [
            access.agent.id.into(),
            access.caller_id.into(),
            access.quota.id.into(),
            conversation_id.into(),
            (since - CLOCK_SLACK).into(),
        ];
        json_rows(&self.services.db, sql(RECENT, values)).await
    }

    /// The state of the caller's latest task in these contexts. Once their tasks have aged out, it is the state of
    /// the main context's latest turn. `None` if there has been neither.
    pub(crate) async fn latest_state(
        &self,
        agent_id: AgentId,
        caller_id: CallerId,
        contexts: Contexts<'_>,
    ) -> Result<Option<State>> {
        const LATEST: &str = "
            SELECT coalesce(to_json(coalesce(
                (SELECT state FROM task WHERE agent_id = $1 AND caller_id = $2 AND parent_id IS NULL
                   AND (starts_with(context_id, $3) OR $4 IS NOT NULL AND NOT starts_with(context_id, $4))
                 ORDER BY status_at DESC LIMIT 1),
                (SELECT state FROM conversation c JOIN conversation_turn ON conversation_id = c.id
                 WHERE agent_id = $1 AND caller_id = $2 AND context_id = $3 ORDER BY position DESC LIMIT 1)
            ))::text, 'null')";
        let values = [agent_id.into(), caller_id.into(), contexts.main.into(), contexts.and_all_outside.into()];
        json_row(&self.services.db, sql(LATEST, values)).await
    }
}
