//! Sends a turn to a remote A2A agent once, and follows its task to the end through dropped streams and restarts.

use std::time::{Duration, Instant};

use futures_util::StreamExt;
use uuid::Uuid;

use super::backend::Link;
use super::card::Card;
use super::client::{Client, Events, RpcError};
use super::relay::{Checkpoint, Relay};
use super::wire::{INTERNAL_ERROR, TASK_NOT_FOUND, UNAVAILABLE};
use super::{CALLERS_FAULT, RemoteError, endpoint, files, outcome_unknown};
use crate::base::error::Result;
use crate::base::outbound::{self, HttpError};
use crate::base::secrets::fingerprint;
use crate::features::conversations::aliases;
use crate::model::agent::remote::RemoteSpec;
use crate::model::ids::{AgentId, ConversationId, TaskId};
use crate::protocol::version::Version;
use crate::protocol::{Message, Role, StreamResponse, hitl};
use crate::runtime::output::Output;
use crate::runtime::{AbandonedTask, Ending, Host, Services, Turn};
use crate::store::entity::agent;
use crate::store::retry_in_outage;

/// The waits before each try to find the task again, in milliseconds. They start over whenever it is found.
const BACKOFF_MS: [u64; 7] = [100, 250, 500, 1000, 2000, 4000, 8000];
/// For an agent whose subscriptions end early, this is how often it is polled.
const RESUBSCRIBE_AFTER: Duration = Duration::from_millis(500);
/// For an agent that may send its task after the final status.
const WAIT_FOR_LAST_EVENT: Duration = Duration::from_secs(1);
/// An agent that does not stream is polled after a tenth of the time so far, up to this.
const LONGEST_POLL_WAIT: Duration = Duration::from_secs(2);

/// The same for a turn in every run of it, which is how its task is found again.
fn message_id(task_id: TaskId, turn: i32) -> String {
    fingerprint(&[task_id.as_bytes(), &turn.to_be_bytes()]).to_string()
}

async fn card(link: &Link<'_>, agent: &agent::Model, services: &Services) -> Result<Card, String> {
    let find = async { Box::pin(endpoint::find(link, link.backend.protocol_version())).await.map(|found| found.card) };
    let card = services.remote_cards.try_get_with(card_key(link, agent), find).await;
    card.map_err(|finding| finding.problem().unwrap_or_default().to_owned())
}

fn card_key(link: &Link<'_>, agent: &agent::Model) -> (AgentId, i32, Uuid) {
    (agent.id, agent.version, link.backend.settings_id)
}

/// Our id for the conversation, unless the agent has answered with one of its own.
async fn context_id(
    link: &Link<'_>,
    conversation_id: ConversationId,
    is_new: bool,
    services: &Services,
) -> Result<String> {
    let alias = if is_new { None } else { aliases::get(&services.db, conversation_id, link.backend.id()).await? };
    Ok(alias.unwrap_or_else(|| conversation_id.to_string()))
}

pub(super) async fn run(
    spec: &RemoteSpec,
    link: &Link<'_>,
    turn: &Turn,
    host: &Host<'_>,
) -> Result<Ending, RemoteError> {
    let services = host.services;
    // What interrupted a run may have interrupted its agent too.
    let mut backoff = BACKOFF_MS.into_iter().filter(|_| turn.recovered);
    let card = loop {
        match (card(link, &turn.agent, services).await, backoff.next()) {
            (Ok(card), _) => break card,
            (Err(_), Some(wait)) => tokio::time::sleep(Duration::from_millis(wait)).await,
            (Err(cause), None) if turn.recovered => return Err(RemoteError::Backend(outcome_unknown(cause))),
            (Err(cause), None) => return Err(RemoteError::backend(cause)),
        }
    };
    let client = Client { link, asks_for_hitl: card.has_hitl, card };
    let context_id =
        retry_in_outage(|| context_id(link, turn.conversation_id, turn.opens_conversation, services)).await?;
    let privacy = link.privacy(&client.card.url, Some(files::Links::new(link, turn, services)));
    let mut relay = Relay::new(spec, turn, host.output, privacy, client.card.has_hitl)?;
    relay.place.backend_id.get_or_insert(link.backend.id());
    let message_id = message_id(turn.task_id, turn.number);

    let mut cause = "the run was interrupted".to_owned();
    let mut ending = None;
    if !turn.recovered {
        let message = outgoing(turn, &relay, message_id.clone(), context_id.clone(), services).await?;
        host.output.note_request();
        let events = client.send(&message, turn.request_metadata_to_pass_on()).await;
        if let Err(RpcError::Transport(fault)) = &events {
            host.output.note_fault(fault);
        }
        let sent = if client.card.streams {
            relay_stream(events, &mut relay, true).await.map(Some)
        } else {
            relay_reply(events, &mut relay, turn).await
        };
        if sent.is_err() {
            services.remote_cards.invalidate(&card_key(link, &turn.agent)).await;
        }
        match sent {
            Ok(Some(ended)) => ending = Some(ended),
            Ok(None) => cause = "its task could not be read".to_owned(),
            Err(RpcError::Transport(fault @ (HttpError::Broken | HttpError::TimedOut))) => cause = fault.to_string(),
            // A proxy's timeout, or a fronted Portico that is shutting down, says nothing of the task.
            Err(trouble @ (RpcError::Status { status: 502 | 504, .. } | RpcError::Rpc { code: UNAVAILABLE, .. })) => {
                cause = in_words(&trouble, &relay)
            }
            Err(trouble) => return Err(mishap(&trouble, &relay)),
        }
    }
    let ending = match ending {
        Some(ending) => ending,
        None => find_again(&client, &mut relay, &context_id, &message_id, &cause, host.output).await?,
    };
    if let Some(theirs) = relay.context_for_next_task(&ending).filter(|theirs| *theirs != context_id) {
        let set = || aliases::set(&services.db, turn.agent.org_id, turn.conversation_id, link.backend.id(), &theirs);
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
        context_id: Some(relay.place.context_id.clone().unwrap_or(context_id)),
        task_id: relay.place.task_id.clone(),
        metadata: Some(metadata).filter(|metadata| !metadata.is_empty()),
        extensions,
        ..Message::new(Role::User, reply.parts)
    })
}

/// The agent's message is scrubbed before it is cut short, which would leave the start of a secret.
fn in_words(trouble: &RpcError, relay: &Relay) -> String {
    match trouble {
        RpcError::Rpc { code, message } => RpcError::Rpc { code: *code, message: relay.scrub(message) }.to_string(),
        ours => ours.to_string(),
    }
}

fn mishap(trouble: &RpcError, relay: &Relay) -> RemoteError {
    let cause = in_words(trouble, relay);
    let mishap = match trouble {
        RpcError::Rpc { code, .. } if *code != INTERNAL_ERROR => RemoteError::refused(cause),
        RpcError::Status { status, .. } if CALLERS_FAULT.contains(status) => RemoteError::refused(cause),
        _ => RemoteError::backend(cause),
    };
    match trouble {
        RpcError::Rpc { message: words, .. } | RpcError::Status { words, .. } => {
            mishap.with_detail(&relay.scrub(words))
        }
        RpcError::Transport(_) | RpcError::Rubbish => mishap,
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
        // The answer to a pause is sent blocking, so a pause in its reply is a new one, as in a lookup.
        if let Some(ending) = relay.absorb(item?, turn.number == 1) {
            return Ok(Some(ending));
        }
    }
    Ok(relay.absorb_end_of_stream())
}

async fn find_again(
    client: &Client<'_>,
    relay: &mut Relay<'_>,
    context_id: &str,
    message_id: &str,
    cause: &str,
    output: &Output,
) -> Result<Ending, RemoteError> {
    let began = Instant::now();
    let mut backoff = BACKOFF_MS.into_iter();
    while let Some(wait) =
        backoff.next().filter(|_| relay.place.task_id.is_some() || client.card.wire.version == Version::V1)
    {
        tokio::time::sleep(Duration::from_millis(wait)).await;
        let task_id = match relay.place.task_id.clone() {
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
            Err(RpcError::Rpc { code: TASK_NOT_FOUND, .. } | RpcError::Rubbish) => break,
            Err(_) => continue,
        };
        // An earlier run's request did reach the agent.
        output.note_request();
        if let Some(ending) = relay.absorb(StreamResponse::Task(task), false) {
            return Ok(ending);
        }
        backoff = BACKOFF_MS.into_iter();
        if !client.card.streams {
            tokio::time::sleep((began.elapsed() / 10).min(LONGEST_POLL_WAIT)).await;
            continue;
        }
        match relay_stream(client.subscribe(&task_id).await, relay, false).await {
            // 0.3 does not start a subscription with the task, so chunks may have slipped between the two calls.
            Ok(ending)
                if client.card.wire.version == Version::V03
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

/// Cancels the remote task of one that was cut short. Gives whether that is settled.
pub(super) async fn cancel(link: &Link<'_>, task: &AbandonedTask, place: Checkpoint, services: &Services) -> bool {
    if place.over {
        return true;
    }
    let Ok(card) = card(link, &task.agent, services).await else { return false };
    let client = Client { link, card, asks_for_hitl: false };
    let found = match (place.task_id, context_id(link, task.conversation_id, false, services).await) {
        (None, Ok(context_id)) => client.find(&context_id, &message_id(task.task_id, task.turn)).await.ok().flatten(),
        (known, _) => known,
    };
    match found {
        Some(task_id) => {
            matches!(client.cancel(&task_id).await, Ok(()) | Err(RpcError::Rpc { code: -32099..=-32001, .. }))
        }
        None => client.card.wire.version == Version::V03,
    }
}
