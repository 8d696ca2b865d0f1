//! A PDF says only where each glyph is drawn. The library finds the glyphs, and this puts them back together.

mod aligned;
mod forms;
mod glyphs;
mod layout;
mod lines;
mod ruled;

use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow, ensure};
use hayro_interpret::InterpreterCache;
use hayro_interpret::hayro_syntax::object::{Array, Dict, ObjectIdentifier};
use hayro_interpret::hayro_syntax::{DecryptionError, LoadPdfError, Pdf};

use super::{Content, check_text_size};

pub(crate) fn content(bytes: Vec<u8>) -> Result<Content> {
    let pdf = Pdf::new(bytes).map_err(|error| match error {
        LoadPdfError::Decryption(DecryptionError::PasswordProtected) => {
            anyhow!("it needs a password. Open it, and save a copy with no password")
        }
        _ => anyhow!("it is a damaged PDF ({error})"),
    })?;
    let by_id: HashMap<_, _> = pdf.pages().iter().filter_map(|page| Some((page.raw().obj_id()?, page))).collect();
    // The library passes over a page whose object is lost, which would hide it and renumber those after it.
    let mut listed: Vec<_> = listed_pages(&pdf).iter().map(|id| by_id.get(id).copied()).collect();
    if listed.iter().flatten().count() < pdf.pages().len() {
        listed = pdf.pages().iter().map(Some).collect();
    }

    let cache = InterpreterCache::new();
    let mut pages = Vec::new();
    let mut unread_pages = Vec::new();
    let mut bytes = 0;
    let mut any_is_sound = false;
    for (number, page) in (1..).zip(listed) {
        let read = || {
            let drawing = glyphs::of_page(page?, &cache);
            bytes += drawing.glyphs.iter().map(|glyph| glyph.text.len()).sum::<usize>();
            any_is_sound |= !drawing.is_damaged;
            let is_whole = drawing.is_whole();
            pages.push(layout::Page::of(drawing));
            Some(is_whole)
        };
        // A panic in one page must not lose the others.
        if !matches!(catch_unwind(AssertUnwindSafe(read)), Ok(Some(true))) {
            unread_pages.push(number);
        }
        check_text_size(bytes)?;
    }
    ensure!(any_is_sound || bytes > 0, "it is a damaged PDF, or all of its text is in hidden layers");
    Ok(Content { blocks: layout::blocks(pages)?, unread_pages })
}

/// The leaves of the page tree, in order.
fn listed_pages(pdf: &Pdf) -> Vec<ObjectIdentifier> {
    let xref = pdf.xref();
    let root = xref.get::<Dict>(xref.root_id()).and_then(|catalog| catalog.get_ref("Pages"));
    let mut waiting: Vec<ObjectIdentifier> = root.into_iter().map(Into::into).collect();
    let mut branches = HashSet::new();
    let mut pages = Vec::new();
    while let Some(id) = waiting.pop() {
        match xref.get::<Dict>(id).and_then(|node| node.get::<Array>("Kids")) {
            Some(kids) if branches.insert(id) => {
                let kids: Vec<_> = kids.raw_iter().filter_map(|kid| kid.as_obj_ref()).collect();
                waiting.extend(kids.into_iter().rev().map(ObjectIdentifier::from));
            }
            Some(_) => {}
            None => pages.push(id),
        }
    }
    pages
}
