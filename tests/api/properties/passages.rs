//! Cutting a document into chunks loses nothing, and leaves each piece with what explains it.

use portico::features::knowledge::blocks::Block;
use portico::features::knowledge::chunks::{self, CHUNK_CHARS};
use proptest::collection::vec;
use proptest::prelude::*;

use super::for_all;

fn words(label: &str, count: usize) -> String {
    (0..count).map(|index| format!("{label}é{index}z")).collect::<Vec<_>>().join(" ")
}

/// No word is used twice, so each can be traced.
fn document() -> impl Strategy<Value = Vec<Block>> {
    vec((0..3u8, 1..4u8, vec(1..120usize, 0..4)), 1..7).prop_map(|shapes| {
        let block = |(index, (kind, level, lengths)): (usize, (u8, u8, Vec<usize>))| {
            let texts = lengths.iter().enumerate().map(|(part, count)| words(&format!("b{index}p{part}"), *count));
            match kind {
                0 => Block::Heading { level, text: format!("Heading {index};") },
                1 => Block::Prose(texts.collect::<Vec<_>>().join("\n")),
                _ => Block::Table { header: format!("Header {index};"), rows: texts.collect() },
            }
        };
        shapes.into_iter().enumerate().map(block).collect()
    })
}

#[test]
fn every_word_is_kept_under_its_headings_and_every_row_whole_under_its_header() {
    for_all(document(), |blocks| {
        let chunks = chunks::of(&blocks);
        let mut headings: Vec<(u8, &str)> = Vec::new();
        for block in &blocks {
            let (pieces, header): (Vec<&str>, &str) = match block {
                Block::Heading { level, text } => {
                    headings.retain(|(outer, _)| outer < level);
                    headings.push((*level, text));
                    (vec![text], "")
                }
                Block::Prose(text) => (text.split_whitespace().collect(), ""),
                Block::Table { header, rows } => (block.texts().take(1 + rows.len()).collect(), header),
            };
            for piece in pieces {
                let chunk = chunks.iter().find(|chunk| chunk.contains(piece)).expect(piece);
                assert!(chunk.contains(header) && headings.iter().all(|(_, text)| chunk.contains(text)), "{chunk}");
            }
        }
    });
}

#[test]
fn long_text_with_no_line_breaks_is_cut_into_full_chunks_that_keep_every_word() {
    let text = words("w", 30_000);

    let chunks = chunks::of(&[Block::Prose(text.clone())]);

    let mut kept: Vec<&str> = chunks.iter().flat_map(|chunk| chunk.split(' ')).collect();
    let mut seen = std::collections::HashSet::new();
    kept.retain(|word| seen.insert(*word));
    assert_eq!(kept.join(" "), text);
    let lengths = chunks[..chunks.len() - 1].iter().map(|chunk| chunk.chars().count());
    assert!(lengths.into_iter().all(|length| (CHUNK_CHARS - 20..=CHUNK_CHARS).contains(&length)));
}
