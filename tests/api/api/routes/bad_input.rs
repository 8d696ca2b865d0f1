//! Bad input to any management route gets a problem document, never a 500.

use serde_json::{Value, json};

use super::scene::{Cast, send};
use super::{Operation, document, operations, start, start_with_mail};
use crate::support::assertions::is_problem;
use crate::support::client::Reply;
use crate::support::server::Server;

async fn with_json_bodies(server: &Server) -> impl Iterator<Item = Operation> {
    operations(server)
        .await
        .into_iter()
        .filter(|operation| operation.is_strict() && operation.takes("application/json"))
}

#[track_caller]
fn assert_refused(reply: &Reply, naming: &str, case: &str) {
    let named = reply.body["detail"].as_str().is_some_and(|detail| detail.contains(naming));
    assert!(reply.status == 400 && is_problem(reply) && named, "{case}: {} {}", reply.status, reply.body);
}

#[track_caller]
fn assert_handled(reply: &Reply, case: &str) {
    assert!(reply.status < 300 || (reply.status < 500 && is_problem(reply)), "{case:.200}: {}", reply.body);
}

/// The top-level fields that the document gives a body, optional ones too.
fn fields(document: &Value, schema: &Value) -> Vec<String> {
    if let Some(reference) = schema["$ref"].as_str() {
        return fields(document, document.pointer(&reference[1..]).unwrap());
    }
    let alternatives = schema["oneOf"].as_array().into_iter().flatten().flat_map(|schema| fields(document, schema));
    schema["properties"].as_object().into_iter().flat_map(|own| own.keys().cloned()).chain(alternatives).collect()
}

#[tokio::test]
async fn an_unknown_field_is_refused_by_name_and_a_byte_order_mark_is_ignored() {
    let (server, _mail) = start_with_mail().await;
    let cast = Cast::new(&server).await;
    for operation in with_json_bodies(&server).await {
        let (client, (path, body)) = (cast.entitled_to(&operation), cast.scene(&cast.ours, &operation).request().await);
        let extended = body.replacen('{', r#"{"colour": null, "#, 1);
        assert_refused(&send(client, &operation, &path, extended).await, "colour", &operation.id);
        let marked = send(client, &operation, &path, format!("\u{feff}{body}")).await;
        assert!(marked.status < 300, "{}: {}", operation.id, marked.body);
    }
}

#[tokio::test]
async fn a_body_that_is_not_a_json_object_is_refused_with_the_cause() {
    let (server, _mail) = start_with_mail().await;
    let cast = Cast::new(&server).await;
    let deep = format!(r#"{{"name": {}}}"#, "[".repeat(10_000));
    let bodies: [(&[u8], &str); 8] = [
        (b"{\"name\": ", "JSON"),
        (b"name=Acme", "JSON"),
        (b"{} {}", "JSON"),
        (b"[]", "object"),
        (b"null", "object"),
        (b"{\"name\": \"caf\xe9\"}", "UTF-8"),
        (br#"{"name": "\ud83d"}"#, "surrogate"),
        (deep.as_bytes(), "64"),
    ];
    for operation in with_json_bodies(&server).await {
        let (client, (path, _)) = (cast.entitled_to(&operation), cast.scene(&cast.ours, &operation).request().await);
        for (body, cause) in bodies {
            assert_refused(&send(client, &operation, &path, body).await, cause, &operation.id);
        }
    }
}

#[tokio::test]
async fn an_array_in_place_of_an_object_is_refused_and_not_read_as_defaults() {
    let server = start().await;
    let client = server.platform_admin().await;
    let reply = client.put("/api/platform/channels/a2a", json!({"config": []})).await;
    assert_refused(&reply, "config", "the channel");
}

#[tokio::test]
async fn no_value_in_any_field_is_a_server_error() {
    let (server, _mail) = start_with_mail().await;
    let (cast, document) = (Cast::new(&server).await, document(&server).await);
    let awkward = json!([
        null, true, -1, 0.5, u32::MAX, i64::MAX, u64::MAX, 1e300, "", " ", "a\u{0}b", "\u{202e}名前 🦀", "é".repeat(9_000),
        "+262142-12-31T23:59:59Z", "9999-12-31T23:59:60-23:59", "99999999999999999999y",
        [], [null], ["a\u{0}b"], {}, {"a\u{0}b": 1}, {"kind": "llm"},
    ]);
    for operation in with_json_bodies(&server).await {
        let (client, mut request) = (cast.entitled_to(&operation), cast.scene(&cast.ours, &operation).request().await);
        let fields = fields(&document, &operation.spec["requestBody"]["content"]["application/json"]["schema"]);
        assert!(!fields.is_empty(), "{} documents no fields", operation.id);
        for field in fields {
            for value in awkward.as_array().unwrap() {
                let send_with_value = async |(path, body): &(String, String)| {
                    let mut body: Value = body.parse().unwrap();
                    body[&field] = value.clone();
                    send(client, &operation, path, body.to_string()).await
                };
                let mut reply = send_with_value(&request).await;
                // What can be done only once would otherwise refuse every later value unread.
                if reply.status == 409 {
                    request = cast.scene(&cast.ours, &operation).request().await;
                    reply = send_with_value(&request).await;
                }
                assert_handled(&reply, &format!("{} with {field} = {value}", operation.id));
            }
        }
    }
}

#[tokio::test]
async fn no_value_in_a_query_or_a_path_is_a_server_error() {
    let (server, _mail) = start_with_mail().await;
    let cast = Cast::new(&server).await;
    let long = "a".repeat(3_000);
    let awkward = ["%00", "%FF", "%", "-1", "0", "9223372036854775807", "'%22;", "%F0%9F%A6%80", "0000-01-01", &long];
    for operation in operations(&server).await.iter().filter(|operation| operation.is_strict()) {
        let (client, mut scene) = (cast.entitled_to(operation), cast.scene(&cast.ours, operation));
        let (path, body) = scene.request().await;
        for name in operation.parameters("query") {
            for value in awkward {
                let path = format!("{path}?{name}={value}");
                assert_handled(&send(client, operation, &path, "").await, &path);
            }
            assert_refused(&send(client, operation, &format!("{path}?{name}x=1"), "").await, &name, &operation.id);
        }
        for name in operation.ids() {
            let real = scene.get(&name).await;
            for value in awkward {
                let reply = send(client, operation, &path.replace(&real, value), body.clone()).await;
                assert!(
                    reply.status == 404 && is_problem(&reply),
                    "{} with {name} = {value:.20}: {reply:?}",
                    operation.id
                );
            }
        }
    }
}
