//! Follows a task's log from some point: what blocking calls, streams and subscriptions all do.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::Stream;
use tokio::sync::broadcast::error::RecvError;
use tokio::time::Instant;

use super::hub::{Audience, Notice, Subscription};
use super::shape::{self, Shape, Shaper};
use super::{Authorized, Engine, log, queries, shutting_down, task_not_found};
use crate::base::clock;
use crate::base::error::{Code, Error, Result};
use crate::base::memory::{self, Held, STORED_COPIES};
use crate::features::access::Access;
use crate::features::access::gate::{RECHECK_EVERY, credentials_required};
use crate::model::event::{Event, Logged};
use crate::model::ids::TaskId;
use crate::model::snapshot::Snapshot;
use crate::protocol::{Message, StreamResponse, weight_of_chunk};

/// A quiet stream repeats its task's status this often.
/// Some clients ignore SSE comments, and give up on a stream that has had no event for five minutes.
const REPEAT_STATUS_EVERY: Duration = Duration::from_secs(60);

pub(crate) struct Update {
    /// The log's event to resume after: the stream's `Last-Event-ID`.
    pub(crate) seq: i32,
    pub(crate) item: StreamResponse,
    /// The stream ends with this one.
    pub(crate) last: bool,
}

/// A task as of some event, and a subscription to the events after it.
pub(crate) struct Watch {
    snapshot: Snapshot,
    /// Whether a stream starts with the snapshot.
    opens_with_task: bool,
    shape: Shape,
    /// The artifacts that the stream which this one resumes may not have sent.
    held_back: HashSet<String>,
    feed: Feed,
}

/// Gives a task's events in order, and keeps checking that the caller still has access.
struct Feed {
    engine: Arc<Engine>,
    access: Arc<Access>,
    task_id: TaskId,
    subscription: Subscription,
    /// Events that have been read, and not yet given out.
    backlog: VecDeque<Logged>,
    /// The last event that has been in the backlog.
    known_seq: i32,
    /// Its handling was cancelled, or found the database away.
    has_unfinished_notice: bool,
    recheck_at: Instant,
    /// When the caller's token expires. The stream ends then, without the leeway that a new call gets for clocks that
    /// differ. It is `None` for a token that was let in by that leeway.
    expires_at: Option<DateTime<Utc>>,
    ended: bool,
    held: Held,
    /// Whether the events are folded into a task as they are given out, and so stay in memory.
    is_folded: bool,
}

impl Engine {
    /// Without `after_seq`, starts with the task as it is now. With it, gives the events after that one, even if
    /// the task has finished since.
    pub(crate) async fn subscribe(
        self: &Arc<Self>,
        caller: &Authorized,
        task_id: &str,
        after_seq: Option<i32>,
    ) -> Result<Watch> {
        let mut held = Held::default();
        let (empty, log) = queries::load(&self.db, caller, task_id, &mut held).await?;
        let last_seq = log.last().map_or(0, |logged| logged.seq);
        if after_seq.is_some_and(|seq| seq > last_seq) {
            return Err(Error::invalid("Last-Event-ID", format!("is past the task's last event, {last_seq}")));
        }
        let seen = log.partition_point(|logged| logged.seq <= after_seq.unwrap_or(0));
        let held_back = shape::held_back(&log[..seen]);
        let mut watch = Watch::from_log(self, Arc::clone(caller), empty, log, after_seq.unwrap_or(last_seq).max(1));
        watch.feed.held = held;
        watch.held_back = held_back;
        watch.opens_with_task = after_seq.is_none_or(|seq| seq == 0);
        if after_seq.is_none() && watch.snapshot.state.is_final() {
            let message = format!("The task is {}. Get it, or subscribe with Last-Event-ID.", watch.snapshot.state);
            return Err(Error::new(Code::UnsupportedOperation, message));
        }
        Ok(watch)
    }

    /// The task's latest turn from its start, even if that has ended.
    pub(crate) async fn follow_turn(self: &Arc<Self>, caller: &Authorized, task_id: TaskId) -> Result<Watch> {
        self.ensure_running()?;
        Watch::of_turn(self, Arc::clone(caller), task_id).await
    }
}

impl Watch {
    pub(super) fn of_new(engine: &Arc<Engine>, access: Arc<Access>, opening: Snapshot) -> Self {
        let seq = opening.seq;
        Self::from_log(engine, access, opening, Vec::new(), seq)
    }

    /// From the start of the task's latest turn, so that a retry gets the stream that the first call got.
    pub(super) async fn of_turn(engine: &Arc<Engine>, access: Arc<Access>, task_id: TaskId) -> Result<Self> {
        let mut held = Held::default();
        let (empty, log) = queries::load(&engine.db, &access, &task_id.to_string(), &mut held).await?;
        let opening = log.iter().rfind(|logged| matches!(logged.event, Event::Received { .. }));
        let seq = opening.map_or(1, |logged| logged.seq);
        let mut watch = Self::from_log(engine, access, empty, log, seq);
        watch.feed.held = held;
        Ok(watch)
    }

    /// Events that are committed between reading `log` and subscribing are found by the next notice.
    fn from_log(engine: &Arc<Engine>, access: Arc<Access>, before: Snapshot, mut log: Vec<Logged>, seq: i32) -> Self {
        let backlog: VecDeque<Logged> = log.split_off(log.partition_point(|logged| logged.seq <= seq)).into();
        let snapshot = before.with(log);
        memory::be_patient();
        let feed = Feed {
            engine: engine.clone(),
            expires_at: access.expires_at().filter(|expiry| *expiry > clock::now()),
            access,
            task_id: snapshot.id,
            subscription: engine.hub.subscribe(snapshot.id),
            known_seq: backlog.back().map_or(snapshot.seq, |logged| logged.seq),
            ended: backlog.is_empty() && snapshot.state.is_final(),
            backlog,
            has_unfinished_notice: false,
            recheck_at: Instant::now() + RECHECK_EVERY,
            held: Held::default(),
            is_folded: true,
        };
        Self { snapshot, opens_with_task: true, shape: Shape::Chunks, held_back: HashSet::new(), feed }
    }

    pub(crate) fn task_id(&self) -> TaskId {
        self.snapshot.id
    }

    /// The caller's access, as the database had it when the call was admitted.
    pub(crate) fn access(&self) -> &Access {
        &self.feed.access
    }

    /// The caller's messages so far.
    pub(crate) fn requests(&self) -> impl Iterator<Item = &Message> {
        self.snapshot.requests()
    }

    pub(crate) fn shaped(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    /// The event that the watch starts after.
    pub(crate) fn seq(&self) -> i32 {
        self.snapshot.seq
    }

    /// The task as it is, without waiting.
    pub(crate) fn now(self) -> Snapshot {
        self.feed.held.keep();
        self.snapshot.with(self.feed.backlog)
    }

    /// For a door that folds the turn itself: every event that has been committed since the last call, once there is
    /// one. They are not applied to [`Self::task`]. It gives none after the task has finished or paused.
    pub(crate) async fn next_events(&mut self, is_streamed: bool) -> Result<Vec<Logged>> {
        self.feed.subscription.note(if is_streamed { Audience::Stream } else { Audience::Blocked });
        let mut events = Vec::new();
        while !self.feed.ended && (events.is_empty() || !self.feed.backlog.is_empty()) {
            events.push(self.feed.next().await?);
        }
        Ok(events)
    }

    /// The task as of the last event that [`Self::next_event`] has applied.
    pub(crate) fn task(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Shows the next event to `look`, and applies it. It gives false once the task has finished or paused, and is safe
    /// to cancel.
    pub(crate) async fn next_event(&mut self, look: impl FnOnce(&Event)) -> Result<bool> {
        if self.feed.ended {
            return Ok(false);
        }
        self.feed.subscription.note(Audience::Progress);
        let logged = self.feed.next().await?;
        look(&logged.event);
        self.snapshot.apply(logged);
        Ok(true)
    }

    /// For a blocking call whose caller follows the task by another request, which any replica may have.
    pub(crate) fn followed_elsewhere(self) -> Self {
        self.feed.subscription.note(Audience::Progress);
        self
    }

    /// Goes on to the next turn of a task that has paused, whoever starts that.
    pub(crate) fn follow_past_pause(&mut self) {
        self.feed.ended = self.snapshot.state.is_final();
    }

    /// The task once it has finished or paused.
    pub(crate) async fn wait_for_turn_end(mut self) -> Result<Snapshot> {
        self.feed.subscription.note(Audience::Blocked);
        while !self.feed.ended {
            self.snapshot.apply(self.feed.next().await?);
        }
        self.feed.held.keep();
        Ok(self.snapshot)
    }

    /// Ends when the task finishes or pauses, or with an error if the caller's access ends first.
    pub(crate) fn updates(self, history_length: Option<usize>) -> impl Stream<Item = Result<Update>> + Send {
        let Self { snapshot, opens_with_task, shape, held_back, mut feed } = self;
        let mut shaper = match shape {
            Shape::Chunks => None,
            _ => Some(Box::new(Shaper::new(shape, snapshot.clone(), held_back))),
        };
        feed.is_folded = shaper.is_some();
        feed.subscription.note(Audience::Stream);
        async_stream::try_stream! {
            // Only the task's ids are needed from here on, so the snapshot itself is not kept.
            let head = Snapshot::empty(snapshot.id, snapshot.task.context_id.clone());
            let mut seq = snapshot.seq;
            let mut status = (snapshot.state, snapshot.task.status.timestamp.unwrap_or_default());
            // Not an `if opens_with_task`: the snapshot must be consumed either way, or the stream would hold it.
            if let Some(task) = opens_with_task.then_some(snapshot.into_task(history_length)) {
                yield Update { seq, item: StreamResponse::Task(task), last: false };
            }
            let mut repeat_status_at = Instant::now() + REPEAT_STATUS_EVERY;
            while !feed.ended {
                let next = tokio::time::timeout_at(repeat_status_at, feed.next()).await.ok().transpose()?;
                let events = match (next, &mut shaper) {
                    (Some(logged), Some(shaper)) => shaper.rewrite(logged),
                    (Some(logged), None) => vec![logged],
                    (None, _) => {
                        let (state, at) = status;
                        let event = Event::Status { state, at, message: None, metadata: Default::default(), error_detail: None };
                        vec![Logged { seq, event }]
                    }
                };
                for logged in events {
                    status = logged.event.transition().unwrap_or(status);
                    let last = feed.ended && logged.event.ends_turn();
                    let Some(item) = head.announce(logged.event) else { continue };
                    seq = logged.seq;
                    yield Update { seq, item, last };
                    repeat_status_at = Instant::now() + REPEAT_STATUS_EVERY;
                }
            }
        }
    }
}

impl Feed {
    /// Safe to cancel: nothing is lost if the future is dropped. Every open stream holds this future, so its rare
    /// steps are boxed to keep it small.
    async fn next(&mut self) -> Result<Logged> {
        loop {
            if Instant::now() >= self.recheck_at {
                if self.expires_at.is_some_and(|expiry| expiry <= clock::now()) {
                    return Err(credentials_required());
                }
                Box::pin(self.engine.gate.still_allowed(&self.access)).await?;
                self.recheck_at = Instant::now() + RECHECK_EVERY;
            }
            if let Some(logged) = self.backlog.pop_front() {
                // A pause that has since been answered does not end the stream.
                self.ended = self.backlog.is_empty() && logged.event.ends_turn();
                return Ok(logged);
            }
            if !self.is_folded {
                self.held.shrink_to(0);
            }
            if std::mem::take(&mut self.has_unfinished_notice) {
                self.subscription.ask_again();
            }
            let notice = tokio::select! {
                biased;
                notice = self.subscription.notices.recv() => notice,
                () = self.engine.jobs.stopped() => return Err(shutting_down()),
                () = tokio::time::sleep_until(self.recheck_at) => continue,
            };
            self.handle_notice(notice).await?;
        }
    }

    async fn handle_notice(&mut self, notice: Result<Notice, RecvError>) -> Result<()> {
        let known_seq = self.known_seq;
        self.has_unfinished_notice = true;
        match notice {
            Ok(Notice::Events(log)) if log.first().is_none_or(|first| first.seq <= known_seq + 1) => {
                let unseen = log.iter().filter(|logged| logged.seq > known_seq);
                self.held.grow(unseen.clone().map(weight_in_memory).sum()).await?;
                self.backlog.extend(unseen.cloned());
            }
            Ok(Notice::Reached(seq)) if seq <= known_seq => {}
            Ok(Notice::Gone) | Err(RecvError::Closed) => return Err(task_not_found()),
            // Some events were committed elsewhere or missed, so they are read.
            _ => match Box::pin(log::after(&self.engine.db, self.task_id, known_seq, &mut self.held)).await {
                Err(error) if error.code == Code::Unavailable => return Ok(()),
                log => self.backlog.extend(log?),
            },
        }
        self.has_unfinished_notice = false;
        self.known_seq = self.backlog.back().map_or(known_seq, |logged| logged.seq);
        Ok(())
    }
}

/// Chunks of the answer join into one text, so only their content counts.
fn weight_in_memory(logged: &Logged) -> usize {
    let weight = match &logged.event {
        Event::Artifact { artifact, .. } if logged.event.is_answer() => weight_of_chunk(&artifact.parts),
        event => event.weight(),
    };
    weight * STORED_COPIES
}
