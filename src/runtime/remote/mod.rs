//! Fronts an agent that runs elsewhere, in A2A or in the simple task dialect.
//!
//! The commit that starts a turn is also the record that its message may have gone out. A recovered run therefore
//! never sends: it looks for the task that the message made, or fails.

pub mod backend;
pub mod breaker;
pub mod card;
pub mod client;
mod endpoint;
pub mod files;
mod follow;
mod interrupts;
pub mod probe;
pub mod reducer;
mod relay;
mod rest_v03;
pub mod simple;
pub mod skills;
pub mod wire;

use std::time::{Duration, Instant};

use async_trait::async_trait;

use self::backend::{Backend, Link};
use self::breaker::ProbePermit;
use self::relay::Checkpoint;
use super::{AbandonedTask, Ending, Host, Runtime, Services, Turn};
use crate::base::error::{Code, Error, Result};
use crate::model::agent::remote::{Dialect, RemoteSpec};
use crate::model::failure::{Failure, Reason};
use crate::model::ids::ConversationId;
use crate::protocol::media;
use crate::store::entity::agent;

/// One caller's bad, large or hurried requests must not open the circuit for everyone.
const CALLERS_FAULT: [u16; 5] = [400, 409, 413, 422, 429];
const TOKEN_PATIENCE: Duration = Duration::from_secs(15 * 60);
const TOKEN_RETRY_EVERY: Duration = Duration::from_secs(2);

#[async_trait]
impl Runtime for RemoteSpec {
    fn input_modes(&self) -> &'static [&'static str] {
        if self.dialect == Some(Dialect::Task) { simple::MODES } else { media::ANYTHING }
    }

    fn output_modes(&self) -> &'static [&'static str] {
        self.input_modes()
    }

    fn check_available(&self, agent: &agent::Model, services: &Services) -> Result<Option<ProbePermit>> {
        let unavailable = |message: &str| Error::new(Code::BackendUnavailable, message);
        let backend = Backend::of(self, &agent.into(), services);
        let backend = backend.map_err(|_| {
            unavailable("The agent's backend is no longer offered.").retry_after(Duration::from_secs(60))
        })?;
        ProbePermit::of(backend.breaker)
            .map(Some)
            .map_err(|wait| unavailable("The remote agent is failing, so calls to it are paused.").retry_after(wait))
    }

    fn note_timeout(&self, agent: &agent::Model, services: &Services) {
        Backend::of(self, &agent.into(), services).iter().for_each(|backend| backend.note(false));
    }

    fn works_elsewhere(&self) -> bool {
        self.dialect != Some(Dialect::Task)
    }

    async fn run(&self, turn: &Turn, host: &Host<'_>) -> Result<Ending, Failure> {
        let backend = Backend::of(self, &(&*turn.agent).into(), host.services)?;
        let link = wait_for_token(&backend, turn.conversation_id).await?;
        let outcome = match backend.dialect {
            Dialect::A2a => follow::run(self, &link, turn, host).await,
            Dialect::Task => simple::run(&link, turn, host.output).await,
        };
        match &outcome {
            Err(RemoteError::Backend(_)) => backend.note(false),
            Ok(_) | Err(RemoteError::Refused(_)) => backend.note(true),
            Err(RemoteError::Ours(_)) => {}
        }
        outcome.map_err(
            |(RemoteError::Backend(failure) | RemoteError::Refused(failure) | RemoteError::Ours(failure))| failure,
        )
    }

    async fn abandon(&self, task: &AbandonedTask, services: &Services) -> bool {
        let place = Checkpoint::read(task.checkpoint.as_deref()).unwrap_or_default();
        let owner = (&task.agent).into();
        let holder = place.backend_id.and_then(|id| Backend::as_it_was(id, self, &owner, services));
        let Some(backend) = holder.or_else(|| Backend::of(self, &owner, services).ok()) else { return true };
        match backend.link(task.conversation_id).await {
            Some(link) => backend.dialect == Dialect::Task || follow::cancel(&link, task, place, services).await,
            None => false,
        }
    }
}

/// A failure, by whose fault it was. Only the backend's own count toward opening its circuit.
enum RemoteError {
    Backend(Failure),
    Refused(Failure),
    Ours(Failure),
}

impl RemoteError {
    fn backend(cause: impl std::fmt::Display) -> Self {
        Self::Backend(Failure::new(Reason::RemoteError, format!("The remote agent failed: {cause}.")))
    }

    fn refused(cause: impl std::fmt::Display) -> Self {
        Self::Refused(Failure::new(Reason::RemoteRefused, format!("The remote agent refused the request: {cause}.")))
    }

    fn with_detail(self, words: &str) -> Self {
        match self {
            Self::Backend(failure) => Self::Backend(failure.with_detail(words)),
            Self::Refused(failure) => Self::Refused(failure.with_detail(words)),
            Self::Ours(failure) => Self::Ours(failure.with_detail(words)),
        }
    }
}

impl From<Error> for RemoteError {
    fn from(error: Error) -> Self {
        Self::Ours(error.into())
    }
}

fn outcome_unknown(cause: impl std::fmt::Display) -> Failure {
    let message = format!(
        "Contact with the remote agent was lost: {cause}. The outcome is unknown, so the request was not sent again."
    );
    Failure::new(Reason::OutcomeUnknown, message)
}

async fn wait_for_token(backend: &Backend, session: ConversationId) -> Result<Link<'_>, Failure> {
    let deadline = Instant::now() + TOKEN_PATIENCE;
    loop {
        match backend.link(session).await {
            Some(link) => return Ok(link),
            None if Instant::now() < deadline => tokio::time::sleep(TOKEN_RETRY_EVERY).await,
            None => {
                return Err(Failure::new(
                    Reason::TokenUnreadable,
                    "The token for the remote agent could not be read for 15 minutes.",
                ));
            }
        }
    }
}
