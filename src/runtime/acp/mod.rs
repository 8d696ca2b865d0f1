//! Drives a coding agent over the Agent Client Protocol. Its process lives on one replica, which takes over the
//! conversation's turns. A task fails if that replica is lost.

pub(crate) mod erasure;
mod permission;
pub(crate) mod pool;
mod process;
mod sandbox;
mod strays;
mod tool_calls;
mod updates;

use std::path::Path;
use std::time::Duration;

use agent_client_protocol::v1::schema::{ContentBlock, StopReason};
use async_trait::async_trait;

use self::permission::PendingPermission;
use self::pool::Parked;
use self::process::{Event, Process};
use self::tool_calls::ToolCalls;
use self::updates::Updates;
use super::{Ending, Host, Runtime, Turn};
use crate::base::error::{Error, Result};
use crate::base::json;
use crate::base::redact::Redactor;
use crate::base::secrets::fingerprint;
use crate::features::catalog::AcpCommand;
use crate::features::conversations::{self, aliases};
use crate::model::agent::spec::AcpSpec;
use crate::model::failure::{Failure, Reason};
use crate::model::state::State;
use crate::protocol::{Message, Part, PartContent, Role, media};
use crate::store::retry_in_outage;

const START_TIMEOUT: Duration = Duration::from_secs(60);
/// How long the replica that has a turn's process gets to take the turn over. The wait is longer for a paused task,
/// which fails without its process, than for a new one, which can start another.
const WAIT_FOR_PARKED: Duration = Duration::from_secs(5);
const WAIT_FOR_IDLE: Duration = Duration::from_secs(2);
const MAX_TURN_BYTES: usize = 32 << 20;
/// Shorter values in an environment are settings, and masking them would mangle the answer.
const SHORTEST_SECRET: usize = 16;
const FILES_LOST: &str = "This conversation's earlier files are on another server, or have aged out. \
                          The coding agent starts in an empty directory.";

fn failed(cause: &str) -> Failure {
    Failure::new(Reason::AgentProcessError, format!("The coding agent {cause}."))
}

#[async_trait]
impl Runtime for AcpSpec {
    fn input_modes(&self) -> &'static [&'static str] {
        &["text/plain", "text/*", "application/json"]
    }

    fn output_modes(&self) -> &'static [&'static str] {
        &["text/plain"]
    }

    async fn run(&self, turn: &Turn, host: &Host<'_>) -> Result<Ending, Failure> {
        let catalog = host.services.catalog.current();
        let pool = &host.services.acp;
        let command = catalog.command(&self.command, turn.agent.org_id).map_err(|_| failed("is no longer offered"))?;
        let lost = || {
            Failure::new(
                Reason::OutcomeUnknown,
                "The coding agent's process was lost. What it had done by then is unknown.",
            )
        };
        if turn.recovered {
            return Err(lost());
        }
        let pending = turn.checkpoint.as_deref().map(serde_json::from_str::<Option<PendingPermission>>).transpose();
        let (process, calls) = match pending.map_err(Error::from)?.flatten() {
            Some(pending) => {
                let Some(Parked { process, permission, calls, .. }) = pool.take_parked(turn.task_id) else {
                    host.output.offer_turn(&pending, WAIT_FOR_PARKED).await;
                    return Err(lost());
                };
                host.output.keep_answer();
                let allowed = retry_in_outage(|| pending.is_approved(turn, &host.services.db)).await?;
                // The commit proves that the task has not been cancelled meanwhile.
                host.output.checkpoint(&pending).await;
                permission.answer(allowed);
                (process, calls)
            }
            None => {
                let process = self.process(command, turn, host).await?;
                process.prompt(prompt_of(&turn.parts_to_pass_on())?).await;
                (process, ToolCalls::default())
            }
        };
        host.output.note_request();
        let secrets = command
            .env
            .values()
            .map(|value| value.expose())
            .filter(|value| value.len() >= SHORTEST_SECRET && !value.starts_with('/'));
        let updates = Updates::new(calls, Redactor::new(secrets), host.output, turn.shows_tool_calls());
        self.follow(process, updates, turn, host).await
    }
}

impl AcpSpec {
    async fn process(&self, command: &AcpCommand, turn: &Turn, host: &Host<'_>) -> Result<Process, Failure> {
        let db = &host.services.db;
        let pool = &host.services.acp;
        let backend = fingerprint(&[self.command.as_bytes()]);
        retry_in_outage(|| erasure::remove_erased(pool, db, vec![turn.conversation_id])).await?;
        if let Some(mut process) = pool.take_idle(turn.conversation_id, &self.command) {
            while process.events.try_recv().is_ok() {}
            return Ok(process);
        }
        // If the conversation's last turn ended well and lately, another replica may still have its process. That
        // replica is offered this turn before a new process is started.
        let was_offered = turn.checkpoint.is_some();
        let answered_lately = || conversations::answered_within(db, turn.conversation_id, pool::KEEP_IDLE_FOR);
        if !was_offered && retry_in_outage(answered_lately).await? {
            host.output.offer_turn(&None::<PendingPermission>, WAIT_FOR_IDLE).await;
        }
        let earlier_session = retry_in_outage(|| aliases::get(db, turn.conversation_id, backend)).await?;
        let slot = pool
            .slot(turn.agent.org_id)
            .await
            .ok_or_else(|| failed("cannot start, because this server runs as many as it may"))?;
        let has_lost_files = earlier_session.is_some() && !sandbox::home_of(&pool.root, turn.conversation_id).exists();
        if has_lost_files {
            host.output.progress(Message::new(Role::Agent, vec![Part::text(FILES_LOST)]));
        }
        let catalog = host.services.catalog.current();
        let private: Vec<&Path> = pool.private_paths().chain(catalog.token_files()).collect();
        let started = sandbox::command(command, &pool.root, &private, turn.conversation_id)
            .and_then(|(command, home)| Ok(Process::start(command, home, earlier_session, slot)?));
        let mut process = started.map_err(|error| {
            let hint = "it runs as another user under root, and otherwise needs bubblewrap";
            tracing::error!(command = self.command, error = format!("{error:#}"), hint, "cannot start a coding agent");
            failed("could not be started")
        })?;
        let opened = async {
            loop {
                if let Event::Opened(session) = process.events.recv().await? {
                    return Some(session);
                }
            }
        };
        let session = tokio::time::timeout(START_TIMEOUT, opened)
            .await
            .ok()
            .flatten()
            .ok_or_else(|| failed("did not open a session"))?;
        retry_in_outage(|| aliases::set(db, turn.agent.org_id, turn.conversation_id, backend, &session)).await?;
        Ok(process)
    }

    async fn follow(
        &self,
        mut process: Process,
        mut updates: Updates<'_>,
        turn: &Turn,
        host: &Host<'_>,
    ) -> Result<Ending, Failure> {
        let pool = &host.services.acp;
        let rules = turn.agent.guardrails.rules()?;
        let mut bytes = 0;
        let stop_reason = loop {
            match process.events.recv().await.ok_or_else(|| failed("stopped before it had answered"))? {
                Event::Update(update) => {
                    bytes += json::text(&update).len();
                    if bytes > MAX_TURN_BYTES {
                        return Err(failed("wrote more than the limit of 32 MiB in one turn"));
                    }
                    updates.relay(*update);
                }
                Event::Permission(permission) => {
                    let call = updates.merge_call((*permission.tool_call).clone());
                    match permission::decide(call, &self.command, &rules, turn) {
                        Ok(allowed) => permission.answer(allowed),
                        Err(pause) => {
                            let calls = std::mem::take(&mut updates.calls);
                            let parked = Parked { conversation_id: turn.conversation_id, process, permission, calls };
                            if !pool.park(turn.task_id, parked) {
                                return Err(failed(
                                    "needs an approval, and too many of its organization's are waiting already",
                                ));
                            }
                            return Ok(Ending::InputRequired(pause));
                        }
                    }
                }
                Event::Stopped(reason) => {
                    break reason.ok_or_else(|| failed("stopped before it had answered, or answered with an error"))?;
                }
                Event::Opened(_) => {}
            }
        };
        pool.put_idle(turn.conversation_id, &self.command, process);
        match stop_reason {
            StopReason::EndTurn => Ok(Ending::Completed),
            StopReason::MaxTokens => Err(Failure::cut_off("the coding agent reached its limit of tokens")),
            StopReason::MaxTurnRequests => Err(Failure::cut_off("the coding agent reached its limit of model steps")),
            StopReason::Refusal => Ok(Ending::Stopped { state: State::Rejected, why: failed("refused the request") }),
            StopReason::Cancelled => {
                Ok(Ending::Stopped { state: State::Canceled, why: failed("cancelled the request") })
            }
            _ => Err(failed("stopped for a reason that Portico does not know")),
        }
    }
}

/// Every agent takes text, so each part goes as text.
fn prompt_of(parts: &[Part]) -> Result<Vec<ContentBlock>> {
    let block = |(index, part): (usize, &Part)| {
        let text = match &part.content {
            PartContent::Text(text) | PartContent::Url(text) => text.clone(),
            PartContent::Data(data) => data.to_string(),
            PartContent::Raw(bytes) => media::text_file(part, bytes, &format!("message.parts[{index}]"))?,
        };
        Ok(ContentBlock::from(text))
    };
    parts.iter().enumerate().map(block).collect()
}
