use serde_json::{Value, json};

use crate::support::assertions::{invalid, refused};
use crate::support::caller::message;
use crate::support::client::Reply;
use crate::support::rig::{RUN_FEE, Rig};
use crate::support::tenant::Tenant;

async fn correct(rig: &Rig, amount_micros: i64, reference: &str) -> Reply {
    let path = format!("/api/platform/orgs/{}/corrections", rig.tenant.id);
    rig.server.platform_admin().await.post(&path, json!({"amount_micros": amount_micros, "reference": reference})).await
}

fn figures(statement: &Value) -> [i64; 5] {
    ["opening_balance", "credits", "corrections", "spend", "closing_balance"]
        .map(|name| statement[format!("{name}_micros")].as_i64().unwrap())
}

#[tokio::test]
async fn statements_split_at_midnight_utc_and_agree_with_the_ledger() {
    let rig = Rig::funded_with(10_000).await;
    rig.credit(333).await;
    correct(&rig, -77, "Refund").await.expect(201);
    let funding = "SET session_replication_role = replica;
        UPDATE ledger_entry SET created_at = CASE amount_micros WHEN 10000 THEN '2025-01-31T23:59:59Z' ELSE '2025-02-01T00:00:00Z'::timestamptz END";
    rig.server.execute(funding).await;
    for at in ["2025-01-31T23:59:59.999999Z", "2025-02-01T00:00:00Z", "2025-03-01T00:30:00+01:00"] {
        rig.backdate(&rig.caller.send(message("Hi")).await, at).await;
    }
    let chat = rig.tenant.owner.post(&format!("/agents/{}/chat", rig.slug), json!({"text": "Hi"})).await.expect(200);
    rig.backdate(&json!({"id": chat["task_id"]}), "2025-02-10T00:00:00Z").await;

    let statement = async |month: &str| rig.tenant.owner.get(&format!("/statements/{month}")).await.expect(200);
    let february = statement("2025-02").await;
    assert_eq!(figures(&statement("2025-01").await), [0, 10_000, 0, 1000, 9000]);
    assert_eq!(figures(&february), [9000, 333, -77, 3000, 6256]);
    assert_eq!(figures(&statement("2025-03").await), [6256, 0, 0, 0, 6256]);
    assert_eq!(
        february["spend_by_source"],
        json!([{"source": "a2a", "runs": 2, "cost_micros": 2000}, {"source": "chat", "runs": 1, "cost_micros": 1000}])
    );
    assert_eq!((&february["time_zone"], &february["final"]), (&json!("UTC"), &json!(true)));
    assert_eq!(rig.server.rows("SELECT sum(amount_micros) FROM ledger_entry").await, [json!({"sum": 6256})]);

    for month in ["2025-13", "2025-2", "2025-02-01", "0000-01", "%00", "March"] {
        invalid(rig.tenant.owner.get(&format!("/statements/{month}")).await, "month");
    }
}

#[tokio::test]
async fn a_correction_is_posted_once_and_cannot_take_what_is_held() {
    let rig = Rig::funded_with(5000).await;
    let (task, call) = rig.start_halfway(message("Hi")).await;
    invalid(correct(&rig, -4001, "Too much").await, "amount_micros");
    invalid(correct(&rig, 0, "Nothing").await, "amount_micros");
    correct(&rig, -4000, "Chargeback").await.expect(201);
    correct(&rig, -4000, "Chargeback").await.expect(200);
    refused(correct(&rig, -1, "Chargeback").await, 409, "conflict");

    call.release();
    rig.caller.at_rest(&task).await;
    let balance = rig.tenant.owner.get("/balance").await.expect(200);
    assert_eq!(balance, json!({"balance_micros": 0, "held_micros": 0, "empty": true, "low": false}));
    assert_eq!(rig.tenant.owner.items("/ledger?kind=correction").await.len(), 1);
}

#[tokio::test]
async fn the_platform_sees_each_tenants_usage_and_a_tenant_only_its_own() {
    let rig = Rig::echo().await;
    let other = Tenant::new(&rig.server).await;
    let key = other.key(&other.echo_agent().await).await;
    for caller in [&rig.caller, &key.caller, &key.caller] {
        caller.send(message("Hi")).await;
    }
    let rows = rig.server.platform_admin().await.items("/api/platform/usage?group_by=org").await;
    let costs: Vec<Value> = rows.iter().map(|row| json!([row["org"], row["cost_micros"]])).collect();
    assert_eq!(costs, [json!([rig.tenant.id, RUN_FEE]), json!([other.id, 2 * RUN_FEE])]);
    invalid(rig.tenant.owner.get(&format!("/usage?org={}", other.id)).await, "org");
}
