//! Picks the deliveries that are due. Each organization's are a queue of their own, and each endpoint's go in order.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use sea_orm::{ConnectionTrait, FromQueryResult};
use tokio::sync::Notify;

use super::in_flight::{self, InFlight, Permit, Shares};
use super::send::LeasedDelivery;
use super::{payloads, prune};
use crate::base::error::Result;
use crate::base::jobs::BackgroundJobs;
use crate::base::limits::slots::Slots;
use crate::base::memory::{Budget, Scope};
use crate::base::outbound::Outbound;
use crate::base::secrets::MasterKey;
use crate::features::signing::Keyring;
use crate::model::ids::{OrgId, WebhookDeliveryId};
use crate::store::queues::UNLESS_WOKEN;
use crate::store::{Db, LEASE, json_rows, sql};

const PRUNE_EVERY: Duration = Duration::from_secs(60);
const WORKERS_PER_ORG: usize = 2;
const WORKERS: usize = 4;

/// The recursion steps from one organization's first delivery to the next one's, so it reads one index entry for
/// each, however long its queue is. 'pending' is a literal so that the plan can use that partial index.
pub(in crate::engine) const DUE_ORGS: &str = "
    WITH RECURSIVE heads AS (
        (SELECT org_id, due_at FROM webhook_delivery WHERE status = 'pending' ORDER BY org_id, due_at LIMIT 1)
        UNION ALL
        SELECT next.* FROM heads, LATERAL (
            SELECT org_id, due_at FROM webhook_delivery WHERE status = 'pending' AND org_id > heads.org_id
            ORDER BY org_id, due_at LIMIT 1
        ) next
    )
    SELECT to_json(org_id)::text FROM heads WHERE due_at <= now() ORDER BY due_at";

pub(crate) struct Dispatcher {
    pub(super) db: Db,
    pub(super) outbound: Outbound,
    pub(super) master_key: MasterKey,
    pub(super) keyring: Keyring,
    /// For whatever takes a connection or processor time. Waiting for a receiver takes neither.
    pub(super) workers: Slots,
    memory: Arc<Budget>,
    wake: Arc<Notify>,
    in_flight: InFlight,
    /// The organizations whose queue is being read, and whether to read it again afterwards.
    reading: Mutex<HashMap<OrgId, bool>>,
}

impl Dispatcher {
    pub(crate) fn start(
        jobs: &BackgroundJobs,
        db: Db,
        outbound: Outbound,
        master_key: MasterKey,
        keyring: Keyring,
        memory: Arc<Budget>,
    ) -> Arc<Self> {
        let dispatcher = Arc::new(Self {
            db,
            outbound,
            master_key,
            keyring,
            memory,
            workers: Slots::new(WORKERS_PER_ORG, WORKERS),
            wake: Arc::default(),
            in_flight: InFlight::default(),
            reading: Mutex::default(),
        });
        jobs.when_woken(
            "find_due_webhooks",
            dispatcher.wake.clone(),
            UNLESS_WOKEN,
            dispatcher.clone(),
            Self::find_due_orgs,
        );
        jobs.every("delete_old_deliveries", PRUNE_EVERY, dispatcher.db.clone(), prune::delete_old);
        dispatcher
    }

    pub(crate) fn wake(&self) {
        self.wake.notify_one();
    }

    /// The signal that there is something to send.
    pub(crate) fn waker(&self) -> Arc<Notify> {
        self.wake.clone()
    }

    async fn find_due_orgs(self: Arc<Self>) -> Result<()> {
        for org_id in json_rows(&self.db, sql(DUE_ORGS, [])).await? {
            match self.reading.lock().entry(org_id) {
                Entry::Occupied(mut read_again) => *read_again.get_mut() = true,
                Entry::Vacant(idle) => {
                    idle.insert(false);
                    tokio::spawn(self.clone().read_queue(org_id));
                }
            }
        }
        Ok(())
    }

    async fn read_queue(self: Arc<Self>, org_id: OrgId) {
        // A panic would otherwise leave the organization in `reading`, and none of its webhooks would be sent again.
        let sent_any = matches!(AssertUnwindSafe(self.send_due(org_id)).catch_unwind().await, Ok(Ok(true)));
        let read_again = self.reading.lock().remove(&org_id) == Some(true);
        if read_again || sent_any {
            self.wake();
        }
    }

    /// Starts an attempt at each of the organization's due deliveries that there is room for. Gives whether it started any.
    async fn send_due(self: &Arc<Self>, org_id: OrgId) -> Result<bool> {
        // `LATERAL` only gives the delivery's `Shares` a name. One with a full share (`$2`) is left out here, so that a
        // slow receiver's backlog cannot fill the limit.
        const DUE: &str = "
            SELECT d.*, shares FROM webhook_delivery d JOIN webhook_endpoint e ON e.id = d.endpoint_id,
            LATERAL (SELECT ARRAY[
                md5(e.audience || e.url)::uuid, md5(e.audience || split_part(e.url, '/', 3))::uuid, e.audience, e.org_id, $3
            ] AS shares) counted
            WHERE d.org_id = $1 AND d.status = 'pending' AND d.due_at <= now() AND NOT shares && $2
              AND NOT EXISTS (
                  SELECT FROM webhook_delivery earlier
                  WHERE earlier.endpoint_id = d.endpoint_id AND earlier.position < d.position AND earlier.status = 'pending'
              )
            ORDER BY d.due_at LIMIT 100";
        const LEASE_THEM: &str = "
            UPDATE webhook_delivery SET epoch = epoch + 1, due_at = now() + make_interval(secs => $2)
            WHERE id IN (
                SELECT id FROM webhook_delivery WHERE id = ANY($1) AND status = 'pending' AND due_at <= now()
                FOR NO KEY UPDATE SKIP LOCKED
            )
            RETURNING id, org_id, endpoint_id, task_id, seq, failures, epoch,
                payload IS NOT NULL OR payload_id IS NOT NULL AS has_payload";
        let _worker = self.workers.take(org_id).await?;
        let full = self.in_flight.full_shares();
        if full.contains(&org_id.into()) || full.contains(&in_flight::ALL) {
            return Ok(false);
        }
        let sized = format!("SELECT json_build_array(id, shares, {})::text FROM ({DUE}) d", payloads::BYTES);
        let due: Vec<(WebhookDeliveryId, Shares, u64)> =
            json_rows(&self.db, sql(&sized, [org_id.into(), full.into(), in_flight::ALL.into()])).await?;
        let admit = |(id, shares, bytes)| Some((id, self.in_flight.admit(shares, bytes)?));
        let mut permits: HashMap<WebhookDeliveryId, Permit> = due.into_iter().filter_map(admit).collect();
        if permits.is_empty() {
            return Ok(false);
        }
        let lease = sql(LEASE_THEM, [permits.keys().copied().collect::<Vec<_>>().into(), LEASE.as_secs_f64().into()]);
        let deliveries = LeasedDelivery::find_by_statement(lease).all(&self.db).await?;
        let sent_any = !deliveries.is_empty();
        for delivery in deliveries {
            let permit = permits.remove(&delivery.id);
            let dispatcher = self.clone();
            tokio::spawn(async move {
                Scope::of_run(&dispatcher.memory, org_id).run(delivery.attempt(&dispatcher)).await.ok();
                drop(permit);
                dispatcher.wake();
            });
        }
        Ok(sent_any)
    }
}

/// Starts a delivery's retries afresh. The new epoch fences out an attempt that is under way.
pub(crate) async fn requeue(db: &impl ConnectionTrait, org_id: OrgId, id: WebhookDeliveryId) -> Result<()> {
    const REQUEUE: &str = "
        UPDATE webhook_delivery SET status = 'pending', failures = 0, epoch = epoch + 1, due_at = now()
        WHERE id = $1 AND org_id = $2";
    db.execute_raw(sql(REQUEUE, [id.into(), org_id.into()])).await?;
    Ok(())
}
