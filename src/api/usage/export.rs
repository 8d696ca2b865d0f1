//! Reports as CSV files that a spreadsheet opens as they are.

use actix_web::HttpResponse;
use actix_web::http::header::ContentDisposition;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use sea_orm::Statement;
use serde_json::Value;

use crate::api::app::App;
use crate::base::error::{OrInternal, Result};
use crate::features::usage::dimensions::Groups;
use crate::features::usage::totals::TOTALS;
use crate::model::ids::OrgId;
use crate::store::json_stream;

/// Without it, Excel reads UTF-8 in the machine's own code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";
const ROWS_PER_CHUNK: usize = 256;

/// A column's heading, and how to fill it from a report's row.
pub(crate) type Column = (String, Box<dyn Fn(&Value) -> String + Send>);

pub(crate) fn copied(heading: &str, field: &str) -> Column {
    let field = field.to_owned();
    (heading.to_owned(), Box::new(move |row| cell(&row[&field])))
}

/// An apostrophe keeps a spreadsheet from taking text for a formula.
pub(super) fn cell(value: &Value) -> String {
    const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    match value {
        Value::Null => String::new(),
        Value::String(text)
            if text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(FORMULA_STARTS) =>
        {
            format!("'{text}")
        }
        Value::String(text) => text.clone(),
        number => number.to_string(),
    }
}

/// `number` with its last `places` digits after the point. It is exact, where a float would not be.
pub(super) fn decimal(number: i128, places: u32) -> String {
    let sign = if number < 0 { "-" } else { "" };
    let one = 10_u128.pow(places);
    format!("{sign}{}.{:0width$}", number.unsigned_abs() / one, number.unsigned_abs() % one, width = places as usize)
}

/// A number, so its minus sign needs no apostrophe. Empty where the row has no amount.
pub(crate) fn signed_dollars(heading: &str, field: &'static str) -> Column {
    let dollars = move |row: &Value| row[field].as_i64().map(|micros| decimal(micros.into(), 6)).unwrap_or_default();
    (heading.to_owned(), Box::new(dollars))
}

/// New columns go at the end, so that each keeps its place.
pub(super) fn plain_columns(groups: &Groups) -> Vec<Column> {
    let mut columns: Vec<Column> = groups.fields().iter().map(|(name, _)| copied(name, name)).collect();
    for (total, _) in TOTALS {
        columns.push(copied(total, total));
        match total {
            "cost_micros" => columns.push(signed_dollars("cost_usd", total)),
            "provider_cost_micros" => columns.push(signed_dollars("provider_cost_usd", total)),
            _ => {}
        }
    }
    columns.extend(groups.last_fields().map(|(name, _)| copied(name, name)));
    columns
}

fn lines(records: impl IntoIterator<Item = Vec<String>>) -> Result<Bytes> {
    let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    records.into_iter().try_for_each(|record| writer.write_record(record)).or_internal()?;
    Ok(writer.into_inner().or_internal()?.into())
}

/// Each row of `statement` is a JSON object.
pub(crate) async fn download_rows(
    app: &App,
    org_id: Option<OrgId>,
    statement: Statement,
    columns: Vec<Column>,
    file_name: &str,
) -> Result<HttpResponse> {
    let headings = columns.iter().map(|(heading, _)| heading.clone()).collect();
    let record = move |row: &Value| Ok(vec![columns.iter().map(|(_, fill)| fill(row)).collect()]);
    download_records(app, org_id, statement, headings, record, file_name).await
}

/// The same, where a row of `statement` can be several of the file's.
pub(super) async fn download_records(
    app: &App,
    org_id: Option<OrgId>,
    statement: Statement,
    headings: Vec<String>,
    records_of: impl Fn(&Value) -> Result<Vec<Vec<String>>> + Send + 'static,
    file_name: &str,
) -> Result<HttpResponse> {
    let rows = json_stream::<Value>(app.bulk.clone(), statement);
    let head = [Ok(BYTE_ORDER_MARK.into()), lines([headings])];
    let body = rows.ready_chunks(ROWS_PER_CHUNK).map(move |rows| {
        let mut records = Vec::new();
        for row in rows {
            records.extend(records_of(&row?)?);
        }
        lines(records)
    });
    let file = app.exports.download(org_id, stream::iter(head).chain(body)).await?;
    Ok(HttpResponse::Ok()
        .content_type("text/csv; charset=utf-8")
        .insert_header(ContentDisposition::attachment(file_name))
        .streaming(file))
}
