//! Finding the revision that a server speaks, and outliving a lost session.

use serde_json::json;

use crate::support::assertions::{assert_has, assert_state};
use crate::support::caller::message;
use crate::support::mcp::{Answer, CALL, Mcp, tool};
use crate::support::model::Script;
use crate::support::shop::{Shop, calling, effect};

const DISCOVER: &str = "server/discover";

#[tokio::test]
async fn an_older_server_is_used_however_it_takes_the_probe_and_is_probed_once() {
    let reactions: [fn() -> Answer; 11] = [
        || Answer::Error("Method not found".into()),
        || Answer::Http(400, "No session".into()),
        || Answer::Http(403, String::new()),
        || Answer::Http(404, String::new()),
        || Answer::Http(500, "Oops".into()),
        || Answer::Http(202, String::new()),
        || Answer::Http(200, json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32600}}).to_string()),
        || Answer::Result(json!({})),
        || Answer::Streamed(json!({})),
        || Answer::HangUp,
        || Answer::Silence,
    ];
    let shop = Shop::open().await;
    for (index, reaction) in reactions.into_iter().enumerate() {
        let mcp = Mcp::start(&["lookup"]).await;
        mcp.on(DISCOVER, move |_| reaction());
        let path = format!("/connectors/{}/tools", shop.connect(&format!("old{index}"), &mcp).await);
        for _ in 0..2 {
            assert_eq!(shop.tenant.owner.items(&path).await[0]["name"], "lookup");
        }
        assert_eq!(mcp.count(DISCOVER), 1);
    }
}

/// Makes the shop's server speak 2026-07-28, with a tool `route` that mirrors its `region` in this header.
fn stateless(mcp: &Mcp, header: &'static str) {
    let discovered = json!({
        "resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}},
        "ttlMs": 0, "cacheScope": "private",
    });
    mcp.on(DISCOVER, move |_| Answer::Result(discovered.clone()));
    let mirroring = |name: &str, header: &str| {
        let properties = json!({"region": {"type": "string", "x-mcp-header": header}});
        json!({"name": name, "inputSchema": {"type": "object", "properties": properties}})
    };
    let tools = json!([mirroring("route", header), mirroring("invalid", "two words"), tool("lookup")]);
    mcp.on("tools/list", move |_| Answer::Result(json!({"tools": tools})));
}

#[tokio::test]
async fn a_stateless_server_gets_mirrored_headers_also_from_a_run_that_listed_nothing() {
    let shop = Shop::open().await;
    stateless(&shop.mcp, "Region");
    for (region, header) in [("eu-west", "eu-west"), ("Zürich", "=?base64?WsO8cmljaA==?=")] {
        shop.run(Script::opens().calls(&[("route", json!({"region": region}))])).await;
        assert_eq!(shop.results(), ["route done"]);
        let headers = shop.mcp.headers_of_call();
        let sent = ["mcp-protocol-version", "mcp-method", "mcp-name", "mcp-param-region"].map(|name| &headers[name]);
        assert_eq!(sent, ["2026-07-28", CALL, "route", header]);
    }
    assert_eq!(shop.model.last_call().tool_names()[..2], ["route", "lookup"]);
    assert_eq!((shop.mcp.count("initialize"), shop.mcp.count("tools/list")), (0, 1));

    stateless(&shop.mcp, "Zone");
    let mismatch = json!({"jsonrpc": "2.0", "error": {"code": -32020, "message": "Mcp-Param-Zone is missing"}});
    shop.mcp.next(Answer::Http(400, mismatch.to_string()));
    shop.run(Script::opens().calls(&[("route", json!({"region": "eu"}))])).await;
    assert_eq!(shop.results(), ["route done"]);
    assert_eq!(shop.mcp.headers_of_call()["mcp-param-zone"], "eu");
}

#[tokio::test]
async fn calls_in_a_lost_session_run_once_in_one_new_session() {
    for status in [404, 400] {
        let shop = Shop::open().await;
        shop.mcp.restart_with_sessions(status);
        shop.model
            .next(Script::opens().waits().calls(&[("refund", json!({"order": 7})), ("refund", json!({"order": 7}))]));
        let task = shop.caller.start(message("Refund both")).await;
        let step = shop.model.call(0).await;
        shop.mcp.restart_with_sessions(status);
        step.release();
        assert_state(&shop.caller.at_rest(&task).await, "COMPLETED");
        assert_eq!(shop.results(), ["refund done", "refund done"]);
        assert_eq!(shop.mcp.effects(), [effect("refund"), effect("refund")]);
        assert_eq!(shop.mcp.count("initialize"), 2);
    }
}

#[tokio::test]
async fn a_call_that_may_have_run_is_not_sent_again_in_a_new_session() {
    let shop = Shop::open().await;
    shop.mcp.restart_with_sessions(404);
    let error = |code: i32| json!({"jsonrpc": "2.0", "error": {"code": code, "message": "Not found"}}).to_string();
    let failures = [
        (Answer::Http(400, "Bad".into()), "may or may not"),
        (Answer::Http(404, error(-32602)), "Not found"),
        (Answer::Http(200, error(-32020)), "Not found"),
        (Answer::Http(303, String::new()), "may or may not"),
        (Answer::Http(504, error(-32000)), "may or may not"),
        (Answer::Http(200, "data: \n\n".into()), "may or may not"),
        (Answer::HangUp, "may or may not"),
    ];
    for (index, (failure, cause)) in failures.into_iter().enumerate() {
        shop.mcp.next(failure);
        shop.run(calling("refund")).await;
        assert_has(&shop.results()[0], cause);
        assert_eq!(shop.mcp.count(CALL), index + 1);
    }
}

#[tokio::test]
async fn a_server_that_loses_every_session_is_not_asked_for_ever() {
    let shop = Shop::open().await;
    shop.mcp.restart_with_sessions(404);
    shop.mcp.on(CALL, |_| Answer::Http(404, String::new()));
    shop.run(calling("refund")).await;
    assert_has(&shop.results()[0], "no longer knows the session");
    assert_eq!(shop.mcp.count(CALL), 2);
}

#[tokio::test]
async fn the_server_is_told_when_a_call_is_given_up() {
    let shop = Shop::open().await;
    shop.mcp.hold(CALL);
    shop.model.next(calling("lookup"));
    let task = shop.caller.start(message("Hi")).await;
    shop.mcp.has_had(1, CALL).await;
    shop.caller.result("CancelTask", json!({"id": task["id"]})).await;
    shop.mcp.has_had(1, "notifications/cancelled").await;
}
