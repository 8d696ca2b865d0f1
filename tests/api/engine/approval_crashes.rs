//! `kill -9` at each step around an approved call. It takes effect at most once.

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::support::assertions::{assert_has, assert_state};
use crate::support::caller::{answer, message, status_text};
use crate::support::eventually;
use crate::support::mcp::CALL;
use crate::support::rig::{RUN_FEE, halfway};
use crate::support::shop::{REQUEST, Shop, TOOL_FEE, calling, effect};

/// Stops any commit that writes to the table, for as long as the connection is open.
async fn block_writes(shop: &Shop, table: &str) -> PgConnection {
    let mut connection = shop.server.connect().await;
    let lock = format!("BEGIN; LOCK {table} IN SHARE MODE");
    sqlx::raw_sql(AssertSqlSafe(lock)).execute(&mut connection).await.unwrap();
    connection
}

/// A checkpoint can be all that its commit writes, and leases are renewed in the same table.
async fn block_checkpoints(shop: &Shop) -> PgConnection {
    let mark = "CREATE TABLE checkpoint_mark ();
        CREATE FUNCTION mark() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO checkpoint_mark DEFAULT VALUES; RETURN NULL; END';
        CREATE TRIGGER mark AFTER UPDATE OF checkpoint ON open_task EXECUTE FUNCTION mark()";
    shop.server.execute(mark).await;
    block_writes(shop, "checkpoint_mark").await
}

async fn crash_in_commit(shop: &mut Shop, block: PgConnection) {
    const WAITING: &str = "
        SELECT FROM pg_locks JOIN pg_database d ON d.oid = database WHERE NOT granted AND datname = current_database()";
    eventually("a commit is under way", async || shop.server.rows(WAITING).await.pop()).await;
    shop.rig.server.stop(Signal::SIGKILL).await;
    block.close().await.unwrap();
    shop.server.execute("UPDATE open_task SET due_at = now() WHERE leased").await;
    shop.rig.server.restart().await;
}

async fn approved() -> Shop {
    let shop = Shop::gated().await;
    shop.approve(&shop.pause().await.1).await;
    shop
}

/// Resends, and waits until the MCP server is holding a request with this method.
async fn resend_up_to(shop: &Shop, method: &'static str) -> Value {
    let before = shop.mcp.count(method);
    shop.mcp.hold(method);
    let task = shop.caller.start(message(REQUEST)).await;
    shop.mcp.has_had(before + 1, method).await;
    task
}

/// Gives the task. Either way, there was one request, one effect, and one charge for each turn.
async fn assert_once(shop: &Shop, task: &Value, ending: &str) -> Value {
    shop.mcp.release();
    let task = shop.caller.at_rest(task).await;
    assert_state(&task, ending);
    assert_eq!(shop.mcp.effects(), [effect("refund")]);
    assert_eq!(shop.tenant.owner.items("/approvals").await.len(), 1);
    // A turn that a crash has failed pays for its tool, and no run fee.
    let second_fee = if ending == "FAILED" { 0 } else { RUN_FEE };
    assert_eq!(shop.tenant.charges().await, [RUN_FEE, second_fee + TOOL_FEE]);
    task
}

async fn approve_and_finish(shop: &Shop, task: &Value) {
    assert_state(&shop.caller.at_rest(task).await, "INPUT_REQUIRED");
    assert_eq!(shop.mcp.count(CALL), 0);
    shop.approve(&shop.pending().await[0]).await;
    shop.caller.send(message(REQUEST)).await;
    assert_once(shop, task, "COMPLETED").await;
}

#[tokio::test]
async fn while_the_model_asks_for_the_call() {
    let mut shop = Shop::gated().await;
    shop.model.next(calling("refund").waits());
    shop.model.next(calling("refund"));
    let task = shop.caller.start(message(REQUEST)).await;
    shop.model.call(0).await;
    shop.rig.server.crash_and_restart().await;
    approve_and_finish(&shop, &task).await;
}

#[tokio::test]
async fn before_the_pause_is_committed() {
    let mut shop = Shop::gated().await;
    let block = block_writes(&shop, "approval").await;
    shop.model.next(calling("refund"));
    let task = shop.caller.start(message(REQUEST)).await;
    crash_in_commit(&mut shop, block).await;
    approve_and_finish(&shop, &task).await;
}

#[tokio::test]
async fn after_the_pause_is_committed() {
    let mut shop = Shop::gated().await;
    let (task, _) = shop.pause().await;
    shop.rig.server.crash_and_restart().await;
    approve_and_finish(&shop, &task).await;
}

#[tokio::test]
async fn after_the_decision() {
    let mut shop = approved().await;
    shop.rig.server.crash_and_restart().await;
    assert_once(&shop, &shop.caller.send(message(REQUEST)).await, "COMPLETED").await;
}

#[tokio::test]
async fn after_the_resend_is_accepted() {
    let mut shop = approved().await;
    // A changed connector is listed again, which is the first thing that a run does.
    shop.tenant.owner.patch(&format!("/connectors/{}", shop.connector), json!({"name": "store"})).await.expect(200);
    let task = resend_up_to(&shop, "tools/list").await;
    shop.rig.server.crash_and_restart().await;
    assert_once(&shop, &task, "COMPLETED").await;
}

#[tokio::test]
async fn while_the_session_opens() {
    let mut shop = approved().await;
    let task = resend_up_to(&shop, "initialize").await;
    shop.rig.server.crash_and_restart().await;
    assert_once(&shop, &task, "COMPLETED").await;
}

#[tokio::test]
async fn before_the_start_of_the_call_is_committed() {
    let mut shop = approved().await;
    let task = resend_up_to(&shop, "initialize").await;
    let block = block_checkpoints(&shop).await;
    shop.mcp.release();
    crash_in_commit(&mut shop, block).await;
    assert_once(&shop, &task, "COMPLETED").await;
}

#[tokio::test]
async fn while_the_call_is_in_flight() {
    let mut shop = approved().await;
    let task = resend_up_to(&shop, CALL).await;
    shop.rig.server.crash_and_restart().await;
    assert_has(status_text(&assert_once(&shop, &task, "FAILED").await), "OUTCOME_UNKNOWN");

    // The approval is spent: the same request is a new task, which needs a new one.
    assert_ne!(shop.pause().await.0["id"], task["id"]);
    assert_eq!(shop.mcp.count(CALL), 1);
}

#[tokio::test]
async fn after_the_result_arrives_and_before_it_is_committed() {
    let mut shop = approved().await;
    let task = resend_up_to(&shop, CALL).await;
    let block = block_writes(&shop, "task_event").await;
    shop.mcp.release();
    crash_in_commit(&mut shop, block).await;
    assert_has(status_text(&assert_once(&shop, &task, "FAILED").await), "OUTCOME_UNKNOWN");
}

#[tokio::test]
async fn during_the_next_model_step() {
    let mut shop = approved().await;
    let (task, _) = shop.start_halfway(message(REQUEST)).await;
    shop.rig.server.crash_and_restart().await;
    assert_eq!(answer(&assert_once(&shop, &task, "COMPLETED").await), "Hello there.");
    assert_eq!(shop.results(), ["refund done"]);
}

#[tokio::test]
async fn before_the_end_of_the_task_is_committed() {
    let mut shop = approved().await;
    shop.model.next(halfway());
    let task = shop.caller.start(message(REQUEST)).await;
    let call = shop.model.call(1).await;
    let block = block_writes(&shop, "ledger_entry").await;
    call.release();
    crash_in_commit(&mut shop, block).await;
    assert_once(&shop, &task, "COMPLETED").await;
}

#[tokio::test]
async fn a_replica_that_only_seemed_dead_does_not_make_the_call_as_well() {
    let mut shop = approved().await;
    let replica = shop.server.replica().await;
    let task = resend_up_to(&shop, "initialize").await;
    // The first replica stays alive, and has its session only after it has lost the lease.
    let sessions = shop.mcp.count("initialize");
    eventually("the other replica takes over", async || {
        shop.server.execute("UPDATE open_task SET due_at = now() WHERE leased AND crashes = 0").await;
        (shop.mcp.count("initialize") > sessions).then_some(())
    })
    .await;
    assert_once(&shop, &task, "COMPLETED").await;
    drop(replica);
    shop.rig.server.stop(Signal::SIGTERM).await;
    assert_eq!(shop.mcp.count(CALL), 1);
}
