//! Excel workbooks, with each value as its cell shows it. Only filled cells are read, however far apart they are.

use std::collections::{HashMap, HashSet};
use std::io::Cursor;

use anyhow::Result;
use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use ssfmt::{DateSystem, FormatOptions};

use super::hidden_cells::{Hidden, Package};
use super::table::{self, Cell, Header};
use super::{check_text_size, damaged_package};
use crate::features::knowledge::blocks::Block;

/// Excel shows these formats in the order of the reader's country, so the file does not say how they look.
const LOCAL_DATE_FORMATS: [u32; 2] = [14, 22];

type Workbook = Xlsx<Cursor<Vec<u8>>>;
/// A row and a column.
type Position = (usize, usize);

pub(crate) fn blocks(package: Cursor<Vec<u8>>) -> Result<Vec<Block>> {
    let mut workbook = Workbook::new(package.clone()).map_err(damaged_package)?;
    let mut package = Package::open(package).map_err(damaged_package)?;
    let mut blocks = Vec::new();
    let mut bytes = 0;
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.visible != SheetVisible::Visible || sheet.typ != SheetType::WorkSheet {
            continue;
        }
        let hidden = package.hidden_in(&sheet.name).map_err(damaged_package)?;
        let tables = read_sheet(&mut workbook, &sheet.name, &hidden)?.into_tables();
        if !tables.is_empty() {
            blocks.push(Block::Heading { level: 1, text: sheet.name });
        }
        for cells in tables {
            let table = table::blocks(cells, Header::Unknown)?;
            bytes += table.iter().flat_map(Block::texts).map(str::len).sum::<usize>();
            check_text_size(bytes)?;
            blocks.extend(table);
        }
    }
    Ok(blocks)
}

#[derive(Default)]
struct Sheet {
    /// Row by row.
    cells: Vec<Cell>,
    numbers: HashSet<Position>,
}

fn read_sheet(workbook: &mut Workbook, name: &str, hidden: &Hidden) -> Result<Sheet> {
    let position = |(row, column): (u32, u32)| (row as usize, column as usize);
    let merged = workbook.merge_cells_by_sheet_name(name).map_err(damaged_package)?;
    let merged: HashMap<_, _> = merged.iter().map(|area| (position(area.start), position(area.end))).collect();
    let placed = |text: String, (row, column): Position| {
        let (last_row, last_column) = merged.get(&(row, column)).copied().unwrap_or_default();
        let rows = hidden.rows.visible(row..last_row.max(row) + 1);
        let columns = hidden.columns.visible(column..last_column.max(column) + 1);
        (!rows.is_empty() && !columns.is_empty()).then_some(Cell { text, rows, columns })
    };
    let date_system = if workbook.has_1904_epoch() { DateSystem::Date1904 } else { DateSystem::Date1900 };
    let options = FormatOptions { date_system, ..FormatOptions::default() };
    let mut reader = workbook.worksheet_cells_reader(name).map_err(damaged_package)?;
    let formats: Vec<_> = reader.styles().iter().map(|style| number_format(style.number_format.as_ref()?)).collect();

    let mut sheet = Sheet::default();
    let mut valueless = HashSet::new();
    let mut bytes = 0;
    while let Some((cell, style)) = reader.next_cell_with_style_id().map_err(damaged_package)? {
        let text = shown(cell.get_value(), formats.get(style).and_then(Option::as_ref), &options);
        if *cell.get_value() == DataRef::Empty {
            valueless.insert(position(cell.get_position()));
        }
        if text.trim().is_empty() {
            continue;
        }
        // Any number of cells can share one long string.
        bytes += text.len();
        check_text_size(bytes)?;
        let Some(visible) = placed(text, position(cell.get_position())) else { continue };
        if matches!(cell.get_value(), DataRef::Int(_) | DataRef::Float(_) | DataRef::DateTime(_)) {
            sheet.numbers.insert((visible.rows.start, visible.columns.start));
        }
        sheet.cells.push(visible);
    }
    drop(reader);

    // A program that writes a formula leaves its value for Excel to work out. The cell must not pass for empty.
    let mut reader = workbook.worksheet_cells_reader(name).map_err(damaged_package)?;
    while !valueless.is_empty()
        && let Some(cell) = reader.next_formula().map_err(damaged_package)?
    {
        let at = position(cell.get_position());
        if valueless.remove(&at) && !cell.get_value().is_empty() {
            sheet.cells.extend(placed(format!("={}", cell.get_value()), at));
        }
    }
    sheet.cells.sort_by_key(|cell| (cell.rows.start, cell.columns.start));
    Ok(sheet)
}

fn number_format(format: &calamine::NumberFormat) -> Option<ssfmt::NumberFormat> {
    if format.format_code.eq_ignore_ascii_case("General")
        || format.format_id.is_some_and(|id| LOCAL_DATE_FORMATS.contains(&id))
    {
        return None;
    }
    ssfmt::NumberFormat::parse(&format.format_code).ok()
}

fn shown(value: &DataRef, format: Option<&ssfmt::NumberFormat>, options: &FormatOptions) -> String {
    let formatted = |number: f64| format?.try_format(number, options).ok();
    match value {
        DataRef::Int(number) => formatted(*number as f64).unwrap_or_else(|| number.to_string()),
        DataRef::Float(number) => formatted(*number).unwrap_or_else(|| plain_number(*number)),
        DataRef::DateTime(time) => formatted(time.as_f64()).unwrap_or_else(|| iso_date(time)),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::Bool(truth) => truth.to_string().to_uppercase(),
        DataRef::Error(error) => error.to_string(),
        DataRef::Empty => String::new(),
    }
}

/// Excel keeps 15 digits, so 0.1 + 0.2 is 0.3.
fn plain_number(number: f64) -> String {
    format!("{number:.14e}").parse().unwrap_or(number).to_string()
}

fn iso_date(time: &ExcelDateTime) -> String {
    let pattern = if time.as_f64().fract() == 0.0 { "%Y-%m-%d" } else { "%Y-%m-%d %H:%M:%S" };
    time.as_datetime().map_or_else(|| plain_number(time.as_f64()), |time| time.format(pattern).to_string())
}

impl Sheet {
    /// An empty row ends a table only if a new header follows, since people also use one to group a table's rows.
    fn into_tables(mut self) -> Vec<Vec<Cell>> {
        let groups = self.cells.chunk_by(|one, next| next.rows.start <= one.rows.end);
        let mut starts = Vec::new();
        let mut index = 0;
        for group in groups {
            if index == 0 || self.has_header(group) {
                starts.push(index);
            }
            index += group.len();
        }
        let mut tables: Vec<_> = starts.into_iter().rev().map(|start| self.cells.split_off(start)).collect();
        tables.reverse();
        tables
    }

    /// Whether, below any title, a row of words has a number under one of them.
    fn has_header(&self, cells: &[Cell]) -> bool {
        let is_number = |row: usize, cell: &Cell| self.numbers.contains(&(row, cell.columns.start));
        let mut rows = cells.chunk_by(|one, next| one.rows.start == next.rows.start);
        rows.find(|row| row.len() > 1).is_some_and(|row| {
            !row.iter().any(|cell| is_number(cell.rows.start, cell))
                && row.iter().any(|cell| is_number(cell.rows.end, cell))
        })
    }
}
