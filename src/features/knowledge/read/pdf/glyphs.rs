//! Runs a page's drawing instructions, and notes the glyphs and straight lines. Lengths are in points, and y runs down.

use std::f64::consts::FRAC_PI_2;

use hayro_interpret::font::{self, GlyphRun};
use hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro_interpret::hayro_syntax::content::ops::TypedInstruction;
use hayro_interpret::hayro_syntax::object::{self, Array, Dict, Stream};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo::{Affine, BezPath, PathSeg, Point, Rect, Shape, Vec2};
use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, RenderContent, SoftMask, TransformExt, interpret_page,
};
use unicode_normalization::UnicodeNormalization;

use super::forms;

/// The library measures glyphs in thousandths of the font's size.
const EM: f64 = 1000.0;
/// The thickest filled box that counts as a line.
const MAX_RULE_WIDTH: f64 = 3.0;
/// A page with no text and this many curves has had its letters turned into shapes.
const CURVES_OF_OUTLINED_TEXT: usize = 100;

/// Its coordinates are turned so that its line runs to the right.
#[derive(Clone)]
pub(crate) struct Glyph {
    pub(crate) text: String,
    pub(crate) left: f64,
    pub(crate) right: f64,
    pub(super) baseline: f64,
    pub(crate) size: f64,
    pub(super) quarter_turns: i8,
}

impl Glyph {
    pub(super) fn middle(&self) -> Point {
        Point::new(self.left.midpoint(self.right), self.baseline - self.size / 3.0)
    }
}

#[derive(Default)]
pub(crate) struct Drawing {
    /// In the order drawn, which is nearly always the order to read them in.
    pub(super) glyphs: Vec<Glyph>,
    /// Horizontal and vertical lines.
    pub(crate) rules: Vec<Rect>,
    pub(crate) bounds: Rect,
    pub(super) is_damaged: bool,
    unknown_glyphs: usize,
    image_area: f64,
    curves: usize,
    /// Where the last run of glyphs starts.
    last_run: usize,
    /// The open marked spans: where each starts, and the text that it says it stands for.
    spans: Vec<(usize, Option<String>)>,
}

pub(super) fn of_page<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>) -> Drawing {
    let (width, height) = page.render_dimensions();
    let bounds = Rect::new(0.0, 0.0, width.into(), height.into());
    let transform = page.initial_transform(true).to_kurbo();
    let settings = InterpreterSettings { render_content: RenderContent::PAGE, ..InterpreterSettings::default() };
    let mut drawing = Drawing { bounds, ..Drawing::default() };
    interpret_page(page, &mut Context::new(transform, bounds, cache, page.xref(), settings), &mut drawing);
    drawing.is_damaged = lacks_a_stream(page) || drawing.glyphs.is_empty() && is_not_blank(page);
    forms::insert_values(page, transform, &mut drawing.glyphs);
    drawing
}

fn lacks_a_stream(page: &Page) -> bool {
    // An empty stream takes a few bytes when it is compressed.
    let decodes =
        |stream: Stream| stream.decoded_data().is_ok_and(|data| !data.is_empty() || stream.raw_data().len() < 32);
    match page.raw().get::<Array>("Contents") {
        Some(parts) => parts.filter_iter::<Stream>().map(decodes).filter(|ok| *ok).count() < parts.raw_iter().count(),
        None => page.raw().contains_key("Contents") && !page.raw().get("Contents").is_some_and(decodes),
    }
}

/// Whether it has instructions to show text, or ones that make no sense.
fn is_not_blank(page: &Page) -> bool {
    let mut instructions = page.typed_operations();
    while let Some(instruction) = instructions.next() {
        match instruction {
            TypedInstruction::ShowText(text) if text.0.as_bytes().is_empty() => {}
            TypedInstruction::ShowText(_) | TypedInstruction::ShowTexts(_) | TypedInstruction::Fallback(_) => {
                return true;
            }
            _ => {}
        }
    }
    false
}

impl Drawing {
    /// Whether the glyphs hold all of the text that a person would see.
    pub(crate) fn is_whole(&self) -> bool {
        let inked = || self.glyphs.iter().filter(|glyph| !glyph.text.trim().is_empty());
        let is_picture = inked().next().is_none() && (self.image_area > 0.0 || self.curves >= CURVES_OF_OUTLINED_TEXT);
        // Scanners stamp a date or a page number on the edge.
        let body = self.bounds.inflate(0.0, -self.bounds.height() / 10.0);
        let is_stamped_scan = self.image_area > self.bounds.area() / 2.0
            && inked().all(|glyph| glyph.quarter_turns == 0 && !body.contains(glyph.middle()));
        // A few unknown glyphs are bullets or mathematics.
        let lacks_letters = self.unknown_glyphs * 10 > inked().count();
        !(self.is_damaged || is_picture || is_stamped_scan || lacks_letters)
    }

    /// Some producers make bold by drawing the text twice.
    fn repeats_last_run(&self, run: &[Glyph]) -> bool {
        let last = self.glyphs.get(self.last_run..).unwrap_or_default();
        let is_copy = |(one, other): (&Glyph, &Glyph)| {
            one.text == other.text && one.middle().distance(other.middle()) < one.size / 12.0
        };
        last.len() == run.len() && last.iter().zip(run).all(is_copy)
    }
}

impl<'a> Device<'a> for Drawing {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, _: &DrawMode) {
        let is_vertical = run.writing_mode() == WritingMode::Vertical;
        let mut glyphs = Vec::new();
        for glyph in run.glyphs() {
            let text = text_of(glyph);
            self.unknown_glyphs += usize::from(text.is_none());
            glyphs.push(placed(text.unwrap_or_default(), glyph, props.transform * glyph.transform(), is_vertical));
        }
        close_letter_spacing(&mut glyphs);
        if !self.repeats_last_run(&glyphs) {
            self.last_run = self.glyphs.len();
            self.glyphs.extend(glyphs);
        }
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        let path = props.transform * path;
        let is_thin = |area: &Rect| area.size().min_side() <= MAX_RULE_WIDTH;
        self.curves += path.segments().filter(|segment| !matches!(segment, PathSeg::Line(_))).count();
        // The edges of a shaded area are not lines.
        if !matches!(mode, DrawMode::Fill(_)) || is_thin(&path.bounding_box()) {
            let lines = path.segments().filter(|segment| matches!(segment, PathSeg::Line(_)));
            let areas = lines.map(|line| Shape::bounding_box(&line));
            self.rules.extend(areas.filter(|area| is_thin(area) && area.size().max_side() > MAX_RULE_WIDTH));
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        self.image_area += props.transform.determinant().abs() * f64::from(image.width()) * f64::from(image.height());
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        let actual = properties.and_then(|properties| properties.get::<object::String>("ActualText"));
        self.spans.push((self.glyphs.len(), actual.map(|text| forms::text_string(text.as_bytes()))));
    }

    fn end_marked_content(&mut self) {
        if let Some((start, Some(actual))) = self.spans.pop()
            && let Some(first) = self.glyphs.get(start).cloned()
        {
            let mut whole = Glyph { text: plain_letters(&actual), ..first };
            for glyph in self.glyphs.drain(start..) {
                self.unknown_glyphs = self.unknown_glyphs.saturating_sub(usize::from(glyph.text.is_empty()));
                whole.left = whole.left.min(glyph.left);
                whole.right = whole.right.max(glyph.right);
            }
            self.glyphs.push(whole);
        }
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn pop_clip(&mut self) {}
    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode, _: bool, _: bool) {}
    fn pop_transparency_group(&mut self) {}
}

fn placed(text: String, glyph: &font::Glyph, transform: Affine, is_vertical: bool) -> Glyph {
    let origin = transform * Point::ZERO;
    let step = |x: f64, y: f64| -> Vec2 { transform * Point::new(x, y) - origin };
    let advance = match glyph {
        font::Glyph::Outline(glyph) => glyph.advance_width().unwrap_or_default(),
        font::Glyph::Type3(glyph) => glyph.advance_width().unwrap_or_default(),
    };
    let (direction, width) =
        if is_vertical { (step(0.0, -EM), step(0.0, EM)) } else { (step(EM, 0.0), step(advance.into(), 0.0)) };
    let quarter_turns = (direction.atan2() / FRAC_PI_2).round();
    let Point { x: left, y: baseline } = Affine::rotate(-quarter_turns * FRAC_PI_2) * origin;
    let width = width.hypot();
    let size = step(0.0, EM).hypot();
    // A bitmap font's size can be that of one pixel. Body text is a fair guess for it.
    let size = if matches!(glyph, font::Glyph::Type3(_)) && size <= 1.5 && width > size { 10.0 } else { size };
    Glyph { text, left, right: left + width, baseline, size, quarter_turns: (quarter_turns as i8).rem_euclid(4) }
}

/// Widens the glyphs of s p a c e d text, so that their gaps are not taken for spaces.
fn close_letter_spacing(run: &mut [Glyph]) {
    let mut gaps: Vec<f64> = run.windows(2).map(|pair| pair[1].left - pair[0].right).collect();
    if gaps.len() >= 3 && run.iter().filter(|glyph| glyph.text.contains(char::is_alphabetic)).count() * 2 > run.len() {
        gaps.sort_by(f64::total_cmp);
        let spacing = gaps[gaps.len() / 4];
        if (0.0..run[0].size * 0.3).contains(&spacing) {
            run.iter_mut().for_each(|glyph| glyph.right += spacing);
        }
    }
}

fn text_of(glyph: &font::Glyph) -> Option<String> {
    let text = match (glyph.as_unicode(), glyph) {
        (Some(BfString::Char(character)), _) => character.to_string(),
        (Some(BfString::String(text)), _) => text,
        (None, font::Glyph::Type3(_)) => in_tex_encoding(u8::try_from(glyph.char_code()).ok()?)?,
        (None, font::Glyph::Outline(_)) => String::new(),
    };
    let text = plain_letters(&text);
    if text.is_empty() { (glyph.char_code() == u32::from(b' ')).then(|| " ".into()) } else { Some(text) }
}

/// TeX's bitmap fonts do not name their glyphs. Its two text encodings keep letters where Latin-1 has them.
fn in_tex_encoding(code: u8) -> Option<String> {
    let text = match code {
        11 | 27 => "ff",
        12 | 28 => "fi",
        13 | 29 => "fl",
        14 | 30 => "ffi",
        15 | 31 => "ffl",
        255 => "ß",
        b' '..=b'~' | 192.. => return Some(char::from(code).into()),
        _ => return None,
    };
    Some(text.into())
}

/// Undoes what typesetting did to the letters, and drops what only one font can show.
fn plain_letters(text: &str) -> String {
    let mut plain = String::new();
    for character in text.chars() {
        match character {
            // Ligatures, Arabic's joined forms, and the radicals that share a glyph with a Chinese character.
            '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' | '\u{2e80}'..='\u{2fdf}' => {
                plain.extend(std::iter::once(character).nfkc());
            }
            '\u{ad}' => plain.push('-'),
            '\u{e000}'..='\u{f8ff}' | '\u{fffd}'..='\u{ffff}' => {}
            _ if character.is_whitespace() => plain.push(' '),
            _ if character.is_control() => {}
            _ => plain.push(character),
        }
    }
    plain
}
