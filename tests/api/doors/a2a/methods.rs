//! Send, get and cancel in 1.0, and the JSON-RPC around them.

use serde_json::json;

use crate::support::caller::{answer, message, message_in, state};
use crate::support::model::Script;
use crate::support::rig::{HALF, RUN_FEE, Rig, WHOLE, halfway};

#[tokio::test]
async fn a_blocking_send_gives_the_finished_task_and_get_gives_the_same() {
    let rig = Rig::echo().await;
    let sent = message("Hello");
    let task = rig.caller.send(sent.clone()).await;

    assert_eq!((state(&task), answer(&task).as_str()), ("COMPLETED", "Hello"));
    let first = &task["history"][0];
    assert_eq!((&first["messageId"], &first["parts"]), (&sent["messageId"], &sent["parts"]));
    assert_eq!((&first["taskId"], &first["contextId"]), (&task["id"], &task["contextId"]));
    assert_ne!(task["contextId"].as_str().unwrap(), "");
    assert!(task["status"]["timestamp"].as_str().unwrap().ends_with('Z'));
    assert_eq!(rig.caller.get(&task).await, task);
    assert_eq!(rig.tenant.charges().await, [RUN_FEE]);
}

#[tokio::test]
async fn an_immediate_send_returns_while_the_run_goes_on() {
    let rig = Rig::llm().await;
    rig.model.next(halfway());
    let task = rig.caller.start(message("Hi")).await;
    assert_eq!(state(&task), "WORKING");

    rig.model.call(0).await.release();
    let task = rig.caller.at_rest(&task).await;
    assert_eq!((state(&task), answer(&task).as_str()), ("COMPLETED", WHOLE));
}

#[tokio::test]
async fn a_cancel_is_final_and_can_be_repeated() {
    let rig = Rig::llm().await;
    let (task, call) = rig.start_halfway(message("Hi")).await;
    let canceled = rig.caller.cancel(&task).await;
    assert_eq!((state(&canceled), answer(&canceled).as_str()), ("CANCELED", HALF));

    call.hung_up().await;
    assert_eq!(rig.caller.cancel(&task).await, canceled);
    assert_eq!(rig.tenant.charges().await, [RUN_FEE]);
}

#[tokio::test]
async fn a_blocking_send_ends_when_its_task_is_canceled() {
    let rig = Rig::llm().await;
    rig.model.next(halfway());
    let cancel = async {
        rig.model.call(0).await;
        rig.caller.cancel(&rig.caller.result("ListTasks", json!({})).await["tasks"][0]).await
    };
    let (task, _) = tokio::join!(rig.caller.send(message("Hi")), cancel);
    assert_eq!(state(&task), "CANCELED");
}

#[tokio::test]
async fn a_finished_task_cannot_be_canceled_or_continued() {
    let rig = Rig::echo().await;
    let task = rig.caller.send(message("Hi")).await;
    assert_eq!(rig.caller.error("CancelTask", json!({"id": task["id"]})).await["code"], -32002);

    let mut more = message("More");
    more["taskId"] = task["id"].clone();
    assert_eq!(rig.caller.error("SendMessage", json!({"message": more})).await["code"], -32004);
    more["contextId"] = json!("another");
    assert_eq!(rig.caller.error("SendMessage", json!({"message": more})).await["code"], -32602);
    assert_eq!(rig.caller.get(&task).await, task);
}

#[tokio::test]
async fn a_running_task_takes_no_message() {
    let rig = Rig::llm().await;
    let (task, call) = rig.start_halfway(message("Hi")).await;
    let mut more = message("More");
    more["taskId"] = task["id"].clone();
    assert_eq!(rig.caller.error("SendMessage", json!({"message": more})).await["code"], -32004);

    call.release();
    assert_eq!(answer(&rig.caller.at_rest(&task).await), WHOLE);
}

#[tokio::test]
async fn an_unknown_task_is_not_found_whatever_its_id_looks_like() {
    let rig = Rig::echo().await;
    for id in [uuid::Uuid::new_v4().to_string(), "task-1".to_owned(), "\0".to_owned()] {
        for method in ["GetTask", "CancelTask", "SubscribeToTask", "tasks/get", "tasks/cancel", "tasks/resubscribe"] {
            let error = rig.caller.error(method, json!({"id": id})).await;
            assert_eq!((&error["code"], &error["data"][0]["reason"]), (&json!(-32001), &json!("TASK_NOT_FOUND")));
        }
        let mut follow_up = message("More");
        follow_up["taskId"] = json!(id);
        assert_eq!(rig.caller.error("SendMessage", json!({"message": follow_up})).await["code"], -32001);
    }
}

#[tokio::test]
async fn history_length_keeps_the_latest_messages() {
    let rig = Rig::llm().await;
    rig.model.next(Script::refuses(400, "{}"));
    // A failure's explanation is the second message.
    let task = rig.caller.send(message("Hi")).await;
    for (length, roles) in [
        (json!(null), vec!["ROLE_USER", "ROLE_AGENT"]),
        (json!(0), vec![]),
        (json!(1), vec!["ROLE_AGENT"]),
        (json!("1"), vec!["ROLE_AGENT"]),
        (json!(50), vec!["ROLE_USER", "ROLE_AGENT"]),
    ] {
        let got = rig.caller.result("GetTask", json!({"id": task["id"], "historyLength": length})).await;
        let listed = rig.caller.result("ListTasks", json!({"historyLength": length})).await;
        for task in [&got, &listed["tasks"][0]] {
            let history = task["history"].as_array().into_iter().flatten();
            assert_eq!(history.map(|message| &message["role"]).collect::<Vec<_>>(), roles, "{length}");
        }
    }
    let params = json!({"message": message("Hi"), "configuration": {"historyLength": 0}});
    let brief = rig.caller.result("SendMessage", params).await["task"].take();
    assert_eq!((state(&brief), brief.get("history")), ("COMPLETED", None));
    assert_eq!(rig.caller.error("GetTask", json!({"id": task["id"], "historyLength": -1})).await["code"], -32602);
}

#[tokio::test]
async fn a_caller_chooses_its_context_id_in_any_format() {
    let rig = Rig::echo().await;
    for context_id in ["slack:T1/C2/17.0003", "  spaced  ", "会話 🙂", "a'b\"c\\d%", &"x".repeat(1024)] {
        let task = rig.caller.send(message_in(context_id, "Hi")).await;
        assert_eq!(task["contextId"], context_id);
        assert_eq!(rig.caller.result("ListTasks", json!({"contextId": context_id})).await["totalSize"], 1);
    }
}

#[tokio::test]
async fn the_requests_id_comes_back_in_results_errors_and_events() {
    let rig = Rig::echo().await;
    for id in [json!(0), json!(u64::MAX), json!("abc"), json!("")] {
        for method in ["ListTasks", "NoSuchMethod"] {
            let reply = rig.caller.client.post("", json!({"jsonrpc": "2.0", "id": id, "method": method})).await;
            assert_eq!(reply.expect(200)["id"], id);
        }
    }
    for event in rig.caller.stream("SendStreamingMessage", json!({"message": message("Hi")})).await.rest().await {
        assert_eq!((&event.data["jsonrpc"], &event.data["id"]), (&json!("2.0"), &json!(1)));
    }
}
