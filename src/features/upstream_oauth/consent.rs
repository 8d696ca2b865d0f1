//! An admin's consent at a resource's authorization server.
//!
//! What must be remembered meanwhile is sealed, and kept by the browser that began it. So a callback that is opened in any
//! other browser connects nothing.

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;
use utoipa::ToSchema;

use super::discovery::{self, Discovered};
use super::rows::{self, Held};
use super::{Client, Upstream, forget_all_but, redirect_uri, registration};
use crate::base::clock;
use crate::base::error::{Code, Error, OrInternal, Result};
use crate::base::outbound::Outbound;
use crate::base::outbound::oauth::Authorization;
use crate::base::outbound::policy::Purpose;
use crate::base::secrets::MasterKey;
use crate::model::audit::AuditAction;
use crate::model::ids::UserId;
use crate::model::upstream_oauth::Grant;
use crate::store::Db;
use crate::store::change::Change;

const LIFETIME: TimeDelta = TimeDelta::minutes(15);
const OFFLINE_ACCESS: &str = "offline_access";

pub(crate) struct Consent<'a> {
    pub(crate) upstream: &'a Upstream,
    pub(crate) user_id: UserId,
    pub(crate) outbound: &'a Outbound,
    pub(crate) master_key: &'a MasterKey,
    pub(crate) base_url: &'a str,
}

#[derive(Serialize, Deserialize)]
struct Flow {
    user_id: UserId,
    state: String,
    verifier: String,
    client: Client,
    issuer: String,
    /// Whether the server says that its callback names it.
    sends_issuer: bool,
    expires_at: DateTime<Utc>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = UpstreamConsentFinish)]
pub(crate) struct Callback {
    flow: String,
    /// From the callback, as `code` and `iss` are.
    state: String,
    code: String,
    iss: Option<String>,
}

/// A consent's tokens, ready to be stored.
pub(crate) struct Granted {
    sealed: Vec<u8>,
    issuer: String,
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::ConsentFailed, format!("The server could not be connected: {cause}."))
}

impl Upstream {
    pub(crate) fn takes_consent(&self) -> bool {
        self.settings.grant == Grant::AuthorizationCode
    }
}

impl Consent<'_> {
    /// Gives where to send the browser, and the flow for it to keep.
    pub(crate) async fn start(&self, db: &Db) -> Result<(Url, String)> {
        let upstream = self.upstream;
        let found = discovery::discover(upstream, self.outbound).await.map_err(failed)?;
        self.check_server_is_the_same(db, &found).await?;
        let server = &found.server;
        if !server.code_challenge_methods_supported.iter().flatten().any(|method| method == "S256") {
            return Err(failed("its authorization server does not offer PKCE with S256"));
        }
        let endpoint = server.authorization_endpoint.as_ref().map_or("", Url::as_str);
        let endpoint = discovery::named_url(upstream, "authorization endpoint", endpoint).map_err(failed)?;
        let client = registration::client_for_consent(upstream, &found, self.outbound, self.base_url);
        let client = client.await.map_err(failed)?;

        let mut scopes: Vec<&str> = client.scope.iter().flat_map(|scope| scope.split_whitespace()).collect();
        // An OpenID server gives a refresh token only for this scope, and only if it is told to ask the user.
        let offers_offline = server.scopes_supported.iter().flatten().any(|scope| scope == OFFLINE_ACCESS);
        if offers_offline && !scopes.is_empty() && !scopes.contains(&OFFLINE_ACCESS) {
            scopes.push(OFFLINE_ACCESS);
        }
        let scope = scopes.join(" ");
        let mut params = upstream.target(&client);
        if !scopes.is_empty() {
            params.push(("scope", &scope));
        }
        if scopes.contains(&OFFLINE_ACCESS) {
            params.push(("prompt", "consent"));
        }
        let authorization =
            upstream.oauth_client(&client, self.outbound).authorize(&endpoint, &self.redirect()?, &params);
        let Authorization { url, state, verifier } = authorization.map_err(failed)?;
        let flow = Flow {
            user_id: self.user_id,
            state,
            verifier,
            client,
            issuer: server.issuer.clone(),
            sends_issuer: server.authorization_response_iss_parameter_supported == Some(true),
            expires_at: clock::now() + LIFETIME,
        };
        Ok((url, self.master_key.seal_as_text(upstream.id, &flow)))
    }

    /// A resource that starts to name another server must not be handed the secret that was meant for the first.
    async fn check_server_is_the_same(&self, db: &Db, found: &Discovered) -> Result<()> {
        let row = rows::find(db, self.upstream.id).await?;
        let held = row.map(|row| row.held(self.master_key)).transpose()?.flatten();
        let has_moved = held.is_some_and(|held| held.client.token_url != found.server.token_endpoint);
        if has_moved && self.upstream.client_secret.is_some() {
            return Err(failed(
                "it names another authorization server than before. Disconnect first, if that is right",
            ));
        }
        Ok(())
    }

    /// It waits on the authorization server, so it runs before the organization is locked.
    pub(crate) async fn finish(&self, callback: Callback) -> Result<Granted> {
        let flow: Option<Flow> = self.master_key.open_text(self.upstream.id, &callback.flow);
        let is_ours = |flow: &Flow| {
            flow.state == callback.state && flow.user_id == self.user_id && flow.expires_at > clock::now()
        };
        let Some(flow) = flow.filter(is_ours) else {
            let problem = "is not that of a consent which you began for these settings in the last 15 minutes";
            return Err(Error::invalid("state", problem));
        };
        if callback.iss.as_ref().map_or(flow.sends_issuer, |issuer| *issuer != flow.issuer) {
            return Err(Error::invalid("iss", "is not the authorization server at which the consent began"));
        }
        let client = self.upstream.oauth_client(&flow.client, self.outbound);
        let target = self.upstream.target(&flow.client);
        let tokens = client.exchange_code(&callback.code, &flow.verifier, &self.redirect()?, &target).await;
        let tokens = tokens.map_err(|error| failed(format_args!("its authorization server gave no token: {error}")))?;
        let sealed = Held::new(flow.client, tokens).seal(self.master_key, self.upstream.id);
        Ok(Granted { sealed, issuer: flow.issuer })
    }

    fn redirect(&self) -> Result<Url> {
        redirect_uri(self.base_url, self.upstream.resource.id).parse().or_internal()
    }
}

/// `target` names the resource in the audit log.
pub(crate) async fn store(change: &Change, upstream: &Upstream, target: &str, granted: Granted) -> Result<()> {
    rows::store_consent(&change.txn, upstream, granted.sealed).await?;
    let action = if is_connector(upstream) { AuditAction::ConnectorConnected } else { AuditAction::AgentConnected };
    change.record(action, target, json!({"issuer": granted.issuer})).await
}

pub(crate) async fn withdraw(change: &Change, upstream: &Upstream, target: &str) -> Result<()> {
    if !forget_all_but(&change.txn, upstream.resource.id, None).await? {
        return Ok(());
    }
    let action =
        if is_connector(upstream) { AuditAction::ConnectorDisconnected } else { AuditAction::AgentDisconnected };
    change.record(action, target, json!({})).await
}

fn is_connector(upstream: &Upstream) -> bool {
    upstream.resource.purpose == Purpose::Connector
}
