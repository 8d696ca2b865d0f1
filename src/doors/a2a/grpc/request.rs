//! Reads a call's one message, and no more than its start before the caller is known.

use futures_util::FutureExt;
use http_body_util::BodyExt;
use tonic::body::Body;

use crate::base::error::{Code, Error, Result};
use crate::base::http::body::{MAX_ANONYMOUS_BYTES, MAX_BODY_BYTES, reserve, too_large, unreadable};
use crate::base::memory::{BASE_BYTES, Held};
use crate::protocol::protobuf::decode;
use crate::protocol::protobuf::schema::Fields;

/// A flag for compression, then the message's length.
pub(super) const PREFIX_BYTES: usize = 5;

pub(crate) struct Reader {
    body: Body,
    bytes: Vec<u8>,
}

impl Reader {
    pub(crate) fn new(body: Body) -> Self {
        Self { body, bytes: Vec::new() }
    }

    /// The agent's slug, or empty if the request names none.
    pub(crate) async fn tenant(&mut self, fields: Fields) -> Result<String> {
        let mut held = Held::default();
        loop {
            let start = self.bytes.get(PREFIX_BYTES..).unwrap_or_default();
            if let Some(tenant) = decode::tenant(fields, start) {
                return Ok(tenant.to_owned());
            }
            if start.len() > MAX_ANONYMOUS_BYTES || self.is_whole()? {
                return Ok(String::new());
            }
            // Bytes that have already arrived are read without reserving memory. Only a call that keeps us waiting
            // reserves any, so a flood of slow anonymous calls cannot get a prompt one refused.
            if let Some(read) = self.read_more().now_or_never() {
                read?;
                continue;
            }
            held.try_grow(BASE_BYTES + self.bytes.len() - held.bytes())?;
            self.read_more().await?;
        }
    }

    pub(crate) async fn message(mut self) -> Result<Vec<u8>> {
        let length = self.length()?.unwrap_or(0);
        reserve(length)?;
        self.bytes.reserve_exact((PREFIX_BYTES + length).saturating_sub(self.bytes.len()));
        while !self.is_whole()? {
            self.read_more().await?;
        }
        self.bytes.truncate(PREFIX_BYTES + length);
        self.bytes.drain(..PREFIX_BYTES);
        Ok(self.bytes)
    }

    fn length(&self) -> Result<Option<usize>> {
        let Some([compressed, length @ ..]) = self.bytes.first_chunk::<PREFIX_BYTES>() else { return Ok(None) };
        if *compressed != 0 {
            return Err(Error::new(Code::MethodNotFound, "Compression is not supported. Send the message as it is."));
        }
        let length = u32::from_be_bytes(*length) as usize;
        if length > MAX_BODY_BYTES { Err(too_large(MAX_BODY_BYTES)) } else { Ok(Some(length)) }
    }

    fn is_whole(&self) -> Result<bool> {
        Ok(self.length()?.is_some_and(|length| self.bytes.len() >= PREFIX_BYTES + length))
    }

    async fn read_more(&mut self) -> Result<()> {
        let frame = self.body.frame().await.ok_or_else(|| unreadable("it ends before its message does"))?;
        if let Some(data) = frame.map_err(|status| unreadable(status.message()))?.data_ref() {
            self.bytes.extend_from_slice(data);
        }
        Ok(())
    }
}
