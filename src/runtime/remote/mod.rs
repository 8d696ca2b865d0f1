//! Fronts an agent that runs elsewhere, in A2A or in the simple task dialect.
//!
//! Once a turn's start is committed, its message may have been sent. A recovered run therefore never sends: it looks for
//! the task that the message made, or fails.

pub(super) mod backend;
pub mod breaker;
pub(crate) mod card;
pub(crate) mod client;
mod endpoint;
mod error;
pub(crate) mod files;
mod follow;
mod interrupts;
pub mod privacy;
pub(crate) mod probe;
pub mod reducer;
mod relay;
mod rest_v03;
pub(crate) mod simple;
pub(crate) mod skills;
mod wire;

use std::time::{Duration, Instant};

use async_trait::async_trait;
use backon::{ConstantBuilder, Retryable};

use self::backend::{Backend, Connection};
use self::breaker::ProbePermit;
use self::error::RemoteError;
use self::relay::checkpoint::Checkpoint;
use super::{AbandonedTask, Ending, Host, Runtime, Services, Turn};
use crate::base::error::{Code, Error, Result};
use crate::features::caller_tokens::Caller;
use crate::model::agent::remote::{Dialect, RemoteSpec};
use crate::model::failure::{Failure, Reason};
use crate::model::ids::ConversationId;
use crate::protocol::media;
use crate::store::entity::agent;
use crate::store::retry_in_outage;

const WAIT_FOR_TOKEN: Duration = Duration::from_secs(15 * 60);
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
        if let Ok(backend) = Backend::of(self, &agent.into(), services) {
            backend.note(false);
        }
    }

    fn works_elsewhere(&self) -> bool {
        self.dialect != Some(Dialect::Task)
    }

    async fn run(&self, turn: &Turn, host: &Host<'_>) -> Result<Ending, Failure> {
        let backend = Backend::of(self, &(&*turn.agent).into(), host.services)?;
        let connection = wait_for_token(&backend, turn.conversation_id).await?;
        let outcome = call(self, &connection, turn, host).await;
        match &outcome {
            Err(RemoteError::Backend(_)) => backend.note(false),
            Ok(_) | Err(RemoteError::Refused(_)) => backend.note(true),
            Err(RemoteError::Internal(_)) => {}
        }
        outcome.map_err(RemoteError::into_failure)
    }

    async fn abandon(&self, task: &AbandonedTask, services: &Services) -> bool {
        let checkpoint = Checkpoint::read(task.checkpoint.as_deref()).unwrap_or_default();
        let agent_ref = (&task.agent).into();
        let original = checkpoint.backend_id.and_then(|id| Backend::as_it_was(id, self, &agent_ref, services));
        let Some(backend) = original.or_else(|| Backend::of(self, &agent_ref, services).ok()) else { return true };
        match backend.connect(task.conversation_id).await {
            Some(connection) => {
                backend.dialect == Dialect::Task || follow::cancel(&connection, task, checkpoint, services).await
            }
            None => false,
        }
    }
}

async fn call(
    spec: &RemoteSpec,
    connection: &Connection<'_>,
    turn: &Turn,
    host: &Host<'_>,
) -> Result<Ending, RemoteError> {
    // A recovered run has a task to find, and keeps trying as it would for any other failure.
    if !turn.recovered {
        connection.credentials.get_ready().await.map_err(RemoteError::no_token)?;
    }
    let caller = retry_in_outage(|| Caller::of(&host.services.db, &turn.agent, turn.caller_id)).await?;
    let outcome = match connection.backend.dialect {
        Dialect::A2a => follow::run(spec, connection, caller, turn, host).await,
        Dialect::Task => {
            connection.credentials.act_for(caller);
            simple::run(connection, turn, host.output).await
        }
    };
    match (outcome, connection.credentials.failure()) {
        (Err(RemoteError::Backend(failure)), Some(cause)) if failure.reason == Reason::RemoteError => {
            Err(RemoteError::no_token(cause))
        }
        (outcome, _) => outcome,
    }
}

/// A token's file can be missing for a while, as when it is being rotated.
async fn wait_for_token(backend: &Backend, session: ConversationId) -> Result<Connection<'_>, Failure> {
    let deadline = Instant::now() + WAIT_FOR_TOKEN;
    let connect = || async move { backend.connect(session).await.ok_or(()) };
    let backoff = ConstantBuilder::new().with_delay(TOKEN_RETRY_EVERY).without_max_times();
    let connected = connect.retry(backoff).when(move |_| Instant::now() < deadline).await;
    connected.map_err(|()| {
        Failure::new(Reason::TokenUnreadable, "The token for the remote agent could not be read for 15 minutes.")
    })
}
