//! Finds the headings and tables of Markdown. The text stays as it was written.

use anyhow::Result;
use pulldown_cmark::{Event, Options, Parser, Tag};

use super::html;
use crate::features::knowledge::blocks::Block;

pub(crate) fn blocks(text: &str) -> Result<Vec<Block>> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let mut blocks = Vec::new();
    let mut done = 0;
    for (event, range) in Parser::new_ext(text, options).into_offset_iter() {
        let Event::Start(tag) = event else { continue };
        let written = text[range.clone()].trim();
        let found = match tag {
            Tag::Heading { level, .. } => vec![Block::Heading { level: level as u8, text: written.to_owned() }],
            Tag::Table(_) => {
                let mut lines = written.lines().map(String::from);
                // The second line is the row of dashes.
                let header = lines.by_ref().take(2).collect::<Vec<_>>().join("\n");
                vec![Block::Table { header, rows: lines.collect() }]
            }
            Tag::HtmlBlock if written.starts_with("<table") && written.ends_with("</table>") => html::blocks(written)?,
            _ => continue,
        };
        blocks.push(Block::Prose(text[done..range.start].to_owned()));
        blocks.extend(found);
        done = range.end;
    }
    blocks.push(Block::Prose(text[done..].to_owned()));
    Ok(blocks)
}
