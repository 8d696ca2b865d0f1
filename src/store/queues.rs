//! The tables that background jobs work through. They are mostly empty, so one statement asks about them all, and only
//! the jobs that have work are woken.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Db, json_row, sql};
use crate::base::error::Result;
use crate::base::jobs::BackgroundJobs;

/// How often a job that waits for its queue runs anyway.
pub(crate) const UNLESS_WOKEN: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct Queues {
    pub(crate) jobs: BackgroundJobs,
    queues: Arc<Mutex<Vec<Queue>>>,
}

struct Queue {
    /// It gives a row if there is work.
    query: String,
    waker: Arc<Notify>,
    was_unknown: bool,
}

impl Queues {
    /// Its owner asks with [`Self::have_work_sql`], and passes the answer to [`Self::wake`].
    pub(crate) fn new(jobs: &BackgroundJobs) -> Self {
        Self { jobs: jobs.clone(), queues: Arc::default() }
    }

    /// For work that can wait a few seconds.
    pub(crate) fn watched(jobs: &BackgroundJobs, db: Db) -> Self {
        let queues = Self::new(jobs);
        jobs.every("look_for_work", LOOK_EVERY, (queues.clone(), db), async |(queues, db): (Self, Db)| {
            let ask = sql(&format!("SELECT to_json({})::text", queues.have_work_sql()), []);
            let have_work: Result<Vec<bool>> = json_row(&db, ask).await;
            queues.wake(have_work.as_deref().ok());
            // Each job has been woken, and the one that the fault is in reports it.
            Ok(())
        });
        queues
    }

    /// Starts a job that runs whenever `query` gives a row.
    pub(crate) fn serve<S, F>(&self, name: &'static str, query: &str, state: S, round: impl Fn(S) -> F + Send + 'static)
    where
        S: Clone + Send + 'static,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let waker = Arc::<Notify>::default();
        self.add(query, waker.clone());
        self.jobs.when_woken(name, waker, UNLESS_WOKEN, state, round);
    }

    pub(crate) fn add(&self, query: &str, waker: Arc<Notify>) {
        self.queues.lock().push(Queue { query: query.to_owned(), waker, was_unknown: false });
    }

    /// An array, with a boolean for each queue.
    pub(crate) fn have_work_sql(&self) -> String {
        let checks: Vec<String> = self.queues.lock().iter().map(|queue| format!("EXISTS ({})", queue.query)).collect();
        format!("ARRAY[{}]::boolean[]", checks.join(", "))
    }

    /// With no answer, and with the first after that, every job is woken. So one table's fault stops no other's job.
    pub(crate) fn wake(&self, have_work: Option<&[bool]>) {
        for (index, queue) in self.queues.lock().iter_mut().enumerate() {
            let has_work = have_work.and_then(|have_work| have_work.get(index).copied());
            if std::mem::replace(&mut queue.was_unknown, has_work.is_none()) || has_work != Some(false) {
                queue.waker.notify_one();
            }
        }
    }
}
