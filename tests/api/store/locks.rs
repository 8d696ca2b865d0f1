//! An organization whose rows are locked holds up only itself.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::join_all;
use portico::base::error::Result;
use portico::model::ids::OrgId;
use portico::store::Pools;
use portico::store::batch::{BatchWriter, Commit};
use portico::store::transaction::Transaction;
use sea_orm::ConnectionTrait;
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use uuid::Uuid;

use crate::support::assertions::assert_state;
use crate::support::caller::{answer, message, refusal};
use crate::support::eventually;
use crate::support::model::Api;
use crate::support::rig::{PROVIDER_KEY, RUN_FEE, Rig, WHOLE, halfway};
use crate::support::server::create_database;
use crate::support::shop::asking;
use crate::support::tenant::Tenant;

const LARGE: i32 = -1;

/// Logs a number under its organization's lock.
struct Logging;

impl Commit for Logging {
    type Request = (u128, i32);
    type Outcome = ();

    async fn write(&self, txn: &Transaction, batch: &[&(u128, i32)]) -> Result<Vec<()>> {
        for (org, number) in batch {
            let log =
                format!("SELECT pg_advisory_xact_lock({org}); INSERT INTO log (org, number) VALUES ({org}, {number})");
            txn.execute_unprepared(&log).await?;
        }
        Ok(vec![(); batch.len()])
    }

    fn weight((_, number): &(u128, i32)) -> usize {
        if *number == LARGE { 4 << 20 } else { 1 }
    }
}

#[tokio::test]
async fn a_large_commit_leaves_its_lane_free_and_keeps_its_place() {
    let url = create_database().await;
    let mut database = PgConnection::connect(&url).await.unwrap();
    let set_up = "CREATE TABLE log (position serial, org integer, number integer); CREATE TABLE slow AS SELECT 1;
        CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN WHILE EXISTS (SELECT FROM slow) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN NULL; END';
        CREATE TRIGGER dawdle AFTER INSERT ON log FOR EACH ROW WHEN (NEW.number < 0) EXECUTE FUNCTION dawdle()";
    database.execute(set_up).await.unwrap();
    let writer = BatchWriter::start(&Pools::connect(url.parse().unwrap()).await.unwrap(), Logging);
    let submit = |org, number| writer.submit(OrgId::from_uuid(Uuid::from_u128(org)), Arc::new((org, number)));

    let mut own = Box::pin(join_all([1, LARGE, 2].map(|number| submit(3, number))));
    assert!((&mut own).now_or_never().is_none());
    for number in [1, 2] {
        submit(6, number).await.unwrap();
    }
    database.execute("DELETE FROM slow").await.unwrap();
    assert!(own.await.iter().all(Result::is_ok));
    let order = sqlx::query_scalar::<_, i32>("SELECT number FROM log WHERE org = 3 ORDER BY position");
    assert_eq!(order.fetch_all(&mut database).await.unwrap(), [1, LARGE, 2]);
}

#[tokio::test]
async fn a_locked_organization_leaves_its_lane_free_and_commits_in_order_afterwards() {
    const LOCKED: [u128; 3] = [3, 6, 9];
    const NEIGHBOUR: u128 = 12;
    let url = create_database().await;
    let mut blocker = PgConnection::connect(&url).await.unwrap();
    blocker.execute("CREATE TABLE log (position serial, org integer, number integer)").await.unwrap();
    blocker.execute("SELECT pg_advisory_lock(org) FROM unnest('{3,6,9}'::bigint[]) org").await.unwrap();
    let writer = BatchWriter::start(&Pools::connect(url.parse().unwrap()).await.unwrap(), Logging);
    let submit = |org, number| Box::pin(writer.submit(OrgId::from_uuid(Uuid::from_u128(org)), Arc::new((org, number))));

    // More than a batch is queued, both before the lock is met and after.
    let mut waiting = Vec::new();
    for numbers in [0..300, 300..350] {
        for number in numbers.clone() {
            for mut commit in LOCKED.map(|org| submit(org, number)) {
                assert!(tokio::task::unconstrained(&mut commit).now_or_never().is_none());
                waiting.push(commit);
            }
        }
        submit(NEIGHBOUR, numbers.start).await.unwrap();
    }
    assert_eq!(writer.parked_orgs().len(), LOCKED.len());

    blocker.execute("SELECT pg_advisory_unlock_all()").await.unwrap();
    assert!(join_all(waiting).await.iter().all(Result::is_ok));
    for org in LOCKED {
        let logged = sqlx::query_scalar("SELECT number FROM log WHERE org = $1 ORDER BY position").bind(org as i32);
        let logged: Vec<i32> = logged.fetch_all(&mut blocker).await.unwrap();
        assert_eq!(logged, Vec::from_iter(0..350));
    }
}

async fn lock_everything_of(rig: &Rig) -> PgConnection {
    let mut blocker = rig.server.connect().await;
    let locks = ["account", "task", "balance_alert"]
        .map(|table| format!("SELECT FROM {table} WHERE org_id = '{}' FOR UPDATE", rig.tenant.id));
    blocker.execute(AssertSqlSafe(format!("BEGIN; {}", locks.join(";")))).await.unwrap();
    blocker
}

#[tokio::test]
async fn a_run_finishes_once_its_organization_is_free_and_only_new_calls_are_refused() {
    let rig = Rig::llm().await;
    let (task, call) = rig.start_halfway(message("Hi")).await;
    let mut blocker = lock_everything_of(&rig).await;
    call.release();
    assert_eq!(refusal(rig.caller.try_send(message("Hi again")).await, 503), "UNAVAILABLE");

    blocker.execute("ROLLBACK").await.unwrap();
    assert_eq!(answer(&rig.caller.at_rest(&task).await), WHOLE);
    assert_eq!((rig.model.calls().len(), rig.tenant.charges().await), (1, vec![RUN_FEE]));
}

#[tokio::test]
async fn background_jobs_pass_over_a_locked_organization() {
    let rig = Rig::llm().await;
    let other = Tenant::new(&rig.server).await;
    let provider = other.owner.post("/providers", rig.model.provider(Api::OpenAi, PROVIDER_KEY)).await.expect(201);
    let slug = other.agent(json!({"kind": "llm", "provider": provider["id"], "model": "small"})).await;
    let neighbour = other.key(&slug).await.caller;
    rig.start_halfway(message("Hi")).await;
    rig.model.next(halfway());
    neighbour.start(message("Hi")).await;
    rig.model.call(1).await;
    rig.model.always(asking());
    rig.configure(json!({"pause_timeout": "2s"})).await;
    other.configure(&slug, json!({"pause_timeout": "3s"})).await;
    let paused = [rig.caller.send(message("Ask")).await, neighbour.send(message("Ask")).await];
    for tenant in [&rig.tenant, &other] {
        tenant.owner.patch("/billing", json!({"low_balance_micros": 9_000_000})).await.expect(200);
    }

    let mut blocker = lock_everything_of(&rig).await;
    let of_other = |query: &str| format!("{query} AND org_id = '{}'", other.id);
    let lease = of_other("SELECT due_at FROM open_task WHERE leased");
    let leased_until = rig.server.rows(&lease).await;
    rig.server.execute(&of_other("UPDATE balance_alert SET low = false WHERE true")).await;
    let found = async |query| rig.server.rows(&of_other(query)).await.pop();
    eventually("its pause expires", async || found("SELECT FROM task WHERE state = 'failed'").await).await;
    eventually("its balance is low", async || found("SELECT FROM balance_alert WHERE low").await).await;
    eventually("its lease is renewed", async || (rig.server.rows(&lease).await != leased_until).then_some(())).await;
    assert_eq!(rig.model.calls().len(), 4, "no run was taken over");

    blocker.execute("ROLLBACK").await.unwrap();
    let expired = async || rig.server.rows("SELECT FROM task WHERE state = 'failed'").await.get(1).cloned();
    eventually("both pauses have expired", expired).await;
    assert_state(&rig.caller.get(&paused[0]).await, "FAILED");
}
