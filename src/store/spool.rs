//! Puts a temporary file between an export's query and its download. The query runs at the database's pace, so a
//! slow reader holds no connection and no snapshot.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use nix::sys::statvfs::fstatvfs;
use tokio::sync::watch;

use crate::base::error::{Error, OrInternal, Result};
use crate::base::limits::MAX_WAIT;
use crate::base::limits::slots::Slots;
use crate::model::ids::OrgId;

const DOWNLOADS_PER_ORG: usize = 4;
const QUERIES_PER_ORG: usize = 1;
/// Half of the bulk pool.
const QUERIES: usize = 2;
const LONGEST_WAIT_FOR_QUERY: Duration = Duration::from_secs(60);
const BLOCK_BYTES: usize = 64 << 10;
/// An export may take a third of the free disk. A full one would fail other exports, or get the server evicted.
const FREE_BYTES_PER_BYTE: u64 = 2;

pub(crate) struct Spool {
    downloads: Slots,
    queries: Slots,
}

#[derive(Clone, Default)]
struct Progress {
    written_bytes: u64,
    outcome: Option<Result<()>>,
}

impl Default for Spool {
    fn default() -> Self {
        Self { downloads: Slots::per_org(DOWNLOADS_PER_ORG), queries: Slots::new(QUERIES_PER_ORG, QUERIES) }
    }
}

impl Spool {
    /// Gives `source`'s bytes as they reach the file. A failure after the first block breaks the download off, so that
    /// half a file never looks whole. `org_id` is `None` for an export across organizations.
    pub(crate) async fn download<S>(
        &self,
        org_id: Option<OrgId>,
        source: S,
    ) -> Result<impl Stream<Item = Result<Bytes>> + use<S>>
    where
        S: Stream<Item = Result<Bytes>> + Send + 'static,
    {
        // Exports across organizations share the slots of an id that no organization has.
        let org_id = org_id.unwrap_or_default();
        let download_slot = self.downloads.take_within(org_id, MAX_WAIT).await?;
        let query_slot = self.queries.take_within(org_id, LONGEST_WAIT_FOR_QUERY).await?;
        // It has no name, so it is gone once it is closed, also after a crash.
        let file = Arc::new(on_disk(tempfile::tempfile).await?);
        let (report, mut progress) = watch::channel(Progress::default());
        let writing = file.clone();
        tokio::spawn(async move {
            let mut source = pin!(source.fuse());
            let outcome = fill(writing, source.as_mut(), &report).await;
            report.send_modify(|progress| progress.outcome = Some(outcome));
            // Postgres sends every row whether or not it is wanted, so the query keeps its slot to the end.
            source.count().await;
            drop(query_slot);
        });

        // A query that fails at once can still be answered with an error status.
        written_past(&mut progress, 0).await?;
        Ok(async_stream::try_stream! {
            let _slot = download_slot;
            let mut offset = 0;
            while let Some(written_bytes) = written_past(&mut progress, offset).await? {
                let mut block = vec![0; BLOCK_BYTES.min((written_bytes - offset) as usize)];
                let file = file.clone();
                let block = on_disk(move || file.read_exact_at(&mut block, offset).map(|()| block)).await?;
                offset += block.len() as u64;
                yield Bytes::from(block);
            }
        })
    }
}

/// Stops early if the reader has left.
async fn fill(
    file: Arc<File>,
    mut source: Pin<&mut impl Stream<Item = Result<Bytes>>>,
    report: &watch::Sender<Progress>,
) -> Result<()> {
    let mut block = Vec::new();
    while !report.is_closed() {
        let piece = source.next().await.transpose()?;
        let is_done = piece.is_none();
        block.extend_from_slice(&piece.unwrap_or_default());
        if is_done || block.len() >= BLOCK_BYTES {
            let block = std::mem::take(&mut block);
            let file = file.clone();
            let written_bytes = on_disk(move || append(&file, &block)).await?;
            report.send_modify(|progress| progress.written_bytes = written_bytes);
        }
        if is_done {
            break;
        }
    }
    Ok(())
}

/// Gives the file's new length.
fn append(mut file: &File, block: &[u8]) -> io::Result<u64> {
    let length = file.metadata()?.len() + block.len() as u64;
    let disk = fstatvfs(file)?;
    let free_bytes = u128::from(disk.blocks_available()) * u128::from(disk.fragment_size());
    if free_bytes < u128::from(length * FREE_BYTES_PER_BYTE) {
        return Err(io::Error::other("it would take over a third of the free space in TMPDIR"));
    }
    file.write_all(block)?;
    Ok(length)
}

/// The file's length once that is past `offset`, or `None` if the export ends there.
async fn written_past(progress: &mut watch::Receiver<Progress>, offset: u64) -> Result<Option<u64>> {
    let changed = progress.wait_for(|progress| progress.written_bytes > offset || progress.outcome.is_some()).await;
    let Progress { written_bytes, outcome } = changed.or_internal()?.clone();
    outcome.transpose()?;
    Ok((written_bytes > offset).then_some(written_bytes))
}

async fn on_disk<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await.or_internal()?;
    outcome.map_err(|error| Error::internal(format_args!("cannot use an export's temporary file: {error}")))
}
