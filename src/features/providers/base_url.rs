//! A provider's base URL, from whatever people copy out of a vendor's pages.

use url::Url;

use crate::base::error::{Error, Result};
use crate::base::outbound::policy::Purpose;
use crate::base::outbound::{Outbound, UrlTrust};
use crate::base::secrets::headers::names_a_credential;
use crate::model::enums::ProviderKind;

/// A longer value in a query is more likely a key than a version or a region.
const MAX_QUERY_VALUE_CHARS: usize = 24;
const ROUTES: [&str; 3] = ["/chat/completions", "/responses", "/v1/messages"];
const AZURE_HOSTS: [&str; 3] = [".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com"];

pub(crate) async fn checked(
    outbound: &Outbound,
    kind: ProviderKind,
    given: Option<&str>,
    by_operator: bool,
) -> Result<String> {
    let Some(given) = given else {
        return Ok(match kind {
            ProviderKind::OpenAi => "https://api.openai.com/v1".into(),
            ProviderKind::Anthropic => "https://api.anthropic.com".into(),
        });
    };
    normal_form(outbound.check("base_url", given, UrlTrust::of(by_operator, Purpose::Provider)).await?, kind)
}

pub fn normal_form(mut url: Url, kind: ProviderKind) -> Result<String> {
    if url.fragment().is_some() {
        return Err(Error::invalid("base_url", "must have no fragment"));
    }
    let is_long = |text: &str| text.len() > MAX_QUERY_VALUE_CHARS;
    if url.query_pairs().any(|(name, value)| names_a_credential(&name) || is_long(&name) || is_long(&value)) {
        let problem = "has what looks like a credential in its query. Give that as `api_key` or in `headers`";
        return Err(Error::invalid("base_url", problem));
    }

    let path = url.path().trim_end_matches('/');
    let mut path = ROUTES.iter().find_map(|route| path.strip_suffix(route)).unwrap_or(path).to_owned();
    // Azure's portal shows a resource's address, or a Foundry project's, without the API's path.
    let is_azure = url.host_str().is_some_and(|host| AZURE_HOSTS.iter().any(|suffix| host.ends_with(suffix)));
    if is_azure
        && (path.is_empty() || path == "/openai" || path.starts_with("/api/projects/") && !path.contains("/openai"))
    {
        path = match (kind, url.query()) {
            (ProviderKind::Anthropic, _) => "/anthropic",
            (ProviderKind::OpenAi, Some(_)) => "/openai",
            (ProviderKind::OpenAi, None) => "/openai/v1",
        }
        .into();
    }
    url.set_path(&path);
    Ok(if url.query().is_some() { url.into() } else { url.as_str().trim_end_matches('/').to_owned() })
}
