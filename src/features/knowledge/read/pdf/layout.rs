//! Makes headings, paragraphs and tables of the pages' glyphs.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use anyhow::Result;

use super::glyphs::Drawing;
use super::lines::{self, Row};
use super::{aligned, ruled};
use crate::features::knowledge::blocks::Block;
use crate::features::knowledge::read::table::{self, Cell, Header};

/// The least size of a heading of each level, as a multiple of the body text's.
const HEADING_SIZES: [f64; 3] = [1.7, 1.35, 1.15];
const MAX_LINE_GAP_EMS: f64 = 1.6;
/// A line that is this short, or ends this much before the next, was ended by its writer.
const SHORT_LINE_BYTES: usize = 40;
const SHORT_LINE_EMS: f64 = 6.0;
/// As shares of the page's height. Running heads and page numbers are outside it.
const BODY: Range<f64> = 0.09..0.87;

pub(crate) struct Table {
    /// Row by row.
    pub(crate) cells: Vec<Cell>,
    /// Where each column lies on the page.
    pub(crate) columns: Vec<Range<f64>>,
    pub(super) bottom: f64,
}

enum Part {
    Line(Row),
    Table(Table),
}

pub(crate) struct Page {
    parts: Vec<Part>,
    height: f64,
    /// How many glyphs have each size, in tenths of a point.
    sizes: BTreeMap<u32, usize>,
}

impl Page {
    pub(crate) fn of(Drawing { glyphs, rules, bounds, .. }: Drawing) -> Self {
        let with_table = |grid: ruled::Grid| grid.table(&glyphs).map(|table| (grid, Some(table)));
        let mut tables: Vec<_> = ruled::grids(&rules).into_iter().filter_map(with_table).collect();
        let mut parts = Vec::new();
        let mut loose = Vec::new();
        let mut sizes = BTreeMap::new();
        for glyph in glyphs {
            *sizes.entry((glyph.size * 10.0).round() as u32).or_default() += 1;
            match tables.iter_mut().find(|(grid, _)| grid.holds(&glyph)) {
                None => loose.push(glyph),
                // A table is read where its first glyph is drawn.
                Some((_, table)) => {
                    if let Some(table) = table.take() {
                        parts.extend(unruled_parts(lines::rows(std::mem::take(&mut loose))));
                        parts.push(Part::Table(table));
                    }
                }
            }
        }
        parts.extend(unruled_parts(lines::rows(loose)));
        Self { parts, height: bounds.height(), sizes }
    }

    /// Where the parts are that are not in the margins.
    fn body(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.parts.len()).filter(|index| match &self.parts[*index] {
            Part::Line(row) => BODY.contains(&(row.top / self.height)),
            Part::Table(_) => true,
        })
    }
}

fn unruled_parts(rows: Vec<Row>) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut rows = rows.into_iter();
    while rows.len() > 0 {
        if let Some((table, taken)) = aligned::table(rows.as_slice()) {
            rows.nth(taken - 1);
            parts.push(Part::Table(table));
        } else {
            parts.extend(rows.next().map(Part::Line));
        }
    }
    parts
}

pub(crate) fn blocks(pages: Vec<Page>) -> Result<Vec<Block>> {
    let body_size = body_size(&pages);
    let parts = join_pages(pages);
    let words = Words::of(parts.iter().filter_map(|part| if let Part::Line(row) = part { Some(row) } else { None }));
    let mut blocks = Vec::new();
    let mut parts = parts.into_iter().peekable();
    while let Some(part) = parts.next() {
        let mut last = match part {
            Part::Line(row) => row,
            Part::Table(table) => {
                blocks.extend(table::blocks(table.cells, Header::Marked(0))?);
                continue;
            }
        };
        let mut text = last.text();
        while let Some(Part::Line(row)) = parts.next_if(|next| matches!(next, Part::Line(row) if follows(&last, row))) {
            let is_short =
                last.text().len() < SHORT_LINE_BYTES || last.right() < row.right() - SHORT_LINE_EMS * row.size();
            words.push_line(&mut text, &row.text(), is_short);
            last = row;
        }
        let level = (1..).zip(HEADING_SIZES).find(|(_, least)| last.size() >= body_size * least);
        blocks.push(match level {
            Some((level, _)) if text.contains(char::is_alphabetic) => Block::Heading { level, text },
            _ => Block::Prose(text),
        });
    }
    Ok(blocks)
}

/// A table that runs over the end of a page stays one table, under its header.
fn join_pages(pages: Vec<Page>) -> Vec<Part> {
    let mut parts: Vec<Part> = Vec::new();
    let mut open = None;
    for mut page in pages {
        let first = page.body().next();
        let last = page.body().next_back();
        let reaches_the_end =
            |index: &usize| matches!(&page.parts[*index], Part::Table(table) if table.bottom > 0.75 * page.height);
        let mut next_open = last.filter(reaches_the_end).map(|index| parts.len() + index);
        if let (Some(open), Some(first)) = (open, first)
            && let (Part::Table(table), Part::Table(rest)) = (&mut parts[open], &mut page.parts[first])
            && table.has_columns_of(rest)
        {
            table.append(std::mem::take(&mut rest.cells));
            if last == Some(first) {
                next_open = next_open.and(Some(open));
            }
        }
        parts.extend(page.parts);
        open = next_open;
    }
    parts
}

impl Table {
    fn has_columns_of(&self, other: &Self) -> bool {
        let overlap = |(one, other): (&Range<f64>, &Range<f64>)| one.start < other.end && other.start < one.end;
        self.columns.len() == other.columns.len() && self.columns.iter().zip(&other.columns).all(overlap)
    }

    fn append(&mut self, cells: Vec<Cell>) {
        let first_row = || cells.iter().take_while(|cell| cell.rows.start == 0);
        let repeats_header = first_row().zip(&self.cells).all(|(one, other)| one.text == other.text);
        let skipped = if repeats_header { first_row().count() } else { 0 };
        let offset = self.cells.last().map_or(0, |cell| cell.rows.end);
        let moved = |cell: Cell| Cell { rows: cell.rows.start + offset..cell.rows.end + offset, ..cell };
        self.cells.extend(cells.into_iter().skip(skipped).map(moved));
    }
}

/// The size that most of the text has.
fn body_size(pages: &[Page]) -> f64 {
    let mut by_tenths: BTreeMap<u32, usize> = BTreeMap::new();
    for (tenths, glyphs) in pages.iter().flat_map(|page| &page.sizes) {
        *by_tenths.entry(*tenths).or_default() += glyphs;
    }
    by_tenths.into_iter().max_by_key(|(_, glyphs)| *glyphs).map_or(0.0, |(tenths, _)| f64::from(tenths) / 10.0)
}

/// Whether two lines are of one paragraph.
fn follows(line: &Row, next: &Row) -> bool {
    (0.0..MAX_LINE_GAP_EMS).contains(&((next.top - line.bottom) / next.size()))
        && (next.size() / line.size() - 1.0).abs() < 0.1
}

/// How often the document uses each word. It tells "long-term" from "cer-tain" at the end of a line.
struct Words(HashMap<String, usize>);

impl Words {
    fn of<'a>(lines: impl Iterator<Item = &'a Row>) -> Self {
        let mut counts = HashMap::new();
        for phrase in lines.flat_map(|line| &line.phrases) {
            for word in phrase.text.split(is_not_letter) {
                *counts.entry(word.to_lowercase()).or_default() += 1;
            }
        }
        Self(counts)
    }

    fn count(&self, word: &str) -> usize {
        self.0.get(&word.to_lowercase()).copied().unwrap_or(0)
    }

    fn push_line(&self, text: &mut String, line: &str, after_short_line: bool) {
        let start = text.strip_suffix('-').and_then(|text| text.rsplit(is_not_letter).next()).unwrap_or_default();
        let end = line.split(is_not_letter).next().unwrap_or_default();
        if !start.is_empty() && !end.is_empty() {
            let stands_alone = |part: &str| part.len() > 3 && self.count(part) > 1;
            let is_compound = self.count(&format!("{start}{end}")) == 0 && stands_alone(start);
            if !is_compound && end.starts_with(char::is_lowercase) {
                text.pop();
            }
            text.push_str(line);
        } else if after_short_line && !line.starts_with(char::is_lowercase) {
            text.extend(["\n", line]);
        } else {
            lines::push_line(text, line);
        }
    }
}

fn is_not_letter(character: char) -> bool {
    !character.is_alphabetic()
}
