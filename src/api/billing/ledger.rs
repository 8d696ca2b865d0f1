//! The ledger, entry by entry or day by day.

use actix_web::web::Data;
use actix_web::{HttpResponse, get};
use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::api::app::App;
use crate::api::extract::Books;
use crate::api::usage::export::{self, copied, signed_dollars};
use crate::base::error::{Error, Result};
use crate::base::http::in_path;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::features::billing::ledger::{self, Selection};
use crate::features::billing::ledger_blocks;
use crate::features::usage::period::{Period, midnight};
use crate::model::enums::LedgerKind;
use crate::model::ids::TaskId;
use crate::store::entity::ledger_entry::{Column, Model};

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(list_ledger).service(list_ledger_days);
}

#[derive(Serialize, ToSchema)]
pub(super) struct LedgerEntry {
    id: i64,
    kind: LedgerKind,
    /// Charges are negative.
    amount_micros: i64,
    /// The balance just after this entry, whatever the filters. Only in lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    balance_micros: Option<i64>,
    reference: Option<String>,
    #[schema(value_type = Option<Uuid>)]
    task_id: Option<TaskId>,
    created_at: DateTime<Utc>,
}

impl From<Model> for LedgerEntry {
    fn from(row: Model) -> Self {
        let Model { id, kind, amount_micros, reference, task_id, created_at, .. } = row;
        Self { id, kind, amount_micros, balance_micros: None, reference, task_id, created_at }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(default = "json")]
pub(super) enum BooksFormat {
    Json,
    Csv,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct LedgerFilter {
    #[param(inline)]
    kind: Option<LedgerKind>,
    /// An RFC 3339 time or a UTC date. It is included.
    from: Option<String>,
    /// An RFC 3339 time, which is not included, or a UTC date, which is.
    to: Option<String>,
    /// `csv` is a whole file, oldest first, with no pages.
    #[param(inline)]
    format: Option<BooksFormat>,
}

/// Every credit, correction and charge, newest first
#[utoipa::path(
    tag = "billing",
    params(in_path::Org, LedgerFilter, Paging),
    responses((status = 200, content((Page<LedgerEntry> = "application/json"), (String = "text/csv"))), Problem),
)]
#[get("/api/v1/orgs/{org}/ledger")]
async fn list_ledger(app: Data<App>, org: Books, query: Query) -> Result<HttpResponse> {
    let (paging, filter) = query.filtered::<LedgerFilter>()?;
    let period = Period::read(filter.from.as_deref(), filter.to.as_deref())?;
    let selection = Selection::new(&app.db, org.id, filter.kind, period).await?;
    if filter.format == Some(BooksFormat::Csv) {
        let fields = ["id", "created_at", "kind", "reference", "task_id", "turn", "amount_micros", "balance_micros"];
        let mut columns = Vec::from(fields.map(|field| copied(field, field)));
        columns.push(signed_dollars("amount_usd", "amount_micros"));
        columns.push(signed_dollars("balance_usd", "balance_micros"));
        return export::download_rows(&app, Some(org.id), selection.whole(), columns, "ledger.csv").await;
    }
    let page = paging.newest_first::<i64, _>(&app.db, selection.entries(), Column::Id).await?;
    let ids = page.items.iter().map(|entry| entry.id).collect();
    let balances = ledger_blocks::balances_after(&app.db, org.id, ids).await?;
    Ok(HttpResponse::Ok().json(page.map(|entry| {
        let balance_micros = balances.get(&entry.id).copied();
        LedgerEntry { balance_micros, ..LedgerEntry::from(entry) }
    })))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct DayFilter {
    /// A UTC date. It is included.
    from: Option<String>,
    /// A UTC date. It is included.
    to: Option<String>,
    /// `csv` is a whole file, with no pages.
    #[param(inline)]
    format: Option<BooksFormat>,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct LedgerDay {
    day: NaiveDate,
    runs: i64,
    /// The starter credit too.
    credits_micros: i64,
    /// Negative where they took funds away.
    corrections_micros: i64,
    /// The day's charges.
    spend_micros: i64,
    closing_balance_micros: i64,
}

/// The ledger by UTC day, newest first
///
/// A day on which nothing happened is left out.
#[utoipa::path(
    tag = "billing",
    params(in_path::Org, DayFilter, Paging),
    responses((status = 200, content((Page<LedgerDay> = "application/json"), (String = "text/csv"))), Problem),
)]
#[get("/api/v1/orgs/{org}/ledger/days")]
async fn list_ledger_days(app: Data<App>, org: Books, query: Query) -> Result<HttpResponse> {
    let (paging, filter) = query.filtered::<DayFilter>()?;
    let period = Period::read(filter.from.as_deref(), filter.to.as_deref())?;
    for (field, time) in [("from", period.from), ("to", period.to)] {
        if time != midnight(time.date_naive()) {
            return Err(Error::invalid(field, "must be a date like 2026-01-31"));
        }
    }
    if filter.format == Some(BooksFormat::Csv) {
        let fields = ["day", "runs", "credits_micros", "corrections_micros", "spend_micros", "closing_balance_micros"];
        let mut columns = Vec::from(fields.map(|field| copied(field, field)));
        columns.push(signed_dollars("spend_usd", "spend_micros"));
        columns.push(signed_dollars("closing_balance_usd", "closing_balance_micros"));
        let days = ledger::days(org.id, period, None, None);
        return export::download_rows(&app, Some(org.id), days, columns, "ledger-days.csv").await;
    }
    // chrono reads years that Postgres does not have.
    let before = paging.cursor::<NaiveDate>()?.map(|day| day.clamp(period.from.date_naive(), period.to.date_naive()));
    let days = ledger::days(org.id, period, before, Some(paging.limit() as i64 + 1));
    let days: Vec<LedgerDay> = app.reports.rows(Some(org.id), days).await?;
    Ok(HttpResponse::Ok().json(paging.cut(days, |last| last.day.to_string())))
}
