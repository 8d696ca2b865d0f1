//! Which rule decides a call.

use serde_json::json;

use crate::support::assertions::{assert_has, assert_state};
use crate::support::caller::message;
use crate::support::mcp::{CALL, tool};
use crate::support::shop::{REQUEST, Shop, calling, effect, gate};

#[tokio::test]
async fn the_first_match_decides_and_a_denied_tool_is_neither_offered_nor_run() {
    let shop = Shop::open().await;
    shop.guard(json!([{"tool": "look*", "action": "allow"}, {"tool": "*", "action": "deny"}, gate("refund", "owner")]))
        .await;
    assert_state(&shop.run(calling("refund").calls(&[("lookup", json!({"order": 7}))])).await, "COMPLETED");
    assert_eq!(shop.model.last_call().tool_names(), ["lookup"]);
    assert_has(&shop.results()[0], "deny");
    assert_eq!((shop.mcp.effects(), shop.pending().await.len()), (vec![effect("lookup")], 0));
}

#[tokio::test]
async fn a_guardrail_matches_the_mcp_name_whatever_the_model_sees() {
    let shop = Shop::gated().await;
    let bank = shop.add("bank", &["refund"]).await;
    assert_state(&shop.run(calling("bank__refund")).await, "INPUT_REQUIRED");
    let request = shop.pending().await.remove(0);
    assert_eq!(json!([request["connector"], request["tool"], bank.count(CALL)]), json!(["bank", "refund", 0]));

    shop.guard(json!([{"tool": "bank/*", "action": "deny"}])).await;
    shop.model.next(calling("bank__refund").calls(&[("shop__refund", json!({}))]));
    shop.caller.send(message("Both")).await;
    assert_eq!((bank.count(CALL), shop.mcp.count(CALL)), (0, 1));
}

#[tokio::test]
async fn a_guardrail_matches_in_any_case() {
    let shop = Shop::open().await;
    for tool in ["Refund", "SHOP/refund", "REF*"] {
        shop.guard(json!([gate(tool, "owner")])).await;
        shop.model.next(calling("refund"));
        assert_state(&shop.caller.send(message(tool)).await, "INPUT_REQUIRED");
    }
    assert_eq!((shop.pending().await.len(), shop.mcp.count(CALL)), (3, 0));
}

#[tokio::test]
async fn a_glob_for_tool_names_does_not_match_a_connectors_name() {
    let shop = Shop::open().await;
    let wiki = shop.add("readme", &["delete_page"]).await;
    shop.guard(json!([{"tool": "read*", "action": "allow"}, gate("*", "owner")])).await;
    let task = shop.run(calling("delete_page")).await;
    assert_eq!(wiki.count(CALL), 0);
    assert_state(&task, "INPUT_REQUIRED");
}

#[tokio::test]
async fn a_tool_that_is_denied_during_the_pause_does_not_run_though_approved() {
    let shop = Shop::gated().await;
    shop.approve(&shop.pause().await.1).await;
    shop.guard(json!([{"tool": "refund", "action": "deny"}])).await;
    assert_state(&shop.caller.send(message(REQUEST)).await, "COMPLETED");
    assert_has(&shop.results()[0], "deny");
    assert_eq!(shop.mcp.count(CALL), 0);
}

#[tokio::test]
async fn a_guardrail_cannot_be_unreadable_or_lose_its_connector() {
    let shop = Shop::open().await;
    let (owner, connector) = (&shop.tenant.owner, format!("/connectors/{}", shop.connector));
    for rule in [gate("[", "owner"), gate("", "owner"), gate("a", "anyone"), json!({"tool": "a", "action": "ask"})] {
        owner.patch(&format!("/agents/{}", shop.slug), json!({"guardrails": [rule]})).await.expect(400);
    }
    for tool in ["shop/refund", "Shop*"] {
        shop.guard(json!([gate(tool, "owner")])).await;
        owner.patch(&connector, json!({"name": "store"})).await.expect(409);
    }
    let nested = format!("{}a{}", "{".repeat(99), "}".repeat(99));
    let saved = owner.patch(&format!("/agents/{}", shop.slug), json!({"guardrails": [gate(&nested, "owner")]})).await;
    assert!([200, 400].contains(&saved.status));
    owner.delete(&connector).await.expect(409);
}

#[tokio::test]
async fn a_destructive_tool_waits_for_the_owner_when_an_outsider_calls_unless_a_rule_allows_it() {
    let shop = Shop::open().await;
    let hints = [
        ("wipe", json!({"destructiveHint": true})),
        ("peek", json!({"destructiveHint": true, "readOnlyHint": true})),
        ("note", json!({"readOnlyHint": false})),
        ("odd", json!("destructive")),
    ];
    for (name, annotations) in hints {
        let mut marked = tool(name);
        marked["annotations"] = annotations;
        shop.mcp.offer(marked);
    }
    for name in ["peek", "note", "odd"] {
        assert_state(&shop.run(calling(name)).await, "COMPLETED");
    }
    assert_state(&shop.run(calling("wipe")).await, "INPUT_REQUIRED");
    assert_eq!((shop.pending().await.len(), shop.mcp.count(CALL)), (1, 3));

    shop.model.next(calling("wipe"));
    shop.tenant.owner.post(&format!("/agents/{}/chat", shop.slug), json!({"text": "Wipe it"})).await.expect(200);
    shop.guard(json!([{"tool": "wipe", "action": "allow"}])).await;
    shop.model.next(calling("wipe"));
    assert_state(&shop.caller.send(message("Wipe it")).await, "COMPLETED");
    assert_eq!(shop.mcp.effects()[3..], [effect("wipe"), effect("wipe")]);
}

#[tokio::test]
async fn rules_that_a_remote_agent_would_escape_are_refused_and_stored_ones_block_no_edit() {
    let shop = Shop::gated().await;
    let (owner, agent) = (&shop.tenant.owner, format!("/agents/{}", shop.slug));
    let (remote, rules) = (json!({"kind": "remote", "url": shop.mcp.url}), json!([gate("refund", "owner")]));
    let new = json!({"name": "Fronted", "runtime": remote, "guardrails": rules});
    assert_has(&owner.post("/agents", new).await.expect(400).to_string(), "cannot be enforced");
    owner.patch(&agent, json!({"runtime": remote})).await.expect(400);
    owner.patch(&agent, json!({"runtime": remote, "guardrails": []})).await.expect(200);
    owner.patch(&agent, json!({"guardrails": rules})).await.expect(400);

    let store = sqlx::query("UPDATE agent SET guardrails = $1::jsonb WHERE slug = $2");
    store.bind(rules.to_string()).bind(&shop.slug).execute(&mut shop.server.connect().await).await.unwrap();
    let edited = owner.patch(&agent, json!({"name": "Renamed", "runtime": remote})).await.expect(200);
    assert_eq!(edited["guardrails"], rules);
    owner.patch(&agent, json!({"guardrails": []})).await.expect(200);
}
