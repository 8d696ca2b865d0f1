//! Reads a response within a size limit, and within the memory budget.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, TryStreamExt};
use reqwest::Response;
use sse_stream::{Sse, SseByteStream};

use super::HttpError;
use crate::base::memory::{Held, UPSTREAM_COPIES};

pub(crate) const MAX_ERROR_BYTES: usize = 64 << 10;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection's own buffer is as large, so less than this is not counted.
const UNCOUNTED_BYTES: usize = 16 << 10;

/// A whole response. It counts against the budget until it is dropped.
#[derive(Default)]
pub(crate) struct Body {
    bytes: Vec<u8>,
    held: Held,
}

impl std::ops::Deref for Body {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

fn cost_of(bytes: usize) -> usize {
    bytes.saturating_sub(UNCOUNTED_BYTES) * UPSTREAM_COPIES
}

async fn make_room(held: &mut Held, bytes: usize) -> Result<(), HttpError> {
    held.grow(cost_of(bytes).saturating_sub(held.bytes())).await.map_err(|_| HttpError::Overloaded)
}

/// A response's body, which fails once it passes `max_bytes`. Whoever keeps its chunks must count them.
pub(crate) fn bounded_stream(
    response: Response,
    max_bytes: usize,
) -> impl Stream<Item = Result<Bytes, HttpError>> + use<> {
    let mut seen = 0;
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk?;
        seen += chunk.len();
        if seen > max_bytes { Err(HttpError::TooLarge(max_bytes)) } else { Ok(chunk) }
    })
}

/// A stream's events, which fail once one of them passes `max_bytes`. There may be any number.
pub(crate) fn bounded_events(
    chunks: impl Stream<Item = Result<Bytes, HttpError>> + Send + 'static,
    max_bytes: usize,
) -> impl Stream<Item = Result<Sse, sse_stream::Error>> + Send {
    events_by(SseByteStream::new, chunks, max_bytes)
}

/// The same, by any parser. The bytes that it has been given count against the budget until it makes an event of them.
pub(crate) fn events_by<Events: Stream>(
    parser: impl FnOnce(BoxStream<'static, Result<Bytes, HttpError>>) -> Events,
    chunks: impl Stream<Item = Result<Bytes, HttpError>> + Send + 'static,
    max_bytes: usize,
) -> impl Stream<Item = Events::Item> {
    let pending = Arc::new(AtomicUsize::new(0));
    let reset = pending.clone();
    let mut held = Held::default();
    let counted = async_stream::try_stream! {
        for await chunk in chunks {
            let chunk = chunk?;
            let seen = pending.fetch_add(chunk.len(), Ordering::Relaxed) + chunk.len();
            if seen > max_bytes {
                Err(HttpError::TooLarge(max_bytes))?;
            }
            make_room(&mut held, seen).await?;
            yield chunk;
            held.shrink_to(cost_of(pending.load(Ordering::Relaxed)));
        }
    };
    parser(counted.boxed()).inspect(move |_| reset.store(0, Ordering::Relaxed))
}

pub(crate) async fn bounded_body(response: Response, max_bytes: usize) -> Result<Body, HttpError> {
    let mut body = Body::default();
    // With all of its room at once, it cannot wait half read for another that is waiting too.
    let declared = response.content_length().map_or(0, |bytes| bytes as usize);
    if declared > max_bytes {
        return Err(HttpError::TooLarge(max_bytes));
    }
    make_room(&mut body.held, declared).await?;
    body.bytes.reserve_exact(declared);
    let mut chunks = pin!(bounded_stream(response, max_bytes));
    while let Some(chunk) = chunks.try_next().await? {
        make_room(&mut body.held, body.bytes.len() + chunk.len()).await?;
        body.bytes.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// The body of a refusal. It is empty if that is too large or too slow, since a part could end in half of a secret.
pub(crate) async fn error_text(response: Response) -> String {
    let body = tokio::time::timeout(ERROR_BODY_TIMEOUT, bounded_body(response, MAX_ERROR_BYTES)).await;
    String::from_utf8_lossy(&body.ok().and_then(Result::ok).unwrap_or_default()).into_owned()
}

/// Reading a stream to its end lets the connection be used again, but nobody has to wait for that.
pub(crate) fn drain(rest: impl Stream + Send + 'static) {
    tokio::spawn(tokio::time::timeout(Duration::from_secs(1), rest.count()));
}
