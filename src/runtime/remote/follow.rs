//! Sends a turn to a remote A2A agent once, and follows its task to the end through dropped streams and restarts.

use std::iter::{Chain, Once};
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder, Retryable};
use futures_util::StreamExt;
use uuid::Uuid;

use super::backend::Connection;
use super::card::Interface;
use super::client::{Client, Events, RpcError};
use super::error::{CALLER_ERRORS, RemoteError, outcome_unknown};
use super::relay::Relay;
use super::relay::checkpoint::Checkpoint;
use super::wire::{INTERNAL_ERROR, TASK_NOT_FOUND, UNAVAILABLE};
use super::{endpoint, files};
use crate::base::error::Result;
use crate::base::outbound::{self, HttpError};
use crate::base::secrets::fingerprint;
use crate::features::caller_tokens::Caller;
use crate::features::conversations::aliases;
use crate::model::agent::remote::RemoteSpec;
use crate::model::ids::{AgentId, ConversationId, TaskId};
use crate::protocol::version::Version;
use crate::protocol::{Message, Role, StreamResponse, hitl};
use crate::runtime::output::Output;
use crate::runtime::{AbandonedTask, Ending, Host, Services, Turn};
use crate::store::entity::agent;
use crate::store::retry_in_outage;

/// For an agent whose subscriptions end early, this is how often it is polled.
const RESUBSCRIBE_AFTER: Duration = Duration::from_millis(500);
/// For an agent that may send its task after the final status.
const WAIT_FOR_LAST_EVENT: Duration = Duration::from_secs(1);
/// An agent that does not stream is polled after a tenth of the time so far, up to this.
const LONGEST_POLL_WAIT: Duration = Duration::from_secs(2);

/// The waits before each try to reach the agent again: 100 ms, and then from 250 ms doubling to 8 s.
fn reconnect_backoff() -> Chain<Once<Duration>, ExponentialBackoff> {
    let doubling = ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(6);
    std::iter::once(Duration::from_millis(100)).chain(doubling.build())
}

/// Every run of a turn gives its message the same id, by which a recovered run finds the remote task.
fn message_id(task_id: TaskId, turn: i32) -> String {
    fingerprint(&[task_id.as_bytes(), &turn.to_be_bytes()]).to_string()
}

async fn cached_interface(
    connection: &Connection<'_>,
    agent: &agent::Model,
    services: &Services,
) -> Result<Interface, String> {
    let find = async {
        Box::pin(endpoint::find(connection, connection.backend.protocol_version())).await.map(|found| found.interface)
    };
    let interface = services.remote_interfaces.try_get_with(interface_key(connection, agent), find).await;
    interface.map_err(|result| result.problem().unwrap_or_default().to_owned())
}

fn interface_key(connection: &Connection<'_>, agent: &agent::Model) -> (AgentId, i32, Uuid) {
    (agent.id, agent.version, connection.backend.settings_id)
}

/// The `contextId` to send: the conversation's id, unless the agent has answered with one of its own.
async fn context_id(
    connection: &Connection<'_>,
    conversation_id: ConversationId,
    is_new: bool,
    services: &Services,
) -> Result<String> {
    let alias =
        if is_new { None } else { aliases::get(&services.db, conversation_id, connection.backend.id()).await? };
    Ok(alias.unwrap_or_else(|| conversation_id.to_string()))
}

pub(super) async fn run(
    spec: &RemoteSpec,
    connection: &Connection<'_>,
    caller: Caller,
    turn: &Turn,
    host: &Host<'_>,
) -> Result<Ending, RemoteError> {
    let services = host.services;
    // What interrupted a run may have interrupted its agent too, so a recovered run waits for it to come back.
    let find_interface = || cached_interface(connection, &turn.agent, services);
    let is_recovered = turn.recovered;
    let interface = match find_interface.retry(reconnect_backoff()).when(move |_| is_recovered).await {
        Ok(interface) => interface,
        Err(cause) if is_recovered => return Err(RemoteError::Backend(outcome_unknown(cause))),
        Err(cause) => return Err(RemoteError::backend(cause)),
    };
    // Only now, since the interface is cached for every caller.
    connection.credentials.act_for(caller);
    let client = Client { connection, asks_for_hitl: interface.has_hitl, interface };
    let context_id =
        retry_in_outage(|| context_id(connection, turn.conversation_id, turn.opens_conversation, services)).await?;
    let privacy = connection.privacy(&client.interface.url, Some(files::FileLinks::new(connection, turn, services)));
    let mut relay = Relay::new(spec, turn, host.output, privacy, client.interface.has_hitl)?;
    relay.checkpoint.backend_id.get_or_insert(connection.backend.id());
    let message_id = message_id(turn.task_id, turn.number);

    let mut cause = "the run was interrupted".to_owned();
    let mut ending = None;
    if !turn.recovered {
        let message = outgoing(turn, &relay, message_id.clone(), context_id.clone(), services).await?;
        host.output.note_request();
        let events = client.send(&message, turn.request_metadata_to_pass_on()).await;
        if let Err(RpcError::Transport(error)) = &events {
            host.output.note_request_failed(error);
        }
        let sent = if client.interface.streams {
            relay_stream(events, &mut relay, true).await.map(Some)
        } else {
            relay_reply(events, &mut relay, turn).await
        };
        if sent.is_err() {
            services.remote_interfaces.invalidate(&interface_key(connection, &turn.agent)).await;
        }
        match sent {
            Ok(Some(ended)) => ending = Some(ended),
            Ok(None) => cause = "its task could not be read".to_owned(),
            Err(RpcError::Transport(error @ (HttpError::Broken | HttpError::TimedOut))) => cause = error.to_string(),
            // A proxy's timeout, or a fronted Portico that is shutting down, says nothing of the task.
            Err(error @ (RpcError::Status { status: 502 | 504, .. } | RpcError::Rpc { code: UNAVAILABLE, .. })) => {
                cause = describe_error(&error, &relay)
            }
            Err(error) => return Err(to_remote_error(&error, &relay)),
        }
    }
    let ending = match ending {
        Some(ending) => ending,
        None => find_again(&client, &mut relay, &context_id, &message_id, &cause, host.output).await?,
    };
    if let Some(theirs) = relay.context_for_next_task(&ending).filter(|theirs| *theirs != context_id) {
        let set =
            || aliases::set(&services.db, turn.agent.org_id, turn.conversation_id, connection.backend.id(), &theirs);
        retry_in_outage(set).await?;
    }
    Ok(ending)
}

async fn outgoing(
    turn: &Turn,
    relay: &Relay<'_>,
    message_id: String,
    context_id: String,
    services: &Services,
) -> Result<Message> {
    let mut metadata = turn.metadata_to_pass_on();
    let reply = retry_in_outage(|| relay.reply(&services.db)).await?;
    let extensions = reply.payload.is_some().then(|| vec![hitl::URI.to_owned()]);
    if let Some(payload) = reply.payload {
        metadata.insert(hitl::URI, payload);
    }
    Ok(Message {
        message_id,
        context_id: Some(relay.checkpoint.context_id.clone().unwrap_or(context_id)),
        task_id: relay.checkpoint.task_id.clone(),
        metadata: if metadata.is_empty() { None } else { Some(metadata) },
        extensions,
        ..Message::new(Role::User, reply.parts)
    })
}

/// The error as a cause for the caller. The agent's message is scrubbed before it is shortened, since a cut could leave
/// the start of a secret.
fn describe_error(error: &RpcError, relay: &Relay) -> String {
    match error {
        RpcError::Rpc { code, message } => RpcError::Rpc { code: *code, message: relay.scrub(message) }.to_string(),
        other => other.to_string(),
    }
}

fn to_remote_error(error: &RpcError, relay: &Relay) -> RemoteError {
    let cause = describe_error(error, relay);
    let remote_error = match error {
        RpcError::Rpc { code, .. } if *code != INTERNAL_ERROR => RemoteError::refused(cause),
        RpcError::Status { status, .. } if CALLER_ERRORS.contains(status) => RemoteError::refused(cause),
        RpcError::Status { status: 403, .. } => RemoteError::forbidden(cause),
        _ => RemoteError::backend(cause),
    };
    match error {
        RpcError::Rpc { message: detail, .. } | RpcError::Status { body: detail, .. } => {
            remote_error.with_detail(&relay.scrub(detail))
        }
        RpcError::Transport(_) | RpcError::Malformed => remote_error,
    }
}

/// A stream that ends before its task does counts as broken.
async fn relay_stream(
    events: Result<Events, RpcError>,
    relay: &mut Relay<'_>,
    just_sent: bool,
) -> Result<Ending, RpcError> {
    let mut events = events?;
    loop {
        let item = if relay.is_closing() {
            tokio::time::timeout(WAIT_FOR_LAST_EVENT, events.next()).await.ok().flatten().filter(Result::is_ok)
        } else {
            events.next().await
        };
        let Some(item) = item else { break };
        if let Some(ending) = relay.absorb(item?, just_sent) {
            outbound::drain(events);
            return Ok(ending);
        }
    }
    relay.absorb_end_of_stream().ok_or(HttpError::Broken.into())
}

/// The reply of an agent that does not stream. It gives no ending if the task is still under way.
async fn relay_reply(
    events: Result<Events, RpcError>,
    relay: &mut Relay<'_>,
    turn: &Turn,
) -> Result<Option<Ending>, RpcError> {
    let mut events = events?;
    while let Some(item) = events.next().await {
        // A later turn's message is sent blocking, so a pause in its reply is a new one and not the one that was just
        // answered. It is therefore read like a task that was looked up.
        if let Some(ending) = relay.absorb(item?, turn.number == 1) {
            return Ok(Some(ending));
        }
    }
    Ok(relay.absorb_end_of_stream())
}

/// Follows a task whose stream was lost: looks it up, then subscribes or polls. The backoff starts over each time that
/// the task is found.
async fn find_again(
    client: &Client<'_>,
    relay: &mut Relay<'_>,
    context_id: &str,
    message_id: &str,
    cause: &str,
    output: &Output,
) -> Result<Ending, RemoteError> {
    let began = Instant::now();
    let mut backoff = reconnect_backoff();
    while let Some(wait) = backoff.next() {
        // Without its id the task has to be looked for in a list, which 0.3 does not have.
        if relay.checkpoint.task_id.is_none() && client.interface.wire.version == Version::V03 {
            break;
        }
        tokio::time::sleep(wait).await;
        let task_id = match relay.checkpoint.task_id.clone() {
            Some(task_id) => task_id,
            None => match client.find(context_id, message_id).await {
                Ok(Some(task_id)) => task_id,
                Ok(None) | Err(RpcError::Transport(_) | RpcError::Status { status: 500.., .. }) => continue,
                Err(_) => break,
            },
        };
        let task = match client.get(&task_id).await {
            Ok(task) if relay.is_old_pause(&task.status) => continue,
            Ok(task) => task,
            Err(RpcError::Rpc { code: TASK_NOT_FOUND, .. } | RpcError::Malformed) => break,
            Err(_) => continue,
        };
        // An earlier run's request did reach the agent.
        output.note_request();
        if let Some(ending) = relay.absorb(StreamResponse::Task(task), false) {
            return Ok(ending);
        }
        backoff = reconnect_backoff();
        if !client.interface.streams {
            tokio::time::sleep((began.elapsed() / 10).min(LONGEST_POLL_WAIT)).await;
            continue;
        }
        match relay_stream(client.subscribe(&task_id).await, relay, false).await {
            // 0.3 does not start a subscription with the task, so chunks may have slipped between the two calls.
            Ok(ending)
                if client.interface.wire.version == Version::V03
                    && let Ok(task) = client.get(&task_id).await =>
            {
                return Ok(relay.absorb(StreamResponse::Task(task), false).unwrap_or(ending));
            }
            Ok(ending) => return Ok(ending),
            Err(_) => tokio::time::sleep(RESUBSCRIBE_AFTER).await,
        }
    }
    Err(RemoteError::Backend(outcome_unknown(cause)))
}

/// Cancels the remote task of a task that was cancelled or failed here. Gives false if it should be tried again later.
pub(super) async fn cancel(
    connection: &Connection<'_>,
    task: &AbandonedTask,
    checkpoint: Checkpoint,
    services: &Services,
) -> bool {
    if checkpoint.over {
        return true;
    }
    let Ok(interface) = cached_interface(connection, &task.agent, services).await else { return false };
    let Ok(caller) = Caller::of_conversation(&services.db, &task.agent, task.conversation_id).await else {
        return false;
    };
    if let Some(caller) = caller {
        connection.credentials.act_for(caller);
    }
    let client = Client { connection, interface, asks_for_hitl: false };
    let found = match (checkpoint.task_id, context_id(connection, task.conversation_id, false, services).await) {
        (None, Ok(context_id)) => client.find(&context_id, &message_id(task.task_id, task.turn)).await.ok().flatten(),
        (known, _) => known,
    };
    match found {
        Some(task_id) => {
            matches!(client.cancel(&task_id).await, Ok(()) | Err(RpcError::Rpc { code: -32099..=-32001, .. }))
        }
        None => client.interface.wire.version == Version::V03,
    }
}
