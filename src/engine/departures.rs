//! Cancels a task whose caller has given up on it, at the doors where that is how a call is cancelled.

use std::sync::Arc;
use std::time::Duration;

use super::watch::Watch;
use super::{Authorized, Engine};
use crate::base::error::{Code, Result};
use crate::features::access::Access;
use crate::model::ids::{AgentId, CallerId, TaskId};
use crate::store::{json_row, json_rows, sql};

/// A client that times out or loses its connection looks like one that cancels, until it tries again.
const WAIT_FOR_RETRY: Duration = Duration::from_secs(10);

/// Held by a stream, and cancels its task if that is dropped before its end.
pub(crate) struct CancelOnHangup {
    engine: Arc<Engine>,
    access: Arc<Access>,
    task_id: TaskId,
    request_id: Option<String>,
    is_armed: bool,
}

impl CancelOnHangup {
    pub(crate) fn new(engine: Arc<Engine>, watch: &Watch, request_id: Option<String>) -> Self {
        Self { engine, access: Arc::new(watch.access().clone()), task_id: watch.task_id(), request_id, is_armed: true }
    }

    pub(crate) fn disarm(mut self) {
        self.is_armed = false;
    }
}

impl Drop for CancelOnHangup {
    fn drop(&mut self) {
        // A replica that is shutting down loses its streams through no choice of their callers, and hands their tasks over.
        if self.is_armed && self.engine.ensure_running().is_ok() {
            self.engine.cancel_unless_retried(self.access.clone(), self.task_id, self.request_id.take());
        }
    }
}

impl Engine {
    /// Cancels in the background. A call with a `request_id` first gets time to be retried, and once it has been, on
    /// any replica, it is left to finish: somebody may be waiting for it.
    pub(crate) fn cancel_unless_retried(
        self: &Arc<Self>,
        access: Arc<Access>,
        task_id: TaskId,
        request_id: Option<String>,
    ) {
        let engine = self.clone();
        let cancel = async move {
            if let Some(request_id) = request_id {
                tokio::time::sleep(WAIT_FOR_RETRY).await;
                if engine.was_retried(&access, task_id, &request_id).await? {
                    return Ok(());
                }
            }
            // It is no request, so it is not counted against the rate limit.
            let caller = Authorized(engine.gate.refresh(&access).await?);
            engine.cancel(&caller, &task_id.to_string()).await.map(drop)
        };
        self.threads.spawn(async move {
            match cancel.await {
                Err(error) if error.code == Code::Unavailable => {
                    tracing::warn!(%task_id, %error, "a task whose caller has gone was not cancelled");
                }
                // It has ended by itself, or with its caller's access.
                _ => {}
            }
        });
    }

    async fn was_retried(&self, access: &Access, task_id: TaskId, request_id: &str) -> Result<bool> {
        const RETRIED: &str =
            "SELECT to_json(EXISTS (SELECT FROM retry_key WHERE key = id_key($1, $2) AND task_id = $3))::text";
        json_row(&self.services.db, sql(RETRIED, [access.org_id().into(), request_id.into(), task_id.into()])).await
    }

    /// The caller's open task whose latest message has an id that starts with `prefix`, and that message's request id.
    pub(crate) async fn open_turn_by_message(
        &self,
        caller_id: CallerId,
        agent_ids: Vec<AgentId>,
        prefix: &str,
    ) -> Result<Option<(TaskId, Option<String>)>> {
        // A message's id is stored as a JSON string.
        const OPEN: &str = "
            SELECT json_build_array(id, client_request_id)::text FROM open_task
            WHERE root_agent_id = ANY($1) AND caller_id = $2 AND parent_id IS NULL
              AND starts_with(message_id, '\"' || $3)
            LIMIT 1";
        Ok(json_rows(&self.services.db, sql(OPEN, [agent_ids.into(), caller_id.into(), prefix.into()])).await?.pop())
    }
}
