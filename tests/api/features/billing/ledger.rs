//! Credits, the ledger, usage reports and `portico audit`.

use futures_util::future::join_all;
use serde_json::{Value, json};
use sqlx::AssertSqlSafe;

use crate::support::caller::message;
use crate::support::model::USAGE;
use crate::support::rig::{RUN_FEE, Rig};
use crate::support::tenant::{Tenant, text};

#[tokio::test]
async fn the_starter_credit_goes_only_to_a_users_first_organization() {
    let rig = Rig::funded_with(777).await;
    let user = rig.tenant.owner.at(&rig.server.url);
    let second = text(&user.post("/api/v1/orgs", json!({"name": "Second"})).await.expect(201)["id"]);
    assert_eq!(rig.funds().await, (777, 0));
    assert_eq!(user.get(&format!("/api/v1/orgs/{second}/balance")).await.expect(200)["balance_micros"], 0);
}

#[tokio::test]
async fn a_reference_credits_once_however_it_is_repeated() {
    let rig = Rig::funded_with(0).await;
    let (admin, path) = (rig.server.platform_admin().await, format!("/api/platform/orgs/{}/credits", rig.tenant.id));
    let credit = |micros: i64, reference| admin.post(&path, json!({"amount_micros": micros, "reference": reference}));

    let mut statuses: Vec<u16> =
        join_all((0..5).map(|_| credit(500, "inv-1"))).await.iter().map(|it| it.status).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 200, 200, 200, 201]);
    credit(600, "inv-1").await.expect(409);
    for micros in [0, -500, i64::MAX] {
        credit(micros, "inv-2").await.expect(400);
    }
    assert_eq!(rig.funds().await, (500, 0));
}

#[tokio::test]
async fn bad_prices_are_refused_and_the_old_ones_stay() {
    let rig = Rig::echo().await;
    let admin = rig.server.platform_admin().await;
    for (run, input) in [(json!(-1), 0), (json!(1.5), 0), (json!(1), -1), (json!(1), i64::MAX)] {
        let price = json!({"input_micros_per_mtok": input, "output_micros_per_mtok": 0});
        let prices = json!({"run_micros": run, "tool_call_micros": 0, "default_model": price});
        admin.put("/api/platform/prices", prices).await.expect(400);
    }
    rig.caller.send(message("Hi")).await;
    assert_eq!(rig.tenant.charges().await, [RUN_FEE]);
}

#[tokio::test]
async fn the_balance_is_the_sum_of_a_ledger_that_cannot_be_rewritten() {
    let rig = Rig::echo().await;
    rig.credit(250).await;
    let task = rig.caller.send(message("Hi")).await;
    for sql in ["UPDATE ledger_entry SET amount_micros = 1", "DELETE FROM ledger_entry", "TRUNCATE ledger_entry"] {
        let refused = sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut rig.server.connect().await).await.unwrap_err();
        assert!(refused.to_string().contains("append-only"), "{refused}");
    }

    let ledger = rig.tenant.owner.items("/ledger").await;
    let amounts: Vec<i64> = ledger.iter().map(|entry| entry["amount_micros"].as_i64().unwrap()).collect();
    assert_eq!(amounts, [-RUN_FEE, 250, 5_000_000]);
    assert_eq!((rig.funds().await.0, &ledger[0]["task_id"]), (amounts.iter().sum(), &task["id"]));
}

#[tokio::test]
async fn the_audit_finds_a_balance_a_hold_or_a_charge_that_is_off_by_one() {
    let rig = Rig::echo().await;
    rig.caller.send(message("Hi")).await;
    for (table, column) in [
        ("account", "balance_micros"),
        ("account", "held_micros"),
        ("usage", "cost_micros"),
        ("usage", "run_micros"),
        ("usage_day", "cost_micros"),
        ("usage_day", "runs"),
    ] {
        rig.server.execute(&format!("UPDATE {table} SET {column} = {column} + 1")).await;
        assert_eq!(rig.server.command(&["audit"]).status.code(), Some(1), "{table}.{column}");
        rig.server.execute(&format!("UPDATE {table} SET {column} = {column} - 1")).await;
    }
}

/// The named fields of each row of a usage report.
async fn report(tenant: &Tenant, query: &str, fields: &[&str]) -> Value {
    let rows = tenant.owner.items(&format!("/usage?{query}")).await;
    rows.iter().map(|row| fields.iter().map(|field| row[field].clone()).collect::<Value>()).collect()
}

#[tokio::test]
async fn usage_is_grouped_and_filtered_by_source_agent_caller_and_model() {
    let rig = Rig::llm().await;
    let (tenant, echo) = (&rig.tenant, rig.tenant.echo_agent().await);
    let echo_key = tenant.key(&echo).await;
    for caller in [&rig.caller, &rig.caller, &echo_key.caller] {
        caller.send(message("Hi")).await;
    }
    tenant.owner.post(&format!("/agents/{}/chat", rig.slug), json!({"text": "Hi"})).await.expect(200);

    let totals = ["runs", "input_tokens", "output_tokens", "cost_micros"];
    assert_eq!(report(tenant, "", &totals).await, json!([[4, 3 * USAGE.0, 3 * USAGE.1, 4 * RUN_FEE]]));
    for (query, fields, expected) in [
        ("group_by=source".to_owned(), ["source", "runs"], json!([["a2a", 3], ["chat", 1]])),
        ("group_by=agent".to_owned(), ["agent", "runs"], json!([[rig.slug, 3], [echo, 1]])),
        ("group_by=model".to_owned(), ["model", "runs"], json!([["small", 3], [null, 1]])),
        ("group_by=caller&source=a2a".to_owned(), ["caller", "runs"], json!([[rig.key_id, 2], [echo_key.id, 1]])),
        (format!("group_by=source,model&agent={echo}"), ["source", "model"], json!([["a2a", null]])),
        (format!("group_by=agent&caller={}", rig.key_id), ["agent", "runs"], json!([[rig.slug, 2]])),
    ] {
        assert_eq!(report(tenant, &query, &fields).await, expected, "{query}");
    }
    assert_eq!(report(&Tenant::new(&rig.server).await, "", &["runs"]).await, json!([[0]]));
    for query in ["group_by=colour", "from=yesterday", "from=2026-02-01&to=2026-01-01", "source=email"] {
        tenant.owner.get(&format!("/usage?{query}")).await.expect(400);
    }
}

#[tokio::test]
async fn usage_is_grouped_by_utc_day_and_bounded_by_dates() {
    let rig = Rig::echo().await;
    for at in ["2025-03-01T23:59:59Z", "2025-03-02T00:00:00Z", "2025-03-02T23:59:59Z"] {
        rig.backdate(&rig.caller.send(message("Hi")).await, at).await;
    }

    for (bounds, expected) in [
        ("", json!([["2025-03-01", 1], ["2025-03-02", 2]])),
        ("&from=2025-03-02&to=2025-03-02", json!([["2025-03-02", 2]])),
        ("&to=2025-03-02T00:00:00Z", json!([["2025-03-01", 1]])),
    ] {
        assert_eq!(report(&rig.tenant, &format!("group_by=day{bounds}"), &["day", "runs"]).await, expected);
    }
}
