//! One coding agent's process and its one session, driven over stdio.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    CancelNotification, ContentBlock, InitializeRequest, LoadSessionRequest, NewSessionRequest, PermissionOptionKind,
    PromptRequest, RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
    SelectedPermissionOutcome, SessionNotification, SessionUpdate, StopReason, ToolCallUpdate,
};
use agent_client_protocol::{Agent, Client, Lines, on_receive_notification, on_receive_request};
use futures_util::{SinkExt, TryStreamExt};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::process::Command;
use tokio::sync::mpsc;
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::pool::Slot;
use super::strays::InUse;
use crate::base::json::numbers;
use crate::model::ids::OrgId;

const MAX_LINE_BYTES: usize = 8 << 20;
const MAX_OUTPUT_BYTES: usize = 256 << 20;
/// Between `session/cancel` and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);

pub(crate) enum Event {
    /// The session's id. Updates before it are the replay of a loaded session.
    Opened(String),
    Update(Box<SessionUpdate>),
    Permission(Permission),
    /// The prompt's `stopReason`, or `None` if the agent answered with an error or died.
    Stopped(Option<StopReason>),
}

pub(crate) struct Permission {
    pub(crate) tool_call: Box<ToolCallUpdate>,
    reply: Option<Box<dyn FnOnce(Option<bool>) + Send>>,
}

impl Permission {
    pub(crate) fn answer(mut self, allowed: bool) {
        if let Some(reply) = self.reply.take() {
            reply(Some(allowed));
        }
    }
}

/// The protocol wants a request that is given up answered as cancelled.
impl Drop for Permission {
    fn drop(&mut self) {
        if let Some(reply) = self.reply.take() {
            reply(None);
        }
    }
}

/// Dropping it cancels the prompt, and then kills the process and all that it started.
pub(crate) struct Process {
    pub(crate) events: mpsc::Receiver<Event>,
    pub(crate) org_id: OrgId,
    pub(super) last_used: Instant,
    prompts: mpsc::Sender<Vec<ContentBlock>>,
    _stop: DropGuard,
}

impl Process {
    pub(crate) fn start(
        mut command: Command,
        home: PathBuf,
        earlier_session: Option<String>,
        slot: Slot,
    ) -> std::io::Result<Self> {
        let in_use = InUse::mark(&home)?;
        let org_id = slot.org_id;
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or(std::io::ErrorKind::BrokenPipe)?;
        let group = Group(child.id().map(|id| Pid::from_raw(id as i32)));
        let ended = CancellationToken::new();
        let mut read_bytes = 0;
        let at_end_of_output = ended.clone().drop_guard();
        let lines =
            FramedRead::new(output, LinesCodec::new_with_max_length(MAX_LINE_BYTES)).map_err(std::io::Error::other);
        let lines = lines.and_then(move |line| {
            let _held_by_the_stream = &at_end_of_output;
            read_bytes += line.len();
            std::future::ready(if read_bytes > MAX_OUTPUT_BYTES {
                Err(std::io::ErrorKind::QuotaExceeded.into())
            } else {
                // The library would round a long number in a tool's arguments, so it gets its digits as a string.
                Ok(numbers::quote_long(&line, &["rawInput"]).into_owned())
            })
        });
        let transport = Lines::new(
            SinkExt::<String>::sink_map_err(FramedWrite::new(input, LinesCodec::new()), std::io::Error::other),
            lines,
        );

        let (sender, events) = mpsc::channel(256);
        let (prompts, to_send) = mpsc::channel(1);
        let stop = CancellationToken::new();
        let session =
            Session { home, earlier: earlier_session, events: sender.clone(), prompts: to_send, stop: stop.clone() };
        let updates = sender.clone();
        let requests = sender;
        let stopped = stop.clone();
        let client = Client
            .v1()
            .on_receive_notification(
                async move |notification: SessionNotification, _| {
                    updates.send(Event::Update(Box::new(notification.update))).await.ok();
                    Ok(())
                },
                on_receive_notification!(),
            )
            .on_receive_request(
                async move |request: RequestPermissionRequest, responder, _| {
                    let tool_call = Box::new(request.tool_call.clone());
                    let reply = Box::new(move |allowed| drop(responder.respond(choose(&request, allowed))));
                    requests.send(Event::Permission(Permission { tool_call, reply: Some(reply) })).await.ok();
                    Ok(())
                },
                on_receive_request!(),
            );
        tokio::spawn(async move {
            let over = async {
                tokio::select! { () = stopped.cancelled() => {}, () = ended.cancelled() => {} }
                tokio::time::sleep(GRACE).await;
            };
            tokio::select! {
                _ = client.connect_with(transport, async |connection| session.serve(connection).await) => {}
                () = over => {}
            }
            drop(group);
            child.wait().await.ok();
            tokio::task::spawn_blocking(|| in_use.release()).await.ok();
            drop(slot);
        });
        Ok(Self { events, org_id, last_used: Instant::now(), prompts, _stop: stop.drop_guard() })
    }

    pub(super) fn is_alive(&self) -> bool {
        !self.events.is_closed()
    }

    pub(crate) async fn prompt(&self, blocks: Vec<ContentBlock>) {
        self.prompts.send(blocks).await.ok();
    }
}

/// Kills the agent's process group when dropped. That happens before its leader is reaped, so the id cannot have been
/// reused.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            killpg(group, Signal::SIGKILL).ok();
        }
    }
}

/// Picks the option that answers a permission request. It is never an "always" option, since an approval covers one
/// call.
fn choose(request: &RequestPermissionRequest, allowed: Option<bool>) -> RequestPermissionResponse {
    let wanted =
        allowed.map(|allowed| if allowed { PermissionOptionKind::AllowOnce } else { PermissionOptionKind::RejectOnce });
    let option =
        request.options.iter().find(|option| Some(option.kind) == wanted).map(|option| option.option_id.clone());
    let selected = option.map(|option| RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option)));
    RequestPermissionResponse::new(selected.unwrap_or(RequestPermissionOutcome::Cancelled))
}

struct Session {
    home: PathBuf,
    earlier: Option<String>,
    events: mpsc::Sender<Event>,
    prompts: mpsc::Receiver<Vec<ContentBlock>>,
    stop: CancellationToken,
}

impl Session {
    async fn serve(mut self, connection: ConnectionTo<Agent>) -> Result<(), agent_client_protocol::Error> {
        let agent = connection.send_request(InitializeRequest::new(ProtocolVersion::V1)).block_task().await?;
        let mut loaded = self.earlier.filter(|_| agent.agent_capabilities.load_session);
        if let Some(id) = &loaded
            && connection.send_request(LoadSessionRequest::new(id.clone(), &self.home)).block_task().await.is_err()
        {
            loaded = None;
        }
        let id = match loaded {
            Some(id) => id,
            None => {
                connection.send_request(NewSessionRequest::new(&self.home)).block_task().await?.session_id.to_string()
            }
        };
        self.events.send(Event::Opened(id.clone())).await.ok();
        while let Some(blocks) = self.prompts.recv().await {
            let mut answer =
                std::pin::pin!(connection.send_request(PromptRequest::new(id.clone(), blocks)).block_task());
            let Some(answered) = self.stop.run_until_cancelled(&mut answer).await else {
                connection.send_notification(CancelNotification::new(id))?;
                return answer.await.map(drop);
            };
            self.events.send(Event::Stopped(answered.ok().map(|answer| answer.stop_reason))).await.ok();
        }
        Ok(())
    }
}
