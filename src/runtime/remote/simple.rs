//! The simple task dialect, outward: one POST, and one JSON answer.

use std::time::Duration;

use reqwest::Method;
use url::Url;

use super::backend::{Backend, Link};
use super::{CALLERS_FAULT, RemoteError, outcome_unknown};
use crate::base::json::{RawJson, RawObject};
use crate::base::outbound::{self, HttpError};
use crate::base::redact::Redactor;
use crate::model::failure::{Failure, Reason};
use crate::protocol::{Part, PartContent, text_of};
use crate::runtime::output::Output;
use crate::runtime::{Ending, Turn};

pub const MODES: &[&str] = &["text/plain", "application/json"];
const MAX_ANSWER_BYTES: usize = 8 << 20;
/// After a 500 or a 503, which say that the task was not done.
const BACKOFF: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(30);

/// People give the agent's address with and without `/task`.
pub fn url(backend: &Backend, route: &str) -> Url {
    let mut url = backend.url.clone();
    let path = backend.url.path().trim_end_matches('/');
    if route != "task" || !path.ends_with("/task") {
        url.set_path(&format!("{}/{route}", path.strip_suffix("/task").unwrap_or(path)));
    }
    url
}

pub(super) async fn run(link: &Link<'_>, turn: &Turn, output: &Output) -> Result<Ending, RemoteError> {
    if turn.recovered {
        return Err(RemoteError::Ours(outcome_unknown("the run was interrupted")));
    }
    let (body, mut backoff) = (request_body(turn), BACKOFF.into_iter());
    let redactor = Redactor::of(&link.privacy(&link.backend.url, None).words);
    let response = loop {
        let request = link.request(Method::POST, &url(link.backend, "task")).map_err(RemoteError::backend)?;
        output.note_request();
        let sent = request.json(&body).send().await.map_err(HttpError::from);
        let response = sent.inspect_err(|fault| output.note_fault(fault)).map_err(lost)?;
        match (response.status().as_u16(), backoff.next()) {
            (200..=299, _) => break response,
            (500 | 503, Some(wait)) => {
                tokio::time::sleep(outbound::retry_after(&response).unwrap_or(wait).min(LONGEST_RETRY_AFTER)).await
            }
            (status, _) => {
                return Err(refusal(status).with_detail(&redactor.text(&outbound::error_text(response).await)));
            }
        }
    };
    let body = outbound::bounded_body(response, MAX_ANSWER_BYTES).await.map_err(lost)?;
    let Some(mut fields) = redactor.json(&RawJson::parse(&body).unwrap_or_default()).as_object() else {
        return Err(RemoteError::backend("its answer is not a JSON object"));
    };
    let result = fields.remove("result").filter(|result| !result.is_null());
    let result = result.ok_or_else(|| RemoteError::backend("its answer has no `result`"))?;
    fields.remove("thread_id");
    let text = Part::text(result_as_text(&result));
    output.answer([text].into_iter().chain((!fields.is_empty()).then(|| Part::data(fields))).collect());
    Ok(Ending::Completed)
}

pub fn result_as_text(result: &RawJson) -> String {
    result.as_string().unwrap_or_else(|| result.to_string())
}

fn refusal(status: u16) -> RemoteError {
    match status {
        400 => RemoteError::refused("its input is not valid (HTTP 400)"),
        408 => RemoteError::Refused(Failure::new(
            Reason::RemoteTimeout,
            "The remote agent timed out (HTTP 408). Try a simpler task.",
        )),
        503 => RemoteError::backend("it is overloaded (HTTP 503)"),
        _ if CALLERS_FAULT.contains(&status) => RemoteError::refused(format_args!("it answered HTTP {status}")),
        _ => RemoteError::backend(format_args!("it answered HTTP {status}")),
    }
}

fn lost(fault: HttpError) -> RemoteError {
    if matches!(fault, HttpError::Broken | HttpError::TimedOut) {
        RemoteError::Backend(outcome_unknown(fault))
    } else {
        RemoteError::backend(fault)
    }
}

/// Text is the task. Data is its context: an object's fields as they are, and anything else under `data`.
fn request_body(turn: &Turn) -> RawJson {
    let parts = &turn.message.parts;
    let mut context = RawObject::merged(parts.iter().filter_map(Part::as_data));
    let other = |part: &Part| match &part.content {
        PartContent::Data(data) if !data.is_object() => Some(data.clone()),
        PartContent::Raw(_) | PartContent::Url(_) => Some(RawJson::of(part)),
        PartContent::Text(_) | PartContent::Data(_) => None,
    };
    let others: Vec<RawJson> = parts.iter().filter_map(other).collect();
    if !others.is_empty() {
        context.insert("data", RawJson::array(others));
    }
    let mut metadata = turn.request_metadata_to_pass_on();
    metadata.merge(&turn.metadata_to_pass_on());
    RawJson::object([
        ("task", RawJson::of(&text_of(parts))),
        ("context", context.into()),
        ("thread_id", RawJson::of(&turn.conversation_id)),
        ("metadata", metadata.into()),
    ])
}
