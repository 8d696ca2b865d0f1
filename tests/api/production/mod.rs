//! Running Portico: shared limits, overload, outages, telemetry, key rotation and an organization's data.

mod bulk_work;
mod locks;
mod memory;
mod org_data;
mod overload;
mod rotation;
mod shared_windows;
mod telemetry;

use crate::support::server::Server;
use crate::support::tenant::text;

const METRICS_TOKEN: (&str, &str) = ("PORTICO_METRICS_TOKEN", "scrape-me");

/// The value of one series, such as `portico_shed_total`.
async fn metric(server: &Server, series: &str) -> Option<i64> {
    let all = text(&server.anonymous().bearing(METRICS_TOKEN.1).get("/metrics").await.expect(200));
    all.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}
