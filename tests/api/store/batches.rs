//! Several calls in one commit.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use portico::base::error::{Code, Result};
use portico::model::ids::OrgId;
use portico::store::batch::{BatchWriter, Commit};
use portico::store::compound::Compound;
use portico::store::transaction::Transaction;
use portico::store::{Pools, json_rows, sql};
use sea_orm::ConnectionTrait;
use serde_json::json;
use sqlx::Executor;
use uuid::Uuid;

use crate::support::caller::{answer, message, message_in, state};
use crate::support::eventually;
use crate::support::model::Script;
use crate::support::rig::Rig;
use crate::support::server::create_database;

/// Holds up a call's commit while `work` queues behind it.
async fn in_one_batch<T>(rig: &Rig, work: impl Future<Output = T>) -> T {
    let mut blocker = rig.server.connect().await;
    blocker.execute("BEGIN; SELECT FROM account FOR UPDATE").await.unwrap();
    let queued = async {
        eventually("a commit is held up", async || (rig.server.waiting_for_locks("").await > 0).then_some(())).await;
        let release = async {
            tokio::time::sleep(Duration::from_secs(1)).await;
            blocker.execute("ROLLBACK").await.unwrap();
        };
        tokio::join!(work, release).0
    };
    tokio::join!(rig.caller.send(message("Ahead")), queued).1
}

#[tokio::test]
async fn a_task_that_arrives_as_its_context_frees_is_started() {
    let rig = Rig::llm().await;
    let (_, first_call) = rig.start_halfway(message_in("c", "One")).await;
    let second = in_one_batch(&rig, async {
        first_call.release();
        rig.caller.start(message_in("c", "Two")).await
    });
    assert_eq!(answer(&rig.caller.at_rest(&second.await).await), "Hello there.");
}

#[tokio::test]
async fn a_task_that_is_resumed_and_cancelled_at_once_ends_cancelled_and_holds_nothing() {
    let rig = Rig::llm().await;
    rig.model.next(Script::opens().calls(&[("ask_user", json!({"questions": [{"question": "Which?"}]}))]));
    let task = rig.caller.send(message("Hi")).await;
    assert_eq!(state(&task), "INPUT_REQUIRED");

    let mut reply = message("That one");
    reply["taskId"] = task["id"].clone();
    let (_, cancelled) =
        in_one_batch(&rig, async { tokio::join!(rig.caller.try_start(reply), rig.caller.cancel(&task)) }).await;
    assert_eq!(state(&cancelled), "CANCELED");
    assert_eq!(rig.funds().await.1, 0);
}

#[tokio::test]
async fn a_batch_whose_statement_failed_is_never_reported_as_committed() {
    struct Careless;
    impl Commit for Careless {
        type Request = &'static str;
        type Outcome = ();

        async fn write(&self, txn: &Transaction, statements: &[&&'static str]) -> Result<Vec<()>> {
            txn.execute_unprepared(statements[0]).await.ok();
            Ok(vec![()])
        }

        fn needs_block(statement: &&'static str) -> bool {
            !statement.ends_with("alone")
        }

        fn weight(_: &&'static str) -> usize {
            1
        }
    }
    let pools = Pools::connect(create_database().await.parse().unwrap()).await.unwrap();
    let writer = BatchWriter::start(&pools, Careless);
    assert!(writer.submit(OrgId::from_uuid(Uuid::nil()), Arc::new("SELECT 1 / 0")).await.is_err());
    assert!(writer.submit(OrgId::from_uuid(Uuid::nil()), Arc::new("SELECT 1 / 0 AS alone")).await.is_err());
    assert!(writer.submit(OrgId::from_uuid(Uuid::nil()), Arc::new("SELECT 1")).await.is_ok());
}

#[tokio::test]
async fn nor_is_any_other_transaction_whose_statement_failed() {
    let pools = Pools::connect(create_database().await.parse().unwrap()).await.unwrap();
    let txn = Transaction::begin(&pools.general).await.unwrap();
    assert!(txn.execute_unprepared("SELECT 1 / 0").await.is_err());
    assert!(txn.commit().await.is_err());

    let txn = Transaction::begin(&pools.general).await.unwrap();
    txn.execute_unprepared("SELECT 1").await.unwrap();
    txn.commit().await.unwrap();
}

#[tokio::test]
async fn a_batch_of_one_statement_is_reported_only_once_it_has_committed() {
    struct Single;
    impl Commit for Single {
        type Request = i32;
        type Outcome = ();

        async fn write(&self, txn: &Transaction, numbers: &[&i32]) -> Result<Vec<()>> {
            txn.query_all_raw(sql("INSERT INTO log VALUES ($1) RETURNING *", [(*numbers[0]).into()])).await?;
            Ok(vec![()])
        }

        fn needs_block(number: &i32) -> bool {
            *number < 0
        }

        fn weight(_: &i32) -> usize {
            1
        }
    }
    let pools = Pools::connect(create_database().await.parse().unwrap()).await.unwrap();
    // A repeated number then fails at the commit, after its statement has given its rows.
    pools.general.execute_unprepared("CREATE TABLE log (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)").await.unwrap();
    let writer = BatchWriter::start(&pools, Single);
    let mut expected = Vec::new();
    // After two in a block, the lane has begun the next.
    for number in [1, 1, 2, -1, -2, 3, -3, -4, 3, 4] {
        let outcome = writer.submit(OrgId::from_uuid(Uuid::nil()), Arc::new(number)).await;
        assert_eq!(outcome.is_ok(), !expected.contains(&number), "{number}");
        expected.extend(outcome.ok().map(|()| number));
        let logged: Vec<i32> =
            json_rows(&pools.general, sql("SELECT n::text FROM log ORDER BY ctid", [])).await.unwrap();
        assert_eq!(logged, expected);
    }
}

#[tokio::test]
async fn a_panic_fails_only_its_own_request_and_its_lane_goes_on() {
    /// Logs each number, and then panics at a negative one.
    struct Fragile;
    impl Commit for Fragile {
        type Request = i32;
        type Outcome = ();

        async fn write(&self, txn: &Transaction, numbers: &[&i32]) -> Result<Vec<()>> {
            for number in numbers {
                txn.execute_unprepared(&format!("INSERT INTO log VALUES ({number})")).await?;
                assert!(**number >= 0, "the test's own panic");
            }
            Ok(vec![(); numbers.len()])
        }

        /// A large request is committed away from its lane.
        fn weight(number: &i32) -> usize {
            if *number == -2 { 4 << 20 } else { 1 }
        }
    }
    let pools = Pools::connect(create_database().await.parse().unwrap()).await.unwrap();
    pools.general.execute_unprepared("CREATE TABLE log (number integer)").await.unwrap();
    let writer = BatchWriter::start(&pools, Fragile);
    let submit = async |number| writer.submit(OrgId::default(), Arc::new(number)).await.map_err(|error| error.code);

    let outcomes = join_all([1, -1, 2, -2, 3].map(&submit)).await;
    assert_eq!(outcomes, [Ok(()), Err(Code::Internal), Ok(()), Err(Code::Internal), Ok(())]);
    assert_eq!(submit(4).await, Ok(()));
    let logged: Vec<i32> = json_rows(&pools.general, sql("SELECT number::text FROM log ORDER BY 1", [])).await.unwrap();
    assert_eq!(logged, [1, 2, 3, 4]);
}

#[tokio::test]
async fn a_batchs_columns_tell_null_from_a_blank() {
    let pools = Pools::connect(create_database().await.parse().unwrap()).await.unwrap();
    let rows = [(None, Some(OrgId::default())), (Some(String::new()), None), (Some("NULL".to_owned()), None)];
    let mut statement = Compound::default();
    statement.table("sent", &rows).column("text", |row| row.0.as_deref()).column("id", |row| row.1).end();

    let txn = Transaction::begin(&pools.general).await.unwrap();
    let received = statement.query(&txn, "TABLE sent").await.unwrap();
    let received: Vec<(Option<String>, Option<OrgId>)> =
        received.iter().map(|row| row.try_get_many_by_index().unwrap()).collect();
    assert_eq!(received, rows);
}
