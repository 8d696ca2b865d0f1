//! One model step: a request, mended or retried until it goes through, on the agent's model or else a fallback.

use std::collections::BTreeSet;
use std::time::Duration;

use uuid::Uuid;

use super::attempt::{Attempt, AttemptError, Sink};
use super::mend::{Mend, Refused};
use super::model::Model;
use super::prompt::Prompt;
use super::quirks::Quirk;
use super::reply::{Reply, StopReason};
use super::request::Request;
use crate::base::outbound::HttpError;
use crate::base::telemetry::traces;
use crate::features::providers::refusal::Cause;
use crate::model::failure::{Failure, Reason};
use crate::runtime::Services;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// Each mend is a step toward a request that cannot be mended, so this only stops a server that keeps changing its mind.
const MAX_MENDS: u32 = 24;

/// How long a model is given to get over a passing failure.
#[derive(Clone, Copy)]
pub struct Patience {
    retries: u32,
    longest_wait: Duration,
}

impl Patience {
    pub const NONE: Self = Self { retries: 0, longest_wait: Duration::ZERO };
    const BEFORE_A_FALLBACK: Self = Self { retries: 1, longest_wait: Duration::from_secs(2) };
    const FULL: Self = Self { retries: 3, longest_wait: Duration::from_secs(60) };
}

pub struct Step {
    pub reply: Reply,
    /// The model that took it.
    pub author: Uuid,
    pub output_cap: i64,
}

impl Step {
    /// Whether it was the context that ran out, and not the cap. Most servers have one word for both.
    pub fn filled_context(&self) -> bool {
        let counts = self.reply.tokens.input.zip(self.reply.tokens.output);
        // Contexts come in multiples of 256 tokens, and the last token may or may not be counted.
        let stopped_short = counts.is_some_and(|(input, output)| {
            output < self.output_cap && input.saturating_add(output).saturating_add(1) % 256 <= 1
        });
        self.reply.stop == Some(StopReason::ContextFull)
            || self.reply.stop == Some(StopReason::OutputLimit) && stopped_short
    }
}

pub struct StepError {
    /// In our own words. A provider's can quote the prompt or the owner's set-up.
    pub cause: String,
    /// The provider's words, less its secrets.
    pub words: String,
    may_fall_back: bool,
}

/// The first of `models` that answers takes the step, and is moved to the front for the run's later steps.
pub async fn take(models: &mut [Model], prompt: &Prompt, sink: Sink<'_>, services: &Services) -> Result<Step, Failure> {
    let mut failures = Vec::new();
    for index in 0..models.len() {
        let patience = if index + 1 == models.len() { Patience::FULL } else { Patience::BEFORE_A_FALLBACK };
        let model = &mut models[index];
        match take_with(model, prompt, sink, patience, services).await {
            Ok(step) => {
                models[..=index].rotate_right(1);
                return Ok(step);
            }
            Err(error) => {
                tracing::warn!(provider_id = %model.endpoint.provider.id, cause = error.cause, "a model step failed");
                let may_fall_back = error.may_fall_back;
                failures.push((model.name.clone(), error));
                if !may_fall_back {
                    break;
                }
            }
        }
    }
    let cause = failures.last().map_or("", |(_, error)| &error.cause);
    let failure = Failure::new(Reason::ProviderError, format!("The model provider failed: {cause}."));
    Err(match failures.as_slice() {
        [(_, only)] => failure.with_detail(&only.words),
        several => {
            let lines = several.iter().map(|(name, error)| format!("{name}: {}. {:.600}", error.cause, error.words));
            failure.with_detail(&lines.collect::<Vec<_>>().join("\n"))
        }
    })
}

pub async fn take_with(
    model: &mut Model,
    prompt: &Prompt,
    sink: Sink<'_>,
    patience: Patience,
    services: &Services,
) -> Result<Step, StepError> {
    let mut retries = 0;
    let mut mends = 0;
    let mut switched = BTreeSet::new();
    // The refusal that made it try the other API. If that is refused too, this is the one that explains.
    let mut first_words = String::new();
    loop {
        let request = Request::new(model, prompt, sink.allowed.output_tokens);
        let mut attempt = Attempt::new(model, &request, sink);
        let Err(error) = traces::call("model step", attempt.run(model, &request)).await else {
            let template_opens_thinking = attempt.template_opens_thinking();
            let step = Step { reply: attempt.reply, author: model.id(), output_cap: request.output_cap };
            if template_opens_thinking {
                model.quirks.flags.insert(Quirk::TemplateOpensThinking);
            } else {
                model.quirks.flags.remove(&Quirk::TemplateOpensThinking);
            }
            model.store_quirks(services).await;
            return Ok(step);
        };
        let may_repeat = !attempt.has_shown_text();
        let Verdict { cause, words, mend, wait, is_filtered } =
            judge(error, model, prompt, &request, &switched, retries);

        if let Some(mend) = mend.filter(|_| may_repeat && mends < MAX_MENDS)
            && mend.apply(model, prompt, &mut switched)
        {
            mends += 1;
            if mend == Mend::Switch(Quirk::OtherApi) {
                first_words = words;
            }
        } else if let Some(wait) = wait.filter(|wait| *wait <= patience.longest_wait)
            && may_repeat
            && retries < patience.retries
        {
            retries += 1;
            tokio::time::sleep(wait).await;
        } else {
            let words = if first_words.is_empty() || first_words == words {
                words
            } else {
                format!("{first_words}\nThen, on {}: {words}", model.api().name())
            };
            // Another model is no way around a content filter.
            let may_fall_back = may_repeat && !is_filtered;
            return Err(StepError { cause, words: model.endpoint.redact(&words), may_fall_back });
        }
    }
}

/// What to make of a failed attempt.
#[derive(Default)]
struct Verdict {
    cause: String,
    words: String,
    mend: Option<Mend>,
    /// When to send the same request again, if that could help.
    wait: Option<Duration>,
    is_filtered: bool,
}

fn judge(
    error: AttemptError,
    model: &Model,
    prompt: &Prompt,
    request: &Request,
    switched: &BTreeSet<Quirk>,
    retries: u32,
) -> Verdict {
    let backoff = (FIRST_BACKOFF * 2u32.pow(retries)).mul_f64(1.0 + fastrand::f64() / 4.0);
    match error {
        AttemptError::Transport(fault) => {
            let wait = matches!(fault, HttpError::Unreachable | HttpError::Broken).then_some(backoff);
            Verdict { cause: fault.to_string(), wait, ..Verdict::default() }
        }
        AttemptError::Refused(refusal) => {
            let refused = Refused { model, prompt, request, refusal: &refusal, switched };
            Verdict {
                cause: refused.summary(),
                mend: refused.mend(),
                wait: refusal.is_passing().then(|| refusal.retry_after.unwrap_or(backoff)),
                is_filtered: refusal.cause() == Cause::Filtered,
                words: refusal.words,
            }
        }
        AttemptError::Unfinished { words } => {
            let cause = "its stream ended before the answer did".into();
            Verdict { cause, words, wait: Some(backoff), ..Verdict::default() }
        }
        AttemptError::Filtered => {
            Verdict { cause: "its content filter stopped the answer".into(), is_filtered: true, ..Verdict::default() }
        }
        AttemptError::Unreadable { cause, words } => Verdict { cause, words, ..Verdict::default() },
    }
}
