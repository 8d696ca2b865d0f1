//! Cancels tasks inside an administrative change, such as one that takes their caller's access away.

pub(crate) mod agents;
pub(crate) mod channels;
pub(crate) mod consents;
pub(crate) mod grants;
pub(crate) mod jwt_callers;
pub(crate) mod keys;
pub(crate) mod members;
pub(crate) mod orgs;
pub(crate) mod support;
pub(crate) mod users;

use sea_orm::ConnectionTrait;

use super::log;
use super::record::{self, Origin, TaskUpdate};
use crate::base::error::Result;
use crate::model::event::Event;
use crate::model::failure::{Failure, Reason};
use crate::model::ids::{AgentId, CallerId, OrgId, TaskId};
use crate::model::state::State;
use crate::store::transaction::Transaction;
use crate::store::{json_rows, sql};

const GROUP_BYTES: i64 = 4 << 20;

/// A field that is `None` matches every task.
#[derive(Default, Clone, Copy)]
pub(crate) struct TaskScope {
    pub(crate) agent_id: Option<AgentId>,
    pub(crate) caller_id: Option<CallerId>,
}

impl TaskScope {
    pub(crate) fn caller(caller_id: CallerId) -> Self {
        Self { caller_id: Some(caller_id), agent_id: None }
    }
}

/// Cancels the open tasks in the scope, and deletes their push configs with any deliveries not yet sent. Runs and
/// subscribers, on any replica, learn of it from their next poll. The organization must be locked.
pub(crate) async fn cancel_tasks(txn: &Transaction, org_id: OrgId, scope: TaskScope) -> Result<()> {
    // `open_task` has no index by organization, so its rows are found through the agents.
    const OPEN: &str = "
        SELECT to_json(t.id)::text FROM agent a JOIN open_task t ON t.root_agent_id = a.id
        WHERE a.org_id = $1 AND ($2 IS NULL OR a.id = $2) AND ($3 IS NULL OR t.caller_id = $3)";
    const WEBHOOKS: &str = "
        DELETE FROM webhook_endpoint
        WHERE org_id = $1 AND task_id IS NOT NULL AND ($2 IS NULL OR agent_id = $2) AND ($3 IS NULL OR caller_id = $3)";
    let values = [org_id.into(), scope.agent_id.into(), scope.caller_id.into()];
    txn.execute_raw(sql(WEBHOOKS, values.clone())).await?;
    let why = Failure::new(Reason::AccessRevoked, "The caller's access was revoked.");
    cancel(txn, org_id, json_rows(txn, sql(OPEN, values)).await?, why).await
}

/// A member's cancel. The caller keeps its access, so its webhooks are told. The organization must be locked.
pub(crate) async fn cancel_task(txn: &Transaction, org_id: OrgId, task_id: TaskId) -> Result<()> {
    let why = Failure::new(Reason::CanceledByOwner, "The task was cancelled by the agent's organization.");
    cancel(txn, org_id, vec![task_id], why).await
}

async fn cancel(txn: &Transaction, org_id: OrgId, task_ids: Vec<TaskId>, why: Failure) -> Result<()> {
    // Each turn is read back to go into its conversation, so they are written in groups that fit in memory. A running
    // total of the logs' sizes gives each task its group.
    let groups = format!(
        "SELECT json_agg(id)::text FROM (
            SELECT id, div(sum({}) OVER (ORDER BY id), $2) AS part FROM unnest($1::uuid[]) ids (id)
        ) parted GROUP BY part ORDER BY part",
        log::bytes_sql("ids.id"),
    );
    let cancel = |task_id| TaskUpdate::of_status(org_id, task_id, Origin::Cancel, Event::ended(State::Canceled, &why));
    for group in json_rows::<Vec<TaskId>>(txn, sql(&groups, [task_ids.into(), GROUP_BYTES.into()])).await? {
        let updates: Vec<TaskUpdate> = group.into_iter().map(cancel).collect();
        for outcome in record::lock_and_write(txn, &updates.iter().collect::<Vec<_>>()).await? {
            outcome?;
        }
    }
    Ok(())
}
