//! Passes committed events to this process's subscribers. It is only a short cut: the log has everything.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::broadcast;

use crate::model::event::Logged;
use crate::model::ids::TaskId;

/// A subscriber that falls further behind than this reads from the log, so it never holds up the run.
const NOTICES_KEPT: usize = 8;
/// Anything larger is read from the log too, by each subscriber once the memory budget has room for its copy.
const MAX_NOTICE_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub(crate) enum Notice {
    Events(Arc<[Logged]>),
    /// The stored log has at least this many events.
    Reached(i32),
    /// The task has been deleted.
    Gone,
}

#[derive(Default)]
pub(crate) struct Hub(Mutex<HashMap<TaskId, Channel>>);

struct Channel {
    notices: broadcast::Sender<Notice>,
    audience: Audience,
    /// The last event that every subscriber has had a notice of. The poll does not wake them to repeat that.
    told_seq: i32,
}

/// Who follows a task on this replica. With several, the most demanding counts.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Audience {
    /// Nobody yet, or somebody who polls or is on another replica.
    #[default]
    Unknown,
    /// A call that only waits for the turn's end.
    Blocked,
    /// It reports what the run is doing, or a stream on another replica is likely.
    Progress,
    /// It passes events on as they come.
    Stream,
}

pub(crate) struct Subscription {
    pub(super) notices: broadcast::Receiver<Notice>,
    task_id: TaskId,
    hub: Arc<Hub>,
}

impl Hub {
    pub(crate) fn subscribe(self: &Arc<Self>, task_id: TaskId) -> Subscription {
        let open =
            || Channel { notices: broadcast::Sender::new(NOTICES_KEPT), audience: Audience::Unknown, told_seq: 0 };
        let mut channels = self.0.lock();
        let channel = channels.entry(task_id).or_insert_with(open);
        channel.told_seq = 0;
        let notices = channel.notices.subscribe();
        Subscription { notices, task_id, hub: self.clone() }
    }

    pub(crate) fn publish(&self, task_id: TaskId, log: Arc<[Logged]>) {
        let is_large = log.iter().map(|logged| logged.event.weight()).sum::<usize>() > MAX_NOTICE_BYTES;
        let notice = match log.last() {
            Some(last) if is_large => Notice::Reached(last.seq),
            _ => Notice::Events(log),
        };
        self.send(task_id, notice);
    }

    /// Passes on how long the stored log is, or that there is none.
    pub(crate) fn report(&self, task_id: TaskId, last_seq: Option<i32>) {
        self.send(task_id, last_seq.map_or(Notice::Gone, Notice::Reached));
    }

    pub(super) fn watched(&self) -> Vec<TaskId> {
        let mut channels = self.0.lock();
        // Two subscribers that leave at the same moment can each leave the channel to the other.
        channels.retain(|_, channel| channel.notices.receiver_count() > 0);
        channels.keys().copied().collect()
    }

    pub(super) fn audience(&self, task_id: TaskId) -> Audience {
        self.0.lock().get(&task_id).map(|channel| channel.audience).unwrap_or_default()
    }

    fn send(&self, task_id: TaskId, notice: Notice) {
        let mut channels = self.0.lock();
        let Some(channel) = channels.get_mut(&task_id) else { return };
        match &notice {
            Notice::Reached(seq) if *seq <= channel.told_seq => return,
            Notice::Reached(seq) => channel.told_seq = *seq,
            Notice::Events(log) => channel.told_seq = log.last().map_or(channel.told_seq, |last| last.seq),
            Notice::Gone => {}
        }
        channel.notices.send(notice).ok();
    }
}

impl Subscription {
    /// Has the next poll say how long the log is, even if it has not grown.
    pub(super) fn ask_again(&self) {
        if let Some(channel) = self.hub.0.lock().get_mut(&self.task_id) {
            channel.told_seq = 0;
        }
    }

    pub(super) fn note(&self, audience: Audience) {
        if let Some(channel) = self.hub.0.lock().get_mut(&self.task_id) {
            channel.audience = channel.audience.max(audience);
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut channels = self.hub.0.lock();
        if channels.get(&self.task_id).is_some_and(|channel| channel.notices.receiver_count() == 1) {
            channels.remove(&self.task_id);
        }
    }
}
