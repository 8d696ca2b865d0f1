//! Registering webhooks, in every spelling and at both doors.

use serde_json::{Value, json};

use crate::support::assertions::assert_mentions;
use crate::support::caller::{answer, message, state};
use crate::support::channel::{Enterprise, with};
use crate::support::outbox::{add_push, attempted, deliveries, settled, start_with_push};
use crate::support::receiver::Receiver;
use crate::support::rig::Rig;
use crate::support::server::Server;
use crate::support::unique;

#[tokio::test]
async fn configs_are_created_read_listed_and_deleted_in_1_0() {
    let (enterprise, receiver) = (Enterprise::busy().await, Receiver::start().await);
    for caller in enterprise.doors() {
        let task = caller.start(message("Hi")).await;
        let given = json!({"taskId": task["id"], "id": "main", "url": receiver.url});
        assert_eq!(add_push(&caller, &task, given.clone()).await, given);
        let unnamed = add_push(&caller, &task, json!({"url": receiver.url})).await;
        assert!(unnamed["id"].as_str().is_some_and(|id| !id.is_empty()));

        let named = json!({"taskId": task["id"], "id": "main"});
        let list = async || caller.result("ListTaskPushNotificationConfigs", json!({"taskId": task["id"]})).await;
        assert_eq!(caller.result("GetTaskPushNotificationConfig", named.clone()).await, given);
        assert_eq!(list().await["configs"], json!([given, unnamed]));
        for _ in 0..2 {
            caller.result("DeleteTaskPushNotificationConfig", named.clone()).await;
        }
        assert_eq!(caller.error("GetTaskPushNotificationConfig", named).await["code"], -32001);
        assert_eq!(list().await["configs"], json!([unnamed]));
    }
}

#[tokio::test]
async fn configs_are_created_read_listed_and_deleted_in_0_3() {
    let (enterprise, receiver) = (Enterprise::busy().await, Receiver::start().await);
    let method = |name| format!("tasks/pushNotificationConfig/{name}");
    for caller in enterprise.doors() {
        let id = caller.start(message("Hi")).await["id"].take();
        let [first, second] = ["first", "second"].map(|name| {
            let config = json!({"id": name, "url": receiver.url, "authentication": {"schemes": ["Basic"]}});
            json!({"taskId": id, "pushNotificationConfig": config})
        });
        for config in [&first, &second] {
            assert_eq!(&caller.result(&method("set"), config.clone()).await, config);
        }
        let named = json!({"id": id, "pushNotificationConfigId": "second"});
        assert_eq!(caller.result(&method("get"), named.clone()).await, second);
        assert_eq!(caller.result(&method("list"), json!({"id": id})).await, json!([first, second]));
        assert_eq!(caller.rpc(&method("delete"), named).await.expect(200).get("result"), Some(&Value::Null));
        assert_eq!(caller.result(&method("list"), json!({"id": id})).await, json!([first]));
    }
}

#[tokio::test]
async fn the_short_spelling_registers_a_webhook_that_gets_the_0_3_task() {
    let enterprise = Enterprise::busy().await;
    for (index, caller) in enterprise.doors().into_iter().enumerate() {
        let (receiver, id) = (Receiver::start().await, caller.start(message("Hi")).await["id"].take());
        let config = json!({"url": receiver.url, "token": "knock-twice"});
        let set = caller.result("pushNotification/set", json!({"taskId": id, "pushNotificationConfig": config})).await;
        assert_eq!(caller.result("pushNotification/get", json!({"taskId": id})).await, set);
        enterprise.rig.model.call(index).await.release();

        let post = receiver.request(0).await;
        assert_eq!((post.path.as_str(), post.header("content-type")), ("/hook", "application/json"));
        assert_eq!(post.header("x-a2a-notification-token"), "knock-twice");
        assert_eq!(post.header("authorization"), "Bearer knock-twice");
        assert_eq!(post.json(), caller.result("tasks/get", json!({"id": id})).await);
        assert_eq!(post.json()["status"]["state"], "completed");
        caller.result("pushNotification/delete", json!({"taskId": id})).await;
        assert_eq!(caller.error("pushNotification/get", json!({"taskId": id})).await["code"], -32001);
    }
}

#[tokio::test]
async fn a_config_sent_with_the_message_is_posted_to_in_that_version() {
    let enterprise = Enterprise::echo().await;
    for caller in enterprise.doors() {
        let [new, old] = [Receiver::start().await, Receiver::start().await];
        let task = start_with_push(&caller, json!({"url": new.url})).await;
        let post = new.request(0).await;
        assert_eq!(post.json(), json!({"task": caller.get(&task).await}));
        assert_eq!((post.header("content-type"), post.header("authorization")), ("application/a2a+json", ""));

        let message = json!({"messageId": unique(), "role": "user", "parts": [{"kind": "text", "text": "Old"}]});
        let params = json!({"message": message, "configuration": {"pushNotificationConfig": {"url": old.url}}});
        caller.stream("message/stream", params).await.rest().await;
        let posted = old.request(0).await.json();
        assert_eq!((&posted["kind"], answer(&posted).as_str()), (&json!("task"), "Old"));
    }
}

#[tokio::test]
async fn a_late_registration_gets_the_final_state_once() {
    let (rig, receiver) = (Rig::echo().await, Receiver::start().await);
    let task = rig.caller.send(message("Hi")).await;
    for _ in 0..2 {
        add_push(&rig.caller, &task, json!({"url": receiver.url})).await;
        assert_eq!((settled(&rig).await.len(), receiver.count()), (1, 1));
    }
    assert_eq!(state(&receiver.request(0).await.json()["task"]), "COMPLETED");
}

#[tokio::test]
async fn a_retried_send_does_not_post_twice() {
    let (rig, receiver) = (Rig::echo().await, Receiver::start().await);
    let params =
        json!({"message": message("Hi"), "configuration": {"taskPushNotificationConfig": {"url": receiver.url}}});
    for _ in 0..2 {
        rig.caller.result("SendMessage", params.clone()).await;
        assert_eq!((settled(&rig).await.len(), receiver.count()), (1, 1));
    }
}

#[tokio::test]
async fn a_task_takes_ten_configs_however_they_race() {
    let (enterprise, receiver) = (Enterprise::busy().await, Receiver::start().await);
    let caller = &enterprise.rig.caller;
    let task = caller.start(message("Hi")).await;
    let config = |id: i32| json!({"taskId": task["id"], "id": id.to_string(), "url": receiver.url});
    let sets = (0..14).map(|id| caller.rpc("CreateTaskPushNotificationConfig", config(id)));
    let (kept, refused): (Vec<_>, Vec<_>) =
        futures_util::future::join_all(sets).await.into_iter().partition(|reply| reply.body["error"].is_null());
    assert_eq!((kept.len(), &refused[0].body["error"]["code"]), (10, &json!(-32602)));
    assert_mentions(&refused[0].body["error"]["message"], "10");

    // One that is there can still be replaced, and deleting it makes room.
    add_push(caller, &task, kept[0].body["result"].clone()).await;
    caller.result("DeleteTaskPushNotificationConfig", kept[0].body["result"].clone()).await;
    add_push(caller, &task, config(99)).await;
    enterprise.rig.model.call(0).await.release();
    assert_eq!((settled(&enterprise.rig).await.len(), receiver.count()), (10, 10));
}

#[tokio::test]
async fn a_bad_config_names_its_field_and_starts_no_task() {
    let (rig, receiver) = (Rig::echo().await, Receiver::start().await);
    let cases = [
        (json!({"url": null}), "url"),
        (json!({"url": "hook"}), "url"),
        (json!({"url": receiver.url.replace("http", "ftp")}), "url"),
        (json!({"url": receiver.url.replace("//", "//user:password@")}), "url"),
        (json!({"id": "a\0b"}), "id"),
        (json!({"token": "a\r\nx-extra: 1"}), "token"),
        (json!({"authentication": {"scheme": "two words", "credentials": "c"}}), "scheme"),
        (json!({"authentication": {"scheme": "Basic", "credentials": "a\nb"}}), "credentials"),
    ];
    for (changes, field) in cases {
        let configuration = json!({"taskPushNotificationConfig": with(json!({"url": receiver.url}), changes)});
        let error =
            rig.caller.error("SendMessage", json!({"message": message("Hi"), "configuration": configuration})).await;
        assert_eq!(error["code"], -32602, "{error}");
        assert_mentions(&error["message"], field);
    }
    assert!(rig.server.rows("SELECT id FROM task").await.is_empty());
}

#[tokio::test]
async fn credentials_are_sent_but_never_read_back_logged_or_stored_in_the_clear() {
    let rig = Rig::on(Server::start_with(&[("PORTICO_LOG", "info,portico=trace")]).await, None).await;
    let (receiver, token, credentials) = (Receiver::answering(500).await, unique(), unique());
    let config = json!({
        "id": "main", "url": receiver.url, "token": token, "authentication": {"scheme": "Basic", "credentials": credentials},
    });
    let task = start_with_push(&rig.caller, config.clone()).await;
    let post = receiver.request(0).await;
    assert_eq!(post.header("x-a2a-notification-token"), token);
    assert_eq!(post.header("authorization"), format!("Basic {credentials}"));

    let mut seen = vec![attempted(&rig).await, add_push(&rig.caller, &task, config).await, post.json()];
    for method in
        ["GetTaskPushNotificationConfig", "ListTaskPushNotificationConfigs", "pushNotification/get", "GetTask"]
    {
        seen.push(rig.caller.result(method, json!({"taskId": task["id"]})).await);
    }
    let seen = json!(seen).to_string() + &rig.server.dump().await + &rig.server.log();
    for secret in [token, credentials] {
        let hex: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
        assert!(!seen.contains(&secret) && !seen.contains(&hex));
    }
}

#[tokio::test]
async fn a_config_pointed_elsewhere_leaves_its_credentials_behind() {
    let (rig, first, second) = (Rig::echo().await, Receiver::start().await, Receiver::start().await);
    let task = start_with_push(&rig.caller, json!({"id": "main", "url": first.url, "token": "for-the-first"})).await;
    settled(&rig).await;
    add_push(&rig.caller, &task, json!({"id": "main", "url": second.url})).await;
    let post = second.request(0).await;
    assert_eq!((post.header("authorization"), post.header("x-a2a-notification-token")), ("", ""));
}

#[tokio::test]
async fn deleting_a_config_ends_its_retries() {
    let (rig, receiver) = (Rig::echo().await, Receiver::answering(503).await);
    let task = start_with_push(&rig.caller, json!({"id": "main", "url": receiver.url})).await;
    attempted(&rig).await;
    rig.caller.result("DeleteTaskPushNotificationConfig", json!({"taskId": task["id"], "id": "main"})).await;
    assert!(deliveries(&rig).await.is_empty());
}

#[tokio::test]
async fn configs_on_a_finished_task_share_one_copy_of_it_which_goes_with_the_last() {
    let (rig, receiver) = (Rig::echo().await, Receiver::start().await);
    let task = rig.caller.send(message("Hi")).await;
    for round in 0..3 {
        for id in 0..10 {
            add_push(&rig.caller, &task, json!({"id": id.to_string(), "url": format!("{}/{round}", receiver.url)}))
                .await;
        }
        assert_eq!((settled(&rig).await.len(), receiver.count()), (10, 10 * (round + 1)));
    }
    let copies = "SELECT FROM webhook_payload UNION ALL SELECT FROM webhook_delivery WHERE payload IS NOT NULL";
    for id in 0..10 {
        assert_eq!(rig.server.rows(copies).await.len(), 1);
        rig.caller
            .result("DeleteTaskPushNotificationConfig", json!({"taskId": task["id"], "id": id.to_string()}))
            .await;
    }
    assert!(rig.server.rows(copies).await.is_empty());
    assert!(receiver.requests().iter().all(|post| answer(&post.json()["task"]) == "Hi"));
}
