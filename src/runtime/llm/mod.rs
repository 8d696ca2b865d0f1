//! Answers with a language model, over an OpenAI-compatible or an Anthropic API, calling tools as it asks.

mod anthropic;
mod api;
mod openai;
mod progress;
mod prompt;
mod schema;
mod step;
mod tools;

use a2a::{Message, Part};
use async_trait::async_trait;
use serde_json::json;

use self::api::Model;
use self::progress::Progress;
use self::prompt::{Content, Prompt, Said, Speaker};
use self::tools::Toolbox;
use super::{Ending, Failure, Host, Runtime, Services, Turn};
use crate::agents::spec::{DEFAULT_MAX_OUTPUT_TOKENS, LlmSpec};
use crate::billing::tariff::Usage;
use crate::conversations;
use crate::entity::Source;
use crate::error::{Error, Result};
use crate::knowledge::search;

/// In a task's metadata: the documents that the model was given passages from.
pub const DOCUMENTS_KEY: &str = "portico/documents";
const MAX_SCHEMA_RETRIES: u32 = 2;

#[async_trait]
impl Runtime for LlmSpec {
    fn input_modes(&self) -> &'static [&'static str] {
        prompt::INPUT_MODES
    }

    fn output_modes(&self) -> &'static [&'static str] {
        if self.output_schema.is_some() { &["text/plain", "application/json"] } else { &["text/plain"] }
    }

    fn first_step(&self, message: &Message) -> Result<Usage> {
        let mut prompt = Prompt::new(self, Source::A2a, tools::builtin::definitions().collect());
        prompt.say(Speaker::User, &message.parts)?;
        if prompt.messages.is_empty() && message.task_id.is_none() {
            return Err(Error::invalid("message.parts", "must hold something other than white space"));
        }
        Ok(self.worst_step(&prompt))
    }

    async fn run(&self, turn: &Turn, host: &Host<'_>) -> Result<Ending, Failure> {
        let (services, output) = (host.services, host.output);
        // What is boxed here takes no room while the model streams, which is most of a run.
        let (model, toolbox, mut progress) = Box::pin(self.set_up(turn, services)).await?;
        let mut prompt = Box::pin(self.frame(turn, host, &toolbox, &progress)).await?;
        let remembered = prompt.messages.len();
        if !progress.answer.is_empty() {
            output.answer(vec![Part::text(&progress.answer)]);
        }
        loop {
            if let Some(pause) = Box::pin(tools::work(&toolbox, &mut progress, turn, host)).await? {
                return Ok(Ending::InputRequired(Box::new(pause)));
            }
            prompt.messages.truncate(remembered);
            prompt.messages.extend(progress.transcript.iter().cloned());
            let worst = self.worst_step(&prompt);
            let allowed = Usage { output_tokens: output.reserve(worst).await?, ..worst };
            let reply = step::take(&model, &prompt, allowed, !progress.answer.is_empty(), output).await?;
            progress.note_step(&reply, &toolbox, turn, output);

            if reply.calls.is_empty() {
                let Some(schema) = &self.output_schema else { return Ok(Ending::Completed) };
                match schema::read_answer(schema, &reply.text) {
                    Ok(data) => {
                        output.replace_answer(vec![Part::text(data.to_string()), Part::data(data)]);
                        return Ok(Ending::Completed);
                    }
                    Err(_) if progress.schema_retries == MAX_SCHEMA_RETRIES => {
                        return Err(Failure::new(
                            "INVALID_OUTPUT",
                            "The model's answer does not fit the agent's output schema.",
                        ));
                    }
                    Err(problem) => {
                        progress.schema_retries += 1;
                        progress
                            .transcript
                            .push(Said { speaker: Speaker::User, content: vec![Content::Text(problem)] });
                    }
                }
            }
            // Checked before the calls run, since the model would never see their results.
            let max_steps = turn.agent.exposure.max_steps;
            if max_steps != 0 && progress.steps >= max_steps {
                return Err(Failure::new(
                    "STEP_LIMIT",
                    format!("The agent reached its limit of {max_steps} model steps."),
                ));
            }
            output.checkpoint(&progress).await;
        }
    }
}

impl LlmSpec {
    async fn set_up(&self, turn: &Turn, services: &Services) -> Result<(Model, Toolbox, Progress)> {
        let model = Model::load(services, &turn.agent, self.provider, turn.model.as_ref().unwrap_or(&self.model));
        tokio::try_join!(model, Toolbox::load(self, turn, services), Progress::of(turn, services))
    }

    fn worst_step(&self, prompt: &Prompt) -> Usage {
        let output_tokens = self.max_output_tokens.unwrap_or(DEFAULT_MAX_OUTPUT_TOKENS).into();
        Usage { input_tokens: prompt.most_tokens(), output_tokens, ..Usage::default() }
    }

    /// Everything that comes before this task's own messages. It is built afresh for each run, so a document that
    /// was deleted during a pause is gone from it.
    async fn frame(&self, turn: &Turn, host: &Host<'_>, toolbox: &Toolbox, progress: &Progress) -> Result<Prompt> {
        let db = &host.services.db;
        let mut prompt = Prompt::new(self, turn.source, toolbox.definitions());
        prompt.instruct(toolbox.outage_notice());
        if let Some(base_id) = turn.knowledge_base {
            let passages = search::best_passages(db, turn.agent.org_id, base_id, &progress.question()).await?;
            host.output.describe(DOCUMENTS_KEY, json!(search::documents_of(&passages)));
            prompt.instruct(prompt::passages_notice(&passages));
        }
        if !turn.opens_conversation {
            for exchange in conversations::recent_exchanges(db, turn.conversation_id, turn.task_id).await? {
                prompt.recall(&exchange);
            }
        }
        Ok(prompt)
    }
}
