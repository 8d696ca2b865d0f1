//! Usage reports.

mod export;
mod focus;

use actix_web::web::Data;
use actix_web::{HttpResponse, get};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use super::app::App;
use super::extract::{InOrg, PlatformAdmin};
use crate::base::error::{Error, Result};
use crate::base::http::in_path;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::features::agents;
use crate::features::auth::permission::ReadBasics;
use crate::features::usage::period::Period;
use crate::features::usage::report::{GroupNames, Report, groups_named};
use crate::model::enums::Source;
use crate::model::ids::{CallerId, OrgId};

pub(crate) fn configure(config: &mut ServiceConfig) {
    config.service(get_usage).service(get_platform_usage);
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct UsageFilter {
    /// Any of `source`, `agent`, `caller`, `model`, `day` (UTC) and `org`, separated by commas. Without it, one total.
    #[param(value_type = Option<GroupNames>, inline)]
    group_by: Option<String>,
    /// An RFC 3339 time or a UTC date. It is included.
    from: Option<String>,
    /// An RFC 3339 time, which is not included, or a UTC date, which is.
    to: Option<String>,
    #[param(value_type = Option<Uuid>)]
    org: Option<OrgId>,
    /// A slug.
    agent: Option<String>,
    #[param(inline)]
    source: Option<Source>,
    /// A row's `caller`.
    #[param(value_type = Option<Uuid>)]
    caller: Option<CallerId>,
    /// `csv` and `focus` are whole files, with no pages. `focus` has its own groups.
    #[param(inline)]
    format: Option<Format>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(default = "json")]
enum Format {
    Json,
    Csv,
    Focus,
}

/// Totals, beside the fields of each group: `source`; `agent` and `agent_name`; `caller`, `caller_kind`,
/// `caller_name` and, for a JWT, `issuer`, `user` and `actor`; `model`; `day`; `org` and `org_name`.
#[derive(Serialize, Deserialize, ToSchema)]
struct UsageRow {
    #[serde(flatten)]
    #[schema(value_type = HashMap<String, Value>)]
    groups: Map<String, Value>,
    runs: i64,
    /// Runs whose tokens Portico counted, because the provider did not.
    estimated_runs: i64,
    input_tokens: i64,
    output_tokens: i64,
    tool_calls: i64,
    cost_micros: i64,
}

/// What was used, and what it cost
#[utoipa::path(
    tag = "billing",
    params(in_path::Org, UsageFilter, Paging),
    responses((status = 200, content((Page<UsageRow> = "application/json"), (String = "text/csv"))), Problem),
)]
#[get("/api/v1/orgs/{org}/usage")]
async fn get_usage(app: Data<App>, org: InOrg<ReadBasics>, query: Query) -> Result<HttpResponse> {
    let (paging, filter) = query.filtered::<UsageFilter>()?;
    if filter.org.is_some_and(|named| named != org.id) {
        return Err(Error::invalid("org", "is not the organization in the path"));
    }
    report(&app, paging, UsageFilter { org: Some(org.id), ..filter }).await
}

/// Usage across organizations
#[utoipa::path(
    tag = "platform",
    params(UsageFilter, Paging),
    responses((status = 200, content((Page<UsageRow> = "application/json"), (String = "text/csv"))), Problem),
)]
#[get("/api/platform/usage")]
async fn get_platform_usage(app: Data<App>, _: PlatformAdmin, query: Query) -> Result<HttpResponse> {
    let (paging, filter) = query.filtered()?;
    report(&app, paging, filter).await
}

async fn report(app: &App, paging: Paging, filter: UsageFilter) -> Result<HttpResponse> {
    let format = filter.format.unwrap_or(Format::Json);
    let requested_groups = groups_named(&filter.group_by.unwrap_or_default())?;
    let report = Report {
        org_id: filter.org,
        groups: if format == Format::Focus { groups_named(focus::GROUPS)? } else { requested_groups },
        period: Period::read(filter.from.as_deref(), filter.to.as_deref())?,
        agent_id: agents::id_for_filter(&app.db, filter.org, filter.agent).await?,
        source: filter.source,
        caller_id: filter.caller,
    };
    match format {
        Format::Csv => export::download(app, &report, export::plain_columns(&report), "usage.csv").await,
        Format::Focus => export::download(app, &report, focus::columns(), "usage-focus.csv").await,
        Format::Json => {
            let skipped = i64::from(paging.cursor::<u32>()?.unwrap_or(0));
            let limit = paging.limit() as i64;
            let rows: Vec<UsageRow> =
                app.reports.rows(report.org_id, report.statement(skipped, Some(limit + 1))).await?;
            Ok(HttpResponse::Ok().json(paging.cut(rows, |_| (skipped + limit).to_string())))
        }
    }
}
