//! Admission, a turn's first commit: checks access, retries, limits and funds, then stores the task with its lease.
//!
//! For each batch, [`read`] fetches the [`state`], [`decision`] judges each request against it, and [`rows`] turns
//! the decisions into rows, which [`write`] puts into the batch's statement.

pub mod decision;
mod read;
mod rows;
pub mod state;
mod write;

use std::sync::Arc;

use parking_lot::Mutex;
use uuid::Uuid;

use self::decision::{NewConversation, decide};
use self::rows::Rows;
use self::state::{AdmissionState, StoredState};
use super::runner::Run;
use super::{SendRequest, task_costs};
use crate::base::cache::sync::Cache;
use crate::base::error::Result;
use crate::base::json;
use crate::features::access::Access;
use crate::features::billing::funds::{Funds, Payer};
use crate::features::billing::prices::{self, Prices};
use crate::model::ids::TaskId;
use crate::model::provider_cost::PricedModel;
use crate::model::snapshot::Snapshot;
use crate::model::tariff::Usage;
use crate::store::transaction::Transaction;

const OWN_PRICE_LISTS_KEPT: u64 = 1000;

pub struct AdmissionRequest {
    pub access: Arc<Access>,
    pub request: Arc<SendRequest>,
    /// The id for its task, if it starts one.
    pub new_task_id: TaskId,
    /// The task that the message names.
    pub resumes: Option<TaskId>,
    pub claim: Claim,
    /// An error refuses a new turn, but not the retry of one that was accepted under earlier settings.
    pub plan: Result<Plan>,
}

impl AdmissionRequest {
    /// As it is stored: a JSON string, since it can hold U+0000.
    fn message_id_json(&self) -> String {
        json::text(&self.request.message.message_id)
    }

    fn payer(&self) -> Payer {
        let access = &self.access;
        Payer::new(access.org_id(), access.root_agent_id(), access.quota.id, access.quota.partner_budget_micros)
    }
}

/// How the agent would run the turn.
#[derive(Clone)]
pub struct Plan {
    pub model: Option<String>,
    /// The most that the first step can use. Admission holds funds for it.
    pub first_step: Usage,
    /// The model that it goes to. It is looked up only under a cap.
    pub priced_model: Option<Arc<PricedModel>>,
}

/// The digests by which a retry is known. An accepted request claims `by_header` and `by_message` for its task.
pub struct Claim {
    /// Of the message's parts alone.
    pub parts: Uuid,
    /// Of the parts, of the context, task and model that the message names, and of what the request says came before.
    pub content: Uuid,
    /// Of the agent, the caller and the `X-Request-Id` header.
    pub by_header: Option<Uuid>,
    /// Of the agent, the caller, the message's id and `content`.
    pub by_message: Uuid,
}

/// What the sender is told once the batch has been committed.
pub(crate) enum Accepted {
    /// There is no run while the task waits for its context.
    New { opening: Box<Snapshot>, run: Option<Box<Run>> },
    /// `lease` is the epoch to run under, if the context is free.
    Resumed { task_id: TaskId, lease: Option<i32> },
    /// A retry.
    Known { task_id: TaskId },
    /// The key, grant, membership or agent has changed since the access was read.
    Stale,
}

pub(crate) struct Admitter {
    /// The last price list that was read, and its id. It is fetched again only when there is a newer one.
    price_list: Mutex<(i32, Arc<Prices>)>,
    /// Organizations' own, by the list's id.
    own_price_lists: Cache<i64, Arc<Prices>>,
}

impl Default for Admitter {
    fn default() -> Self {
        Self { price_list: Mutex::default(), own_price_lists: Cache::new(OWN_PRICE_LISTS_KEPT) }
    }
}

impl Admitter {
    /// Decides the requests in order, each seeing what those before it did. Their organizations must be locked.
    pub(crate) async fn admit(
        &self,
        txn: &Transaction,
        funds: &mut Funds,
        batch: &[&AdmissionRequest],
    ) -> Result<(Vec<Result<Accepted>>, Rows)> {
        if batch.is_empty() {
            return Ok((Vec::new(), Rows::default()));
        }
        let (known_price_list, mut prices) = self.price_list.lock().clone();
        let (mut stored, newer_price_list) = read::stored_state(txn, batch, known_price_list).await?;
        if let Some((id, newer)) = newer_price_list {
            prices = Arc::new(newer);
            *self.price_list.lock() = (id, prices.clone());
        }
        let partners = batch.iter().map(|request| (request.payer(), request.access.quota.partner_budget_micros));
        let keys = stored.budgeted_payers().map(|payer| (payer, None));
        funds.read_budgets(txn, &Vec::from_iter(partners.filter(|(_, budget)| budget.is_some()).chain(keys))).await?;
        read_caps(txn, funds, batch, &stored).await?;
        self.add_own_price_lists(txn, &mut stored).await?;

        let mut rows = Rows::default();
        let mut state = AdmissionState::new(stored, prices, funds);
        let mut outcomes = Vec::with_capacity(batch.len());
        for request in batch {
            let decision = decide(request, &state, NewConversation::generate(&request.access));
            state.apply(request, &decision);
            outcomes.push(rows.add(request, decision));
        }
        Ok((outcomes, rows))
    }

    async fn add_own_price_lists(&self, txn: &Transaction, stored: &mut StoredState) -> Result<()> {
        for caller in &stored.callers {
            let Some(list_id) = caller.price_list_id else { continue };
            let mut list = self.own_price_lists.get(&list_id);
            if list.is_none()
                && let Some(read) = prices::own(txn, caller.org_id).await?.map(Arc::new)
            {
                self.own_price_lists.insert(list_id, read.clone());
                list = Some(read);
            }
            stored.own_prices.extend(list.map(|list| (caller.org_id, list)));
        }
        Ok(())
    }
}

/// Reads what has been taken of each cap that a request may draw on. Few have any.
async fn read_caps(
    txn: &Transaction,
    funds: &mut Funds,
    batch: &[&AdmissionRequest],
    stored: &StoredState,
) -> Result<()> {
    let mut payers = Vec::new();
    let mut task_ids = Vec::new();
    for request in batch {
        let access = &request.access;
        if access.quota.provider_budget_micros.is_some() {
            payers.push(request.payer());
        }
        if access.agent.exposure.max_task_cost_micros.is_some() {
            task_ids.extend(stored.tasks.iter().filter(|task| task.agent_id == access.agent.id).map(|task| task.id));
        }
        task_ids.extend(access.lineage().iter().flat_map(|lineage| &lineage.task_caps).map(|cap| cap.task_id));
    }
    funds.read_provider_spend(txn, &payers).await?;
    task_costs::read(txn, funds, task_ids).await
}
