//! What an organization keeps of each call, and how it finds that again.

use serde_json::{Value, json};

use super::retention::age_out;
use crate::support::assertions::{assert_has, assert_state, column, invalid};
use crate::support::caller::{answer, message, message_in, streamed_answer};
use crate::support::eventually;
use crate::support::model::Script;
use crate::support::rig::{HALF, RUN_FEE, Rig, WHOLE};
use crate::support::shop::{REQUEST, Shop, asking, calling, message_on};
use crate::support::tenant::{Tenant, text};

async fn record_of(rig: &Rig, task: &Value) -> Value {
    rig.tenant.owner.get(&format!("/tasks/{}", text(&task["id"]))).await.expect(200)
}

async fn found(rig: &Rig, query: &str) -> Vec<String> {
    column(&rig.tenant.owner.items(&format!("/tasks?{query}")).await, "id")
}

fn q(id: &str) -> String {
    url::form_urlencoded::Serializer::new(String::new()).append_pair("q", id).finish()
}

#[tokio::test]
async fn a_task_that_has_aged_out_keeps_its_whole_record() {
    let shop = Shop::open().await;
    shop.configure(json!({"show_tool_calls": false})).await;
    shop.model.next(calling("lookup"));
    shop.model.next(Script::opens().calls(&[("create_report", json!({"title": "Orders", "content": "Seven."}))]));
    shop.model.next(Script::refuses(400, r#"{"error": {"message": "The model is retired."}}"#));
    let stream = shop.caller.stream("SendStreamingMessage", json!({"message": message(REQUEST)})).await.rest().await;
    let task = shop.caller.get(&stream[0].data["result"]["task"]).await;
    let told = json!([task, stream.iter().map(|event| &event.data).collect::<Vec<_>>()]).to_string();
    assert!(!told.contains("lookup"), "{told}");
    age_out(&shop).await;
    assert_eq!(shop.caller.error("GetTask", json!({"id": task["id"]})).await["code"], -32001);

    let record = record_of(&shop, &task).await;
    assert_eq!((&record["state"], &record["reason"]), (&json!("failed"), &json!("PROVIDER_ERROR")));
    assert_eq!((&record["error_detail"], &record["artifacts"]), (&json!("The model is retired."), &task["artifacts"]));
    let said = record["timeline"].to_string();
    for piece in [REQUEST, "function_call", "lookup done"] {
        assert_has(&said, piece);
    }
    assert_eq!(record["cost_micros"], RUN_FEE + 100);
    let request = &record["requests"][0];
    assert_eq!((&request["accepted_at"], &request["ended_at"]), (&record["created_at"], &record["updated_at"]));
    assert!(record["duration_ms"].as_i64().unwrap() > 0);
    assert_eq!(found(&shop, "reason=provider_error").await, [text(&task["id"])]);
}

#[tokio::test]
async fn a_call_is_found_by_each_id_that_its_caller_has_seen() {
    let rig = Rig::llm().await;
    rig.caller.send(message("Another")).await;
    let mut sent = message_in("order \"7\" ü", "Hi");
    sent["messageId"] = json!("message\\1 é");
    let first = rig.caller.with_header("x-request-id", "first try").try_send(sent.clone()).await;
    let retry = rig.caller.with_header("x-request-id", "second-try").try_send(sent).await;
    let request_ids = [first.header("request-id").to_owned(), retry.header("request-id").to_owned()];
    let task_id = text(&first.expect(200)["result"]["task"]["id"]);
    age_out(&rig).await;

    let other = Tenant::new(&rig.server).await.owner;
    let chosen = ["order \"7\" ü", "message\\1 é", "first try", "second-try"].map(String::from);
    for id in
        [task_id.clone(), task_id.to_uppercase(), format!(" {task_id} ")].iter().chain(&request_ids).chain(&chosen)
    {
        assert_eq!(found(&rig, &q(id)).await, std::slice::from_ref(&task_id), "{id}");
        assert!(other.items(&format!("/tasks?{}", q(id))).await.is_empty(), "{id}");
    }
    assert!(found(&rig, "q=first").await.is_empty());
    assert!(found(&rig, &format!("q={task_id}&state=failed")).await.is_empty());

    let mut sent = message("Slow");
    sent["messageId"] = json!("still-running");
    let (running, _call) = rig.start_halfway(sent).await;
    for id in [text(&running["contextId"]), "still-running".into()] {
        assert_eq!(found(&rig, &q(&id)).await, [text(&running["id"])], "{id}");
    }
}

#[tokio::test]
async fn tasks_are_filtered_by_time_caller_state_and_reason_across_pages() {
    let rig = Rig::llm().await;
    let other = rig.tenant.key(&rig.slug).await;
    let done = rig.caller.send(message("One")).await;
    rig.model.next(Script::refuses(400, "{}"));
    let failed = other.caller.send(message("Two")).await;
    let (running, _call) = rig.start_halfway(message("Three")).await;
    let [done_id, failed_id, running_id] = [&done, &failed, &running].map(|task| text(&task["id"]));
    let ended = text(&failed["status"]["timestamp"]);

    for (query, expected) in [
        (String::new(), vec![&running_id, &failed_id, &done_id]),
        (format!("caller={}", other.id), vec![&failed_id]),
        (format!("caller={}&state=failed", rig.key_id), vec![]),
        ("state=completed".into(), vec![&done_id]),
        ("state=working".into(), vec![&running_id]),
        ("reason=PROVIDER_ERROR&source=a2a".into(), vec![&failed_id]),
        ("reason=RUN_TIMEOUT".into(), vec![]),
        (format!("from={ended}"), vec![&running_id, &failed_id]),
        (format!("to={ended}"), vec![&done_id]),
    ] {
        assert_eq!(json!(found(&rig, &query).await), json!(expected), "{query}");
    }
    let mut paged = Vec::new();
    let mut cursor = Some(String::new());
    while let Some(from) = cursor {
        let page = rig.tenant.owner.get(&format!("/tasks?limit=1&cursor={from}")).await.expect(200);
        paged.push(text(&page["items"][0]["id"]));
        cursor = page["next_cursor"].as_str().map(String::from);
    }
    assert_eq!(paged, [running_id, failed_id, done_id]);
    invalid(rig.tenant.owner.get("/tasks?reason=PROVIDER").await, "reason");
    invalid(rig.tenant.owner.get("/tasks?from=yesterday").await, "from");
}

#[tokio::test]
async fn a_pause_that_expires_is_recorded_and_its_approval_never_ran() {
    let shop = Shop::gated().await;
    let (task, request) = shop.pause().await;
    shop.approve(&request).await;
    shop.server.execute("UPDATE open_task SET due_at = now()").await;
    let failed =
        async || Some(shop.caller.get(&task).await).filter(|task| task["status"]["state"] == "TASK_STATE_FAILED");
    eventually("the pause expires", failed).await;
    age_out(&shop).await;

    let turns = shop.turns().await;
    assert_eq!((turns.len(), &turns[0]["state"], &turns[0]["reason"]), (1, &json!("failed"), &json!("PAUSE_EXPIRED")));
    let states = column(record_of(&shop, &task).await["timeline"].as_array().unwrap(), "state");
    assert_eq!(states[states.len() - 3..], ["input-required", "input-required", "failed"]);
    let stats = shop.tenant.owner.items("/stats?group_by=reason").await;
    assert_eq!((stats.len(), &stats[0]["reason"], &stats[0]["failed"]), (1, &json!("PAUSE_EXPIRED"), &json!(1)));

    let path = format!("/approvals/{}", text(&request["id"]));
    let approval = shop.tenant.owner.get(&path).await.expect(200);
    assert!(approval["status"] == "expired" && approval["decided_by"].is_string(), "{approval}");
    shop.tenant.owner.delete(&format!("/conversations/{}", text(&approval["conversation_id"]))).await.expect(204);
    let kept = shop.tenant.owner.get(&path).await.expect(200);
    assert_eq!((&kept["decided_by"], &kept["arguments"]), (&approval["decided_by"], &json!({})));
}

#[tokio::test]
async fn an_approval_that_ran_stays_approved_when_a_later_pause_is_cancelled() {
    let shop = Shop::gated().await;
    let (task, first) = shop.pause().await;
    shop.approve(&first).await;
    shop.model.next(calling("refund"));
    assert_state(&shop.caller.send(message(REQUEST)).await, "INPUT_REQUIRED");
    let second = shop.pending().await.remove(0);
    shop.approve(&second).await;
    shop.caller.cancel(&task).await;

    assert_eq!([shop.status_of(&first).await, shop.status_of(&second).await], ["approved", "withdrawn"]);
    assert_eq!(column(&shop.turns().await, "state"), ["input-required", "canceled"]);
}

#[tokio::test]
async fn a_stream_resumes_from_any_event_after_its_turns_are_folded() {
    let shop = Shop::open().await;
    shop.model.next(calling("lookup"));
    shop.model.next(asking());
    let task = shop.caller.send(message("Hi")).await;
    let (_, call) = shop.start_halfway(message_on(&task, "EU")).await;
    call.release();
    assert_eq!(answer(&shop.caller.at_rest(&task).await), WHOLE);
    assert!(shop.server.rows("SELECT FROM task_event UNION ALL SELECT FROM transcript_entry").await.is_empty());

    let after =
        async |id: usize| shop.caller.with_header("last-event-id", &id.to_string()).subscribe(&task).await.rest().await;
    let whole = after(1).await;
    assert_eq!(streamed_answer(&whole), WHOLE);
    assert!(whole.iter().any(|event| streamed_answer(std::slice::from_ref(event)) == HALF));
    for seen in 0..whole.len() {
        let rest: Vec<Value> = after(seen + 1).await.into_iter().map(|event| event.data["result"].clone()).collect();
        assert_eq!(rest, whole[seen..].iter().map(|event| event.data["result"].clone()).collect::<Vec<_>>());
    }
}

#[tokio::test]
async fn each_step_of_a_long_run_is_written_once() {
    let shop = Shop::open().await;
    shop.configure(json!({"max_steps": 0})).await;
    let note_writes = "
        CREATE TABLE written (bytes integer);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO written VALUES (octet_length(NEW::text)); RETURN NULL; END';
        CREATE TRIGGER note AFTER INSERT OR UPDATE ON open_task FOR EACH ROW EXECUTE FUNCTION note();
        CREATE TRIGGER note AFTER INSERT OR UPDATE ON transcript_entry FOR EACH ROW EXECUTE FUNCTION note()";
    shop.server.execute(note_writes).await;
    let mut written = Vec::new();
    for steps in [5, 25] {
        for _ in 0..steps {
            shop.model.next(Script::says(&"Let me look. ".repeat(100)).calls(&[("lookup", json!({"order": 7}))]));
        }
        assert_state(&shop.caller.send(message("Hi")).await, "COMPLETED");
        assert_eq!(shop.results().len(), steps);
        written.push(shop.server.rows("SELECT sum(bytes) FROM written").await[0]["sum"].as_i64().unwrap());
        shop.server.execute("TRUNCATE written").await;
    }
    assert!(written[1] < written[0] * 7, "five times the steps wrote {written:?} bytes");
}

#[tokio::test]
async fn a_cancel_counts_the_text_that_was_waiting_for_its_commit() {
    let rig = Rig::llm().await;
    rig.price_tokens(0, 1).await;
    rig.model.next(Script::says(HALF).waits().then(&"word ".repeat(400)).waits().without_usage());
    let task = rig.caller.start(message("Hi")).await;
    eventually("the first text is stored", async || (answer(&rig.caller.get(&task).await) == HALF).then_some(())).await;
    rig.model.last_call().release();
    // Long enough for the text to arrive, and most often too short for its tick.
    tokio::time::sleep(std::time::Duration::from_millis(60)).await;
    let canceled = rig.caller.cancel(&task).await;

    let tokens = rig.tenant.owner.items("/usage").await[0]["output_tokens"].as_u64().unwrap();
    assert!(tokens as usize >= answer(&canceled).len() / 5, "{tokens} tokens for {canceled}");
}

#[tokio::test]
async fn an_answer_that_is_read_on_ticks_arrives_whole_and_a_token_after_a_silence_is_not_kept_back() {
    let rig = Rig::llm().await;
    let words: Vec<String> = (0..60).map(|number| format!("{number} ")).collect();
    rig.model.next(words.iter().fold(Script::says(HALF), |script, word| script.waits().then(word)).waits());
    let mut stream = rig.caller.stream("SendStreamingMessage", json!({"message": message("Hi")})).await;
    let mut events = vec![stream.next().await.unwrap(), stream.next().await.unwrap()];
    let call = rig.model.last_call();
    for word in &words {
        let gap = if word == "59 " { 300 } else { 15 };
        tokio::time::sleep(std::time::Duration::from_millis(gap)).await;
        call.release();
    }

    let whole = format!("{HALF}{}", words.concat());
    while streamed_answer(&events) != whole {
        events.push(stream.next().await.unwrap());
    }
    call.release();
    events.extend(stream.rest().await);
    assert_eq!(streamed_answer(&events), whole);
}

#[tokio::test]
async fn a_list_counts_the_tasks_that_can_be_fetched_under_each_ttl() {
    let rig = Rig::echo().await;
    let total = async |params: Value| {
        let listed = rig.caller.result("ListTasks", params).await;
        assert_eq!(listed["totalSize"], listed["tasks"].as_array().unwrap().len(), "{listed}");
        listed["totalSize"].as_u64().unwrap()
    };
    rig.configure(json!({"task_ttl": "0s", "rate_limit": 0})).await;
    rig.caller.send(message_in("kept", "One")).await;
    rig.configure(json!({"task_ttl": "1s"})).await;
    rig.caller.send(message("Two")).await;
    rig.configure(json!({"task_ttl": "30m"})).await;
    let third = rig.caller.send(message("Three")).await;
    let listed = async || Some(rig.caller.result("ListTasks", json!({})).await).filter(|page| page["totalSize"] == 2);
    eventually("the second ages out", listed).await;

    assert_eq!(total(json!({"status": "TASK_STATE_COMPLETED"})).await, 2);
    assert_eq!(total(json!({"status": "TASK_STATE_FAILED"})).await, 0);
    assert_eq!(total(json!({"statusTimestampAfter": third["status"]["timestamp"]})).await, 1);
    assert_eq!(total(json!({"contextId": "kept"})).await, 1);
    rig.tenant.owner.delete(&format!("/conversations/{}", text(&third["contextId"]))).await.expect(204);
    assert_eq!(total(json!({})).await, 1);
}
