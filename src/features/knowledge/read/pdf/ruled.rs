//! Tables with lines drawn around their cells.

use std::collections::BTreeMap;

use hayro_interpret::kurbo::{Point, Rect};

use super::glyphs::Glyph;
use super::layout::Table;
use super::lines;
use crate::features::knowledge::read::table::Cell;

/// Lines this close, in points, touch or are the same line.
const TOLERANCE: f64 = 3.0;
/// A page with more lines is a map or a plan.
const MAX_RULES: usize = 20_000;
const MAX_GRIDS: usize = 200;

pub(crate) struct Grid {
    /// The edges of its columns and rows.
    xs: Vec<f64>,
    ys: Vec<f64>,
    /// For each of `xs` and `ys`, the lines that are drawn along it.
    verticals: Vec<Vec<Rect>>,
    horizontals: Vec<Vec<Rect>>,
}

pub(super) fn grids(rules: &[Rect]) -> Vec<Grid> {
    let mut groups: Vec<(Rect, Vec<Rect>)> = Vec::new();
    for rule in rules {
        if rules.len() > MAX_RULES || groups.len() > MAX_GRIDS {
            return Vec::new();
        }
        let padded = rule.inflate(TOLERANCE, TOLERANCE);
        let touches = |(area, members): &mut (Rect, Vec<Rect>)| {
            area.overlaps(padded) && members.iter().rev().any(|member| member.overlaps(padded))
        };
        let touching: Vec<_> = groups.extract_if(.., touches).collect();
        let joined = touching.into_iter().chain([(*rule, vec![*rule])]).reduce(|(area, mut members), (other, more)| {
            members.extend(more);
            (area.union(other), members)
        });
        groups.extend(joined);
    }
    groups.into_iter().filter_map(|(area, rules)| Grid::of(area, rules)).collect()
}

/// Groups lines by where they lie. Both ends of the table count as edges, as they are often left open.
fn edges(mut rules: Vec<Rect>, ends: [f64; 2], position: impl Fn(&Rect) -> f64) -> (Vec<f64>, Vec<Vec<Rect>>) {
    rules.extend(ends.map(|end| Rect::new(end, end, end, end)));
    rules.sort_by(|one, other| position(one).total_cmp(&position(other)));
    let groups = rules.chunk_by(|one, next| position(next) - position(one) <= TOLERANCE);
    groups.map(|group| (position(&group[0]), group.to_vec())).unzip()
}

impl Grid {
    fn of(area: Rect, rules: Vec<Rect>) -> Option<Self> {
        let (horizontals, verticals) = rules.into_iter().partition(|rule| rule.width() > rule.height());
        let (xs, verticals) = edges(verticals, [area.x0, area.x1], |rule| rule.x0);
        let (ys, horizontals) = edges(horizontals, [area.y0, area.y1], |rule| rule.y0);
        (xs.len() > 2 && ys.len() > 2).then_some(Self { xs, ys, verticals, horizontals })
    }

    pub(crate) fn holds(&self, glyph: &Glyph) -> bool {
        let area = Rect::new(self.xs[0], self.ys[0], self.xs[self.xs.len() - 1], self.ys[self.ys.len() - 1]);
        glyph.quarter_turns == 0 && area.contains(glyph.middle())
    }

    /// The rows and columns of the cell around a point, as start and end. It reaches to the nearest drawn lines.
    fn cell_at(&self, Point { x, y }: Point) -> [(usize, usize); 2] {
        let between = |edges: &[f64], at: f64, is_drawn: &dyn Fn(usize) -> bool| {
            let next = edges.partition_point(|edge| *edge <= at);
            let last = edges.len() - 1;
            (
                (1..next).rfind(|edge| is_drawn(*edge)).unwrap_or(0),
                (next..last).find(|edge| is_drawn(*edge)).unwrap_or(last),
            )
        };
        [
            between(&self.ys, y, &|edge| self.horizontals[edge].iter().any(|rule| (rule.x0..=rule.x1).contains(&x))),
            between(&self.xs, x, &|edge| self.verticals[edge].iter().any(|rule| (rule.y0..=rule.y1).contains(&y))),
        ]
    }

    /// Some tables have a line under the header, or under every few rows, and none between the others.
    fn is_several_cells(&self, lines: &[String], column: usize) -> bool {
        let is_number = |line: &String| !line.contains(char::is_alphabetic) && line.contains(char::is_numeric);
        let has_few_rows = self.ys.len() <= 4;
        lines.len() >= 3 && (has_few_rows && column == 0 || lines.iter().all(is_number))
    }

    /// `None` if the lines are a frame or a chart, or leave the rows undivided.
    pub(crate) fn table(&self, glyphs: &[Glyph]) -> Option<Table> {
        let mut by_cell: BTreeMap<_, Vec<Glyph>> = BTreeMap::new();
        for glyph in glyphs.iter().filter(|glyph| self.holds(glyph)) {
            by_cell.entry(self.cell_at(glyph.middle())).or_default().push(glyph.clone());
        }
        let mut cells = Vec::new();
        for ([rows, columns], glyphs) in by_cell {
            let mut text = String::new();
            let lines: Vec<String> = lines::rows(glyphs).iter().map(lines::Row::text).collect();
            if self.is_several_cells(&lines, columns.0) {
                return None;
            }
            lines.iter().for_each(|line| lines::push_line(&mut text, line));
            if !text.is_empty() {
                cells.push(Cell { text, rows: rows.0..rows.1, columns: columns.0..columns.1 });
            }
        }
        let rows = cells.chunk_by(|one, next| one.rows.start == next.rows.start);
        let is_table = rows.clone().count() > 1 && rows.clone().any(|row| row.len() > 1);
        is_table.then(|| Table {
            cells,
            columns: self.xs.windows(2).map(|pair| pair[0]..pair[1]).collect(),
            bottom: self.ys[self.ys.len() - 1],
        })
    }
}
