use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use nix::sys::signal::Signal;
use portico::base::error::Error;
use portico::base::jobs::BackgroundJobs;
use portico::base::telemetry::metrics::METRICS;
use serde_json::Value;

use crate::support::eventually;
use crate::support::metrics::{METRICS_TOKEN, metric};
use crate::support::server::Server;
use crate::support::tenant::{Tenant, text};

/// Every test fails on an internal error in the log, and these cause some on purpose.
async fn forget_expected_errors(server: &mut Server) {
    server.stop(Signal::SIGTERM).await;
    server.clear_log();
}

#[tokio::test]
async fn a_job_goes_on_after_an_error_and_after_a_panic() {
    let jobs = BackgroundJobs::default();
    jobs.every("unlucky", Duration::from_millis(1), Arc::new(AtomicU32::new(0)), |rounds| {
        let round = rounds.fetch_add(1, Ordering::Relaxed);
        assert_ne!(round, 0, "before the round's future exists");
        async move {
            assert_ne!(round, 1, "inside it");
            if round == 2 { Err(Error::unavailable("not now")) } else { Ok(()) }
        }
    });
    let series = |outcome: &str| format!(r#"portico_job_rounds_total{{name="unlucky",outcome="{outcome}"}} "#);
    let metrics = eventually("a round succeeds", async || {
        let metrics = METRICS.render();
        metrics.contains(&series("ok")).then_some(metrics)
    })
    .await;
    jobs.stop();
    assert!(metrics.contains(&(series("panic") + "2\n")), "{metrics}");
    assert!(metrics.contains(&(series("error") + "1\n")), "{metrics}");
}

#[tokio::test]
async fn a_failing_job_is_named_in_the_log_and_in_metrics_until_it_recovers() {
    let mut server = Server::start_with(&[METRICS_TOKEN]).await;
    server.execute("ALTER TABLE balance_alert RENAME TO misplaced").await;
    let failed: Value = server.logged("a background job failed").await.parse().unwrap();
    assert_eq!(failed["span"]["job"], "watch_balances");
    let errors = r#"portico_job_rounds_total{name="watch_balances",outcome="error"}"#;
    eventually("it fails again", async || metric(&server, errors).await.filter(|errors| *errors > 1)).await;
    assert_eq!(server.log().matches("a background job failed").count(), 1);

    server.execute("ALTER TABLE misplaced RENAME TO balance_alert").await;
    server.logged("a background job works again").await;
    let last_success = metric(&server, r#"portico_job_last_success_seconds{name="watch_balances"}"#).await;
    assert!(last_success.is_some_and(|seconds| seconds > 1_700_000_000), "{last_success:?}");
    forget_expected_errors(&mut server).await;
}

#[tokio::test]
async fn an_internal_error_is_logged_with_the_code_that_met_it() {
    let mut server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    // One is read through a shared helper, and one through an entity.
    for (table, route) in [("balance_alert", "/billing"), ("connector", "/connectors")] {
        server.execute(&format!("ALTER TABLE {table} RENAME TO misplaced_{table}")).await;
        let reply = tenant.owner.get(route).await;
        let line: Value = server.logged(reply.header("request-id")).await.parse().unwrap();
        assert_eq!(line["message"], "internal error");
        let at = text(&line["at"]);
        let file = at.split(':').next().unwrap();
        assert!(file.starts_with("src/") && !["src/store/mod.rs", "src/base/error.rs"].contains(&file), "{at}");
        assert!(!reply.expect(500).to_string().contains("src/"));
    }
    forget_expected_errors(&mut server).await;
}
