//! Where a provider's routes are, and the credentials that go to them.

use std::sync::Arc;

use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder};
use url::Url;

use crate::base::error::Result;
use crate::base::outbound::policy::Purpose;
use crate::base::outbound::{HttpError, Outbound, UrlTrust};
use crate::base::redact::Redactor;
use crate::base::secrets::headers::SecretHeaders;
use crate::base::secrets::{MasterKey, Secret, urls};
use crate::model::enums::ProviderKind;
use crate::store::entity::provider;

const AZURE_VERSION: &str = "api-version";
const FIRST_AZURE_VERSION_WITH_RESPONSES: &str = "2025-03-01";

#[derive(Clone, Copy)]
pub(crate) enum Route<'a> {
    Chat { model: &'a str },
    Responses,
    Messages,
    Models,
}

pub(crate) struct Endpoint {
    pub(crate) provider: Arc<provider::Model>,
    base: Url,
    api_key: Option<Secret>,
    headers: SecretHeaders,
    outbound: Outbound,
}

impl Endpoint {
    pub(crate) fn open(provider: Arc<provider::Model>, master_key: &MasterKey, outbound: &Outbound) -> Result<Self> {
        let api_key = provider.sealed_api_key.as_ref().map(|sealed| master_key.open(provider.id, sealed));
        Ok(Self {
            base: urls::open(master_key, provider.id, &provider.base_url, provider.sealed_url.as_deref())?,
            api_key: api_key.transpose()?,
            headers: SecretHeaders::open(master_key, provider.id, provider.sealed_headers.as_deref())?,
            outbound: outbound.clone(),
            provider,
        })
    }

    pub(crate) fn request(&self, route: Route) -> Result<RequestBuilder, HttpError> {
        let trust = UrlTrust::of(self.provider.set_by_operator, Purpose::Provider);
        let method = if matches!(route, Route::Models) { Method::GET } else { Method::POST };
        Ok(self.outbound.request(trust, method, &self.url(route))?.headers(self.headers()))
    }

    /// Takes the provider's secrets out of a message from it.
    pub(crate) fn redact(&self, detail: &str) -> String {
        let keys = urls::keys_in(&self.base);
        let secrets = self.api_key.iter().map(Secret::expose).chain(self.headers.secrets());
        Redactor::new(secrets.chain(keys.iter().map(String::as_str))).text(detail)
    }

    pub(crate) fn base_url(&self) -> &str {
        self.base.as_str()
    }

    /// Its host and port.
    pub(crate) fn address(&self) -> Option<(&str, u16)> {
        self.base.host_str().zip(self.base.port_or_known_default())
    }

    pub(crate) fn is_openai(&self) -> bool {
        self.base.host_str().is_some_and(|host| host.ends_with(".openai.com"))
    }

    /// Azure's dated API names the model in the URL.
    pub(crate) fn azure_deployment(&self) -> Option<&str> {
        self.base.path().split_once("/openai/deployments/").map(|(_, deployment)| deployment)
    }

    fn azure_version(&self) -> Option<String> {
        self.base.query_pairs().find(|(name, _)| name == AZURE_VERSION).map(|(_, version)| version.into_owned())
    }

    fn url(&self, route: Route) -> Url {
        let base = self.base.path().trim_end_matches('/');
        // On Azure's dated API, only chat completions is under a deployment.
        let root = base.split_once("/deployments/").filter(|_| self.azure_deployment().is_some());
        let root = root.map_or(base, |(root, _)| root);
        let dated = self.azure_version().filter(|_| root.ends_with("/openai"));
        let mut url = self.base.clone();
        let path = match (self.provider.kind, route) {
            // People give Anthropic's base URL with and without `/v1`.
            (ProviderKind::Anthropic, Route::Models) => format!("{}/v1/models", base.trim_end_matches("/v1")),
            (_, Route::Messages) => format!("{}/v1/messages", base.trim_end_matches("/v1")),
            (_, Route::Models) => format!("{root}/models"),
            (_, Route::Chat { model }) if dated.is_some() && root == base => {
                let deployment: String = url::form_urlencoded::byte_serialize(model.as_bytes()).collect();
                format!("{root}/deployments/{deployment}/chat/completions")
            }
            (_, Route::Chat { .. }) => format!("{base}/chat/completions"),
            (_, Route::Responses) if dated.is_some_and(|date| date.as_str() < FIRST_AZURE_VERSION_WITH_RESPONSES) => {
                url.set_query(None);
                format!("{root}/v1/responses")
            }
            (_, Route::Responses) => format!("{root}/responses"),
        };
        url.set_path(&path);
        if self.provider.kind == ProviderKind::Anthropic && matches!(route, Route::Models) {
            // The largest page, which is far more than there are models.
            url.query_pairs_mut().append_pair("limit", "1000");
        }
        url
    }

    /// The provider's own headers replace the usual ones of the same name.
    fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        let mut set = |name: &'static str, value: &str| {
            if let Ok(mut value) = HeaderValue::try_from(value) {
                value.set_sensitive(true);
                headers.insert(name, value);
            }
        };
        let key = self.api_key.as_ref().map(Secret::expose);
        match (self.provider.kind, key) {
            (ProviderKind::Anthropic, _) => {
                set("anthropic-version", "2023-06-01");
                if let Some(key) = key {
                    set("x-api-key", key);
                }
            }
            (ProviderKind::OpenAi, Some(key)) => {
                set("authorization", &format!("Bearer {key}"));
                // Told by the URL's shape too, since a gateway in front of Azure has a host of its own.
                let is_azure = self.base.host_str().is_some_and(|host| host.ends_with(".azure.com"));
                if is_azure || self.base.path().starts_with("/openai") || self.azure_version().is_some() {
                    set("api-key", key);
                }
            }
            (ProviderKind::OpenAi, None) => {}
        }
        headers.extend(self.headers.for_request());
        headers
    }
}
