//! Reading a server's metrics.

use super::server::Server;
use super::tenant::text;

pub const METRICS_TOKEN: (&str, &str) = ("PORTICO_METRICS_TOKEN", "scrape-me");

/// The value of one series, such as `portico_shed_total`.
pub async fn metric(server: &Server, series: &str) -> Option<i64> {
    let all = text(&server.anonymous().bearing(METRICS_TOKEN.1).get("/metrics").await.expect(200));
    all.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}
