//! The kinds of file that can be uploaded.

use clap::ValueEnum;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Markdown,
    Html,
    Csv,
    Pdf,
    Docx,
    Xlsx,
    Pptx,
}

impl Format {
    /// By the name first, since browsers label CSV as Excel and Markdown as nothing.
    pub(crate) fn of(name: &str, media_type: Option<&str>) -> Result<Self, String> {
        let extension = name.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
        let known = extension.as_deref().and_then(Self::by_extension).or(media_type.and_then(Self::by_media_type));
        match (known, extension.as_deref()) {
            (Some(format), _) => Ok(format),
            (None, None) => Ok(Self::Text),
            (None, Some(old @ ("doc" | "xls" | "ppt"))) => {
                Err(format!("it is in an old Office format. Open it, save it as .{old}x, and upload that"))
            }
            (None, Some(_)) => {
                Err("its type is not supported. Upload text, Markdown, HTML, CSV, PDF, DOCX, XLSX or PPTX".into())
            }
        }
    }

    fn by_extension(extension: &str) -> Option<Self> {
        match extension {
            "txt" | "text" => Some(Self::Text),
            "md" | "markdown" => Some(Self::Markdown),
            "html" | "htm" | "xhtml" => Some(Self::Html),
            "csv" | "tsv" => Some(Self::Csv),
            "pdf" => Some(Self::Pdf),
            "docx" | "docm" => Some(Self::Docx),
            "xlsx" | "xlsm" => Some(Self::Xlsx),
            "pptx" | "pptm" => Some(Self::Pptx),
            _ => None,
        }
    }

    fn by_media_type(media_type: &str) -> Option<Self> {
        match media_type {
            "text/markdown" => Some(Self::Markdown),
            "text/html" => Some(Self::Html),
            "text/csv" | "text/tab-separated-values" => Some(Self::Csv),
            "application/pdf" => Some(Self::Pdf),
            "application/vnd.openxmlformats-officedocument.wordprocessingml.document" => Some(Self::Docx),
            "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet" => Some(Self::Xlsx),
            "application/vnd.openxmlformats-officedocument.presentationml.presentation" => Some(Self::Pptx),
            other => other.starts_with("text/").then_some(Self::Text),
        }
    }
}
