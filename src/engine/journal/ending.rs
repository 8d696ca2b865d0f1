//! Turns a runtime's ending into the turn's last event, and commits it.

use super::{CommitOptions, Journal, RunStopped};
use crate::base::json::RawJson;
use crate::base::telemetry::traces;
use crate::engine::record::OwnerWait;
use crate::engine::send::parts_digest;
use crate::model::event::{Event, Logged, REPLIED_KEY, RESPONSE};
use crate::model::failure::{Failure, Reason};
use crate::model::state::State;
use crate::protocol::{Message, Part, Role};
use crate::runtime::Ending;
use crate::runtime::pause::{self, Pause};

impl Journal<'_> {
    pub(super) async fn finish(&mut self, ending: Result<Ending, Failure>) -> Result<(), RunStopped> {
        let mut options = CommitOptions::default();
        let mut last = match ending {
            Ok(Ending::Stopped { state, why }) => Event::ended(state, &why),
            Ok(Ending::Completed | Ending::Replied) if self.has_nothing_to_show() => {
                self.add_to_answer(Vec::new(), true);
                Event::ended(
                    State::Completed,
                    &Failure::new(Reason::EmptyAnswer, "The agent finished without an answer."),
                )
            }
            Ok(ending @ (Ending::Completed | Ending::Replied)) => {
                if matches!(ending, Ending::Replied) {
                    self.task_metadata.insert(REPLIED_KEY, RawJson::of(&true));
                }
                self.add_to_answer(Vec::new(), true);
                let message = if self.config.answer_in_status { Some(self.whole_answer()) } else { None };
                Event::status(State::Completed, message)
            }
            Ok(Ending::InputRequired(pause)) => {
                let Pause { message, checkpoint, transcript_entry, approvals } = *pause;
                if pause::is_for_owner(&message) {
                    let resend_digests = self.snapshot.requests().map(|request| parts_digest(&request.parts)).collect();
                    options.owner_wait = Some(OwnerWait { approvals, resend_digests });
                }
                options.checkpoint = Some(checkpoint);
                options.transcript_entry = transcript_entry;
                Event::status(State::InputRequired, Some(message))
            }
            Err(failure) => {
                tracing::info!(reason = failure.reason.name(), "task failed");
                traces::note_failure(&opentelemetry::Context::current(), failure.reason.name());
                Event::ended(State::Failed, &failure)
            }
        };
        if let Event::Status { metadata, .. } = &mut last {
            *metadata = std::mem::take(&mut self.task_metadata);
        }
        self.pending.push(last);
        self.commit(options).await.map(drop)
    }

    fn has_nothing_to_show(&self) -> bool {
        let pending = self.pending.iter().filter_map(|event| match event {
            Event::Artifact { artifact, .. } => Some(artifact),
            _ => None,
        });
        // A run that has written no answer is about to replace whatever an earlier one wrote.
        let stored = self.snapshot.task.artifacts.iter().flatten();
        let kept = stored.filter(|artifact| self.has_begun_answer || artifact.artifact_id != RESPONSE);
        let is_blank = |part: &Part| part.as_text().is_some_and(|text| text.trim().is_empty());
        pending.chain(kept).flat_map(|artifact| &artifact.parts).all(is_blank)
    }

    fn whole_answer(&self) -> Message {
        let pending = self.pending.iter().map(|event| Logged { seq: 0, event: event.clone() });
        Message::new(Role::Agent, self.snapshot.clone().with(pending).answer().to_vec())
    }
}
