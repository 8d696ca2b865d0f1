//! Monthly statements.

use actix_web::get;
use actix_web::web::{Data, Json};
use utoipa_actix_web::service_config::ServiceConfig;

use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::base::error::Result;
use crate::base::http::problem::Problem;
use crate::base::http::{PathParams, in_path};
use crate::features::auth::permission::ReadBasics;
use crate::features::billing::statements;
use crate::features::billing::statements::Statement;

pub(crate) fn configure(config: &mut ServiceConfig) {
    config.service(get_statement);
}

/// A month's statement
#[utoipa::path(
    tag = "billing",
    params(in_path::Org, in_path::Month),
    responses((status = 200, body = Statement), Problem),
)]
#[get("/api/v1/orgs/{org}/statements/{month}")]
async fn get_statement(app: Data<App>, org: InOrg<ReadBasics>, path: PathParams) -> Result<Json<Statement>> {
    Ok(Json(statements::of_month(&app.reports, org.id, path.text("month")).await?))
}
