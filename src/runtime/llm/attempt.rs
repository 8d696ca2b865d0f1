//! One request to a model: sends it, reads its stream, and passes on its text and usage as they come.

use futures_util::TryStreamExt;
use reqwest::Response;

use super::api::{self, Api, Reader};
use super::model::Model;
use super::quirks::Quirk;
use super::reply::{MAX_CALLS, Reasoning, Reply, StopReason};
use super::request::Request;
use super::think_tags::{self, ThinkTags};
use crate::base::json;
use crate::base::outbound::{self, HttpError};
use crate::features::providers::endpoint::Route;
use crate::features::providers::refusal::Refusal;
use crate::model::tariff::Usage;
use crate::protocol::Part;
use crate::runtime::output::Output;
use crate::runtime::pace::PacedReader;

const MAX_STREAM_BYTES: usize = 64 << 20;
const MAX_REPLY_BYTES: usize = 8 << 20;
pub(super) const BETWEEN_MESSAGES: &str = "\n\n";

pub(crate) enum AttemptError {
    Transport(HttpError),
    Refused(Refusal),
    /// The stream ended before the model had stopped, or the model stopped for a reason of the provider's own.
    Unfinished {
        detail: String,
    },
    Filtered,
    /// The response is not in the API's format.
    Unreadable {
        cause: String,
        detail: String,
    },
}

impl From<HttpError> for AttemptError {
    fn from(error: HttpError) -> Self {
        Self::Transport(error)
    }
}

impl AttemptError {
    fn unreadable(cause: &str) -> Self {
        Self::Unreadable { cause: cause.to_owned(), detail: String::new() }
    }
}

/// Where a step's text and usage go.
#[derive(Clone, Copy)]
pub(crate) struct Sink<'a> {
    pub(crate) output: &'a Output,
    /// The most that the step may use.
    pub(crate) allowed: Usage,
    /// What earlier steps have written of the answer.
    pub(super) earlier_text: &'a str,
}

pub(crate) struct Attempt<'a> {
    sink: Sink<'a>,
    likely_input: i64,
    reader: Box<dyn Reader>,
    tags: ThinkTags,
    pub(crate) reply: Reply,
    /// How many bytes of the text have gone into the answer.
    shown: usize,
    metered: Usage,
    /// The provider took the request up, so its model may have been thinking unseen.
    was_accepted: bool,
}

impl<'a> Attempt<'a> {
    pub(crate) fn new(model: &Model, request: &Request, sink: Sink<'a>) -> Self {
        Self {
            sink,
            likely_input: request.likely_input,
            reader: request.api.reader(),
            tags: ThinkTags::new(model.has(Quirk::TemplateOpensThinking)),
            reply: Reply::default(),
            shown: 0,
            metered: Usage::default(),
            was_accepted: false,
        }
    }

    /// Text that the caller has seen cannot be taken back, so no other attempt may follow.
    pub(super) fn has_shown_text(&self) -> bool {
        self.shown > 0
    }

    pub(super) fn template_opens_thinking(&self) -> bool {
        self.tags.template_opens()
    }

    pub(crate) async fn run(&mut self, model: &Model, request: &Request<'_>) -> Result<(), AttemptError> {
        // The prompt is metered before anything comes back: a reasoning model can be silent for minutes, and a cancel
        // in that time must still pay for it.
        self.publish();
        self.sink.output.note_request();
        let outcome = self.exchange(model, request).await;
        if let Err(AttemptError::Transport(error)) = &outcome {
            self.sink.output.note_request_failed(error);
        }
        let was_started = self.reply.bytes() > 0 || self.reply.tokens.input.is_some();
        let broke_off =
            self.was_accepted && matches!(outcome, Err(AttemptError::Transport(_) | AttemptError::Unfinished { .. }));
        if outcome.is_err() && !was_started {
            self.sink.output.meter_model(Usage::default(), if broke_off { self.metered } else { Usage::default() });
        }
        let thought_to_its_cap = outcome.is_ok() && !self.was_accepted;
        self.sink.output.end_request((broke_off || thought_to_its_cap) && self.reply.tokens.output.is_none());
        outcome
    }

    async fn exchange(&mut self, model: &Model, request: &Request<'_>) -> Result<(), AttemptError> {
        let route = match request.api {
            Api::Chat => Route::Chat { model: &model.name },
            Api::Responses => Route::Responses,
            Api::Messages => Route::Messages,
        };
        let post =
            model.endpoint.request(route)?.header("accept", "text/event-stream").json(&request.api.body(request));
        let response = post.send().await.map_err(HttpError::from)?;
        if !response.status().is_success() {
            let refusal = Box::pin(Refusal::of_response(response)).await;
            // OpenAI answers this way when thinking has used up a small cap.
            if refusal.mentions(&["output limit was reached"]) {
                self.reply.stop_with(StopReason::OutputLimit);
                return Ok(());
            }
            return Err(AttemptError::Refused(refusal));
        }
        self.was_accepted = true;
        self.read_stream(response).await?;
        self.reader.finish(&mut self.reply);
        self.take_back_reasoning(request);
        let tagged = self.tags.finish(&mut self.reply);
        if request.api == Api::Chat && !tagged.is_empty() {
            let reasoning = self.reply.reasoning.get_or_insert_with(|| Reasoning::Chat(Default::default()));
            if let Reasoning::Chat(reasoning) = reasoning {
                reasoning.tagged = tagged;
            }
        }
        if self.reply.reasoning.as_ref().is_some_and(|reasoning| json::text(reasoning).len() > MAX_REPLY_BYTES) {
            return Err(HttpError::TooLarge(MAX_REPLY_BYTES).into());
        }
        if self.was_silently_cut_off(request) {
            self.reply.stop_with(StopReason::OutputLimit);
        }
        self.publish();
        match &self.reply.stop {
            None => Err(AttemptError::Unfinished { detail: String::new() }),
            Some(StopReason::Other(reason)) => {
                Err(AttemptError::Unfinished { detail: format!("Stop reason: {reason}") })
            }
            Some(StopReason::Filtered) => Err(AttemptError::Filtered),
            Some(StopReason::Natural | StopReason::OutputLimit | StopReason::ContextFull) => Ok(()),
        }
    }

    /// Some models write reasoning with a closing `</think>` and no opening tag. Until that tag comes it looks like the
    /// answer, so the first time, it has been shown already. This takes it out of the answer again.
    fn take_back_reasoning(&mut self, request: &Request) {
        // A model that was given the tag may only be repeating it.
        let was_given_the_tag = || json::text(&request.api.body(request)).contains(think_tags::CLOSE);
        if self.tags.ends_unopened_reasoning(&self.reply) && !was_given_the_tag() {
            self.tags.reread_as_opened(&mut self.reply);
            self.sink.output.replace_answer(vec![Part::text(self.sink.earlier_text)]);
            self.shown = 0;
        }
    }

    async fn read_stream(&mut self, response: Response) -> Result<(), AttemptError> {
        let mut reader = PacedReader::of(&response);
        // Some servers answer 200 with an error in plain JSON, so the start of the body is kept until it is an event.
        let (keep, start) = std::sync::mpsc::channel();
        let mut start = Some(start);
        let mut kept_bytes = 0;
        let body = outbound::bounded_stream(response, MAX_STREAM_BYTES).inspect_ok(move |chunk| {
            kept_bytes += chunk.len();
            if kept_bytes <= outbound::MAX_ERROR_BYTES {
                keep.send(chunk.clone()).ok();
            }
        });
        let mut events = Box::pin(outbound::bounded_events(body, MAX_STREAM_BYTES));
        while let Some(event) = reader.next(&mut events, self.sink.output).await {
            let data = match event {
                Ok(event) => event.data.unwrap_or_default(),
                Err(_) if self.reply.stop.is_some() => break,
                Err(error) => {
                    let error = HttpError::of_stream(&error);
                    return Err(error.map_or_else(|| AttemptError::unreadable("its stream is not UTF-8"), Into::into));
                }
            };
            start = None;
            if self.read_event(data.trim())? {
                outbound::drain(events);
                break;
            }
            if self.has_shown_text() {
                reader.note_text();
            }
        }
        let Some(start) = start else { return Ok(()) };
        let start: Vec<u8> = start.try_iter().flatten().collect();
        let detail = Refusal::of_body(&String::from_utf8_lossy(&start)).message;
        Err(AttemptError::Unreadable { cause: "its answer is not an event stream".into(), detail })
    }

    /// Gives whether that was the last event.
    fn read_event(&mut self, data: &str) -> Result<bool, AttemptError> {
        if data.is_empty() {
            return Ok(false);
        }
        if data == "[DONE]" {
            return Ok(true);
        }
        let mut event = json::parse(data.as_bytes()).map_err(|_| AttemptError::unreadable("its stream is not JSON"))?;
        if let Some(error) = api::error_in(&event) {
            return Err(AttemptError::Refused(Refusal::of_event(error)));
        }
        api::keep_arguments_as_text(&mut event, data);
        let is_last = self.reader.read(&event, &mut self.reply);
        self.tags.filter(self.shown, &mut self.reply);
        if self.reply.has_too_many_calls() {
            return Err(AttemptError::unreadable(&format!("it asked for more than {MAX_CALLS} tool calls at once")));
        }
        if self.reply.bytes() > MAX_REPLY_BYTES {
            return Err(HttpError::TooLarge(MAX_REPLY_BYTES).into());
        }
        self.publish();
        Ok(is_last)
    }

    /// Emits the usage and the text that are new. Usage goes first, so that no text is committed without its charge.
    fn publish(&mut self) {
        let allowed = self.sink.allowed;
        let counted = self.reply.usage(self.likely_input, allowed);
        if counted != self.metered {
            self.metered = counted;
            self.sink.output.meter_model(counted.at_most(allowed.input_tokens, allowed.output_tokens), counted);
        }
        let fresh = &self.reply.text[self.shown..];
        if !fresh.is_empty() {
            let separator = if !self.sink.earlier_text.is_empty() && self.shown == 0 { BETWEEN_MESSAGES } else { "" };
            self.sink.output.answer(vec![Part::text(format!("{separator}{fresh}"))]);
            self.shown = self.reply.text.len();
        }
    }

    /// vLLM reports a natural stop for a step that was cut off in a tool call, and llama.cpp's Responses API does for
    /// any step that was cut off. An output count that equals the cap shows what happened.
    fn was_silently_cut_off(&self, request: &Request) -> bool {
        self.reply.tokens.output == Some(request.output_cap)
            && (self.reply.has_broken_call() || request.api == Api::Responses)
    }
}
