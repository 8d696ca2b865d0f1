//! Tables with no lines, which show only in how their text lines up.

use std::collections::BTreeMap;
use std::ops::Range;

use super::layout::Table;
use super::lines::{Row, push_line};
use crate::features::knowledge::read::table::Cell;

const MAX_ROW_GAP_EMS: f64 = 4.0;
/// So many rows with one cell, one after another, are prose again.
const MAX_LONE_CELLS: usize = 3;

type Columns = Vec<Range<f64>>;

/// The table that starts with the first of these rows, if one does, and how many of them it takes.
pub(crate) fn table(rows: &[Row]) -> Option<(Table, usize)> {
    let mut columns = columns_of(&rows[0]);
    if columns.len() < 2 || is_list_item(&rows[0], &columns) {
        return None;
    }
    let mut taken = 1;
    for (index, row) in rows.iter().enumerate().skip(1) {
        let own = columns_of(row);
        let joined = merged(columns.iter().chain(&own).cloned().collect());
        let gap = (row.top - rows[index - 1].bottom) / row.size();
        let bridges = |some: &Columns| {
            some.windows(2).any(|pair| column_at(&joined, pair[0].start) == column_at(&joined, pair[1].start))
        };
        if !(0.0..MAX_ROW_GAP_EMS).contains(&gap)
            || bridges(&columns)
            || bridges(&own)
            || index - taken >= MAX_LONE_CELLS
        {
            break;
        }
        if own.len() > 1 {
            columns = joined;
            taken = index + 1;
        }
    }
    let rows = &rows[..taken];
    let columns = join_headers_to_values(columns, rows);
    let widest = rows.iter().map(|row| columns_of(row).len()).max()?;
    // Wide gaps in justified prose make about as many columns as there are gaps.
    if taken < 2 || columns.len() > widest + (taken - 1) / 2 {
        return None;
    }
    let mut texts: BTreeMap<(usize, usize), String> = BTreeMap::new();
    for (index, row) in rows.iter().enumerate() {
        for phrase in &row.phrases {
            push_line(texts.entry((index, column_at(&columns, phrase.left))).or_default(), &phrase.text);
        }
    }
    let cells =
        texts.into_iter().map(|((row, column), text)| Cell { text, rows: row..row + 1, columns: column..column + 1 });
    Some((Table { cells: cells.collect(), columns, bottom: rows[taken - 1].bottom }, taken))
}

fn columns_of(row: &Row) -> Columns {
    merged(row.phrases.iter().map(|phrase| phrase.left..phrase.right).collect())
}

fn merged(mut spans: Columns) -> Columns {
    spans.sort_by(|one, other| one.start.total_cmp(&other.start));
    spans.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    spans
}

fn column_at(columns: &Columns, x: f64) -> usize {
    columns.partition_point(|column| column.end < x).min(columns.len() - 1)
}

/// A bullet or a number, set apart from its text.
fn is_list_item(row: &Row, columns: &Columns) -> bool {
    let marker = &row.phrases[0].text;
    columns.len() == 2 && (marker.chars().filter(|letter| letter.is_alphabetic()).count() < 2)
}

/// A header on the left of its column and numbers on the right need not overlap, and would pass for two columns.
fn join_headers_to_values(mut columns: Columns, rows: &[Row]) -> Columns {
    let reaches = |rows: &[Row], column: &Range<f64>| {
        rows.iter().flat_map(|row| &row.phrases).any(|phrase| column.contains(&phrase.left))
    };
    let (header, body) = rows.split_at(1);
    columns.dedup_by(|next, kept| {
        let is_one = reaches(header, kept) != reaches(header, next)
            && reaches(header, kept) != reaches(body, kept)
            && reaches(header, next) != reaches(body, next);
        if is_one {
            kept.end = next.end;
        }
        is_one
    });
    columns
}
