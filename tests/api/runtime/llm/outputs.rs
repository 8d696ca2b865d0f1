//! Reports, and answers that fit a schema.

use serde_json::{Map, Value, json};

use crate::support::assertions::{assert_has, assert_state};
use crate::support::caller::{answer, message, status_text, streamed_answer};
use crate::support::model::{APIS, Api, Script};
use crate::support::rig::Rig;

fn total_schema() -> Value {
    json!({"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]})
}

fn data_of(task: &Value) -> &Value {
    &task["artifacts"][0]["parts"][1]["data"]
}

#[tokio::test]
async fn a_report_is_its_own_artifact_and_cannot_pass_for_the_answer() {
    let rig = Rig::llm().await;
    let report = |title| ("create_report", json!({"title": title, "content": "# Sales"}));
    rig.model.next(Script::opens().calls(&[report("Q3"), report("response"), ("create_report", json!({}))]));
    let task = rig.caller.send(message("Report")).await;
    assert_eq!(answer(&task), "Hello there.");
    let artifacts = task["artifacts"].as_array().unwrap();
    assert_eq!(artifacts.iter().map(|artifact| &artifact["name"]).collect::<Vec<_>>(), ["Q3", "Report", "response"]);
    assert_eq!(artifacts[0]["parts"], json!([{"text": "# Sales", "mediaType": "text/markdown"}]));
    assert_has(&rig.model.last_call().tool_results()[2], "Error: `content`");

    rig.model.next(Script::opens().calls(&[report("Q4")]));
    let chat = rig.tenant.owner.post(&format!("/agents/{}/chat", rig.slug), json!({"text": "Report"})).await;
    assert_eq!(chat.expect(200)["reports"][0]["name"], "Q4");
}

#[tokio::test]
async fn with_a_schema_the_answer_is_also_a_data_part() {
    for api in APIS {
        let rig = Rig::speaking(api).await;
        rig.change_runtime(json!({"output_schema": total_schema()})).await;
        rig.model.next(Script::says("```json\n{\"total\":").then(" 3}\n```"));
        let task = rig.caller.send(message("Total?")).await;
        assert_eq!((answer(&task).as_str(), data_of(&task)), ("{\"total\":3}", &json!({"total": 3})));
        let call = rig.model.last_call();
        assert_has(&call.system(), "\"total\"");
        assert_eq!(call.body["response_format"]["json_schema"]["schema"] == total_schema(), api == Api::OpenAi);
        assert_eq!(call.body["text"]["format"]["schema"] == total_schema(), api == Api::Responses);
    }
}

#[tokio::test]
async fn an_answer_that_does_not_fit_is_asked_for_again_but_not_for_ever() {
    let rig = Rig::llm().await;
    rig.change_runtime(json!({"output_schema": total_schema()})).await;
    rig.model.next(Script::says("{\"total\": \"three\"}"));
    rig.model.next(Script::says("{\"total\": 3}"));
    let events = rig.caller.stream("SendStreamingMessage", json!({"message": message("Total?")})).await.rest().await;
    assert_eq!(streamed_answer(&events), "{\"total\":3}");
    assert_has(rig.model.last_call().dialogue().last().unwrap(), "/total");

    let task = rig.caller.send(message("Total?")).await;
    assert_has(status_text(&task), "INVALID_OUTPUT");
    assert_eq!(rig.model.calls().len(), 2 + 3);
}

#[tokio::test]
async fn a_recursive_schema_is_checked_at_every_depth() {
    let rig = Rig::llm().await;
    let schema = json!({"type": "object", "properties": {"parts": {"type": "array", "items": {"$ref": "#"}}}});
    rig.change_runtime(json!({"output_schema": schema})).await;
    let tree = json!({"parts": [{"parts": [{}]}]});
    rig.model.next(Script::says(&json!({"parts": [{"parts": [1]}]}).to_string()));
    rig.model.next(Script::says(&tree.to_string()));
    assert_eq!(data_of(&rig.caller.send(message("Tree?")).await), &tree);
}

#[tokio::test]
async fn a_schema_that_refers_only_to_itself_does_not_stop_the_server() {
    let rig = Rig::llm().await;
    let path = format!("/agents/{}", rig.slug);
    let mut runtime = rig.tenant.owner.get(&path).await.expect(200)["runtime"].take();
    let pair = json!({"a": {"allOf": [{"$ref": "#/$defs/b"}]}, "b": {"anyOf": [{"$ref": "#/$defs/a"}]}});
    rig.model.always(Script::says("{}"));
    for schema in [json!({"$ref": "#"}), json!({"not": {"$ref": "#"}}), json!({"$defs": pair, "$ref": "#/$defs/a"})] {
        runtime["output_schema"] = schema;
        let status = rig.tenant.owner.patch(&path, json!({"runtime": runtime})).await.status;
        assert!([200, 400].contains(&status));
        rig.caller.send(message("Hi")).await;
    }
    for schema in [json!({"type": "nothing"}), json!({"$ref": format!("{}/schema.json", rig.model.url)})] {
        runtime["output_schema"] = schema;
        rig.tenant.owner.patch(&path, json!({"runtime": runtime})).await.expect(400);
    }
    rig.change_runtime(json!({"output_schema": null})).await;
    assert_state(&rig.caller.send(message("Hi")).await, "COMPLETED");
}

/// Each level is what `level` makes of a reference to the next.
pub fn doubling(depth: usize, level: impl Fn(Value) -> Value) -> Value {
    let next = |number: usize| json!({"$ref": format!("#/$defs/d{number}")});
    let mut levels: Map<String, Value> = (0..depth).map(|at| (format!("d{at}"), level(next(at + 1)))).collect();
    levels.insert(format!("d{depth}"), json!({"type": "string"}));
    json!({"$ref": "#/$defs/d0", "$defs": levels})
}

#[tokio::test]
async fn a_schema_that_doubles_forty_times_still_tells_what_fits() {
    let rig = Rig::llm().await;
    rig.change_runtime(json!({"output_schema": doubling(40, |next| json!({"anyOf": [next, next]}))})).await;
    rig.model.next(Script::says("1"));
    rig.model.next(Script::says("\"text\""));
    assert_eq!(data_of(&rig.caller.send(message("Go")).await), "text");
    assert_has(rig.model.last_call().dialogue().last().unwrap(), "it does not fit the schema");
}

#[tokio::test]
async fn a_schema_that_is_too_costly_for_any_value_is_refused_but_a_stored_one_blocks_no_edit() {
    let rig = Rig::llm().await;
    let path = format!("/agents/{}", rig.slug);
    let mut runtime = rig.tenant.owner.get(&path).await.expect(200)["runtime"].take();
    let patterns = (0..400).map(|number| json!({"pattern": format!("{number}[^a]{{9000}}")}));
    runtime["output_schema"] = json!({"allOf": Value::from_iter(patterns)});
    let refusal = rig.tenant.owner.patch(&path, json!({"runtime": runtime})).await.expect(400);
    assert_has(&refusal.to_string(), "too complex");

    let store = sqlx::query("UPDATE agent SET runtime = $1::jsonb, version = version + 1 WHERE slug = $2");
    store.bind(runtime.to_string()).bind(&rig.slug).execute(&mut rig.server.connect().await).await.unwrap();
    rig.change_runtime(json!({"instructions": "An edit that has nothing to do with the schema."})).await;
}

#[tokio::test]
async fn an_answer_that_is_too_costly_to_check_fails_its_task_at_once() {
    let rig = Rig::llm().await;
    // Each string takes the pattern as far as it may backtrack.
    rig.change_runtime(json!({"output_schema": {"items": {"anyOf": [{"pattern": r"^(a|aa)+\1(?=b)$"}, true]}}})).await;
    let strings: Vec<String> = (0..2000).map(|number| format!("{}{number}", "a".repeat(60))).collect();
    rig.model.always(Script::says(&json!(strings).to_string()));
    let task = rig.caller.send(message("Go")).await;
    assert_has(status_text(&task), "took over 3 s or 256 MiB");
    assert_eq!(rig.model.calls().len(), 1);
}

#[tokio::test]
async fn a_long_answer_fits_a_recursive_union() {
    let rig = Rig::llm().await;
    let node = json!({"$ref": "#/$defs/Node"});
    let children = json!({"anyOf": [{"type": "array", "items": node, "uniqueItems": true}, {"type": "null"}]});
    let properties = json!({"id": {"type": "string", "pattern": r"^(?!\.)[\w.]+$"}, "children": children});
    let definition = json!({"type": "object", "properties": properties, "additionalProperties": false});
    rig.change_runtime(json!({"output_schema": {"$ref": "#/$defs/Node", "$defs": {"Node": definition}}})).await;
    let leaves: Vec<Value> = (0..5000).map(|id| json!({"id": id.to_string(), "children": null})).collect();
    let tree = (0..25).fold(json!({"children": leaves}), |inner, _| json!({"children": [inner]}));
    rig.model.next(Script::says(&tree.to_string()));
    assert_eq!(data_of(&rig.caller.send(message("Tree?")).await), &tree);
}
