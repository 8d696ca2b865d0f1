//! Fails the tasks that have been paused for too long.

use std::sync::Arc;

use super::Engine;
use super::record::{Origin, TaskUpdate};
use crate::base::error::Result;
use crate::model::event::Event;
use crate::model::failure::{Failure, Reason};
use crate::model::ids::{OrgId, TaskId};
use crate::model::state::State;
use crate::store::{json_rows, sql};

const SWEEP_BATCH: i64 = 200;

pub(super) const EXPIRED: &str = "
    SELECT json_build_array(org_id, id)::text FROM open_task WHERE due_at <= now() AND state NOT IN ('submitted', 'working')";

/// It passes over the organizations that are locked, whose tasks would otherwise fill every round.
pub(super) async fn expire_pauses(engine: Arc<Engine>) -> Result<()> {
    let query = format!("{EXPIRED} AND org_id <> ALL($2) ORDER BY due_at LIMIT $1");
    let values = [SWEEP_BATCH.into(), engine.ledger.parked_orgs().into()];
    let expired: Vec<(OrgId, TaskId)> = json_rows(&engine.db, sql(&query, values)).await?;
    let why = Failure::new(Reason::PauseExpired, "The task was paused for longer than the agent allows.");
    let fail = |(org_id, id)| TaskUpdate::of_status(org_id, id, Origin::PauseExpiry, Event::ended(State::Failed, &why));
    engine.record_all(expired.into_iter().map(fail)).await;
    Ok(())
}
