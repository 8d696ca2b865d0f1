//! Why a turn ended without its answer.

use crate::base::error::{Code, Error};

const MAX_DETAIL_CHARS: usize = 4000;
/// Why a turn failed. The caller reads it, so it names the cause and nothing of the owner's set-up.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    /// Stable, in upper case.
    pub reason: String,
    pub message: String,
    /// The provider's or remote agent's own words, less any secret. Only owners and admins read them.
    pub detail: Option<String>,
}

impl Failure {
    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        Self { reason: reason.to_owned(), message: message.into(), detail: None }
    }

    pub fn cut_off(cause: &str) -> Self {
        Self::new("OUTPUT_LIMIT", format!("The answer was cut off: {cause}."))
    }

    /// Whether Portico itself was unavailable, so that the turn should be taken up again.
    pub fn is_outage(&self) -> bool {
        self.reason.eq_ignore_ascii_case(Code::Unavailable.name())
    }

    /// `words` must have been redacted, since a cut could leave half of a secret.
    pub fn with_detail(self, words: &str) -> Self {
        let words = words.trim();
        Self { detail: (!words.is_empty()).then(|| format!("{words:.MAX_DETAIL_CHARS$}")), ..self }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(&error.reason(), error.message)
    }
}
