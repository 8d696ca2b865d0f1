//! The background jobs that keep tasks moving. Every replica runs all of them.

use std::sync::Arc;
use std::time::Duration;

use super::{
    Engine, abandoned, adoption, claims, coding_agents, delegation, leases, pause_expiry, poll, recovery, task_counts,
};
use crate::store::rate_windows;

const POLL_EVERY: Duration = Duration::from_millis(250);
const SWEEP_EVERY: Duration = Duration::from_millis(500);

pub(crate) fn start(engine: &Arc<Engine>) {
    engine.jobs.every("renew_leases", leases::RENEW_EVERY, engine.clone(), leases::renew);
    engine.jobs.every("poll_tasks", POLL_EVERY, engine.clone(), poll::poll_tasks);
    engine.jobs.every("cancel_orphans", POLL_EVERY, engine.clone(), delegation::cancel_orphans);
    engine.jobs.every("stop_abandoned_work", POLL_EVERY, engine.clone(), abandoned::tell_runtimes);
    engine.jobs.every("take_offered_turns", POLL_EVERY, engine.clone(), adoption::take_offered);
    engine.jobs.every("expire_pauses", SWEEP_EVERY, engine.clone(), pause_expiry::expire_pauses);
    engine.jobs.when_woken("claim_due_tasks", engine.due.clone(), SWEEP_EVERY, engine.clone(), recovery::claim_due);
    engine.jobs.every("start_tasks_in_doubt", SWEEP_EVERY, engine.clone(), recovery::start_in_doubt);
    engine.jobs.every(
        "end_unneeded_coding_agents",
        coding_agents::CHECK_EVERY,
        engine.clone(),
        coding_agents::release_closed,
    );
    engine.jobs.every("delete_old_claims", claims::PRUNE_EVERY, engine.db.clone(), claims::delete_old);
    let db = &engine.services.db;
    engine.jobs.every("delete_old_task_counts", task_counts::PRUNE_EVERY, db.clone(), task_counts::delete_old);
    engine.jobs.every("delete_old_rate_permits", rate_windows::PRUNE_EVERY, db.clone(), rate_windows::delete_old);
}
