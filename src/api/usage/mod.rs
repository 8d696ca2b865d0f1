//! Usage reports.

pub(super) mod export;
mod focus;
mod skus;

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, get};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};

use super::app::App;
use super::extract::{Books, PlatformAdmin};
use crate::base::error::{Error, Result};
use crate::base::http::in_path;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::features::agents;
use crate::features::usage::dimensions::{GroupNames, Groups, LABEL_PREFIX};
use crate::features::usage::period::Period;
use crate::features::usage::position::Position;
use crate::features::usage::priced_days;
use crate::features::usage::report::Report;
use crate::features::usage::selection::Selection;
use crate::model::enums::Source;
use crate::model::ids::{CallerId, OrgId};
use crate::model::labels::Labels;
use crate::store::sql;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(get_usage).service(list_usage_labels).service(get_platform_usage);
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct UsageFilter {
    /// Any of `source`, `agent`, `caller`, `model`, `day` (UTC), `org`, `user` and `label:NAME`, separated by commas. Without
    /// it, one total.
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
    /// An end user: a `portico/user`.
    user: Option<String>,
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

/// Totals, beside the fields of each group: `source`; `agent`, `agent_name` and `agent_deleted`; `caller`, `caller_kind`,
/// `caller_name`, `key_revoked` and, for a JWT, `issuer`, `subject` and `actor`; `model`; `day`; `org` and `org_name`; `user`;
/// `label:NAME`. Grouped by `caller` and not by `user`, `user` is the same as `subject`.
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
    /// What Portico charged.
    cost_micros: i64,
    /// What the models cost at their providers, as far as their prices are known. It is not taken from the balance.
    provider_cost_micros: i64,
    /// Runs that used a model whose price is not known.
    unpriced_runs: i64,
    /// Part of `input_tokens`.
    cached_input_tokens: i64,
    /// Part of `output_tokens`.
    reasoning_tokens: i64,
    /// Part of `input_tokens`.
    cache_write_tokens: i64,
    /// Runs whose tokens are a remote agent's own word.
    self_reported_runs: i64,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct UsageLabel {
    name: String,
    /// Its first 100, in order.
    values: Vec<String>,
}

/// What was used, and what it cost
///
/// `label:NAME=VALUE` is a filter too.
#[utoipa::path(
    tag = "billing",
    params(in_path::Org, UsageFilter, Paging),
    responses((status = 200, content((Page<UsageRow> = "application/json"), (String = "text/csv"))), Problem),
)]
#[get("/api/v1/orgs/{org}/usage")]
async fn get_usage(app: Data<App>, org: Books, mut query: Query) -> Result<HttpResponse> {
    let labels = label_filters(&mut query)?;
    let (paging, filter) = query.filtered::<UsageFilter>()?;
    if filter.org.is_some_and(|named| named != org.id) {
        return Err(Error::invalid("org", "is not the organization in the path"));
    }
    report(&app, paging, UsageFilter { org: Some(org.id), ..filter }, labels).await
}

/// The labels that usage has had, by name
#[utoipa::path(tag = "billing", params(in_path::Org, Paging), responses((status = 200, body = Page<UsageLabel>), Problem))]
#[get("/api/v1/orgs/{org}/usage/labels")]
async fn list_usage_labels(app: Data<App>, org: Books, query: Query) -> Result<Json<Page<UsageLabel>>> {
    const LABELS: &str = "
        SELECT json_build_object('name', key, 'values', (array_agg(DISTINCT value ORDER BY value))[:100])::text
        FROM label_set, jsonb_each_text(labels) WHERE org_id = $1 GROUP BY key ORDER BY key OFFSET $2 LIMIT $3";
    let paging = query.paging()?;
    let skipped = i64::from(paging.cursor::<u32>()?.unwrap_or(0));
    let limit = paging.limit() as i64;
    let labels =
        app.reports.rows(Some(org.id), sql(LABELS, [org.id.into(), skipped.into(), (limit + 1).into()])).await?;
    Ok(Json(paging.cut(labels, |_| (skipped + limit).to_string())))
}

/// Usage across organizations
#[utoipa::path(
    tag = "platform",
    params(UsageFilter, Paging),
    responses((status = 200, content((Page<UsageRow> = "application/json"), (String = "text/csv"))), Problem),
)]
#[get("/api/platform/usage")]
async fn get_platform_usage(app: Data<App>, _: PlatformAdmin, mut query: Query) -> Result<HttpResponse> {
    let labels = label_filters(&mut query)?;
    let (paging, filter) = query.filtered()?;
    report(&app, paging, filter, labels).await
}

fn label_filters(query: &mut Query) -> Result<Labels> {
    Labels::from_iter(query.take_prefixed(LABEL_PREFIX)?).checked()
}

async fn report(app: &App, paging: Paging, filter: UsageFilter, labels: Labels) -> Result<HttpResponse> {
    let groups = Groups::named(&filter.group_by.unwrap_or_default())?;
    let org_id = filter.org;
    let selection = Selection {
        org_id,
        period: Period::read(filter.from.as_deref(), filter.to.as_deref())?,
        agent_id: agents::id_for_filter(&app.db, org_id, filter.agent).await?,
        source: filter.source,
        caller_id: filter.caller,
        end_user: filter.user,
        labels,
    };
    let report = Report { selection, groups };
    match filter.format.unwrap_or(Format::Json) {
        Format::Json => Ok(HttpResponse::Ok().json(page(app, &paging, &report).await?)),
        Format::Csv => {
            let whole = report.statement(&Position::default(), None);
            export::download_rows(app, org_id, whole, export::plain_columns(&report.groups), "usage.csv").await
        }
        Format::Focus => {
            let days = priced_days::statement(&report.selection)?;
            export::download_records(app, org_id, days, focus::headings(), focus::records, "usage-focus.csv").await
        }
    }
}

async fn page(app: &App, paging: &Paging, report: &Report) -> Result<Page<UsageRow>> {
    let start: Position = paging.cursor()?.unwrap_or_default();
    let limit = paging.limit() as usize;
    let statement = report.statement(&start, Some(limit as i64 + 1));
    let rows: Vec<UsageRow> = app.reports.rows(report.selection.org_id, statement).await?;
    let by_user = report.groups.has("user");
    let end_users = rows.iter().take(limit).map(|row| if by_user { row.groups["user"].as_str() } else { None });
    let next = start.after(end_users).to_string();
    Ok(paging.cut(rows, |_| next))
}
