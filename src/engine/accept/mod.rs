//! The first commit: checks access, retries, limits and funds, then stores the task with its lease.

mod admitter;
mod rows;
mod state;

use std::sync::Arc;

use parking_lot::Mutex;
use uuid::Uuid;

use self::admitter::Admitter;
use self::rows::Rows;
use self::state::AdmissionState;
use super::SendRequest;
use super::runner::Run;
use crate::base::error::Result;
use crate::features::access::Access;
use crate::features::billing::funds::Funds;
use crate::features::billing::prices::Prices;
use crate::model::ids::TaskId;
use crate::model::snapshot::Snapshot;
use crate::model::tariff::Usage;
use crate::store::transaction::Transaction;

pub struct AdmissionRequest {
    pub access: Arc<Access>,
    pub request: Arc<SendRequest>,
    pub new_task_id: TaskId,
    /// The task that the message names.
    pub resumes: Option<TaskId>,
    pub claim: Claim,
    /// An error refuses a new turn, but not the retry of one that was accepted under earlier settings.
    pub plan: Result<Plan>,
}

#[derive(Clone)]
pub struct Plan {
    pub model: Option<String>,
    pub first_step: Usage,
}

/// The digests by which a retry is known.
pub struct Claim {
    pub parts: Uuid,
    pub content: Uuid,
    pub by_header: Option<Uuid>,
    pub by_message: Uuid,
}

pub enum Accepted {
    /// There is no run while the task waits for its context.
    New { opening: Box<Snapshot>, run: Option<Box<Run>> },
    /// `lease` is the epoch to run under, if the context is free.
    Resumed { task_id: TaskId, lease: Option<i32> },
    /// A retry.
    Known { task_id: TaskId },
    /// The key, grant, membership or agent is not what the access says.
    Stale,
}

#[derive(Default)]
pub struct Accept {
    price_list: Mutex<(i32, Arc<Prices>)>,
}

impl Accept {
    /// `funds` must have locked every application's organization.
    pub async fn decide(
        &self,
        txn: &Transaction,
        funds: &mut Funds,
        batch: &[&AdmissionRequest],
    ) -> Result<(Vec<Result<Accepted>>, Rows)> {
        if batch.is_empty() {
            return Ok(Default::default());
        }
        let (known_id, mut prices) = self.price_list.lock().clone();
        let mut facts = AdmissionState::read(txn, batch, known_id).await?;
        if let Some(newer) = facts.price_list.1.take() {
            prices = Arc::new(newer);
            *self.price_list.lock() = (facts.price_list.0, prices.clone());
        }
        funds.read_budgets(txn, &facts.budgeted_payers()).await?;
        let mut desk = Admitter::new(facts, funds, prices);
        let outcomes = batch.iter().map(|application| desk.decide(application)).collect();
        Ok((outcomes, desk.rows))
    }
}
