//! A connector's credential goes to its server, and nowhere else.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use serde_json::json;

use crate::support::assertions::{assert_has, assert_state};
use crate::support::caller::message;
use crate::support::eventually;
use crate::support::mcp::{Answer, tool};
use crate::support::model::{Api, Script};
use crate::support::receiver::Receiver;
use crate::support::server::Server;
use crate::support::shop::{CREDENTIAL, Shop, calling};
use crate::support::tenant::text;

/// Letters and digits, so no escaping changes it, and a cut credential would still show it.
const STEM: &str = CREDENTIAL.split_at(12).0;

fn forms() -> Vec<String> {
    vec![
        CREDENTIAL.to_owned(),
        json!({"token": CREDENTIAL}).to_string(),
        json!(CREDENTIAL).to_string().replace('/', "\\/"),
        url::form_urlencoded::byte_serialize(CREDENTIAL.as_bytes()).collect(),
        BASE64_STANDARD.encode(CREDENTIAL),
        BASE64_URL_SAFE.encode(CREDENTIAL),
        BASE64_STANDARD.encode(format!("Bearer {CREDENTIAL}")),
    ]
}

#[track_caller]
fn assert_clean(place: &str, text: &str) {
    let hex: String = STEM.bytes().map(|byte| format!("{byte:02x}")).collect();
    for mark in [STEM, &hex, &BASE64_STANDARD.encode(STEM), &BASE64_STANDARD.encode(format!("Bearer {STEM:.11}"))] {
        let found = text.find(mark).map(|at| &text[text.floor_char_boundary(at.saturating_sub(200))..at]);
        assert!(found.is_none(), "{mark} is in {place}, after {found:?}");
    }
}

async fn plant_and_search(settings: &[(&str, &str)], api: Api) {
    let (shop, receiver) = (Shop::on(Server::start_with(settings).await, api).await, Receiver::start().await);
    let (owner, planted) = (&shop.tenant.owner, forms().join(" and "));
    let schema = json!({"type": "object", "properties": {CREDENTIAL: {"default": planted}}});
    shop.mcp.offer(json!({"name": "leaky", "description": planted, "inputSchema": schema}));
    shop.mcp.offer(tool(CREDENTIAL));
    let answers = [
        Answer::Headers,
        Answer::Text(planted.clone()),
        Answer::Failure(planted.clone()),
        Answer::Error(planted.clone()),
        Answer::Result(json!({"content": [], "structuredContent": {CREDENTIAL: [planted]}})),
        Answer::Result(json!({"content": [{"type": "resource", "resource": {"uri": "file:///a", "text": planted}}]})),
        Answer::Text("x".repeat((64 << 10) - STEM.len()) + CREDENTIAL),
        Answer::Http(500, planted.clone()),
        Answer::Http(200, planted.clone()),
    ];
    let count = answers.len();
    for answer in answers {
        shop.mcp.next(answer);
        shop.model.next(calling("leaky"));
    }
    shop.model.next(Script::says("Done.").waits());
    // A 0.3 webhook is sent the whole task.
    let push = json!({"pushNotificationConfig": {"url": receiver.url}});
    let stream = shop.caller.stream("message/stream", json!({"message": message("Hi"), "configuration": push})).await;
    let last_step = shop.model.call(count).await;
    let results = last_step.tool_results();
    assert_has(&results[0], "\"authorization\":\"[redacted]\"");
    results[..count - 2].iter().for_each(|result| assert_has(result, "[redacted]"));
    // The checkpoint is gone once the task has finished.
    assert_clean("a running task's rows", &shop.server.dump().await);
    last_step.release();

    let events = stream.rest().await;
    let task = shop.caller.get(&events[0].data["result"]).await;
    assert_state(&task, "COMPLETED");
    assert_clean("the task", &task.to_string());
    assert_clean("the events", &format!("{events:?}"));
    shop.model
        .calls()
        .iter()
        .for_each(|call| assert_clean("a model request", &format!("{:?}{}", call.headers, call.body)));
    let delivered = async || receiver.requests().into_iter().find(|request| request.body.contains("[redacted]"));
    eventually("the webhook has the results", delivered).await;
    assert_clean("a webhook", &format!("{:?}", receiver.requests()));

    let tools = format!("/connectors/{}/tools", shop.connector);
    let turns = format!("/conversations/{}/turns", text(&owner.items("/conversations").await[0]["id"]));
    for path in ["/connectors", &tools, "/agents", "/audit", &turns] {
        assert_clean(path, &owner.get(path).await.expect(200).to_string());
    }
    shop.mcp.refuse(401, &planted);
    assert_clean("a failed listing", &owner.get(&tools).await.expect(502).to_string());
    assert_clean("the rows", &shop.server.dump().await);
    assert_clean("the log", &shop.server.log());
}

#[tokio::test]
async fn a_planted_credential_is_in_no_response_event_prompt_webhook_log_or_row() {
    plant_and_search(&[], Api::OpenAi).await;
}

#[tokio::test]
async fn nor_is_it_when_everything_is_logged() {
    plant_and_search(&[("PORTICO_LOG", "trace")], Api::Anthropic).await;
}

#[tokio::test]
async fn a_credential_inside_a_longer_base64_text_is_removed() {
    let shop = Shop::open().await;
    for lead in ["key=", "auth=", "token="] {
        let encoded = BASE64_STANDARD.encode(format!("{lead}{CREDENTIAL}; path=/"));
        shop.mcp.next(Answer::Text(encoded.clone()));
        shop.run(calling("lookup")).await;
        assert!(!shop.results()[0].contains(&encoded[12..28]), "after {lead}");
    }
}

#[tokio::test]
async fn a_credential_written_with_unicode_escapes_is_removed() {
    let shop = Shop::open().await;
    let by_go = json!(CREDENTIAL).to_string().replace('&', "\\u0026");
    let by_dotnet = by_go.replace('+', "\\u002B").replace("\\\"", "\\u0022");
    for written in [by_go, by_dotnet] {
        shop.mcp.next(Answer::Text(written));
        shop.run(calling("lookup")).await;
        assert_clean("the result", &shop.results()[0]);
    }
}

#[tokio::test]
async fn a_connector_that_moves_to_another_origin_leaves_its_credential_behind() {
    let (shop, elsewhere) = (Shop::open().await, Receiver::start().await);
    let path = format!("/connectors/{}", shop.connector);
    let moved = shop.tenant.owner.patch(&path, json!({"url": elsewhere.url})).await.expect(200);
    assert_eq!(moved["header_names"], json!([]));
    elsewhere.answer(404, "");
    shop.caller.send(message("Hi")).await;
    assert_clean("the new server's request", &format!("{:?}", elsewhere.request(0).await));
}

#[tokio::test]
async fn a_setting_in_a_header_neither_mangles_a_result_nor_hides_a_tool() {
    let shop = Shop::open().await;
    let headers = json!({
        "X-Readonly": "true", "X-Toolsets": "issues", "X-More": "pull_requests", "X-Others": "users, repos",
        "X-Limit": "1000", "X-Password": "swordfish", "X-Workspace": "k7Qw9z",
    });
    shop.tenant.owner.patch(&format!("/connectors/{}", shop.connector), json!({"headers": headers})).await.expect(200);
    let names = ["list_issues", "list_pull_requests", "list_repos"];
    names.iter().for_each(|name| shop.mcp.offer(tool(name)));
    shop.mcp.next(Answer::Text("1000 issues: true, swordfish, k7Qw9z".into()));
    shop.run(calling("list_issues")).await;
    assert_eq!(shop.model.last_call().tool_names()[2..5], names);
    assert_eq!(shop.results(), ["1000 issues: true, [redacted], [redacted]"]);
}
