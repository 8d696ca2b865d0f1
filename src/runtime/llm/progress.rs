//! How far a task has got. This is its checkpoint: a run that is recovered or resumed starts from it.

use serde::{Deserialize, Serialize};

use super::attempt::BETWEEN_MESSAGES;
use super::prompt::{self, ChatMessage, Content, Speaker};
use super::step::Step;
use super::tools::call::Call;
use super::tools::{Toolbox, pauses};
use crate::base::error::Result;
use crate::runtime::output::Output;
use crate::runtime::{Services, Turn};

#[derive(Default, Serialize, Deserialize)]
pub struct Progress {
    /// The turn that the counts and the answer belong to.
    turn: i32,
    pub steps: u32,
    pub tool_calls: u32,
    pub schema_retries: u32,
    /// The text of this turn's finished steps.
    pub answer: String,
    /// The task's messages so far, from the caller's first.
    pub transcript: Vec<ChatMessage>,
    /// The last step's calls, until every one has its result.
    pub calls: Vec<Call>,
}

impl Progress {
    pub async fn of(turn: &Turn, services: &Services) -> Result<Self> {
        let Some(checkpoint) = &turn.checkpoint else {
            prompt::check_links(&turn.message.parts, &services.outbound).await?;
            let transcript = ChatMessage::of(Speaker::User, &turn.message.parts)?.into_iter().collect();
            return Ok(Self { turn: turn.number, transcript, ..Self::default() });
        };
        let stored: Self = serde_json::from_str(checkpoint)?;
        if stored.turn == turn.number {
            return Ok(stored);
        }
        let Self { transcript, mut calls, .. } = stored;
        pauses::take_reply(&mut calls, &turn.message);
        Ok(Self { turn: turn.number, transcript, calls, ..Self::default() })
    }

    /// The text that the caller began with.
    pub fn question(&self) -> String {
        let content = self.transcript.first().into_iter().flat_map(|said| &said.content);
        content.filter_map(Content::as_text).collect::<Vec<_>>().join("\n")
    }

    /// Whether the last message asks again for an answer that fits the schema.
    pub fn is_asking_again(&self) -> bool {
        let last = self.transcript.last().and_then(|said| said.content.first());
        self.schema_retries > 0 && matches!(last, Some(Content::Text(_)))
    }

    pub fn note_step(&mut self, step: &mut Step, toolbox: &Toolbox, turn: &Turn, output: &Output) {
        let reply = &mut step.reply;
        self.steps += 1;
        if !reply.text.is_empty() {
            self.answer.extend([if self.answer.is_empty() { "" } else { BETWEEN_MESSAGES }, &reply.text]);
        }
        let requests: Vec<Content>;
        (self.calls, requests) = toolbox.plan(&reply.calls, &self.transcript, self.tool_calls, turn);
        self.calls.iter().for_each(|call| call.announce(turn, output));
        let text = Some(reply.text.clone()).filter(|text| !text.trim().is_empty()).map(Content::Text);
        let content: Vec<Content> = text.into_iter().chain(requests).collect();
        if !content.is_empty() {
            let (author, reasoning) = (Some(step.author), reply.reasoning.take());
            self.transcript.push(ChatMessage { speaker: Speaker::Assistant, content, author, reasoning });
        }
    }
}
