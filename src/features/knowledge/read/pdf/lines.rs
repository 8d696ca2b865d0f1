//! Joins glyphs into phrases, and phrases into rows. Distances are measured in ems, the size of the font.

use unicode_bidi::{BidiClass, BidiInfo, Level, bidi_class};
use unicode_normalization::UnicodeNormalization;

use super::glyphs::Glyph;
use crate::features::knowledge::read::push_superscript;

const WORD_GAP_EMS: f64 = 0.15;
const COLUMN_GAP_EMS: f64 = 0.9;
const NARROW_COLUMN_GAP_EMS: f64 = 0.2;
/// Text that starts again further up than this is the page's next column, not a table's next cell.
const MAX_LINES_IN_A_CELL: usize = 8;

/// Words on one line, with no wide gap between them.
pub(crate) struct Phrase {
    pub(crate) text: String,
    pub(crate) left: f64,
    pub(crate) right: f64,
    pub(super) baseline: f64,
    pub(crate) size: f64,
    pub(super) quarter_turns: i8,
}

/// A line of prose, or a row of a table, whose cells can have several lines each.
pub(crate) struct Row {
    pub(crate) phrases: Vec<Phrase>,
    /// The highest baseline, and the lowest.
    pub(super) top: f64,
    pub(super) bottom: f64,
}

impl Row {
    pub(crate) fn text(&self) -> String {
        self.phrases.iter().map(|phrase| phrase.text.as_str()).collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn size(&self) -> f64 {
        self.phrases.iter().max_by_key(|phrase| phrase.text.len()).map_or(0.0, |phrase| phrase.size)
    }

    pub(crate) fn right(&self) -> f64 {
        self.phrases.iter().map(|phrase| phrase.right).fold(f64::MIN, f64::max)
    }

    fn push(&mut self, phrase: Phrase) {
        self.top = self.top.min(phrase.baseline);
        self.bottom = self.bottom.max(phrase.baseline);
        self.phrases.push(phrase);
    }

    fn takes(&self, phrase: &Phrase) -> bool {
        let first = &self.phrases[0];
        let last = &self.phrases[self.phrases.len() - 1];
        let is_level = (self.top - phrase.size / 2.0..self.bottom + phrase.size / 2.0).contains(&phrase.baseline);
        let continues_last_cell = phrase.left > first.right
            && phrase.left < last.right
            && phrase.right > last.left
            && (0.0..1.35 * phrase.size).contains(&(phrase.baseline - last.baseline));
        phrase.quarter_turns == last.quarter_turns && (is_level || continues_last_cell)
    }

    /// Whether the phrase goes back up, to start a cell to the right of this row.
    fn is_beside(&self, phrase: &Phrase) -> bool {
        let depth = (self.bottom - phrase.baseline) / phrase.size;
        (-0.5..2.0 * MAX_LINES_IN_A_CELL as f64).contains(&depth)
            && self.phrases.iter().rev().all(|own| own.right < phrase.left && own.quarter_turns == phrase.quarter_turns)
    }
}

pub(crate) fn rows(glyphs: Vec<Glyph>) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    for phrase in phrases(glyphs) {
        let beside = rows.iter().rev().take(MAX_LINES_IN_A_CELL + 1).take_while(|row| row.is_beside(&phrase)).count();
        if (1..=MAX_LINES_IN_A_CELL).contains(&beside) {
            let later_lines = rows.split_off(rows.len() - beside + 1);
            let row = rows.last_mut().expect("the first row beside the phrase is left");
            later_lines.into_iter().flat_map(|line| line.phrases).chain([phrase]).for_each(|phrase| row.push(phrase));
        } else if let Some(row) = rows.last_mut().filter(|row| row.takes(&phrase)) {
            row.push(phrase);
        } else {
            rows.push(Row { top: phrase.baseline, bottom: phrase.baseline, phrases: vec![phrase] });
        }
    }
    rows
}

fn phrases(glyphs: Vec<Glyph>) -> Vec<Phrase> {
    let mut inked: Vec<Glyph> = Vec::new();
    for glyph in glyphs {
        match inked.last_mut() {
            // A space takes no room, since a run of them can be the gap between two columns.
            Some(last) if glyph.text == " " && is_near(last, &glyph) && glyph.left > last.middle().x => {
                last.text.push(' ');
            }
            _ if glyph.text.trim().is_empty() => {}
            Some(last) if let Some(letter) = accented(last, &glyph).or_else(|| accented(&glyph, last)) => {
                *last = letter
            }
            _ => inked.push(glyph),
        }
    }
    // Where spaces are drawn as glyphs, a gap that has none is between columns even if it is narrow.
    let draws_spaces = inked.iter().filter(|glyph| glyph.text.ends_with(' ')).count() * 20 > inked.len();
    let is_narrow_column_gap = |one: &Glyph, next: &Glyph| {
        draws_spaces
            && !one.text.ends_with(' ')
            && next.left - one.right > NARROW_COLUMN_GAP_EMS * one.size.max(next.size)
    };
    inked
        .chunk_by_mut(|one, next| is_near(one, next) && !is_narrow_column_gap(one, next))
        .map(phrase)
        .filter(|phrase| !phrase.text.is_empty())
        .collect()
}

fn is_near(one: &Glyph, next: &Glyph) -> bool {
    let size = one.size.max(next.size);
    one.quarter_turns == next.quarter_turns
        && (one.baseline - next.baseline).abs() < 0.6 * size
        && (next.left - one.right).max(one.left - next.right) < COLUMN_GAP_EMS * size
}

/// TeX draws é as an accent and an e, one over the other.
fn accented(accent: &Glyph, letter: &Glyph) -> Option<Glyph> {
    let mark = match accent.text.as_str() {
        "`" => '\u{300}',
        "ˆ" | "^" => '\u{302}',
        "ˇ" => '\u{30c}',
        spacing @ ("´" | "¨" | "˜" | "¸" | "˘" | "˚" | "¯" | "˙" | "˝" | "˛") => spacing.nfkd().last()?,
        _ => return None,
    };
    let is_over = is_near(accent, letter) && (letter.left..letter.right).contains(&accent.middle().x);
    is_over.then(|| Glyph { text: format!("{}{mark}", letter.text.replace('ı', "i")), ..letter.clone() })
}

fn phrase(glyphs: &mut [Glyph]) -> Phrase {
    let has_right_to_left = glyphs.iter().any(|glyph| glyph.text.chars().any(is_right_to_left));
    if has_right_to_left {
        glyphs.sort_by(|one, other| one.left.total_cmp(&other.left));
    }
    let pieces = with_spaces(glyphs);
    let mut text = String::new();
    let order = if has_right_to_left { reading_order(&pieces) } else { (0..pieces.len()).collect() };
    for piece in order.into_iter().map(|index| &pieces[index]) {
        if piece.is_raised {
            push_superscript(&mut text, piece.text);
        } else {
            text.push_str(piece.text);
        }
    }
    let typical = &glyphs[glyphs.len() / 2];
    Phrase {
        text: text.trim().nfc().collect(),
        left: glyphs.iter().map(|glyph| glyph.left).fold(f64::MAX, f64::min),
        right: glyphs.iter().map(|glyph| glyph.right).fold(f64::MIN, f64::max),
        baseline: typical.baseline,
        size: typical.size,
        quarter_turns: typical.quarter_turns,
    }
}

struct Piece<'a> {
    text: &'a str,
    is_raised: bool,
}

fn with_spaces(glyphs: &[Glyph]) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut previous = &glyphs[0];
    let mut reached = previous.left;
    for glyph in glyphs {
        let has_gap = glyph.left - reached > WORD_GAP_EMS * glyph.size.min(previous.size);
        if !pieces.is_empty() && (has_gap || previous.text.ends_with(' ') || glyph.text.starts_with(' ')) {
            pieces.push(Piece { text: " ", is_raised: false });
        }
        let is_raised = glyph.size < previous.size && previous.baseline - glyph.baseline > previous.size / 5.0;
        pieces.push(Piece { text: glyph.text.trim(), is_raised });
        reached = reached.max(glyph.right);
        previous = glyph;
    }
    pieces
}

fn is_right_to_left(character: char) -> bool {
    !character.is_ascii() && matches!(bidi_class(character), BidiClass::R | BidiClass::AL)
}

/// Arabic and Hebrew are drawn as they look. Ordering them for display once more undoes that.
fn reading_order(pieces: &[Piece]) -> Vec<usize> {
    let initials: String = pieces.iter().map(|piece| piece.text.chars().next().unwrap_or(' ')).collect();
    let letters = initials.chars().filter(|initial| initial.is_alphabetic()).count();
    let is_mostly_rtl = initials.chars().filter(|initial| is_right_to_left(*initial)).count() * 2 >= letters;
    let bidi = BidiInfo::new(&initials, Some(if is_mostly_rtl { Level::rtl() } else { Level::ltr() }));
    BidiInfo::reorder_visual(&initials.char_indices().map(|(at, _)| bidi.levels[at]).collect::<Vec<_>>())
}

/// Adds the next line of a paragraph or a cell.
pub(super) fn push_line(text: &mut String, line: &str) {
    let is_unspaced = |character: char| matches!(character, '\u{3000}'..='\u{9fff}' | '\u{ff00}'..='\u{ffef}');
    if !(text.is_empty() || text.ends_with(is_unspaced) && line.starts_with(is_unspaced)) {
        text.push(' ');
    }
    text.push_str(line);
}
