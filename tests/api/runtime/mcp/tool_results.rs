//! What a model is told of each kind of result.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use portico::base::redact::Redactor;
use portico::runtime::mcp::ToolResult;
use serde_json::{Value, json};

use crate::support::assertions::assert_has;
use crate::support::mcp::Answer;
use crate::support::shop::{Shop, calling};

fn read(result: Value) -> ToolResult {
    ToolResult::read(&result.to_string(), &Redactor::new([]))
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// The header of a PNG, and padding.
fn png(width: u32, bytes: usize) -> String {
    let mut png = [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR".as_slice(), &width.to_be_bytes(), &1_u32.to_be_bytes()].concat();
    png.resize(bytes, 0);
    BASE64_STANDARD.encode(png)
}

fn image(data: &str) -> Value {
    json!({"type": "image", "mimeType": "image/jpeg", "data": data})
}

#[tokio::test]
async fn structured_content_and_the_text_beside_an_odd_block_reach_the_model() {
    let shop = Shop::open().await;
    let content = json!([text("Found 1 item."), {"type": "chart", "bars": [3]}, {"type": "audio", "data": "AAAA"}]);
    let result = json!({"content": content, "structuredContent": {"items": ["teapot"]}, "isError": null});
    let lines = [
        "Found 1 item.",
        r#"{"type":"chart","bars":[3]}"#,
        r#"[Content of the type "audio" was left out.]"#,
        r#"{"items":["teapot"]}"#,
    ];
    for answer in [Answer::Result(result.clone()), Answer::Streamed(result)] {
        shop.mcp.next(answer);
        shop.run(calling("lookup")).await;
        assert_eq!(shop.results(), [lines.join("\n")]);
    }
}

#[tokio::test]
async fn a_streamed_result_over_the_limit_is_named_as_that() {
    let shop = Shop::open().await;
    shop.mcp.next(Answer::Http(200, format!("data: {}\n\n", "x".repeat(4 << 20))));
    shop.run(calling("lookup")).await;
    assert_has(&shop.results()[0], "over the limit of 4194304 bytes. It may or may not");
}

#[test]
fn structured_content_is_said_once() {
    for (texts, structured, expected) in [
        (vec!["{\"b\": 2,\n \"a\": 1}"], json!({"a": 1, "b": 2}), "{\"b\": 2,\n \"a\": 1}"),
        (vec!["12 jars"], json!({"result": "12 jars"}), "12 jars"),
        (vec!["tea", "{\"a\": 1}"], json!({"result": ["tea", {"a": 1}]}), "tea\n{\"a\": 1}"),
        (vec!["3"], json!({"overdue": 3}), "3\n{\"overdue\":3}"),
        (vec!["Two."], json!([1, 2]), "Two.\n[1,2]"),
        (vec![], json!({"result": []}), "{\"result\":[]}"),
        (vec!["Done."], Value::Null, "Done."),
    ] {
        let content: Vec<Value> = texts.into_iter().map(text).collect();
        assert_eq!(read(json!({"content": content, "structuredContent": structured})).text, expected);
    }
    let crowded = read(json!({"content": [text(&"x".repeat(70_000))], "structuredContent": {"total": 3}}));
    assert!(crowded.text.ends_with("32 KiB.]\n{\"total\":3}"));
}

#[test]
fn content_in_another_shape_is_still_read() {
    let blob = json!({"type": "resource", "resource": {"uri": "a:b", "mimeType": "text/csv", "blob": "dGVh"}});
    for result in [json!({"content": "tea"}), json!({"content": text("tea")}), json!({"content": [blob]}), json!("tea")]
    {
        assert_eq!(read(result).text, "tea");
    }
    assert!(read(json!({"resultType": "input_required", "requestState": "a"})).failed);
}

#[test]
fn images_are_kept_under_their_true_type_and_one_that_is_left_out_is_named() {
    let small = png(1, 40);
    let embedded = json!({"type": "resource", "resource": {"uri": "a:b", "mimeType": "image/png", "blob": small}});
    let wrapped = format!("data:image/png;base64,{}\n{}", &small[..20], small[20..].trim_end_matches('='));
    let result = read(json!({"content": [text("Look:"), image(&small), embedded, image(&wrapped)]}));
    assert_eq!(result.text, "Look:\n[Image 1]\n[Image 2]\n[Image 3]");
    assert_eq!(json!(result.images), json!(vec![json!({"media_type": "image/png", "base64": small}); 3]));

    for (blocks, kept, cause) in [
        (vec![image(&BASE64_STANDARD.encode("<svg></svg> and more"))], 0, "not a PNG"),
        (vec![image("not base64!")], 0, "not a PNG"),
        (vec![image(&png(8001, 40))], 0, "8000 pixels"),
        (vec![image(&small); 9], 8, "8 images"),
        (vec![image(&png(1, (2 << 20) + 1)), image(&small)], 1, "2 MiB"),
    ] {
        let result = read(json!({"content": blocks}));
        assert_eq!(result.images.len(), kept);
        assert_has(&result.text, cause);
    }
}

#[test]
fn a_result_that_was_stored_without_images_still_reads() {
    let stored = json!({"text": "Done.", "failed": false});
    assert_eq!(json!(serde_json::from_value::<ToolResult>(stored.clone()).unwrap()), stored);
}
