//! Whatever a caller sends gets a clear answer, and text is kept exactly or refused by name.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::caller::{answer, envelope, message, message_in, message_of, refusal, streamed_answer};
use crate::support::client::Reply;
use crate::support::rig::Rig;

const MAX_BODY: usize = 4 << 20;

async fn post(rig: &Rig, body: impl Into<reqwest::Body>) -> Reply {
    Reply::to(rig.caller.client.request(Method::POST, "").header("content-type", "application/json").body(body)).await
}

/// A send whose one part is this JSON text.
fn send_with(part: &str) -> String {
    envelope("SendMessage", json!({"message": message_of(json!(["PART"]))})).to_string().replace("\"PART\"", part)
}

#[track_caller]
fn assert_names(error: &Value, code: i64, words: &str) {
    assert!(error["code"] == code && error["message"].as_str().unwrap().contains(words), "{words}: {error}");
}

#[tokio::test]
async fn a_broken_envelope_gets_json_rpcs_own_codes() {
    let rig = Rig::echo().await;
    let cases: [(&[u8], i64); 12] = [
        (b"", -32700),
        (b"{\"jsonrpc\": ", -32700),
        (b"{} {}", -32700),
        (b"{\"id\": \"\xff\"}", -32700),
        (b"{\"id\": 1e999}", -32700),
        (b"null", -32600),
        (br#"[{"jsonrpc": "2.0", "id": 1, "method": "ListTasks"}]"#, -32600),
        (br#"{"jsonrpc": "1.0", "id": 1, "method": "ListTasks"}"#, -32600),
        (br#"{"jsonrpc": "2.0", "id": {}, "method": "ListTasks"}"#, -32600),
        (br#"{"jsonrpc": "2.0", "id": 1, "method": 7}"#, -32600),
        (br#"{"jsonrpc": "2.0", "id": 1, "method": "listtasks"}"#, -32601),
        (br#"{"jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": ["x"]}"#, -32602),
    ];
    for (body, code) in cases {
        assert_eq!(post(&rig, body).await.expect(200)["error"]["code"], code, "{}", String::from_utf8_lossy(body));
    }
}

#[tokio::test]
async fn a_bad_message_is_refused_by_the_name_of_its_field_and_leaves_nothing() {
    let rig = Rig::echo().await;
    for (field, value) in [
        ("messageId", json!(null)),
        ("messageId", json!(7)),
        ("messageId", json!("x".repeat(2000))),
        ("role", json!("ROLE_AGENT")),
        ("role", json!("system")),
        ("contextId", json!("a\0b")),
        ("contextId", json!("x".repeat(2000))),
        ("metadata", json!([])),
        ("parts", json!([])),
        ("parts", json!("Hi")),
        ("parts", json!([{}])),
        ("parts", json!([{"text": 7}])),
        ("parts", json!([{"text": "Hi", "raw": "AAAA"}])),
        ("parts", json!([{"kind": "file", "text": "Hi"}])),
        ("parts", json!([{"raw": "not base64!"}])),
    ] {
        let mut bad = message("Hi");
        bad[field] = value;
        assert_names(&rig.caller.error("SendMessage", json!({"message": bad})).await, -32602, field);
    }
    assert!(rig.tenant.charges().await.is_empty() && rig.tenant.owner.items("/conversations").await.is_empty());
}

#[tokio::test]
async fn any_text_is_kept_exactly_everywhere_it_is_shown() {
    let rig = Rig::echo().await;
    let every_plane: String = (0..=0x10ffff).step_by(257).filter_map(char::from_u32).collect();
    for text in
        ["\0", "a\0b \\u0000", "\r\n\ndata: x\n\n", "\u{feff}\u{ffff}\u{2028}\u{202e}", "e\u{301}é", &every_plane]
    {
        let parts = json!([{"text": text, "filename": text, "metadata": {text: text}}, {"data": {text: [text]}}]);
        let sent = json!({"messageId": text.chars().take(50).collect::<String>(), "role": "ROLE_USER", "parts": parts});
        let events = rig.caller.stream("SendStreamingMessage", json!({"message": sent})).await.rest().await;
        assert_eq!(streamed_answer(&events), text);

        let task = rig.caller.get(&events[0].data["result"]["task"]).await;
        assert_eq!((&task["artifacts"][0]["parts"], &task["history"][0]["messageId"]), (&parts, &sent["messageId"]));
        assert_eq!(rig.turns().await[0]["request"], parts);
        let said = json!({"text": format!(".{text}")});
        let chat = rig.tenant.owner.post(&format!("/agents/{}/chat", rig.slug), said.clone()).await.expect(200);
        assert_eq!(chat["text"], said["text"]);
    }
}

#[tokio::test]
async fn a_nul_is_remembered_in_a_conversation() {
    let rig = Rig::llm().await;
    rig.caller.send(message_in("c", "a\0b")).await;
    rig.caller.send(message_in("c", "Again")).await;
    assert_eq!(rig.model.last_call().dialogue(), ["user: a\0b", "assistant: Hello there.", "user: Again"]);
}

#[tokio::test]
async fn half_of_a_surrogate_pair_is_refused_by_name_and_a_whole_pair_is_read() {
    let rig = Rig::echo().await;
    for text in [r"\ud83d", r"\ude42", r"\ud83d x", r"\ud83d\u0041", r"\ud83d\n"] {
        let reply = post(&rig, send_with(&format!(r#"{{"text": "{text}"}}"#))).await.expect(200);
        assert_names(&reply["error"], -32700, "surrogate");
    }
    let whole = post(&rig, send_with(r#"{"text": "\ud83d\ude42"}"#)).await.expect(200);
    assert_eq!(answer(&whole["result"]["task"]), "🙂");
}

#[tokio::test]
async fn nesting_is_kept_up_to_the_limit_and_refused_past_it() {
    let rig = Rig::echo().await;
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let send = async |depth| post(&rig, send_with(&format!(r#"{{"data": {}}}"#, nested(depth)))).await.expect(200);
    // The envelope, its params, the message, its parts and the part are five levels.
    let task = rig.caller.get(&send(59).await["result"]["task"]).await;
    assert_eq!(task["artifacts"][0]["parts"][0]["data"].to_string(), nested(59));
    assert_eq!(rig.turns().await[0]["reply"][0]["data"].to_string(), nested(59));
    for depth in [60, 200_000] {
        assert_names(&send(depth).await["error"], -32700, "64");
    }
}

#[tokio::test]
async fn a_body_of_four_mib_is_served_and_one_byte_more_is_413() {
    let rig = Rig::echo().await;
    let room = MAX_BODY - send_with(r#"{"text":""}"#).len();
    let body = |bytes| send_with(&format!(r#"{{"text":"{}"}}"#, "x".repeat(bytes)));
    let task = post(&rig, body(room)).await.expect(200)["result"]["task"].take();
    assert_eq!(answer(&rig.caller.get(&task).await).len(), room);

    // In chunks, the server learns the size only by reading.
    let chunked = reqwest::Body::wrap_stream(futures_util::stream::iter([Ok::<_, std::io::Error>(body(room + 1))]));
    let reply = post(&rig, chunked).await;
    assert!(reply.body["error"]["message"].as_str().unwrap().contains("4 MiB"));
    assert_eq!(refusal(reply, 413), "BODY_TOO_LARGE");
    assert_eq!(rig.tenant.charges().await.len(), 1);
}

#[tokio::test]
async fn a_missing_key_or_too_large_a_length_is_refused_before_the_body_arrives() {
    let rig = Rig::echo().await;
    let anonymous = rig.tenant.endpoint(&rig.slug);
    for (client, length, status) in
        [(&anonymous, 100, 401), (&anonymous, MAX_BODY + 1, 401), (&rig.caller.client, MAX_BODY + 1, 413)]
    {
        let never = reqwest::Body::wrap_stream(futures_util::stream::pending::<std::io::Result<String>>());
        refusal(Reply::to(client.request(Method::POST, "").header("content-length", length).body(never)).await, status);
    }
}

/// The JSON pointer of every value under `at`.
fn pointers(value: &Value, at: &str) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(name, child)| (name.replace('/', "~1"), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
        _ => Vec::new(),
    };
    let below = children.into_iter().flat_map(|(name, child)| pointers(child, &format!("{at}/{name}")));
    below.chain([at.to_owned()]).collect()
}

#[tokio::test]
async fn no_value_in_any_field_is_a_server_error() {
    let rig = Rig::llm().await;
    let id = rig.caller.send(message("Hi")).await["id"].take();
    let parts = json!([
        {"text": "Hi", "mediaType": "text/plain", "metadata": {}},
        {"kind": "file", "file": {"bytes": "SGk=", "name": "a.txt"}},
        {"data": {}},
    ]);
    let message = json!({
        "messageId": "m", "contextId": "c", "taskId": "", "role": "user", "parts": parts,
        "metadata": {"portico/model": "small"}, "extensions": ["e"], "referenceTaskIds": ["r"],
    });
    let send = json!({"message": message, "configuration": {"historyLength": 1, "blocking": true}});
    let list = json!({
        "contextId": "c", "status": "TASK_STATE_COMPLETED", "pageSize": 5, "pageToken": "", "historyLength": 1,
        "statusTimestampAfter": "2020-01-01T00:00:00Z", "includeArtifacts": true,
    });
    let get = json!({"id": id, "historyLength": 1});
    let values = json!([null, true, -1, 1e300, u64::MAX, "", "\0", "é".repeat(600), [], [null], {"\0": "\0"}]);

    for (method, params) in [("message/send", send), ("ListTasks", list), ("GetTask", get)] {
        let call = envelope(method, params);
        assert!(rig.caller.client.post("", call.clone()).await.expect(200).get("result").is_some());
        for pointer in pointers(&call, "") {
            for value in values.as_array().unwrap() {
                let mut call = call.clone();
                *call.pointer_mut(&pointer).unwrap() = value.clone();
                let reply = rig.caller.client.post("", call).await;
                assert_eq!(reply.status, 200, "{method} {pointer} = {value}: {}", reply.body);
            }
        }
    }
}

#[tokio::test]
async fn a_bad_chat_body_is_a_400_that_names_the_field() {
    let rig = Rig::echo().await;
    for (body, field) in [
        (json!({}), "text"),
        (json!({"text": " \n"}), "text"),
        (json!({"text": 7}), "text"),
        (json!({"text": "Hi", "conversation_id": "first"}), "conversation_id"),
        (json!({"text": "Hi", "colour": "red"}), "colour"),
    ] {
        let problem = rig.tenant.owner.post(&format!("/agents/{}/chat", rig.slug), body).await.expect(400);
        assert!(problem["detail"].as_str().unwrap().contains(field), "{problem}");
    }
}
