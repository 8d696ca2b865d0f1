//! A reader for each format. An error's text is shown to whoever uploaded the file.

mod csv;
mod encoding;
mod hidden_cells;
mod html;
mod markdown;
mod office;
mod pdf;
mod sheets;
mod table;

use std::io::Cursor;

use anyhow::{Result, anyhow, bail, ensure};
use office_oxide::DocumentFormat;

use self::encoding::{page_text, text};
use super::blocks::Block;
use super::format::Format;

const MAX_TEXT_BYTES: usize = 32 << 20;
const MAX_UNZIPPED_BYTES: u64 = 256 << 20;

pub(crate) struct Content {
    pub(crate) blocks: Vec<Block>,
    pub(crate) unread_pages: Vec<i32>,
}

pub(crate) fn content(format: Format, bytes: Vec<u8>) -> Result<Content> {
    let format = if bytes.starts_with(b"%PDF-") { Format::Pdf } else { format };
    let whole = |blocks| Content { blocks, unread_pages: Vec::new() };
    let content = match format {
        Format::Text => whole(vec![Block::Prose(text(&bytes)?)]),
        Format::Markdown => whole(markdown::blocks(&text(&bytes)?)?),
        Format::Html => whole(html::blocks(&page_text(&bytes)?)?),
        Format::Csv => whole(csv::blocks(&text(&bytes)?)),
        Format::Pdf => pdf::content(bytes)?,
        Format::Docx => whole(office::blocks(checked_package(bytes)?, DocumentFormat::Docx)?),
        Format::Pptx => whole(office::blocks(checked_package(bytes)?, DocumentFormat::Pptx)?),
        Format::Xlsx => whole(sheets::blocks(checked_package(bytes)?)?),
    };
    let texts = || content.blocks.iter().flat_map(Block::texts);
    check_text_size(texts().map(str::len).sum())?;
    if !texts().any(|text| text.contains(char::is_alphanumeric)) {
        bail!(match format {
            Format::Pdf => "it holds no text that can be read. A scanned PDF needs OCR first",
            _ => "it is empty, or holds no text",
        });
    }
    Ok(content)
}

fn check_text_size(bytes: usize) -> Result<()> {
    ensure!(bytes <= MAX_TEXT_BYTES, "its text is over the limit of 32 MiB");
    Ok(())
}

/// An Office file is a zip archive. This refuses one that would unpack to too much, before any of it is unpacked.
fn checked_package(bytes: Vec<u8>) -> Result<Cursor<Vec<u8>>> {
    // Office's older container, which it still wraps around encrypted files.
    ensure!(
        !bytes.starts_with(b"\xd0\xcf\x11\xe0"),
        "it has a password, or is in an old Office format. Open it, and save it as .docx, .xlsx or .pptx with no password"
    );
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged_package)?;
    let mut total: u64 = 0;
    for index in 0..archive.len() {
        total = total.saturating_add(archive.by_index_raw(index).map_err(damaged_package)?.size());
    }
    ensure!(total <= MAX_UNZIPPED_BYTES, "it unpacks to more than the limit of 256 MiB");
    Ok(archive.into_inner())
}

fn damaged_package(cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("it is damaged, or not the kind of Office file that its name says ({cause})")
}

fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn as_one_line(blocks: &[Block]) -> String {
    on_one_line(&blocks.iter().flat_map(Block::texts).collect::<Vec<_>>().join(" "))
}

/// Marks raised digits after a number, so that 10⁶ is not read as 106.
fn push_superscript(text: &mut String, raised: &str) {
    if text.ends_with(|last: char| last.is_ascii_digit()) && !raised.starts_with(char::is_alphabetic) {
        text.push('^');
    }
    text.push_str(raised);
}

/// A price that is struck out must not be read as one that holds.
fn struck_out(text: &str) -> String {
    if text.trim().is_empty() { text.to_owned() } else { format!("~~{text}~~") }
}
