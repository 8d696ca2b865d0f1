use std::collections::HashMap;

use reqwest::Method;
use serde_json::json;

use crate::support::caller::message;
use crate::support::rig::Rig;

async fn download(rig: &Rig, query: &str) -> Vec<HashMap<String, String>> {
    let response = rig.tenant.owner.request(Method::GET, &format!("/usage?{query}")).send().await.unwrap();
    assert_eq!(response.headers()["content-type"], "text/csv; charset=utf-8");
    assert!(response.headers()["content-disposition"].to_str().unwrap().starts_with("attachment"));
    let bytes = response.bytes().await.unwrap();
    assert!(bytes.starts_with("\u{feff}".as_bytes()) && bytes.ends_with(b"\r\n"));
    csv::Reader::from_reader(&bytes[..]).deserialize().map(Result::unwrap).collect()
}

#[tokio::test]
async fn a_name_comes_back_whole_and_never_as_a_formula() {
    let rig = Rig::echo().await;
    for (name, cell) in [
        ("Ventes, \"Zürich\" 名前", "Ventes, \"Zürich\" 名前"),
        ("=SUM(A1:A9)", "'=SUM(A1:A9)"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("@team", "'@team"),
    ] {
        rig.tenant.owner.patch(&format!("/agents/{}", rig.slug), json!({"name": name})).await.expect(200);
        rig.caller.send(message("Hi")).await;
        let plain = download(&rig, "format=csv&group_by=agent").await;
        assert_eq!(plain[0]["agent_name"], cell);
        assert_eq!(plain[0]["cost_usd"], format!("0.00{}000", plain[0]["runs"]));
        assert_eq!(download(&rig, "format=focus").await.last().unwrap()["ResourceName"], cell);
    }
}

#[tokio::test]
async fn a_focus_charge_is_one_utc_day_within_its_billing_month() {
    let rig = Rig::echo().await;
    for at in ["2024-12-31T01:00:00Z", "2024-12-31T23:00:00Z"] {
        rig.backdate(&rig.caller.send(message("Hi")).await, at).await;
    }
    let [charge] = &download(&rig, "format=focus").await[..] else { panic!("not one charge") };
    for (column, value) in [
        ("BilledCost", "0.002000"),
        ("BillingAccountId", &rig.tenant.id),
        ("BillingPeriodStart", "2024-12-01T00:00:00Z"),
        ("BillingPeriodEnd", "2025-01-01T00:00:00Z"),
        ("ChargePeriodStart", "2024-12-31T00:00:00Z"),
        ("ChargePeriodEnd", "2025-01-01T00:00:00Z"),
        ("ConsumedQuantity", "2.0"),
        ("x_Source", "a2a"),
    ] {
        assert_eq!(charge[column], value, "{column}");
    }
    assert!(download(&rig, "format=focus&from=2025-01-01").await.is_empty());
}

#[tokio::test]
async fn a_file_holds_every_row_where_a_list_has_pages() {
    let rig = Rig::echo().await;
    let task = rig.caller.send(message("Hi")).await;
    let free_days = "INSERT INTO usage
        SELECT gen_random_uuid(), 1, org_id, agent_id, root_agent_id, caller_id, source, model, 0, 0, 0, false, 0, 0, 0, 0, 0,
            timestamptz '2020-01-01T12:00:00Z' + make_interval(days => n)
        FROM usage, generate_series(1, 1500) n";
    rig.server.execute(free_days).await;
    rig.backdate(&task, "2019-01-01T00:00:00Z").await;
    assert_eq!(download(&rig, "format=csv&group_by=day").await.len(), 1501);
}
