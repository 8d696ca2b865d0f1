//! What a commit writes of the runs that it settles: one row for those that went alike, however many they are.

use std::collections::BTreeMap;

use sea_orm::{ActiveEnum, ConnectionTrait};

use super::histogram::Histogram;
use crate::base::error::Result;
use crate::features::access::Access;
use crate::model::enums::Source;
use crate::model::failure::Reason;
use crate::model::ids::{AgentId, CallerId, OrgId, TaskId};
use crate::store::compound::Compound;
use crate::store::sql;

/// Whose runs or refusals are counted together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Subject {
    pub(crate) org_id: OrgId,
    pub(crate) agent_id: AgentId,
    pub(crate) caller_id: CallerId,
    pub(crate) source: Source,
}

impl Subject {
    pub(crate) fn of(access: &Access) -> Self {
        Self { org_id: access.org_id(), agent_id: access.agent.id, caller_id: access.caller_id, source: access.source }
    }
}

/// How a run went. Its times are from when its turn was accepted.
pub(crate) struct Outcome {
    pub(crate) failed: bool,
    pub(crate) reason: Option<Reason>,
    pub(crate) duration_ms: i32,
    pub(crate) first_text_ms: Option<i32>,
}

#[derive(Default)]
pub(super) struct Tally {
    pub(super) runs: i64,
    pub(super) failed: i64,
    pub(super) durations: Histogram,
    pub(super) first_texts: Histogram,
}

pub(crate) fn append<'a>(statement: &mut Compound, runs: impl Iterator<Item = (Subject, &'a Outcome)>) {
    const INSERT: &str = "
        INSERT INTO run_tally (org_id, agent_id, caller_id, source, reason, runs, failed, durations, first_texts)
        SELECT * FROM tallies";
    let mut tallies: BTreeMap<(Subject, Option<&str>), Tally> = BTreeMap::new();
    for (subject, outcome) in runs {
        let tally = tallies.entry((subject, outcome.reason.as_ref().map(Reason::name))).or_default();
        tally.runs += 1;
        tally.failed += i64::from(outcome.failed);
        tally.durations.add(outcome.duration_ms.unsigned_abs(), 1);
        if let Some(ms) = outcome.first_text_ms {
            tally.first_texts.add(ms.unsigned_abs(), 1);
        }
    }
    statement
        .table("tallies", &Vec::from_iter(tallies))
        .column("org_id", |((subject, _), _)| subject.org_id)
        .column("agent_id", |((subject, _), _)| subject.agent_id)
        .column("caller_id", |((subject, _), _)| subject.caller_id)
        .column("source", |((subject, _), _)| subject.source.to_value())
        .column("reason", |((_, reason), _)| *reason)
        .column("runs", |(_, tally)| tally.runs)
        .column("failed", |(_, tally)| tally.failed)
        .column("durations", |(_, tally)| tally.durations.to_stored())
        .column("first_texts", |(_, tally)| tally.first_texts.to_stored())
        .end();
    statement.step("tallied", INSERT);
}

/// A run that paused was counted with no reason. If its task then ends for one, this moves it there, at its own time.
pub(crate) async fn revise(
    db: &impl ConnectionTrait,
    task_id: TaskId,
    turn: i32,
    failed: bool,
    reason: &Reason,
) -> Result<()> {
    const REVISE: &str = "
        WITH revised AS (UPDATE usage SET failed = $3, reason = $4 WHERE task_id = $1 AND turn = $2 RETURNING *)
        INSERT INTO run_tally (org_id, agent_id, caller_id, source, at, reason, runs, failed, durations, first_texts)
        SELECT org_id, agent_id, caller_id, source, created_at, moved.*,
            coalesce(int4send(duration_ms) || int4send(moved.runs), ''),
            coalesce(int4send(first_text_ms) || int4send(moved.runs), '')
        FROM revised, (VALUES (NULL, -1, 0), ($4, 1, $3::integer)) moved (reason, runs, failed)";
    db.execute_raw(sql(REVISE, [task_id.into(), turn.into(), failed.into(), reason.name().into()])).await?;
    Ok(())
}
