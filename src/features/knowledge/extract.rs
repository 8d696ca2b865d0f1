//! Reads an uploaded file as text. That happens in a child process with limits, because a damaged file can make a
//! parser loop, overflow its stack or fill memory.

use std::io::{Read, Write};
use std::process::Stdio;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::format::Format;
use super::{chunks, read};
use crate::base::error::{Code, Error, OrInternal, Result};
use crate::base::memory::{self, Held};
use crate::base::{json, subprocess};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const SMALL_MEMORY_MIB: u32 = 64;
/// The most that a file's passages may take as JSON. Each passage repeats its headings, so they can be far larger than the text.
const MAX_PASSAGES_MIB: usize = 64;
/// With room for what parsers print.
const MAX_OUTPUT_BYTES: u64 = (MAX_PASSAGES_MIB as u64 + 8) << 20;
/// A reader runs at a lower priority than calls. Any lower still, and a busy server would starve it past its time limit.
const NICENESS: i32 = 5;

#[derive(Serialize, Deserialize)]
pub(crate) struct Extracted {
    pub(crate) chunks: Vec<String>,
    pub(crate) unread_pages: Vec<i32>,
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::invalid("file", cause).with_code(Code::UnreadableFile)
}

pub(crate) fn format_of(name: &str, media_type: Option<&str>) -> Result<Format> {
    Format::of(name, media_type).map_err(unreadable)
}

/// The file's chunks, or why it cannot be read.
pub(crate) async fn from_file(format: Format, bytes: Bytes, memory_mib: u32) -> Result<Extracted> {
    let mut held = Held::default();
    if held.try_grow((memory_mib as usize) << 20).is_err() {
        // Memory is short, and most files need far less than the limit.
        memory::be_patient();
        let small_mib = memory_mib.min(SMALL_MEMORY_MIB);
        held.grow((small_mib as usize) << 20).await?;
        match read_within(format, bytes.clone(), small_mib).await {
            Ok(extracted) if extracted.unread_pages.is_empty() => return Ok(extracted),
            _ => held.grow(((memory_mib - small_mib) as usize) << 20).await?,
        }
    }
    read_within(format, bytes, memory_mib).await
}

async fn read_within(format: Format, bytes: Bytes, memory_mib: u32) -> Result<Extracted> {
    let mut command = subprocess::portico()?;
    command.args(["read-document", &format!("{format:?}").to_lowercase(), &memory_mib.to_string()]);
    let mut reader =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().or_internal()?;
    let (mut stdin, stdout) =
        reader.stdin.take().zip(reader.stdout.take()).ok_or_else(|| Error::internal("the reader has no pipes"))?;
    let feed = async move { stdin.write_all(&bytes).await };
    let collect = async move {
        let mut output = Vec::new();
        stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut output).await.map(|_| output)
    };
    let (_, output, _) = tokio::time::timeout(TIME_LIMIT, async { tokio::join!(feed, collect, reader.wait()) })
        .await
        .map_err(|_| unreadable("reading it took longer than the limit of 60 seconds"))?;
    let output = output.or_internal()?;
    let outcome = tokio::task::spawn_blocking(move || outcome_in(&output)).await.or_internal()?;
    let died = || Err(format!("it is damaged, or too complex to be read in {memory_mib} MiB of memory"));
    outcome.unwrap_or_else(died).map_err(unreadable)
}

/// The outcome is the last line, since parsers may print warnings before it.
fn outcome_in(output: &[u8]) -> Option<Result<Extracted, String>> {
    serde_json::from_slice(output.rsplit(|byte| *byte == b'\n').next()?).ok()
}

/// The child's side: the file on standard input, and the outcome as JSON on standard output.
pub(crate) fn serve_request(format: Format, memory_mib: u32) -> anyhow::Result<()> {
    subprocess::limit_self(memory_mib.into(), TIME_LIMIT.as_secs());
    // SAFETY: it takes no pointer, and changes only how this process is scheduled.
    unsafe { nix::libc::nice(NICENESS) };
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    let outcome = read::content(format, bytes)
        .map(|content| Extracted { chunks: chunks::of(&content.blocks), unread_pages: content.unread_pages })
        .map_err(|cause| cause.to_string());
    let mut line = json::text(&outcome);
    if line.len() > MAX_PASSAGES_MIB << 20 {
        line = json::text(&Err::<(), _>(format!("its passages are over the limit of {MAX_PASSAGES_MIB} MiB")));
    }
    let mut output = std::io::BufWriter::new(std::io::stdout());
    write!(output, "\n{line}")?;
    Ok(output.flush()?)
}
