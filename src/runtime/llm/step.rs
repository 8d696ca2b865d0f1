//! One model step: a request that is adjusted or retried until it goes through, on the agent's model or else a
//! fallback.

use std::collections::BTreeSet;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use opentelemetry::context::FutureExt as _;
use uuid::Uuid;

use super::attempt::{Attempt, AttemptError, Sink};
use super::model::Model;
use super::prompt::Prompt;
use super::quirks::Quirk;
use super::reply::{Reply, StopReason};
use super::request::{self, Request};
use super::span;
use super::workaround::{RefusedRequest, Workaround};
use crate::base::outbound::HttpError;
use crate::base::telemetry::traces;
use crate::features::providers::refusal::Cause;
use crate::model::failure::{Failure, Reason};
use crate::model::tariff::Usage;
use crate::runtime::Services;
use crate::runtime::output::OutputCap;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// Workarounds run out by themselves, so this only stops a server that keeps asking for different things.
const MAX_WORKAROUNDS: u32 = 24;

/// How often a request is sent again after a transient failure.
#[derive(Clone, Copy)]
pub(crate) struct RetryPolicy {
    retries: usize,
    /// A provider that asks for a longer wait is not tried again.
    longest_wait: Duration,
}

impl RetryPolicy {
    pub(super) const NONE: Self = Self { retries: 0, longest_wait: Duration::ZERO };
    const BEFORE_A_FALLBACK: Self = Self { retries: 1, longest_wait: Duration::from_secs(2) };
    const FULL: Self = Self { retries: 3, longest_wait: Duration::from_secs(60) };

    /// The waits double. Each is up to a quarter longer at random, where backon's own jitter could double it.
    fn backoff(self) -> impl Iterator<Item = Duration> {
        let waits = ExponentialBuilder::new().with_min_delay(FIRST_BACKOFF).with_max_times(self.retries).build();
        waits.map(|wait| wait.mul_f64(1.0 + fastrand::f64() / 4.0))
    }
}

pub(crate) struct Step {
    pub(crate) reply: Reply,
    /// The id of the model that answered.
    pub(crate) author: Uuid,
    pub(crate) output_cap: i64,
    /// Set if the hold covered less output than the agent allows.
    pub(super) lowered_cap: Option<OutputCap>,
}

impl Step {
    /// Whether the model stopped because its context was full, and not at the output cap. Most servers give one stop
    /// reason for both, so the token counts have to tell.
    pub(super) fn filled_context(&self) -> bool {
        let counts = self.reply.tokens.input.zip(self.reply.tokens.output);
        // Contexts come in multiples of 256 tokens, and the last token may or may not be counted.
        let stopped_short = counts.is_some_and(|(input, output)| {
            output < self.output_cap && input.saturating_add(output).saturating_add(1) % 256 <= 1
        });
        self.reply.stop == Some(StopReason::ContextFull)
            || self.reply.stop == Some(StopReason::OutputLimit) && stopped_short
    }
}

pub(crate) struct StepError {
    /// In Portico's words, for the caller. The provider's own can quote the prompt or the owner's set-up.
    pub(crate) cause: String,
    /// The provider's own message, less its secrets. Only the owner reads it.
    pub(crate) detail: String,
    may_fall_back: bool,
    /// Set if Portico itself would not send the request.
    refusal: Option<Failure>,
}

impl From<Failure> for StepError {
    fn from(refusal: Failure) -> Self {
        Self {
            cause: "it was not tried".into(),
            detail: refusal.message.clone(),
            may_fall_back: false,
            refusal: Some(refusal),
        }
    }
}

/// The first of `models` that answers takes the step, and is moved to the front for the run's later steps.
pub(crate) async fn take(
    models: &mut [Model],
    prompt: &Prompt,
    sink: Sink<'_>,
    services: &Services,
) -> Result<Step, Failure> {
    let mut failures = Vec::new();
    for index in 0..models.len() {
        let retries = if index + 1 == models.len() { RetryPolicy::FULL } else { RetryPolicy::BEFORE_A_FALLBACK };
        let model = &mut models[index];
        match take_with(model, prompt, sink, retries, services).await {
            Ok(step) => {
                models[..=index].rotate_right(1);
                return Ok(step);
            }
            Err(error) => {
                if error.refusal.is_none() {
                    tracing::warn!(provider_id = %model.endpoint.provider.id, cause = error.cause, "a model step failed");
                }
                let may_fall_back = error.may_fall_back;
                failures.push((model.name.clone(), error));
                if !may_fall_back {
                    break;
                }
            }
        }
    }
    let last = failures.last().map(|(_, error)| error);
    let failure = last.and_then(|error| error.refusal.clone()).unwrap_or_else(|| {
        let cause = last.map_or("", |error| &error.cause);
        Failure::new(Reason::ProviderError, format!("The model provider failed: {cause}."))
    });
    Err(match failures.as_slice() {
        [(_, StepError { refusal: Some(_), .. })] => failure,
        [(_, only)] => failure.with_detail(&only.detail),
        several => {
            let lines = several.iter().map(|(name, error)| format!("{name}: {}. {:.600}", error.cause, error.detail));
            failure.with_detail(&lines.collect::<Vec<_>>().join("\n"))
        }
    })
}

/// Takes the step on one model. A refusal that has a workaround is sent again at once, and a transient failure after a
/// wait.
pub(super) async fn take_with(
    model: &mut Model,
    prompt: &Prompt,
    sink: Sink<'_>,
    retries: RetryPolicy,
    services: &Services,
) -> Result<Step, StepError> {
    let mut backoff = retries.backoff();
    let mut workarounds = 0;
    let mut switched = BTreeSet::new();
    // The refusal that caused a switch to the other API. If the other API refuses too, the owner needs both messages.
    let mut first_detail = String::new();
    loop {
        let smallest_cap = request::smallest_output_cap(model);
        let worst = Usage { output_tokens: sink.allowed.output_tokens.max(smallest_cap), ..sink.allowed };
        // Each request has its own hold, since a provider bills for one that fails half way too.
        let covered = match &model.priced {
            Some(priced) => Some(sink.output.reserve(worst, Some(priced.clone())).await?),
            None => None,
        };
        let lowered_cap = covered.filter(|cap| cap.tokens < worst.output_tokens);
        let output_tokens = lowered_cap.map_or(worst.output_tokens, |cap| cap.tokens);
        if output_tokens < smallest_cap {
            // The API would have to be allowed more than is held, so the step is cut off before it starts.
            sink.output.end_request(false);
            let mut reply = Reply::default();
            reply.stop_with(StopReason::OutputLimit);
            return Ok(Step { reply, author: model.id(), output_cap: output_tokens, lowered_cap });
        }
        let sink = Sink { allowed: Usage { output_tokens, ..worst }, ..sink };
        let request = Request::new(model, prompt, sink.allowed.output_tokens);
        let mut attempt = Attempt::new(model, &request, sink);
        let span = traces::begin_call("chat");
        let outcome = attempt.run(model, &request).with_context(span.clone()).await;
        span::end(span, model, &request, &attempt.reply, outcome.as_ref().err());
        let Err(error) = outcome else {
            let template_opens_thinking = attempt.template_opens_thinking();
            let step = Step { reply: attempt.reply, author: model.id(), output_cap: request.output_cap, lowered_cap };
            if template_opens_thinking {
                model.quirks.flags.insert(Quirk::TemplateOpensThinking);
            } else {
                model.quirks.flags.remove(&Quirk::TemplateOpensThinking);
            }
            model.store_quirks(services).await;
            return Ok(step);
        };
        let may_repeat = !attempt.has_shown_text();
        let Diagnosis { cause, detail, workaround, is_transient, retry_after, is_filtered } =
            diagnose(error, model, prompt, &request, &switched);
        if may_repeat
            && workarounds < MAX_WORKAROUNDS
            && let Some(workaround) = workaround
            && workaround.apply(model, prompt, &mut switched)
        {
            workarounds += 1;
            if workaround == Workaround::Switch(Quirk::OtherApi) {
                first_detail = detail;
            }
        } else if may_repeat
            && is_transient
            && let Some(wait) = backoff.next().map(|wait| retry_after.unwrap_or(wait))
            && wait <= retries.longest_wait
        {
            tokio::time::sleep(wait).await;
        } else {
            let detail = if first_detail.is_empty() || first_detail == detail {
                detail
            } else {
                format!("{first_detail}\nThen, on {}: {detail}", model.api().name())
            };
            // Another model is no way around a content filter.
            let may_fall_back = may_repeat && !is_filtered;
            return Err(StepError { cause, detail: model.endpoint.redact(&detail), may_fall_back, refusal: None });
        }
    }
}

/// Why an attempt failed, and what could be tried next.
#[derive(Default)]
struct Diagnosis {
    cause: String,
    detail: String,
    workaround: Option<Workaround>,
    /// Whether the same request could go through later.
    is_transient: bool,
    /// The wait that the provider asked for, which replaces the backoff.
    retry_after: Option<Duration>,
    is_filtered: bool,
}

fn diagnose(
    error: AttemptError,
    model: &Model,
    prompt: &Prompt,
    request: &Request,
    switched: &BTreeSet<Quirk>,
) -> Diagnosis {
    match error {
        AttemptError::Transport(error) => {
            let is_transient = matches!(error, HttpError::Unreachable | HttpError::Broken);
            Diagnosis { cause: error.to_string(), is_transient, ..Diagnosis::default() }
        }
        AttemptError::Refused(refusal) => {
            let refused = RefusedRequest { model, prompt, request, refusal: &refusal, switched };
            Diagnosis {
                cause: refused.summary(),
                workaround: refused.workaround(),
                is_transient: refusal.is_transient(),
                retry_after: refusal.retry_after,
                is_filtered: refusal.cause() == Cause::Filtered,
                detail: refusal.message,
            }
        }
        AttemptError::Unfinished { detail } => {
            let cause = "its stream ended before the answer did".into();
            Diagnosis { cause, detail, is_transient: true, ..Diagnosis::default() }
        }
        AttemptError::Filtered => Diagnosis {
            cause: "its content filter stopped the answer".into(),
            is_filtered: true,
            ..Diagnosis::default()
        },
        AttemptError::Unreadable { cause, detail } => Diagnosis { cause, detail, ..Diagnosis::default() },
    }
}
