//! Any replica serves any request.

use futures_util::future::join_all;
use serde_json::json;
use sqlx::Executor;

use crate::support::caller::{answer, last_state, message, message_in, state, streamed_answer};
use crate::support::eventually;
use crate::support::rig::{HALF, RUN_FEE, Rig, WHOLE, halfway};

#[tokio::test]
async fn a_cap_of_four_accepts_four_of_ten_calls_over_two_replicas() {
    let rig = Rig::llm().await;
    let replica = rig.server.replica().await;
    rig.model.always(halfway());
    let callers = [rig.caller.clone(), rig.caller.via(&replica.url)];
    let replies = join_all((0..10).map(|n| callers[n % 2].try_start(message("Hi")))).await;

    let count = |status| replies.iter().filter(|reply| reply.status == status).count();
    assert_eq!((count(200), count(429)), (4, 6));
}

#[tokio::test]
async fn one_message_sent_to_two_replicas_at_once_is_one_task_and_one_charge() {
    let rig = Rig::llm().await;
    let replica = rig.server.replica().await;
    let callers = [rig.caller.clone(), rig.caller.via(&replica.url)];
    for _ in 0..5 {
        let sent = message("Hi");
        let mut tasks = join_all((0..6).map(|n| callers[n % 2].send(sent.clone()))).await;
        tasks.dedup();
        assert_eq!(tasks.iter().map(state).collect::<Vec<_>>(), ["COMPLETED"]);
    }
    assert_eq!((rig.model.calls().len(), rig.tenant.charges().await), (5, vec![RUN_FEE; 5]));
}

#[tokio::test]
async fn a_cancel_on_another_replica_is_for_good_and_stops_the_model_call() {
    let rig = Rig::llm().await;
    let replica = rig.server.replica().await;
    let (events, task, call) = rig.stream_halfway().await;
    let canceled = rig.caller.via(&replica.url).cancel(&task).await;

    assert_eq!(last_state(&events.rest().await), "CANCELED");
    call.hung_up().await;
    assert_eq!((&rig.caller.get(&task).await, answer(&canceled).as_str()), (&canceled, HALF));
    assert_eq!(rig.tenant.charges().await, [RUN_FEE]);
}

#[tokio::test]
async fn a_cancel_on_another_replica_arrives_while_the_outbox_is_locked() {
    let rig = Rig::llm().await;
    let (_, call) = rig.start_halfway(message("Hi")).await;
    let mut blocker = rig.server.connect().await;
    blocker.execute("BEGIN; LOCK webhook_delivery").await.unwrap();
    let is_held_up = async || (rig.server.waiting_for_locks("WITH RECURSIVE heads").await > 0).then_some(());
    eventually("the outbox's lock is met", is_held_up).await;
    // All that the run sees of a cancel is that its epoch is over.
    rig.server.execute("UPDATE open_task SET epoch = epoch + 1, due_at = now() + interval '1 hour'").await;
    call.hung_up().await;
    blocker.execute("ROLLBACK").await.unwrap();
}

#[tokio::test]
async fn a_cancel_that_races_the_finish_leaves_one_ending_and_one_charge() {
    let rig = Rig::llm().await;
    let replica = rig.server.replica().await;
    let elsewhere = rig.caller.via(&replica.url);
    for _ in 0..8 {
        let (events, task, call) = rig.stream_halfway().await;
        call.release();
        let reply = elsewhere.rpc("CancelTask", json!({"id": task["id"]})).await.expect(200);
        let ending = if reply["error"]["code"] == -32002 { "COMPLETED" } else { state(&reply["result"]) };
        assert_eq!([last_state(&events.rest().await), state(&rig.caller.get(&task).await)], [ending; 2]);
    }
    assert_eq!(rig.tenant.charges().await, [RUN_FEE; 8]);
}

#[tokio::test]
async fn another_replica_streams_a_task_and_queues_behind_it() {
    let rig = Rig::llm().await;
    let replica = rig.server.replica().await;
    let elsewhere = rig.caller.via(&replica.url);
    let (task, call) = rig.start_halfway(message_in("c", "One")).await;
    let (events, next) = (elsewhere.subscribe(&task).await, elsewhere.start(message_in("c", "Two")).await);
    assert_eq!(state(&next), "SUBMITTED");
    call.release();

    assert_eq!(streamed_answer(&events.rest().await), WHOLE);
    assert_eq!(state(&elsewhere.at_rest(&next).await), "COMPLETED");
    assert_eq!(rig.model.last_call().dialogue(), ["user: One", &format!("assistant: {WHOLE}"), "user: Two"]);
}
