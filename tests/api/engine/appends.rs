//! What a run commits in the middle of its turn.

use serde_json::{Value, json};
use sqlx::Executor;

use crate::support::caller::{answer, last_state, message};
use crate::support::client::Events;
use crate::support::eventually;
use crate::support::model::Script;
use crate::support::rig::Rig;

async fn next_chunk(events: &mut Events) -> Value {
    events.next().await.unwrap().data["result"]["artifactUpdate"]["artifact"]["parts"][0]["text"].take()
}

/// Streams "One", with " two" to follow at the next release and the end at the one after.
async fn after_first_chunk(rig: &Rig) -> (Events, Value) {
    rig.model.next(Script::says("One").waits().then(" two").waits());
    let mut events = rig.caller.stream("SendStreamingMessage", json!({"message": message("Count")})).await;
    let task = events.next().await.unwrap().data["result"]["task"].take();
    assert_eq!(next_chunk(&mut events).await, "One");
    (events, task)
}

#[tokio::test]
async fn chunks_go_on_while_their_organization_is_locked() {
    let rig = Rig::llm().await;
    let (mut events, task) = after_first_chunk(&rig).await;
    let mut blocker = rig.server.connect().await;
    blocker.execute("BEGIN; SELECT FROM account FOR UPDATE").await.unwrap();
    rig.model.last_call().release();
    assert_eq!(next_chunk(&mut events).await, " two");
    assert_eq!(answer(&rig.caller.get(&task).await), "One two");

    blocker.execute("ROLLBACK").await.unwrap();
    rig.model.last_call().release();
    assert_eq!(last_state(&events.rest().await), "COMPLETED");
}

#[tokio::test]
async fn a_chunk_that_waited_while_its_lease_was_taken_is_not_written() {
    let rig = Rig::llm().await;
    let (_events, task) = after_first_chunk(&rig).await;
    let stored = "SELECT last_seq, meter, (SELECT count(*) FROM task_event) AS events FROM open_task";
    let before = rig.server.rows(stored).await;
    let mut taker = rig.server.connect().await;
    taker.execute("BEGIN; UPDATE open_task SET epoch = epoch + 1, due_at = now() + interval '1 hour'").await.unwrap();
    let call = rig.model.last_call();
    call.release();
    let is_waiting = async || (rig.server.waiting_for_locks("WITH appends").await > 0).then_some(());
    eventually("the chunk waits for its row", is_waiting).await;
    taker.execute("COMMIT").await.unwrap();

    call.hung_up().await;
    assert_eq!(rig.server.rows(stored).await, before);
    assert_eq!(answer(&rig.caller.cancel(&task).await), "One");
}
