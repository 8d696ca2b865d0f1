//! A call that waits for its turn: its progress, forms and result, and what its client's leaving does.

use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::web::Data;
use bytes::Bytes;
use serde_json::json;
use tokio::time::Instant;
use uuid::Uuid;

use super::client::Client;
use super::elicitation::{self, Asked};
use super::result;
use super::rpc::{self, ServeError};
use crate::api::app::App;
use crate::base::error::Result;
use crate::base::http::sse;
use crate::base::json::RawJson;
use crate::engine::departures::CancelOnHangup;
use crate::engine::watch::Watch;
use crate::features::access::Access;
use crate::model::event::Event;
use crate::model::snapshot::Snapshot;
use crate::model::state::State;
use crate::protocol::{Message, steps, text_of};

/// A closed connection shows only when it is written to, so a quiet stream gets a comment this often.
const PROBE_EVERY: Duration = Duration::from_secs(1);
/// Clients can restart their timeout on each progress notification, so the last one is repeated.
const REPEAT_PROGRESS_EVERY: Duration = Duration::from_secs(10);
/// After this, a session's call gives the result that says how to answer.
const WAIT_FOR_FORM: Duration = Duration::from_secs(600);
const MAX_NOTE_CHARS: usize = 300;

pub(super) struct Call {
    pub(super) app: Data<App>,
    pub(super) client: Client,
    pub(super) id: RawJson,
    pub(super) tag: Option<Uuid>,
    /// The tool's argument, as the record keeps it.
    pub(super) request_id: Option<String>,
    pub(super) progress_token: Option<RawJson>,
}

impl Call {
    /// For a client that takes only JSON.
    pub(super) async fn wait(self, watch: Watch) -> Result<HttpResponse> {
        let access = watch.access().clone();
        Ok(HttpResponse::Ok().json(self.response(&watch.wait_for_turn_end().await?, &access)))
    }

    pub(super) fn stream(self, mut watch: Watch) -> HttpResponse {
        // In the earlier revisions a lost connection is no cancellation.
        let mut on_hangup = None;
        if self.client.is_stateless() {
            on_hangup = Some(CancelOnHangup::new(self.app.engine.clone(), &watch, self.request_id.clone()));
        }
        sse::response(async_stream::stream! {
            let mut progress = Progress::new(self.progress_token.clone(), watch.task());
            // Set while the client has a form.
            let mut give_up_at = None;
            let last = loop {
                if give_up_at.is_none() && let Some(notification) = progress.due() {
                    yield event(&notification);
                }
                match tokio::time::timeout(PROBE_EVERY, watch.next_event(|event| progress.note(event))).await {
                    Ok(Ok(true)) => give_up_at = None,
                    Ok(Ok(false)) => {
                        let Some(form) = self.form_in_session(&watch) else {
                            break self.response(watch.task(), watch.access());
                        };
                        yield event(&form);
                        watch.follow_past_pause();
                        give_up_at = Some(Instant::now() + WAIT_FOR_FORM);
                    }
                    Ok(Err(error)) => break ServeError::from(error).message(&self.id),
                    Err(_) if give_up_at.is_some_and(|at| at <= Instant::now()) => {
                        break self.response(watch.task(), watch.access());
                    }
                    Err(_) => yield Bytes::from_static(b": waiting\n"),
                }
            };
            if let Some(guard) = on_hangup {
                guard.disarm();
            }
            yield event(&last);
        })
    }

    /// The response to the call, once its turn has ended or paused.
    fn response(&self, task: &Snapshot, access: &Access) -> RawJson {
        let result = match Asked::of(task, &self.client, None) {
            Some(asked) if self.client.is_stateless() => RawJson::from(json!({
                "resultType": "input_required",
                "inputRequests": asked.input_requests(task, &self.client),
                "requestState": asked.seal(&self.app, access.caller_id),
            })),
            _ => result::of_turn(task, &access.agent, &self.client),
        };
        rpc::success(&self.id, self.client.finish(result))
    }

    /// Before 2026-07-28 a form is a request of the server's. Its id is the sealed pause, so any replica can take the
    /// response.
    fn form_in_session(&self, watch: &Watch) -> Option<RawJson> {
        let asked = Asked::of(watch.task(), &self.client, self.tag).filter(|_| !self.client.is_stateless())?;
        let id = asked.seal(&self.app, watch.access().caller_id);
        let params = elicitation::form(watch.task(), &self.client);
        Some(json!({"jsonrpc": "2.0", "id": id, "method": elicitation::METHOD, "params": params}).into())
    }
}

/// It has no `id`, which would tell a client that the stream can be resumed.
fn event(message: &RawJson) -> Bytes {
    format!("event: message\ndata: {message}\n\n").into()
}

/// Says what the agent is doing, whenever that changes. How much is left is never known, so there is no total.
struct Progress {
    token: Option<RawJson>,
    note: String,
    sent: u64,
    due_at: Instant,
}

impl Progress {
    fn new(token: Option<RawJson>, task: &Snapshot) -> Self {
        let note = if task.state == State::Submitted { "Waiting for an earlier task" } else { "Working" };
        Self { token, note: note.to_owned(), sent: 0, due_at: Instant::now() }
    }

    fn note(&mut self, event: &Event) {
        let note = match event {
            Event::Status { state: State::Working, message: Some(message), .. } => note_of(message),
            Event::Status { state: State::Working, .. } | Event::Received { .. } => "Working".to_owned(),
            event if event.has_answer_content() => "Writing the answer".to_owned(),
            _ => return,
        };
        if note != self.note {
            self.note = note;
            self.due_at = Instant::now();
        }
    }

    fn due(&mut self) -> Option<RawJson> {
        let token = self.token.as_ref()?;
        if Instant::now() < self.due_at {
            return None;
        }
        self.sent += 1;
        self.due_at = Instant::now() + REPEAT_PROGRESS_EVERY;
        let params = RawJson::object([
            ("progressToken", token.clone()),
            ("progress", RawJson::of(&self.sent)),
            ("message", RawJson::of(&self.note)),
        ]);
        let method = RawJson::of(&"notifications/progress");
        Some(RawJson::object([("jsonrpc", RawJson::of(&"2.0")), ("method", method), ("params", params)]))
    }
}

fn note_of(message: &Message) -> String {
    let calls = message.parts.iter().filter(|part| steps::marker_of(part) == Some(steps::CALL));
    let names: Vec<String> = calls.filter_map(|call| call.as_data()?.get("name").as_string()).collect();
    let note = if names.is_empty() { text_of(&message.parts) } else { format!("Calling {}", names.join(", ")) };
    if note.trim().is_empty() { "Working".to_owned() } else { format!("{note:.MAX_NOTE_CHARS$}") }
}
