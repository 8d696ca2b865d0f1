//! The OAuth clients that an organization's admins have registered, each bound to a key.

use sea_orm::{ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, Select};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;
use utoipa::ToSchema;

use super::{OAuthError, documents};
use crate::base::error::{Code, Error, Result};
use crate::base::outbound::{HttpUrl, Outbound, is_loopback};
use crate::base::schema::{self, field_type};
use crate::base::secrets::Secret;
use crate::base::validate::Name;
use crate::base::{clock, validate};
use crate::features::keys;
use crate::model::audit::AuditAction;
use crate::model::ids::{KeyId, OAuthClientId, OrgId};
use crate::store::change::{Change, saved_with_changes};
use crate::store::entity::api_key;
use crate::store::entity::oauth_client::{Column, Entity, Model};

const SECRET_PREFIX: &str = "ptc_";
pub(super) const MAX_REDIRECT_URIS: usize = 20;
const MAX_URI_CHARS: usize = 2048;
/// A browser would run or show these itself. An app's own scheme, such as `vscode`, is none of them.
const BROWSER_SCHEMES: [&str; 9] =
    ["about", "blob", "data", "file", "filesystem", "ftp", "javascript", "vbscript", "view-source"];

field_type!(RedirectUri = schema::text(MAX_URI_CHARS));
field_type!(RedirectUris = [RedirectUri; MAX_REDIRECT_URIS]);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewOAuthClient {
    /// Members see it as they consent.
    #[schema(value_type = Name)]
    name: String,
    /// The key whose grants, limits and budgets hold for all of its users.
    #[schema(value_type = Uuid)]
    key_id: KeyId,
    /// For a client that publishes a metadata document, its URL. That is then its `client_id`, and lists its redirect URIs.
    #[schema(value_type = Option<HttpUrl>)]
    metadata_url: Option<String>,
    /// Matched exactly, except that an `http` one on the loopback address takes any port.
    #[schema(value_type = Option<RedirectUris>)]
    redirect_uris: Option<Vec<String>>,
    /// It cannot keep a secret, as a desktop app cannot, and so gets none.
    #[schema(default = false)]
    public: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct OAuthClientPatch {
    #[schema(value_type = Option<Name>)]
    name: Option<String>,
    #[schema(value_type = Option<RedirectUris>)]
    redirect_uris: Option<Vec<String>>,
}

pub(crate) fn of_org(org_id: OrgId) -> Select<Entity> {
    Entity::find().filter(Column::OrgId.eq(org_id))
}

pub(crate) async fn find(db: &impl ConnectionTrait, org_id: OrgId, id: OAuthClientId) -> Result<Model> {
    of_org(org_id).filter(Column::Id.eq(id)).one(db).await?.ok_or_else(|| Error::not_found("client"))
}

pub(crate) fn has_document(client: &Model) -> bool {
    client.client_id != client.id.to_string()
}

pub(crate) fn audit_detail(client: &Model) -> Value {
    json!({"name": client.name, "client_id": client.client_id, "key_id": client.key_id, "redirect_uris": client.redirect_uris})
}

impl NewOAuthClient {
    /// Builds the row, and its secret if it gets one. It looks a host up, so it runs before the organization is locked.
    pub(crate) async fn prepare(self, org_id: OrgId, outbound: &Outbound) -> Result<(Model, Option<Secret>)> {
        let id = OAuthClientId::generate();
        let client_id = match &self.metadata_url {
            Some(text) => {
                let url = outbound.check("metadata_url", text, documents::TRUST).await?;
                check_metadata_url(text.trim(), &url)?;
                text.trim().to_owned()
            }
            None => id.to_string(),
        };
        let is_public = self.metadata_url.is_some() || self.public == Some(true);
        let secret = if is_public { None } else { Some(Secret::token(SECRET_PREFIX)) };
        let client = Model {
            id,
            org_id,
            key_id: self.key_id,
            name: validate::name("name", &self.name)?,
            client_id,
            secret_hash: secret.as_ref().map(|secret| secret.hash().to_vec()),
            redirect_uris: checked_redirect_uris(self.redirect_uris.unwrap_or_default(), self.metadata_url.is_some())?,
            created_at: clock::now(),
        };
        Ok((client, secret))
    }
}

pub(crate) async fn create(change: &Change, client: Model) -> Result<Model> {
    let key = keys::of_org(client.org_id).filter(api_key::Column::Id.eq(client.key_id));
    if key.one(&change.txn).await?.is_none() {
        return Err(Error::invalid("key_id", "is not one of this organization's keys"));
    }
    if of_org(client.org_id).filter(Column::ClientId.eq(&client.client_id)).one(&change.txn).await?.is_some() {
        return Err(Error::invalid("metadata_url", "is bound already").with_code(Code::Conflict));
    }
    change.record(AuditAction::OAuthClientCreated, client.id, audit_detail(&client)).await?;
    Ok(client.into_active_model().insert(&change.txn).await?)
}

pub(crate) async fn update(change: &Change, mut client: Model, patch: OAuthClientPatch) -> Result<Model> {
    let before = audit_detail(&client);
    if let Some(name) = patch.name {
        client.name = validate::name("name", &name)?;
    }
    if let Some(uris) = patch.redirect_uris {
        client.redirect_uris = checked_redirect_uris(uris, has_document(&client))?;
    }
    change
        .record(AuditAction::OAuthClientUpdated, client.id, saved_with_changes(&before, &audit_detail(&client)))
        .await?;
    Ok(client.into_active_model().reset_all().update(&change.txn).await?)
}

/// The old secret ends at once. Its users' consents stay.
pub(crate) async fn rotate_secret(change: &Change, client: Model) -> Result<(Model, Secret)> {
    if client.secret_hash.is_none() {
        return Err(Error::new(Code::Conflict, "This is a public client, which has no secret."));
    }
    let secret = Secret::token(SECRET_PREFIX);
    change.record(AuditAction::OAuthClientSecretRotated, client.id, json!({"name": client.name})).await?;
    let client = Model { secret_hash: Some(secret.hash().to_vec()), ..client };
    Ok((client.into_active_model().reset_all().update(&change.txn).await?, secret))
}

/// Who a request to the token endpoint says it is from.
pub(crate) struct ClientCredentials {
    pub(crate) id: String,
    pub(crate) secret: Option<Secret>,
}

impl ClientCredentials {
    /// Checks them by themselves. Whether a code or a token is this client's is for the caller to check.
    pub(crate) async fn authenticate(&self, db: &impl ConnectionTrait) -> Result<(), OAuthError> {
        // Several rows share an id only if it is a document's, and those have no secret.
        let client = Entity::find().filter(Column::ClientId.eq(&self.id)).one(db).await?;
        let given = self.secret.as_ref().map(|secret| secret.hash().to_vec());
        if client.is_some_and(|client| client.secret_hash == given) {
            Ok(())
        } else {
            Err(OAuthError::invalid_client())
        }
    }
}

fn check_metadata_url(text: &str, url: &Url) -> Result<()> {
    if url.scheme() != "https" && !is_loopback(url) || url.path() == "/" || url.fragment().is_some() {
        return Err(Error::invalid("metadata_url", "must be an https URL with a path, and no fragment"));
    }
    // It is compared as text, so it must not seem to be one place and be fetched from another.
    if url.as_str() != text {
        return Err(Error::invalid("metadata_url", format!("must be written in its normal form, which is {url}")));
    }
    Ok(())
}

fn checked_redirect_uris(uris: Vec<String>, has_document: bool) -> Result<Vec<String>> {
    validate::count("redirect_uris", uris.len(), MAX_REDIRECT_URIS)?;
    if uris.is_empty() != has_document {
        let problem =
            if has_document { "come from the metadata document, so leave them out" } else { "must list at least one" };
        return Err(Error::invalid("redirect_uris", problem));
    }
    let check = |(index, uri): (usize, &String)| {
        check_redirect_uri(&format!("redirect_uris[{index}]"), uri).map(|()| uri.trim().to_owned())
    };
    uris.iter().enumerate().map(check).collect()
}

pub(super) fn check_redirect_uri(field: &str, text: &str) -> Result<()> {
    validate::length(field, text, MAX_URI_CHARS)?;
    let url = Url::parse(text.trim()).map_err(|error| Error::invalid(field, format!("is not a URL ({error})")))?;
    if url.fragment().is_some() || !url.username().is_empty() || url.password().is_some() {
        return Err(Error::invalid(field, "must have no fragment, user name or password"));
    }
    if BROWSER_SCHEMES.contains(&url.scheme()) || url.scheme() == "http" && !is_loopback(&url) {
        return Err(Error::invalid(field, "must be https, http on the loopback address, or an app's own scheme"));
    }
    Ok(())
}

/// Letter for letter. A desktop app listens on whichever port is free, so a loopback URI takes any (RFC 8252, 7.3).
pub(super) fn redirect_matches(registered: &str, given: &str) -> bool {
    let with_given_port = || {
        let mut url = Url::parse(registered).ok().filter(|url| url.scheme() == "http" && is_loopback(url))?;
        url.set_port(Url::parse(given).ok()?.port()).ok()?;
        Some(url)
    };
    registered == given || with_given_port().is_some_and(|url| url.as_str() == given)
}
