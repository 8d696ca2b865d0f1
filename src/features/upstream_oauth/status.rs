//! Whether a resource's tokens are in order, for its owner.

use chrono::{DateTime, Utc};
use sea_orm::ConnectionTrait;
use serde::Serialize;
use utoipa::ToSchema;

use super::rows::{self, Row};
use super::{Upstream, redirect_uri, tokens};
use crate::base::error::Result;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = UpstreamOAuthState)]
enum State {
    NotConnected,
    Connected,
    Failing,
    Lost,
}

#[derive(Serialize, ToSchema)]
#[schema(as = UpstreamOAuthStatus)]
pub(crate) struct OAuthStatus {
    /// `not_connected` is before a consent, or before a client's first token. `failing` may pass, since each call tries
    /// again. `lost` needs a new consent.
    state: State,
    /// Why it is `failing` or `lost`, as a phrase.
    cause: Option<String>,
    consented_at: Option<DateTime<Utc>>,
    /// To register with a client of your own. Null for `client_credentials`.
    redirect_uri: Option<String>,
}

impl OAuthStatus {
    /// One for each, in order.
    pub(crate) async fn of_all(
        db: &impl ConnectionTrait,
        base_url: &str,
        upstreams: &[Option<Upstream>],
    ) -> Result<Vec<Option<Self>>> {
        let ids: Vec<_> = upstreams.iter().flatten().map(|upstream| upstream.id).collect();
        let rows = if ids.is_empty() { Vec::new() } else { rows::find_all(db, ids).await? };
        let status = |upstream: &Upstream| Self::new(upstream, rows.iter().find(|row| row.id == upstream.id), base_url);
        Ok(upstreams.iter().map(|upstream| upstream.as_ref().map(status)).collect())
    }

    pub(crate) async fn of(
        db: &impl ConnectionTrait,
        base_url: &str,
        upstream: Option<Upstream>,
    ) -> Result<Option<Self>> {
        Ok(Self::of_all(db, base_url, &[upstream]).await?.pop().flatten())
    }

    fn new(upstream: &Upstream, row: Option<&Row>, base_url: &str) -> Self {
        let lacks_secret = !upstream.takes_consent() && upstream.client_secret.is_none();
        let cause = if lacks_secret { Some(tokens::NO_SECRET.into()) } else { row.and_then(|row| row.failure.clone()) };
        let state = match row {
            Some(row) if row.lost => State::Lost,
            _ if cause.is_some() => State::Failing,
            Some(_) => State::Connected,
            None => State::NotConnected,
        };
        Self {
            state,
            cause,
            consented_at: row.and_then(|row| row.consented_at),
            redirect_uri: upstream.takes_consent().then(|| redirect_uri(base_url, upstream.resource.id)),
        }
    }
}
