//! Several calls in one commit.

use std::sync::Arc;
use std::time::Duration;

use portico::base::error::Result;
use portico::model::ids::OrgId;
use portico::store::Pools;
use portico::store::batch::{BatchWriter, Commit};
use sea_orm::{ConnectionTrait, DatabaseTransaction};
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
        eventually("a commit is held up", async || (rig.server.waiting_for_locks().await > 0).then_some(())).await;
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

        async fn write(&self, txn: &DatabaseTransaction, statements: &[&&'static str]) -> Result<Vec<()>> {
            txn.execute_unprepared(statements[0]).await.ok();
            Ok(vec![()])
        }

        fn weight(_: &&'static str) -> usize {
            1
        }
    }
    let pools = Pools::connect(create_database().await.parse().unwrap()).await.unwrap();
    let writer = BatchWriter::start(&pools, Careless);
    assert!(writer.submit(OrgId::from_uuid(Uuid::nil()), Arc::new("SELECT 1 / 0")).await.is_err());
    assert!(writer.submit(OrgId::from_uuid(Uuid::nil()), Arc::new("SELECT 1")).await.is_ok());
}
