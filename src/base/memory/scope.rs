//! What one request or one run holds of the budget.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::budget::{Budget, Owner, SMALL_BYTES};
use crate::base::error::{Code, Error, Result};
use crate::base::telemetry::metrics::METRICS;

/// The budget is asked in steps of this, so that most chunks of a stream do not touch it.
const STEP_BYTES: usize = 16 << 10;
const ASK_AGAIN_AFTER: Duration = Duration::from_millis(25);
/// Each waits for a different time, so that the first to give up makes room for the rest.
const MAX_WAIT_MS: std::ops::Range<u64> = 20_000..40_000;

tokio::task_local! {
    static CURRENT: Scope;
}

/// It gives everything back when its last clone is dropped.
#[derive(Clone)]
pub struct Scope(Arc<Mutex<Account>>);

struct Account {
    budget: Arc<Budget>,
    owner: Owner,
    wanted: usize,
    /// What the budget has granted. It falls short after something that could not be refused.
    granted: usize,
    overdrawn: bool,
    /// Whether it waits for room. Work that has been accepted does, and a new request is refused at once.
    waits: bool,
    /// Stops a run that has waited too long.
    shed: Option<CancellationToken>,
}

impl Account {
    fn shortfall(&self) -> usize {
        self.wanted.next_multiple_of(STEP_BYTES).saturating_sub(self.granted)
    }

    /// Asks for the shortfall, and gives whether that is met.
    fn ask(&mut self, accepts_less: bool) -> bool {
        let shortfall = self.shortfall();
        if shortfall > 0 {
            let least = if accepts_less { 0 } else { shortfall };
            self.granted += self.budget.take(self.owner, self.wanted <= SMALL_BYTES, least, shortfall);
        }
        self.shortfall() == 0
    }

    fn may_go_on(&mut self) -> bool {
        let is_ordinary_run = self.waits && self.wanted <= SMALL_BYTES;
        if self.ask(self.overdrawn || is_ordinary_run) || self.overdrawn || is_ordinary_run {
            return true;
        }
        self.overdrawn = (self.waits || !self.budget.is_heavy(self.owner)) && self.budget.begin_overdraft();
        self.overdrawn
    }

    fn release(&mut self, bytes: usize) {
        self.wanted = self.wanted.saturating_sub(bytes);
        let spare = self.granted.saturating_sub(self.wanted.next_multiple_of(STEP_BYTES));
        if spare > 0 {
            self.granted -= spare;
            self.budget.give_back(self.owner, spare);
        }
        if self.overdrawn && self.ask(false) {
            self.overdrawn = false;
            self.budget.end_overdraft();
        }
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.release(self.wanted);
    }
}

impl Scope {
    /// Its owner is not known until [`charge_to`].
    pub fn of_request(budget: &Arc<Budget>) -> Self {
        Self::new(budget, None, false)
    }

    pub fn of_run(budget: &Arc<Budget>, org_id: impl Into<Uuid>) -> Self {
        Self::new(budget, Some(org_id.into()), true)
    }

    fn new(budget: &Arc<Budget>, owner: Owner, waits: bool) -> Self {
        let account =
            Account { budget: budget.clone(), owner, wanted: 0, granted: 0, overdrawn: false, waits, shed: None };
        Self(Arc::new(Mutex::new(account)))
    }

    pub fn run<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        CURRENT.scope(self.clone(), work)
    }

    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        CURRENT.sync_scope(self.clone(), work)
    }

    /// A request has been answered, and now holds only its reply. Gives whether that is within its share.
    pub(crate) fn hold_only(&self, reply_bytes: usize) -> bool {
        let mut account = self.0.lock();
        let done_with = account.wanted.saturating_sub(reply_bytes);
        account.wanted = account.wanted.max(reply_bytes);
        account.release(done_with);
        account.ask(true) || account.overdrawn
    }
}

/// The scope of the current request or run, to carry into a task that works for it.
#[derive(Clone, Default)]
pub struct Carried(Option<Scope>);

impl Carried {
    pub(crate) fn current() -> Self {
        Self(CURRENT.try_with(Scope::clone).ok())
    }

    pub async fn run<F: Future>(self, work: F) -> F::Output {
        match self.0 {
            Some(scope) => scope.run(work).await,
            None => work.await,
        }
    }
}

/// Says whose the current request is, once it is authenticated.
pub fn charge_to(owner: impl Into<Uuid>) {
    let owner = owner.into();
    let assign = |scope: &Scope| {
        let mut account = scope.0.lock();
        if account.owner != Some(owner) && account.granted > 0 {
            let granted = std::mem::take(&mut account.granted);
            account.budget.give_back(account.owner, granted);
        }
        account.owner = Some(owner);
        account.ask(true);
    };
    CURRENT.try_with(assign).ok();
}

pub fn is_anonymous() -> bool {
    CURRENT.try_with(|scope| scope.0.lock().owner.is_none()).unwrap_or(true)
}

/// Raises what the current request holds, if it has turned out larger than its body.
pub fn keep_at_least(bytes: usize) -> Result<()> {
    let wanted = CURRENT.try_with(|scope| scope.0.lock().wanted).unwrap_or(bytes);
    let mut held = Held::default();
    if bytes > wanted {
        held.try_grow(bytes - wanted)?;
    }
    held.keep();
    Ok(())
}

/// From now on, the current request waits for room.
pub fn be_patient() {
    CURRENT.try_with(|scope| scope.0.lock().waits = true).ok();
}

/// Ends when the current run has waited too long for room. The run must then be dropped.
pub async fn run_is_shed() {
    let shed = CancellationToken::new();
    CURRENT.try_with(|scope| scope.0.lock().shed = Some(shed.clone())).ok();
    shed.cancelled_owned().await;
    METRICS.shed.inc();
}

pub fn overloaded() -> Error {
    METRICS.shed.inc();
    let message = "This server holds as much for this organization as it can. Try again shortly.";
    Error::new(Code::Overloaded, message).retry_after(Duration::from_secs(1))
}

/// Bytes that the current request or run holds until this is dropped. Outside any, as in a command, it counts nothing.
pub struct Held {
    scope: Option<Scope>,
    bytes: usize,
}

impl Default for Held {
    fn default() -> Self {
        Self { scope: Carried::current().0, bytes: 0 }
    }
}

impl Held {
    /// For what must never be refused, or has been counted already.
    pub(crate) fn uncounted() -> Self {
        Self { scope: None, bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// For what is already in memory, or cannot be refused. If there was no room, the next [`Self::grow`] waits.
    pub(crate) fn add(&mut self, bytes: usize) {
        self.want(bytes, |account| account.ask(true));
    }

    /// For what a caller has yet to send.
    pub fn try_grow(&mut self, bytes: usize) -> Result<()> {
        let before = self.bytes;
        if !self.want(bytes, |account| account.ask(false)) {
            self.shrink_to(before);
            return Err(overloaded());
        }
        Ok(())
    }

    /// For what is about to be read from the database or from an upstream.
    pub async fn grow(&mut self, bytes: usize) -> Result<()> {
        let mut deadline = None;
        loop {
            let before = self.bytes;
            if self.want(bytes, Account::may_go_on) {
                return Ok(());
            }
            self.shrink_to(before);
            let deadline =
                *deadline.get_or_insert_with(|| Instant::now() + Duration::from_millis(fastrand::u64(MAX_WAIT_MS)));
            if Instant::now() >= deadline || !self.scope.as_ref().is_some_and(|scope| scope.0.lock().waits) {
                self.shed_run().await;
                return Err(overloaded());
            }
            Box::pin(tokio::time::sleep(ASK_AGAIN_AFTER)).await;
        }
    }

    pub(crate) fn shrink_to(&mut self, bytes: usize) {
        let spare = self.bytes.saturating_sub(bytes);
        self.bytes -= spare;
        if spare > 0
            && let Some(scope) = &self.scope
        {
            scope.0.lock().release(spare);
        }
    }

    /// Holds the bytes until the request has been answered, or the run is over.
    pub(crate) fn keep(mut self) {
        self.bytes = 0;
    }

    /// The run is dropped while this yields, so its upstream is not blamed.
    async fn shed_run(&self) {
        if let Some(shed) = self.scope.as_ref().and_then(|scope| scope.0.lock().shed.clone()) {
            shed.cancel();
            tokio::task::yield_now().await;
        }
    }

    fn want(&mut self, bytes: usize, decide: impl FnOnce(&mut Account) -> bool) -> bool {
        self.bytes += bytes;
        self.scope.as_ref().is_none_or(|scope| {
            let mut account = scope.0.lock();
            account.wanted += bytes;
            decide(&mut account)
        })
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
