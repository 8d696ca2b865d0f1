//! How tasks are found. The engine keeps a statement's plan, so one that it makes while the tables are empty must stay right.

use portico::engine::queries::EXPORTED_TASKS;
use portico::store::migrations::{self, MIGRATIONS};
use portico::store::{Db, Pools, sql};
use sea_orm::ConnectionTrait;

use crate::support::server::create_database;

async fn migrated() -> Pools {
    let pools = Pools::connect(create_database().await.parse().unwrap()).await.unwrap();
    migrations::apply(&pools.general, MIGRATIONS).await.unwrap();
    pools
}

async fn plan(db: &Db, query: &str) -> String {
    let lines = db.query_all_raw(sql(&format!("EXPLAIN {query}"), [])).await.unwrap();
    lines.iter().map(|line| line.try_get_by_index::<String>(0).unwrap()).collect()
}

#[tokio::test]
async fn a_task_is_found_by_the_index_that_starts_with_what_is_looked_for() {
    let pools = migrated().await;
    for (condition, index) in [
        ("id = ANY(ARRAY(SELECT gen_random_uuid())) AND NOT erased", "turn_pkey"),
        ("id = (SELECT gen_random_uuid()) AND fetchable", "turn_pkey"),
        ("conversation_id = (SELECT gen_random_uuid())", "turn_by_conversation"),
        ("parent_id = (SELECT gen_random_uuid())", "turn_by_parent"),
    ] {
        let plan = plan(&pools.engine, &format!("SELECT id, state FROM task WHERE {condition}")).await;
        assert!(plan.contains(&format!("using {index} on turn")), "{condition}: {plan}");
    }
}

#[tokio::test]
async fn an_export_finds_its_tasks_by_their_agents() {
    const OTHERS_TURNS: &str = "
        INSERT INTO turn (
            task_id, org_id, agent_id, root_agent_id, caller_id, conversation_id, accepted_at, ended_at, status_at, expires_at,
            key_day, turn, first_seq, last_seq, epoch, crashes, paused, closes, source, state, context_id, request, reply,
            events, artifacts
        )
        SELECT id, id, id, id, id, id, now(), now(), now(), now(), 0, 1, 1, 1, 1, 0, false, true, 'a2a', 'completed', '', '', '', '', ''
        FROM (SELECT gen_random_uuid() AS id FROM generate_series(1, 3000)) ids;
        ANALYZE turn";
    let pools = migrated().await;
    pools.general.execute_unprepared(OTHERS_TURNS).await.unwrap();
    let query = format!("SELECT {EXPORTED_TASKS}").replace("$1", "(SELECT gen_random_uuid())");
    let plan = plan(&pools.general, &query).await;
    assert!(plan.contains("turn_by_agent") && plan.contains("Index Cond: (agent_id = ANY"), "{plan}");
}
