//! A grant's own limits, and the headers that tell a caller its rate limit.

use serde_json::{Value, json};

use crate::support::caller::{message, refusal};
use crate::support::client::Reply;
use crate::support::rig::{Rig, halfway};

async fn put(rig: &Rig, terms: Value) -> Reply {
    rig.tenant.owner.put(&format!("/agents/{}/grants/{}", rig.slug, rig.key_id), terms).await
}

fn allowance(reply: &Reply) -> (u16, &str, &str) {
    (reply.status, reply.header("ratelimit-limit"), reply.header("ratelimit-remaining"))
}

#[tokio::test]
async fn a_grants_rate_limit_holds_at_once_on_another_replica_and_replies_say_what_is_left() {
    let rig = Rig::echo().await;
    rig.configure(json!({"rate_limit": 50})).await;
    let replica = rig.server.replica().await;
    let caller = rig.caller.via(&replica.url);
    let send = async || caller.try_send(message("Hi")).await;
    assert_eq!(allowance(&send().await), (200, "50", "49"));
    assert_eq!(allowance(&caller.client.get("/tasks").await), (200, "50", "48"));

    put(&rig, json!({"rate_limit": 100})).await.expect(200);
    assert_eq!(allowance(&send().await), (200, "100", "97"));
    put(&rig, json!({"rate_limit": 3})).await.expect(200);
    let refused = send().await;
    assert_eq!(allowance(&refused), (429, "3", "0"));
    assert_eq!(refused.header("ratelimit-reset"), refused.header("retry-after"));
    let other = rig.tenant.key(&rig.slug).await.caller;
    assert_eq!(allowance(&other.try_send(message("Hi")).await), (200, "50", "49"));

    put(&rig, json!({"rate_limit": 0})).await.expect(200);
    let unlimited = send().await;
    assert!(unlimited.status == 200 && !unlimited.headers.contains_key("ratelimit-limit"));
    put(&rig, json!({"rate_limit": null})).await.expect(200);
    assert_eq!(send().await.header("ratelimit-limit"), "50");
}

#[tokio::test]
async fn a_grants_cap_on_tasks_takes_the_place_of_the_agents() {
    let rig = Rig::llm().await;
    rig.configure(json!({"max_tasks": 2})).await;
    rig.model.always(halfway());
    let start = async || rig.caller.try_start(message("Hi")).await;
    start().await.expect(200);
    put(&rig, json!({"max_tasks": 1})).await.expect(200);
    assert_eq!(refusal(start().await, 429), "TOO_MANY_TASKS");
    put(&rig, json!({"max_tasks": 3})).await.expect(200);
    start().await.expect(200);
    start().await.expect(200);
    assert_eq!(refusal(start().await, 429), "TOO_MANY_TASKS");
}

#[tokio::test]
async fn a_put_changes_only_what_it_names_and_an_empty_one_removes_the_budget() {
    let rig = Rig::echo().await;
    let terms = |grant: &Value| {
        json!(["monthly_budget_micros", "streaming", "rate_limit", "max_tasks"].map(|name| &grant[name]))
    };
    for (body, expected) in [
        (json!({"monthly_budget_micros": 5}), json!([5, "auto", null, null])),
        (json!({"streaming": "whole", "rate_limit": 7, "max_tasks": 2}), json!([5, "whole", 7, 2])),
        (json!({"monthly_budget_micros": 6}), json!([6, "whole", 7, 2])),
        (json!({}), json!([null, "whole", 7, 2])),
        (json!({"streaming": null, "max_tasks": null}), json!([null, "auto", 7, null])),
    ] {
        assert_eq!(terms(&put(&rig, body).await.expect(200)), expected);
        assert_eq!(terms(&rig.tenant.owner.items("/audit").await[0]["detail"]), expected);
    }
    for (field, value) in [("streaming", json!("all")), ("rate_limit", json!(-1)), ("max_tasks", json!(1u64 << 32))] {
        assert_eq!(put(&rig, json!({field: value})).await.expect(400)["field"], field);
    }
}
