//! Monthly statements.

use actix_web::web::Data;
use actix_web::{HttpResponse, get};
use serde::Deserialize;
use utoipa::IntoParams;

use super::ledger::BooksFormat;
use crate::api::app::App;
use crate::api::extract::Books;
use crate::api::usage::export::{self, copied, signed_dollars};
use crate::base::error::Result;
use crate::base::http::listing::Query;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, in_path};
use crate::features::billing::statements;
use crate::features::billing::statements::Statement;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(get_statement);
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct StatementOptions {
    /// `csv` has a line for each balance, credit and correction, and for each day's spend by source.
    #[param(inline)]
    format: Option<BooksFormat>,
}

/// A month's statement
#[utoipa::path(
    tag = "billing",
    params(in_path::Org, in_path::Month, StatementOptions),
    responses((status = 200, content((Statement = "application/json"), (String = "text/csv"))), Problem),
)]
#[get("/api/v1/orgs/{org}/statements/{month}")]
async fn get_statement(app: Data<App>, org: Books, path: PathParams, query: Query) -> Result<HttpResponse> {
    let (_, options) = query.filtered::<StatementOptions>()?;
    let month = path.text("month");
    if options.format != Some(BooksFormat::Csv) {
        return Ok(HttpResponse::Ok().json(statements::of_month(&app.reports, org.id, month).await?));
    }
    let lines = statements::lines(org.id, month)?;
    let fields = ["day", "line", "reference", "source", "runs", "amount_micros", "balance_micros"];
    let mut columns = Vec::from(fields.map(|field| copied(field, field)));
    columns.push(signed_dollars("amount_usd", "amount_micros"));
    columns.push(signed_dollars("balance_usd", "balance_micros"));
    export::download_rows(&app, Some(org.id), lines, columns, &format!("statement-{month}.csv")).await
}
