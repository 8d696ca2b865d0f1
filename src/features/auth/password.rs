//! Argon2id, off the async threads.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use tokio::sync::Semaphore;

use crate::base::error::{Error, OrInternal, Result};
use crate::base::schema::{self, field_type};
use crate::base::secrets::Secret;
use crate::base::{memory, validate};

const MIN_CHARS: usize = 8;
const MAX_CHARS: usize = 1024;

field_type!(pub(crate) Password = schema::secret(schema::text(MAX_CHARS)).min_length(Some(MIN_CHARS)));

/// Each hash takes 19 MiB and a core, so a flood of logins must queue.
static HASHERS: Semaphore = Semaphore::const_new(2);

pub(crate) async fn hash(field: &str, password: &Secret) -> Result<String> {
    if password.expose().chars().nth(MIN_CHARS - 1).is_none() {
        return Err(Error::invalid(field, format!("must have at least {MIN_CHARS} characters")));
    }
    validate::length(field, password.expose(), MAX_CHARS)?;
    let hashed = with_hasher(password, |bytes| Argon2::default().hash_password(bytes).map(|hash| hash.to_string()));
    hashed.await?.or_internal()
}

/// With no stored hash it does the same work and fails, so that timing does not tell which emails exist.
pub(crate) async fn verify(password: &Secret, stored: Option<String>) -> Result<bool> {
    with_hasher(password, move |bytes| match stored.and_then(|text| PasswordHash::new(&text).ok()) {
        Some(hash) => Argon2::default().verify_password(bytes, &hash).is_ok(),
        None => {
            std::hint::black_box(Argon2::default().hash_password(bytes)).ok();
            false
        }
    })
    .await
}

async fn with_hasher<T: Send + 'static>(
    password: &Secret,
    work: impl FnOnce(&[u8]) -> T + Send + 'static,
) -> Result<T> {
    let permit = HASHERS.acquire().await.or_internal()?;
    let password = password.clone();
    let worker = tokio::task::spawn_blocking(move || {
        let _held_until_done = permit;
        let outcome = work(password.expose().as_bytes());
        memory::trim_now();
        outcome
    });
    worker.await.or_internal()
}
