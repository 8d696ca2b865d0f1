//! The text that a browser shows of a page.

use anyhow::Result;
use scraper::{ElementRef, Html};

use super::table::{self, Grid, Header};
use super::{on_one_line, push_superscript, struck_out};
use crate::features::knowledge::blocks::Block;

/// A table with no header and more than this in a cell is laying out the page.
const MAX_DATA_CELL_BYTES: usize = 4000;

pub(crate) fn blocks(html: &str) -> Result<Vec<Block>> {
    Reader::blocks_in(Html::parse_document(html).root_element())
}

#[derive(Default)]
struct Reader {
    blocks: Vec<Block>,
    paragraph: String,
    /// The bullet or number of a list item whose text has not come yet.
    marker: String,
}

impl Reader {
    fn blocks_in(element: ElementRef) -> Result<Vec<Block>> {
        let mut reader = Self::default();
        reader.children(element)?;
        reader.end_paragraph();
        Ok(reader.blocks)
    }

    fn text_of(element: ElementRef) -> Result<String> {
        Ok(super::as_one_line(&Self::blocks_in(element)?))
    }

    fn children(&mut self, parent: ElementRef) -> Result<()> {
        let mut number = number_in(parent, "start").unwrap_or(1);
        for child in parent.children() {
            if let Some(text) = child.value().as_text() {
                self.paragraph.push_str(&text.replace('\n', " "));
            } else if let Some(element) = ElementRef::wrap(child) {
                if name(element) == "li" {
                    self.end_paragraph();
                    self.marker = if name(parent) == "ol" { format!("{number}. ") } else { "- ".into() };
                    number = number.saturating_add(1);
                }
                self.element(element)?;
            }
        }
        Ok(())
    }

    fn element(&mut self, element: ElementRef) -> Result<()> {
        match name(element) {
            "head" | "script" | "style" | "template" | "noscript" | "iframe" => {}
            "br" => self.paragraph.push('\n'),
            "img" => self.paragraph.extend([" ", element.attr("alt").unwrap_or_default(), " "]),
            "sup" => push_superscript(&mut self.paragraph, &Self::text_of(element)?),
            "s" | "del" | "strike" => self.paragraph.push_str(&struck_out(&Self::text_of(element)?)),
            "pre" => self.push([Block::Prose(preformatted(element))]),
            heading @ ("h1" | "h2" | "h3" | "h4" | "h5" | "h6") => {
                self.push([Block::Heading { level: heading[1..].parse()?, text: Self::text_of(element)? }]);
            }
            "table" if holds_data(element) => self.table(element)?,
            "address" | "article" | "aside" | "blockquote" | "caption" | "center" | "dd" | "details" | "div" | "dt"
            | "fieldset" | "figcaption" | "figure" | "footer" | "form" | "header" | "hr" | "legend" | "li" | "main"
            | "nav" | "ol" | "option" | "p" | "section" | "summary" | "td" | "th" | "ul" => {
                self.end_paragraph();
                self.children(element)?;
                self.end_paragraph();
            }
            _ => self.children(element)?,
        }
        Ok(())
    }

    fn table(&mut self, table: ElementRef) -> Result<()> {
        let mut grid = Grid::default();
        let mut header_rows = 0;
        let mut in_header = true;
        for group in table.child_elements() {
            if name(group) == "caption" {
                self.element(group)?;
                continue;
            }
            let rows: Vec<ElementRef> = group.child_elements().filter(|row| name(*row) == "tr").collect();
            for (index, row) in rows.iter().enumerate() {
                let rows_left = rows.len() - index;
                for cell in row.child_elements().filter(|cell| matches!(name(*cell), "td" | "th")) {
                    let text = Self::text_of(cell)?;
                    in_header &= name(group) == "thead" || name(cell) == "th" || text.is_empty();
                    let row_span = match number_in(cell, "rowspan").unwrap_or(1) {
                        0 => rows_left,
                        span => span.min(rows_left),
                    };
                    grid.push(text, row_span, number_in(cell, "colspan").unwrap_or(1));
                }
                grid.end_row();
                header_rows += usize::from(in_header);
            }
        }
        self.push(table::blocks(grid.cells, Header::Marked(if in_header { 0 } else { header_rows }))?);
        Ok(())
    }

    fn push(&mut self, blocks: impl IntoIterator<Item = Block>) {
        self.end_paragraph();
        self.marker.clear();
        self.blocks.extend(blocks);
    }

    fn end_paragraph(&mut self) {
        let lines: Vec<String> = self.paragraph.trim().lines().map(on_one_line).collect();
        if !lines.is_empty() {
            self.blocks.push(Block::Prose(std::mem::take(&mut self.marker) + &lines.join("\n")));
        }
        self.paragraph.clear();
    }
}

fn name<'a>(element: ElementRef<'a>) -> &'a str {
    element.value().name()
}

fn number_in(element: ElementRef, attribute: &str) -> Option<usize> {
    element.attr(attribute)?.trim().parse().ok()
}

fn preformatted(element: ElementRef) -> String {
    let pieces = element.descendants().map(|node| match ElementRef::wrap(node) {
        Some(inner) if name(inner) == "br" => "\n",
        _ => node.value().as_text().map_or("", |text| &**text),
    });
    pieces.collect()
}

/// Old pages and e-mails also use tables to lay out whole articles.
fn holds_data(table: ElementRef) -> bool {
    let cells = || table.child_elements().flat_map(|group| group.child_elements()).flat_map(|row| row.child_elements());
    let holds_a_page = |cell: ElementRef| {
        cell.descendent_elements().any(|inner| matches!(name(inner), "table" | "h1" | "h2"))
            || cell.text().map(|text| text.trim().len()).sum::<usize>() > MAX_DATA_CELL_BYTES
    };
    cells().any(|cell| name(cell) == "th") || !cells().any(holds_a_page)
}
