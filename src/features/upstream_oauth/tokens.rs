//! Gives a resource's access token, and renews it once for all replicas.
//!
//! A refresh token may be good for one use, and a second use can end the whole consent. So a replica takes a lease on the
//! row first. That is no lock: it holds no connection while the authorization server takes its time.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use super::rows::{self, Held, Outcome, Row};
use super::{Client, Upstream, discovery};
use crate::base::clock;
use crate::base::error::{Error, OrInternal, Result};
use crate::base::limits::keyed_semaphore::KeyedSemaphore;
use crate::base::outbound::Outbound;
use crate::base::outbound::oauth::TokenError;
use crate::base::secrets::{MasterKey, Secret};
use crate::model::ids::UpstreamTokenId;
use crate::store::{Db, retry_in_outage};

/// How often a replica looks whether another has finished.
const LOOK_EVERY: Duration = Duration::from_millis(100);
pub(super) const NO_SECRET: &str = "its `client_secret` was dropped, and must be given again";

/// Why there is no token. Callers read it, so it names no address.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum NoToken {
    #[error("it needs an admin's OAuth consent, and has none yet")]
    NotConnected,
    #[error("its OAuth consent was lost ({0}), so an admin must connect it again")]
    Lost(String),
    #[error("no OAuth token could be had for it ({0})")]
    Failed(String),
}

impl From<Error> for NoToken {
    fn from(error: Error) -> Self {
        Self::Failed(error.message)
    }
}

#[derive(Clone)]
pub(crate) struct Token {
    pub(crate) value: Secret,
    renew_at: DateTime<Utc>,
    /// Set if it was refused once, and could not be replaced. It is the version of the row that says so.
    doubted_in: Option<Uuid>,
}

impl Token {
    pub(crate) fn is_fresh(&self) -> bool {
        clock::now() < self.renew_at
    }
}

#[derive(Clone)]
pub(crate) struct TokenSource {
    db: Db,
    outbound: Outbound,
    master_key: MasterKey,
    /// Of a replica's runs, only one at a time renews a resource's token or waits for another replica to.
    renewal_locks: KeyedSemaphore<UpstreamTokenId>,
    renewals: TaskTracker,
}

impl TokenSource {
    pub(crate) fn new(db: Db, outbound: Outbound, master_key: MasterKey) -> Self {
        Self { db, outbound, master_key, renewal_locks: KeyedSemaphore::new(1), renewals: TaskTracker::new() }
    }

    /// `refused` is a token that the resource has just answered with 401.
    pub(crate) async fn get(&self, upstream: &Arc<Upstream>, refused: Option<&Secret>) -> Result<Token, NoToken> {
        let row = self.row_of(upstream).await?;
        match self.token_in(&row)? {
            Some(token) if token.is_fresh() && Some(&token.value) != refused => return Ok(token),
            None if row.lost => return Err(failure_of(row)),
            _ => {}
        }
        let lock = self.renewal_locks.wait(upstream.id).await?;
        let source = self.clone();
        let renewing = upstream.clone();
        // If this were dropped with its run, a new refresh token could be lost on its way to the database.
        let renewal = self.renewals.spawn(async move {
            let _lock = lock;
            source.await_renewal(&renewing, row.version).await
        });
        let row = renewal.await.or_internal()??;
        // A token that is only due for renewal still serves while its server is failing.
        match self.token_in(&row)? {
            Some(token) if row.failure.is_none() || Some(&token.value) != refused => Ok(token),
            _ => Err(failure_of(row)),
        }
    }

    /// Notes that the resource has taken a token, in case that had been given up for lost.
    pub(crate) async fn note_accepted(&self, upstream: &Upstream, token: &Token) {
        if let Some(version) = token.doubted_in {
            rows::clear_failure(&self.db, upstream.id, version).await.ok();
        }
    }

    /// For a replica that is stopping.
    pub(crate) async fn finish_renewals(&self) {
        self.renewals.close();
        self.renewals.wait().await;
    }

    async fn row_of(&self, upstream: &Upstream) -> Result<Row, NoToken> {
        if !upstream.takes_consent() && upstream.client_secret.is_none() {
            return Err(NoToken::Failed(NO_SECRET.into()));
        }
        loop {
            match retry_in_outage(|| rows::find(&self.db, upstream.id)).await? {
                Some(row) => return Ok(row),
                None if upstream.takes_consent() => return Err(NoToken::NotConnected),
                None => retry_in_outage(|| rows::add_empty(&self.db, upstream)).await?,
            }
        }
    }

    /// One that has just been issued counts, even if it has already expired by our clock.
    fn token_in(&self, row: &Row) -> Result<Option<Token>> {
        let held = row.held(&self.master_key)?.filter(|held| row.failure.is_none() || clock::now() < held.expires_at);
        Ok(held.and_then(|held| {
            let doubted_in = row.lost.then_some(row.version);
            Some(Token { value: held.access_token?, renew_at: held.renew_at, doubted_in })
        }))
    }

    /// Gives the row once it is past the version `seen`, by this replica's doing or another's. So all who waited for a
    /// renewal share it, and its failure too.
    async fn await_renewal(&self, upstream: &Upstream, seen: Uuid) -> Result<Row, NoToken> {
        loop {
            let row = self.row_of(upstream).await?;
            if row.version != seen {
                return Ok(row);
            }
            let held = row.held(&self.master_key)?;
            if retry_in_outage(|| rows::take_lease(&self.db, &row)).await? {
                let outcome = self.renew(upstream, held).await;
                retry_in_outage(|| rows::end_lease(&self.db, &row, outcome.clone())).await?;
            } else {
                tokio::time::sleep(LOOK_EVERY).await;
            }
        }
    }

    async fn renew(&self, upstream: &Upstream, held: Option<Held>) -> Outcome {
        match held {
            Some(held) if upstream.takes_consent() => self.refresh(upstream, held).await,
            held => match self.ask_as_client(upstream, held.map(|held| held.client)).await {
                Ok(held) => Outcome { sealed: Some(held.seal(&self.master_key, upstream.id)), ..Outcome::default() },
                Err(cause) => Outcome { failure: Some(cause), ..Outcome::default() },
            },
        }
    }

    async fn refresh(&self, upstream: &Upstream, held: Held) -> Outcome {
        let seal = |held: Held| Some(held.seal(&self.master_key, upstream.id));
        let Some(refresh_token) = held.refresh_token.clone() else {
            // The access token is kept, since a 401 can have other causes and it may yet work.
            let cause = "its token has expired or was refused, and came with no refresh token";
            return Outcome { sealed: None, failure: Some(cause.into()), lost: true };
        };
        let target = upstream.target(&held.client);
        let reply = upstream.oauth_client(&held.client, &self.outbound).refresh(&refresh_token, &target).await;
        match reply {
            Ok(mut tokens) => {
                tokens.refresh_token.get_or_insert(refresh_token);
                Outcome { sealed: seal(Held::new(held.client, tokens)), ..Outcome::default() }
            }
            // A secret that the owner gave can be put right. A client that Portico made for itself cannot.
            Err(error) if error.is_of_grant() || error.is_of_client() && upstream.settings.client_id.is_none() => {
                let sealed = seal(Held { access_token: None, refresh_token: None, ..held });
                Outcome { sealed, failure: Some(cause_of(&error)), lost: true }
            }
            Err(error) => Outcome { failure: Some(cause_of(&error)), ..Outcome::default() },
        }
    }

    /// A server that has given a token is `known`, and is not looked for again. So the secret goes to no other.
    async fn ask_as_client(&self, upstream: &Upstream, known: Option<Client>) -> Result<Held, String> {
        let id = upstream.settings.client_id.as_deref().unwrap_or_default().trim();
        let must_guess = known.is_none() && upstream.settings.token_url.is_some();
        let mut client = match (known, upstream.token_url()) {
            (Some(client), _) => client,
            (None, Some(token_url)) => {
                let scope = upstream.settings.scope.as_deref().map(|scope| scope.trim().to_owned());
                Client { token_url, id: id.into(), issued_secret: None, secret_in_form: false, resource: None, scope }
            }
            (None, None) => discovery::discover(upstream, &self.outbound).await?.client(id),
        };
        loop {
            let mut params = upstream.target(&client);
            if let Some(scope) = &client.scope {
                params.push(("scope", scope));
            }
            let reply = upstream.oauth_client(&client, &self.outbound).client_credentials(&params).await;
            match reply {
                Ok(tokens) => return Ok(Held::new(client, tokens)),
                // With no metadata to say where the secret goes, the header is tried and then the form.
                Err(TokenError::Refused(_)) if must_guess && !client.secret_in_form => client.secret_in_form = true,
                Err(error) => return Err(cause_of(&error)),
            }
        }
    }
}

fn cause_of(error: &TokenError) -> String {
    format!("at the authorization server, {error}")
}

fn failure_of(row: Row) -> NoToken {
    let cause = row.failure.unwrap_or_default();
    if row.lost { NoToken::Lost(cause) } else { NoToken::Failed(cause) }
}
