//! Crashes, shutdowns and frozen replicas.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::caller::{answer, last_state, message, message_in, state, status_text, streamed_answer};
use crate::support::eventually;
use crate::support::model::{Script, USAGE};
use crate::support::rig::{HALF, RUN_FEE, Rig, WHOLE, halfway};

#[tokio::test]
async fn after_a_crash_the_lease_lapses_and_the_task_is_written_once_and_charged_once() {
    let mut rig = Rig::llm().await;
    rig.price_tokens(1, 1).await;
    let (task, _) = rig.start_halfway(message("Hi")).await;
    rig.server.stop(Signal::SIGKILL).await;
    rig.model.next(Script::says(WHOLE));
    rig.server.restart().await;

    let task = rig.caller.at_rest(&task).await;
    assert_eq!((state(&task), answer(&task).as_str()), ("COMPLETED", WHOLE));
    assert_eq!(rig.model.last_call().dialogue(), ["user: Hi"]);
    assert_eq!((rig.tenant.charges().await, rig.funds().await.1), (vec![RUN_FEE + USAGE.0 + USAGE.1], 0));
    assert_eq!(rig.turns().await.iter().map(|turn| &turn["reply"]).collect::<Vec<_>>(), [&json!([{"text": WHOLE}])]);
}

#[tokio::test]
async fn what_a_stream_told_survives_a_crash_and_the_repeated_step_replaces_it() {
    let mut rig = Rig::llm().await;
    rig.model.next(halfway());
    let mut stream = rig.caller.stream("SendStreamingMessage", json!({"message": message("Hi")})).await;
    let mut events = vec![stream.next().await.unwrap(), stream.next().await.unwrap()];
    rig.model.next(Script::opens().waits().then("Afresh."));
    rig.server.crash_and_restart().await;

    let task = &events[0].data["result"]["task"];
    assert_eq!(answer(&rig.caller.get(task).await), HALF);
    let resumed = rig.caller.with_header("last-event-id", &events[1].id).subscribe(task).await;
    rig.model.call(1).await.release();
    events.extend(resumed.rest().await);
    assert_eq!((streamed_answer(&events).as_str(), last_state(&events)), ("Afresh.", "COMPLETED"));
}

#[tokio::test]
async fn a_contexts_queue_and_its_retries_survive_a_crash() {
    let mut rig = Rig::llm().await;
    rig.start_halfway(message_in("c", "One")).await;
    let second = message_in("c", "Two");
    let waiting = rig.caller.start(second.clone()).await;
    rig.server.crash_and_restart().await;

    assert_eq!(rig.caller.send(second).await["id"], waiting["id"]);
    assert_eq!(rig.model.last_call().dialogue(), ["user: One", "assistant: Hello there.", "user: Two"]);
    assert_eq!(rig.tenant.charges().await, [RUN_FEE; 2]);
}

#[tokio::test]
async fn the_third_crash_fails_the_task_and_its_lost_steps_are_free() {
    let mut rig = Rig::llm().await;
    rig.price_tokens(1, 1).await;
    rig.model.always(halfway());
    let (task, _) = rig.start_halfway(message("Hi")).await;
    for attempt in 0..3 {
        rig.model.call(attempt).await;
        rig.server.crash_and_restart().await;
    }
    let task = rig.caller.at_rest(&task).await;
    assert!(state(&task) == "FAILED" && status_text(&task).contains("interrupted"), "{task}");
    assert_eq!((rig.model.calls().len(), rig.tenant.charges().await), (3, vec![]));
}

#[tokio::test]
async fn a_task_is_given_up_without_its_log_being_loaded() {
    let mut rig = Rig::llm().await;
    rig.start_halfway(message("Hi")).await;
    rig.server.stop(Signal::SIGKILL).await;
    // Loading this would be an internal error, each time.
    let spoil =
        "UPDATE task_event SET body = 'unreadable' WHERE is_artifact; UPDATE open_task SET crashes = 2, due_at = now()";
    rig.server.execute(spoil).await;
    rig.server.restart().await;

    let ended = "SELECT state, held_micros FROM task WHERE NOT open";
    let ended = eventually("the task ends", async || rig.server.rows(ended).await.pop()).await;
    assert_eq!((ended, rig.model.calls().len()), (json!({"state": "failed", "held_micros": 0}), 1));
    assert_eq!(rig.turns().await[0]["request"], json!([{"text": "Hi"}]));
}

#[tokio::test]
async fn a_task_that_keeps_crashing_takes_no_neighbour_with_it() {
    let mut rig = Rig::llm().await;
    rig.model.always(halfway());
    let mut tasks = Vec::new();
    for text in ["One", "Two", "Three"] {
        tasks.push(rig.start_halfway(message(text)).await.0);
    }
    rig.server.crash_and_restart().await;
    rig.model.call(5).await;
    // Any of the three may have caused the two crashes, so one runs alone. It turns out to be the cause.
    rig.server.crash_and_restart().await;
    rig.model.call(6).await;
    rig.model.always(Script::says(WHOLE));
    rig.server.crash_and_restart().await;

    let mut states = Vec::new();
    for task in &tasks {
        states.push(state(&rig.caller.at_rest(task).await).to_owned());
    }
    states.sort();
    assert_eq!(states, ["COMPLETED", "COMPLETED", "FAILED"]);
}

#[tokio::test]
async fn a_long_run_that_has_outlasted_its_probation_survives_the_next_suspects_crash() {
    let mut rig = Rig::llm().await;
    rig.model.always(halfway());
    let (first, _) = rig.start_halfway(message("One")).await;
    let (second, _) = rig.start_halfway(message("Two")).await;
    rig.server.execute("UPDATE open_task SET crashes = 1").await;
    rig.server.crash_and_restart().await;
    let long_run = rig.model.call(2).await.dialogue();
    rig.model.call(3).await;
    rig.model.always(Script::says(WHOLE));
    rig.server.crash_and_restart().await;

    let (healthy, cause) = if long_run == ["user: One"] { (first, second) } else { (second, first) };
    assert_eq!(state(&rig.caller.at_rest(&healthy).await), "COMPLETED");
    assert_eq!(state(&rig.caller.at_rest(&cause).await), "FAILED");
}

#[tokio::test]
async fn a_row_that_stays_locked_costs_no_other_run_its_lease() {
    let rig = Rig::llm().await;
    let (locked, _) = rig.start_halfway(message("One")).await;
    let (free, _) = rig.start_halfway(message("Two")).await;
    let mut holder = rig.server.connect().await;
    let lock = format!("BEGIN; SELECT FROM open_task WHERE id = '{}' FOR UPDATE", locked["id"].as_str().unwrap());
    sqlx::raw_sql(sqlx::AssertSqlSafe(lock)).execute(&mut holder).await.unwrap();

    let lease = format!("SELECT due_at FROM open_task WHERE id = '{}'", free["id"].as_str().unwrap());
    let first = rig.server.rows(&lease).await;
    eventually("the lease is renewed", async || (rig.server.rows(&lease).await != first).then_some(())).await;
}

#[tokio::test]
async fn a_shutdown_hands_a_run_over_and_that_is_not_a_crash() {
    let mut rig = Rig::llm().await;
    let replica = rig.server.replica().await;
    let (events, task, _) = rig.stream_halfway().await;
    // One more crash would fail it.
    rig.server.execute("UPDATE open_task SET crashes = 2").await;
    rig.model.next(Script::says(WHOLE));
    rig.server.stop(Signal::SIGTERM).await;

    assert_eq!(events.rest().await.pop().unwrap().data["error"]["data"][0]["reason"], "UNAVAILABLE");
    let task = rig.caller.via(&replica.url).at_rest(&task).await;
    assert_eq!((state(&task), answer(&task).as_str()), ("COMPLETED", WHOLE));
    assert_eq!(replica.rows("SELECT cost_micros FROM usage").await, [json!({"cost_micros": RUN_FEE})]);
}

#[tokio::test]
async fn a_server_that_is_shutting_down_takes_no_calls_and_lets_a_run_finish() {
    let rig = Rig::llm().await;
    let (events, _, call) = rig.stream_halfway().await;
    rig.server.signal(Signal::SIGTERM);
    let unready = async || (rig.server.anonymous().get("/ready").await.status == 503).then_some(());
    eventually("the server is draining", unready).await;
    rig.caller.try_send(message("Late")).await.expect(503);

    call.release();
    assert_eq!(last_state(&events.rest().await), "COMPLETED");
}

#[tokio::test]
async fn a_frozen_replica_loses_its_task_and_writes_nothing_when_it_wakes() {
    let rig = Rig::llm().await;
    let replica = rig.server.replica().await;
    rig.model.next(Script::says(HALF).waits().then(" Stale.").waits());
    let mut stream = rig.caller.stream("SendStreamingMessage", json!({"message": message("Hi")})).await;
    let mut events = vec![stream.next().await.unwrap(), stream.next().await.unwrap()];
    rig.server.signal(Signal::SIGSTOP);

    // The heir has written nothing yet, so only the epoch tells the two runs apart.
    rig.model.next(Script::opens().waits().then("From the heir."));
    replica.execute("UPDATE open_task SET due_at = now()").await;
    let (stale, heir) = (rig.model.call(0).await, rig.model.call(1).await);
    stale.release();
    rig.server.signal(Signal::SIGCONT);
    stale.hung_up().await;
    heir.release();

    events.extend(stream.rest().await);
    assert_eq!((streamed_answer(&events).as_str(), last_state(&events)), ("From the heir.", "COMPLETED"));
    assert!(!replica.dump().await.contains("Stale."));
    assert_eq!(rig.tenant.charges().await, [RUN_FEE]);
}

#[tokio::test]
async fn a_live_run_keeps_renewing_its_lease() {
    let rig = Rig::llm().await;
    let (task, call) = rig.start_halfway(message("Hi")).await;
    let lease = async || rig.server.rows("SELECT epoch, due_at FROM open_task").await.remove(0);
    let first = lease().await;
    let renewed = eventually("the lease changes", async || Some(lease().await).filter(|now| *now != first)).await;
    assert_eq!(renewed["epoch"], first["epoch"]);

    call.release();
    assert_eq!(answer(&rig.caller.at_rest(&task).await), WHOLE);
}
