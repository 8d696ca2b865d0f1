//! Reports as CSV files that a spreadsheet opens as they are.

use actix_web::HttpResponse;
use actix_web::http::header::ContentDisposition;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde_json::Value;

use crate::api::app::App;
use crate::base::error::{OrInternal, Result};
use crate::features::usage::report::{Report, TOTALS};
use crate::store::json_stream;

/// Without it, Excel reads UTF-8 in the machine's own code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";
const ROWS_PER_CHUNK: usize = 256;

/// A column's heading, and how to fill it from a report's row.
pub(crate) type Column = (&'static str, Box<dyn Fn(&Value) -> String + Send>);

pub(crate) fn copied(heading: &'static str, field: &'static str) -> Column {
    (heading, Box::new(move |row| cell(&row[field])))
}

/// An apostrophe keeps a spreadsheet from taking text for a formula.
fn cell(value: &Value) -> String {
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

/// Exact, where a float would not be.
pub(super) fn cost_in_dollars(heading: &'static str) -> Column {
    let dollars = |row: &Value| {
        let micros = row["cost_micros"].as_u64().unwrap_or(0);
        format!("{}.{:06}", micros / 1_000_000, micros % 1_000_000)
    };
    (heading, Box::new(dollars))
}

pub(super) fn plain_columns(report: &Report) -> Vec<Column> {
    let fields = report.groups.iter().flat_map(|group| group.fields).map(|(name, _)| *name).chain(TOTALS);
    fields.map(|field| copied(field, field)).chain([cost_in_dollars("cost_usd")]).collect()
}

fn lines(records: impl IntoIterator<Item = Vec<String>>) -> Result<Bytes> {
    let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    records.into_iter().try_for_each(|record| writer.write_record(record)).or_internal()?;
    Ok(writer.into_inner().or_internal()?.into())
}

pub(crate) async fn download(
    app: &App,
    report: &Report,
    columns: Vec<Column>,
    file_name: &str,
) -> Result<HttpResponse> {
    let rows = json_stream::<Value>(app.bulk.clone(), report.statement(0, None));
    let head =
        [Ok(BYTE_ORDER_MARK.into()), lines([columns.iter().map(|(heading, _)| (*heading).to_owned()).collect()])];
    let body = rows.ready_chunks(ROWS_PER_CHUNK).map(move |rows| {
        let rows = rows.into_iter().collect::<Result<Vec<Value>>>()?;
        lines(rows.iter().map(|row| columns.iter().map(|(_, fill)| fill(row)).collect()))
    });
    let file = app.exports.download(report.org_id, stream::iter(head).chain(body)).await?;
    Ok(HttpResponse::Ok()
        .content_type("text/csv; charset=utf-8")
        .insert_header(ContentDisposition::attachment(file_name))
        .streaming(file))
}
