//! Turns a file's bytes into text.

use anyhow::{Result, ensure};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, ISO_8859_15, UTF_8, WINDOWS_1252};
use scraper::Html;

/// How far a browser looks for a page's `<meta charset>`.
const DECLARATION_BYTES: usize = 1024;

pub(crate) fn text(bytes: &[u8]) -> Result<String> {
    decode(bytes, guess(bytes))
}

/// Editors save a page as UTF-8 and leave its old declaration, so that counts only for one that is not.
pub(super) fn page_text(bytes: &[u8]) -> Result<String> {
    let declared = if str::from_utf8(bytes).is_ok() { None } else { declared_by(bytes) };
    declared.and_then(|encoding| decode(bytes, encoding).ok()).map_or_else(|| text(bytes), Ok)
}

fn decode(bytes: &[u8], encoding: &'static Encoding) -> Result<String> {
    let (text, _, malformed) = encoding.decode(bytes);
    ensure!(
        !malformed && !text.contains('\0'),
        "it is not text in a known encoding. If it is text, save it again as UTF-8"
    );
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    match detector.guess(None, Utf8Detection::Allow) {
        encoding if encoding == WINDOWS_1252 && is_latin_9(bytes) => ISO_8859_15,
        encoding => encoding,
    }
}

/// The detector does not tell these two apart. ISO-8859-15 has € where Windows-1252 has ¤, which nobody writes, and œ
/// where it has ½, which stands in no word. It leaves 0x80 to 0x9F unused.
fn is_latin_9(bytes: &[u8]) -> bool {
    let has_oe = bytes.windows(2).any(|pair| matches!(pair, [0xbc | 0xbd, b'u' | b'U' | b'i' | b'I']))
        && !bytes.windows(2).any(|pair| matches!(pair, [b'0'..=b'9', 0xbc | 0xbd]));
    (bytes.contains(&0xa4) || has_oe) && !bytes.iter().any(|byte| (0x80..0xa0).contains(byte))
}

fn declared_by(page: &[u8]) -> Option<&'static Encoding> {
    let start = Html::parse_document(&String::from_utf8_lossy(&page[..page.len().min(DECLARATION_BYTES)]));
    let mut metas = start.root_element().descendent_elements().filter(|element| element.value().name() == "meta");
    let label =
        metas.find_map(|meta| meta.attr("charset").or_else(|| Some(meta.attr("content")?.split_once("charset=")?.1)));
    // Tools write UTF-8 and Latin-1 by default, whatever the page is in.
    Encoding::for_label(label?.as_bytes())
        .filter(|encoding| ![UTF_8, WINDOWS_1252].contains(&encoding.output_encoding()))
}
