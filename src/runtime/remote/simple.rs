//! The simple task dialect, outward: one POST, and one JSON answer.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::{Method, Response};
use url::Url;

use super::backend::{Backend, Connection};
use super::error::{CALLER_ERRORS, RemoteError, outcome_unknown};
use crate::base::json::{RawJson, RawObject};
use crate::base::outbound::{self, HttpError};
use crate::model::failure::{Failure, Reason};
use crate::protocol::{Part, PartContent, text_of};
use crate::runtime::output::Output;
use crate::runtime::{Ending, Turn};

pub(super) const MODES: &[&str] = &["text/plain", "application/json"];
const MAX_ANSWER_BYTES: usize = 8 << 20;
/// Half a second, and then two.
const BACKOFF: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_factor(4.0).with_max_times(2);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(30);

/// People give the agent's address with and without `/task`.
pub(crate) fn url(backend: &Backend, route: &str) -> Url {
    let mut url = backend.url.clone();
    let path = backend.url.path().trim_end_matches('/');
    if route != "task" || !path.ends_with("/task") {
        url.set_path(&format!("{}/{route}", path.strip_suffix("/task").unwrap_or(path)));
    }
    url
}

pub(super) async fn run(connection: &Connection<'_>, turn: &Turn, output: &Output) -> Result<Ending, RemoteError> {
    if turn.recovered {
        return Err(RemoteError::Internal(outcome_unknown("the run was interrupted")));
    }
    let body = request_body(turn);
    let attempt = || post(connection, &body, output);
    let sent = attempt.retry(BACKOFF).when(PostError::is_retryable).adjust(PostError::wait).await;
    let redactor = connection.privacy(&connection.backend.url, None).redactor.current();
    let response = match sent {
        Ok(response) => response,
        Err(PostError::Transport(error)) => return Err(error),
        Err(PostError::Status(response)) => {
            let error = refusal(response.status().as_u16());
            return Err(error.with_detail(&redactor.text(&outbound::error_text(*response).await)));
        }
    };
    let body = outbound::bounded_body(response, MAX_ANSWER_BYTES).await.map_err(transport_error)?;
    let Some(mut fields) = redactor.json(&RawJson::parse(&body).unwrap_or_default()).as_object() else {
        return Err(RemoteError::backend("its answer is not a JSON object"));
    };
    let result = fields.remove("result").filter(|result| !result.is_null());
    let result = result.ok_or_else(|| RemoteError::backend("its answer has no `result`"))?;
    fields.remove("thread_id");
    let mut parts = vec![Part::text(result_as_text(&result))];
    if !fields.is_empty() {
        parts.push(Part::data(fields));
    }
    output.answer(parts);
    Ok(Ending::Completed)
}

enum PostError {
    Transport(RemoteError),
    /// The agent answered, with a status other than a success.
    Status(Box<Response>),
}

impl PostError {
    /// Only a 500 or a 503 says that the task was not done, so that it is safe to send again.
    fn is_retryable(&self) -> bool {
        matches!(self, Self::Status(response) if matches!(response.status().as_u16(), 500 | 503))
    }

    /// The agent's `Retry-After` replaces the backoff's wait, but adds no tries.
    fn wait(&self, backoff: Option<Duration>) -> Option<Duration> {
        let Self::Status(response) = self else { return backoff };
        backoff.map(|wait| outbound::retry_after(response).unwrap_or(wait).min(LONGEST_RETRY_AFTER))
    }
}

async fn post(connection: &Connection<'_>, body: &RawJson, output: &Output) -> Result<Response, PostError> {
    let request = connection.request(Method::POST, &url(connection.backend, "task"));
    let request = request.map_err(|error| PostError::Transport(RemoteError::backend(error)))?;
    output.note_request();
    match connection.send(request.json(body)).await {
        Ok(response) if response.status().is_success() => Ok(response),
        Ok(response) => Err(PostError::Status(Box::new(response))),
        Err(error) => {
            output.note_request_failed(&error);
            Err(PostError::Transport(transport_error(error)))
        }
    }
}

pub(crate) fn result_as_text(result: &RawJson) -> String {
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
        _ if CALLER_ERRORS.contains(&status) => RemoteError::refused(format_args!("it answered HTTP {status}")),
        403 => RemoteError::forbidden("it answered HTTP 403"),
        _ => RemoteError::backend(format_args!("it answered HTTP {status}")),
    }
}

fn transport_error(error: HttpError) -> RemoteError {
    if matches!(error, HttpError::Broken | HttpError::TimedOut) {
        RemoteError::Backend(outcome_unknown(error))
    } else {
        RemoteError::backend(error)
    }
}

/// Text is the task. Data is its context: an object's fields as they are, and anything else under `data`.
fn request_body(turn: &Turn) -> RawJson {
    let parts = &turn.parts_to_pass_on();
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
