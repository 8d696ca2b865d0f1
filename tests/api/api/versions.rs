//! A write that names the version which it read does not undo a change made since.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::assertions::refused;
use crate::support::caller::message;
use crate::support::channel::CHANNEL;
use crate::support::client::{Client, Reply};
use crate::support::mcp::Mcp;
use crate::support::receiver::Receiver;
use crate::support::rig::Rig;
use crate::support::tenant::text;
use crate::support::users::user_id;

async fn write(client: &Client, method: &Method, path: &str, tag: &str, body: &Value) -> Reply {
    Reply::to(client.request(method.clone(), path).header("if-match", tag).json(body)).await
}

/// Two people read the resource, and then each writes to it.
async fn second_write_is_refused(client: &Client, method: Method, path: &str, first: Value, second: Value) {
    let read = client.get(path).await.header("etag").to_owned();
    let saved = write(client, &method, path, &read, &first).await;
    let tag = saved.header("etag").to_owned();
    saved.expect(200);
    let after = client.get(path).await;
    assert_eq!(after.header("etag"), tag, "{path}");

    refused(write(client, &method, path, &read, &second).await, 412, "precondition_failed");
    assert_eq!(client.get(path).await.body, after.body, "{path}");
    write(client, &method, path, &format!("\"other\", W/{tag}"), &second).await.expect(200);
    write(client, &method, path, "*", &first).await.expect(200);
}

#[tokio::test]
async fn each_of_an_organizations_resources_refuses_a_stale_write() {
    let (rig, tools, receiver) = (Rig::llm().await, Mcp::start(&["find"]).await, Receiver::start().await);
    let (owner, slug, key) = (&rig.tenant.owner, &rig.slug, &rig.key_id);
    let provider = text(&owner.items("/providers").await[0]["id"]);
    let connector = text(&owner.post("/connectors", json!({"name": "C", "url": tools.url})).await.expect(201)["id"]);
    let base = text(&owner.post("/knowledge-bases", json!({"name": "B"})).await.expect(201)["id"]);
    let member = user_id(&rig.server, &rig.tenant.member(&rig.server, "member").await).await;
    owner.put("/approval-webhook", json!({"url": receiver.url})).await.expect(200);

    for path in [
        String::new(),
        format!("/agents/{slug}"),
        format!("/keys/{key}"),
        format!("/providers/{provider}"),
        format!("/connectors/{connector}"),
        format!("/knowledge-bases/{base}"),
    ] {
        second_write_is_refused(owner, Method::PATCH, &path, json!({"name": "One"}), json!({"name": "Two"})).await;
    }
    let with_token = |token: &str| json!({"url": receiver.url, "token": token});
    let ttl = |ttl: &str| json!({"enabled": false, "config": {"task_ttl": ttl}});
    for (method, path, first, second) in [
        (Method::PATCH, format!("/agents/{slug}/a2a"), json!({"max_tasks": 1}), json!({"max_tasks": 2})),
        (Method::PUT, format!("/agents/{slug}/grants/{key}"), json!({"max_tasks": 1}), json!({"max_tasks": 2})),
        (Method::PATCH, format!("/members/{member}"), json!({"role": "finance"}), json!({"role": "admin"})),
        (Method::PATCH, "/billing".into(), json!({"low_balance_micros": 1}), json!({"low_balance_micros": 2})),
        (Method::PUT, "/coordination".into(), json!({"default_agent": slug}), json!({})),
        (Method::PUT, "/channels/a2a".into(), ttl("1h"), ttl("2h")),
        (Method::PUT, "/approval-webhook".into(), with_token("one"), with_token("two")),
    ] {
        second_write_is_refused(owner, method, &path, first, second).await;
    }
}

#[tokio::test]
async fn the_platforms_settings_refuse_a_stale_write() {
    let rig = Rig::echo().await;
    let admin = rig.server.platform_admin().await;
    let free = json!({"input_micros_per_mtok": 0, "output_micros_per_mtok": 0});
    let prices = |micros: i64| json!({"run_micros": micros, "tool_call_micros": 0, "default_model": free});
    second_write_is_refused(&admin, Method::PUT, "/api/platform/prices", prices(1), prices(2)).await;
    let ttl = |ttl: &str| json!({"enabled": false, "config": {"task_ttl": ttl}});
    second_write_is_refused(&admin, Method::PUT, CHANNEL, ttl("1h"), ttl("2h")).await;
}

#[tokio::test]
async fn use_changes_no_version_and_a_revoked_grant_is_not_made_again() {
    let rig = Rig::echo().await;
    let (owner, grant) = (&rig.tenant.owner, format!("/agents/{}/grants/{}", rig.slug, rig.key_id));
    let tag = owner.get(&grant).await.header("etag").to_owned();
    rig.caller.send(message("Hello")).await;
    assert_eq!(owner.get(&grant).await.header("etag"), tag);

    write(owner, &Method::PUT, &grant, "no quotes", &json!({})).await.expect(412);
    owner.delete(&grant).await.expect(204);
    for tag in [tag.as_str(), "*"] {
        write(owner, &Method::PUT, &grant, tag, &json!({})).await.expect(412);
    }
    owner.get(&grant).await.expect(404);
    let key = owner.get(&format!("/keys/{}", rig.key_id)).await.expect(200);
    assert!(key["agents"] == json!([]) && key["last_used_at"].is_string(), "{key}");
}
