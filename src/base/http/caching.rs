//! Public documents that clients may keep for a minute, and then check by their tag.

use actix_web::http::header::{
    ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL, ETag, EntityTag, Header, IfNoneMatch, LastModified,
};
use actix_web::{HttpRequest, HttpResponse};
use serde_json::Value;

use crate::base::secrets::fingerprint;

/// The tag comes from `identity`, which is the same on every replica even where a signature's bytes are not.
pub(crate) fn public_document(request: &HttpRequest, document: &Value, identity: &str) -> HttpResponse {
    let tag = EntityTag::new_weak(fingerprint(&[identity.as_bytes()]).simple().to_string());
    let unchanged = match IfNoneMatch::parse(request) {
        Ok(IfNoneMatch::Any) => true,
        Ok(IfNoneMatch::Items(known)) => known.iter().any(|known| known.weak_eq(&tag)),
        Err(_) => false,
    };
    let mut response = if unchanged { HttpResponse::NotModified() } else { HttpResponse::Ok() };
    response.insert_header(ETag(tag)).insert_header((CACHE_CONTROL, "public, max-age=60"));
    // Settings and signing keys change these documents too, so no earlier time is safe. Only the tag revalidates.
    response.insert_header(LastModified(std::time::SystemTime::now().into()));
    response.insert_header((ACCESS_CONTROL_ALLOW_ORIGIN, "*"));
    if unchanged { response.finish() } else { response.json(document) }
}
