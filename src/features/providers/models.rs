//! Asks a provider for the names of its models.

use std::collections::BTreeSet;
use std::time::Duration;

use super::describe_failure;
use super::endpoint::{Endpoint, Route};
use super::refusal::Refusal;
use crate::base::json;
use crate::base::outbound::{self, HttpError};

const TIME_LIMIT: Duration = Duration::from_secs(15);
const MAX_LIST_BYTES: usize = 8 << 20;

/// In alphabetical order. The error is a sentence for the owner.
pub(crate) async fn list(endpoint: &Endpoint) -> Result<Vec<String>, String> {
    let failed = |error: HttpError| describe_failure(&error.to_string(), "");
    let request = endpoint.request(Route::Models).map_err(failed)?.timeout(TIME_LIMIT);
    let response = request.send().await.map_err(|error| failed(error.into()))?;
    if !response.status().is_success() {
        let refusal = Refusal::of_response(response).await;
        return Err(describe_failure(&refusal.summary(), &endpoint.redact(&refusal.message)));
    }
    let body = outbound::bounded_body(response, MAX_LIST_BYTES).await.map_err(failed)?;
    let list = json::parse(&body).unwrap_or_default();
    // Ollama's `data` is null while it has no models, and some servers give a bare array.
    let Some(models) = list.get("data").or(list.is_array().then_some(&list)) else {
        return Err(describe_failure("its answer is not a list of models", ""));
    };
    let ids = models.as_array().into_iter().flatten().filter_map(|model| model["id"].as_str());
    // Gemini lists each under a prefix that its own docs leave out.
    let names: BTreeSet<&str> =
        ids.map(|id| if id.starts_with("models/gem") { &id["models/".len()..] } else { id }).collect();
    Ok(names.into_iter().map(String::from).collect())
}
