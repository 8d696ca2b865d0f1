use reqwest::Method;
use serde_json::{Value, json};

use crate::support::caller::{answer, envelope, message, state};
use crate::support::client::{Events, Reply};
use crate::support::rig::{HALF, RUN_FEE, Rig, WHOLE};
use crate::support::tenant::text;

#[track_caller]
fn error_of(reply: Reply, status: u16) -> Value {
    let error = reply.expect(status)["error"].take();
    assert_eq!(error["code"], status);
    json!([error["status"], error["details"][0]["reason"]])
}

#[tokio::test]
async fn a_retry_on_the_other_binding_is_the_same_task_and_one_charge() {
    let (rig, sent) = (Rig::echo().await, message("Hi"));
    let task = rig.caller.client.post("/message:send", json!({"message": sent})).await.expect(200)["task"].take();
    assert_eq!((state(&task), answer(&task).as_str()), ("COMPLETED", "Hi"));
    assert_eq!(rig.caller.send(sent).await, task);
    assert_eq!(rig.caller.client.get(&format!("/tasks/{}", text(&task["id"]))).await.expect(200), task);
    assert_eq!(rig.tenant.charges().await, [RUN_FEE]);
}

#[tokio::test]
async fn a_json_rpc_stream_is_resumed_over_rest() {
    let rig = Rig::llm().await;
    let (task, call) = rig.start_halfway(message("Hi")).await;
    let seen = rig.caller.subscribe(&task).await.next().await.unwrap().id;
    call.release();
    let client = rig.caller.client.with_header("last-event-id", &seen);
    let events = Events::open(client.request(Method::POST, &format!("/tasks/{}:subscribe", text(&task["id"])))).await;
    let events = events.rest().await;
    let chunks =
        events.iter().filter_map(|event| event.data["artifactUpdate"]["artifact"]["parts"][0]["text"].as_str());
    assert_eq!(format!("{HALF}{}", chunks.collect::<String>()), WHOLE);
    assert_eq!(state(&events.last().unwrap().data["statusUpdate"]), "COMPLETED");
}

#[tokio::test]
async fn a_list_takes_its_filters_from_the_query() {
    let rig = Rig::echo().await;
    let (first, second) = (rig.caller.send(message("One")).await, rig.caller.send(message("Two")).await);
    let list = async |query: String| rig.caller.client.get(&format!("/tasks?{query}")).await.expect(200);
    let page = list("pageSize=1&includeArtifacts=true&status=TASK_STATE_COMPLETED".into()).await;
    assert_eq!((&page["tasks"], &page["totalSize"]), (&json!([second]), &json!(2)));
    let next = list(format!("pageSize=1&historyLength=0&pageToken={}", text(&page["nextPageToken"]))).await;
    assert_eq!((&next["tasks"][0]["id"], next["tasks"][0].get("history")), (&first["id"], None));
}

#[tokio::test]
async fn errors_and_refusals_are_statuses_with_a_reason() {
    let rig = Rig::echo().await;
    let (client, task) = (&rig.caller.client, rig.caller.send(message("Hi")).await);
    let cancel = format!("/tasks/{}:cancel", text(&task["id"]));
    for (reply, status, expected) in [
        (client.get("/tasks/none").await, 404, ["NOT_FOUND", "TASK_NOT_FOUND"]),
        (client.post(&cancel, json!({})).await, 400, ["FAILED_PRECONDITION", "TASK_NOT_CANCELABLE"]),
        (client.post("/message:send", json!({})).await, 400, ["INVALID_ARGUMENT", "INVALID_PARAMS"]),
        (client.get("/tasks?pageSize=many").await, 400, ["INVALID_ARGUMENT", "INVALID_PARAMS"]),
        (
            client.with_header("a2a-version", "9.0").get("/tasks").await,
            400,
            ["FAILED_PRECONDITION", "VERSION_NOT_SUPPORTED"],
        ),
        (client.bearing("ptk_unknown").get("/tasks").await, 401, ["UNAUTHENTICATED", "UNAUTHENTICATED"]),
    ] {
        assert_eq!(error_of(reply, status), json!(expected));
    }
    rig.configure(json!({"rate_limit": 1})).await;
    rig.caller.get(&task).await;
    let limited = client.get("/tasks").await;
    assert_ne!(limited.header("retry-after"), "");
    assert_eq!(error_of(limited, 429), json!(["RESOURCE_EXHAUSTED", "RATE_LIMITED"]));
}

#[tokio::test]
async fn the_reply_is_in_the_media_type_that_the_client_accepts() {
    let rig = Rig::echo().await;
    for (accept, expected) in [
        ("*/*", "application/json"),
        ("application/a2a+json", "application/a2a+json"),
        ("application/a2a+json;q=0.5, application/json", "application/json"),
    ] {
        for path in ["/tasks", "/tasks/none"] {
            assert_eq!(
                rig.caller.client.with_header("accept", accept).get(path).await.header("content-type"),
                expected
            );
        }
    }
}

#[tokio::test]
async fn an_a2a_address_may_end_in_a_slash() {
    let rig = Rig::echo().await;
    let sent =
        rig.caller.client.post("/", envelope("SendMessage", json!({"message": message("Hi")}))).await.expect(200);
    assert_eq!(answer(&sent["result"]["task"]), "Hi");
    assert_eq!(rig.caller.client.get("/tasks/?pageSize=7").await.expect(200)["pageSize"], 7);
}

#[tokio::test]
async fn the_extended_card_has_the_fields_of_0_3_only_for_a_0_3_caller() {
    let rig = Rig::echo().await;
    assert_eq!(rig.caller.client.get("/extendedAgentCard").await.expect(200).get("url"), None);
    assert_eq!(rig.caller.result("GetExtendedAgentCard", json!({})).await.get("url"), None);
    assert_eq!(rig.caller.result("agent/getAuthenticatedExtendedCard", json!({})).await["url"], rig.caller.client.base);
    assert!(
        httpdate::parse_http_date(rig.caller.client.get("/.well-known/agent-card.json").await.header("last-modified"))
            .is_ok()
    );
}

#[tokio::test]
async fn a_body_that_is_not_json_is_blamed_on_its_type_only_if_that_is_not_json_either() {
    let rig = Rig::echo().await;
    let list = envelope("ListTasks", json!({})).to_string();
    for (declared, body, code) in [
        ("text/plain", "Hello", json!(-32005)),
        ("application/json", "Hello", json!(-32700)),
        ("text/plain", &list, Value::Null),
    ] {
        let request =
            rig.caller.client.request(Method::POST, "").header("content-type", declared).body(body.to_owned());
        assert_eq!(Reply::to(request).await.expect(200)["error"]["code"], code);
    }
}
