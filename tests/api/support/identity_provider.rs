//! A stand-in OpenID provider, which can be made to give a wrong ID token. It checks the client's secret and PKCE.

use std::collections::HashMap;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use super::channel::with;
use super::client::{Client, Reply};
use super::issuer::{Issuer, Key, claims, encode};
use super::loopback::{JSON, Listener, Request, Socket, respond};
use super::tenant::{Tenant, text};
use super::unique;

pub const CLIENT_SECRET: &str = "sso-client-secret-0123";

/// The PKCE challenge and the ID token of each code that has not been used.
type Codes = Arc<Mutex<HashMap<String, (String, String)>>>;

pub struct IdentityProvider {
    pub keys: Issuer,
    codes: Codes,
    listener: Listener,
}

impl IdentityProvider {
    pub async fn start() -> Self {
        let (keys, codes) = (Issuer::start().await, Codes::default());
        let (jwks_url, shared) = (keys.site.url.clone(), codes.clone());
        let serve = move |request: Request, mut socket: Socket| {
            let (status, body) = answer(&request, &jwks_url, &shared);
            async move { respond(&mut socket, status, JSON, &body.to_string()).await }
        };
        Self { keys, codes, listener: Listener::start(serve).await }
    }

    /// An organization's settings for it, with changes.
    pub fn settings(&self, changes: Value) -> Value {
        with(json!({"issuer": self.listener.url(""), "client_id": "portico", "client_secret": CLIENT_SECRET}), changes)
    }

    /// Begins a sign-in, which links the account of `linking`, if any. Gives the body that finishes it.
    pub async fn authorize(&self, tenant: &Tenant, linking: Option<&Client>, changes: Value) -> Value {
        self.authorize_signed(&self.keys.key, tenant, linking, changes).await
    }

    pub async fn authorize_signed(
        &self,
        key: &Key,
        tenant: &Tenant,
        linking: Option<&Client>,
        changes: Value,
    ) -> Value {
        let browser = linking.cloned().unwrap_or_else(|| Client::new("")).at(&routes(tenant));
        let started = browser.post("/start", json!({"link": linking.is_some()})).await.expect(200);
        let asked: HashMap<_, _> = Url::parse(&text(&started["url"])).unwrap().query_pairs().into_owned().collect();
        assert_eq!([&asked["response_type"], &asked["code_challenge_method"]], ["code", "S256"]);
        assert_eq!(asked["redirect_uri"], format!("{}/callback", routes(tenant)));
        let good =
            json!({"iss": self.listener.url(""), "aud": "portico", "nonce": asked["nonce"], "email_verified": true});
        let id_token = key.sign(json!({"kid": self.keys.key.kid}), &with(claims(good), changes));
        let code = unique();
        self.codes.lock().insert(code.clone(), (asked["code_challenge"].clone(), id_token));
        json!({"flow": started["flow"], "state": asked["state"], "code": code})
    }

    pub async fn sign_in(&self, tenant: &Tenant, linking: Option<&Client>, changes: Value) -> Reply {
        finish(tenant, self.authorize(tenant, linking, changes).await).await
    }
}

fn routes(tenant: &Tenant) -> String {
    format!("{}/api/v1/auth/sso/{}", tenant.server_url, tenant.id)
}

pub async fn finish(tenant: &Tenant, body: Value) -> Reply {
    Client::new(&routes(tenant)).post("/finish", body).await
}

fn answer(request: &Request, jwks_url: &str, codes: &Codes) -> (u16, Value) {
    let issuer = format!("http://{}", request.header("host"));
    if request.path != "/token" {
        let (authorize, token) = (format!("{issuer}/authorize"), format!("{issuer}/token"));
        return (
            200,
            json!({"issuer": issuer, "authorization_endpoint": authorize, "token_endpoint": token, "jwks_uri": jwks_url}),
        );
    }
    let form: HashMap<_, _> = form_urlencoded::parse(request.body.as_bytes()).into_owned().collect();
    let is_client = request.header("authorization")
        == format!("Basic {}", BASE64_STANDARD.encode(format!("portico:{CLIENT_SECRET}")));
    match codes.lock().remove(&form["code"]) {
        Some((challenge, id_token))
            if is_client && challenge == encode(digest(&SHA256, form["code_verifier"].as_bytes())) =>
        {
            (200, json!({"access_token": unique(), "token_type": "Bearer", "id_token": id_token}))
        }
        _ => (400, json!({"error": "invalid_grant"})),
    }
}
