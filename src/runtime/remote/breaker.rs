//! A circuit breaker for each organization's backend, so that one which is down costs callers no time or money.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::backend::AgentRef;
use crate::base::cache::sync::Cache;
use crate::model::ids::{AgentId, OrgId};

const OPEN_AFTER_FAILURES: u32 = 5;
const PROBE_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Breaker {
    /// Failures in a row. `None` until the first call has ended.
    failures: Option<u32>,
    open_until: Option<Instant>,
    /// Each agent's version when it last failed, since the last success.
    failed_versions: HashMap<AgentId, i32>,
}

/// As this replica has seen it.
#[derive(Serialize, ToSchema)]
pub struct Health {
    pub state: HealthState,
    consecutive_failures: u32,
    /// While the circuit is open, how long until one call is let through.
    pub(crate) retry_after_seconds: Option<u64>,
}

#[derive(Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum HealthState {
    Unknown,
    Healthy,
    Failing,
    Open,
}

impl Breaker {
    /// Once the wait is over, one call goes through as the probe, and the wait starts again for the rest.
    pub fn admit(&mut self, now: Instant) -> Result<(), Duration> {
        match &mut self.open_until {
            Some(until) if now < *until => return Err(*until - now),
            Some(until) => *until = now + PROBE_AFTER,
            None => {}
        }
        Ok(())
    }

    /// Undoes the probe that was admitted at `then`, unless a call has ended since.
    pub(crate) fn give_back(&mut self, then: Instant) {
        if self.open_until == Some(then + PROBE_AFTER) {
            self.open_until = Some(then);
        }
    }

    pub fn note(&mut self, answered: bool, now: Instant) {
        if answered {
            self.failed_versions.clear();
        }
        let failures = if answered { 0 } else { self.failures.unwrap_or(0).saturating_add(1) };
        self.failures = Some(failures);
        self.open_until = if failures >= OPEN_AFTER_FAILURES { Some(now + PROBE_AFTER) } else { None };
    }

    pub(super) fn note_failed_version(&mut self, agent_id: AgentId, version: i32) {
        self.failed_versions.insert(agent_id, version);
    }

    /// Starts afresh if the agent has been saved since it failed. Each replica sees that for itself.
    fn reset_if_saved(&mut self, agent_id: AgentId, version: i32) {
        if self.failed_versions.get(&agent_id).is_some_and(|failed| *failed < version) {
            *self = Self::default();
        }
    }

    pub fn health(&self, now: Instant) -> Health {
        let state = match self.failures {
            None => HealthState::Unknown,
            Some(0) => HealthState::Healthy,
            Some(..OPEN_AFTER_FAILURES) => HealthState::Failing,
            Some(_) => HealthState::Open,
        };
        let retry_after_seconds =
            self.open_until.map(|until| until.saturating_duration_since(now).as_secs_f64().ceil() as u64);
        Health { state, consecutive_failures: self.failures.unwrap_or(0), retry_after_seconds }
    }
}

/// A call's permission to try the backend. If it is dropped unspent, as when the call is refused later in admission,
/// the next call can be the probe.
pub(crate) struct ProbePermit {
    breaker: Option<Arc<Mutex<Breaker>>>,
    admitted_at: Instant,
}

impl ProbePermit {
    /// The error is how long the circuit stays open.
    pub(crate) fn of(breaker: Arc<Mutex<Breaker>>) -> Result<Self, Duration> {
        let admitted_at = Instant::now();
        breaker.lock().admit(admitted_at)?;
        Ok(Self { breaker: Some(breaker), admitted_at })
    }

    pub(crate) fn spend(mut self) {
        self.breaker = None;
    }
}

impl Drop for ProbePermit {
    fn drop(&mut self) {
        if let Some(breaker) = &self.breaker {
            breaker.lock().give_back(self.admitted_at);
        }
    }
}

#[derive(Clone)]
pub(crate) struct Breakers(Cache<(OrgId, Uuid), Arc<Mutex<Breaker>>>);

impl Default for Breakers {
    fn default() -> Self {
        Self(Cache::builder().time_to_idle(Duration::from_secs(24 * 3600)).build())
    }
}

impl Breakers {
    /// An organization's agents share one if their settings are the same.
    pub(crate) fn of(&self, agent_ref: &AgentRef, settings_id: Uuid) -> Arc<Mutex<Breaker>> {
        let breaker = self.0.get_with((agent_ref.org_id, settings_id), Arc::<Mutex<Breaker>>::default);
        breaker.lock().reset_if_saved(agent_ref.agent_id, agent_ref.version);
        breaker
    }
}
