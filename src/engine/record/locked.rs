//! What a batch of amendments locks and reads before it decides.

use std::collections::{BTreeSet, HashMap};

use chrono::{DateTime, Utc};
use sea_orm::{ConnectionTrait, FromQueryResult, QueryResult};
use uuid::Uuid;

use super::TaskUpdate;
use crate::base::error::Result;
use crate::engine::turn_config::{Meter, TurnConfig};
use crate::features::billing::funds::{Funds, Payer};
use crate::model::ids::{AgentId, CallerId, ConversationId, OrgId, QuotaId, TaskId};
use crate::model::state::State;
use crate::store::transaction::Transaction;
use crate::store::{org_lock, sql};

#[derive(Clone, FromQueryResult)]
pub struct TaskRow {
    pub id: TaskId,
    pub state: State,
    pub open: bool,
    pub status_at: DateTime<Utc>,
    pub last_seq: i32,
    pub epoch: i32,
    pub held_micros: i64,
    pub meter: Meter,
    pub resend_digests: Option<Vec<Uuid>>,
    /// A new checkpoint. The stored one is not read.
    #[sea_orm(skip)]
    pub checkpoint: Option<String>,
    /// Set when the task comes to rest: how long until its pause expires or its retention ends.
    #[sea_orm(skip)]
    pub rest_seconds: Option<f64>,
    pub org_id: OrgId,
    pub agent_id: AgentId,
    pub root_agent_id: AgentId,
    pub has_checkpoint: bool,
    pub caller_id: CallerId,
    pub quota_id: QuotaId,
    pub conversation_id: ConversationId,
    pub turn: i32,
    pub started: bool,
    pub overdue: bool,
    pub terms: TurnConfig,
}

impl TaskRow {
    pub fn payer(&self) -> Payer {
        Payer { org_id: self.org_id, agent_id: self.root_agent_id, caller_id: self.caller_id }
    }
}

pub struct Locked {
    pub funds: Funds,
    pub tasks: HashMap<TaskId, TaskRow>,
}

/// Reading a row to lock it gives its latest version, whatever the statement had to wait for.
const LOCK_TASKS: &str = "
    SELECT id, state, open, status_at, last_seq, epoch, held_micros, meter, org_id, agent_id, caller_id, quota_id,
        root_agent_id, resend_digests, checkpoint IS NOT NULL AS has_checkpoint, conversation_id, turn, terms,
        started_at IS NOT NULL AS started, coalesce(due_at <= now(), false) AS overdue
    FROM task WHERE id = ANY($2) ORDER BY id FOR NO KEY UPDATE";

impl Locked {
    /// Locks the organizations and then the batch's tasks, in one round trip.
    pub async fn take(txn: &Transaction, org_ids: &BTreeSet<OrgId>, batch: &[&TaskUpdate]) -> Result<Self> {
        let org_ids = Vec::from_iter(org_ids.iter().copied());
        if batch.is_empty() {
            return Ok(Self { funds: Funds::new(org_lock::lock(txn, org_ids).await?), tasks: HashMap::new() });
        }
        let task_ids: Vec<TaskId> = batch.iter().map(|one| one.task_id).collect();
        if org_ids.is_empty() {
            let rows = txn.query_all_raw(sql(LOCK_TASKS, [org_ids.into(), task_ids.into()])).await?;
            return Ok(Self { funds: Funds::new(HashMap::new()), tasks: tasks_in(&rows)? });
        }
        // The outer side of the join is read first, and gives a row even if no task is left.
        let both = format!(
            "SELECT * FROM (SELECT array_agg(org_id) AS org_ids, array_agg(free_micros) AS free FROM ({}) a) accounts
            LEFT JOIN LATERAL (SELECT * FROM ({LOCK_TASKS}) t WHERE accounts.org_ids IS NOT NULL OFFSET 0) tasks ON true",
            org_lock::LOCK
        );
        let rows = txn.query_all_raw(sql(&both, [org_ids.into(), task_ids.into()])).await?;
        let (mut funds, tasks) = (funds_in(&rows)?, tasks_in(&rows)?);
        let needy = batch.iter().filter(|one| one.need.is_some()).filter_map(|one| tasks.get(&one.task_id));
        funds.read_budgets(txn, &needy.map(TaskRow::payer).collect::<Vec<_>>()).await?;
        Ok(Self { funds, tasks })
    }
}

fn funds_in(rows: &[QueryResult]) -> Result<Funds> {
    let (org_ids, free): (Option<Vec<OrgId>>, Option<Vec<i64>>) =
        rows.first().map(QueryResult::try_get_many_by_index).transpose()?.unwrap_or_default();
    Ok(Funds::new(org_ids.into_iter().flatten().zip(free.into_iter().flatten()).collect()))
}

fn tasks_in(rows: &[QueryResult]) -> Result<HashMap<TaskId, TaskRow>> {
    let mut tasks = HashMap::with_capacity(rows.len());
    for row in rows {
        if let Some(id) = row.try_get("", "id")? {
            tasks.insert(id, TaskRow::from_query_result(row, "")?);
        }
    }
    Ok(tasks)
}
