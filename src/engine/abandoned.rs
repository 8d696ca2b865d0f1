//! Tells a runtime that one of its tasks was cut short, so that it can stop the work elsewhere. It is retried
//! through restarts, for a few minutes. An agent that has been pointed elsewhere since is told at its former address.

use std::sync::Arc;

use sea_orm::{ConnectionTrait, FromQueryResult};

use super::Engine;
use crate::base::error::Result;
use crate::features::agents;
use crate::model::agent::spec::RuntimeSpec;
use crate::model::ids::{AgentId, ConversationId, TaskId};
use crate::runtime;
use crate::runtime::AbandonedTask;
use crate::store::entity::agent;
use crate::store::sql;

const MAX_ATTEMPTS: i32 = 6;

pub(super) const DUE: &str = "SELECT task_id FROM abandoned_task WHERE due_at <= now()";

#[derive(FromQueryResult)]
struct AbandonedRow {
    task_id: TaskId,
    agent_id: AgentId,
    conversation_id: ConversationId,
    turn: i32,
    checkpoint: Option<String>,
    attempts: i32,
}

/// An agent's settings, as they were for one of a task's turns.
#[derive(FromQueryResult)]
struct FormerBackend {
    turn: i32,
    runtime: RuntimeSpec,
    sealed_secrets: Option<Vec<u8>>,
    set_by_operator: bool,
}

/// Keeps a remote agent's address and secrets for the turns that it has been sent. Call it before the stored `agent` gets
/// the runtime `next`. The organization must be locked.
pub(crate) async fn remember_backend(
    db: &impl ConnectionTrait,
    agent: &agent::Model,
    next: &RuntimeSpec,
) -> Result<()> {
    // A turn that has not started will go to the new backend, so the old one has had only the turn before it.
    const REMEMBER: &str = "
        INSERT INTO former_backend (task_id, turn, agent_id, runtime, sealed_secrets, set_by_operator)
        SELECT t.id, t.turn, a.id, a.runtime, a.sealed_secrets, a.set_by_operator FROM agent a, (
            SELECT id, turn - (started_at IS NULL)::int AS turn FROM open_task WHERE agent_id = $1
            UNION SELECT task_id, turn FROM abandoned_task WHERE agent_id = $1
        ) t WHERE a.id = $1 AND t.turn > 0
        ON CONFLICT (task_id, turn) DO NOTHING";
    let RuntimeSpec::Remote(current) = &agent.runtime else { return Ok(()) };
    if !matches!(next, RuntimeSpec::Remote(next) if current.same_agent(next)) {
        db.execute_raw(sql(REMEMBER, [agent.id.into()])).await?;
    }
    Ok(())
}

pub(super) async fn tell_runtimes(engine: Arc<Engine>) -> Result<()> {
    // Moving `due_at` ahead both takes the row from other replicas and schedules the retry. `ANY(ARRAY(...))` runs each
    // locking subquery once, and then writes by primary key.
    let take = format!(
        "WITH unneeded AS (
            DELETE FROM former_backend WHERE id = ANY(ARRAY(
                SELECT id FROM former_backend f
                WHERE NOT EXISTS (SELECT FROM open_task WHERE id = f.task_id)
                  AND NOT EXISTS (SELECT FROM abandoned_task WHERE task_id = f.task_id)
                FOR UPDATE SKIP LOCKED
            ))
        )
        UPDATE abandoned_task SET attempts = attempts + 1, due_at = now() + make_interval(secs => 3 ^ attempts)
        WHERE task_id = ANY(ARRAY({DUE} LIMIT 100 FOR UPDATE SKIP LOCKED))
        RETURNING *"
    );
    for row in AbandonedRow::find_by_statement(sql(&take, [])).all(&engine.db).await? {
        tokio::spawn(tell(engine.clone(), row));
    }
    Ok(())
}

async fn tell(
    engine: Arc<Engine>,
    AbandonedRow { task_id, agent_id, conversation_id, turn, checkpoint, attempts }: AbandonedRow,
) -> Result<()> {
    let Some(agent) = agents::by_id_in_any_org(&engine.db, agent_id).await? else { return Ok(()) };
    let mut all_stopped = true;
    for agent in backends(&engine.db, agent, task_id, turn).await? {
        let task = AbandonedTask { agent, task_id, conversation_id, turn, checkpoint: checkpoint.clone() };
        all_stopped &= runtime::of(&task.agent.runtime).abandon(&task, &engine.services).await;
    }
    if all_stopped || attempts >= MAX_ATTEMPTS {
        engine.db.execute_raw(sql("DELETE FROM abandoned_task WHERE task_id = $1", [task_id.into()])).await?;
    }
    Ok(())
}

/// The agent with each of the backends that has had a turn of the task. Each has its own address and its own secrets.
async fn backends(
    db: &impl ConnectionTrait,
    agent: agent::Model,
    task_id: TaskId,
    turn: i32,
) -> Result<Vec<agent::Model>> {
    let former = sql("SELECT * FROM former_backend WHERE task_id = $1", [task_id.into()]);
    let former = FormerBackend::find_by_statement(former).all(db).await?;
    let mut backends = Vec::new();
    if former.iter().all(|backend| backend.turn < turn) {
        backends.push(agent.clone());
    }
    for FormerBackend { runtime, sealed_secrets, set_by_operator, .. } in former {
        backends.push(agent::Model { runtime, sealed_secrets, set_by_operator, ..agent.clone() });
    }
    Ok(backends)
}
