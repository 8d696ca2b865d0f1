//! The tool loop.

use serde_json::json;

use crate::support::assertions::{assert_has, assert_state};
use crate::support::caller::{answer, message, status_text, streamed_answer};
use crate::support::mcp::{Answer, CALL};
use crate::support::model::{APIS, Api, Script};
use crate::support::shop::{Shop, calling, effect, steps};
use crate::support::tenant::Tenant;

#[tokio::test]
async fn an_admin_lists_a_connectors_tools_or_learns_why_not() {
    let shop = Shop::open().await;
    let path = format!("/connectors/{}/tools", shop.connector);
    let tools = shop.tenant.owner.items(&path).await;
    assert_eq!(json!([tools[0]["name"], tools[1]["description"], tools.len()]), json!(["lookup", "Does refund.", 2]));
    assert_eq!(tools[0]["input_schema"]["properties"]["order"]["type"], "integer");
    Tenant::new(&shop.server).await.owner.get(&path).await.expect(404);

    let causes = [
        (401, "credentials"),
        (403, "credentials"),
        (404, "no MCP server"),
        (301, "a redirect (HTTP 301)"),
        (307, "a redirect (HTTP 307)"),
        (418, "HTTP 418"),
        (503, "HTTP 503"),
        (200, "as an MCP server does"),
    ];
    for (status, cause) in causes {
        // The words in the body must not decide the cause.
        shop.mcp.refuse(status, "<html>Connect: HTTP 401, AuthRequired, TooLarge");
        assert_has(&shop.tenant.owner.get(&path).await.expect(502).to_string(), cause);
    }
}

#[tokio::test]
async fn a_call_and_its_result_go_back_to_the_model_in_its_apis_shape() {
    for api in APIS {
        let shop = Shop::speaking(api).await;
        let task = shop.run(Script::says("Looking.").calls(&[("lookup", json!({"order": 7}))])).await;
        assert_state(&task, "COMPLETED");
        assert_eq!(answer(&task), "Looking.\n\nHello there.");
        assert_eq!(shop.mcp.effects(), [effect("lookup")]);

        let call = shop.model.last_call();
        assert_eq!(call.tool_names(), ["lookup", "refund", "ask_user", "create_report"]);
        let (offered, messages) = (&call.body["tools"][0], call.messages());
        let (schema, expected) = match api {
            Api::OpenAi => (
                &offered["function"]["parameters"],
                json!([
                    {"role": "assistant", "content": "Looking.", "tool_calls": [
                        {"id": "call_0_0", "type": "function", "function": {"name": "lookup", "arguments": "{\"order\":7}"}},
                    ]},
                    {"role": "tool", "tool_call_id": "call_0_0", "content": "lookup done"},
                ]),
            ),
            Api::Responses => (
                &offered["parameters"],
                json!([
                    {"type": "function_call", "call_id": "call_0_0", "name": "lookup", "arguments": "{\"order\":7}"},
                    {"type": "function_call_output", "call_id": "call_0_0", "output": "lookup done"},
                ]),
            ),
            Api::Anthropic => (
                &offered["input_schema"],
                json!([
                    {"role": "assistant", "content": [
                        {"type": "text", "text": "Looking."},
                        {"type": "tool_use", "id": "call_0_0", "name": "lookup", "input": {"order": 7}},
                    ]},
                    {"role": "user", "content": [
                        {
                            "type": "tool_result", "tool_use_id": "call_0_0", "content": "lookup done", "is_error": false,
                            "cache_control": {"type": "ephemeral"},
                        },
                    ]},
                ]),
            ),
        };
        assert_eq!(schema["properties"]["order"]["type"], "integer");
        assert_eq!(json!(messages[messages.len() - 2..]), expected);
    }
}

#[tokio::test]
async fn a_steps_calls_are_in_flight_together_and_their_results_keep_their_order() {
    for api in APIS {
        let shop = Shop::speaking(api).await;
        shop.mcp.hold(CALL);
        shop.model.next(calling("refund").calls(&[("lookup", json!({"order": 8}))]));
        let task = shop.caller.start(message("Both")).await;
        shop.mcp.has_had(2, CALL).await;
        shop.mcp.release();
        assert_state(&shop.caller.at_rest(&task).await, "COMPLETED");
        assert_eq!(shop.results(), ["refund done", "lookup done"]);
    }
}

#[tokio::test]
async fn tools_that_share_a_name_are_told_apart_and_the_others_keep_theirs() {
    let shop = Shop::open().await;
    let crm = shop.add("Our CRM", &["lookup", "notes.add", "notes/add"]).await;
    shop.run(calling("Our_CRM__lookup").calls(&[("notes_add_2", json!({"order": 7}))])).await;
    let call = shop.model.last_call();
    assert_eq!(call.tool_names()[..5], ["shop__lookup", "refund", "Our_CRM__lookup", "notes_add", "notes_add_2"]);
    assert_eq!(shop.results(), ["lookup done", "notes/add done"]);
    assert_eq!((shop.mcp.count(CALL), crm.count(CALL)), (0, 2));
}

#[tokio::test]
async fn the_step_limit_ends_a_loop_without_a_call_that_the_model_would_never_see() {
    let shop = Shop::open().await;
    shop.configure(json!({"max_steps": 3})).await;
    shop.model.always(calling("lookup"));
    let task = shop.caller.send(message("Loop")).await;
    assert_state(&task, "FAILED");
    assert_has(status_text(&task), "STEP_LIMIT");
    assert_eq!((shop.model.calls().len(), shop.mcp.count(CALL)), (3, 2));
}

#[tokio::test]
async fn the_tool_budget_counts_calls_across_steps_and_is_new_each_turn() {
    let shop = Shop::open().await;
    shop.change_runtime(json!({"tool_budget": 2})).await;
    shop.model.next(calling("lookup"));
    assert_state(&shop.run(calling("lookup").calls(&[("refund", json!({}))])).await, "COMPLETED");
    assert_eq!(shop.mcp.effects(), [effect("lookup"), effect("lookup")]);
    assert_has(&shop.results()[2], "Error: The tool budget of 2");
    shop.run(calling("refund")).await;
    assert_eq!(shop.results(), ["refund done"]);
}

#[tokio::test]
async fn a_tools_failure_goes_back_to_the_model_and_the_call_is_not_repeated() {
    for api in APIS {
        let shop = Shop::speaking(api).await;
        let failures = [
            (Answer::Failure("No such order".into()), "No such order"),
            (Answer::Failure(String::new()), "The tool failed"),
            (Answer::Error("Bad order".into()), "Bad order"),
            (Answer::Http(500, "Oops".into()), "may or may not"),
            (Answer::Http(404, String::new()), "may or may not"),
            (Answer::HangUp, "may or may not"),
            (Answer::Text("x".repeat(5 << 20)), "may or may not"),
        ];
        for (index, (failure, cause)) in failures.into_iter().enumerate() {
            shop.mcp.next(failure);
            let task = shop.run(calling("refund")).await;
            assert_state(&task, "COMPLETED");
            assert_has(&shop.results()[0], "Error: ");
            assert_has(&shop.results()[0], cause);
            assert_has(steps(&task, "function_response")[0]["response"]["error"].as_str().unwrap(), cause);
            assert_eq!(shop.mcp.count(CALL), index + 1);
        }
    }
}

#[tokio::test]
async fn a_call_that_makes_no_sense_is_explained_to_the_model() {
    let shop = Shop::open().await;
    let task = shop.run(calling("no\0such").calls(&[("refund", json!([7])), ("ask_user", json!({}))])).await;
    assert_state(&task, "COMPLETED");
    for (index, cause) in ["no such tool", "not a valid JSON object", "`questions`"].into_iter().enumerate() {
        assert_has(&shop.results()[index], cause);
    }
    assert_eq!(shop.mcp.count(CALL), 0);
}

#[tokio::test]
async fn a_long_result_is_cut_and_any_other_kind_is_put_into_words() {
    let shop = Shop::open().await;
    shop.mcp.next(Answer::Text("€".repeat(300_000)));
    shop.run(calling("lookup")).await;
    let result = shop.results().remove(0);
    assert!(result.starts_with('€') && result.ends_with("64 KiB.]") && result.len() < 65 << 10);

    let image = json!({"type": "image", "data": "AAAA", "mimeType": "image/png"});
    for (result, expected) in [
        (json!({"content": [], "structuredContent": {"total": 3}}), "{\"total\":3}"),
        (json!({"content": [image]}), "left out"),
        (json!({"content": [{"type": "text", "text": "a\0b"}]}), "a\0b"),
    ] {
        shop.mcp.next(Answer::Result(result));
        assert_state(&shop.run(calling("lookup")).await, "COMPLETED");
        assert_has(&shop.results()[0], expected);
    }
}

#[tokio::test]
async fn an_agent_answers_without_a_connector_that_is_down() {
    let shop = Shop::open().await;
    shop.mcp.refuse(503, "");
    assert_state(&shop.caller.send(message("Hi")).await, "COMPLETED");
    assert_eq!(shop.model.last_call().tool_names(), ["ask_user", "create_report"]);
    assert_has(&shop.model.last_call().system(), "cannot be reached");
}

#[tokio::test]
async fn a_call_that_hangs_does_not_outlast_the_run() {
    let shop = Shop::open().await;
    shop.configure(json!({"run_timeout": "2s"})).await;
    shop.mcp.hold(CALL);
    assert_has(status_text(&shop.run(calling("lookup")).await), "RUN_TIMEOUT");
}

#[tokio::test]
async fn calls_and_results_reach_the_caller_as_parts_unless_they_are_hidden() {
    let shop = Shop::open().await;
    let call = json!({"id": "call_0_0", "name": "lookup", "args": {"order": 7}});
    let result = json!({"id": "call_0_0", "name": "lookup", "response": {"result": "lookup done"}});
    let stream = async || {
        shop.model.next(calling("lookup"));
        let events = shop.caller.stream("SendStreamingMessage", json!({"message": message("Hi")})).await.rest().await;
        assert_eq!(streamed_answer(&events), "Hello there.");
        let statuses = events.iter().map(|event| &event.data["result"]["statusUpdate"]["status"]);
        let working =
            statuses.filter(|status| status["state"] == "TASK_STATE_WORKING" && status["message"].is_object());
        let shown: Vec<_> = working.map(|status| status["message"]["parts"][0]["data"].clone()).collect();
        (shown, shop.caller.get(&events[0].data["result"]["task"]).await)
    };
    let (shown, task) = stream().await;
    assert_eq!(shown, [call.clone(), result.clone()]);
    assert_eq!([steps(&task, "function_call"), steps(&task, "function_response")].concat(), shown);
    let old = shop.caller.result("tasks/get", json!({"id": task["id"]})).await;
    let part = json!({"kind": "data", "data": call, "metadata": {"adk_type": "function_call"}});
    assert_eq!(old["history"][1]["parts"], json!([part]));

    shop.configure(json!({"show_tool_calls": false})).await;
    let (shown, task) = stream().await;
    assert!(shown.is_empty() && !task.to_string().contains("lookup"), "{task}");
    assert_eq!(shop.results(), ["lookup done"]);
}
