//! Server-sent events.

use std::convert::Infallible;
use std::time::Duration;

use actix_web::HttpResponse;
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use serde::Serialize;

/// Keeps proxies from closing a quiet stream. No blank line follows a comment: some clients read that as an event.
const COMMENT_EVERY: Duration = Duration::from_secs(15);

/// Compact JSON has no line breaks, so it is always one `data` line.
pub(crate) fn event(id: i32, data: &impl Serialize) -> Bytes {
    let mut event = format!("id: {id}\ndata: ").into_bytes();
    serde_json::to_writer(&mut event, data).expect("our types serialize");
    event.extend_from_slice(b"\n\n");
    event.into()
}

/// Named, for the binding whose events have no envelope to hold an error.
pub(crate) fn error_event(id: i32, data: &impl Serialize) -> Bytes {
    [b"event: error\n", &*event(id, data)].concat().into()
}

pub(crate) fn response(events: impl Stream<Item = Bytes> + 'static) -> HttpResponse {
    let with_comments = futures_util::stream::unfold(Box::pin(events), async |mut events| {
        let next = tokio::time::timeout(COMMENT_EVERY, events.next()).await;
        let frame = next.unwrap_or(Some(Bytes::from_static(b": waiting\n")))?;
        Some((Ok::<_, Infallible>(frame), events))
    });
    HttpResponse::Ok()
        .content_type("text/event-stream")
        .insert_header(("cache-control", "no-store"))
        .insert_header(("x-accel-buffering", "no"))
        .streaming(with_comments)
}
