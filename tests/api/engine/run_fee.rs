//! Failed turns that pay no run fee.

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket};

use crate::support::assertions::{assert_has, assert_state};
use crate::support::caller::{message, status_text};
use crate::support::mcp::CALL;
use crate::support::model::USAGE;
use crate::support::rig::{RUN_FEE, Rig};
use crate::support::shop::{REQUEST, Shop, TOOL_FEE, calling};

/// A port that refuses connections, and that no other test can take.
fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/", socket.local_addr().unwrap());
    (socket, url)
}

/// The `https` URL of a server that speaks no TLS.
async fn without_tls() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            socket.write_all(b"HTTP/1.1 400 -\r\n\r\n").await.ok();
        }
    });
    url
}

/// A model, an A2A agent and a simple-task agent at this URL.
async fn runtimes_at(rig: &Rig, url: &str) -> [Value; 3] {
    let provider = json!({"name": "Away", "kind": "openai", "base_url": url});
    let provider = rig.tenant.owner.post("/providers", provider).await.expect(201);
    [
        json!({"kind": "llm", "provider": provider["id"], "model": "small"}),
        json!({"kind": "remote", "url": url}),
        json!({"kind": "remote", "url": url, "dialect": "task"}),
    ]
}

async fn assert_all_free(rig: &Rig, runs: usize) {
    assert_eq!((rig.tenant.charges().await, rig.funds().await), (vec![], (5_000_000, 0)));
    let total = &rig.tenant.owner.items("/usage").await[0];
    assert_eq!(json!([total["runs"], total["cost_micros"]]), json!([runs, 0]));
}

#[tokio::test]
async fn a_turn_that_could_make_no_connection_is_free() {
    let rig = Rig::echo().await;
    rig.price_tokens(2, 10).await;
    let (_socket, refusing) = closed_port();
    let mut callers = Vec::new();
    for url in [refusing, without_tls().await] {
        for runtime in runtimes_at(&rig, &url).await {
            callers.push(rig.tenant.key(&rig.tenant.agent(runtime).await).await.caller);
        }
    }
    for task in join_all(callers.iter().map(|caller| caller.send(message("Hi")))).await {
        assert_state(&task, "FAILED");
    }
    assert_all_free(&rig, callers.len()).await;
    let to_cancel = rig.server.rows("SELECT task_id FROM abandoned_task").await;
    assert!(to_cancel.is_empty(), "an agent that was sent nothing has nothing to cancel: {to_cancel:?}");
}

#[tokio::test]
async fn a_turn_that_the_address_policy_stops_is_free() {
    let rig = Rig::echo().await;
    let strict = rig.server.replica_with(&[("PORTICO_EGRESS_ALLOW", "")]).await;
    for runtime in runtimes_at(&rig, &rig.model.url).await {
        let caller = rig.tenant.key(&rig.tenant.agent(runtime).await).await.caller;
        assert_has(status_text(&caller.via(&strict.url).send(message("Hi")).await), "not public");
    }
    assert_all_free(&rig, 3).await;
}

#[tokio::test]
async fn a_turn_whose_secret_does_not_open_is_free() {
    let rig = Rig::llm().await;
    rig.server.execute("UPDATE provider SET sealed_api_key = sealed_api_key || '\\x00'").await;
    assert_has(status_text(&rig.caller.send(message("Hi")).await), "INTERNAL_ERROR");
    assert_all_free(&rig, 1).await;
    rig.server.logged("internal error").await;
    rig.server.clear_log();
}

#[tokio::test]
async fn a_turn_that_loses_its_model_after_a_step_pays_the_fee() {
    let shop = Shop::open().await;
    shop.price_tokens(1, 1).await;
    shop.mcp.hold(CALL);
    shop.model.next(calling("lookup"));
    let task = shop.caller.start(message(REQUEST)).await;
    shop.mcp.has_had(1, CALL).await;
    shop.model.stop();
    shop.mcp.release();
    assert_has(status_text(&shop.caller.at_rest(&task).await), "no connection");
    assert_eq!(shop.tenant.charges().await, [RUN_FEE + TOOL_FEE + USAGE.0 + USAGE.1]);
}

#[tokio::test]
async fn a_turn_that_a_crash_fails_pays_only_for_its_tokens_and_tools() {
    let mut shop = Shop::open().await;
    shop.price_tokens(1, 1).await;
    shop.mcp.hold(CALL);
    shop.model.next(calling("lookup"));
    let task = shop.caller.start(message(REQUEST)).await;
    shop.mcp.has_had(1, CALL).await;
    shop.rig.server.crash_and_restart().await;
    assert_has(status_text(&shop.caller.at_rest(&task).await), "OUTCOME_UNKNOWN");
    assert_eq!((shop.tenant.charges().await, shop.funds().await.1), (vec![TOOL_FEE + USAGE.0 + USAGE.1], 0));
}
