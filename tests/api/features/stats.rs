//! Runs, failures, refusals and latency.

use portico::features::stats::histogram::Histogram;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::assertions::invalid;
use crate::support::caller::message;
use crate::support::eventually;
use crate::support::model::Script;
use crate::support::rig::{RUN_FEE, Rig};
use crate::support::tenant::Tenant;

/// Each item as its group's field, then its runs, failures and refusals.
async fn counts(rig: &Rig, group: &str, more: &str) -> Value {
    let items = rig.tenant.owner.items(&format!("/stats?group_by={group}{more}")).await;
    items.iter().map(|item| json!([item[group], item["runs"], item["failed"], item["refused"]])).collect()
}

async fn added_up(rig: &Rig) {
    eventually("the tallies are added up", async || rig.server.rows("TABLE run_tally").await.is_empty().then_some(()))
        .await;
}

#[tokio::test]
async fn runs_failures_and_refusals_are_counted_in_every_group() {
    let rig = Rig::funded_with(3 * RUN_FEE).await;
    rig.configure(json!({"rate_limit": 5})).await;
    rig.model.next(Script::refuses(400, "{}"));
    let mut statuses = Vec::new();
    for _ in 0..45 {
        statuses.push(rig.caller.try_send(message("Hi")).await.status);
    }
    assert_eq!(statuses[..6], [200, 200, 200, 400, 400, 429]);

    for _ in ["from the tallies", "from the totals"] {
        assert_eq!(counts(&rig, "agent", "").await, json!([[rig.slug, 3, 1, 42]]));
        assert_eq!(counts(&rig, "caller", "").await, json!([[rig.key_id, 3, 1, 42]]));
        assert_eq!(counts(&rig, "source", &format!("&caller={}", rig.key_id)).await, json!([["a2a", 3, 1, 42]]));
        let by_reason = json!([
            ["INSUFFICIENT_FUNDS", 0, 0, 2],
            ["PROVIDER_ERROR", 1, 1, 0],
            ["RATE_LIMITED", 0, 0, 40],
            [null, 2, 0, 0]
        ]);
        assert_eq!(counts(&rig, "reason", "").await, by_reason);
        let total = rig.tenant.owner.items("/stats").await.remove(0);
        assert!(total["p50_ms"].as_u64() <= total["p95_ms"].as_u64() && total["first_text_p50_ms"].is_u64(), "{total}");
        added_up(&rig).await;
    }
    assert!(rig.server.rows("TABLE refusal_count").await.len() <= 4, "a row for each reason and minute");
    let nothing =
        json!({"runs": 0, "failed": 0, "refused": 0, "p50_ms": null, "p95_ms": null, "first_text_p50_ms": null});
    assert_eq!(Tenant::new(&rig.server).await.owner.items("/stats").await, [nothing]);
    invalid(rig.tenant.owner.get("/stats?group_by=model").await, "group_by");
}

#[tokio::test]
async fn a_period_counts_each_run_once_wherever_its_bounds_fall() {
    let rig = Rig::echo().await;
    rig.caller.send(message("Hi")).await;
    // A run every 20 minutes for 20 days. The nth took n seconds.
    let seed = "
        CREATE TABLE seeded AS
        SELECT org_id, agent_id, caller_id, n, timestamptz '2026-03-01Z' + n * interval '20 minutes' AS at
        FROM usage, generate_series(0, 1439) n;
        INSERT INTO usage
        SELECT gen_random_uuid(), 1, org_id, agent_id, agent_id, caller_id, 'a2a', NULL, 0, 0, 0, false, 0, 0, 0, 0, 0, at,
            false, NULL, n * 1000, NULL
        FROM seeded;
        INSERT INTO usage_day
        SELECT org_id, utc_day(at), agent_id, agent_id, caller_id, 'a2a', NULL, count(*), 0, 0, 0, 0, 0
        FROM seeded GROUP BY 1, 2, 3, 4, 5;
        INSERT INTO run_tally
        SELECT org_id, agent_id, caller_id, at, 1, 0, 'a2a', NULL, int4send(n * 1000) || int4send(1), '' FROM seeded";
    rig.server.execute(seed).await;
    added_up(&rig).await;

    for (from, to, first, last) in [
        ("2026-03-01", "2026-03-04", 0, 287),
        ("2026-03-01", "2026-03-20", 0, 1439),
        ("2026-03-05", "2026-03-11", 288, 791),
        ("2026-03-03T22:30:00Z", "2026-03-13T01:10:00Z", 212, 867),
        ("2026-03-01T00:30:00Z", "2026-03-04T02:20:00Z", 2, 222),
        ("2026-03-02T10:20:00Z", "2026-03-02T10:40:01Z", 103, 104),
        ("2026-03-01T23:00:00Z", "2026-03-02T03:00:00%2B02:00", 69, 74),
    ] {
        let period = format!("from={from}&to={to}");
        let total = rig.tenant.owner.items(&format!("/stats?{period}")).await.remove(0);
        assert_eq!(total["runs"], last - first + 1, "{period}");
        let median_ms = f64::from((first + last) / 2 * 1000);
        assert!((total["p50_ms"].as_f64().unwrap() / median_ms - 1.0).abs() < 0.035, "{period}: {total}");
        for group in ["hour", "day", "agent,day", "caller"] {
            let items = rig.tenant.owner.items(&format!("/stats?group_by={group}&limit=1000&{period}")).await;
            assert_eq!(total["runs"], items.iter().map(|item| item["runs"].as_i64().unwrap()).sum::<i64>(), "{period}");
        }
    }
    let hours = counts(&rig, "hour", "&from=2026-03-01T00:30:00Z&to=2026-03-01T02:00:00Z").await;
    assert_eq!(hours, json!([["2026-03-01T00:00:00Z", 1, 0, 0], ["2026-03-01T01:00:00Z", 3, 0, 0]]));
}

#[tokio::test]
async fn a_backlog_of_tallies_leaves_no_large_table_behind() {
    let rig = Rig::echo().await;
    let backlog = "
        INSERT INTO run_tally SELECT id, id, id, now(), 1, 0, 'a2a', repeat('x', 1500), '', '' FROM org, generate_series(1, 7000);
        DELETE FROM run_tally";
    rig.server.execute(backlog).await;
    let is_small = async || rig.server.rows("SELECT 1 AS one WHERE pg_relation_size('run_tally') < 100000").await.pop();
    eventually("the table is shortened", is_small).await;
}

proptest! {
    #[test]
    fn a_percentile_is_close_to_the_true_one_however_its_histograms_were_joined(
        mut times in prop::collection::vec(0..100_000_000u32, 1..200), size in 1..50usize, percent in 1..=100usize,
    ) {
        let mut stored = Vec::new();
        for chunk in times.chunks(size) {
            let mut part = Histogram::default();
            chunk.iter().for_each(|ms| part.add(*ms, 1));
            stored.extend(part.to_stored());
        }
        let mut whole = Histogram::default();
        whole.add_stored(&stored);
        times.sort_unstable();
        let exact = times[(times.len() * percent).div_ceil(100) - 1];
        prop_assert!(whole.percentile(percent as i64).unwrap().abs_diff(exact) <= exact / 32);
    }
}
