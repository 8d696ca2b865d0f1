//! Keeps a reply within the memory budget until its client has read it.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use actix_web::body::{BodySize, BoxBody, MessageBody};
use bytes::Bytes;

use crate::base::memory::{REPLY_PIECE_BYTES, Scope};

pub(crate) struct Reply {
    size: BodySize,
    unsent: Bytes,
    /// Of a reply that is still being made.
    stream: Option<BoxBody>,
    scope: Scope,
    within_share: bool,
}

impl Reply {
    pub(crate) fn new(body: BoxBody, scope: Scope) -> Self {
        let size = body.size();
        match body.try_into_bytes() {
            Ok(unsent) => {
                // The console's files are shared, and cost nothing more for each reader.
                let is_large = unsent.len() > REPLY_PIECE_BYTES && unsent.is_unique();
                let within_share = scope.hold_only(if is_large { unsent.len() } else { 0 });
                Self { size, unsent, stream: None, scope, within_share }
            }
            Err(stream) => Self { size, unsent: Bytes::new(), stream: Some(stream), scope, within_share: true },
        }
    }

    pub(crate) fn is_within_share(&self) -> bool {
        self.within_share
    }
}

impl MessageBody for Reply {
    type Error = <BoxBody as MessageBody>::Error;

    fn size(&self) -> BodySize {
        self.size
    }

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Bytes, Self::Error>>> {
        let Self { unsent, stream, scope, .. } = self.get_mut();
        while unsent.is_empty() {
            let Some(stream) = stream else { return Poll::Ready(None) };
            match ready!(scope.enter(|| Pin::new(stream).poll_next(context))) {
                Some(Ok(bytes)) => *unsent = bytes,
                ending => return Poll::Ready(ending),
            }
        }
        let piece =
            if unsent.len() > REPLY_PIECE_BYTES { unsent.split_to(REPLY_PIECE_BYTES) } else { std::mem::take(unsent) };
        Poll::Ready(Some(Ok(piece)))
    }
}
