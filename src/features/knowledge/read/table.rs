//! Writes a grid of cells as rows of text, in which every value stays under its column's header.

use std::ops::Range;

use anyhow::Result;

use super::{check_text_size, on_one_line};
use crate::features::knowledge::blocks::Block;

/// People put a title, a date or an empty row above a table's header. It is looked for this far down.
pub(super) const SAMPLE_ROWS: usize = 50;
const MAX_TITLE_ROWS: usize = 2;
const MAX_COLUMN_SPAN: usize = 1000;

/// It covers several rows or columns if it is merged.
pub(crate) struct Cell {
    pub(crate) text: String,
    pub(crate) rows: Range<usize>,
    pub(crate) columns: Range<usize>,
}

/// Places cells as HTML and Word list them: row by row, without those that a merged cell covers.
#[derive(Default)]
pub(crate) struct Grid {
    pub(super) cells: Vec<Cell>,
    row: usize,
    column: usize,
    /// For each column, the first row that no cell covers yet.
    free_from: Vec<usize>,
}

impl Grid {
    pub(crate) fn push(&mut self, text: String, row_span: usize, column_span: usize) {
        while self.free_from.get(self.column).is_some_and(|free| *free > self.row) {
            self.column += 1;
        }
        let rows = self.row..self.row.saturating_add(row_span.max(1));
        let columns = self.column..self.column + column_span.clamp(1, MAX_COLUMN_SPAN);
        self.free_from.resize(self.free_from.len().max(columns.end), 0);
        self.free_from[columns.clone()].fill(rows.end);
        self.column = columns.end;
        self.cells.push(Cell { text, rows, columns });
    }

    pub(super) fn end_row(&mut self) {
        self.row += 1;
        self.column = 0;
    }
}

/// Where a table's header is.
#[derive(Clone, Copy)]
pub(crate) enum Header {
    /// In as many rows as the file marks. With none marked, in the first row that is not a title.
    Marked(usize),
    /// Somewhere near the top, as in a sheet.
    Unknown,
}

/// Given how many cells each of the first rows fills, the first that is about as full as the table's fuller rows.
pub(super) fn header_index(filled: &[usize]) -> usize {
    let mut sorted: Vec<usize> = filled.iter().copied().filter(|count| *count > 1).collect();
    sorted.sort_unstable();
    let full = sorted.get(sorted.len() * 3 / 4).copied().unwrap_or(1);
    filled.iter().position(|count| count * 4 >= full * 3).unwrap_or(0)
}

/// The table, after any titles above its header.
pub(crate) fn blocks(mut cells: Vec<Cell>, header: Header) -> Result<Vec<Block>> {
    for cell in &mut cells {
        cell.text = on_one_line(&cell.text).replace('|', "\\|");
    }
    cells.retain(|cell| !cell.text.is_empty());
    cells.sort_by_key(|cell| (cell.rows.start, cell.columns.start));
    let columns = drop_empty_columns(&mut cells);
    let rows: Vec<&[Cell]> = cells.chunk_by(|one, next| one.rows.start == next.rows.start).collect();
    if columns <= 1 {
        return Ok(cells.into_iter().map(|cell| Block::Prose(cell.text)).collect());
    }
    let header = header_rows(&rows, header);
    let titles =
        rows[..header.start].iter().map(|row| row.iter().map(|cell| &*cell.text).collect::<Vec<_>>().join(" "));
    let mut blocks: Vec<Block> = titles.map(Block::Prose).collect();
    let width = rows[header.clone()].iter().copied().flatten().map(|cell| cell.columns.end).max().unwrap_or(0);
    let mut lines = write_rows(&rows[header.start..], width)?;
    let body = lines.split_off(header.len());
    blocks.push(Block::Table { header: lines.join("\n"), rows: body });
    Ok(blocks)
}

/// Numbers the columns again, counting only those in which a cell starts, and gives how many there are.
fn drop_empty_columns(cells: &mut [Cell]) -> usize {
    let mut used: Vec<usize> = cells.iter().map(|cell| cell.columns.start).collect();
    used.sort_unstable();
    used.dedup();
    let renumbered = |column: usize| used.partition_point(|other| *other < column);
    for cell in cells {
        cell.columns = renumbered(cell.columns.start)..renumbered(cell.columns.end);
    }
    used.len()
}

fn header_rows(rows: &[&[Cell]], header: Header) -> Range<usize> {
    let filled = |row: &&[Cell]| match row {
        [title] if title.columns.start == 0 => 1,
        // A header's first cell is often empty.
        _ => row.iter().map(|cell| cell.columns.len()).sum::<usize>() + usize::from(row[0].columns.start > 0),
    };
    let first = match header {
        Header::Marked(count) if rows[0][0].rows.start < count => {
            return 0..rows.partition_point(|row| row[0].rows.start < count);
        }
        Header::Marked(_) => rows.iter().take(MAX_TITLE_ROWS + 1).position(|row| filled(row) > 1).unwrap_or(0),
        Header::Unknown => header_index(&rows.iter().take(SAMPLE_ROWS).map(filled).collect::<Vec<_>>()),
    };
    // A cell over several columns names a group, and the row below names its members.
    let has_groups = rows[first].iter().any(|cell| cell.columns.len() > 1);
    first..rows.len().min(first + 1 + usize::from(has_groups))
}

/// A merged cell's text is written in each place that it covers, so that any row can be read alone.
fn write_rows(rows: &[&[Cell]], width: usize) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    let mut bytes = 0;
    let mut covering: Vec<&Cell> = Vec::new();
    for row in rows {
        covering.retain(|cell| cell.rows.contains(&row[0].rows.start));
        covering.extend(*row);
        let mut texts = vec![""; covering.iter().map(|cell| cell.columns.end).fold(width, usize::max)];
        match covering[..] {
            [subtitle] if subtitle.columns.start == 0 => texts[0] = &subtitle.text,
            _ => covering.iter().for_each(|cell| texts[cell.columns.clone()].fill(&cell.text)),
        }
        // A few cells can describe a vast table.
        bytes += texts.iter().map(|text| text.len() + " | ".len()).sum::<usize>();
        check_text_size(bytes)?;
        lines.push(format!("| {} |", texts.join(" | ")));
    }
    Ok(lines)
}
