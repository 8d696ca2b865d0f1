//! A request's body. actix polls extractors together, so this one reads nothing until the handler asks, which is
//! after the caller has been authenticated.

use std::future::{Ready, ready};
use std::time::Duration;

use actix_multipart::Multipart;
use actix_web::dev::Payload;
use actix_web::http::header::HeaderMap;
use actix_web::{FromRequest, HttpRequest};
use futures_util::StreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::error::{Code, Error, Result};
use crate::base::json::{self, RawJson, RawObject};
use crate::base::memory::{self, BASE_BYTES, BODY_COPIES, Held};
use crate::base::validate;

pub(crate) const MAX_BODY_BYTES: usize = 4 << 20;
/// For a request that is no organization's. It holds two of the longest passwords. A connection's own buffers are
/// larger, so it is not counted.
pub(crate) const MAX_ANONYMOUS_BYTES: usize = 32 << 10;
const FORM_OVERHEAD_BYTES: usize = 64 << 10;
/// As it arrives, and as it is passed to its reader.
const UPLOAD_COPIES: usize = 2;
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(600);
const READ_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) fn too_large(max_bytes: usize) -> Error {
    let limit =
        if max_bytes < 1 << 20 { format!("{} KiB", max_bytes >> 10) } else { format!("{} MiB", max_bytes >> 20) };
    Error::new(Code::BodyTooLarge, format!("The request body is over the limit of {limit}."))
}

pub(crate) fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::InvalidRequest, format!("The body could not be read: {cause}."))
}

/// Refuses a body, before it is read, if the memory budget has no room for it.
pub(crate) fn reserve(body_bytes: usize) -> Result<()> {
    keep(BASE_BYTES + body_bytes * BODY_COPIES)
}

fn keep(bytes: usize) -> Result<()> {
    let mut held = Held::default();
    held.try_grow(bytes).map(|()| held.keep())
}

pub(crate) async fn in_time<T>(reading: impl Future<Output = Result<T>>) -> Result<T> {
    let too_slow = |_| Error::new(Code::RequestTimeout, "The request body took over 60 seconds to arrive.");
    tokio::time::timeout(READ_TIMEOUT, reading).await.map_err(too_slow)?
}

/// Checks that a management request is an object, can be stored, and fits in memory as a tree.
pub(crate) fn checked_object(body: RawJson) -> Result<RawObject> {
    let is_anonymous = memory::is_anonymous();
    let reserve = |tree_bytes| if is_anonymous { Ok(()) } else { keep(tree_bytes) };
    validate::storable_json("body", &json::parse_within(body.text().as_bytes(), reserve)?)?;
    body.as_object().ok_or_else(|| Error::invalid("body", "must be an object"))
}

pub(crate) struct File {
    pub(crate) name: String,
    pub(crate) media_type: Option<String>,
    pub(crate) bytes: Vec<u8>,
}

/// The fields of a resource that its update does not take. They are let through, so that a GET can be sent back.
pub(crate) struct ReadOnly {
    /// Another value is refused, since its sender meant to change it.
    pub(crate) fixed: &'static [&'static str],
    /// Those that move by themselves, or follow from others.
    pub(crate) ignored: &'static [&'static str],
}

impl ReadOnly {
    fn remove_from(&self, mut body: RawObject, shown: &serde_json::Value) -> Result<RawObject> {
        for field in self.fixed {
            if let Some(given) = body.remove(field)
                && given.to_value()? != shown[field]
            {
                return Err(Error::invalid(*field, format!("cannot be changed here. It is {}", shown[field])));
            }
        }
        body.retain(|field| !self.ignored.contains(&field));
        Ok(body)
    }
}

pub(crate) struct Body {
    payload: Payload,
    declared_bytes: usize,
    compressed: bool,
}

impl Body {
    pub(crate) async fn bytes(mut self) -> Result<Vec<u8>> {
        let is_anonymous = memory::is_anonymous();
        let max_bytes = if is_anonymous { MAX_ANONYMOUS_BYTES } else { MAX_BODY_BYTES };
        if self.declared_bytes > max_bytes {
            return Err(too_large(max_bytes));
        }
        if self.compressed {
            return Err(Error::new(Code::InvalidRequest, "Content-Encoding is not supported. Send the body as it is."));
        }
        if !is_anonymous {
            reserve(self.declared_bytes)?;
        }
        in_time(async {
            let mut bytes = Vec::with_capacity(self.declared_bytes);
            while let Some(chunk) = self.payload.next().await {
                let chunk = chunk.map_err(unreadable)?;
                if bytes.len() + chunk.len() > max_bytes {
                    return Err(too_large(max_bytes));
                }
                if self.declared_bytes == 0 && !is_anonymous {
                    keep(chunk.len() * BODY_COPIES)?;
                }
                bytes.extend_from_slice(&chunk);
            }
            Ok(bytes)
        })
        .await
    }

    /// A management request. No body reads as `{}`.
    pub(crate) async fn json<T: DeserializeOwned>(self) -> Result<T> {
        json::typed(self.checked_object().await?, "body")
    }

    /// An update, which may be what a GET gave. `shown` is what that would give now.
    pub(crate) async fn update<T: DeserializeOwned>(self, shown: &impl Serialize, read_only: ReadOnly) -> Result<T> {
        json::typed(read_only.remove_from(self.checked_object().await?, &serde_json::json!(shown))?, "body")
    }

    /// A management request, before it is read as its type.
    pub(crate) async fn checked_object(self) -> Result<RawObject> {
        checked_object(self.object().await?.into())
    }

    /// A request that holds a message, in which any character is kept. `T` must keep free-form JSON as text.
    pub(crate) async fn message<T: DeserializeOwned>(self) -> Result<T> {
        json::typed(self.object().await?, "body")
    }

    pub(crate) async fn object(self) -> Result<RawObject> {
        let bytes = self.bytes().await?;
        if bytes.trim_ascii().is_empty() {
            return Ok(RawObject::default());
        }
        let body = json::off_thread(bytes.len(), move || RawJson::parse(&bytes)).await?;
        body.as_object().ok_or_else(|| Error::invalid("body", "must be a JSON object"))
    }

    /// The one file of a multipart form.
    pub(crate) async fn file(self, headers: &HeaderMap, name: &str, max_mib: usize) -> Result<File> {
        let too_large = || Error::new(Code::BodyTooLarge, format!("The file is over the limit of {max_mib} MiB."));
        if self.declared_bytes > (max_mib << 20) + FORM_OVERHEAD_BYTES {
            return Err(too_large());
        }
        keep(UPLOAD_COPIES * if self.declared_bytes == 0 { max_mib << 20 } else { self.declared_bytes })?;
        let malformed =
            |error| Error::invalid("body", format!("must be multipart/form-data with the field `{name}` ({error})"));
        let mut form = Multipart::new(headers, self.payload);
        let mut file = None;
        let read = async {
            while let Some(mut field) = form.next().await.transpose().map_err(malformed)? {
                if field.name() != Some(name) || file.is_some() {
                    return Err(Error::invalid("body", format!("must have one field, `{name}`, and no other")));
                }
                let file_name = field
                    .content_disposition()
                    .and_then(|header| header.get_filename())
                    .filter(|name| !name.is_empty());
                let name = file_name.unwrap_or("Untitled").to_owned();
                let media_type = field.content_type().map(|media_type| media_type.essence_str().to_owned());
                let bytes = field.bytes(max_mib << 20).await.map_err(|_| too_large())?.map_err(malformed)?.into();
                file = Some(File { name, media_type, bytes });
            }
            Ok(())
        };
        let too_slow = |_| Error::new(Code::RequestTimeout, "The upload took over 10 minutes to arrive.");
        tokio::time::timeout(UPLOAD_TIMEOUT, read).await.map_err(too_slow)??;
        file.ok_or_else(|| Error::invalid(name, "is required"))
    }
}

impl FromRequest for Body {
    type Error = Error;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let length = super::header(request, "content-length").and_then(|text| str::from_utf8(text).ok()?.parse().ok());
        let compressed = super::header(request, "content-encoding").is_some_and(|coding| coding != b"identity");
        ready(Ok(Self { payload: payload.take(), declared_bytes: length.unwrap_or(0), compressed }))
    }
}
