//! Reads an uploaded file as text. That happens in a child process with limits, because a damaged file can make a
//! parser loop, overflow its stack or fill memory.

use std::io::{Read, Write};
use std::process::Stdio;
use std::time::Duration;

use nix::sys::resource::{Resource, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;

use super::format::Format;
use super::{chunks, read};
use crate::error::{Code, Error, Result};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const MEMORY_LIMIT_BYTES: u64 = 3 << 30;

static READERS: Semaphore = Semaphore::const_new(2);

#[derive(Serialize, Deserialize)]
pub struct Extracted {
    pub chunks: Vec<String>,
    pub unread_pages: Vec<i32>,
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::invalid("file", cause).with_code(Code::UnreadableFile)
}

/// The file's chunks, or why it cannot be read.
pub async fn from_file(name: &str, media_type: Option<&str>, bytes: Vec<u8>) -> Result<Extracted> {
    let format = Format::of(name, media_type).map_err(unreadable)?;
    let _turn = READERS.acquire().await.map_err(Error::internal)?;
    // The link still works after an upgrade has replaced the file.
    let portico = if cfg!(target_os = "linux") {
        "/proc/self/exe".into()
    } else {
        std::env::current_exe().map_err(Error::internal)?
    };
    let mut command = tokio::process::Command::new(portico);
    command.args(["read-document", &format!("{format:?}").to_lowercase()]).env_clear().kill_on_drop(true);
    let mut reader =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map_err(Error::internal)?;
    let mut input = reader.stdin.take().ok_or_else(|| Error::internal("the reader has no input"))?;
    let feed = async move { input.write_all(&bytes).await };
    let (_, output) = tokio::time::timeout(TIME_LIMIT, async { tokio::join!(feed, reader.wait_with_output()) })
        .await
        .map_err(|_| unreadable("reading it took longer than the limit of 60 seconds"))?;
    // Parsers print warnings, so the result is the last line.
    let output = output.map_err(Error::internal)?.stdout;
    let outcome = output
        .rsplit(|byte| *byte == b'\n')
        .next()
        .and_then(|line| serde_json::from_slice::<Result<_, String>>(line).ok());
    outcome.unwrap_or_else(|| Err("it is damaged, or too complex to be read".into())).map_err(unreadable)
}

/// The child's side: the file on standard input, and the outcome as JSON on standard output.
pub fn serve_request(format: Format) -> anyhow::Result<()> {
    setrlimit(Resource::RLIMIT_DATA, MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES).ok();
    setrlimit(Resource::RLIMIT_CPU, TIME_LIMIT.as_secs(), TIME_LIMIT.as_secs()).ok();
    setrlimit(Resource::RLIMIT_CORE, 0, 0).ok();
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    let outcome = read::content(format, bytes)
        .map(|content| Extracted { chunks: chunks::of(&content.blocks), unread_pages: content.unread_pages })
        .map_err(|cause| cause.to_string());
    let mut output = std::io::BufWriter::new(std::io::stdout());
    write!(output, "\n{}", crate::json::text(&outcome))?;
    Ok(output.flush()?)
}
