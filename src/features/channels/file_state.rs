//! What this replica's configuration file does to the platform's channel. The file's reader writes it.

use std::sync::Arc;

use parking_lot::Mutex;

#[derive(Clone, Default)]
pub(crate) struct FileState {
    /// Whether the file, and not the API, sets the platform's channel.
    pub(crate) has_channel: bool,
    /// Why the file as it now stands is not in force.
    pub(crate) problem: Option<String>,
}

pub(crate) type SharedFileState = Arc<Mutex<FileState>>;
