//! What people have typed or ticked on a page. It is kept apart from the page's own text, and often never drawn.

use encoding_rs::Encoding;
use hayro_interpret::hayro_syntax::object::{Array, Dict, Name, Object};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo::{Affine, Point, Rect};

use super::glyphs::Glyph;
use crate::features::knowledge::read::on_one_line;

const HIDDEN_ANNOTATION: u32 = 1 << 1;
const PASSWORD_FIELD: u32 = 1 << 13;
const RADIO_BUTTON: u32 = 1 << 15;
const PUSH_BUTTON: u32 = 1 << 16;
const MAX_FIELD_DEPTH: usize = 32;
/// PDFDocEncoding is Latin-1 but for these, from 0x80 on.
const DOC_ENCODING: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž €";

/// Puts each value after the label on its left, or else at the end of the page.
pub(super) fn insert_values(page: &Page, transform: Affine, glyphs: &mut Vec<Glyph>) {
    for annotation in page.raw().get::<Array>("Annots").iter().flat_map(Array::filter_iter::<Dict>) {
        let Some(text) = entry(&annotation) else { continue };
        let [x0, y0, x1, y1] = annotation.get::<[f64; 4]>("Rect").unwrap_or_default();
        let area = transform.transform_rect_bbox(Rect::new(x0, y0, x1, y1));
        let is_before = |Point { x, y }| x < area.center().x && (area.y0 - 3.0..area.y1 + 3.0).contains(&y);
        let before = glyphs.iter().enumerate().filter(|(_, glyph)| is_before(glyph.middle()));
        let (index, baseline, size) = match before.max_by(|(_, one), (_, other)| one.right.total_cmp(&other.right)) {
            Some((index, label)) => (index + 1, label.baseline, label.size),
            None => (glyphs.len(), area.center().y, 8.0),
        };
        let text = format!(" [{}] ", on_one_line(&text));
        glyphs.insert(index, Glyph { text, left: area.x0, right: area.x1, baseline, size, quarter_turns: 0 });
    }
}

fn entry(annotation: &Dict) -> Option<String> {
    if annotation.get::<u32>("F").unwrap_or(0) & HIDDEN_ANNOTATION != 0 {
        return None;
    }
    match annotation.get::<Name>("Subtype")?.as_str() {
        "FreeText" => text(annotation.get("Contents")?),
        "Widget" => {
            let value = value(annotation).filter(|value| !value.trim().is_empty())?;
            let name = inherited(annotation, "TU").or_else(|| inherited(annotation, "T")).and_then(text);
            Some(name.map_or_else(|| value.clone(), |name| format!("{name}: {value}")))
        }
        _ => None,
    }
}

fn value(widget: &Dict) -> Option<String> {
    let flags = match inherited(widget, "Ff") {
        Some(Object::Number(flags)) => flags.as_f64() as u32,
        _ => 0,
    };
    let value = inherited(widget, "V");
    match text(inherited(widget, "FT")?)?.as_str() {
        "Tx" if flags & PASSWORD_FIELD == 0 => text(value?),
        "Btn" if flags & PUSH_BUTTON == 0 => match widget.get("AS").or(value).and_then(text) {
            Some(state) if state != "Off" && flags & RADIO_BUTTON != 0 => Some(state),
            Some(state) if state != "Off" => Some("checked".into()),
            _ => (flags & RADIO_BUTTON == 0).then(|| "not checked".into()),
        },
        "Ch" => {
            let chosen: Vec<String> = match value? {
                Object::Array(several) => several.filter_iter::<Object>().filter_map(text).collect(),
                one => vec![text(one)?],
            };
            let labels = chosen.into_iter().map(|code| option_label(widget, &code).unwrap_or(code));
            Some(labels.collect::<Vec<_>>().join(", "))
        }
        _ => None,
    }
}

/// A list can store a code, and show a label for it.
fn option_label(widget: &Dict, code: &str) -> Option<String> {
    let Object::Array(options) = inherited(widget, "Opt")? else { return None };
    options.filter_iter::<Array>().find_map(|option| {
        let mut pair = option.filter_iter::<Object>().filter_map(text);
        if pair.next()? == code { pair.next() } else { None }
    })
}

fn inherited<'a>(widget: &Dict<'a>, key: &str) -> Option<Object<'a>> {
    let ancestors = std::iter::successors(Some(widget.clone()), |field| field.get::<Dict>("Parent"));
    ancestors.take(MAX_FIELD_DEPTH).find_map(|field| field.get(key))
}

fn text(object: Object) -> Option<String> {
    match object {
        Object::String(string) => Some(text_string(string.as_bytes())),
        Object::Name(name) => Some(String::from_utf8_lossy(&name).replace('\0', "")),
        Object::Stream(stream) => Some(text_string(&stream.decoded_data().ok()?)),
        _ => None,
    }
}

/// A "text string" of the PDF standard: Unicode after a byte order mark, or else PDFDocEncoding.
pub(super) fn text_string(bytes: &[u8]) -> String {
    let special = |byte: u8| DOC_ENCODING.chars().nth(byte.checked_sub(0x80)?.into());
    let text: String = match Encoding::for_bom(bytes) {
        Some((encoding, _)) => encoding.decode(bytes).0.into_owned(),
        None => bytes.iter().map(|byte| special(*byte).unwrap_or(char::from(*byte))).collect(),
    };
    text.replace('\0', "")
}
