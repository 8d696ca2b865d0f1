//! Member chat, and the conversations of both sources.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::caller::{message, message_in};
use crate::support::client::{Client, Events, Reply};
use crate::support::model::Script;
use crate::support::rig::{HALF, RUN_FEE, Rig, WHOLE, halfway};
use crate::support::shop::{Shop, calling};
use crate::support::tenant::{Tenant, text};

async fn chat(member: &Client, slug: &str, body: Value) -> Reply {
    member.post(&format!("/agents/{slug}/chat"), body).await
}

async fn chat_halfway(rig: &Rig, member: &Client) -> Events {
    rig.model.next(halfway());
    let request = member.request(Method::POST, &format!("/agents/{}/chat", rig.slug));
    let mut events = Events::open(request.header("accept", "text/event-stream").json(&json!({"text": "Hi"}))).await;
    assert_eq!(events.next().await.unwrap().data["state"], "working");
    assert_eq!(events.next().await.unwrap().data["delta"], HALF);
    events
}

#[tokio::test]
async fn a_member_chats_over_several_turns_with_an_agent_that_is_not_exposed() {
    let rig = Rig::llm().await;
    rig.configure(json!({"enabled": false, "rate_limit": 1})).await;
    let member = rig.tenant.member(&rig.server, "member").await;
    let first = chat(&member, &rig.slug, json!({"text": "One"})).await.expect(200);
    assert_eq!((&first["state"], &first["text"]), (&json!("completed"), &json!("Hello there.")));

    let id = &first["conversation_id"];
    let second = chat(&member, &rig.slug, json!({"text": "Two", "conversation_id": id})).await.expect(200);
    assert_eq!((&second["conversation_id"], &member.items("/conversations").await[0]["id"]), (id, id));
    assert_eq!(rig.model.last_call().dialogue(), ["user: One", "assistant: Hello there.", "user: Two"]);
    assert_eq!(rig.tenant.charges().await, [RUN_FEE; 2]);
}

#[tokio::test]
async fn chat_streams_when_asked_to() {
    let rig = Rig::llm().await;
    let events = chat_halfway(&rig, &rig.tenant.owner).await;
    rig.model.last_call().release();

    let events = events.rest().await;
    let rest: String = events.iter().filter_map(|event| event.data["delta"].as_str()).collect();
    let last = &events.last().unwrap().data;
    assert_eq!(format!("{HALF}{rest}"), WHOLE);
    assert_eq!((&last["state"], &last["text"]), (&json!("completed"), &json!(WHOLE)));
}

#[tokio::test]
async fn a_failed_chat_says_why_and_an_unfunded_one_is_refused() {
    let rig = Rig::funded_with(RUN_FEE).await;
    rig.model.next(Script::refuses(401, "{}"));
    let failed = chat(&rig.tenant.owner, &rig.slug, json!({"text": "Hi"})).await.expect(200);
    assert!(failed["state"] == "failed" && text(&failed["message"]).contains("credentials"), "{failed}");
    assert_eq!(
        chat(&rig.tenant.owner, &rig.slug, json!({"text": "Hi"})).await.expect(400)["code"],
        "insufficient_funds"
    );
}

#[tokio::test]
async fn a_member_continues_only_their_own_conversation_with_that_agent() {
    let rig = Rig::echo().await;
    let (owner, member) = (&rig.tenant.owner, rig.tenant.member(&rig.server, "member").await);
    rig.caller.send(message("Outside")).await;
    chat(&member, &rig.slug, json!({"text": "Another member"})).await.expect(200);
    chat(owner, &rig.tenant.echo_agent().await, json!({"text": "Another agent"})).await.expect(200);

    let conversations = owner.items("/conversations").await;
    assert_eq!(conversations.len(), 3);
    for conversation in conversations {
        chat(owner, &rig.slug, json!({"text": "Hi", "conversation_id": conversation["id"]})).await.expect(404);
    }
}

#[tokio::test]
async fn only_its_author_and_owners_and_admins_read_a_chat() {
    let shop = Shop::gated().await;
    let author = shop.tenant.member(&shop.server, "member").await;
    let colleague = shop.tenant.member(&shop.server, "member").await;
    let admin = shop.tenant.member(&shop.server, "admin").await;
    shop.pause().await;
    shop.model.next(calling("refund"));
    let said = chat(&author, &shop.slug, json!({"text": "About my salary"})).await.expect(200);
    let conversation = format!("/conversations/{}", text(&said["conversation_id"]));
    let details = [
        format!("{conversation}/turns"),
        conversation,
        format!("/tasks/{}", text(&said["task_id"])),
        format!("/approvals/{}", text(&shop.pending().await[0]["id"])),
    ];

    let (both, outside_call) = (json!(["chat", "a2a"]), json!(["a2a"]));
    for (reader, sources, status) in [
        (&author, &both, 200),
        (&shop.tenant.owner, &both, 200),
        (&admin, &both, 200),
        (&colleague, &outside_call, 404),
    ] {
        for list in ["/conversations", "/tasks", "/approvals"] {
            let listed: Value = reader.items(list).await.iter().map(|item| item["source"].clone()).collect();
            assert_eq!(&listed, sources, "{list}");
        }
        for detail in &details {
            reader.get(detail).await.expect(status);
        }
    }
}

#[tokio::test]
async fn logging_out_closes_a_chat_stream() {
    let rig = Rig::llm().await;
    let events = chat_halfway(&rig, &rig.tenant.owner).await;
    rig.tenant.owner.at(&rig.server.url).post("/api/v1/auth/logout", json!({})).await.expect(204);
    assert_eq!(events.rest().await.pop().unwrap().data["problem"]["status"], 401);
}

#[tokio::test]
async fn conversations_are_listed_by_source_and_agent() {
    let rig = Rig::echo().await;
    let (owner, other_agent) = (&rig.tenant.owner, rig.tenant.echo_agent().await);
    rig.caller.send(message_in("c", "Sales\nin  May?")).await;
    rig.caller.send(message_in("c", "And June?")).await;
    chat(owner, &rig.slug, json!({"text": "From inside"})).await.expect(200);
    chat(owner, &other_agent, json!({"text": "To another"})).await.expect(200);

    for (query, expected) in [
        ("source=a2a".to_owned(), json!([["a2a", "A2A · Sales in May?"]])),
        ("source=chat".to_owned(), json!([["chat", "To another"], ["chat", "From inside"]])),
        (format!("source=chat&agent={}", rig.slug), json!([["chat", "From inside"]])),
        (format!("source=a2a&agent={other_agent}"), json!([])),
    ] {
        let found = owner.items(&format!("/conversations?{query}")).await;
        assert_eq!(found.iter().map(|one| json!([one["source"], one["title"]])).collect::<Value>(), expected);
    }
    let (stranger, id) = (Tenant::new(&rig.server).await.owner, text(&owner.items("/conversations").await[0]["id"]));
    assert!(stranger.items("/conversations").await.is_empty());
    stranger.get(&format!("/conversations/{id}/turns")).await.expect(404);
}

#[tokio::test]
async fn a_conversation_is_deleted_only_at_rest_and_its_charges_stay() {
    let rig = Rig::llm().await;
    let (task, call) = rig.start_halfway(message_in("c", "Forget me")).await;
    let path = format!("/conversations/{}", text(&rig.tenant.owner.items("/conversations").await[0]["id"]));
    rig.tenant.owner.delete(&path).await.expect(409);
    call.release();
    rig.caller.at_rest(&task).await;

    rig.tenant.owner.delete(&path).await.expect(204);
    assert!(!rig.server.dump().await.contains("Forget me"));
    assert_eq!(rig.tenant.charges().await, [RUN_FEE]);
    rig.caller.send(message_in("c", "Hi")).await;
    assert_eq!(rig.model.last_call().dialogue(), ["user: Hi"]);
}

#[tokio::test]
async fn removing_a_member_cancels_their_chat() {
    let rig = Rig::llm().await;
    let member = rig.tenant.member(&rig.server, "member").await;
    let events = chat_halfway(&rig, &member).await;
    let id = text(&rig.tenant.owner.items("/conversations").await[0]["caller"]);
    rig.tenant.owner.delete(&format!("/members/{id}")).await.expect(204);

    assert_eq!(rig.turns().await[0]["state"], "canceled");
    events.rest().await;
    rig.model.last_call().hung_up().await;
}

#[tokio::test]
async fn a_turn_is_followed_again_from_its_start_at_no_charge() {
    let rig = Rig::llm().await;
    let owner = &rig.tenant.owner;
    drop(chat_halfway(&rig, owner).await);
    let path = format!("/agents/{}/chat/{}", rig.slug, text(&owner.items("/tasks").await[0]["id"]));

    let live = Events::open(owner.request(Method::GET, &path)).await;
    rig.model.last_call().release();
    for events in [live.rest().await, Events::open(owner.request(Method::GET, &path)).await.rest().await] {
        let deltas: String = events.iter().filter_map(|event| event.data["delta"].as_str()).collect();
        assert_eq!((deltas.as_str(), &events.last().unwrap().data["state"]), (WHOLE, &json!("completed")));
    }
    assert_eq!(rig.tenant.charges().await, [RUN_FEE]);
}

#[tokio::test]
async fn a_retried_answer_is_the_same_turn_and_may_choose_nothing() {
    let rig = Rig::llm().await;
    let owner = &rig.tenant.owner;
    let question = json!({"question": "Toppings?", "choices": ["Ham", "Egg"], "multiple": true});
    rig.model.next(Script::opens().calls(&[("ask_user", json!({"questions": [question]}))]));
    let asked = chat(owner, &rig.slug, json!({"text": "Pizza", "structured": true})).await.expect(200);
    let answering = |id: &Value| {
        let response = json!({"type": "ask_user_response", "id": id, "answers": [{"answer": []}]});
        json!({"text": "None", "conversation_id": asked["conversation_id"], "structured": true, "response": response})
    };

    let misfit = chat(owner, &rig.slug, answering(&json!("another"))).await.expect(400);
    assert!(misfit["field"] == "response" && !text(&misfit["detail"]).contains("kagent"), "{misfit}");
    let (retrying, answer) = (owner.with_header("x-request-id", "once"), answering(&asked["request"]["id"]));
    let first = chat(&retrying, &rig.slug, answer.clone()).await.expect(200);
    assert!(rig.model.last_call().dialogue().last().unwrap().contains("None of these"));
    assert_eq!(chat(&retrying, &rig.slug, answer.clone()).await.expect(200), first);
    assert_eq!(chat(owner, &rig.slug, answer).await.expect(400)["field"], "response");
    assert_eq!(rig.tenant.charges().await, [RUN_FEE; 2]);
}
