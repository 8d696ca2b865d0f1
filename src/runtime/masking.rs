//! A redactor that keeps up with the tokens which a run gets as it goes.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::base::redact::{Kind, Redactor};

/// Enough for each of an agent's connectors to have a few. The oldest have long been replaced.
const MAX_SECRETS: usize = 256;

/// A clone shares the list.
#[derive(Clone, Default)]
pub(crate) struct SentSecrets(Arc<Mutex<List>>);

#[derive(Default)]
struct List {
    latest: VecDeque<String>,
    added: usize,
}

impl SentSecrets {
    pub(crate) fn add(&self, secret: &str) {
        let mut list = self.0.lock();
        list.latest.retain(|known| known != secret);
        list.latest.push_front(secret.to_owned());
        list.latest.truncate(MAX_SECRETS);
        list.added += 1;
    }
}

pub(crate) struct LiveRedactor {
    words: Vec<(String, Kind)>,
    sent: SentSecrets,
    /// With how many secrets had been added when it was built.
    built: Mutex<Option<(usize, Arc<Redactor>)>>,
}

impl LiveRedactor {
    pub(crate) fn new(words: Vec<(String, Kind)>, sent: SentSecrets) -> Self {
        Self { words, sent, built: Mutex::new(None) }
    }

    pub(crate) fn hide(&mut self, word: &str, kind: Kind) {
        self.words.push((word.to_owned(), kind));
        *self.built.get_mut() = None;
    }

    /// Ask for it after the text to be masked has arrived.
    pub(crate) fn current(&self) -> Arc<Redactor> {
        let sent = self.sent.0.lock();
        let mut built = self.built.lock();
        if let Some((_, redactor)) = built.as_ref().filter(|(added, _)| *added == sent.added) {
            return redactor.clone();
        }
        let secrets = sent.latest.iter().map(|secret| (secret.clone(), Kind::Secret));
        let redactor = Arc::new(Redactor::of(&Vec::from_iter(self.words.iter().cloned().chain(secrets))));
        *built = Some((sent.added, redactor.clone()));
        redactor
    }
}
