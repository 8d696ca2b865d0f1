//! The engine keeps a statement's plan, so one that is made while the tables are empty must be right when they are large.

use portico::engine::queries::EXPORTED_TASKS;
use portico::store::migrations::{self, MIGRATIONS};
use portico::store::{Pools, sql};
use sea_orm::ConnectionTrait;

use crate::support::server::create_database;

async fn migrated() -> Pools {
    let pools = Pools::connect(create_database().await.parse().unwrap()).await.unwrap();
    migrations::apply(&pools.general, MIGRATIONS).await.unwrap();
    pools
}

async fn plan(pools: &Pools, query: &str) -> String {
    let lines = pools.engine.query_all_raw(sql(&format!("EXPLAIN {query}"), [])).await.unwrap();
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
        let plan = plan(&pools, &format!("SELECT id, state FROM task WHERE {condition}")).await;
        assert!(plan.contains(&format!("using {index} on turn")), "{condition}: {plan}");
    }
}

#[tokio::test]
async fn an_export_can_find_its_tasks_by_their_agents() {
    let query = format!("SELECT {EXPORTED_TASKS}").replace("$1", "(SELECT gen_random_uuid())");
    let plan = plan(&migrated().await, &query).await;
    assert!(plan.contains("Index Cond: (agent_id = ANY"), "{plan}");
}
