//! Routes for operators and their tools.

use actix_web::web::{Data, Json, Redirect};
use actix_web::{FromRequest, HttpRequest, HttpResponse, get};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_swagger_ui::{Config, SwaggerUi};

use crate::api::app::App;
use crate::api::extract::PlatformAdmin;
use crate::base::error::Result;
use crate::base::http;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::secrets::Secret;
use crate::base::telemetry::metrics::METRICS;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(health).service(ready).service(metrics);
    // The viewer's files are in the binary. Its online validator is off, so the page calls nobody else.
    let viewer = SwaggerUi::new("/api/docs/{file:.*}").config(Config::from("../openapi.json").validator_url("none"));
    routes.undocumented(|config| config.service(viewer).service(Redirect::new("/api/docs", "docs/")));
}

#[derive(Serialize, ToSchema)]
struct Status {
    status: &'static str,
}

/// Whether the process is alive
#[utoipa::path(tag = "operations", security(()), responses((status = 200, body = Status), Problem))]
#[get("/health")]
async fn health() -> Json<Status> {
    Json(Status { status: "ok" })
}

/// Whether the process can serve calls
#[utoipa::path(tag = "operations", security(()), responses((status = 200, body = Status), Problem))]
#[get("/ready")]
async fn ready(app: Data<App>) -> Result<Json<Status>> {
    app.check_ready().await?;
    Ok(Json(Status { status: "ok" }))
}

/// Prometheus metrics, for a platform admin or the metrics token
#[utoipa::path(
    tag = "operations",
    responses((status = 200, body = String, content_type = "application/openmetrics-text"), Problem),
)]
#[get("/metrics")]
async fn metrics(app: Data<App>, request: HttpRequest) -> Result<HttpResponse> {
    let expected = app.settings.metrics_token.as_ref().filter(|token| !token.expose().is_empty()).map(Secret::hash);
    if expected.is_none() || expected != http::credential(&request).as_ref().map(Secret::hash) {
        PlatformAdmin::extract(&request).await?;
    }
    let content_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(HttpResponse::Ok().content_type(content_type).body(METRICS.render()))
}
