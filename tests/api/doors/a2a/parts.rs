//! Text, data and file parts.

use serde_json::{Value, json};

use crate::support::caller::{message_of, state};
use crate::support::model::Api;
use crate::support::rig::Rig;

fn every_kind() -> Value {
    json!([
        {"text": "One"},
        {"text": "Two", "metadata": {"lang": "en"}},
        {"data": {"total": 12.5, "rows": [1, null, "x"]}},
        {"raw": "AAEC/w==", "filename": "blob.bin", "mediaType": "application/octet-stream"},
        {"url": "https://files.test/report.pdf", "mediaType": "application/pdf"},
    ])
}

fn every_kind_in_0_3() -> Value {
    json!([
        {"kind": "text", "text": "One"},
        {"kind": "text", "text": "Two", "metadata": {"lang": "en"}},
        {"kind": "data", "data": {"total": 12.5, "rows": [1, null, "x"]}},
        {"kind": "file", "file": {"bytes": "AAEC/w==", "name": "blob.bin", "mimeType": "application/octet-stream"}},
        {"kind": "file", "file": {"uri": "https://files.test/report.pdf", "mimeType": "application/pdf"}},
    ])
}

#[tokio::test]
async fn every_kind_of_part_reads_the_same_in_both_versions() {
    let rig = Rig::echo().await;
    for parts in [every_kind(), every_kind_in_0_3()] {
        let task = rig.caller.send(message_of(parts)).await;
        assert_eq!(task["artifacts"][0]["parts"], every_kind());
        assert_eq!(rig.caller.get(&task).await["history"][0]["parts"], every_kind());
        let old = rig.caller.result("tasks/get", json!({"id": task["id"]})).await;
        assert_eq!(old["artifacts"][0]["parts"], every_kind_in_0_3());
        assert_eq!(rig.turns().await[0]["reply"], every_kind());
    }
}

#[tokio::test]
async fn empty_and_unusual_parts_are_stored_as_they_came() {
    let rig = Rig::echo().await;
    for part in [
        json!({"text": ""}),
        json!({"raw": ""}),
        json!({"data": null}),
        json!({"data": {}}),
        json!({"data": [1, [2]]}),
        json!({"data": "text"}),
        json!({"data": {"big": u64::MAX, "least": i64::MIN, "small": 5e-324, "tenth": 0.1}}),
    ] {
        let task = rig.caller.send(message_of(json!([part]))).await;
        assert_eq!(rig.caller.get(&task).await["artifacts"][0]["parts"], json!([part]));
    }
}

#[tokio::test]
async fn a_media_type_that_the_agent_cannot_take_is_refused_and_free() {
    let rig = Rig::llm().await;
    for part in [
        json!({"raw": "AAAA", "mediaType": "audio/mpeg"}),
        json!({"raw": "AAAA", "filename": "archive.zip"}),
        json!({"kind": "file", "file": {"bytes": "AAAA", "mimeType": "video/mp4"}}),
    ] {
        for method in ["SendMessage", "message/stream"] {
            let error = rig.caller.error(method, json!({"message": message_of(json!([{"text": "Hi"}, part]))})).await;
            assert_eq!(error["code"], -32005);
            let text = error["message"].as_str().unwrap();
            assert!(text.contains("parts[1]") && text.contains("text/plain"), "{text}");
        }
    }
    assert!(rig.model.calls().is_empty() && rig.tenant.charges().await.is_empty());
}

#[tokio::test]
async fn a_model_is_given_data_and_text_files_as_text() {
    let rig = Rig::llm().await;
    let file = json!({"raw": "YSxiCjEsMg==", "filename": "sales.csv", "mediaType": "Text/CSV; charset=utf-8"});
    let task = rig.caller.send(message_of(json!([{"data": {"quarter": 3}}, file]))).await;

    assert_eq!(state(&task), "COMPLETED");
    let said = &rig.model.last_call().dialogue()[0];
    assert!([r#"{"quarter":3}"#, "sales.csv", "a,b\n1,2"].iter().all(|piece| said.contains(piece)), "{said}");
}

#[tokio::test]
async fn a_text_file_that_is_not_text_is_refused_by_name() {
    let rig = Rig::llm().await;
    let message = message_of(json!([{"raw": "gIGC", "mediaType": "text/plain"}]));
    let error = rig.caller.error("SendMessage", json!({"message": message})).await;
    assert_eq!(error["code"], -32602);
    assert!(error["message"].as_str().unwrap().contains("UTF-8"), "{error}");
}

#[tokio::test]
async fn an_image_reaches_each_api_in_its_own_form() {
    for (api, expected) in [
        (Api::OpenAi, json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw=="}})),
        (
            Api::Responses,
            json!({"type": "input_image", "image_url": "data:image/png;base64,iVBORw==", "detail": "auto"}),
        ),
        (
            Api::Anthropic,
            json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw=="}}),
        ),
    ] {
        let rig = Rig::speaking(api).await;
        rig.caller.send(message_of(json!([{"text": "See"}, {"raw": "iVBORw==", "mediaType": "image/png"}]))).await;
        assert_eq!(rig.model.last_call().messages().last().unwrap()["content"][1], expected);
    }
}
