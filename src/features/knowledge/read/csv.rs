//! CSV and its kin. Rows stay as they were written, so a wrong guess at the separator or the header loses nothing.

use std::io::Cursor;

use csv::{ReaderBuilder, StringRecord};

use super::table::{SAMPLE_ROWS, header_index};
use crate::features::knowledge::blocks::Block;

/// Of those that fit equally well the last wins, so a decimal comma loses to the real separator.
const SEPARATORS: [u8; 4] = *b",|\t;";

struct Row<'a> {
    written: &'a str,
    cells: usize,
    filled: usize,
    is_empty: bool,
}

pub(crate) fn blocks(text: &str) -> Vec<Block> {
    let sample = |separator: u8| rows(text, separator).take(SAMPLE_ROWS).collect::<Vec<_>>();
    let separator = SEPARATORS.into_iter().max_by_key(|separator| percent_regular(&sample(*separator)));
    let separator = separator.expect("there are separators");
    let sample = sample(separator);
    let width = usual_width(&sample).unwrap_or(1);
    let filled: Vec<usize> = sample.iter().map(|row| if row.cells == width { row.filled } else { 0 }).collect();

    let mut rows = rows(text, separator).map(|row| row.written.to_owned());
    let mut blocks: Vec<Block> = rows.by_ref().take(header_index(&filled)).map(Block::Prose).collect();
    if let Some(header) = rows.next() {
        blocks.push(Block::Table { header, rows: rows.collect() });
    }
    blocks
}

/// Those that are not empty. A quoted cell can hold line breaks.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row<'_>> {
    let parsed = Cursor::new(with_quotes_first(text, separator));
    let mut reader = ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(parsed);
    let mut record = StringRecord::new();
    let all = std::iter::from_fn(move || {
        let start = reader.position().byte() as usize;
        if !reader.read_record(&mut record).expect("text in memory has no fault that a flexible reader reports") {
            return None;
        }
        let is_filled = |cell: &&str| !cell.trim().is_empty();
        Some(Row {
            written: text[start..reader.position().byte() as usize].trim_matches('\n'),
            cells: record.len(),
            // A header's first cell is often empty.
            filled: 1 + record.iter().skip(1).filter(is_filled).count(),
            is_empty: !record.iter().any(|cell| is_filled(&cell)),
        })
    });
    all.filter(|row| !row.is_empty)
}

/// People type a space after the separator, where the parser would not take a quote as opening a cell. Swapping the
/// two moves no row.
fn with_quotes_first(text: &str, separator: u8) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for (at, _) in text.match_indices(&format!("{} \"", char::from(separator))) {
        if bytes.get(at + 3) != Some(&b'"') {
            bytes.swap(at + 1, at + 2);
        }
    }
    bytes
}

fn usual_width(rows: &[Row]) -> Option<usize> {
    // Backwards, since a tie goes to the last, and the header's width should win it.
    let widths = rows.iter().rev().map(|row| row.cells).filter(|width| *width > 1);
    widths.max_by_key(|width| rows.iter().filter(|row| row.cells == *width).count())
}

fn percent_regular(rows: &[Row]) -> usize {
    usual_width(rows).map_or(0, |width| 100 * rows.iter().filter(|row| row.cells == width).count() / rows.len())
}
