//! A client's request for a member's authorization.
//!
//! Nothing is stored until they consent: each step reads and checks the request's query again. Any tenant can register a
//! redirect URI, so a browser is sent to one only by a member's click (RFC 9700, 4.11).

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use url::Url;

use super::documents::Documents;
use super::{OAuthError, Params, clients};
use crate::base::error::{Error, OrInternal, Result};
use crate::features::access::presented::Audience;
use crate::model::ids::UserId;
use crate::store::Db;
use crate::store::entity::oauth_client::{Column, Entity, Model};

/// The length of a SHA-256 digest in base64url.
const CHALLENGE_CHARS: usize = 43;

/// One whose client is known, and whose redirect URI is that client's.
pub(crate) struct AuthorizationRequest {
    params: Params,
    client_id: String,
    pub(crate) redirect_uri: String,
    base_url: String,
}

/// What a valid request asks for.
pub(crate) struct ValidRequest {
    pub(super) code_challenge: String,
    pub(super) resource: Option<String>,
}

impl ValidRequest {
    pub(crate) fn audience(&self) -> Option<Audience> {
        self.resource.as_deref().and_then(Audience::of_path)
    }
}

impl AuthorizationRequest {
    pub(crate) async fn read(db: &Db, documents: &Documents, base_url: &str, query: &str) -> Result<Self> {
        let params = Params::read(query.as_bytes()).map_err(|error| Error::invalid("query", error.description))?;
        let client_id = params.get("client_id").unwrap_or_default().to_owned();
        let client = Entity::find().filter(Column::ClientId.eq(&client_id)).one(db).await?;
        let client = client
            .ok_or_else(|| Error::invalid("client_id", "is not registered. An admin must bind the client to a key"))?;
        let registered = if clients::has_document(&client) {
            let unusable =
                |why| Error::invalid("client_id", format!("has a metadata document that cannot be used: {why}"));
            documents.redirect_uris(&client_id).await.map_err(unusable)?
        } else {
            client.redirect_uris.into()
        };
        let redirect_uri = match (params.get("redirect_uri"), registered.as_slice()) {
            (Some(given), _) if registered.iter().any(|uri| clients::redirect_matches(uri, given)) => given.to_owned(),
            (None, [only]) => only.clone(),
            _ => return Err(Error::invalid("redirect_uri", "is not one that this client has registered")),
        };
        Ok(Self { params, client_id, redirect_uri, base_url: base_url.to_owned() })
    }

    pub(crate) fn validate(&self) -> Result<ValidRequest, OAuthError> {
        if self.params.require("response_type")? != "code" {
            return Err(OAuthError::new("unsupported_response_type", "`response_type` must be `code`."));
        }
        let challenge = self.params.require("code_challenge")?;
        if self.params.get("code_challenge_method") != Some("S256") || challenge.len() != CHALLENGE_CHARS {
            return Err(OAuthError::new("invalid_request", "PKCE is required, with the `code_challenge_method` S256."));
        }
        Ok(ValidRequest { code_challenge: challenge.to_owned(), resource: self.params.resource(&self.base_url)? })
    }

    /// The client, as each of the user's organizations has bound it.
    pub(crate) async fn bindings(&self, db: &Db, user_id: UserId) -> Result<Vec<Model>> {
        let is_member =
            Expr::cust_with_values("org_id IN (SELECT org_id FROM membership WHERE user_id = $1)", [user_id]);
        let bound = Entity::find().filter(Column::ClientId.eq(&self.client_id)).filter(is_member);
        Ok(bound.order_by_asc(Column::Id).all(db).await?)
    }

    /// Where to send the browser with the outcome. `iss` lets a client of several servers tell which this is (RFC 9207).
    pub(crate) fn answer(&self, outcome: Result<&str, &OAuthError>) -> Result<String> {
        let mut url = Url::parse(&self.redirect_uri).or_internal()?;
        match outcome {
            Ok(code) => url.query_pairs_mut().append_pair("code", code),
            Err(error) => url
                .query_pairs_mut()
                .append_pair("error", error.code)
                .append_pair("error_description", &error.description),
        };
        url.query_pairs_mut()
            .extend_pairs(self.params.get("state").map(|state| ("state", state)))
            .append_pair("iss", &self.base_url);
        Ok(url.into())
    }
}
