use std::sync::Arc;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::caller::message;
use crate::support::eventually;
use crate::support::metrics::{METRICS_TOKEN, metric};
use crate::support::model::{Api, Call, Script};
use crate::support::receiver::Receiver;
use crate::support::rig::{PROVIDER_KEY, RUN_FEE, Rig};
use crate::support::server::{PASSWORD, Server};
use crate::support::shop::{CREDENTIAL, Shop, calling};
use crate::support::tenant::text;

const TRACEPARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

#[tokio::test]
async fn log_lines_are_json_with_ids_and_hold_no_text_or_secret() {
    let shop = Shop::on(Server::start_with(&[("PORTICO_LOG", "warn,portico=trace")]).await, Api::OpenAi).await;
    shop.model.next(calling("lookup"));
    shop.model.next(Script::refuses(400, "a private echo"));
    let reply = shop.caller.try_send(message("a private question")).await;
    let task_id = text(&reply.body["result"]["task"]["id"]);

    let answered: Value = shop.server.logged("/api/v1/a2a/agents/{slug}").await.parse().unwrap();
    assert_eq!(answered["span"]["request_id"], reply.header("request-id"));
    assert_eq!(json!([answered["route"], answered["status"]]), json!(["/api/v1/a2a/agents/{slug}", 200]));
    let head = json!([answered["level"], answered["target"], answered["message"], answered["span"]["name"]]);
    assert_eq!(head, json!(["INFO", "portico::requests", "answered", "request"]));
    assert!(answered["ms"].is_f64() && chrono::DateTime::parse_from_rfc3339(&text(&answered["timestamp"])).is_ok());
    for line in [answered, shop.server.logged("task failed").await.parse().unwrap()] {
        assert_eq!(
            json!([line["span"]["org_id"], line["span"]["task_id"]]),
            json!([shop.tenant.id, task_id]),
            "{line}"
        );
    }
    let log = shop.server.log();
    for private in ["a private", &shop.secret, PROVIDER_KEY, &CREDENTIAL[..12], PASSWORD, "ptl_"] {
        assert!(!log.contains(private), "{private} is in the log");
    }
}

#[tokio::test]
async fn turns_charges_and_runs_in_flight_are_counted() {
    let rig = Rig::on(Server::start_with(&[METRICS_TOKEN]).await, Some(Api::OpenAi)).await;
    let (_, call) = rig.start_halfway(message("Hi")).await;
    assert_eq!(metric(&rig.server, "portico_runs_in_flight").await, Some(1));
    call.release();
    eventually("the run ends", async || metric(&rig.server, "portico_runs_in_flight").await.filter(|runs| *runs == 0))
        .await;
    assert_eq!(metric(&rig.server, r#"portico_turns_total{source="a2a",state="completed"}"#).await, Some(1));
    assert_eq!(metric(&rig.server, "portico_charged_micros_total").await, Some(RUN_FEE));
}

#[tokio::test]
async fn with_no_collector_a_trace_still_reaches_the_model_through_a_crash() {
    let mut rig = Rig::llm().await;
    rig.caller = rig.caller.with_header("traceparent", TRACEPARENT).with_header("tracestate", "vendor=1");
    let (task, _) = rig.start_halfway(message("Hi")).await;
    rig.server.crash_and_restart().await;
    rig.caller.at_rest(&task).await;
    rig.caller.with_header("traceparent", "rubbish").send(message("Hi")).await;

    let seen = |call: &Arc<Call>| json!([call.headers.get("traceparent"), call.headers.get("tracestate")]);
    let carried = json!([TRACEPARENT, "vendor=1"]);
    assert_eq!(rig.model.calls().iter().map(seen).collect::<Value>(), json!([carried, carried, [null, null]]));
}

#[tokio::test]
async fn a_trace_reaches_tools_and_remote_agents() {
    let (shop, backend) = (Shop::open().await, Receiver::start().await);
    shop.model.next(calling("lookup"));
    shop.caller.with_header("traceparent", TRACEPARENT).send(message("Hi")).await;
    assert_eq!(shop.mcp.headers_of_call()["traceparent"], TRACEPARENT);

    backend.answer(200, r#"{"result": "Done"}"#);
    let slug = shop.tenant.agent(json!({"kind": "remote", "dialect": "task", "url": backend.url})).await;
    shop.tenant.key(&slug).await.caller.with_header("traceparent", TRACEPARENT).send(message("Hi")).await;
    assert_eq!(backend.requests().last().unwrap().header("traceparent"), TRACEPARENT);
}

#[tokio::test]
async fn a_collector_gets_the_spans_and_the_model_is_called_from_its_own() {
    let collector = Receiver::start().await;
    let mut shop = Shop::on(Server::start_with(&[("PORTICO_OTLP_ENDPOINT", &collector.url)]).await, Api::OpenAi).await;
    shop.model.next(calling("lookup"));
    let task = shop
        .caller
        .with_header("traceparent", TRACEPARENT)
        .with_header("x-request-id", "partner-17")
        .send(message("a private question"))
        .await;
    shop.rig.server.stop(Signal::SIGTERM).await;

    let passed_on = &shop.model.last_call().headers["traceparent"];
    assert!(passed_on[..36] == TRACEPARENT[..36] && passed_on != TRACEPARENT, "{passed_on}");
    let exports = collector.requests();
    assert!(exports.iter().all(|export| export.path.ends_with("/v1/traces")));
    let spans: String = exports.into_iter().map(|export| export.body).collect();
    for expected in [
        "portico",
        "POST /api/v1/a2a/agents/{slug}",
        "http.request.method",
        "url.path",
        "http.request.header.x-request-id",
        "partner-17",
        &format!("invoke_agent {}", shop.slug),
        "gen_ai.agent.name",
        "chat small",
        "gen_ai.provider.name",
        "gen_ai.usage.output_tokens",
        "execute_tool lookup",
        "gen_ai.tool.name",
        &text(&task["id"]),
    ] {
        assert!(spans.contains(expected), "no {expected}");
    }
    assert!(!spans.contains("a private") && !spans.contains(&shop.secret));
}

#[tokio::test]
async fn a_calls_log_lines_name_its_agent_and_its_callers_request_id() {
    let rig = Rig::llm().await;
    rig.model.next(Script::refuses(400, "{}"));
    let id = "order \"7\"";
    let reply = rig.caller.with_header("x-request-id", id).try_send(message("Hi")).await;
    for piece in ["task failed", "/api/v1/a2a/agents/{slug}\""] {
        let line: Value = serde_json::from_str(&rig.server.logged(piece).await).unwrap();
        let ids = json!([line["span"]["agent"], line["span"]["client_request_id"], line["span"]["request_id"]]);
        assert_eq!(ids, json!([rig.slug, id, reply.header("request-id")]), "{line}");
    }
}
