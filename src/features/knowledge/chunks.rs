//! Cuts a document into passages that can be understood alone: each starts with the headings that it is under, and a
//! table's rows come with its header.

use text_splitter::{ChunkConfig, TextSplitter};

use super::blocks::Block;

pub const CHUNK_CHARS: usize = 1200;
const OVERLAP_CHARS: usize = 150;
/// A longer heading is a paragraph in a heading's style, and not worth repeating.
const MAX_HEADING_CHARS: usize = 200;
/// So little text before a table is its caption, and stays with it even if the chunk is then longer.
const MAX_CAPTION_CHARS: usize = 300;
/// How much of a table's header is repeated.
const MAX_HEADER_CHARS: usize = 4000;
/// A longer row is a document in itself, and five of them would crowd out a model's prompt.
const MAX_ROW_CHARS: usize = 40_000;
/// The splitter searches all of the text that is left for each chunk's end, so it is shown only this much at a time.
const WINDOW_CHARS: usize = 4 * CHUNK_CHARS;

pub fn of(blocks: &[Block]) -> Vec<String> {
    let mut chunker = Chunker::default();
    for section in blocks.chunk_by(|_, next| as_heading(next).is_none()) {
        // Short sections share a chunk. One that would be cut starts a new chunk instead.
        if !chunker.has_room(section.iter().flat_map(Block::texts).map(|text| length(text) + 2).sum()) {
            chunker.end_chunk();
        }
        let heading = as_heading(&section[0]);
        let body = &section[usize::from(heading.is_some())..];
        if let Some((level, text)) = heading {
            chunker.close_sections(level);
            chunker.headings.push(Heading { level, text, was_written: false });
        }
        let is_table = |block: &Block| matches!(block, Block::Table { .. });
        for run in body.chunk_by(|one, next| !is_table(one) && !is_table(next)) {
            match run {
                [Block::Table { header, rows }] => chunker.add_table(header, rows),
                prose => chunker.add_prose(&prose.iter().flat_map(Block::texts).collect::<Vec<_>>().join("\n\n")),
            }
        }
    }
    chunker.close_sections(0);
    chunker.end_chunk();
    chunker.chunks
}

fn as_heading(block: &Block) -> Option<(u8, &str)> {
    match block {
        Block::Heading { level, text } if (1..=MAX_HEADING_CHARS).contains(&length(text)) => Some((*level, text)),
        _ => None,
    }
}

fn length(text: &str) -> usize {
    text.chars().count()
}

/// At paragraphs where it can, then at sentences, then at words.
fn split_prose(mut text: &str) -> Vec<&str> {
    let config = ChunkConfig::new(CHUNK_CHARS).with_overlap(OVERLAP_CHARS).expect("the overlap is less than a chunk");
    let splitter = TextSplitter::new(config);
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let window = text.char_indices().nth(WINDOW_CHARS).map_or(text, |(end, _)| &text[..end]);
        let mut found: Vec<(usize, &str)> = splitter.chunk_indices(window).collect();
        // The window's edge may have cut the last piece short, so the next window starts with it.
        let unfinished = found.pop_if(|(start, _)| *start > 0 && window.len() < text.len());
        text = &text[unfinished.map_or(window.len(), |(start, _)| start)..];
        pieces.extend(found.into_iter().map(|(_, piece)| piece));
    }
    pieces
}

struct Heading<'a> {
    level: u8,
    text: &'a str,
    was_written: bool,
}

#[derive(Default)]
struct Chunker<'a> {
    chunks: Vec<String>,
    current: String,
    current_chars: usize,
    /// Those of the open sections, outermost first, and how many of them the current chunk holds.
    headings: Vec<Heading<'a>>,
    headings_in_current: usize,
}

impl Chunker<'_> {
    fn add_prose(&mut self, text: &str) {
        for (index, piece) in split_prose(text).into_iter().enumerate() {
            if index > 0 {
                self.end_chunk();
            }
            self.add(piece);
        }
    }

    fn add_table(&mut self, header: &str, rows: &[String]) {
        let repeated = format!("{header:.MAX_HEADER_CHARS$}");
        if rows.is_empty() || repeated != header {
            self.add_prose(header);
        }
        let rows = rows.iter().flat_map(|row| match length(row) {
            ..=MAX_ROW_CHARS => vec![row.as_str()],
            _ => split_prose(row),
        });
        // The rows under a wide header get as much room as it takes, or the chunks would be mostly header.
        let room = CHUNK_CHARS.max(length(&repeated));
        let mut rows = rows.peekable();
        while let Some(first) = rows.next() {
            let mut piece = format!("{repeated}\n{first}");
            let mut used = length(first);
            while let Some(row) = rows.next_if(|row| used + 1 + length(row) <= room) {
                piece.extend(["\n", row]);
                used += 1 + length(row);
            }
            if self.current_chars <= MAX_CAPTION_CHARS {
                self.write(&piece);
            } else {
                self.add(&piece);
            }
        }
    }

    /// Ends the sections of this level and deeper. A heading with nothing under it is kept all the same.
    fn close_sections(&mut self, level: u8) {
        let staying = self.headings.partition_point(|heading| heading.level < level);
        if self.headings[staying..].iter().any(|heading| !heading.was_written) {
            self.add("");
        }
        self.headings.truncate(staying);
        self.headings_in_current = self.headings_in_current.min(staying);
    }

    /// Adds the piece whole, to a new chunk if it does not fit in the current one.
    fn add(&mut self, piece: &str) {
        let lacking = &self.headings[self.headings_in_current..];
        if !self.has_room(lacking.iter().map(|heading| length(heading.text) + 2).sum::<usize>() + length(piece)) {
            self.end_chunk();
        }
        self.write(piece);
    }

    /// Writes those of its headings that the chunk lacks, then the piece.
    fn write(&mut self, piece: &str) {
        for heading in &mut self.headings[self.headings_in_current..] {
            self.current.extend([heading.text, "\n\n"]);
            self.current_chars += length(heading.text) + 2;
            heading.was_written = true;
        }
        self.headings_in_current = self.headings.len();
        if !piece.is_empty() {
            self.current.extend([piece, "\n\n"]);
            self.current_chars += length(piece) + 2;
        }
    }

    fn has_room(&self, chars: usize) -> bool {
        self.current_chars + chars <= CHUNK_CHARS
    }

    fn end_chunk(&mut self) {
        if let Some(chunk) = self.current.strip_suffix("\n\n") {
            self.chunks.push(chunk.to_owned());
        }
        self.current.clear();
        self.current_chars = 0;
        self.headings_in_current = 0;
    }
}
