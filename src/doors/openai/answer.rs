//! Folds one turn's events into an assistant's message, and says how the turn ended.

use serde::Serialize;
use utoipa::ToSchema;

use super::completion::{FinishReason, TokenUsage};
use super::error::ApiError;
use super::resume::Paused;
use crate::base::error::Error;
use crate::base::secrets::MasterKey;
use crate::engine::watch::Watch;
use crate::model::event::{Event, RESPONSE, USAGE_KEY, reason_in};
use crate::model::failure::Reason;
use crate::model::ids::TaskId;
use crate::model::snapshot::Snapshot;
use crate::model::state::State;
use crate::protocol::{Artifact, Part, PartContent, text_of};
use crate::runtime::pause;

/// The engine's own notices say to send the same request again, which here would start another task.
const WAITING_FOR_OWNER: &str = "This needs the approval of the agent's owner, and has not been done. Once they have \
                                 decided, reply to this message to carry on.";
const OWNER_HAS_DECIDED: &str = "The agent's owner has decided. Reply to this message to carry on.";

/// What OpenAI's format has no place for.
#[derive(Serialize, ToSchema)]
pub(super) struct TaskFacts {
    #[schema(value_type = Uuid)]
    task_id: TaskId,
    state: State,
    /// Of a task that has paused: `caller` or `owner`.
    #[serde(skip_serializing_if = "Option::is_none")]
    waits_for: Option<&'static str>,
    /// Its `portico/reason`.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// The turn's A2A artifacts, if there is more in them than the answer's text.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<Object>>)]
    artifacts: Option<Vec<Artifact>>,
}

/// A turn that ended with something to say.
pub(super) struct Outcome {
    pub(super) content: String,
    pub(super) finish_reason: FinishReason,
    pub(super) resume_id: Option<String>,
    pub(super) usage: TokenUsage,
    pub(super) facts: TaskFacts,
}

pub(super) struct AnswerReader {
    watch: Watch,
    /// Folded from this turn's events alone, since the caller has been given what earlier turns said.
    turn: Snapshot,
    text: String,
    /// How often the text has been replaced.
    revision: usize,
}

impl AnswerReader {
    pub(super) fn of(watch: Watch) -> Self {
        let mut turn = Snapshot::empty(watch.task_id(), String::new());
        turn.state = watch.task().state;
        Self { watch, turn, text: String::new(), revision: 0 }
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn revision(&self) -> usize {
        self.revision
    }

    /// Waits for more of the turn. Gives false once it has ended.
    pub(super) async fn advance(&mut self, is_streamed: bool) -> Result<bool, ApiError> {
        let events = self.watch.next_events(is_streamed).await.map_err(|error| self.interrupted(error))?;
        let has_events = !events.is_empty();
        for logged in events {
            if let Event::Artifact { artifact, append, .. } = &logged.event
                && artifact.artifact_id == RESPONSE
            {
                if !append {
                    self.text.clear();
                    self.revision += 1;
                }
                self.text += &text_of(&artifact.parts);
            }
            self.turn.apply(logged);
        }
        Ok(has_events && self.turn.state.is_running())
    }

    /// Call it once the turn has ended.
    pub(super) fn finish(self, key: &MasterKey) -> Result<Outcome, ApiError> {
        let Self { watch, turn, text, .. } = self;
        let closing = turn.task.status.message.as_ref();
        let reason = closing.and_then(reason_in);
        let mut facts = TaskFacts::of(&turn);
        facts.reason = reason.as_ref().map(|reason| reason.name().to_owned());
        let finish_reason = match (turn.state, &reason) {
            (State::Completed | State::InputRequired | State::AuthRequired, _) => FinishReason::Stop,
            (State::Failed, Some(Reason::OutputLimit)) => FinishReason::Length,
            (state, reason) => {
                let message = closing.map_or_else(|| format!("The task is {state}."), |why| text_of(&why.parts));
                return Err(ApiError::of_ending(state, reason.as_ref(), message).about_task(&facts));
            }
        };

        let mut content = text;
        let artifacts = turn.task.artifacts.as_deref().unwrap_or_default();
        // A structured answer must stay JSON alone.
        if watch.access().agent.runtime.output_schema().is_none() {
            for artifact in artifacts {
                add_artifact(&mut content, artifact);
            }
        }
        let is_answer_text = |one: &Artifact| one.artifact_id == RESPONSE && one.parts.iter().all(is_text);
        if !artifacts.iter().all(is_answer_text) {
            facts.artifacts = Some(artifacts.to_vec());
        }
        let mut resume_id = None;
        if turn.state.is_paused() {
            let for_owner = closing.is_some_and(pause::is_for_owner);
            match closing {
                Some(notice) if pause::is_decided(notice) => add_paragraph(&mut content, OWNER_HAS_DECIDED),
                _ if for_owner => add_paragraph(&mut content, WAITING_FOR_OWNER),
                Some(question) => add_parts(&mut content, &question.parts),
                None => {}
            }
            facts.waits_for = Some(if for_owner { "owner" } else { "caller" });
            let number = watch.requests().count() + turn.requests().count();
            resume_id = Some(Paused { task_id: turn.id, turn: number, for_owner }.seal(key, watch.access()));
        }
        Ok(Outcome { content, finish_reason, resume_id, usage: usage(watch.task(), &turn), facts })
    }

    /// The task goes on, though its caller can no longer be told of it.
    fn interrupted(&self, error: Error) -> ApiError {
        ApiError::from(error).about_task(&TaskFacts::of(&self.turn))
    }
}

impl TaskFacts {
    fn of(turn: &Snapshot) -> Self {
        Self { task_id: turn.id, state: turn.state, waits_for: None, reason: None, artifacts: None }
    }
}

/// A task reports the tokens of all of its turns.
fn usage(before: &Snapshot, after: &Snapshot) -> TokenUsage {
    let count = |task: &Snapshot, name| task.task.metadata.as_ref()?.get(USAGE_KEY).get(name).as_i64();
    let of_turn = |name| (count(after, name).unwrap_or(0) - count(before, name).unwrap_or(0)).max(0);
    TokenUsage::of(of_turn("inputTokens"), of_turn("outputTokens"))
}

fn is_text(part: &Part) -> bool {
    part.as_text().is_some()
}

/// A chat shows only a message's content, so reports and files are written into it.
fn add_artifact(content: &mut String, artifact: &Artifact) {
    // The answer's own text is there already.
    if artifact.artifact_id == RESPONSE {
        let has_text = !content.trim().is_empty();
        return add_attachments(content, &artifact.parts, has_text);
    }
    if let Some(name) = &artifact.name {
        add_paragraph(content, &format!("## {name}"));
    }
    add_parts(content, &artifact.parts);
}

fn add_parts(content: &mut String, parts: &[Part]) {
    let text = text_of(parts);
    add_paragraph(content, &text);
    add_attachments(content, parts, !text.trim().is_empty());
}

/// Data beside text is for programs, and is left to `portico.artifacts`.
fn add_attachments(content: &mut String, parts: &[Part], has_text: bool) {
    for part in parts {
        let name = part.filename.as_deref().unwrap_or("file");
        match &part.content {
            PartContent::Url(url) => add_paragraph(content, &format!("[{name}]({url})")),
            PartContent::Raw(_) => add_paragraph(content, &format!("(The file {name:?} is in `portico.artifacts`.)")),
            PartContent::Data(data) if !has_text => add_paragraph(content, data.text()),
            PartContent::Data(_) | PartContent::Text(_) => {}
        }
    }
}

fn add_paragraph(content: &mut String, paragraph: &str) {
    if !content.is_empty() && !paragraph.is_empty() {
        content.push_str("\n\n");
    }
    content.push_str(paragraph);
}
