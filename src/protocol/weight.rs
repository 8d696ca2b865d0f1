//! A value's weight: about how many bytes it takes, in memory or as JSON, whichever is more. Limits count in these.

use super::{Artifact, Message, Metadata, Part, PartContent};

impl Part {
    pub fn weight(&self) -> usize {
        let content = match &self.content {
            PartContent::Text(text) | PartContent::Url(text) => weight_of_text(text),
            PartContent::Raw(bytes) => bytes.len().div_ceil(3) * 4,
            PartContent::Data(data) => data.text().len(),
        };
        let labels = weight_of_texts(self.filename.iter().chain(&self.media_type));
        size_of::<Self>() + content + labels + weight_of_metadata(&self.metadata)
    }
}

impl Message {
    pub fn weight(&self) -> usize {
        let lists = self.extensions.iter().chain(&self.reference_task_ids).flatten();
        weight_of(&self.parts) + weight_of_metadata(&self.metadata) + weight_of_texts(lists.chain([&self.message_id]))
    }
}

impl Artifact {
    pub fn weight(&self) -> usize {
        let labels = self.name.iter().chain(&self.description).chain([&self.artifact_id]);
        weight_of(&self.parts) + weight_of_metadata(&self.metadata) + weight_of_texts(labels)
    }
}

pub(crate) fn weight_of(parts: &[Part]) -> usize {
    parts.iter().map(Part::weight).sum()
}

/// What a chunk adds to an artifact. Its first text joins the text before it, and so needs no part of its own.
pub(crate) fn weight_of_chunk(parts: &[Part]) -> usize {
    let joins = parts.first().is_some_and(|part| part.as_text().is_some());
    weight_of(parts) - if joins { size_of::<Part>() } else { 0 }
}

/// JSON takes up to six bytes for a control character.
fn weight_of_text(text: &str) -> usize {
    let mut weight = text.len();
    for byte in text.as_bytes() {
        if *byte < b' ' && !byte.is_ascii_whitespace() {
            weight += 5;
        }
    }
    weight
}

fn weight_of_texts<'a>(texts: impl Iterator<Item = &'a String>) -> usize {
    texts.map(|text| size_of::<String>() + weight_of_text(text)).sum()
}

fn weight_of_metadata(metadata: &Metadata) -> usize {
    metadata.as_ref().map_or(0, |metadata| metadata.text().len())
}
