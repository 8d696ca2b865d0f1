//! Rules that name a tool the agent does not have.

use serde_json::{Value, json};

use crate::support::assertions::assert_has;
use crate::support::caller::{message, state};
use crate::support::client::Reply;
use crate::support::mcp::tool;
use crate::support::shop::{Shop, calling, gate};
use crate::support::unique;

fn rule(tool: &str, action: &str) -> Value {
    json!({"tool": tool, "action": action})
}

async fn edit(shop: &Shop, patch: Value) -> Reply {
    shop.tenant.owner.patch(&format!("/agents/{}", shop.slug), patch).await
}

/// Asking also ends the cached lists.
async fn tools(shop: &Shop) -> Value {
    shop.tenant.owner.get(&format!("/agents/{}/tools", shop.slug)).await.expect(200)
}

async fn waits(shop: &Shop, tool: &str) -> bool {
    shop.model.next(calling(tool));
    state(&shop.caller.send(message(&unique())).await) == "INPUT_REQUIRED"
}

#[tokio::test]
async fn a_misspelt_rule_is_refused_with_the_nearest_name() {
    let shop = Shop::open().await;
    let child = shop.tenant.echo_agent().await;
    shop.change_runtime(json!({"sub_agents": [child]})).await;
    let runtime = edit(&shop, json!({})).await.expect(200)["runtime"].take();
    let slips = [
        ("shop/refnd", "shop/refund"),
        ("Refunds", "shop/refund"),
        ("shpo/lookup", "shop/lookup"),
        ("shop__refund", "shop/refund"),
        ("shpo/*", "shop"),
        ("askuser", "ask_user"),
        (&child[1..], &child),
    ];
    for (slip, nearest) in slips {
        let guardrails = json!([rule("lookup", "allow"), rule(slip, "deny")]);
        let new = json!({"name": "Clerk", "runtime": runtime, "guardrails": guardrails});
        for reply in
            [edit(&shop, json!({"guardrails": guardrails})).await, shop.tenant.owner.post("/agents", new).await]
        {
            let refusal = reply.expect(400).to_string();
            assert_has(&refusal, "guardrails[1].tool");
            assert_has(&refusal, &format!("The nearest is {nearest}"));
        }
    }
    edit(&shop, json!({"guardrails": [gate("ask_user", "owner")]})).await.expect(400);
    let fine = ["SHOP/Refund", "lookup", "shop/later_*", "wipe*", "create_report", &child];
    shop.guard(fine.map(|tool| rule(tool, "deny")).into_iter().chain([rule("later", "allow")]).collect()).await;
    let names = json!(["shop/lookup", "shop/refund", child, "ask_user", "create_report"]);
    assert_eq!(tools(&shop).await, json!({"tools": names, "unreachable": [], "lost_rules": []}));
}

#[tokio::test]
async fn a_renamed_tool_waits_for_the_owner_until_its_rule_is_mended() {
    for name in ["shop/refund", "refund"] {
        let shop = Shop::open().await;
        let bank = shop.add("bank", &["refund"]).await;
        let rules = json!([rule(name, "deny"), rule("*", "allow")]);
        shop.guard(rules.clone()).await;
        shop.mcp.offer(tool("pay_back"));
        assert!(!waits(&shop, "pay_back").await, "the rule still has its tool");
        shop.mcp.withdraw("refund");
        bank.offer(tool("transfer"));
        let lost = json!([{"index": 0, "tool": name, "new_tools": ["shop/pay_back"]}]);
        assert_eq!(tools(&shop).await["lost_rules"], lost);

        edit(&shop, json!({"name": "Renamed"})).await.expect(200);
        shop.change_runtime(json!({"instructions": "Be brief."})).await;
        let more = json!([rules[0], rules[1], rule("create_report", "deny")]);
        assert_has(
            &edit(&shop, json!({"guardrails": more})).await.expect(200)["warnings"].to_string(),
            "lost its tool",
        );
        assert!(waits(&shop, "pay_back").await);
        assert!(!waits(&shop, "lookup").await && !waits(&shop, "transfer").await);

        shop.guard(json!([rules[0], rule("pay_back", "allow")])).await;
        assert!(!waits(&shop, "pay_back").await);
        shop.guard(json!([rule("bank/refund", "deny")])).await;
        assert_eq!(tools(&shop).await["lost_rules"], json!([]));
        assert!(!waits(&shop, "pay_back").await);
    }
}

#[tokio::test]
async fn a_rule_that_was_misspelt_during_an_outage_holds_every_tool_of_its_connector() {
    let shop = Shop::gated().await;
    let bank = shop.add("bank", &["transfer"]).await;
    shop.mcp.refuse(503, "");
    edit(&shop, json!({"guardrails": [gate("bank/transfr", "owner")]})).await.expect(400);
    let saved = edit(&shop, json!({"guardrails": [gate("shop/refnd", "owner")]})).await.expect(200);
    assert_has(&saved["warnings"].to_string(), "could not be checked");
    assert_eq!(tools(&shop).await["unreachable"], json!(["shop"]));

    shop.mcp.recover();
    assert!(waits(&shop, "refund").await);
    assert!(!waits(&shop, "transfer").await);
    assert_eq!((shop.mcp.effects().len(), bank.effects().len()), (0, 1));
}

#[tokio::test]
async fn a_misspelt_rule_holds_while_another_connector_is_down_and_a_sound_one_does_not() {
    let shop = Shop::open().await;
    let bank = shop.add("bank", &["transfer"]).await;
    shop.guard(json!([gate("transfer", "owner")])).await;
    bank.refuse(503, "");
    shop.mcp.offer(tool("pay_back"));
    tools(&shop).await;
    assert!(!waits(&shop, "pay_back").await);

    shop.guard(json!([gate("pay_bak", "owner")])).await;
    assert!(waits(&shop, "pay_back").await);
}

#[tokio::test]
async fn a_rule_that_was_saved_during_an_outage_learns_the_tools_at_the_next_run() {
    let shop = Shop::open().await;
    shop.mcp.refuse(503, "");
    shop.guard(json!([gate("refund", "owner")])).await;
    shop.mcp.recover();
    assert!(!waits(&shop, "lookup").await);
    shop.mcp.withdraw("refund");
    shop.mcp.offer(tool("pay_back"));
    assert_eq!(tools(&shop).await["lost_rules"][0]["new_tools"], json!(["shop/pay_back"]));
}

#[tokio::test]
async fn taking_a_connector_away_holds_no_other_but_its_replacement_waits() {
    let shop = Shop::open().await;
    let bank = shop.add("bank", &["transfer"]).await;
    shop.guard(json!([gate("bank/transfer", "owner")])).await;
    shop.change_runtime(json!({"connectors": [shop.connector]})).await;
    assert!(!waits(&shop, "lookup").await);
    shop.change_runtime(json!({"connectors": [shop.connector, shop.connect("new bank", &bank).await]})).await;
    assert!(waits(&shop, "transfer").await);
}
