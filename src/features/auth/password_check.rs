//! The password work that requests ask for: throttled, queued by client, and shed in a flood.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;

use super::logins::{Login, wrong_credentials};
use super::{password, throttle, users};
use crate::base::cache::sync::Cache;
use crate::base::error::Result;
use crate::base::http::client::Client;
use crate::base::limits::bounded_queue::BoundedQueue;
use crate::base::secrets::Secret;
use crate::store::Db;
use crate::store::entity::user;

/// A full queue takes about two seconds to clear.
const MAX_WAITING_HASHES: usize = 64;
const MAX_WAITING_LOOKUPS: usize = 2048;
const MAX_CLIENTS: u64 = 50_000;

pub(crate) struct PasswordCheck {
    /// A client has one request at a time in the queues below, so its flood delays the others by one hash.
    clients: Cache<Client, Arc<BoundedQueue>>,
    lookups: BoundedQueue,
    /// Clients that have logged in before do not queue behind a flood from those that have not.
    known_clients: BoundedQueue,
    new_clients: BoundedQueue,
}

impl Default for PasswordCheck {
    fn default() -> Self {
        Self {
            clients: Cache::builder().max_capacity(MAX_CLIENTS).time_to_idle(Duration::from_secs(60)).build(),
            lookups: BoundedQueue::new(2, MAX_WAITING_LOOKUPS),
            known_clients: BoundedQueue::new(1, MAX_WAITING_HASHES),
            new_clients: BoundedQueue::new(1, MAX_WAITING_HASHES),
        }
    }
}

impl PasswordCheck {
    pub(crate) async fn log_in(&self, db: &Db, client: Client, email: &str, given: &Secret) -> Result<user::Model> {
        let _client_permit = self.client_permit(client).await?;
        let known = {
            let _permit = self.lookups.enter().await?;
            throttle::is_known(db, email, client).await?
        };
        self.verify(db, client, known, email, given).await
    }

    /// Checks the password of someone who is logged in. Attempts are counted for the login and not for its address, so
    /// other people's wrong guesses cannot throttle it.
    pub(crate) async fn confirm(&self, db: &Db, login: &Login, given: &Secret) -> Result<()> {
        let _user_permit = self.client_permit(Client(login.user.id.into())).await?;
        self.verify(db, Client(login.id.into()), true, &login.user.email, given).await.map(drop)
    }

    pub(crate) async fn hash(&self, client: Client, field: &str, new: &Secret) -> Result<String> {
        let _client_permit = self.client_permit(client).await?;
        let _permit = self.new_clients.enter().await?;
        password::hash(field, new).await
    }

    pub(crate) async fn hash_for(&self, login: &Login, field: &str, new: &Secret) -> Result<String> {
        let _user_permit = self.client_permit(Client(login.user.id.into())).await?;
        let _permit = self.known_clients.enter().await?;
        password::hash(field, new).await
    }

    async fn client_permit(&self, client: Client) -> Result<OwnedSemaphorePermit> {
        let queue = self.clients.get_with(client, || Arc::new(BoundedQueue::new(1, MAX_WAITING_HASHES)));
        queue.enter().await
    }

    /// The attempt is counted only once it has left the queue, so a request that is shed uses none up.
    async fn verify(&self, db: &Db, client: Client, known: bool, email: &str, given: &Secret) -> Result<user::Model> {
        let queue = if known { &self.known_clients } else { &self.new_clients };
        let _permit = queue.enter().await?;
        throttle::admit(db, email, client, known).await?;
        let user = users::by_email(db, email).await?;
        let is_right = password::verify(given, user.as_ref().map(|user| user.password_hash.clone())).await?;
        let user = match user {
            Some(user) if is_right => user,
            _ => return Err(wrong_credentials()),
        };
        throttle::clear(db, email, client).await?;
        Ok(user)
    }
}
