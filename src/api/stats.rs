//! Statistics of runs, failures, refusals and latency.

use actix_web::get;
use actix_web::web::{Data, Json};
use serde::Deserialize;
use utoipa::IntoParams;

use super::app::App;
use super::extract::InOrg;
use crate::base::error::Result;
use crate::base::http::in_path;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::features::agents;
use crate::features::auth::permission::ReadBasics;
use crate::features::stats::report::{Report, StatsGroups, StatsRow, groups_named};
use crate::features::usage::period::Period;
use crate::model::enums::Source;
use crate::model::ids::CallerId;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(get_stats);
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct StatsFilter {
    /// Any of `agent`, `source`, `caller`, `reason`, `hour` and `day` (UTC), separated by commas. Without it, one total.
    #[param(value_type = Option<StatsGroups>, inline)]
    group_by: Option<String>,
    /// An RFC 3339 time or a UTC date. It is included.
    from: Option<String>,
    /// An RFC 3339 time, which is not included, or a UTC date, which is.
    to: Option<String>,
    /// A slug.
    agent: Option<String>,
    #[param(inline)]
    source: Option<Source>,
    #[param(value_type = Option<Uuid>)]
    caller: Option<CallerId>,
}

/// Runs, failures, refusals and latency
///
/// A run counts at the time that it ended. Refusals are counted by the minute, so a period has those of every minute
/// that it touches.
#[utoipa::path(
    tag = "conversations",
    params(in_path::Org, StatsFilter, Paging),
    responses((status = 200, body = Page<StatsRow>), Problem),
)]
#[get("/api/v1/orgs/{org}/stats")]
async fn get_stats(app: Data<App>, org: InOrg<ReadBasics>, query: Query) -> Result<Json<Page<StatsRow>>> {
    let (paging, filter) = query.filtered::<StatsFilter>()?;
    let report = Report {
        org_id: org.id,
        groups: groups_named(&filter.group_by.unwrap_or_default())?,
        period: Period::read(filter.from.as_deref(), filter.to.as_deref())?,
        agent_id: agents::id_for_filter(&app.db, Some(org.id), filter.agent).await?,
        source: filter.source,
        caller_id: filter.caller,
    };
    app.engine.refusals.store().await?;
    let skipped = i64::from(paging.cursor::<u32>()?.unwrap_or(0));
    let limit = paging.limit() as i64;
    let rows = report.rows(&app.reports, skipped, limit + 1).await?;
    Ok(Json(paging.cut(rows, |_| (skipped + limit).to_string())))
}
