//! The month's spend against each budget.

use actix_web::get;
use actix_web::web::{Data, Json};

use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::base::error::Result;
use crate::base::http::in_path;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::features::auth::permission::ReadBasics;
use crate::features::billing::budgets::{self, Budget};

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(list_budgets);
}

/// Each grant's and JWT partner's budget, with the month's spend
///
/// A grant with both kinds of budget is listed twice.
#[utoipa::path(tag = "billing", params(in_path::Org, Paging), responses((status = 200, body = Page<Budget>), Problem))]
#[get("/api/v1/orgs/{org}/budgets")]
async fn list_budgets(app: Data<App>, org: InOrg<ReadBasics>, query: Query) -> Result<Json<Page<Budget>>> {
    let paging = query.paging()?;
    let after: String = paging.cursor()?.unwrap_or_default();
    let budgets = budgets::list(&app.db, org.id, &after, paging.limit() + 1).await?;
    Ok(Json(paging.cut(budgets, |last| last.id.clone())))
}
