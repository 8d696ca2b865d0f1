//! The background jobs that keep tasks moving. Every replica runs all of them.

use std::sync::Arc;
use std::time::Duration;

use super::outbox::dispatch;
use super::poll::Poll;
use super::{
    Engine, abandoned, adoption, claims, coding_agents, delegation, leases, pause_expiry, recovery, task_counts,
};
use crate::store::queues::Queues;
use crate::store::{Pools, rate_windows};

const POLL_EVERY: Duration = Duration::from_millis(250);
const SWEEP_EVERY: Duration = Duration::from_millis(500);

pub(crate) fn start(engine: &Arc<Engine>, pools: &Pools) {
    let jobs = &engine.jobs;
    let queues = Queues::new(jobs);
    queues.serve("cancel_orphans", delegation::ORPHANS, engine.clone(), delegation::cancel_orphans);
    queues.serve("stop_abandoned_work", abandoned::DUE, engine.clone(), abandoned::tell_runtimes);
    queues.serve("expire_pauses", pause_expiry::EXPIRED, engine.clone(), pause_expiry::expire_pauses);
    queues.add(dispatch::DUE_ORGS, engine.outbox.clone());
    queues.add(recovery::DUE, engine.due.clone());
    jobs.every("poll_tasks", POLL_EVERY, Arc::new(Poll::new(engine.clone(), queues, pools)), Poll::round);
    jobs.every("renew_leases", leases::RENEW_EVERY, engine.clone(), leases::renew);
    jobs.when_woken(
        "claim_due_tasks",
        engine.due.clone(),
        recovery::HEARTBEAT_EVERY,
        engine.clone(),
        recovery::claim_due,
    );
    jobs.every("take_offered_turns", POLL_EVERY, engine.clone(), adoption::take_offered);
    jobs.every("start_tasks_in_doubt", SWEEP_EVERY, engine.clone(), recovery::start_in_doubt);
    jobs.every("end_unneeded_coding_agents", coding_agents::CHECK_EVERY, engine.clone(), coding_agents::release_closed);
    jobs.every("delete_old_claims", claims::PRUNE_EVERY, engine.db.clone(), claims::delete_old);
    let db = &engine.services.db;
    jobs.every("delete_old_task_counts", task_counts::PRUNE_EVERY, db.clone(), task_counts::delete_old);
    jobs.every("delete_old_rate_permits", rate_windows::PRUNE_EVERY, db.clone(), rate_windows::delete_old);
}
