//! Word documents and slides, as they read with every tracked change accepted.

use std::collections::{HashMap, HashSet};
use std::io::Cursor;

use anyhow::Result;
use office_oxide::ir::{Element, InlineContent, List, ListStyle, Section, Table, VerticalAlign};
use office_oxide::options::ParseOptions;
use office_oxide::{Document, DocumentFormat};

use super::table::{self, Grid, Header};
use super::{damaged_package, on_one_line, push_superscript, struck_out};
use crate::features::knowledge::blocks::Block;

/// Below all of Word's own levels, for a line that is only made to look like a heading.
const BOLD_LINE_LEVEL: u8 = 10;

pub(crate) fn blocks(package: Cursor<Vec<u8>>, format: DocumentFormat) -> Result<Vec<Block>> {
    let document = Document::from_reader_with(package, format, &ParseOptions::strict()).map_err(damaged_package)?;
    let sections = document.to_ir().sections;
    let reader = Reader::with_notes_of(&sections)?;
    let mut blocks = reader.page_margins(&sections)?;
    for (number, section) in (1..).zip(&sections).filter(|(_, section)| !section.hidden) {
        let mut content = reader.blocks(&section.elements)?;
        if format == DocumentFormat::Pptx {
            content.extend(reader.blocks(section.speaker_notes.as_deref().unwrap_or_default())?);
            content = under_title(content, section.title.as_deref(), number);
        }
        blocks.extend(content);
    }
    Ok(blocks)
}

/// A slide is one section, wherever on it the title stands.
fn under_title(mut content: Vec<Block>, title: Option<&str>, number: usize) -> Vec<Block> {
    if content.is_empty() {
        return content;
    }
    let title = title.map_or_else(|| format!("Slide {number}"), on_one_line);
    content.retain(|block| !matches!(block, Block::Heading { text, .. } if *text == title));
    content.insert(0, Block::Heading { level: 0, text: title });
    content
}

#[derive(Default)]
struct Reader {
    footnotes: HashMap<u32, String>,
    endnotes: HashMap<u32, String>,
}

impl Reader {
    fn with_notes_of(sections: &[Section]) -> Result<Self> {
        let mut reader = Self::default();
        for element in sections.iter().flat_map(|section| &section.elements) {
            let (notes, note) = match element {
                Element::Footnote(note) => (&mut reader.footnotes, note),
                // One with an author is a reviewer's comment.
                Element::Endnote(note) if note.author.is_none() => (&mut reader.endnotes, note),
                _ => continue,
            };
            notes.entry(note.id).or_insert(Self::default().text_of(&note.content)?);
        }
        Ok(reader)
    }

    /// Each different header and footer, once.
    fn page_margins(&self, sections: &[Section]) -> Result<Vec<Block>> {
        let mut seen = HashSet::new();
        let mut blocks = Vec::new();
        for section in sections {
            let margins = [&section.first_page_header, &section.header, &section.first_page_footer, &section.footer];
            for margin in margins.into_iter().flatten() {
                let text = self.text_of(&margin.content)?;
                if seen.insert(text.clone()) {
                    blocks.push(Block::Prose(text));
                }
            }
        }
        Ok(blocks)
    }

    fn blocks(&self, elements: &[Element]) -> Result<Vec<Block>> {
        let mut blocks = Vec::new();
        for element in elements {
            match element {
                Element::Heading(heading) => {
                    blocks.push(Block::Heading {
                        level: heading.level,
                        text: on_one_line(&self.inline(&heading.content)),
                    });
                }
                Element::Paragraph(paragraph) => {
                    let text = self.inline(&paragraph.content);
                    let is_bold = |piece: &InlineContent| matches!(piece, InlineContent::Text(span) if span.bold);
                    if text.trim().is_empty() {
                        continue;
                    }
                    blocks.push(if paragraph.content.iter().all(is_bold) {
                        Block::Heading { level: BOLD_LINE_LEVEL, text }
                    } else {
                        Block::Prose(text)
                    });
                }
                Element::Table(table) => blocks.extend(self.table(table)?),
                Element::List(list) => blocks.push(Block::Prose(self.list(list, "")?)),
                Element::TextBox(text_box) => blocks.extend(self.blocks(&text_box.content)?),
                Element::CodeBlock(code) => blocks.push(Block::Prose(code.content.clone())),
                _ => {}
            }
        }
        Ok(blocks)
    }

    fn text_of(&self, elements: &[Element]) -> Result<String> {
        Ok(super::as_one_line(&self.blocks(elements)?))
    }

    /// A note is put where it is referred to, so that it lands in the same chunk.
    fn inline(&self, content: &[InlineContent]) -> String {
        let bracketed = |note: Option<&String>| note.map(|note| format!(" [{note}]")).unwrap_or_default();
        let mut text = String::new();
        for piece in content {
            match piece {
                InlineContent::Text(span) if span.strikethrough => text.push_str(&struck_out(&span.text)),
                InlineContent::Text(span) if span.vertical_align == Some(VerticalAlign::Superscript) => {
                    push_superscript(&mut text, &span.text);
                }
                InlineContent::Text(span) => text.push_str(&span.text),
                InlineContent::LineBreak => text.push('\n'),
                InlineContent::FootnoteRef(mark) => text.push_str(&bracketed(self.footnotes.get(&mark.note_id))),
                InlineContent::EndnoteRef(mark) => text.push_str(&bracketed(self.endnotes.get(&mark.note_id))),
                _ => {}
            }
        }
        text
    }

    fn list(&self, list: &List, indent: &str) -> Result<String> {
        let mut lines = Vec::new();
        for (number, item) in (u64::from(list.start_number.unwrap_or(1))..).zip(&list.items) {
            let letter = |first: char| (first..).take(26).nth((number as usize).checked_sub(1)?);
            let marker = match list.style {
                _ if !list.ordered => "-".into(),
                Some(ListStyle::LowerAlpha) if let Some(letter) = letter('a') => format!("{letter}."),
                Some(ListStyle::UpperAlpha) if let Some(letter) = letter('A') => format!("{letter}."),
                _ => format!("{number}."),
            };
            lines.push(format!("{indent}{marker} {}", self.text_of(&item.content)?));
            if let Some(nested) = &item.nested {
                lines.push(self.list(nested, &format!("{indent}  "))?);
            }
        }
        Ok(lines.join("\n"))
    }

    fn table(&self, table: &Table) -> Result<Vec<Block>> {
        // A table of one column is a frame around ordinary text.
        if table.rows.iter().all(|row| row.cells.len() <= 1) {
            let contents = table.rows.iter().flat_map(|row| &row.cells).map(|cell| self.blocks(&cell.content));
            return Ok(contents.collect::<Result<Vec<_>>>()?.concat());
        }
        let mut grid = Grid::default();
        for row in &table.rows {
            for cell in &row.cells {
                grid.push(self.text_of(&cell.content)?, cell.row_span as usize, cell.col_span as usize);
            }
            grid.end_row();
        }
        table::blocks(grid.cells, Header::Marked(table.rows.iter().take_while(|row| row.repeat_as_header).count()))
    }
}
