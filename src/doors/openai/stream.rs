//! Streams a turn as chunks. A chunk can only add text, so an answer that is likely to be replaced is sent once it is final.

use bytes::Bytes;
use futures_util::Stream;
use serde::Serialize;

use super::answer::{AnswerReader, Outcome};
use super::completion::{AssistantMessage, Head};
use super::error::ApiError;
use crate::base::error::{Code, Error};
use crate::base::json::{self, RawJson};
use crate::base::secrets::MasterKey;
use crate::engine::departures::CancelOnHangup;
use crate::engine::watch::Watch;
use crate::model::enums::Streaming;

/// The text that the client has.
#[derive(Default)]
struct Sent {
    text: String,
    /// The latest revision of the answer that is known to start with it.
    revision: usize,
}

impl Sent {
    /// What the answer has beyond that. It is nothing while a replacement has not caught up, or if it differs.
    fn take_delta(&mut self, answer: &AnswerReader) -> Option<String> {
        if answer.revision() != self.revision && !answer.text().starts_with(&self.text) {
            return None;
        }
        self.revision = answer.revision();
        let delta = answer.text().get(self.text.len()..).filter(|delta| !delta.is_empty())?;
        self.text.push_str(delta);
        Some(delta.to_owned())
    }
}

/// It ends with `[DONE]`, or else with an error and no `finish_reason`.
pub(super) fn events(
    watch: Watch,
    key: MasterKey,
    includes_usage: bool,
    on_hangup: Option<CancelOnHangup>,
) -> impl Stream<Item = Bytes> {
    let is_live = match watch.access().streaming {
        Streaming::Chunks => true,
        Streaming::Whole => false,
        Streaming::Auto => !watch.access().agent.runtime.may_replace_answer(),
    };
    let head = Head::of(&watch);
    let mut answer = AnswerReader::of(watch);
    async_stream::stream! {
        let opening = AssistantMessage { role: Some("assistant"), ..with_content(String::new()) };
        yield event(&head.chunk(opening, None));
        let mut sent = Sent::default();
        let followed = loop {
            match answer.advance(is_live).await {
                Ok(true) if is_live => {
                    if let Some(delta) = sent.take_delta(&answer) {
                        yield event(&head.chunk(with_content(delta), None));
                    }
                }
                Ok(true) => {}
                ended => break ended,
            }
        };
        if let Some(guard) = on_hangup {
            guard.disarm();
        }
        let outcome = followed.and_then(|_| answer.finish(&key));
        match outcome.and_then(|outcome| closing_events(&head, outcome, &sent.text, includes_usage)) {
            Ok(events) => for closing in events {
                yield closing;
            },
            Err(error) => yield event(&error.body()),
        }
    }
}

fn closing_events(head: &Head, outcome: Outcome, sent: &str, includes_usage: bool) -> Result<Vec<Bytes>, ApiError> {
    let Some(rest) = outcome.content.strip_prefix(sent) else { return Err(replaced(head, outcome)) };
    let mut events = Vec::new();
    if !rest.is_empty() {
        events.push(event(&head.chunk(with_content(rest.to_owned()), None)));
    }
    let delta = AssistantMessage { portico_resume: outcome.resume_id, ..AssistantMessage::default() };
    let mut last = head.chunk(delta, Some(outcome.finish_reason));
    last.portico = Some(outcome.facts);
    events.push(event(&last));
    if includes_usage {
        events.push(event(&head.usage_chunk(outcome.usage)));
    }
    events.push(Bytes::from_static(b"data: [DONE]\n\n"));
    Ok(events)
}

/// What the client has is not the answer, and no chunk can make it so. The answer has been paid for, so it goes with the error.
fn replaced(head: &Head, outcome: Outcome) -> ApiError {
    let message =
        "The agent replaced text that had been sent. Its whole answer is in this error's `portico.completion`.";
    let mut task = RawJson::of(&outcome.facts).as_object().unwrap_or_default();
    task.remove("artifacts");
    task.insert("completion", RawJson::of(&head.whole(outcome)));
    ApiError::named("answer_replaced", Error::new(Code::TaskFailed, message)).about_task(&task)
}

fn with_content(text: String) -> AssistantMessage {
    AssistantMessage { content: Some(text), ..AssistantMessage::default() }
}

/// With no `id` line, as OpenAI sends none and some of its clients read only `data`.
fn event(data: &impl Serialize) -> Bytes {
    format!("data: {}\n\n", json::text(data)).into()
}
