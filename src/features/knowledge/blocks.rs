//! What a document says, whatever its format. The readers make blocks, and the chunker cuts them.

#[derive(Debug, Clone)]
pub enum Block {
    /// Level 1 is the outermost.
    Heading { level: u8, text: String },
    /// A paragraph, or several with blank lines between them.
    Prose(String),
    /// Each row is already written out, with a separator for every cell, filled or not.
    Table { header: String, rows: Vec<String> },
}

impl Block {
    /// Its text, in the pieces that it is kept in.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let (first, rest) = match self {
            Self::Heading { text, .. } | Self::Prose(text) => (text, &[][..]),
            Self::Table { header, rows } => (header, &rows[..]),
        };
        std::iter::once(first).chain(rest).map(String::as_str)
    }
}
