//! Answers with a language model, calling tools as it asks.

mod api;
mod attempt;
mod message;
mod model;
pub(super) mod prices;
pub(crate) mod probe;
mod progress;
mod prompt;
pub(super) mod quirks;
mod reply;
mod request;
mod schema;
mod span;
mod step;
mod think_tags;
mod tools;
mod workaround;

use async_trait::async_trait;
use futures_util::future::try_join_all;
use serde_json::json;

use self::attempt::Sink;
use self::message::{ChatMessage, Content, Speaker};
use self::model::Model;
use self::progress::Progress;
use self::prompt::Prompt;
use self::reply::StopReason;
pub(crate) use self::request::Sampling;
use self::schema::SchemaCheck;
use self::step::Step;
use self::tools::Toolbox;
use super::{Ending, Host, Runtime, Services, Turn};
use crate::base::error::{Error, Result};
use crate::features::conversations;
use crate::features::knowledge::search;
use crate::model::agent::spec::{DEFAULT_MAX_OUTPUT_TOKENS, LlmSpec};
use crate::model::failure::{Failure, Reason};
use crate::model::prior::PriorMessages;
use crate::model::provider_cost::PricedModel;
use crate::model::tariff::Usage;
use crate::protocol::{Message, Part};
use crate::store::entity::agent;
use std::sync::Arc;

/// In a task's metadata: the documents that the model was given passages from.
pub(crate) const DOCUMENTS_KEY: &str = "portico/documents";
const MAX_SCHEMA_RETRIES: u32 = 2;

#[async_trait]
impl Runtime for LlmSpec {
    fn input_modes(&self) -> &'static [&'static str] {
        prompt::INPUT_MODES
    }

    fn output_modes(&self) -> &'static [&'static str] {
        if self.output_schema.is_some() { &["text/plain", "application/json"] } else { &["text/plain"] }
    }

    fn first_step(&self, message: &Message, prior: Option<&PriorMessages>) -> Result<Usage> {
        let builtins = tools::builtin::definitions().filter(|(name, _)| self.has_builtin(*name));
        // An untrusted caller's prompt is the longer one, so the estimate holds at every door.
        let trusts_caller = false;
        let mut prompt = Prompt::new(self, trusts_caller, builtins.map(|(_, tool)| tool).collect());
        if let Some(prior) = prior {
            prompt.add_prior(prior)?;
        }
        prompt.set_own_messages(ChatMessage::of(Speaker::User, &message.parts)?);
        if prompt.messages.len() == prompt.history_len && message.task_id.is_none() {
            return Err(Error::invalid("message.parts", "must hold something other than white space"));
        }
        Ok(self.worst_step(&prompt))
    }

    async fn first_model(
        &self,
        agent: &agent::Model,
        name: Option<&str>,
        services: &Services,
    ) -> Result<Option<Arc<PricedModel>>> {
        Ok(Model::load(services, agent, self.provider, name.unwrap_or(&self.model)).await?.priced)
    }

    async fn run(&self, turn: &Turn, host: &Host<'_>) -> Result<Ending, Failure> {
        let Host { services, output, .. } = *host;
        host.handover.allow();
        // These futures are large. Boxed, they take no room in the run's own future while the model streams.
        let (mut models, toolbox, mut progress) = Box::pin(self.set_up(turn, services)).await?;
        let mut prompt = Box::pin(self.build_prompt(turn, host, &toolbox, &progress)).await?;
        if turn.is_capped {
            models.extract_if(1.., |fallback| !fallback.has_price()).for_each(drop);
        }
        let mut has_made_room = false;
        if !progress.answer.is_empty() {
            output.answer(vec![Part::text(&progress.answer)]);
        }
        loop {
            if let Some(pause) = Box::pin(tools::run_calls(&toolbox, &mut progress, turn, host)).await? {
                return Ok(Ending::InputRequired(Box::new(pause)));
            }
            prompt.set_own_messages(progress.transcript.iter().cloned());
            prompt.wants_final_answer = progress.is_asking_again();
            let sink = Sink { output, allowed: self.worst_step(&prompt), earlier_text: &progress.answer };
            let mut step = step::take(&mut models, &prompt, sink, services).await?;

            if step.reply.stop != Some(StopReason::Natural) {
                // If the answer ran out of context, the oldest exchanges are dropped and the step is taken again, once.
                // Otherwise a conversation that only just fits would never have room for an answer again.
                let dropped_messages = &mut models[0].for_run.dropped_messages;
                let can_make_room = step.filled_context() && !has_made_room;
                let more = if can_make_room { prompt.drop_more(*dropped_messages) } else { None };
                let Some(more) = more else {
                    return Err(cut_off(&step));
                };
                *dropped_messages = prompt.drop_more(more).unwrap_or(more);
                has_made_room = true;
                output.replace_answer(vec![Part::text(&progress.answer)]);
                progress.save(output).await;
                continue;
            }
            progress.note_step(&mut step, &toolbox, turn, output);

            if step.reply.calls.is_empty() {
                let Some(schema) = &self.output_schema else { return Ok(Ending::Completed) };
                let text = &step.reply.text[step.reply.last_message_at..];
                match Box::pin(schema::read_answer(turn.agent.org_id, schema, text)).await? {
                    SchemaCheck::Fits(data) => {
                        output.replace_answer(vec![Part::text(data.to_string()), Part::data(data)]);
                        return Ok(Ending::Completed);
                    }
                    SchemaCheck::Unusable(_) if progress.schema_retries == MAX_SCHEMA_RETRIES => {
                        return Err(Failure::new(
                            Reason::InvalidOutput,
                            "The model's answer does not fit the agent's output schema.",
                        ));
                    }
                    SchemaCheck::Unusable(problem) => {
                        progress.schema_retries += 1;
                        progress.transcript.push(ChatMessage::new(Speaker::User, vec![Content::Text(problem)]));
                    }
                }
            }
            // Checked before the calls run, since the model would never see their results.
            let max_steps = turn.agent.exposure.max_steps;
            if max_steps != 0 && progress.steps >= max_steps {
                return Err(Failure::new(
                    Reason::StepLimit,
                    format!("The agent reached its limit of {max_steps} model steps."),
                ));
            }
            progress.save(output).await;
        }
    }
}

fn cut_off(step: &Step) -> Failure {
    let cap = step.output_cap;
    match step.lowered_cap {
        _ if step.filled_context() => Failure::cut_off("it filled the model's context"),
        Some(lowered) if lowered.lowered_by_task_cap && lowered.tokens == cap => {
            let message = format!("The answer was cut off at {cap} tokens, by the agent's limit on a task's cost.");
            Failure::new(Reason::TaskCostLimit, message)
        }
        Some(_) => Failure::cut_off(&format!("it reached {cap} tokens, which is what the funds covered")),
        None => Failure::cut_off(&format!("it reached the model's limit, or the cap of {cap} tokens")),
    }
}

impl LlmSpec {
    /// Loads the models, in the order to try them, with the tools and the last checkpoint.
    async fn set_up(&self, turn: &Turn, services: &Services) -> Result<(Vec<Model>, Toolbox, Progress)> {
        let own = (self.provider, turn.model.as_ref().unwrap_or(&self.model));
        let fallbacks = self.fallbacks.iter().map(|fallback| (fallback.provider, &fallback.model));
        let models = [own].into_iter().chain(fallbacks);
        let models = try_join_all(models.map(|(provider, name)| Model::load(services, &turn.agent, provider, name)));
        tokio::try_join!(models, Toolbox::load(self, turn, services), Progress::of(turn, services))
    }

    fn worst_step(&self, prompt: &Prompt) -> Usage {
        let output_tokens = self.max_output_tokens.unwrap_or(DEFAULT_MAX_OUTPUT_TOKENS).into();
        Usage { input_tokens: prompt.max_input_tokens(), output_tokens, ..Usage::default() }
    }

    /// Everything that comes before this task's own messages. It is built afresh for each run, so a document that
    /// was deleted during a pause is gone from it.
    async fn build_prompt(
        &self,
        turn: &Turn,
        host: &Host<'_>,
        toolbox: &Toolbox,
        progress: &Progress,
    ) -> Result<Prompt> {
        let db = &host.services.db;
        let mut prompt = Prompt::new(self, turn.policy.trusts_caller, toolbox.definitions());
        // Built-in tools that the owner has listed are the agent's own too.
        prompt.needed_tools = if self.builtin_tools.is_some() { prompt.tools.len() } else { toolbox.own_count() };
        prompt.add_instructions(toolbox.outage_notice());
        if let Some(base_id) = turn.knowledge_base {
            let slot = host.services.searches.take(turn.agent.org_id).await?;
            let passages = search::best_passages(db, slot, turn.agent.org_id, base_id, &progress.question()).await?;
            host.output.set_metadata(DOCUMENTS_KEY, json!(search::documents_of(&passages)));
            prompt.add_instructions(prompt::passages_notice(&passages));
        }
        if !turn.opens_conversation {
            for exchange in conversations::recent_exchanges(db, turn.conversation_id, Some(turn.task_id)).await? {
                prompt.add_exchange(&exchange);
            }
        }
        if let Some(prior) = &turn.prior {
            prompt.add_prior(prior)?;
        }
        Ok(prompt)
    }
}
