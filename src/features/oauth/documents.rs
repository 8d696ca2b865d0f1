//! Client ID metadata documents: a client whose id is a URL describes itself there.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use url::Url;

use super::clients;
use crate::base::cache::future::Cache;
use crate::base::outbound::policy::Purpose;
use crate::base::outbound::{Outbound, UrlTrust, oauth};

const KEEP_FOR: Duration = Duration::from_secs(30);
const MAX_KEPT: u64 = 1000;
/// Any organization can bind any URL, so none is trusted as the operator's.
pub(super) const TRUST: UrlTrust = UrlTrust::Tenant(Purpose::Jwks);

#[derive(Deserialize)]
struct Document {
    client_id: String,
    client_secret: Option<IgnoredAny>,
    redirect_uris: Vec<String>,
    token_endpoint_auth_method: Option<String>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

pub(crate) struct Documents {
    outbound: Outbound,
    redirect_uris: Cache<String, Arc<Vec<String>>>,
}

impl Documents {
    pub(crate) fn new(outbound: Outbound) -> Self {
        Self { outbound, redirect_uris: Cache::builder().max_capacity(MAX_KEPT).time_to_live(KEEP_FOR).build() }
    }

    /// The error says why the document cannot be used, and is not kept. Requests for one URL share one fetch.
    pub(crate) async fn redirect_uris(&self, client_id: &str) -> Result<Arc<Vec<String>>, String> {
        self.redirect_uris.try_get_with(client_id.to_owned(), self.fetch(client_id)).await.map_err(Arc::unwrap_or_clone)
    }

    async fn fetch(&self, client_id: &str) -> Result<Arc<Vec<String>>, String> {
        let url = Url::parse(client_id).map_err(|error| error.to_string())?;
        let mut document: Document = oauth::get_json(&self.outbound, TRUST, &url, None).await?;
        if document.client_id != client_id {
            return Err("its `client_id` is not its own URL".into());
        }
        if document.client_secret.is_some() {
            return Err("it publishes a `client_secret`".into());
        }
        let is_public = document.token_endpoint_auth_method.is_none_or(|method| method == "none");
        if !is_public && !document.token_endpoint_auth_methods_supported.iter().any(|method| method == "none") {
            return Err("its `token_endpoint_auth_method` is not `none`".into());
        }
        document.redirect_uris.retain(|uri| clients::check_redirect_uri("", uri).is_ok());
        document.redirect_uris.truncate(clients::MAX_REDIRECT_URIS);
        // The list is cached, and may have had room for tens of thousands.
        document.redirect_uris.shrink_to_fit();
        Ok(Arc::new(document.redirect_uris))
    }
}
