//! The gRPC binding of 1.0, on its own port, with the standard health service.

mod request;
mod service;

use std::net::TcpListener;
use std::time::Duration;

use actix_web::web::Data;
use tonic::server::NamedService;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic_health::ServingStatus;
use tonic_health::server::{HealthReporter, health_reporter};

use self::service::Service;
use crate::api::app::App;

const CHECK_HEALTH_EVERY: Duration = Duration::from_secs(1);
/// Keeps proxies from closing a quiet stream, and finds a peer that has gone.
const PING_EVERY: Duration = Duration::from_secs(15);
const MAX_HEALTH_REQUEST_BYTES: usize = 256;
const MAX_STREAMS_PER_CONNECTION: u32 = 1024;

/// Serves until the engine has stopped.
pub(crate) async fn serve(app: Data<App>, listener: TcpListener) -> anyhow::Result<()> {
    listener.set_nonblocking(true)?;
    let incoming = TcpIncoming::from(tokio::net::TcpListener::from_std(listener)?);
    let (reporter, health) = health_reporter();
    let server = Server::builder()
        .http2_keepalive_interval(Some(PING_EVERY))
        .max_concurrent_streams(MAX_STREAMS_PER_CONNECTION)
        .add_service(health.max_decoding_message_size(MAX_HEALTH_REQUEST_BYTES))
        .add_service(Service(app.clone()));
    report_health(&app, &reporter).await;
    app.jobs.every(
        "report_grpc_health",
        CHECK_HEALTH_EVERY,
        (app.clone(), reporter),
        async |(app, reporter): (Data<App>, HealthReporter)| {
            report_health(&app, &reporter).await;
            Ok(())
        },
    );
    Ok(server.serve_with_incoming_shutdown(incoming, app.jobs.stopped()).await?)
}

/// The same answer as `/ready`, for the service and for the server as a whole.
async fn report_health(app: &App, reporter: &HealthReporter) {
    let status = if app.check_ready().await.is_ok() { ServingStatus::Serving } else { ServingStatus::NotServing };
    for name in ["", Service::NAME] {
        reporter.set_service_status(name, status).await;
    }
}
