//! What a batch locks and reads before its updates are applied: organizations first, then tasks, each in id order.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use chrono::{DateTime, Utc};
use sea_orm::{ConnectionTrait, FromQueryResult, QueryResult};
use uuid::Uuid;

use super::TaskUpdate;
use crate::base::error::Result;
use crate::engine::task_costs;
use crate::engine::turn_config::{Meter, TurnConfig};
use crate::features::billing::funds::{Funds, Payer};
use crate::model::caps::Costs;
use crate::model::ids::{AgentId, CallerId, ConversationId, OrgId, QuotaId, TaskId};
use crate::model::state::State;
use crate::store::transaction::Transaction;
use crate::store::{org_lock, sql};

#[derive(Clone, FromQueryResult)]
pub(crate) struct TaskRow {
    pub(crate) id: TaskId,
    pub(crate) state: State,
    pub(crate) status_at: DateTime<Utc>,
    pub(crate) last_seq: i32,
    pub(crate) epoch: i32,
    held_micros: i64,
    provider_held_micros: i64,
    pub(crate) meter: Meter,
    pub(crate) resend_digests: Option<Vec<Uuid>>,
    pub(super) first_text_at: Option<DateTime<Utc>>,
    /// Set when the task pauses: how long until the pause expires.
    #[sea_orm(skip)]
    pub(super) expires_in: Option<Duration>,
    pub(crate) org_id: OrgId,
    pub(crate) agent_id: AgentId,
    pub(crate) root_agent_id: AgentId,
    pub(super) has_checkpoint: bool,
    pub(crate) caller_id: CallerId,
    pub(super) quota_id: QuotaId,
    pub(crate) conversation_id: ConversationId,
    pub(crate) turn: i32,
    /// The event that opened the turn.
    pub(super) first_seq: i32,
    pub(super) accepted_at: DateTime<Utc>,
    /// The turn has had a lease, and is not only waiting for its context.
    pub(crate) started: bool,
    /// Its `due_at` has passed.
    pub(super) overdue: bool,
    #[sea_orm(alias = "terms")]
    pub(crate) config: TurnConfig,
}

impl TaskRow {
    pub(crate) fn payer(&self) -> Payer {
        Payer::new(self.org_id, self.root_agent_id, self.quota_id, self.config.partner_budget_micros)
    }

    pub(super) fn held(&self) -> Costs {
        Costs { charge_micros: self.held_micros, provider_micros: self.provider_held_micros }
    }

    pub(super) fn set_held(&mut self, held: Costs) {
        self.held_micros = held.charge_micros;
        self.provider_held_micros = held.provider_micros;
    }
}

pub(crate) struct Locked {
    pub(crate) funds: Funds,
    pub(crate) tasks: HashMap<TaskId, TaskRow>,
}

/// A locking read gives each row's latest version, even after a wait. A plain read in the same statement would give
/// the version from before the wait. The ids are `$2`, so that this can share a statement with [`org_lock::LOCK`].
const LOCK_TASKS: &str = "
    SELECT id, state, status_at, last_seq, epoch, held_micros, meter, org_id, agent_id, caller_id, quota_id, root_agent_id,
        resend_digests, checkpoint IS NOT NULL AS has_checkpoint, conversation_id, turn, terms, first_seq, accepted_at,
        provider_held_micros, first_text_at, started_at IS NOT NULL AS started, coalesce(due_at <= now(), false) AS overdue
    FROM open_task WHERE id = ANY($2) ORDER BY id FOR UPDATE";

impl Locked {
    /// Locks the organizations and then the updates' tasks, in one round trip.
    pub(crate) async fn take(txn: &Transaction, org_ids: &BTreeSet<OrgId>, updates: &[&TaskUpdate]) -> Result<Self> {
        let org_ids = Vec::from_iter(org_ids.iter().copied());
        if updates.is_empty() {
            return Ok(Self { funds: Funds::new(org_lock::lock(txn, org_ids).await?), tasks: HashMap::new() });
        }
        let task_ids: Vec<TaskId> = updates.iter().map(|update| update.task_id).collect();
        // The tasks' subquery refers to `accounts`, so it cannot run until all of those are locked, and `OFFSET 0` keeps
        // the planner from moving that reference out of it. The left join gives the funds even if no task is left.
        let lock_both = format!(
            "SELECT * FROM (SELECT array_agg(org_id) AS org_ids, array_agg(free_micros) AS free FROM ({}) a) accounts
            LEFT JOIN LATERAL (SELECT * FROM ({LOCK_TASKS}) t WHERE accounts.org_ids IS NOT NULL OFFSET 0) tasks ON true",
            org_lock::LOCK
        );
        let rows = txn.query_all_raw(sql(&lock_both, [org_ids.into(), task_ids.into()])).await?;
        let mut funds = funds_in(&rows)?;
        let tasks = tasks_in(&rows)?;
        let changing_hold = updates.iter().filter(|update| update.hold.is_some());
        let changing_hold = Vec::from_iter(changing_hold.filter_map(|update| tasks.get(&update.task_id)));
        read_limits(txn, &mut funds, &changing_hold).await?;
        Ok(Self { funds, tasks })
    }
}

/// Reads the budgets and caps that these tasks' holds count against.
async fn read_limits(txn: &Transaction, funds: &mut Funds, tasks: &[&TaskRow]) -> Result<()> {
    let payers = Vec::from_iter(tasks.iter().map(|task| (task.payer(), task.config.partner_budget_micros)));
    funds.read_budgets(txn, &payers).await?;
    let with_provider_budget = tasks.iter().filter(|task| task.config.provider_budget_micros.is_some());
    funds.read_provider_spend(txn, &Vec::from_iter(with_provider_budget.map(|task| task.payer()))).await?;
    let capped = tasks.iter().flat_map(|task| task.config.caps(task.id).tasks).map(|cap| cap.task_id);
    task_costs::read(txn, funds, capped.collect()).await
}

/// Every row starts with the same two arrays. They are NULL if none of the organizations has an account.
fn funds_in(rows: &[QueryResult]) -> Result<Funds> {
    let mut free_micros = HashMap::new();
    if let Some(row) = rows.first() {
        let (org_ids, free): (Option<Vec<OrgId>>, Option<Vec<i64>>) = row.try_get_many_by_index()?;
        free_micros.extend(org_ids.unwrap_or_default().into_iter().zip(free.unwrap_or_default()));
    }
    Ok(Funds::new(free_micros))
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
